"""Where a transcript's words differ from those that the model heard."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from .alignment import Alignment
from .decode import runs

_LONGEST_STRETCH = 12  # Words. A longer disagreement is halved in time, to keep the work linear.
_MOVES = ((1, 1), (1, 0), (0, 1), (1, 2), (2, 1), (1, 3))  # Written words, and heard ones.


@dataclass(frozen=True, slots=True)
class TimedWord:
    """A word in the vocabulary's spelling, with its labels and frames."""

    text: str
    labels: tuple[int, ...]
    start: int
    end: int


def heard_words(alignment: Alignment) -> list[TimedWord]:
    """The greedy reading, less what lies under a wildcard."""
    vocabulary, best = alignment.vocabulary, alignment.log_probs.argmax(1)
    absorbed = (alignment.states % 2 == 1) & (
        np.append(alignment.transcript.labels, 0)[alignment.states // 2] == vocabulary.wildcard
    )
    found = runs(np.where(absorbed, alignment.blank, best))
    labels, starts, ends = (column[found[0] != alignment.blank].tolist() for column in found)
    bounds = vocabulary.word_bounds(labels)
    if not vocabulary.has_words:  # Then the written words' times say where heard ones start.
        cuts = sorted(
            {0, len(labels), *(bisect_left(ends, w.start + 1) for w in alignment.words[1:])}
        )
        bounds = list(pairwise(cuts))
    words = (
        TimedWord(vocabulary.text(labels[a:b]), tuple(labels[a:b]), starts[a], ends[b - 1])
        for a, b in bounds
    )
    return [word for word in words if word.text]


def written_words(alignment: Alignment) -> list[TimedWord]:
    """The transcript's words, where the best path puts them."""
    labels, spell = alignment.transcript.labels.tolist(), alignment.vocabulary.text
    pairs = zip(alignment.transcript.words, alignment.words, strict=True)
    return [
        TimedWord(
            spell(labels[w.first : w.last]), tuple(labels[w.first : w.last]), span.start, span.end
        )
        for w, span in pairs
    ]


def differences(written: list[TimedWord], heard: list[TimedWord]) -> Iterator[tuple[range, range]]:
    """Pairs of ranges: these written words should give way to those heard ones.

    A word that both have at the same time is an anchor, so repeated text cannot mislead.
    """
    after_written = after_heard = j = 0
    for i, word in enumerate(written):
        while j < len(heard) and heard[j].end <= word.start:
            j += 1
        while j < len(heard) and heard[j].end < word.end and heard[j].text != word.text:
            j += 1
        if j < len(heard) and heard[j].text == word.text and heard[j].start < word.end:
            yield from _between(written, heard, range(after_written, i), range(after_heard, j))
            after_written, after_heard, j = i + 1, j + 1, j + 1
    yield from _between(
        written, heard, range(after_written, len(written)), range(after_heard, len(heard))
    )


def _between(
    written: list[TimedWord], heard: list[TimedWord], old: range, new: range
) -> Iterator[tuple[range, range]]:
    if min(len(old), len(new)) > _LONGEST_STRETCH:
        half = len(old) // 2
        cut = bisect_left(new, written[old[half]].start, key=lambda j: heard[j].start)
        yield from _between(written, heard, old[:half], new[:cut])
        yield from _between(written, heard, old[half:], new[cut:])
    elif old and new:
        for a, b, c, d in _match([written[i].text for i in old], [heard[j].text for j in new]):
            yield old[a:b], new[c:d]
    elif old or new:
        yield old, new


def _match(old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    """The word edits that change the fewest letters, as slices of both lists."""
    cheapest: dict[tuple[int, int], tuple[int, tuple[int, int]]] = {(0, 0): (0, (0, 0))}
    for i, j in list(np.ndindex(len(old) + 1, len(new) + 1))[1:]:
        options = []
        for m, n in _MOVES:
            if m <= i and n <= j:
                a, b = " ".join(old[i - m : i]), " ".join(new[j - n : j])
                if m + n <= 2 or a.replace(" ", "") == b.replace(" ", ""):
                    cost = Levenshtein.distance(a, b) + (
                        a != b
                    )  # An edit costs more than its letters.
                    options.append((cheapest[i - m, j - n][0] + cost, (m, n)))
        cheapest[i, j] = min(options, key=lambda option: option[0])

    edits: list[tuple[int, int, int, int]] = []
    i, j, later = len(old), len(new), (1, 1)
    while i or j:
        m, n = move = cheapest[i, j][1]
        if move == later and 0 in move:  # A run of missing or extra words is one edit.
            edits[-1] = i - m, edits[-1][1], j - n, edits[-1][3]
        elif " ".join(old[i - m : i]) != " ".join(new[j - n : j]):
            edits.append((i - m, i, j - n, j))
        i, j, later = i - m, j - n, move
    return edits[::-1]
