"""Where a transcript's words differ from those that the model heard."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from .hearing import Hearing
from .text.script import is_unspaced
from .text.vocabulary import Unit, Vocabulary, run_together

_LONGEST_STRETCH = 12  # Words. A longer disagreement is halved in time, to keep the work linear.
_MOVES = ((1, 1), (1, 0), (0, 1), (1, 2), (2, 1), (1, 3), (3, 1))  # Written words, and heard ones.
_ALIKE = 0.5  # Edits a letter. Under this, two words and one may be the same thing misheard.
_LONE_LETTERS = "aeiouy"  # Any other letter is no word of its own.

Difference = tuple[range, range]  # These written units should give way to those heard ones.


class Timed(NamedTuple):
    """A unit of speech, with its range of labels and its frames."""

    text: str
    first: int
    last: int
    start: int
    end: int
    spaced: bool = True  # Whether a space comes before it.
    tied: bool = False  # Whether it shares a token or typed characters with the one before.


def heard_units(
    hearing: Hearing, which: slice, vocabulary: Vocabulary, written: Sequence[Timed], said: Hearing
) -> list[Timed]:
    """Some of the model's labels as words. `written` holds ranges of the labels of `said`."""
    cuts = [which.start, which.stop]
    if not vocabulary.marks_words:
        cuts = _word_edges(hearing, which, vocabulary, written, said)
    units: list[Unit] = []
    for first, last in pairwise(cuts):
        for text, a, b, spaced in vocabulary.units(hearing.label_list[first:last]):
            if a == 0 and units:
                spaced = not run_together(units[-1].text, text)
            units.append(Unit(text, first + a, first + b, spaced))
    starts, ends = (edges.tolist() for edges in hearing.frames(units))
    return [
        Timed(
            u.text,
            u.first,
            u.last,
            starts[n],
            ends[n],
            u.spaced,
            n > 0 and u.first < units[n - 1].last,
        )
        for n, u in enumerate(units)
    ]


def _word_edges(
    hearing: Hearing, which: slice, vocabulary: Vocabulary, written: Sequence[Timed], said: Hearing
) -> list[int]:
    """Where words start, if no label shows it: around the written ones, and at pauses."""
    labels, starts, ends = hearing.label_list, hearing.starts, hearing.ends
    taken, cuts, missed = np.zeros(len(labels), bool), {which.start, which.stop}, set()
    words = [word for word in written if not is_unspaced(word.text)]
    for word in sorted(words, key=lambda word: word.first - word.last):  # Short ones fit anywhere.
        own, near = said.label_list[word.first : word.last], hearing.within(word.start, word.end)
        places = range(
            max(which.start, near.start - len(own) + 1), min(near.stop, which.stop - len(own) + 1)
        )
        found = [
            at
            for at in places
            if labels[at : at + len(own)] == own and not taken[at : at + len(own)].any()
        ]
        if found:
            at = min(found, key=lambda at: abs(at - near.start))
            taken[at : at + len(own)] = True
            cuts |= {at, at + len(own)}
        else:
            missed.add(word)
    for before, word in pairwise(words):
        at = hearing.within(word.start, word.end).start
        if before in missed and word in missed and which.start < at < which.stop and not taken[at]:
            cuts.add(at)

    pauses = np.r_[np.inf, starts[1:] - ends[:-1], np.inf]  # Before each label.
    edges = sorted(cuts)[1:-1]
    inner = [at for at in range(which.start + 1, which.stop) if taken[at] and at not in cuts]
    if edges and inner and np.median(pauses[edges]) > np.percentile(pauses[inner], 75):
        long = max(np.median(pauses[edges]), np.percentile(pauses[inner], 95) + 1)
        cuts |= {
            at for at in range(which.start, which.stop) if not taken[at] and pauses[at] >= long
        }
    for first, last in pairwise(sorted(cuts)):
        token = vocabulary.token(labels[first]).lower()
        if (
            last - first == 1
            and not taken[first]
            and token.isascii()
            and token not in _LONE_LETTERS
        ):
            inside = [at for at in (first, last) if which.start < at < which.stop]
            if inside and not any(word.start <= starts[first] < word.end for word in missed):
                cuts.discard(min(inside, key=lambda at: pauses[at]))
    return sorted(cuts)


