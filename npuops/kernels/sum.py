"""Sums: short runs in the input's own precision, and their totals in 64 bits."""

import operator

import numpy as np

from .._util.dtypes import BOOL, Array, DType
from .._util.shapes import Shape
from ._simd import (
    LANES,
    Lanes,
    Sizes,
    add,
    add_up,
    contiguous_part,
    helper,
    lanewise,
    load,
    locate_panel,
    locate_tile,
    panels_of,
    read,
    read_as,
    read_walk,
    reduction,
    scratch,
    store,
    tiles_of,
    widened,
    write,
    zeros,
)

_add_up_alternately = lanewise(lambda a: (a.fold(operator.add, 0, 2), a.fold(operator.add, 1, 2)))


@helper
def _add_run(x: Array, start: int, step: int, count: int, like: Array) -> Lanes:
    a = b = c = d = zeros(like)  # Four sums hide an addition's latency, and drift less.
    quick = contiguous_part(step, count, 4)
    for i in range(start, start + quick, 4 * LANES):
        a = add(a, read_as(x, i, like))
        b = add(b, read_as(x, i + LANES, like))
        c = add(c, read_as(x, i + 2 * LANES, like))
        d = add(d, read_as(x, i + 3 * LANES, like))
    for i in range(quick, count, LANES):
        a, b, c, d = b, c, d, add(a, load(x, start + i * step, step, count - i, like, 0))
    return add(add(a, b), add(c, d))


def _sum_task(task: int, table: Array, x: Array, like: Array, out: Array) -> None:
    walk, zero = read_walk(table), zeros(like)
    total, step, panels = scratch(widened(zero)), walk.reduced_step, panels_of(walk, task)
    for tile in tiles_of(walk, task):
        first, _, place, width = locate_tile(table, walk, task, tile)
        for j in range(0, width, LANES):
            write(total, j, zero)
        for panel in panels:
            offset, depth, used = locate_panel(table, walk, panel, width)
            start = first + offset
            if walk.along and step == 1 and depth <= 3 * LANES:  # Rows too short to repay a loop.
                whole = (depth - 1) // LANES * LANES
                for j in range(used):
                    row = start + j * walk.x_step
                    lanes = load(x, row + whole, 1, depth - whole, like, 0)
                    if whole > 0:
                        lanes = add(lanes, read_as(x, row, like))
                    if whole > LANES:
                        lanes = add(lanes, read_as(x, row + LANES, like))
                    total[j] += add_up(lanes)
            elif walk.along:
                paired = used == step == 2 and walk.x_step == 1  # As a complex array's parts are.
                run_step, count = (1, 2 * depth) if paired else (step, depth)
                for j in range(1 if paired else used):
                    lanes = _add_run(x, start + j * walk.x_step, run_step, count, like)
                    if paired:
                        real, imag = _add_up_alternately(lanes)
                        total[0] += real
                        total[1] += imag
                    else:
                        total[j] += add_up(lanes)
            else:
                quick = contiguous_part(walk.x_step, used, 2)
                for j in range(0, quick, 2 * LANES):
                    left = right = zero
                    for i in range(depth):
                        left = add(left, read_as(x, start + i * step + j, like))
                        right = add(right, read_as(x, start + i * step + j + LANES, like))
                    write(total, j, add(read(total, j), left))
                    write(total, j + LANES, add(read(total, j + LANES), right))
                for j in range(quick, used, LANES):
                    column, partial = start + j * walk.x_step, zero
                    for i in range(depth):
                        partial = add(
                            partial, load(x, column + i * step, walk.x_step, used - j, like, 0)
                        )
                    write(total, j, add(read(total, j), partial))
        for j in range(0, width, LANES):
            store(out, place + j * walk.out_step, walk.out_step, width - j, read(total, j))


_reduce = reduction(
    _sum_task, Sizes(task=1 << 16, fewest_tasks=7, panel=1 << 14, depth_along=8192, depth_across=16)
)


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
