"""Say what the failing cases have in common, which the passing ones lack."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._util.report import plural
from .._util.shapes import as_dims
from .case import Case

_MOST_TRAITS = 3
_MOST_PASSING = 3  # For each failing case, with one trait. More traits fit by chance more easily.
_WIDTHS = [2**k for k in range(1, 15)]
_WIDEST_VECTOR = 256  # A wider block is a tile, which spoils no length below its own.
_FEWEST_SIZES = 4  # Fewer are all odd, or all even, by chance.
_KINDS_SHOWN = 6


class Trait(NamedTuple):
    """Something that a case may have."""

    phrase: str
    holds: Callable[[Case], object]


def shared_by(failing: Sequence[Case], passing: Sequence[Case]) -> str:
    """A sentence on what sets the failing cases apart."""
    if not passing:
        return "No case passes."
    traits = [trait for trait in _traits(failing, passing) if all(map(trait.holds, failing))]
    phrases: list[str] = []
    alike = list(passing)
    while traits and alike and len(phrases) < _MOST_TRAITS:
        best = min(traits, key=lambda trait: sum(bool(trait.holds(case)) for case in alike))
        left = [case for case in alike if best.holds(case)]
        if len(left) > len(alike) / 2:  # It would say too little to be worth reading.
            break
        phrases.append(best.phrase)
        alike = left
    if phrases and not alike:
        return f"It fails on every case with {' and '.join(phrases)}, and on no other."
    kinds = list(dict.fromkeys(case.kind for case in failing))
    listing = ", ".join(kinds[:_KINDS_SHOWN]) + (" and others" if kinds[_KINDS_SHOWN:] else "")
    if phrases and len(alike) * len(phrases) <= _MOST_PASSING * len(failing):
        return (
            f"Every failing case has {' and '.join(phrases)}, though it passes "
            f"{plural(len(alike), 'such case')}. Kinds of case that fail: {listing}."
        )
    return f"Kinds of case that fail: {listing}."


def _sizes(case: Case) -> dict[str, int]:
    """A case's measures, by the phrase that names one."""
    if case.is_ctc:
        counts = case.arrays[3]
        return {
            "a number of frames": case.length,
            "a target length": int(counts.max()),
            "a batch size": counts.size,
            "a number of classes": case.shape[-1],
        }
    return {
        "a length": case.length,
        "a number of results": case.size // max(case.length, 1),
        "a number of elements": case.size,
        "a rank": len(case.shape),
    }


def _traits(failing: Sequence[Case], passing: Sequence[Case]) -> Iterator[Trait]:
    """The candidates, of which the plainer come first."""
    first = failing[0]
    yield Trait(f"dtype {first.dtype}", lambda case: case.dtype == first.dtype)
    yield Trait("a 16-bit dtype", lambda case: case.dtype.itemsize == 2)
    yield Trait("no elements", lambda case: not case.size)
    yield Trait("strided input", lambda case: case.layouts)
    for option, value in first.options.items():
        yield _option_is(option, value)
    if "dim" in first.options:
        yield Trait("several axes", lambda case: len(case.axes) > 1)
        yield Trait("a tuple for dim", lambda case: isinstance(case.options["dim"], tuple))
        yield Trait("a negative dim", lambda case: min(as_dims(case.options["dim"]), default=0) < 0)
        yield Trait("an axis other than the last", lambda c: c.axes != (len(c.shape) - 1,))
    if first.operator == "kl_div":
        yield Trait("broadcasting", lambda case: case.arrays[0].shape != case.arrays[1].shape)
        yield Trait("a reduction", lambda case: case.options["reduction"] != "none")
    if first.is_ctc:
        yield Trait("a blank other than 0", lambda case: case.options["blank"])
        yield Trait("targets in one row", lambda case: case.arrays[1].ndim == 1)
    yield Trait("NaN in the input", lambda case: any(np.isnan(a).any() for a in case.arrays))
    yield Trait("an infinity in the input", lambda case: np.isinf(case.arrays[0]).any())
    for name in _sizes(first):
        yield from _size_traits(name, failing, passing)
    yield Trait(f"the kind {first.kind!r}", lambda case: case.kind == first.kind)


def _option_is(option: str, value: object) -> Trait:
    return Trait(f"{option}={value!r}", lambda case: case.options[option] == value)


def _size_traits(name: str, failing: Sequence[Case], passing: Sequence[Case]) -> Iterator[Trait]:
    def trait(phrase: str, holds: Callable[[int], bool]) -> Trait:
        return Trait(f"{name} {phrase}", lambda case: holds(_sizes(case)[name]))

    bad, good = ({_sizes(case)[name] for case in cases} for cases in (failing, passing))
    if bad in ({0}, {1}):
        yield trait(f"of {min(bad)}", lambda size: size in bad)
    if below := [size for size in good if size < min(bad)]:
        yield trait(f"above {max(below):,}", lambda size: size > max(below))
    if above := [size for size in good if size > max(bad)]:
        yield trait(f"below {min(above):,}", lambda size: size < min(above))
    if len(bad) < _FEWEST_SIZES:
        return
    possible = [width for width in _WIDTHS if width <= max(min(bad), _WIDEST_VECTOR)]
    if widths := [width for width in possible if all(size % width for size in bad)]:
        yield trait(f"that is no multiple of {widths[0]:,}", lambda size: size % widths[0] > 0)
    if factors := [width for width in _WIDTHS[2:] if not any(size % width for size in bad)]:
        yield trait(f"that is a multiple of {factors[-1]:,}", lambda size: size % factors[-1] == 0)
