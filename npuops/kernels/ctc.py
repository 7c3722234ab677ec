"""The CTC loss of a batch, its log-alpha, and its gradient. `lattice.py` has the recurrence."""

import math
from typing import NamedTuple

import numpy as np

from .._util.dtypes import Array, arithmetic_dtype
from ..threads import get_num_threads
from ._simd import (
    LANES,
    Lanes,
    Value,
    add,
    add_at,
    add_up,
    any_nonzero,
    example_of,
    exp,
    flushed_exp,
    helper,
    in_tasks,
    lanewise,
    load,
    memory_of,
    minimum,
    origin_of,
    read,
    store,
    typed,
    write,
    zeros,
)
from .lattice import Arrivals, all_paths, band, begin, emit, half_row, merging

_CELLS_PER_TASK = 1 << 14  # Fewer lattice cells are not worth a thread.
_TASKS_PER_THREAD = 8  # Several, so that a thread that finishes early finds more to do.
_MAX_KEPT_CELLS = 1 << 28  # What all threads' alphas may hold together.
# Python sees Ctrl-C only between kernel calls, so a long job runs in rounds of about 0.1 s.
_CELLS_PER_ROUND = 1 << 26

_merge = merging(all_paths)


class _Batch(NamedTuple):
    """A call's arrays. Offsets and steps are in elements of `x`, the memory of log_probs."""

    x: Array
    origin: int
    frame_step: int
    item_step: int
    class_step: int
    blank: int
    labels: Array
    items: Array  # A column for each: its number, frames, labels, and where its labels end.
    rows: Array  # Each task's row of the lattice,
    spellings: Array  # and its labels, as `lattice.begin` lays them out.
    nll: Array

    def rounds(self, frames: int, cells: int) -> range:
        """Return each round's start in a task's cells, given an item's largest size."""
        items = math.ceil(self.nll.size / len(self.rows))
        return range(0, items * (frames + 1) * cells, _CELLS_PER_ROUND)


class _Item(NamedTuple):
    """One utterance."""

    number: int
    frames: int
    labels: int
    first_label: int
    start: int


@helper
def _item(batch: _Batch, column: int) -> _Item:
    number, frames = batch.items[0, column], batch.items[1, column]
    labels, end = batch.items[2, column], batch.items[3, column]
    return _Item(number, frames, labels, end - labels, batch.origin + number * batch.item_step)


@helper
def _alpha_step(batch: _Batch, item: _Item, row: Array, spelling: Array, t: int, left: int) -> None:
    """Turn a row of alpha into that of frame t, in the cells that can finish in `left` frames."""
    half, frame = half_row(item.labels), item.start + t * batch.frame_step
    for j in band(t, left, item.labels):
        merged = _merge(row, spelling, half, j, zeros(batch.x))
        emit(row, spelling, half, j, merged, batch.x, frame, batch.blank * batch.class_step)


@lanewise
def _logaddexp(a: Lanes, b: Lanes, zero: Lanes) -> Value:
    """logaddexp of two numbers."""
    return all_paths(Arrivals(a, zero).joined(b)).lane(0)


@helper
def _nll(row: Array, x: Array, labels: int) -> float:
    """Return the loss from the last row of alpha. Paths end on the last blank or label."""
    last_blank, last_label = row[LANES + labels], row[half_row(labels) + LANES + labels - 1]
    return 0.0 - _logaddexp(last_blank, last_label, zeros(x))  # A plain minus would make -0.0.


