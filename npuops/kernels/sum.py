"""Sums: short runs in the input's own precision, and their totals in 64 bits."""

import numpy as np

from ..dtypes import BOOL, Array, DType
from ..shapes import Shape
from .lanes import LANES, add, add_up, widened
from .storage import load, read, scratch, store, write, zeros
from .walk import locate_panel, locate_tile, panels_of, read_walk, reduction, tiles_of, whole_pairs


def _sum_task(task: int, table: Array, x: Array, like: Array, out: Array) -> None:
    walk, zero = read_walk(table), zeros(like)
    total, step = scratch(widened(zero)), walk.reduced_step
    for tile in tiles_of(walk, task):
        first, _, where, width = locate_tile(table, walk, task, tile)
        for j in range(0, width, LANES):
            write(total, j, zero)
        for panel in panels_of(walk, task):
            offset, depth, used = locate_panel(table, walk, panel, width)
            if walk.along:
                for j in range(used):
                    start, even, odd = first + offset + j * walk.x_step, zero, zero
                    pairs = whole_pairs(step, depth)
                    for i in range(0, pairs, 2 * LANES):
                        even = add(even, load(x, start + i, 1, LANES, like, 0))
                        odd = add(odd, load(x, start + i + LANES, 1, LANES, like, 0))
                    for i in range(pairs, depth, LANES):
                        even = add(even, load(x, start + i * step, step, depth - i, like, 0))
                    total[j] += add_up(add(even, odd))
            else:
                for j in range(0, used, LANES):
                    start, partial = first + offset + j * walk.x_step, zero
                    for i in range(depth):
                        partial = add(
                            partial, load(x, start + i * step, walk.x_step, used - j, like, 0)
                        )
                    write(total, j, add(read(total, j), partial))
        for j in range(0, width, LANES):
            store(out, where + j * walk.out_step, walk.out_step, width - j, read(total, j))


_reduce = reduction(_sum_task, grain=1 << 17, depth_across=8)


def reduce_sum(x: Array, axes: Shape, dtype: DType) -> Array:
    """Cast a non-empty array to `dtype` and sum it over `axes`, which are dropped."""
    if x.dtype.kind != "c":
        if dtype.kind == "c":
            return reduce_sum(x, axes, np.finfo(dtype).dtype).astype(dtype)
        return _reduce(x, axes, dtype)
    parts = x[..., None].view(x.real.dtype)  # The real and the imaginary part, on a new last axis.
    if dtype.kind == "c":
        totals = np.ascontiguousarray(_reduce(parts, axes, np.finfo(dtype).dtype))
        return totals.view(dtype)[..., 0]
    return _reduce(parts, (*axes, x.ndim), dtype) if dtype == BOOL else _reduce(x.real, axes, dtype)
