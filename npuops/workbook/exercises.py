"""Check a reader's predictions and exercises. Nothing here raises on a wrong answer."""

from __future__ import annotations

import ast
import copy
import html
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from types import CodeType
from typing import Any

import numpy as np
from IPython.display import publish_display_data
from IPython.utils.capture import capture_output

from .._util.report import Block, Report, Table
from ..verification import Verification
from .exercise_bank import EXERCISES
from .judging import format_pair, format_value, matches

_GUESS_TOLERANCE = 0.01
_WHOLE_TOLERANCE = 1e-9  # A computed 7.000000000000001 is still the whole number 7.
_BOOLS = dict.fromkeys(("true", "yes", "y"), "True") | dict.fromkeys(("false", "no", "n"), "False")


@dataclass(frozen=True, repr=False)
class Feedback(Report):
    """The result of `check` or `predict`. It is true only if the answer was right.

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

    def __bool__(self) -> bool:
        return self.passed

    def blocks(self) -> list[Block]:
        return [self.headline, *([self.details] if self.details else [])]


def predict(guess: object, actual: object) -> Feedback:
    """Compare a prediction with what happens.

    Parameters
    ----------
    guess : object
        A number, a bool, a name or a tuple, or the same as text, where "yes" and "no" are bools.
        `...` is no guess yet.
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
        name = getattr(guess, "__name__", guess)  # np.int64 will do for "int64".
        right = str(name).strip().lower() == actual.lower()
    else:
        guess = _parse_guess(guess)
        is_whole = matches(np.round(np.asarray(actual, float)), actual, _WHOLE_TOLERANCE)
        right = matches(guess, actual, _WHOLE_TOLERANCE if is_whole else _GUESS_TOLERANCE)
    if right:
        return Feedback(True, f"Yes: {format_value(actual)}.")
    said, happened = format_pair(guess, actual)
    return Feedback(False, f"You said {said}, and it is {happened}. Read on for why.")


def _parse_guess(guess: Any) -> Any:
    """Convert text such as "inf", "yes" or "(1, 3)" to the value that it spells, if any."""
    if isinstance(guess, list | tuple):
        return tuple(map(_parse_guess, guess))
    if isinstance(guess, str):
        text = re.sub("[a-z]+", lambda word: _BOOLS.get(word[0], word[0]), guess.lower())
        for parse in (float, ast.literal_eval):
            with suppress(ValueError, SyntaxError):
                return parse(text.strip().rstrip(".!"))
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


def check(function: Callable[..., object] | Verification) -> Feedback | Verification:
    """Try an exercise's function on many seeded inputs, and report the smallest that it fails.

    Parameters
    ----------
    function : callable or Verification
        Your answer, under the name that the lesson gave it. What it prints is shown only for
        the input that goes wrong. For an exercise that `npuops.verify` judges, pass its report.

    Returns
    -------
    Feedback or Verification
        A report is returned as it is, unless the exercise has not been begun.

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
    if isinstance(function, Verification):
        if all(isinstance(each.error, NotImplementedError) for each in function.outcomes):
            return _not_begun("This exercise", "the raise")
        return function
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
        if yours is ... or isinstance(yours, NotImplementedError):
            return _not_begun(name, "the dots" if yours is ... else "the raise")
        type_name = str(getattr(yours, "dtype", type(yours).__name__))
        if not exercise.has_right_value(yours, right):
            headline = "Not yet. This is the smallest input that goes wrong:"
            answers = exercise.format_difference(yours, right)
        elif exercise.returns and exercise.returns != type_name:
            headline = f"Nearly. The value is right, but the task asks for a {exercise.returns}:"
            answers = type_name, exercise.returns
        else:
            continue
        print(printed, end="")
        row = f"{name}({', '.join(map(format_value, arguments))})", *answers
        return Feedback(False, headline, Table(("call", "yours", "right"), [row]), arguments)
    return Feedback(True, f"{name} is right on all {len(inputs)} inputs.")


def _not_begun(name: str, stub: str) -> Feedback:
    return Feedback(False, f"{name} is waiting for you: replace {stub}, and run this cell again.")


def _names_in(code: Any) -> set[str]:
    """Return the globals and attributes that a code object uses, in nested code too."""
    if not isinstance(code, CodeType):
        return set()
    return set(code.co_names).union(*map(_names_in, code.co_consts))


def _attempt(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, str]:
    """Call a reader's function. Return its result or its exception, and what it printed."""
    with redirect_stdout(io.StringIO()) as printed, np.errstate(all="ignore"):
        try:
            result = function(*copy.deepcopy(arguments))
        except Exception as error:
            result = error
    return result, printed.getvalue()
