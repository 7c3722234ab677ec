"""The CTC loss of a batch, its log-alpha, and its gradient."""

from typing import Any, NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from ..dtypes import Array, arithmetic_dtype
from ..threads import get_num_threads
from .elementary import exp, exp_of_gap
from .jit import helper
from .lanes import LANES, Lanes, add, add_up, any_differ, lanewise, smaller
from .lattice import Arrivals, all_paths, band, begin, emit, half_row, merging
from .layout import origin_of
from .storage import load, memory_of, read, scratch, store, typed, write, zeros
from .team import in_tasks

_GRAIN = 1 << 14  # Lattice cells that are worth a thread.
_HISTORY_BUDGET = 1 << 28  # Cells that all threads' lattices may hold together.

_merge = merging(all_paths)
_end = lanewise(
    lambda a, b, zero: all_paths(Arrivals(a, zero).joined(b)).fold(lambda first, _: first)
)
_gradient = lanewise(lambda x, posterior, scale: (exp(x) - posterior) * scale)


@lanewise
def _posterior(alpha: Lanes, beta: Lanes, nll: Lanes, precision: Lanes) -> Lanes:
    gap = precision.like(alpha.take(reversed(range(LANES))) + beta + nll)
    return exp_of_gap(smaller(gap.like(0), gap))


class _Item(NamedTuple):
    """One utterance. Offsets are in elements of log_probs' memory."""

    number: int
    start: int
    frames: int
    first_label: int
    labels: int
    frame_step: int
    class_step: int
    blank: int  # The blank's offset in a frame.


_ITEM = len(_Item._fields)


@helper
def _item(items: Array, index: int) -> _Item:
    return _Item(*to_fixed_tuple(items[index], _ITEM))


@helper
def _advance(row: Array, spelling: Array, x: Array, item: _Item, t: int, remaining: int) -> None:
    half, frame = half_row(item.labels), item.start + t * item.frame_step
    for j in band(t, remaining, item.labels):
        emit(row, spelling, half, j, _merge(row, spelling, half, j, zeros(x)), x, frame, item.blank)


@helper
def _loss(row: Array, x: Array, labels: int) -> Any:
    """Paths end on the last blank or on the last label."""
    half = half_row(labels)
    return 0.0 - _end(row[LANES + labels], row[half + LANES + labels - 1], zeros(x))


def _loss_task(
    task: int,
    items: Array,
    labels: Array,
    x: Array,
    rows: Array,
    spellings: Array,
    nll: Array,
    alpha: Array,
    frames: int,
    width: int,
) -> None:
    row, spelling = rows[task], spellings[task]
    for index in range(task, len(items), len(rows)):
        item = _item(items, index)
        half = half_row(item.labels)
        begin(row, spelling, labels, item.first_label, 1, item.labels, item.class_step)
        for t in range(item.frames):
            # log_alpha also shows the cells that can no longer finish.
            _advance(row, spelling, x, item, t, item.labels if alpha.size else item.frames - t)
            for j in range(0, item.labels + 1 if alpha.size else 0, LANES):
                place = (item.number * frames + t) * width + 2 * j
                store(alpha, place, 2, item.labels + 1 - j, read(row, LANES + j))
                store(alpha, place + 1, 2, item.labels - j, read(row, half + LANES + j))
        nll[item.number] = _loss(row, x, item.labels)


