"""The exact best path through a CTC lattice of any size.

One pass keeps a row at the start of every segment of K frames. The way back redoes a segment at
a time, and only the K labels from which its last cell can be reached. That adds T * K cells to
the T * L of the pass, and memory is least when K is the cube root of T * L / 2.
"""

from collections.abc import Callable

import numpy as np

from .._util.dtypes import Array
from ._simd import LANES, kernel, memory_of, read, write, zeros
from .lattice import band, begin, best_path, emit, half_row, merging

_BURST_CELLS = 2**28  # Python gets a turn this often, to notice Ctrl-C.

_merge = merging(best_path)


@kernel
def _start(row: Array, spelling: Array, labels: Array) -> None:
    begin(row, spelling, labels, 0, 1, labels.size, 1)


@kernel
def _sweep(
    row: Array,
    spelling: Array,
    x: Array,
    classes: int,
    blank: int,
    labels: int,
    passed: int,
    remaining: int,
    history: Array,
) -> None:
    """Advance over all frames of `x`. A non-empty history gets the row before each frame."""
    half = row.size // 2
    for t in range(x.size // classes):
        for j in range(0, row.size if history.size else 0, LANES):
            write(history, t * row.size + j, read(row, j))
        for j in band(passed + t, remaining - t, labels):
            emit(
                row,
                spelling,
                half,
                j,
                _merge(row, spelling, half, j, zeros(x)),
                x,
                t * classes,
                blank,
            )


@kernel
def _trace_back(history: Array, spelling: Array, state: int, states: Array) -> int:
    """Fill `states` backwards from its last one, and return the state before its first."""
    half = spelling.size // 2
    for t in range(states.size - 1, -1, -1):
        states[t] = state
        j = LANES + state // 2
        may_skip = state % 2 == 1 and spelling[j] != spelling[j - 1]
        best = -np.inf
        for before in range(state, state - (3 if may_skip else 2), -1):
            score = history[t * 2 * half + before % 2 * half + LANES + before // 2]
            if score > best:
                best, state = score, before
    return state


def best_states(
    log_probs: Array, labels: Array, blank: int, advance: Callable[[int], object]
) -> Array | None:
    """Each frame's state on the best path, or None if every path has probability zero.

    State 2j is the blank before label j, and 2j + 1 is that label. `log_probs` is a contiguous
    (T, C) array without NaN. `advance` is told the frames done, as it goes.
    """
    (frames, classes), count = log_probs.shape, labels.size
    segment = max(64, round((frames * count / 2) ** (1 / 3)))
    row, spelling = np.empty(2 * half_row(count)), np.empty(2 * half_row(count), np.int64)
    _start(row, spelling, labels)
    checkpoints, burst = [], max(1, _BURST_CELLS // row.size)
    for t in range(0, frames, segment):
        checkpoints.append((t, row.copy()))
        for start in range(t, min(t + segment, frames), burst):
            x = memory_of(log_probs[start : min(start + burst, t + segment)])
            _sweep(row, spelling, x, classes, blank, count, start, frames - start, row[:0])
            advance(x.size // classes)

    on_blank, on_label = row[LANES + count], row[row.size // 2 + LANES + count - 1]
    if max(on_blank, on_label) == -np.inf:
        return None
    state, states = 2 * count - int(on_label > on_blank), np.empty(frames, np.int64)
    history = np.empty(segment * 2 * half_row(segment))
    for t, checkpoint in reversed(checkpoints):
        part = states[t : t + segment]
        first = max(0, state // 2 - part.size)
        width = state // 2 - first
        columns = np.arange(first, first + half_row(width))
        near_row, near_spelling = (
            whole.reshape(2, -1).take(columns, axis=1, mode="clip").ravel()
            for whole in (checkpoint, spelling)
        )
        x = memory_of(log_probs[t : t + segment])
        _sweep(near_row, near_spelling, x, classes, blank, width, width, part.size, history)
        state = _trace_back(history, near_spelling, state - 2 * first, part) + 2 * first
        part += 2 * first
    return states
