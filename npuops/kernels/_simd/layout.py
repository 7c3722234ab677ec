"""Cut arrays of any shape and strides into tiles that a loop can take in memory order.

A *tile* is up to BLOCK neighbouring results. A reduction fills a tile from a series of *panels*:
each holds `depth` consecutive values for every result of the tile. A loop runs either *along*
the reduced axis of a panel, once per result, or *across* the results, once per value.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._util.dtypes import Array
from ..._util.shapes import Shape
from .lanes import LANES
from .memory import BLOCK

_NARROW = 128  # Rows shorter than this are joined, so that no lane idles.
_SHORT = 6  # A run below this length wastes so many lanes that gathering is quicker.
_MOST_PARTS = 32  # A reduction with fewer tiles than this is also cut along its reduced axes.


class Sizes(NamedTuple):
    """How a kernel likes its work cut. The depths bound how many float32 additions pile up."""

    task: int  # Elements.
    fewest_tasks: int = 3  # With less work, a second thread costs more than it saves.
    panel: int = 1  # Elements, when taken along.
    depth_along: int = 1
    depth_across: int = 1


class _Axis(NamedTuple):
    """A loop: its length, and its steps in elements through the two inputs and the result."""

    size: int
    x: int = 0
    y: int = 0
    out: int = 0
    advance: int = 0  # Its step along the axis that is cut into tiles or panels.

    @property
    def spacing(self) -> int:
        return max(abs(self.x), abs(self.y))


class Walk(NamedTuple):
    """A layout as the kernels see it. In its table, the loops over tiles and panels follow."""

    along: int
    x_origin: int
    y_origin: int
    kept_size: int
    x_step: int
    y_step: int
    out_step: int
    width: int
    reduced_size: int
    reduced_step: int
    depth: int
    leftover: int  # The width of the last, short row that joining rows can leave.
    tile_loops: int
    tiles: int
    tiles_per_task: int
    panels: int
    parts: int
    results: int


HEADER, LOOP = len(Walk._fields), len(_Axis._fields)


@dataclass(frozen=True, slots=True)
class Layout:
    """How to walk one combination of shape, strides and reduced axes."""

    table: Array
    tasks: int
    partials: Shape | None  # If tasks leave partial results: their shape, to reduce over 0 and 2.
    size: int  # How many numbers the tasks write.
    stored_shape: Shape  # The result's axes in memory order, which follows the input's.
    order: Shape | None  # The transposition from there to the caller's order.

    def shaped(self, flat: Array) -> Array:
        """Flat results, in the shape of the kept axes."""
        stored = flat.reshape(self.stored_shape)
        return stored if self.order is None else stored.transpose(self.order)


def origin_of(shape: Shape, steps: Shape) -> int:
    """Where the first element lies in `memory_of` an array."""
    return sum((n - 1) * -step for n, step in zip(shape, steps, strict=True) if step < 0)


def lay_out(shape: Shape, x: Shape, y: Shape, reduced: Shape, sizes: Sizes) -> Layout:
    """Plan a walk over non-empty inputs with steps `x` and `y`."""
    by_memory = sorted(range(len(shape)), key=lambda i: -(max(abs(x[i]), abs(y[i])) or math.inf))
    stored = [i for i in by_memory if i not in reduced]
    stored_shape = tuple(shape[i] for i in stored)
    out = [math.prod(stored_shape[n + 1 :]) for n in range(len(stored))]
    kept = _merged([_Axis(shape[i], x[i], y[i], step) for i, step in zip(stored, out, strict=True)])
    folded = _merged([_Axis(shape[i], x[i]) for i in by_memory if i in reduced])
    row = kept[-1].size if kept else 1
    joined, leftover = _join_narrow_rows(kept, folded)
    across, down = _best_run(kept), _best_run(folded)
    along = _unsuitability(down) < _unsuitability(across)
    if along and kept and down.size >= _NARROW:
        across = kept[-1]  # Long runs need no wide tile, so take the results that share memory.
    kept, folded = [a for a in kept if a is not across], [a for a in folded if a is not down]
    if along:
        depth = min(down.size, sizes.depth_along)
        one_by_one = depth < down.size and abs(across.x) > abs(down.x)
        width = (
            1
            if one_by_one
            else _even_cut(across.size, min(BLOCK, max(LANES, sizes.panel // depth)))
        )
    else:
        depth, width = min(down.size, sizes.depth_across), _even_cut(across.size, BLOCK)
    tile_loops, panel_loops = _loops(kept, across, width), _loops(folded, down, depth, leftover)

    tiles, panels = (math.prod(a.size for a in loops) for loops in (tile_loops, panel_loops))
    wanted = math.prod(shape) // sizes.task
    wanted = wanted if wanted >= sizes.fewest_tasks else 1
    parts = max(1, min(panels // 2, min(wanted, _MOST_PARTS) // tiles))
    tiles_per_task = max(1, tiles // wanted)
    results = math.prod(stored_shape) * joined
    walk = Walk(
        *(along, origin_of(shape, x), origin_of(shape, y)),
        *(across.size, across.x, across.y, across.out, width),
        *(down.size, down.x, depth, leftover),
        *(len(tile_loops), tiles, tiles_per_task, panels, parts, results),
    )
    return Layout(
        table=np.array([*walk, *(n for loop in tile_loops + panel_loops for n in loop)], np.int64),
        tasks=-(-tiles // tiles_per_task) * parts,
        partials=(parts, -1, joined, row) if parts * joined > 1 else None,
        size=parts * results,
        stored_shape=stored_shape,
        order=None if stored == sorted(stored) else tuple(map(stored.index, sorted(stored))),
    )


def _join_narrow_rows(kept: list[_Axis], folded: list[_Axis]) -> tuple[int, int]:
    """Treat several short, adjacent rows as one, in place. Return how many, and what is left."""
    if not (kept and folded):
        return 1, 0
    row, rows = kept[-1], folded[-1]
    count = LANES * max(1, _NARROW // 4 // row.size)
    if (row.x, rows.x) != (1, row.size) or row.size >= _NARROW or rows.size < 16 * count:
        return 1, 0
    kept[:] = [
        *(a._replace(out=a.out * count) for a in kept[:-1]),
        row._replace(size=row.size * count),
    ]
    folded[-1] = _Axis(rows.size // count, rows.x * count)
    return count, rows.size % count * row.size


def _merged(axes: list[_Axis]) -> list[_Axis]:
    """Outermost first, with neighbours joined where one continues the other."""
    merged: list[_Axis] = []
    for axis in axes:
        if merged and merged[-1][1:4] == tuple(step * axis.size for step in axis[1:4]):
            merged[-1] = axis._replace(size=axis.size * merged[-1].size)
        elif axis.size > 1:
            merged.append(axis)
    return merged


def _unsuitability(axis: _Axis) -> tuple[int, float]:
    """Long enough is what matters first, then close together in memory.

    A broadcast axis comes last. Joined rows rely on that: they have to be the ones chosen.
    """
    return -min(axis.size, _SHORT), axis.spacing or math.inf


def _best_run(axes: list[_Axis]) -> _Axis:
    """The axis that suits an inner loop best."""
    return min(reversed(axes), key=_unsuitability, default=_Axis(1, 1, 1, 1))


def _even_cut(size: int, most: int) -> int:
    """The length of equal pieces of at most `most`, in whole vectors."""
    pieces = -(-size // most)
    return min(size, -(-size // (LANES * pieces)) * LANES)


def _loops(axes: list[_Axis], cut: _Axis, length: int, leftover: int = 0) -> list[_Axis]:
    """The loops over `axes` and over the pieces of `cut`, innermost first."""
    count = -(-cut.size // length) + bool(leftover)
    pieces = _Axis(count, cut.x * length, cut.y * length, cut.out * length, length)
    return sorted([*axes, pieces], key=lambda axis: axis.spacing)