def _gradient_task(
    task: int,
    items: Array,
    labels: Array,
    x: Array,
    rows: Array,
    spellings: Array,
    nll: Array,
    histories: Array,
    posteriors: Array,
    blank: int,
    classes: int,
    scales: Array,
    grad: Array,
) -> None:
    row, spelling, history, by_class = (
        rows[task],
        spellings[task],
        histories[task],
        posteriors[task],
    )
    zero = zeros(x)
    found = scratch(zero)
    for index in range(task, len(items), len(rows)):
        item = _item(items, index)
        half, count = half_row(item.labels), item.labels
        begin(row, spelling, labels, item.first_label, 1, count, item.class_step)
        for t in range(item.frames):
            _advance(row, spelling, x, item, t, item.frames - t)
            for j in range(0, 2 * half, LANES):
                write(history, 2 * half * t + j, read(row, j))
        loss = nll[item.number] = _loss(row, x, count)

        # Beta is alpha on the reversed frames and labels.
        begin(row, spelling, labels, item.first_label + count - 1, -1, count, item.class_step)
        for t in range(item.frames - 1, -1, -1):
            frame, on_blank = item.start + t * item.frame_step, zero
            for j in band(item.frames - 1 - t, t + 1, count):
                beta = _merge(row, spelling, half, j, zero)
                emit(row, spelling, half, j, beta, x, frame, item.blank)
                mirrored = 2 * half * t + LANES + count + 1 - j
                on_blank = add(on_blank, _posterior(read(history, mirrored), beta[0], loss, zero))
                on_label = _posterior(read(history, mirrored + half - 1), beta[1], loss, zero)
                if any_differ(on_label, zero):
                    write(found, 0, on_label)
                    for lane in range(min(LANES, LANES + count - j)):
                        by_class[spelling[j + lane]] += found[lane]
            by_class[blank] += add_up(on_blank)
            place = (t * len(items) + item.number) * classes
            for c in range(0, classes, LANES):
                value = load(x, frame + c * item.class_step, item.class_step, classes - c, x, 0)
                store(
                    grad,
                    place + c,
                    1,
                    classes - c,
                    _gradient(value, read(by_class, c), scales[item.number]),
                )
                write(by_class, c, zero)


_run_loss, _run_gradient = in_tasks(_loss_task), in_tasks(_gradient_task)


def _prepare(
    log_probs: Array, labels: Array, frames: Array, counts: Array, blank: int, most_tasks: int
) -> tuple[Any, ...]:
    """The arguments that both kernels start with. Task k takes every k-th item, costliest first."""
    steps = tuple(stride // log_probs.itemsize for stride in log_probs.strides)
    items = np.empty((len(frames), _ITEM), np.int64)
    items[:, 0] = np.arange(len(frames))
    items[:, 1] = origin_of(log_probs.shape, steps) + items[:, 0] * steps[1]
    items[:, 2], items[:, 3], items[:, 4] = frames, counts.cumsum() - counts, counts
    items[:, 5:] = steps[0], steps[2], blank * steps[2]
    cells = frames * (2 * counts + LANES)
    tasks = max(1, min(len(frames), most_tasks, int(cells.sum()) // _GRAIN))
    shape = (
        tasks,
        2 * half_row(int(counts.max())) + LANES,
    )  # The spare vector keeps threads' rows apart.
    order = (-cells).argsort() if tasks > 1 else slice(None)
    workspace = np.empty(shape), np.empty(shape, np.int64), np.empty(len(frames))
    return tasks, items[order], labels, memory_of(log_probs), *workspace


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
    arguments = _prepare(log_probs, labels, frames, counts, blank, 8 * get_num_threads())
    alpha = np.empty((0, 0, 0), log_probs.dtype) if log_alpha is None else log_alpha
    _run_loss(*arguments, typed(alpha.reshape(-1)), *alpha.shape[1:])
    return arguments[-1]


def ctc_gradient(
    log_probs: Array, labels: Array, frames: Array, counts: Array, blank: int, scales: Array
) -> tuple[Array, Array]:
    """Each item's loss, and softmax minus posterior times the item's scale."""
    cells = max(1, int((frames * 2 * half_row(counts)).max()))  # type: ignore[arg-type]
    most_tasks = min(get_num_threads(), _HISTORY_BUDGET // cells)
    arguments = _prepare(log_probs, labels, frames, counts, blank, most_tasks)
    tasks, classes, number = arguments[0], log_probs.shape[2], arithmetic_dtype(log_probs.dtype)
    grad = np.empty(log_probs.shape, log_probs.dtype)
    for item in np.flatnonzero(frames < len(grad)):
        grad[frames[item] :, item] = 0
    workspace = np.empty((tasks, cells)), np.zeros((tasks, classes + 2 * LANES), number)
    _run_gradient(*arguments, *workspace, blank, classes, scales, typed(grad.reshape(-1)))
    return arguments[-1], grad
