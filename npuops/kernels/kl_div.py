"""The terms of a KL divergence, kept or summed as they are made."""

import numpy as np

from ..dtypes import Array, DType, arithmetic_dtype
from .elementary import exp, log
from .lanes import LANES, add, add_up, lanewise, where
from .layout import Layout
from .storage import load, memory_of, store, typed, zeros
from .team import in_tasks
from .walk import elementwise_layout, example_of, locate_tile, read_walk, tiles_of

_GRAIN = 1 << 15
_plain_term = lanewise(lambda x, target: target * log(where(target == 0, 1, target)) - target * x)
_log_term = lanewise(lambda x, target: exp(target) * (target - x))


def _kl_task(
    task: int,
    table: Array,
    x: Array,
    y: Array,
    log_target: bool,
    like: Array,
    terms: Array,
    sums: Array,
) -> None:
    walk, total = read_walk(table), 0.0
    for tile in tiles_of(walk, task):
        x_first, y_first, place, width = locate_tile(table, walk, task, tile)
        partial = zeros(like)
        for j in range(0, width, LANES):
            value = load(x, x_first + j * walk.x_step, walk.x_step, width - j, like, 0)
            target = load(y, y_first + j * walk.y_step, walk.y_step, width - j, like, 0)
            term = _log_term(value, target) if log_target else _plain_term(value, target)
            if terms.size:
                store(terms, place + j * walk.out_step, walk.out_step, width - j, term)
            partial = add(partial, term)
        total += add_up(partial)
    sums[task] = total


_run = in_tasks(_kl_task)


def _walk(
    x: Array, target: Array, log_target: bool, dtype: DType, keep: bool
) -> tuple[Layout, Array, Array]:
    layout = elementwise_layout(x, target, _GRAIN)
    terms, sums = np.empty(layout.size * keep, dtype), np.empty(layout.tasks)
    inputs = memory_of(x), memory_of(target), log_target, example_of(arithmetic_dtype(dtype))
    _run(layout.tasks, layout.table, *inputs, typed(terms), sums)
    return layout, terms, sums


def kl_terms(x: Array, target: Array, log_target: bool, dtype: DType) -> Array:
    """The terms of two non-empty arrays that broadcast, in `dtype`."""
    layout, terms, _ = _walk(x, target, log_target, dtype, keep=True)
    return layout.shaped(terms)


def kl_sum(x: Array, target: Array, log_target: bool, dtype: DType) -> float:
    """The sum of those terms, which are never stored."""
    return float(sum(_walk(x, target, log_target, dtype, keep=False)[2].tolist()))
