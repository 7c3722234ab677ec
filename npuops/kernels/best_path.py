"""The best path and the loss of a CTC lattice of any size, from the few cells that matter.

No path gains more in a frame than the frame's best class gives. So once any path is known, a cell
that cannot catch up with it, even at that rate, is not on the best path. A narrow beam finds such
a path, and the exact pass then keeps a *window* of the cells above that *floor*. Where the text
matches the speech, the window is a few vectors wide. Where it does not, it is the whole row.

The exact pass keeps its window at the start of every segment of K frames. The way back redoes a
segment at a time, and only the K labels from which its last cell can be reached. For a window of
W labels, memory is least when K is the cube root of T * W / 2.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .._util.dtypes import Array
from ._simd import LANES, Lanes, helper, kernel, memory_of, read, write, zeros
from .lattice import Arrivals, all_paths, begin, best_path, emit, half_row, merging

_BURST_CELLS = 2**27  # Python gets a turn this often, to notice Ctrl-C.
_LEAST_SEGMENT = 256  # Frames.
_BEAM = 8 * LANES  # Labels.
_PROGRESS = 1.0  # Nats a label, without which the beam would rather wait in a wildcard.
_ROUNDING = 1e-9  # Relative. Floors and scores are sums of the same numbers in another order.
_NEGLIGIBLE = 45.0  # Nats. A billion cells this far below the total add 3e-11 to it.

Sweep = Callable[..., tuple[int, int]]


@kernel
def _start(row: Array, spelling: Array, labels: Array) -> None:
    begin(row, spelling, labels, 0, 1, labels.size, 1)


@helper
def _peak(row: Array, j: int) -> float:
    """The best score among the blanks and labels of vector j."""
    peak = -np.inf
    for cell in range(j, j + LANES):
        peak = max(peak, row[cell], row[row.size // 2 + cell])
    return peak


@helper
def _drop(row: Array, j: int) -> None:
    for cell in range(j, j + LANES):
        row[cell] = row[row.size // 2 + cell] = -np.inf


@helper
def _narrowed(
    row: Array, low: int, high: int, lowest: int, floor: float, width: int
) -> tuple[int, int]:
    """Drop the worse end of the window, while it is below the floor or the window is too wide."""
    while low < high:
        at_low = _peak(row, low) if low >= lowest else -np.inf
        at_high = _peak(row, high)
        if min(at_low, at_high) > floor:
            if high - low < width:
                break
            at_high += _PROGRESS * (high - low)
        if at_low <= at_high:
            _drop(row, low)
            low += LANES
        else:
            _drop(row, high)
            high -= LANES
    return low, high


def _sweeping(settle: Callable[[Arrivals], Lanes]) -> Sweep:
    """Make the kernel that steps through the lattice by one rule."""
    merge = merging(settle)

    def sweep(
        row: Array,
        spelling: Array,
        x: Array,
        classes: int,
        blank: int,
        window: tuple[int, int],
        bounds: tuple[Array, int, Array, int],
        history: Array,
    ) -> tuple[int, int]:
        """Advance the window's vectors over all frames of `x`, and return the window.

        A history gets the row before each frame, from one vector below the first window on.
        """
        (low, high), (lowest, highest, floors, width) = window, bounds
        half, first = row.size // 2, low - LANES
        for t in range(x.size // classes):
            if t % LANES == 0:  # In so many frames a path advances by one vector at most.
                low, high = _narrowed(row, low, high, lowest[t], floors[t], width)
                high = min(high + LANES, highest)
            if history.size:
                for j in range(low - LANES, high + LANES, LANES):
                    write(history[t, 0], j - first, read(row, j))
                    write(history[t, 1], j - first, read(row, half + j))
            for j in range(high, low - LANES, -LANES):
                merged = merge(row, spelling, half, j, zeros(x))
                emit(row, spelling, half, j, merged, x, t * classes, blank)
        return low, high

    sweep.__qualname__ = f"sweep_{settle.__name__}"  # Its name in the disk cache.
    return kernel(sweep)


_sweep_best, _sweep_all = _sweeping(best_path), _sweeping(all_paths)


@kernel
def _trace_back(
    history: Array, first: int, spelling: Array, state: int, states: Array
) -> tuple[int, float]:
    """Fill `states` backwards from its last one. Return the state before, with its score."""
    best = -np.inf
    for t in range(states.size - 1, -1, -1):
        states[t] = state
        j = LANES + state // 2
        may_skip = state % 2 == 1 and spelling[j] != spelling[j - 1]
        best = -np.inf
        for before in range(state, state - (3 if may_skip else 2), -1):
            score = history[t, before % 2, LANES + before // 2 - first]
            if score > best:
                best, state = score, before
    return state, best


def _floors(total: float, most: Array) -> Array:
    """The score that a cell needs before each frame to end at `total`, if none adds over `most`."""
    to_come = most[::-1].astype(float).cumsum()[::-1]
    return total - to_come - _ROUNDING * (1 + abs(total) + np.abs(most).sum(dtype=float))


def _vector_of(label: Array | int) -> Array:
    """Where in a row the vector starts that holds a label."""
    return LANES + np.asarray(label) // LANES * LANES


_NO_HISTORY = np.empty((0, 2, 0))
Checkpoint = tuple[int, int, Array]  # A frame, the window's low end, and its two halves.


@dataclass(frozen=True, eq=False)
class _Lattice:
    log_probs: Array
    labels: Array
    blank: int
    kernel: Sweep

    def fresh_row(self) -> tuple[Array, Array]:
        size = 2 * half_row(self.labels.size)
        row, spelling = np.empty(size), np.empty(size, np.int64)
        _start(row, spelling, self.labels)
        return row, spelling

    def forward(
        self, floors: Array, width: int, advance: Callable[[int], object]
    ) -> Iterator[Checkpoint]:
        """The window at the start of each segment, and after the last frame."""
        (frames, classes), count = self.log_probs.shape, self.labels.size
        # The first label from which the rest still fits into the frames that are left.
        repeats = np.r_[0, self.labels[1:] == self.labels[:-1]][:count]
        needed = np.r_[0, (1 + repeats)[::-1].cumsum()]
        lowest = _vector_of((count - needed.searchsorted(frames - np.arange(frames) + 1)).clip(0))
        highest = int(_vector_of(count))

        row, spelling = self.fresh_row()
        halves, (low, high), t = row.reshape(2, -1), (LANES, LANES), 0
        burst = max(LANES, _BURST_CELLS // min(row.size, 2 * width))
        while t < frames:
            yield t, low, halves[:, low : high + LANES].copy()
            end = min(
                frames, t + max(_LEAST_SEGMENT, round((frames * (high - low) / 2) ** (1 / 3)))
            )
            for start in range(t, end, burst):
                x = memory_of(self.log_probs[start : min(start + burst, end)])
                bounds = lowest[start:], highest, floors[start:], width
                low, high = self.sweep(row, spelling, x, (low, high), bounds)
                advance(x.size // classes)
            t = end
        yield frames, 0, halves

    def sweep(
        self,
        row: Array,
        spelling: Array,
        x: Array,
        window: tuple[int, int],
        bounds: tuple[Array, int, Array, int],
        history: Array = _NO_HISTORY,
    ) -> tuple[int, int]:
        classes = self.log_probs.shape[1]
        return self.kernel(row, spelling, x, classes, self.blank, window, bounds, history)

    def ends(self, checkpoints: Iterable[Checkpoint]) -> tuple[float, float]:
        """The scores of the last blank and of the last label, after the last frame."""
        ((_, _, halves),) = deque(checkpoints, maxlen=1)
        return halves[0, LANES + self.labels.size], halves[1, LANES + self.labels.size - 1]

    def known_total(self) -> float:
        """A score that the lattice is known to reach. A short row is not worth the beam."""
        frames = len(self.log_probs)
        if self.labels.size <= 4 * _BEAM:
            return -np.inf
        return max(self.ends(self.forward(np.full(frames, -np.inf), _BEAM, lambda _: None)))

    def backward(
        self, state: int, score: float, top: Array, checkpoints: list[Checkpoint]
    ) -> Array:
        """The best path's states, from its last one and its score."""
        (row, spelling), states = self.fresh_row(), np.empty(len(self.log_probs), np.int64)
        halves, segment = row.reshape(2, -1), np.diff([t for t, _, _ in checkpoints]).max()
        history = np.empty((segment, 2, min(segment, self.labels.size) + 4 * LANES))
        for (t, kept_from, kept), (end, _, _) in reversed(list(pairwise(checkpoints))):
            lowest = _vector_of((state // 2 - np.arange(end - t, 0, -1)).clip(0))
            highest = int(_vector_of(state // 2))
            low = max(kept_from, int(lowest[0]))
            kept = kept[:, low - kept_from : highest + LANES - kept_from]
            halves[:, low - LANES : highest + LANES] = -np.inf
            halves[:, low : low + kept.shape[1]] = kept
            x, window = memory_of(self.log_probs[t:end]), (low, low + kept.shape[1] - LANES)
            bounds = lowest, highest, _floors(score, top[t:end]), row.size
            self.sweep(row, spelling, x, window, bounds, history)
            state, score = _trace_back(history, low - LANES, spelling, state, states[t:end])
        return states


def best_states(
    log_probs: Array, top: Array, labels: Array, blank: int, advance: Callable[[int], object]
) -> Array | None:
    """Each frame's state on the best path, or None if every path has probability zero.

    State 2j is the blank before label j, and 2j + 1 is that label. `log_probs` is a contiguous
    (T, C) array without NaN, and `top` holds each frame's maximum. `advance` is told the frames
    done, as it goes.
    """
    lattice, count = _Lattice(log_probs, labels, blank, _sweep_best), labels.size
    floors = _floors(lattice.known_total(), top)
    checkpoints = list(lattice.forward(floors, count + LANES, advance))
    on_blank, on_label = lattice.ends(checkpoints)
    if max(on_blank, on_label) == -np.inf:
        return None
    last = 2 * count - int(on_label > on_blank)
    return lattice.backward(last, max(on_blank, on_label), top, checkpoints)


def pruned_loss(log_probs: Array, totals: Array, labels: Array, blank: int, limit: float) -> float:
    """The CTC loss, or inf if it is above `limit`. `totals` holds each frame's logsumexp."""
    lattice = _Lattice(log_probs, labels, blank, _sweep_all)
    floors = _floors(max(lattice.known_total(), -limit), totals) - _NEGLIGIBLE
    ends = lattice.ends(lattice.forward(floors, labels.size + LANES, lambda _: None))
    loss = 0.0 - float(np.logaddexp(*ends))
    return loss if loss <= limit else np.inf
