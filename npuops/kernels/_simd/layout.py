"""Cut arrays of any shape and strides into tiles that a loop can take in memory order.

A *tile* is up to MAX_TILE_WIDTH neighbouring results. A reduction fills a tile from a series of
*panels*: each holds `depth` consecutive values for every result of the tile. Vectors run either
*along* the reduced axis of a panel, within one result, or *across* the results.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..._util.dtypes import Array
from ..._util.shapes import Shape
from .lanes import LANES

Number = TypeVar("Number")
Geometry: TypeAlias = tuple[Shape, Shape, int]  # An array's shape, strides and item size.

MAX_TILE_WIDTH = 2048
DEPTH_ACROSS = 16  # With more rows at a time, the CPU loses track of what to fetch next.
_NARROW_ROW = 128  # Rows shorter than this are joined, so that no lane idles,
_MIN_JOINED_ROWS = 16  # if at least so many rows remain.
SHORT_RUN = 6  # A run below this length wastes so many lanes that gathering is quicker.
_MAX_PARTS = 32  # A reduction with fewer tiles than this is also cut along its reduced axes.


class Granularity(NamedTuple):
    """How finely a kernel's work is divided, in elements."""

    task: int  # What a thread takes at a time.
    min_tasks: int = 3  # With less work, a second thread costs more than it saves.
    depth_along: int = 1  # The longest run in a block. It bounds the rounding error.


@dataclass(frozen=True, eq=False)
class _Axis:
    """A loop: its length, and its steps in elements through the result and each input."""

    size: int
    out: int
    inputs: Shape
    advance: int = 0  # Its step along the axis that is cut into tiles or panels.

    @property
    def spacing(self) -> int:
        return max(map(abs, self.inputs))

    def every(self, n: int, size: int) -> "_Axis":
        """The loop over `size` pieces of this one, each n long."""
        return _Axis(size, self.out * n, tuple(step * n for step in self.inputs), advance=n)


class Header(NamedTuple, Generic[Number]):
    """The start of a layout's table.

    Rows follow, each of a size, an advance, and a number for the result and for each input: first
    the origins, then the steps across a tile, then the loops over tiles, then those over panels.
    """

    along: Number
    kept_size: Number
    width: Number
    reduced_size: Number
    reduced_step: Number
    depth: Number
    leftover: Number  # The width of the last, short row that joining rows can leave.
    tile_loops: Number
    tiles: Number
    tiles_per_task: Number
    panels: Number
    parts: Number  # So many tasks share the panels of a tile.
    results: Number


@dataclass(frozen=True, slots=True)
class Layout:
    """How to loop over one combination of shapes, strides and reduced axes."""

    table: Array
    tasks: int
    partials: Shape | None  # If tasks leave partial results: their shape, to reduce over 0 and 2.
    size: int  # How many numbers the tasks write.
    stored_shape: Shape  # The result's axes in memory order, which follows the input's.
    order: Shape | None  # The transposition from there to the caller's order.

    def shaped(self, flat: Array) -> Array:
        """Reshape the flat results to the kept axes."""
        stored = flat.reshape(self.stored_shape)
        return stored if self.order is None else stored.transpose(self.order)


def origin_of(shape: Shape, steps: Shape) -> int:
    """Where the first element lies in `memory_of` an array."""
    return sum((n - 1) * -step for n, step in zip(shape, steps, strict=True) if step < 0)


