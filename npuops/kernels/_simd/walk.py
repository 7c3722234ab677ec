"""Follow a layout: the drivers that run a kernel's tasks, and the steps that each task takes."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from ..._util.dtypes import Array, DType, arithmetic_dtype
from ..._util.shapes import Shape
from .jit import helper
from .lanes import LANES
from .layout import HEADER, LOOP, Layout, Sizes, Walk, lay_out
from .memory import memory_of, typed
from .pool import in_tasks


def reduction(do_task: Callable[..., None], sizes: Sizes) -> Callable[[Array, Shape, DType], Array]:
    """From `do_task(task, table, x, like, out)`, make `reduce(x, axes, dtype)`.

    The task reads `x` as the dtype of `like`. It must give the same answer when it is applied
    to its own partial results, as a sum and a logsumexp do.
    """
    run = in_tasks(do_task)

    @lru_cache(maxsize=512)
    def prepare(shape: Shape, strides: Shape, size: int, axes: Shape, dtype: DType) -> Any:
        steps = _steps(shape, shape, strides, size)
        layout = lay_out(shape, steps, steps, axes, sizes)
        return layout, example_of(dtype)

    def reduce(x: Array, axes: Shape, dtype: DType, read_as: DType | None = None) -> Array:
        layout, like = prepare(
            x.shape, x.strides, x.itemsize, axes, dtype if read_as is None else read_as
        )
        out = np.empty(layout.size, arithmetic_dtype(dtype) if layout.partials else dtype)
        run(layout.tasks, layout.table, memory_of(x), like, typed(out))
        if layout.partials:
            out = reduce(out.reshape(layout.partials), (0, 2), dtype, out.dtype)
        return layout.shaped(out)

    return reduce


def elementwise_layout(x: Array, y: Array, grain: int) -> Layout:
    """The layout of an operation on each pair of elements of two arrays that broadcast."""
    return _elementwise_layout(
        x.shape, x.strides, x.itemsize, y.shape, y.strides, y.itemsize, grain
    )


@lru_cache(maxsize=512)
def _elementwise_layout(*key: Any) -> Layout:
    x, y, grain = key[:3], key[3:6], key[6]
    shape = np.broadcast_shapes(x[0], y[0])
    return lay_out(shape, _steps(shape, *x), _steps(shape, *y), (), Sizes(grain))


def _steps(full_shape: Shape, shape: Shape, strides: Shape, size: int) -> Shape:
    """An array's strides in elements, once it is broadcast."""
    steps = (stride // size if n > 1 else 0 for n, stride in zip(shape, strides, strict=True))
    return (0,) * (len(full_shape) - len(shape)) + tuple(steps)


@lru_cache
def example_of(dtype: DType) -> Array:
    """An empty array that tells a kernel a dtype."""
    return typed(np.empty(0, dtype))


@helper
def read_walk(table: Array) -> Walk:
    """The head of a layout's table."""
    return Walk(*to_fixed_tuple(table, HEADER))


@helper
def tiles_of(walk: Walk, task: int) -> range:
    """The tiles that a task works on."""
    first = task // walk.parts * walk.tiles_per_task
    return range(first, min(first + walk.tiles_per_task, walk.tiles))


@helper
def panels_of(walk: Walk, task: int) -> range:
    """The panels that a task folds into each of its tiles."""
    part = task % walk.parts
    return range(part * walk.panels // walk.parts, (part + 1) * walk.panels // walk.parts)


@helper
def contiguous_part(step: int, count: int, vectors: int) -> int:
    """How much of a run can be read in groups of so many whole, contiguous vectors."""
    return count // (vectors * LANES) * (vectors * LANES) if step == 1 else 0


@helper
def _locate(loops: Array, start: int, stop: int, index: int) -> tuple[Any, Any, Any, Any]:
    x = y = out = advance = np.int64(0)
    for at in range(start, stop, LOOP):
        index, position = divmod(index, loops[at])
        x += position * loops[at + 1]
        y += position * loops[at + 2]
        out += position * loops[at + 3]
        advance += position * loops[at + 4]
    return x, y, out, advance


@helper
def locate_tile(table: Array, walk: Walk, task: int, tile: int) -> tuple[int, int, int, int]:
    """A tile's start in the two inputs and in the result, and its width."""
    x, y, out, advance = _locate(table, HEADER, HEADER + LOOP * walk.tile_loops, tile)
    out += task % walk.parts * walk.results
    return walk.x_origin + x, walk.y_origin + y, out, min(walk.width, walk.kept_size - advance)


@helper
def locate_panel(table: Array, walk: Walk, panel: int, width: int) -> tuple[int, int, int]:
    """A panel's offset from the start of its tile, its depth, and its width."""
    x, _, _, advance = _locate(table, HEADER + LOOP * walk.tile_loops, table.size, panel)
    remaining = walk.reduced_size - advance
    if remaining <= 0:
        return x + remaining * walk.reduced_step, 1, walk.leftover
    return x, min(walk.depth, remaining), width
