"""Viterbi on a CTC lattice with more arcs: ones that skip text, and ones that absorb speech.

Position j of the graph lies before label j. It has three states: the blank, the label, and a
*garbage* state, which accepts any frame and may move on without using one. Costs are added up, and
the least wins. The graph only decides which text goes with which speech, so it spares itself CTC's
blank between equal labels.
"""

import numpy as np

from .._util.dtypes import Array
from ._simd import kernel

# A cell's back pointers, as bits. First, how the path came to be ready for label j:
_FROM_BLANK, _FROM_LABEL, _FROM_ARC, _FROM_GARBAGE, _READY = 0, 1, 2, 3, 3
_LABEL_STARTS = 4  # Then whether label j starts in this frame, and how its garbage was reached.
_GARBAGE_SKIPS, _GARBAGE_STARTS = 8, 16


@kernel
def _forward(
    log_probs: Array,
    top: Array,
    lead: float,
    prices: Array,
    labels: Array,
    entries: Array,
    arcs: Array,
    skip: float,
    band: Array,
    costs: Array,
    pointers: Array,
) -> None:
    """Fill the back pointers of the positions from `band[t, 0]` to `band[t, 1]` in each frame.

    `entries[j]` is the price of entering or leaving the garbage at j, and `skip` that of each label
    which it passes. `arcs[j]` is a position from which j can be reached for free, or -1.

    A row of `prices` has a frame's cost of the blank, of the garbage, of cutting the speech there,
    of starting a label that absorbs speech, and the weight of the other labels' regret. A label
    that absorbs speech is below 0, and indexes its own cost from the end of the row. `prices` and
    `band` have one more row than there are frames, for the moves after the last frame.
    """
    blank, label, garbage, ready = costs[0], costs[1], costs[2], costs[3]
    cell = 0
    for t in range(len(band)):
        price, low, high = prices[t], band[t, 0], band[t, 1]
        on_blank, on_garbage, cut, start, weight = price[0], price[1], price[2], price[3], price[4]
        frame, highest = log_probs[min(t, len(top) - 1)], top[min(t, len(top) - 1)]
        label_before = garbage_before = np.inf
        for j in range(low, high):
            best, source, entry = blank[j], _FROM_BLANK, entries[j] + cut
            if label_before < best:
                best, source = label_before, _FROM_LABEL
            if arcs[j] >= low and ready[arcs[j]] <= best:
                best, source = ready[arcs[j]], _FROM_ARC
            in_garbage, pointer = garbage[j], 0
            if best + entry < in_garbage:
                in_garbage, pointer = best + entry, _GARBAGE_STARTS
            if garbage_before + skip < in_garbage:
                pointer = _GARBAGE_SKIPS
            in_garbage = min(garbage_before + skip, in_garbage)
            if in_garbage + entry < best:
                best, source = in_garbage + entry, _FROM_GARBAGE
            ready[j], blank[j] = best, best + on_blank
            garbage_before, garbage[j] = in_garbage, in_garbage + on_garbage

            if j < len(labels):
                if labels[j] < 0:  # It absorbs speech, and should take whole words.
                    cost, label_before, best = price[labels[j]], label[j] + cut, best + start
                else:
                    cost = min(highest - frame[labels[j]], lead) * (weight / lead)
                    label_before = label[j]
                pointer |= _LABEL_STARTS * (best < label[j])
                label[j] = min(best, label[j]) + cost
            pointers[cell] = pointer | source
            cell += 1


@kernel
def _backtrack(pointers: Array, rows: Array, arcs: Array, frames: Array, detours: Array) -> int:
    """Write the start and stop frame of each label, which are equal if it was skipped.

    Each stay in the garbage becomes a row of `detours`, the last one first: the positions at which
    it starts and stops, and then the frames. Return their number.
    """
    t, j, count = len(rows) - 1, len(frames), 0
    while t or j:
        source = pointers[rows[t] + j] & _READY
        if source == _FROM_BLANK:
            t -= 1
        elif source == _FROM_ARC:
            frames[arcs[j] : j] = t
            j = arcs[j]
        elif source == _FROM_LABEL:
            j -= 1
            frames[j, 1] = t
            t -= 1
            while not pointers[rows[t] + j] & _LABEL_STARTS:
                t -= 1
            frames[j, 0] = t
        else:
            detours[count, 1], detours[count, 3] = j, t
            while not pointers[rows[t] + j] & _GARBAGE_STARTS:
                if pointers[rows[t] + j] & _GARBAGE_SKIPS:
                    j -= 1
                    frames[j] = t
                else:
                    t -= 1
            detours[count, 0], detours[count, 2] = j, t
            count += 1
    return count


def cheapest_path(
    log_probs: Array,
    top: Array,
    lead: float,
    prices: Array,
    labels: Array,
    entries: Array,
    arcs: Array,
    skip: float,
    band: Array,
) -> tuple[Array, Array]:
    """Return the frames of each label, and the detours through the garbage, in order."""
    costs = np.full((4, len(labels) + 1), np.inf)
    costs[0, 0] = 0
    pointers = np.empty(np.diff(band).sum(), np.uint8)
    _forward(log_probs, top, lead, prices, labels, entries, arcs, skip, band, costs, pointers)
    frames, detours = np.empty((len(labels), 2), int), np.empty((len(labels) + 1, 4), int)
    rows = np.diff(band).cumsum() - band[:, 1]  # Where each frame would have its position 0.
    return frames, detours[: _backtrack(pointers, rows, arcs, frames, detours)][::-1]