@lru_cache(maxsize=1024)
def lay_out(grain: Granularity, reduced: Shape, *inputs: Geometry) -> Layout:
    """Return the loop order, tiles and tasks for non-empty inputs that broadcast."""
    shape = np.broadcast_shapes(*(shape for shape, _, _ in inputs))
    steps = [_broadcast_steps(len(shape), *geometry) for geometry in inputs]
    axes = [_Axis(size, 0, tuple(row)) for size, *row in zip(shape, *steps, strict=True)]
    outermost_first = sorted(range(len(shape)), key=lambda i: -(axes[i].spacing or math.inf))
    stored = [i for i in outermost_first if i not in reduced]
    stored_shape = tuple(shape[i] for i in stored)
    kept = _merged(
        [replace(axes[i], out=math.prod(stored_shape[n + 1 :])) for n, i in enumerate(stored)]
    )
    folded = _merged([axes[i] for i in outermost_first if i in reduced])
    row_size = kept[-1].size if kept else 1
    joined, leftover = _join_narrow_rows(kept, folded)

    single = _Axis(1, 1, (1,) * len(inputs))
    across, down = (min(reversed(a), key=_inner_loop_rank, default=single) for a in (kept, folded))
    along = _inner_loop_rank(down) < _inner_loop_rank(across)
    if along and kept and down.size >= _NARROW_ROW:
        across = kept[-1]  # Long runs need no wide tile, so take the results that share memory.
    depth = min(down.size, grain.depth_along if along else DEPTH_ACROSS)
    width = _width_along(across, down, depth, grain) if along else _even_cut(across, MAX_TILE_WIDTH)
    tile_loops = _loops(kept, across, width)
    panel_loops = _loops(folded, down, depth, extra=1 if leftover else 0)

    tiles, panels = (math.prod(axis.size for axis in loops) for loops in (tile_loops, panel_loops))
    wanted_tasks = math.prod(shape) // grain.task
    if wanted_tasks < grain.min_tasks:
        wanted_tasks = 1
    header = Header(
        along=int(along),
        kept_size=across.size,
        width=width,
        reduced_size=down.size,
        reduced_step=down.inputs[0],
        depth=depth,
        leftover=leftover,
        tile_loops=len(tile_loops),
        tiles=tiles,
        tiles_per_task=max(1, tiles // wanted_tasks),
        panels=panels,
        parts=max(1, min(panels // 2, min(wanted_tasks, _MAX_PARTS) // tiles)),
        results=math.prod(stored_shape) * joined,
    )
    origins = _Axis(1, 0, tuple(origin_of(shape, row) for row in steps))
    table = list(header)
    for axis in (origins, across, *tile_loops, *panel_loops):
        table += [axis.size, axis.advance, axis.out, *axis.inputs]
    return Layout(
        table=np.array(table, np.int64),
        tasks=math.ceil(tiles / header.tiles_per_task) * header.parts,
        partials=(header.parts, -1, joined, row_size) if header.parts * joined > 1 else None,
        size=header.parts * header.results,
        stored_shape=stored_shape,
        order=None if stored == sorted(stored) else tuple(map(stored.index, sorted(stored))),
    )


def _broadcast_steps(rank: int, shape: Shape, strides: Shape, itemsize: int) -> Shape:
    """An array's strides in elements, once it is broadcast."""
    steps = (stride // itemsize if n > 1 else 0 for n, stride in zip(shape, strides, strict=True))
    return (0,) * (rank - len(shape)) + tuple(steps)


def _merged(axes: list[_Axis]) -> list[_Axis]:
    """Merge neighbouring axes that are contiguous in memory. The outermost axis comes first."""
    merged: list[_Axis] = []
    for axis in axes:
        sequel = axis.every(axis.size, 1)
        if merged and (merged[-1].out, merged[-1].inputs) == (sequel.out, sequel.inputs):
            merged[-1] = replace(axis, size=axis.size * merged[-1].size)
        elif axis.size > 1:
            merged.append(axis)
    return merged


def _join_narrow_rows(kept: list[_Axis], folded: list[_Axis]) -> tuple[int, int]:
    """Edit the axes so that short contiguous rows count as one longer row.

    Return how many rows are joined, and the number of elements left over at the end.
    """
    if not (kept and folded):
        return 1, 0
    row, rows = kept[-1], folded[-1]
    count = LANES * max(1, _NARROW_ROW // 4 // row.size)
    adjacent = row.inputs == (1,) and rows.inputs == (row.size,)
    if not adjacent or row.size >= _NARROW_ROW or rows.size < _MIN_JOINED_ROWS * count:
        return 1, 0
    kept[:-1] = [replace(axis, out=axis.out * count) for axis in kept[:-1]]
    kept[-1] = replace(row, size=row.size * count)
    folded[-1] = _Axis(rows.size // count, 0, (row.size * count,))
    return count, rows.size % count * row.size


def _inner_loop_rank(axis: _Axis) -> tuple[int, float]:
    """Rank an axis as the inner loop, the best lowest: by length first, and then by stride.

    A broadcast axis comes last. Joined rows rely on that: they have to be the ones chosen.
    """
    return -min(axis.size, SHORT_RUN), axis.spacing or math.inf


def _width_along(across: _Axis, down: _Axis, depth: int, grain: Granularity) -> int:
    """A tile's width when vectors run along the reduced axis."""
    if depth < down.size and across.spacing > down.spacing:
        return 1  # Finish each long run before the next, so that memory is read in order.
    return _even_cut(across, min(MAX_TILE_WIDTH, max(LANES, 2 * grain.depth_along // depth)))


def _even_cut(axis: _Axis, max_length: int) -> int:
    """The length of equal pieces of at most `max_length`, in whole vectors."""
    pieces = math.ceil(axis.size / max_length)
    return min(axis.size, math.ceil(axis.size / (LANES * pieces)) * LANES)


def _loops(axes: list[_Axis], cut: _Axis, length: int, extra: int = 0) -> list[_Axis]:
    """Return the loops over `axes`, innermost first. That over `cut` steps by `length`."""
    pieces = cut.every(length, math.ceil(cut.size / length) + extra)
    others = [axis for axis in axes if axis is not cut]
    return sorted([*others, pieces], key=lambda axis: axis.spacing)