@helper
def _in_round(start: int, steps: int, cells: int) -> range:
    """Which steps of a loop belong to the round that starts `start` cells into that loop."""
    return range(max(0, start // cells), min(steps, (start + _CELLS_PER_ROUND) // cells))


@helper
def _loss_task(
    task: int, start: int, batch: _Batch, log_alpha: Array, frames: int, width: int
) -> None:
    """One round of a task. Its row keeps the state from one round to the next."""
    row, spelling, keeps_alpha = batch.rows[task], batch.spellings[task], log_alpha.size > 0
    for column in range(task, batch.nll.size, len(batch.rows)):
        item = _item(batch, column)
        half, count = half_row(item.labels), item.labels
        for t in _in_round(start, item.frames + 1, 2 * half):
            if t == 0:
                begin(row, spelling, batch.labels, item.first_label, 1, count, batch.class_step)
            if t == item.frames:
                batch.nll[item.number] = _nll(row, batch.x, count)
                break
            # log_alpha also shows the cells that can no longer finish.
            _alpha_step(batch, item, row, spelling, t, count if keeps_alpha else item.frames - t)
            if keeps_alpha:
                for j in range(0, count + 1, LANES):  # Its blanks and labels alternate.
                    place = (item.number * frames + t) * width + 2 * j
                    store(log_alpha, place, 2, count + 1 - j, read(row, LANES + j))
                    store(log_alpha, place + 1, 2, count - j, read(row, half + LANES + j))
        start -= (item.frames + 1) * 2 * half


@lanewise
def _posterior(alpha: Lanes, beta: Lanes, nll: Lanes, zero: Lanes) -> Lanes:
    """exp(alpha + beta + nll), in beta's reversed order. Beta excludes this frame's emission."""
    log_share = alpha.take(reversed(range(LANES))) + beta + nll
    return flushed_exp(minimum(0, log_share.astype(zero.dtype)))


@lanewise
def _gradient(log_probs: Lanes, posterior: Lanes, scale: Lanes) -> Lanes:
    return (exp(log_probs) - posterior) * scale


@helper
def _beta_step(
    batch: _Batch, item: _Item, row: Array, spelling: Array, t: int, alpha: Array, by_class: Array
) -> None:
    """Turn a row of beta into that of frame t, and add up the frame's posteriors by class."""
    half, count, nll = half_row(item.labels), item.labels, batch.nll[item.number]
    frame, zero = item.start + t * batch.frame_step, zeros(batch.x)
    on_blank = zero
    for j in band(item.frames - 1 - t, t + 1, count):
        beta = _merge(row, spelling, half, j, zero)
        emit(row, spelling, half, j, beta, batch.x, frame, batch.blank * batch.class_step)
        mirrored = 2 * half * t + LANES + count + 1 - j
        on_blank = add(on_blank, _posterior(read(alpha, mirrored), beta[0], nll, zero))
        on_label = _posterior(read(alpha, mirrored + half - 1), beta[1], nll, zero)
        if any_nonzero(on_label):
            add_at(by_class, spelling, j, LANES + count - j, on_label)
    by_class[batch.blank] += add_up(on_blank)


@helper
def _gradient_task(
    task: int,
    start: int,
    batch: _Batch,
    alphas: Array,
    posteriors: Array,
    classes: int,
    scales: Array,
    grad: Array,
) -> None:
    """One round of a task: for each item a forward pass that keeps alpha, then a backward pass."""
    row, spelling, step = batch.rows[task], batch.spellings[task], batch.class_step
    alpha, by_class = alphas[task], posteriors[task]
    for column in range(task, batch.nll.size, len(batch.rows)):
        item = _item(batch, column)
        half, count = half_row(item.labels), item.labels
        for t in _in_round(start, item.frames + 1, 2 * half):
            if t == 0:
                begin(row, spelling, batch.labels, item.first_label, 1, count, step)
            if t == item.frames:
                batch.nll[item.number] = _nll(row, batch.x, count)
                # Beta is alpha on the reversed frames and labels.
                begin(row, spelling, batch.labels, item.first_label + count - 1, -1, count, step)
                break
            _alpha_step(batch, item, row, spelling, t, item.frames - t)
            for j in range(0, 2 * half, LANES):
                write(alpha, 2 * half * t + j, read(row, j))
        start -= (item.frames + 1) * 2 * half

        for passed in _in_round(start, item.frames, 2 * half + classes):
            t = item.frames - 1 - passed
            _beta_step(batch, item, row, spelling, t, alpha, by_class)
            frame, scale = item.start + t * batch.frame_step, scales[item.number]
            place = (t * batch.nll.size + item.number) * classes
            for c in range(0, classes, LANES):
                values = load(batch.x, frame + c * step, step, classes - c)
                store(grad, place + c, 1, classes - c, _gradient(values, read(by_class, c), scale))
                write(by_class, c, zeros(batch.x))
        start -= item.frames * (2 * half + classes)


_run_loss = in_tasks(_loss_task, name="ctc_loss")
_run_gradient = in_tasks(_gradient_task, name="ctc_gradient")


def _batch(
    log_probs: Array, labels: Array, frames: Array, counts: Array, blank: int, max_tasks: int
) -> _Batch:
    """Divide a batch into n tasks. Each takes every n-th item, the largest first."""
    size, width = len(frames), 2 * half_row(max(counts.tolist()))
    tasks = max(1, min(size, max_tasks, len(log_probs) * size * width // _CELLS_PER_TASK))
    items = np.array((np.arange(size), frames, counts, np.add.accumulate(counts)), np.int64)
    if tasks > 1:
        items = items.take(np.argsort(-frames * (counts + LANES)), axis=1)
    frame_step, item_step, class_step = (n // log_probs.itemsize for n in log_probs.strides)
    workspace = tasks, width + LANES  # The spare vector keeps the threads' rows apart.
    return _Batch(
        x=memory_of(log_probs),
        origin=origin_of(log_probs.shape, (frame_step, item_step, class_step)),
        frame_step=frame_step,
        item_step=item_step,
        class_step=class_step,
        blank=blank,
        labels=memory_of(labels),
        items=items,
        rows=np.empty(workspace),
        spellings=np.empty(workspace, np.int64),
        nll=np.empty(size),
    )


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
    batch = _batch(log_probs, labels, frames, counts, blank, _TASKS_PER_THREAD * get_num_threads())
    if log_alpha is None:
        lattice = example_of(log_probs.dtype), 0, 0
    else:
        lattice = typed(log_alpha.reshape(-1)), log_alpha.shape[1], log_alpha.shape[2]
    tasks, width = batch.rows.shape
    for start in batch.rounds(len(log_probs), width):
        _run_loss(tasks, start, batch, *lattice)
    return batch.nll


def ctc_gradient(
    log_probs: Array, labels: Array, frames: Array, counts: Array, blank: int, scales: Array
) -> tuple[Array, Array]:
    """Each item's loss, and softmax minus posterior times the item's scale."""
    lengths, classes = frames.tolist(), log_probs.shape[2]
    cells = max(2 * half_row(count) * n for n, count in zip(lengths, counts.tolist(), strict=True))
    max_tasks = min(get_num_threads(), _MAX_KEPT_CELLS // (cells + 1))
    batch = _batch(log_probs, labels, frames, counts, blank, max_tasks)
    grad = np.empty(log_probs.shape, log_probs.dtype)
    for item, length in enumerate(lengths):
        if length < len(grad):
            grad[length:, item] = 0
    tasks, width = batch.rows.shape
    alphas = np.empty((tasks, cells))
    posteriors = np.zeros((tasks, classes + 2 * LANES), arithmetic_dtype(grad.dtype))
    flat = typed(grad.reshape(-1))
    for start in batch.rounds(len(log_probs), 2 * width + classes):
        _run_gradient(tasks, start, batch, alphas, posteriors, classes, scales, flat)
    return batch.nll, grad
