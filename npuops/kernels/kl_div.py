"""The terms of a KL divergence, kept or summed as they are made."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._util.dtypes import Array, DType, arithmetic_dtype
from ._simd import (
    LANES,
    Lanes,
    Layout,
    Walk,
    add,
    add_up,
    contiguous_part,
    elementwise_layout,
    example_of,
    exp,
    filled,
    helper,
    in_tasks,
    lanewise,
    load,
    locate_tile,
    log,
    log_of_normal,
    memory_of,
    minimum,
    prefetch,
    read_as,
    read_walk,
    store,
    tiles_of,
    typed,
    where,
    write,
    zeros,
)

_GRAIN = 1 << 15
_AHEAD = 256  # Elements. The long arithmetic keeps the CPU from seeing the next loads in time.
_lowest = lanewise(lambda lowest, target: minimum(where(target == 0, np.nan, target), lowest))
_needs_care = lanewise(lambda lowest: (lowest < np.finfo(lowest.dtype).tiny).any())


def _tile_of(formula: Callable[[Lanes, Lanes], Lanes]) -> Callable[..., Any]:
    """Make a loop over one tile. It returns the terms' sum, and the lowest non-zero targets."""
    term = lanewise(formula)

    @helper
    def tile(walk: Walk, located: Any, x: Array, y: Array, like: Array, terms: Array) -> Any:
        x_first, y_first, place, width = located
        partial, lowest = zeros(like), filled(zeros(like), 1)
        quick = contiguous_part(walk.x_step, width, 1) if walk.y_step == walk.out_step == 1 else 0
        for j in range(0, quick, LANES):
            prefetch(x, x_first + j + _AHEAD)
            prefetch(y, y_first + j + _AHEAD)
            target = read_as(y, y_first + j, like)
            value = term(read_as(x, x_first + j, like), target)
            partial, lowest = add(partial, value), _lowest(lowest, target)
            if terms.size:
                write(terms, place + j, value)
        for j in range(quick, width, LANES):
            target = load(y, y_first + j * walk.y_step, walk.y_step, width - j, like, 0)
            value = term(
                load(x, x_first + j * walk.x_step, walk.x_step, width - j, like, 0), target
            )
            partial, lowest = add(partial, value), _lowest(lowest, target)
            if terms.size:
                store(terms, place + j * walk.out_step, walk.out_step, width - j, value)
        return add_up(partial), lowest

    return tile


_log_tile = _tile_of(lambda x, target: exp(target) * (target - x))
_careful_tile = _tile_of(lambda x, target: target * log(where(target == 0, 1, target)) - target * x)
# Unless a target is negative or subnormal, the product with it puts the quick logarithm right.
_quick_tile = _tile_of(lambda x, target: target * log_of_normal(target) - target * x)


def _plain_task(
    task: int, table: Array, x: Array, y: Array, like: Array, terms: Array, sums: Array
) -> None:
    walk, total = read_walk(table), 0.0
    for tile in tiles_of(walk, task):
        located = locate_tile(table, walk, task, tile)
        partial, lowest = _quick_tile(walk, located, x, y, like, terms)
        total += (
            _careful_tile(walk, located, x, y, like, terms)[0] if _needs_care(lowest) else partial
        )
    sums[task] = total


def _log_task(
    task: int, table: Array, x: Array, y: Array, like: Array, terms: Array, sums: Array
) -> None:
    walk, total = read_walk(table), 0.0
    for tile in tiles_of(walk, task):
        total += _log_tile(walk, locate_tile(table, walk, task, tile), x, y, like, terms)[0]
    sums[task] = total


_run_plain, _run_log = in_tasks(_plain_task), in_tasks(_log_task)


def _walk(
    x: Array, target: Array, log_target: bool, dtype: DType, keep: bool
) -> tuple[Layout, Array, Array]:
    layout = elementwise_layout(x, target, _GRAIN)
    terms, sums = np.empty(layout.size * keep, dtype), np.empty(layout.tasks)
    inputs = memory_of(x), memory_of(target), example_of(arithmetic_dtype(dtype))
    (_run_log if log_target else _run_plain)(
        layout.tasks, layout.table, *inputs, typed(terms), sums
    )
    return layout, terms, sums


def kl_terms(x: Array, target: Array, log_target: bool, dtype: DType) -> Array:
    """The terms of two non-empty arrays that broadcast, in `dtype`."""
    layout, terms, _ = _walk(x, target, log_target, dtype, keep=True)
    return layout.shaped(terms)


def kl_sum(x: Array, target: Array, log_target: bool, dtype: DType) -> float:
    """The sum of those terms, which are never stored."""
    return float(sum(_walk(x, target, log_target, dtype, keep=False)[2].tolist()))
