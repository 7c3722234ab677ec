"""logsumexp in one pass over memory: each panel is shifted by the largest value so far."""

import numpy as np

from .._util.dtypes import Array
from ._simd import (
    LANES,
    Lanes,
    Sizes,
    add,
    add_exp,
    add_up,
    any_differ,
    contiguous_part,
    exp_of_gap,
    filled,
    lanewise,
    load,
    locate_panel,
    locate_tile,
    log_of_normal,
    maximum,
    minimum,
    panels_of,
    prefetch,
    read,
    read_as,
    read_walk,
    reduction,
    scratch,
    store,
    tiles_of,
    where,
    widened,
    write,
    zeros,
)

_SLACK = 2  # Nats by which a value may exceed the shift. It spares most rescaling.

_maximum = lanewise(maximum)  # It passes over a NaN, which shows in the weights instead.
_settled = lanewise(lambda new, old: where(new > old + _SLACK, new, old))
_largest = lanewise(lambda peaks: peaks.fold(maximum))
# The total is at least 1 unless the peak is -inf, or else it is NaN, which the last term keeps.
_finish = lanewise(
    lambda total, peak: peak + log_of_normal(peak.like(total)) + peak.like(total) * 0
)


def _gap(value: Lanes, peak: Lanes) -> Lanes:
    """value - peak. A finite shift keeps inf - inf from making a NaN."""
    most = np.finfo(peak.dtype).max
    return minimum(value.like(_SLACK), value - minimum(maximum(peak, -most), most))


_add_weight = lanewise(lambda total, value, peak: add_exp(total, _gap(value, peak)))
_rescaled = lanewise(lambda total, old, new: total * exp_of_gap(_gap(total.like(old), new)))


def _logsumexp_task(task: int, table: Array, x: Array, like: Array, out: Array) -> None:
    walk, zero = read_walk(table), zeros(like)
    peak, total = scratch(zero), scratch(widened(zero))
    new_peak, partial, column = scratch(zero), scratch(zero), scratch(zero)
    lowest, step, panels = filled(zero, -np.inf), walk.reduced_step, panels_of(walk, task)
    for tile in tiles_of(walk, task):
        first, _, place, width = locate_tile(table, walk, task, tile)
        for j in range(0, width, LANES):
            write(peak, j, lowest)
            write(new_peak, j, lowest)
            write(total, j, zero)
            write(partial, j, zero)
        for panel in panels:
            offset, depth, used = locate_panel(table, walk, panel, width)
            if walk.along:
                pairs = contiguous_part(step, depth, 2)
                # All peaks first: a short row's two passes would otherwise wait for each other.
                for j in range(used):
                    start, top = first + offset + j * walk.x_step, filled(zero, peak[j])
                    other = top
                    for i in range(0, pairs, 2 * LANES):
                        top = _maximum(read_as(x, start + i, like), top)
                        other = _maximum(read_as(x, start + i + LANES, like), other)
                    for i in range(pairs, depth, LANES):
                        top = _maximum(
                            load(x, start + i * step, step, depth - i, like, lowest), top
                        )
                    new_peak[j] = _largest(_maximum(top, other))
                for j in range(used):
                    start, top, weight = (
                        first + offset + j * walk.x_step,
                        filled(zero, new_peak[j]),
                        zero,
                    )
                    for i in range(0, pairs, 2 * LANES):
                        for k in (i, i + LANES):
                            prefetch(x, start + k + used * depth)
                            weight = _add_weight(weight, read_as(x, start + k, like), top)
                    for i in range(pairs, depth, LANES):
                        value = load(x, start + i * step, step, depth - i, like, lowest)
                        weight = _add_weight(weight, value, top)
                    partial[j] = add_up(weight)
            else:
                for j in range(0, used, LANES):
                    start, top, weight = first + offset + j * walk.x_step, read(peak, j), zero
                    for i in range(depth):
                        value = load(x, start + i * step, walk.x_step, used - j, like, lowest)
                        write(column, i * LANES, value)
                        top = _maximum(value, top)
                    top = _settled(top, read(peak, j))
                    for i in range(depth):
                        prefetch(x, start + i * step + 4 * LANES)
                        weight = _add_weight(weight, read(column, i * LANES), top)
                    write(new_peak, j, top)
                    write(partial, j, weight)
            for j in range(0, used, LANES):
                so_far, old, new = read(total, j), read(peak, j), read(new_peak, j)
                if panel > panels.start and any_differ(old, new):
                    so_far = _rescaled(so_far, old, new)
                write(total, j, add(so_far, read(partial, j)))
                write(peak, j, new)
        for j in range(0, width, LANES):
            result = _finish(read(total, j), read(peak, j))
            store(out, place + j * walk.out_step, walk.out_step, width - j, result)


reduce_logsumexp = reduction(
    _logsumexp_task, Sizes(task=1 << 15, panel=4096, depth_along=2048, depth_across=16)
)
