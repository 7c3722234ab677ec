"""Reciprocals, and the saturation of float16 results."""

import numpy as np

from .._util.dtypes import Array, DType
from ._simd import (
    LANES,
    Lanes,
    contiguous_part,
    elementwise_layout,
    in_tasks,
    lanewise,
    load,
    locate_tile,
    maximum,
    memory_of,
    minimum,
    read_as,
    read_walk,
    store,
    tiles_of,
    typed,
    where,
    write,
)

_GRAIN = 1 << 15
_invert = lanewise(lambda x: x.like(1) / x)
_saturated = lanewise(lambda x: where(x == x, minimum(maximum(x, -65504), 65504), 0))


@lanewise
def _invert_complex(real: Lanes, imag: Lanes) -> tuple[Lanes, Lanes]:
    """Smith's method, which never squares a part and so never overflows early."""
    flat = abs(imag) > abs(real)
    big, small = where(flat, imag, real), where(flat, real, imag)
    ratio = small / big
    scale = real.like(1) / small.fma(ratio, big)
    first = where((real == 0) & (imag == 0), np.inf, scale)  # As PyTorch: 1/0 is inf + nan j.
    return where(flat, ratio * scale, first), -where(flat, scale, ratio * scale)


def _reciprocal_task(task: int, table: Array, x: Array, saturating: bool, out: Array) -> None:
    walk = read_walk(table)
    for tile in tiles_of(walk, task):
        first, _, place, width = locate_tile(table, walk, task, tile)
        quick = contiguous_part(walk.x_step, width, 1) if walk.out_step == 1 else 0
        # Two loops: in one, the compiler would saturate every value and then choose.
        for j in range(0, 0 if saturating else quick, LANES):
            write(out, place + j, _invert(read_as(x, first + j, out)))
        for j in range(0, quick if saturating else 0, LANES):
            value = _invert(read_as(x, first + j, out))
            write(out, place + j, _saturated(value))
        for j in range(quick, width, LANES):
            value = _invert(load(x, first + j * walk.x_step, walk.x_step, width - j, out, 1))
            value = _saturated(value) if saturating else value
            store(out, place + j * walk.out_step, walk.out_step, width - j, value)


def _complex_task(task: int, table: Array, real: Array, imag: Array, out: Array) -> None:
    walk = read_walk(table)
    for tile in tiles_of(walk, task):
        first, _, place, width = locate_tile(table, walk, task, tile)
        for j in range(0, width, LANES):
            start, end = first + j * walk.x_step, 2 * (place + j * walk.out_step)
            new_real, new_imag = _invert_complex(
                load(real, start, walk.x_step, width - j, out, 1),
                load(imag, start, walk.x_step, width - j, out, 1),
            )
            store(out, end, 2 * walk.out_step, width - j, new_real)
            store(out, end + 1, 2 * walk.out_step, width - j, new_imag)


def _saturate_task(task: int, x: Array) -> None:
    for j in range(task * _GRAIN, min(x.size, (task + 1) * _GRAIN), LANES):
        store(x, j, 1, x.size - j, _saturated(load(x, j, 1, x.size - j, x, 0)))


_run_real, _run_complex = in_tasks(_reciprocal_task), in_tasks(_complex_task)
_run_saturate = in_tasks(_saturate_task)


def map_reciprocal(x: Array, dtype: DType, saturating: bool) -> Array:
    """1 / x in `dtype`, for a non-empty array."""
    real = x.real if dtype.kind == "c" else x
    layout = elementwise_layout(real, real, _GRAIN)
    out = np.empty(layout.size, dtype)
    if dtype.kind == "c":
        _run_complex(
            layout.tasks, layout.table, memory_of(real), memory_of(x.imag), out.view(real.dtype)
        )
    else:
        _run_real(layout.tasks, layout.table, memory_of(x), saturating, typed(out))
    return layout.shaped(out)


def saturate(result: Array) -> None:
    """In place, in a fresh float16 result: infinities become ±65504, and NaN 0."""
    _run_saturate(result.size // _GRAIN + 1, typed(result.ravel("K")))
