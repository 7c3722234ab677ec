"""What an exercise is, when two answers are the same, and how to show that they are not."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._util.dtypes import Array
from ..plan import Plan

Arguments = tuple[Any, ...]

_SIZES, _DRAWS_PER_SIZE = range(1, 9), 25
_MOST_SHOWN = 24  # Elements. A longer array is shown by its ends.
_DIGITS, _ALL_DIGITS = 6, 17


@dataclass(frozen=True)
class Exercise:
    """A task: its right answer, its inputs, and what counts as the same answer.

    Attributes
    ----------
    solve : callable
        Gives the right answer.
    draw : callable, optional
        `draw(rng, size)` gives random arguments, for a size from 1 to 8.
    cases : sequence of tuple
        Arguments that chance would miss, or all of them if they are few.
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
    draw: Callable[[np.random.Generator, int], Arguments] | None = None
    cases: Sequence[Arguments] = ()
    rtol: float = 1e-4
    atol: float = 1e-5
    ordered: bool = True
    returns: str | None = None
    without: str | None = None

    def inputs(self) -> list[Arguments]:
        """The same inputs on every run, smallest first."""
        rng, inputs = np.random.default_rng(0), list(self.cases)
        if self.draw:
            inputs += [self.draw(rng, size) for size in _SIZES for _ in range(_DRAWS_PER_SIZE)]
        return sorted(inputs, key=_size)

    def accepts(self, yours: Any, right: Any) -> bool:
        """Whether an answer is all that the task asks for."""
        return self.has_the_value(yours, right) and self.returns in (None, self.type_of(yours))

    def has_the_value(self, yours: Any, right: Any) -> bool:
        """Whether an answer is right, whatever its type."""
        if self.ordered:
            return matches(yours, right, self.rtol, self.atol)
        try:
            return not isinstance(yours, str) and Counter(iter(yours)) == Counter(right)
        except TypeError:
            return False

    @staticmethod
    def type_of(answer: Any) -> str:
        """The name of an answer's dtype, or else of its type."""
        return str(getattr(answer, "dtype", type(answer).__name__))

    def contrast(self, yours: Any, right: Any) -> tuple[str, str]:
        """A wrong answer and the right one, as texts in which the difference shows."""
        a, b = _numbers(yours), _numbers(right)
        if a is None or b is None or a.shape != b.shape or b.size <= _MOST_SHOWN:
            return shown_apart(yours, right)
        at = np.argwhere(~np.isclose(a, b, self.rtol, self.atol, equal_nan=True))[0]
        first, second = shown_apart(a[*at], b[*at])
        return f"{first} at {at.tolist()}", f"{second} at {at.tolist()}"


def _size(value: Any) -> int:
    if isinstance(value, list | tuple):
        return sum(map(_size, value)) + len(value)
    if isinstance(value, Plan):
        return len(value.steps)
    return len(value) if isinstance(value, str) else int(np.size(value))


def _numbers(value: Any) -> Array | None:
    """A value as an array of real numbers or bools, if it is one."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return None
    return array if np.can_cast(array.dtype, float, "same_kind") else None


def matches(yours: Any, right: Any, rtol: float, atol: float = 0) -> bool:
    """Whether two answers agree in shape and value. Nothing broadcasts, and True is no number."""
    a, b = _numbers(yours), _numbers(right)
    if b is None:  # A name, or a list of names.
        if isinstance(right, str):
            return isinstance(yours, str | np.dtype) and str(yours) == right
        return isinstance(yours, list | tuple | np.ndarray) and np.array_equal(
            np.array(yours, object), right
        )
    if a is None or a.shape != b.shape or (a.dtype == bool and b.dtype != bool):
        return False
    return np.allclose(a.astype(float), b.astype(float), rtol, atol, equal_nan=True)


def shown(value: Any, digits: int = _DIGITS) -> str:
    """A value on one line, much as a reader would type it."""
    if isinstance(value, Plan):
        steps = ", ".join(f"{step.kernel} on {step.engine}" for step in value.steps)
        return f"<a plan: {steps or value.verdict}>"
    if isinstance(value, np.ndarray) and value.size > _MOST_SHOWN:
        first, last = (shown(end.tolist(), digits) for end in (value.flat[:3], value.flat[-3:]))
        return f"{first[:-1]}, ..., {last[1:]} (shape {value.shape})"
    if isinstance(value, np.ndarray | np.generic):
        return shown(value.tolist(), digits)
    if isinstance(value, list | tuple):
        items = ", ".join(shown(item, digits) for item in value)
        if isinstance(value, list):
            return f"[{items}]"
        return f"({items},)" if len(value) == 1 else f"({items})"
    return f"{value:.{digits}g}" if isinstance(value, float) else repr(value)


def shown_apart(first: Any, second: Any) -> tuple[str, str]:
    """Two values that differ, with as many digits as it takes to see that."""
    for digits in range(_DIGITS, _ALL_DIGITS):
        if shown(first, digits) != shown(second, digits):
            return shown(first, digits), shown(second, digits)
    return repr(first), repr(second)
