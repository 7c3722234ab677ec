"""Check a reader's predictions and exercises. Nothing here raises on a wrong answer."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._util.report import Block, Report, Table
from .exercise_bank import EXERCISES


@dataclass(frozen=True, repr=False)
class Feedback(Report):
    """What a check has to say."""

    passed: bool
    headline: str
    details: Table | None = None

    def blocks(self) -> list[Block]:
        return [self.headline, *([self.details] if self.details else [])]


def _same(yours: Any, right: Any, tolerance: float) -> bool:
    """Equal in shape, and in value to within the tolerance. Nothing broadcasts."""
    try:
        a, b = np.asarray(yours), np.asarray(right)
        if a.shape != b.shape:
            return False
        if b.dtype.kind in "US":
            return bool((np.char.lower(a.astype(str)) == np.char.lower(b)).all())
        return a.dtype.kind not in "US" and np.allclose(
            a.astype(float), b.astype(float), tolerance, 1e-12, equal_nan=True
        )
    except (TypeError, ValueError):
        return False


def _shown(value: Any) -> str:
    if isinstance(value, np.generic | np.ndarray):
        array = np.asarray(value, float if value.dtype.kind == "f" else None)
        if not array.ndim:
            return _shown(array.item())
        text = np.array2string(array, precision=4, separator=", ", threshold=24)
        return " ".join(text.split()) + f" (shape {value.shape})" * (value.ndim > 1)
    return f"{value:.6g}" if isinstance(value, float) else repr(value)


def predict(guess: Any, actual: Any) -> Feedback:
    """Compare a prediction with what happens. A number may be 1% off, and `...` is no guess yet."""
    if guess is ... or guess is None:
        return Feedback(False, "Put your guess in place of the dots, and run this cell again.")
    if _same(guess, actual, 0.01):
        return Feedback(True, f"Yes: {_shown(actual)}.")
    return Feedback(
        False, f"You said {_shown(guess)}, and it is {_shown(actual)}. Read on for why."
    )


def check(function: Callable[..., Any]) -> Feedback:
    """Try an exercise's function on its inputs, smallest first, and stop at the first it fails."""
    name = getattr(function, "__name__", "")
    if name not in EXERCISES:
        raise ValueError(
            f"there is no exercise {name!r}; keep the name that the lesson gave the function"
        )
    right, inputs = EXERCISES[name]
    for arguments in inputs:
        try:
            with np.errstate(all="ignore"):
                yours = function(*copy.deepcopy(arguments))
        except Exception as error:
            yours = error
        if yours is ...:
            return Feedback(
                False, f"{name} is waiting for you: replace the dots, and run this cell again."
            )
        if not _same(yours, expected := right(*arguments), 1e-5):
            row = f"{name}({', '.join(map(_shown, arguments))})", _shown(yours), _shown(expected)
            return Feedback(
                False,
                "Not yet. This is the smallest input that goes wrong:",
                Table(("call", "yours", "right"), [row]),
            )
    return Feedback(True, f"{name} is right on all {len(inputs)} inputs.")