def differences(written: Sequence[Timed], heard: Sequence[Timed]) -> Iterator[list[Difference]]:
    """Each stretch in which the two differ, as the smallest edits that it can be cut into."""
    stretches: list[Difference] = []
    for old, new in _between_anchors(written, heard):
        a, b, c, d = old.start, old.stop, new.start, new.stop
        while a and c and _is_tied(written, a) | _is_tied(heard, c):
            a, c = a - 1, c - 1
        while b < len(written) and d < len(heard) and _is_tied(written, b) | _is_tied(heard, d):
            b, d = b + 1, d + 1
        stretch = range(a, b), range(c, d)
        if stretches and _are_one(written, heard, stretches[-1], stretch):
            earlier = stretches.pop()
            stretch = range(earlier[0].start, b), range(earlier[1].start, d)
        stretches.append(stretch)
    for old, new in stretches:
        if any(written[i].tied for i in old) or any(heard[j].tied for j in new):
            if [written[i].text for i in old] != [heard[j].text for j in new]:
                yield [(old, new)]
        else:
            yield from filter(None, _cut(written, heard, old, new))


def _are_one(
    written: Sequence[Timed], heard: Sequence[Timed], first: Difference, second: Difference
) -> bool:
    """Whether two differences overlap, or take fewer edits as one, as around a doubled word."""

    def edits(old: range, new: range) -> int:
        return Levenshtein.distance([written[i].text for i in old], [heard[j].text for j in new])

    if second[0].start < first[0].stop or second[1].start < first[1].stop:
        return True
    both = range(first[0].start, second[0].stop), range(first[1].start, second[1].stop)
    return second[0].start - first[0].stop <= 2 and edits(*both) < edits(*first) + edits(*second)


def _is_tied(units: Sequence[Timed], index: int) -> bool:
    return index < len(units) and units[index].tied


def _between_anchors(written: Sequence[Timed], heard: Sequence[Timed]) -> Iterator[Difference]:
    """A word that both have at the same time is an anchor, so repeated text cannot mislead."""
    after_written = after_heard = j = 0
    for i, word in enumerate(written):
        while j < len(heard) and heard[j].end <= word.start:
            j += 1
        while j < len(heard) and heard[j].end < word.end and heard[j].text != word.text:
            j += 1
        if j < len(heard) and heard[j].text == word.text and heard[j].start < word.end:
            if (i, j) != (after_written, after_heard):
                yield range(after_written, i), range(after_heard, j)
            after_written, after_heard, j = i + 1, j + 1, j + 1
    if (len(written), len(heard)) != (after_written, after_heard):
        yield range(after_written, len(written)), range(after_heard, len(heard))


def _cut(
    written: Sequence[Timed], heard: Sequence[Timed], old: range, new: range
) -> Iterator[list[Difference]]:
    if min(len(old), len(new)) > _LONGEST_STRETCH:
        half = len(old) // 2
        cut = bisect_left(new, written[old[half]].start, key=lambda j: heard[j].start)
        yield from _cut(written, heard, old[:half], new[:cut])
        yield from _cut(written, heard, old[half:], new[cut:])
    elif old and new:
        edits = _match([written[i].text for i in old], [heard[j].text for j in new])
        yield [(old[a:b], new[c:d]) for a, b, c, d in edits]
    elif old or new:
        yield [(old, new)]


def _match(old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    """The word edits that change the fewest letters, as slices of both lists."""
    cheapest: dict[tuple[int, int], tuple[int, tuple[int, int]]] = {(0, 0): (0, (0, 0))}
    for i, j in list(np.ndindex(len(old) + 1, len(new) + 1))[1:]:
        options = []
        for m, n in _MOVES:
            if m <= i and n <= j and (cost := _cost(old[i - m : i], new[j - n : j])) is not None:
                options.append((cheapest[i - m, j - n][0] + cost, (m, n)))
        cheapest[i, j] = min(options, key=lambda option: option[0])

    edits: list[tuple[int, int, int, int]] = []
    i, j, later = len(old), len(new), (1, 1)
    while i or j:
        m, n = move = cheapest[i, j][1]
        if move == later and 0 in move:  # A run of missing or extra words is one edit.
            edits[-1] = i - m, edits[-1][1], j - n, edits[-1][3]
        elif old[i - m : i] != new[j - n : j]:
            edits.append((i - m, i, j - n, j))
        i, j, later = i - m, j - n, move
    return edits[::-1]


def _cost(old: list[str], new: list[str]) -> int | None:
    """The letters that an edit changes, and 1 for making it. None if it joins unlike words."""
    if old == new:
        return 0
    a, b = "".join(old), "".join(new)
    if len(old) + len(new) > 2 and a != b:
        unlike = Levenshtein.normalized_distance(a, b) >= _ALIKE
        if unlike or len(old) + len(new) > 3 or set(old) & set(new):
            return None
    return Levenshtein.distance(" ".join(old), " ".join(new)) + 1
