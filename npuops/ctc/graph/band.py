"""The band of the graph that is searched: near the words on which text and model agree."""

from collections.abc import Iterator

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein

from ..._util.dtypes import Array
from ..scale import CONFIDENT, CONTEXT_WORDS, Scale

BAND_WORDS = 30  # How far the search looks to either side where nothing guides it: a long sentence.
_MAX_PAIRS = 2**30  # The common subsequence takes a bit of memory for each pair of words.


def search_band(scale: Scale, ranges: Array, count: int) -> Array:
    """Return the positions to search in each frame, so that the work is linear in the frames."""
    parts, words, frames = _anchors(scale).T
    times, positions = np.arange(frames[-1]), np.r_[0, ranges[parts[1:-1], 0], count]
    # A passage may repeat the words beside it, and so take their anchors. Give it more room.
    jumps = np.abs(np.diff(parts - words, append=parts[-1] - words[-1])) >= CONTEXT_WORDS
    spare = np.convolve(jumps, np.ones(2 * CONTEXT_WORDS + 1))[CONTEXT_WORDS:-CONTEXT_WORDS] > 0
    here = np.arange(len(frames))
    low = positions.take(here - CONTEXT_WORDS * spare, mode="clip")
    high = positions.take(here + 1 + CONTEXT_WORDS * spare, mode="clip")
    low, high = np.minimum.accumulate(low[::-1])[::-1], np.maximum.accumulate(high)

    # Between anchors that lie far apart, keep near the straight line from one to the next.
    before = frames.searchsorted(times, "right") - 1
    reach = round(BAND_WORDS * scale.labels_per_word)
    lag = reach * scale.frames_per_label
    low = np.maximum(low[before], np.interp(times - lag, frames, positions).astype(int) - reach)
    high = np.minimum(high[before], np.interp(times + lag, frames, positions).astype(int) + reach)
    return np.column_stack([low, high + 1])


def _anchors(scale: Scale) -> Array:
    """Return rows of a part, a heard word and its frame, where the two sides agree for a while."""
    hypothesis, parts = scale.transcript.hypothesis, scale.transcript.parts
    starts = hypothesis.word_frames[:, 0]
    pace = round(scale.labels_per_part * scale.frames_per_label)
    # Noise gets words at the speaker's pace, or a repeated sentence could take another's anchors.
    slots = np.flatnonzero(scale.frame_confidence[::pace] <= CONFIDENT)
    drowned = np.setdiff1d(slots, starts // pace) * pace
    frames, texts = np.append(starts, drowned), hypothesis.texts + [""] * len(drowned)
    order = frames.argsort(kind="stable")
    reference, heard = [part.letters for part in parts], [texts[j] for j in order.tolist()]
    step = round(CONTEXT_WORDS * scale.labels_per_word / scale.labels_per_part)
    middles = np.array([*_equal_runs(reference, heard, step)], int).reshape(-1, 2) + step // 2
    anchors = np.column_stack([middles, frames[order[middles[:, 1]]]])
    return np.vstack([(0, 0, -1), anchors, (len(parts), len(heard), len(hypothesis.path) + 1)])


def _equal_runs(a: list[str], b: list[str], length: int) -> Iterator[tuple[int, int]]:
    """Yield places in two lists, in order, at which the same `length` words start."""
    x, y = ([*map(hash, zip(*(side[n:] for n in range(length)), strict=False))] for side in (a, b))
    i = j = 0
    # The edit distance pairs misheard words off, which keeps a repeated text from slipping. But it
    # does so to a match between two passages too, which the common subsequence then brings back.
    for block in Levenshtein.editops(x, y, score_hint=1).as_matching_blocks():
        if length**2 < (block.a - i) * (block.b - j) <= _MAX_PAIRS:
            for inner in LCSseq.editops(x[i : block.a], y[j : block.b]).as_matching_blocks():
                starts = range(0, inner.size, length)
                yield from ((i + inner.a + n, j + inner.b + n) for n in starts)
        yield from ((block.a + n, block.b + n) for n in range(0, block.size, length))
        i, j = block.a + block.size, block.b + block.size
