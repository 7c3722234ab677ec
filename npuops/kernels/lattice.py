"""The one rule of the CTC lattice, which the loss, the gradient and the aligner all step with.

A *row* holds one frame's float64 scores: first those of the L + 1 blanks, then those of the L
labels. Each half starts with LANES cells of -inf and is padded to whole vectors, so the rule has
no edge cases. A *spelling* has the same layout: the labels' classes, then their offsets in a frame.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._util.dtypes import Array
from ._simd import (
    LANES,
    Lanes,
    add,
    broadcast,
    fast_log1p,
    flushed_exp,
    gather,
    helper,
    lanewise,
    maximum,
    read,
    where,
    write,
)


class Arrivals(NamedTuple):
    """Paths that meet in a cell: the best one's score, and the others' probability relative to it.

    Only `others`, which lies between 0 and 2, has the input's precision. That keeps float32 fast,
    and as accurate on a long lattice as on a short one.
    """

    best: Lanes
    others: Lanes

    def joined(self, score: Lanes) -> "Arrivals":
        """With one more predecessor."""
        finite = maximum(float(np.finfo(np.float64).min), self.best)  # -inf - -inf is NaN.
        lead = self.others.like(score - finite)
        ratio = flushed_exp(-abs(lead))
        others = where(lead.signbit(), self.others, self.others * ratio) + ratio
        return Arrivals(maximum(score, self.best), others)


def all_paths(arrivals: Arrivals) -> Lanes:
    """The log of the paths' summed probability: the rule of the loss."""
    return arrivals.best + fast_log1p(arrivals.others)


def best_path(arrivals: Arrivals) -> Lanes:
    """The best path's score: the rule of the aligner. The compiler drops the work on the others."""
    return arrivals.best


@helper
def half_row(labels: int) -> int:
    """The length of each half of a row."""
    return (labels // LANES + 2) * LANES


@helper
def begin(
    row: Array, spelling: Array, labels: Array, first: int, step: int, count: int, class_step: int
) -> None:
    """Spell `count` labels, and put all paths at the first blank, before any frame."""
    half = half_row(count)
    for j in range(2 * half):
        row[j], spelling[j] = -np.inf, 0
    row[LANES] = 0
    for j in range(count):
        spelling[LANES + j] = labels[first + j * step]
        spelling[half + LANES + j] = labels[first + j * step] * class_step


@helper
def band(passed: int, remaining: int, labels: int) -> range:
    """The vectors that can be reached after `passed` frames, and still finish in `remaining`.

    They come last to first, so a row can be updated in place.
    """
    highest, lowest = min(passed, labels), max(0, labels - remaining)
    return range(LANES + highest // LANES * LANES, lowest, -LANES)


@helper
def emit(
    row: Array, spelling: Array, half: int, j: int, merged: Any, x: Array, frame: int, blank: int
) -> None:
    """Store merged scores, with the frame's log-probabilities added."""
    write(row, j, add(merged[0], broadcast(x, frame + blank)))
    write(row, half + j, add(merged[1], gather(x, frame, spelling, half + j)))


def merging(settle: Callable[[Arrivals], Lanes]) -> Callable[..., Any]:
    """Make `merge(row, spelling, half, j, zero)`: the scores that arrive at vector j."""

    @lanewise
    def rule(
        blank: Lanes, label: Lanes, previous: Lanes, new: Lanes, old: Lanes, zero: Lanes
    ) -> Any:
        # A blank is reached from itself or from the previous label. A label is reached from
        # itself or from those same two, except that a repeat has to come through the blank.
        at_blank, repeat = Arrivals(blank, zero).joined(previous), new == old
        before = Arrivals(where(repeat, blank, at_blank.best), where(repeat, 0, at_blank.others))
        return settle(at_blank), settle(before.joined(label))

    @helper
    def merge(row: Array, spelling: Array, half: int, j: int, zero: Lanes) -> Any:
        blank, label, previous = read(row, j), read(row, half + j), read(row, half + j - 1)
        return rule(blank, label, previous, read(spelling, j), read(spelling, j - 1), zero)

    return merge
