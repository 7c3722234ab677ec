"""Word boundaries that a model leaves out of its hypothesis, found with the reference's help."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from ..._util.dtypes import Array
from .hypothesis import Hypothesis
from .script import is_unspaced
from .spelling import Part

_LONG_PAUSE = 95  # A percentile of the pauses inside words. A longer pause is between two.


def with_word_breaks(hypothesis: Hypothesis, parts: Sequence[Part]) -> Hypothesis:
    """Cut into words the hypothesis of a model that has no delimiter."""
    breaks, inside = _reference_breaks(hypothesis, parts)
    for start, stop in pairwise(sorted({*breaks, len(hypothesis.labels)})):
        letter = hypothesis.vocabulary.token(hypothesis.labels[start]).lower()
        if stop - start == 1 and letter.isascii() and letter not in "aeiouy":
            breaks.discard(start)  # A consonant is no word, but the end of the one before.
    if inside and breaks:
        pauses = np.append(0, hypothesis.starts[1:] - hypothesis.stops[:-1])
        within, between = (
            np.percentile(pauses[[*inside]], _LONG_PAUSE),
            np.median(pauses[[*breaks]]),
        )
        breaks |= set(np.flatnonzero((pauses > within) & (pauses >= between)).tolist()) - inside
    return Hypothesis.decode(hypothesis.path, hypothesis.vocabulary, breaks)


def with_dropped_spaces(
    hypothesis: Hypothesis, parts: Sequence[Part], space_is_likely: Array
) -> Hypothesis:
    """Put in the typed spaces that an OCR model found likely, though less so than a blank."""
    vocabulary, path = hypothesis.vocabulary, hypothesis.path.copy()
    for at in _reference_breaks(hypothesis, parts)[0]:
        if hypothesis.is_speech[at - 1 : at + 1].all():
            start, stop = hypothesis.stops[at - 1], hypothesis.starts[at]
            path[start + np.flatnonzero(space_is_likely[start:stop])[:1]] = vocabulary.delimiter
    return Hypothesis.decode(path, vocabulary)


def _reference_breaks(hypothesis: Hypothesis, parts: Sequence[Part]) -> tuple[set[int], set[int]]:
    """Find the reference's words among the labels of the hypothesis.

    Return the labels at which a word starts, and those that continue a word that was found.
    """
    labels, parts = hypothesis.labels, [part for part in parts if part.labels]
    reference = [label for part in parts for label in (*part.gap, *part.labels)]
    stops = np.cumsum([len(part.gap) + len(part.labels) for part in parts])
    blocks = Levenshtein.opcodes(reference, labels, score_hint=1)
    expected = np.interp(
        stops - [len(part.labels) for part in parts],
        [0, *(block.src_end for block in blocks)],
        [0, *(block.dest_end for block in blocks)],
    ).astype(int)

    taken = np.zeros(len(labels) + 1, bool)
    breaks, inside, missed = set[int](), set[int](), set[int]()
    spaced = [i for i, part in enumerate(parts) if not is_unspaced(part.letters)]
    for i in sorted(spaced, key=lambda i: -len(parts[i].labels)):  # Short words fit anywhere.
        own, size = list(parts[i].labels), len(parts[i].labels)
        near = range(max(expected[i] - size, 0), expected[i] + size + 1)
        for at in sorted(near, key=lambda at: abs(at - expected[i])):
            if labels[at : at + size] == own and not taken[at : at + size].any():
                taken[at : at + size] = True
                breaks |= {at, at + size}
                inside.update(range(at + 1, at + size))
                break
        else:
            missed.add(i)
    breaks |= {int(expected[i]) for i in missed if i - 1 in missed} - inside
    return breaks - {0, len(labels)}, inside
