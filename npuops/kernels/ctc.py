"""The CTC loss of a batch, its log-alpha, and its gradient."""

from typing import Any, NamedTuple

import numpy as np

from .._util.dtypes import Array, arithmetic_dtype
from ..threads import get_num_threads
from ._simd import (
    LANES,
    Lanes,
    add,
    add_up,
    any_differ,
    example_of,
    exp,
    exp_of_gap,
    helper,
    in_tasks,
    lanewise,
    load,
    memory_of,
    minimum,
    origin_of,
    read,
    scratch,
    store,
    typed,
    write,
    zeros,
)
from .lattice import Arrivals, all_paths, band, begin, emit, half_row, merging

_GRAIN = 1 << 14  # Lattice cells that are worth a thread.
_HISTORY_BUDGET = 1 << 28  # Cells that all threads' lattices may hold together.

_merge = merging(all_paths)
_end = lanewise(lambda a, b, zero: all_paths(Arrivals(a, zero).joined(b)).fold(lambda one, _: one))
_gradient = lanewise(lambda x, posterior, scale: (exp(x) - posterior) * scale)


@lanewise
def _posterior(alpha: Lanes, beta: Lanes, nll: Lanes, zero: Lanes) -> Lanes:
    """The share of all paths in a vector of the reversed lattice. Beta lacks its own emission."""
    return exp_of_gap(minimum(zero, zero.like(alpha.take(reversed(range(LANES))) + beta + nll)))


class _Item(NamedTuple):
    """One utterance. Offsets and steps are in elements of log_probs' memory."""

    number: int
    frames: int
    labels: int
    first_label: int
    start: int
    frame_step: int
    class_step: int
    blank: int


@helper
def _item(lengths: Array, geometry: tuple[int, ...], index: int) -> _Item:
    number, (origin, frame_step, item_step, class_step, blank) = lengths[0, index], geometry
    frames, labels, end = lengths[1, number], lengths[2, number], lengths[3, number]
    start = origin + number * item_step
    return _Item(number, frames, labels, end - labels, start, frame_step, class_step, blank)


@helper
def _advance(row: Array, spelling: Array, x: Array, item: _Item, t: int, remaining: int) -> None:
    half, frame = half_row(item.labels), item.start + t * item.frame_step
    for j in band(t, remaining, item.labels):
        merged = _merge(row, spelling, half, j, zeros(x))
        emit(row, spelling, half, j, merged, x, frame, item.blank * item.class_step)


@helper
def _loss(row: Array, x: Array, labels: int) -> Any:
    """Paths end on the last blank or on the last label."""
    return 0.0 - _end(row[LANES + labels], row[half_row(labels) + LANES + labels - 1], zeros(x))


def _loss_task(task: int, batch: Any, log_alpha: Array, frames: int, width: int) -> None:
    lengths, geometry, labels, x, rows, spellings, nll = batch
    row, spelling = rows[task], spellings[task]
    for index in range(task, nll.size, len(rows)):
        item = _item(lengths, geometry, index)
        half, count = half_row(item.labels), item.labels
        begin(row, spelling, labels, item.first_label, 1, count, item.class_step)
        for t in range(item.frames):
            # log_alpha also shows the cells that can no longer finish.
            _advance(row, spelling, x, item, t, count if log_alpha.size else item.frames - t)
            for j in range(0, count + 1 if log_alpha.size else 0, LANES):
                place = (item.number * frames + t) * width + 2 * j
                store(log_alpha, place, 2, count + 1 - j, read(row, LANES + j))
                store(log_alpha, place + 1, 2, count - j, read(row, half + LANES + j))
        nll[item.number] = _loss(row, x, count)


