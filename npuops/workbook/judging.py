"""Define an exercise, compare an answer with the right one, and format the difference."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._util.dtypes import Array
from ..plan import Plan

Arguments = tuple[Any, ...]

_SIZES, _PER_SIZE = range(1, 9), 25
_MAX_ELEMENTS = 24  # Of a longer array, only the first and last three are shown.
_DIGITS, _MAX_DIGITS = 6, 17


@dataclass(frozen=True)
class Exercise:
    """A task: its right answer, its inputs, and what counts as the same answer.

    Attributes
    ----------
    solve : callable
        Gives the right answer.
    generate : callable, optional
        `generate(rng, size)` gives random arguments, for a size from 1 to 8.
    cases : sequence of tuple
        Fixed arguments: edge cases, or every possible input if there are few.
    rtol, atol : float
        By default, loose enough for an answer that is computed in float32.
    ordered : bool
        False if the task asks for some items, and not for their order.
    returns : str, optional
        The dtype or type of the answer, if the task names one.
    without : str, optional
        A function that the task rules out.
    """

    solve: Callable[..., Any]
    generate: Callable[[np.random.Generator, int], Arguments] | None = None
    cases: Sequence[Arguments] = ()
    rtol: float = 1e-4
    atol: float = 1e-5
    ordered: bool = True
    returns: str | None = None
    without: str | None = None

    def inputs(self) -> list[Arguments]:
        """Return the arguments of every call to try, smallest first. They are seeded."""
        rng, inputs = np.random.default_rng(0), list(self.cases)
        if self.generate:
            inputs += [self.generate(rng, size) for size in _SIZES for _ in range(_PER_SIZE)]
        return sorted(inputs, key=_size)

    def has_right_value(self, yours: Any, right: Any) -> bool:
        """Tell whether an answer is right, whatever its type."""
        if self.ordered:
            return matches(yours, right, self.rtol, self.atol)
        try:
            return not isinstance(yours, str) and Counter(iter(yours)) == Counter(right)
        except TypeError:
            return False

    def format_difference(self, yours: Any, right: Any) -> tuple[str, str]:
        """Format a wrong answer and the right one. Of long arrays, give the first difference."""
        a, b = _as_numbers(yours), _as_numbers(right)
        if a is None or b is None or a.shape != b.shape or b.size <= _MAX_ELEMENTS:
            return format_pair(yours, right)
        at = np.argwhere(~np.isclose(a, b, self.rtol, self.atol, equal_nan=True))[0]
        first, second = format_pair(a[*at], b[*at])
        return f"{first} at {at.tolist()}", f"{second} at {at.tolist()}"


def _size(value: Any) -> int:
    if isinstance(value, list | tuple):
        return sum(map(_size, value)) + len(value)
    if isinstance(value, Plan):
        return len(value.steps)
    return len(value) if isinstance(value, str) else int(np.size(value))


def _as_numbers(value: Any) -> Array | None:
    """Convert a value to an array of real numbers or bools, or return None if it is not one."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return None
    return array if np.can_cast(array.dtype, float, "same_kind") else None


def matches(yours: Any, right: Any, rtol: float, atol: float = 0) -> bool:
    """Tell whether two answers have one shape and close values. True does not match 1."""
    a, b = _as_numbers(yours), _as_numbers(right)
    if b is None:  # A name, or a list of names.
        if isinstance(right, str):
            return isinstance(yours, str | np.dtype) and str(yours) == right
        return isinstance(yours, list | tuple | np.ndarray) and np.array_equal(
            np.array(yours, object), right
        )
    if a is None or a.shape != b.shape or (a.dtype == bool and b.dtype != bool):
        return False
    return np.allclose(a.astype(float), b.astype(float), rtol, atol, equal_nan=True)


def format_value(value: Any, digits: int = _DIGITS) -> str:
    """Format a value on one line, much as a reader would type it."""
    if isinstance(value, Exception):
        return f"{type(value).__name__}: {value}".removesuffix(": ")
    if isinstance(value, Plan):
        steps = ", ".join(f"{step.kernel} on {step.engine}" for step in value.steps)
        return f"<a plan: {steps or value.verdict}>"
    if isinstance(value, np.ndarray) and value.size > _MAX_ELEMENTS:
        first, last = (format_value(end, digits) for end in (value.flat[:3], value.flat[-3:]))
        return f"{first[:-1]}, ..., {last[1:]} (shape {value.shape})"
    if isinstance(value, np.ndarray | np.generic):
        return format_value(value.tolist(), digits)
    if isinstance(value, list | tuple):
        items = ", ".join(format_value(item, digits) for item in value)
        if isinstance(value, list):
            return f"[{items}]"
        return f"({items},)" if len(value) == 1 else f"({items})"
    return f"{value:.{digits}g}" if isinstance(value, float) else repr(value)


def format_pair(first: Any, second: Any) -> tuple[str, str]:
    """Format two different values, with as many digits as it takes to tell them apart."""
    for digits in range(_DIGITS, _MAX_DIGITS):
        if format_value(first, digits) != format_value(second, digits):
            return format_value(first, digits), format_value(second, digits)
    return repr(first), repr(second)
