"""Check a reader's predictions and exercises. Nothing here raises on a wrong answer."""

from __future__ import annotations

import ast
import copy
import html
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from types import CodeType
from typing import Any

import numpy as np
from IPython.display import publish_display_data
from IPython.utils.capture import capture_output

from .._util.report import Block, Report, Table
from .exercise_bank import EXERCISES
from .judging import Exercise, matches, shown, shown_apart

_GUESS_TOLERANCE = 0.01
_WHOLE_TOLERANCE = 1e-9  # A computed 7.000000000000001 is still the whole number 7.


@dataclass(frozen=True, repr=False)
class Feedback(Report):
    """What a check has to say.

    Attributes
    ----------
    passed : bool
    headline : str
    details : Table or None
        The call that went wrong, with your answer and the right one.
    arguments : tuple or None
        The arguments of that call, to try again.
    """

    passed: bool
    headline: str
    details: Table | None = None
    arguments: tuple[Any, ...] | None = None

    def blocks(self) -> list[Block]:
        return [self.headline, *([self.details] if self.details else [])]


def predict(guess: object, actual: object) -> Feedback:
    """Compare a prediction with what happens.

    Parameters
    ----------
    guess : object
        A number, a bool, a name or a tuple, with or without quotes. `...` is no guess yet.
    actual : object
        What happens. A whole number has to be met exactly, and any other to within 1%.

    Returns
    -------
    Feedback

    Examples
    --------
    >>> from npuops.workbook import predict
    >>> predict(3.14, 3.14159)
    Yes: 3.14159.
    >>> predict(2049, 2048.0)
    You said 2049, and it is 2048. Read on for why.
    """
    if guess is ... or guess is None:
        return Feedback(False, "Put your guess in place of the dots, and run this cell again.")
    if isinstance(actual, str):
        right = _as_name(guess) == actual.lower()
    else:
        guess = _as_value(guess)
        is_whole = matches(np.round(np.asarray(actual, float)), actual, _WHOLE_TOLERANCE)
        right = matches(guess, actual, _WHOLE_TOLERANCE if is_whole else _GUESS_TOLERANCE)
    if right:
        return Feedback(True, f"Yes: {shown(actual)}.")
    said, happened = shown_apart(guess, actual)
    return Feedback(False, f"You said {said}, and it is {happened}. Read on for why.")


def _as_name(guess: Any) -> str:
    """A guess at a name, where np.int64 will do for "int64"."""
    return str(getattr(guess, "__name__", guess)).strip().lower()


def _as_value(guess: Any) -> Any:
    """A guess without its quotes, if it has any: "inf", "true" and "(1, 3)" are values."""
    if isinstance(guess, str):
        for read in (float, ast.literal_eval):
            with suppress(ValueError, SyntaxError):
                return read(guess.strip().title())
    return guess


@contextmanager
def folded() -> Iterator[None]:
    """Fold away the text and tables that a block prints or displays, until the reader clicks.

    Returns
    -------
    context manager

    Examples
    --------
    >>> from npuops.workbook import folded
    >>> with folded():
    ...     print("Outside Jupyter, it is plain text.")
    Outside Jupyter, it is plain text.
    """
    with capture_output(stderr=False) as captured:
        yield
    parts = [{"text/plain": captured.stdout.rstrip()}] if captured.stdout else []
    parts += [output.data for output in captured.outputs]
    text = "\n".join(part["text/plain"] for part in parts)
    body = "".join(
        part.get("text/html") or f"<pre>{html.escape(part['text/plain'])}</pre>" for part in parts
    )
    summary = '<summary style="cursor:pointer">Show the answer</summary>'
    publish_display_data({"text/plain": text, "text/html": f"<details>{summary}{body}</details>"})


def check(function: Callable[..., object]) -> Feedback:
    """Try an exercise's function on many seeded inputs, and report the smallest that it fails.

    Parameters
    ----------
    function : callable
        Your answer, under the name that the lesson gave it. What it prints is shown only for
        the input that goes wrong.

    Returns
    -------
    Feedback

    Examples
    --------
    >>> from npuops.workbook import check
    >>> def frames_needed(text):
    ...     return len(text)
    >>> check(frames_needed)
    Not yet. This is the smallest input that goes wrong:
      call                 yours  right
      frames_needed('aa')  2      3
    """
    name = getattr(function, "__name__", "")
    if name not in EXERCISES:
        raise ValueError(
            f"there is no exercise {name!r}; keep the name that the lesson gave the function"
        )
    exercise = EXERCISES[name]
    if exercise.without in _names_in(getattr(function, "__code__", None)):
        return Feedback(False, f"Not yet. The task is to do it without {exercise.without}.")
    inputs = exercise.inputs()
    for arguments in inputs:
        right = exercise.solve(*arguments)  # First, since it may teach NumPy the name bfloat16.
        yours, printed = _attempt(function, arguments)
        if yours is ...:
            return Feedback(
                False, f"{name} is waiting for you: replace the dots, and run this cell again."
            )
        if not exercise.accepts(yours, right):
            print(printed, end="")
            return _failure(name, exercise, arguments, yours, right)
    return Feedback(True, f"{name} is right on all {len(inputs)} inputs.")


def _names_in(code: Any) -> set[str]:
    """The globals and attributes that some code uses, in its comprehensions too."""
    if not isinstance(code, CodeType):
        return set()
    return set(code.co_names).union(*map(_names_in, code.co_consts))


def _attempt(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, str]:
    """What the function returns or raises, and what it prints."""
    with redirect_stdout(io.StringIO()) as printed, np.errstate(all="ignore"):
        try:
            result = function(*copy.deepcopy(arguments))
        except Exception as error:
            result = error
    return result, printed.getvalue()


def _failure(
    name: str, exercise: Exercise, arguments: tuple[Any, ...], yours: Any, right: Any
) -> Feedback:
    headline = "Not yet. This is the smallest input that goes wrong:"
    if exercise.has_the_value(yours, right):
        headline = f"Nearly. The value is right, but the task asks for a {exercise.returns}:"
        answers = exercise.type_of(yours), str(exercise.returns)
    else:
        answers = exercise.contrast(yours, right)
    call = f"{name}({', '.join(map(shown, arguments))})"
    return Feedback(
        False, headline, Table(("call", "yours", "right"), [(call, *answers)]), arguments
    )