def _gradient_task(
    task: int,
    batch: Any,
    histories: Array,
    posteriors: Array,
    classes: int,
    scales: Array,
    grad: Array,
) -> None:
    lengths, geometry, labels, x, rows, spellings, nll = batch
    row, spelling, history, by_class = (
        rows[task],
        spellings[task],
        histories[task],
        posteriors[task],
    )
    zero = zeros(x)
    found = scratch(zero)
    for index in range(task, nll.size, len(rows)):
        item = _item(lengths, geometry, index)
        half, count, step = half_row(item.labels), item.labels, item.class_step
        begin(row, spelling, labels, item.first_label, 1, count, step)
        for t in range(item.frames):
            _advance(row, spelling, x, item, t, item.frames - t)
            for j in range(0, 2 * half, LANES):
                write(history, 2 * half * t + j, read(row, j))
        loss = nll[item.number] = _loss(row, x, count)

        # Beta is alpha on the reversed frames and labels.
        begin(row, spelling, labels, item.first_label + count - 1, -1, count, step)
        for t in range(item.frames - 1, -1, -1):
            frame, on_blank = item.start + t * item.frame_step, zero
            for j in band(item.frames - 1 - t, t + 1, count):
                beta = _merge(row, spelling, half, j, zero)
                emit(row, spelling, half, j, beta, x, frame, item.blank * step)
                mirrored = 2 * half * t + LANES + count + 1 - j
                on_blank = add(on_blank, _posterior(read(history, mirrored), beta[0], loss, zero))
                on_label = _posterior(read(history, mirrored + half - 1), beta[1], loss, zero)
                if any_differ(on_label, zero):
                    write(found, 0, on_label)
                    for lane in range(min(LANES, LANES + count - j)):
                        by_class[np.uintp(spelling[j + lane])] += found[lane]
            by_class[item.blank] += add_up(on_blank)
            place, scale = (t * nll.size + item.number) * classes, scales[item.number]
            for c in range(0, classes, LANES):
                value = load(x, frame + c * step, step, classes - c, x, 0)
                store(grad, place + c, 1, classes - c, _gradient(value, read(by_class, c), scale))
                write(by_class, c, zero)


_run_loss, _run_gradient = in_tasks(_loss_task), in_tasks(_gradient_task)


def _prepare(
    log_probs: Array, labels: Array, frames: Array, counts: Array, blank: int, most_tasks: int
) -> tuple[int, tuple[Any, ...]]:
    """The number of tasks, and the batch. Task k takes every k-th item, the costliest first."""
    items, width = len(frames), 2 * half_row(max(counts.tolist()))
    tasks = max(1, min(items, most_tasks, len(log_probs) * items * width // _GRAIN))
    order = (-frames * (counts + LANES)).argsort() if tasks > 1 else np.arange(items)
    steps = [stride // log_probs.itemsize for stride in log_probs.strides]
    geometry = origin_of(log_probs.shape, tuple(steps)), *steps, blank
    lengths = np.array((order, frames, counts, np.add.accumulate(counts)), np.int64)
    shape = tasks, width + LANES  # The spare vector keeps the threads' rows apart.
    workspace = np.empty(shape), np.empty(shape, np.int64), np.empty(items)
    return tasks, (lengths, geometry, labels, memory_of(log_probs), *workspace)


def ctc_nll(
    log_probs: Array,
    labels: Array,
    frames: Array,
    counts: Array,
    blank: int,
    log_alpha: Array | None = None,
) -> Array:
    """Each item's loss in float64, from (T, N, C) log_probs and concatenated int64 labels.

    A contiguous (N, T, W) `log_alpha` gets the lattice's cells; no lattice is kept without one.
    """
    tasks, batch = _prepare(log_probs, labels, frames, counts, blank, 8 * get_num_threads())
    if log_alpha is None:
        _run_loss(tasks, batch, example_of(log_probs.dtype), 0, 0)
    else:
        _run_loss(tasks, batch, typed(log_alpha.reshape(-1)), *log_alpha.shape[1:])
    return batch[-1]


def ctc_gradient(
    log_probs: Array, labels: Array, frames: Array, counts: Array, blank: int, scales: Array
) -> tuple[Array, Array]:
    """Each item's loss, and softmax minus posterior times the item's scale."""
    lengths, classes = frames.tolist(), log_probs.shape[2]
    cells = max(2 * half_row(count) * n for n, count in zip(lengths, counts.tolist(), strict=True))
    most_tasks = min(get_num_threads(), _HISTORY_BUDGET // (cells + 1))
    tasks, batch = _prepare(log_probs, labels, frames, counts, blank, most_tasks)
    grad = np.empty(log_probs.shape, log_probs.dtype)
    for item, length in enumerate(lengths):
        if length < len(grad):
            grad[length:, item] = 0
    posteriors = np.zeros((tasks, classes + 2 * LANES), arithmetic_dtype(grad.dtype))
    _run_gradient(
        tasks, batch, np.empty((tasks, cells)), posteriors, classes, scales, typed(grad.reshape(-1))
    )
    return batch[-1], grad
