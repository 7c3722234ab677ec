"""Where a passage starts and ends, within a stretch between two anchors."""

from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from ..._util.dtypes import Array
from ..text.numbers import is_number_word
from .anchors import UNKNOWN, Letters
from .match import Match, Stretch

_MOST_KEPT = 30  # Words at each edge.
_TRIED_PLACES = 4  # The best heard places for each written one.
# Scores are in letters. A kept letter earns something, and an edit among those costs 1.
_KEPT_LETTER = 0.25
_UNKNOWN_REBATE = 0.7  # For a letter of a number, which has to be edited whatever was said.
_MID_SENTENCE, _MID_SPEECH = 0.45, 0.2  # The costs of a cut there, for each letter of a mean word.


class _Cuts(NamedTuple):
    """Places in both texts at which to cut, and what is earned by keeping the edge up to there."""

    written: Array
    heard: Array
    scores: Array


def middle(match: Match, stretch: Stretch) -> Stretch:
    """What is left of a stretch when its best start and its best end are kept."""
    starts, ends = _cuts(match, stretch, from_start=True), _cuts(match, stretch, from_start=False)
    in_order = (starts.written[:, None] <= ends.written) & (starts.heard[:, None] <= ends.heard)
    scores = np.where(in_order, starts.scores[:, None] + ends.scores, -np.inf)
    # Where nothing written is left out, the text is cut only once.
    scores += np.where(starts.written[:, None] == ends.written, _costs(match, ends.written), 0)
    a, b = np.unravel_index(scores.argmax(), scores.shape)
    return Stretch(*map(int, (starts.written[a], ends.written[b], starts.heard[a], ends.heard[b])))


def without_numbers(match: Match, passage: Stretch) -> Stretch:
    """A passage without the heard words at its edges that go on with a number beside it."""
    parts, heard = match.transcript.parts, match.heard.words
    first, last = passage.first_heard, passage.last_heard

    def goes_on(j: int, step: int) -> bool:
        word, following = heard[j], heard[j + step] if 0 <= j + step < len(heard) else ""
        return is_number_word(word) or (word.lower() == "and" and is_number_word(following))

    if passage.first and parts[passage.first - 1].role == "unchecked":
        while first < last and goes_on(first, 1):
            first += 1
    if passage.last < len(parts) and parts[passage.last].role == "unchecked":
        while first < last and goes_on(last - 1, -1):
            last -= 1
    return passage._replace(first_heard=first, last_heard=last)


def slid(match: Match, passage: Stretch, lowest: int, highest: int) -> Stretch:
    """A passage that repeats the words beside it, moved to where it is a sentence of its own."""
    written, heard = match.written.words, match.heard.words
    if not match.transcript.vocabulary.marks_words and match.unit_letters > 1:
        return passage
    options = [passage]
    for step in (-1, 1):
        a, b, c, d = passage
        while (
            lowest <= a + step and b + step <= highest and c + step >= 0 and d + step <= len(heard)
        ):
            at = min(step, 0)  # The words that would enter the passage, and those that would leave.
            if written[a + at] != written[b + at] or heard[c + at] != heard[d + at]:
                break
            if a == b and written[a + at] != heard[c + at]:
                break
            a, b, c, d = a + step, b + step, c + step, d + step
            options.append(Stretch(a, b, c, d))
    return max(
        options, key=lambda one: match.break_before(one.first) + match.break_before(one.last)
    )


def _costs(match: Match, places: Array) -> Array:
    """What it costs to cut the text at each place. Between sentences it is free."""
    breaks = np.array([match.break_before(place) for place in places.tolist()])
    return _MID_SENTENCE * match.unit_letters * (1 - breaks)


def _cuts(match: Match, stretch: Stretch, from_start: bool) -> _Cuts:
    def kept(letters: Letters, first: int, last: int) -> tuple[Array, list[str]]:
        places = np.arange(first, last + 1)
        away = np.abs(letters.offsets[places] - letters.offsets[first if from_start else last])
        places = places[away <= _MOST_KEPT * match.word_letters]
        spans = [(first, at) if from_start else (at, last) for at in places.tolist()]
        return places, [letters.between(*span) for span in spans]

    places, written = kept(match.written, stretch.first, stretch.last)
    heard_places, heard = kept(match.heard, stretch.first_heard, stretch.last_heard)
    earned = [_KEPT_LETTER * len(text) + _UNKNOWN_REBATE * text.count(UNKNOWN) for text in written]
    by_text = np.array(earned) - _costs(match, places)
    by_speech = _KEPT_LETTER * np.array([len(text) for text in heard])
    by_speech -= _MID_SPEECH * match.unit_letters * (1 - match.pauses[heard_places])
    edits = process.cdist(written, heard, scorer=Levenshtein.distance, dtype=np.int32)
    scores = np.add.outer(by_text, by_speech) - edits

    tried = np.zeros(scores.shape, bool)
    np.put_along_axis(tried, np.argsort(-scores, kind="stable")[:, :_TRIED_PLACES], True, axis=1)
    edge = 0 if from_start else -1
    tried[edge, edge] = True  # Keeping nothing fits with any cut at the other edge.
    rows, columns = tried.nonzero()
    return _Cuts(places[rows], heard_places[columns], scores[tried])
