"""Whether the emissions bear a passage out. Noise hides words that were said, and adds others."""

import numpy as np
from rapidfuzz.distance import Levenshtein

from ..._util.dtypes import INT64
from ..decode import SURE
from ..forward_backward import loss_of
from ..text.transcript import spelled_labels
from .anchors import UNKNOWN
from .match import FEWEST_WORDS, Match, Stretch

MOST_WEIGHED = 100  # Words. A longer passage is judged by its letters alone.
_UNRELATED = 0.6  # Edits a letter. Two unrelated English sentences have about 0.8.
_LONG_NUMBER = 1.5  # How much longer than expected a number may be, as a share of that.
_FORWARDS = 0.75  # A passage that was said costs less than this share of what it does backwards.
_CLEAR, _REACH = 0.93, 3  # Below this sureness, so many passages' length around one is weighed too.
_ENOUGH_TIME, _AMPLE_TIME = 0.5, 3  # Of what the reader's pace would need.
_LONG_PAUSE = 5  # The time of so many words.
_SILENT, _DEAD_SILENT = 1e-3, 1e-6  # What the blank leaves to the other classes, in most frames.


def is_untranscribed(match: Match, passage: Stretch) -> bool:
    """Whether some heard words are surely speech, and not the rest of a long number."""
    nearby = match.written.words[max(0, passage.first - 2) : passage.last + 2]
    expected = sum(word.count(UNKNOWN) for word in nearby)
    may_be_number = len(match.letters(passage)[1]) <= _LONG_NUMBER * expected
    stands_apart = match.pauses[passage.first_heard] == match.pauses[passage.last_heard] == 1
    return match.sureness(passage) > SURE and (stands_apart or not may_be_number)


def is_unread(match: Match, passage: Stretch, stretch: Stretch) -> bool:
    """Whether some written words were surely not said. They lie in a stretch between anchors."""
    written, heard = match.letters(passage)
    known = written.replace(UNKNOWN, "")
    if _may_be_drowned(match, passage, len(known) or len(written)):
        return False
    most = round(MOST_WEIGHED * match.word_letters)
    if max(len(known), len(heard)) > most:
        return Levenshtein.normalized_distance(known[: 4 * most], heard[: 4 * most]) >= _UNRELATED
    # In noise, a sentence that is said twice can take the anchors of its other reading.
    reach = _REACH * (passage.last - passage.first)
    before, after = match.anchors[:, 0].searchsorted([stretch.first - reach, stretch.last + reach])
    wide = match.between_anchors(before - 1, after)
    return not _prefers_its_order(
        match, passage, wide if match.sureness(wide) < _CLEAR else stretch
    )


def _may_be_drowned(match: Match, passage: Stretch, letters: int) -> bool:
    """Whether there was time to say so many letters, in frames that the model could not read."""
    frames = match.frames(passage)
    time = (frames.stop - frames.start) / match.letter_frames
    if time < _ENOUGH_TIME * letters:
        return False
    if match.heard_words(passage) >= FEWEST_WORDS:
        return match.sureness(passage) <= SURE
    # Loud noise reads as blank, and leaves a hole just as long as the words that it hides.
    suits = _LONG_PAUSE * match.word_letters <= time <= _AMPLE_TIME * letters
    return bool(-np.median(match.emissions.top[frames]) >= (_DEAD_SILENT if suits else _SILENT))


def _prefers_its_order(match: Match, passage: Stretch, around: Stretch) -> bool:
    """Whether the model finds a passage far likelier forwards than backwards."""
    parts, vocabulary = match.transcript.parts, match.transcript.vocabulary
    before = spelled_labels(parts[around.first : passage.first], vocabulary)
    after = spelled_labels(parts[passage.last : around.last], vocabulary)
    scores = match.emissions.log_probs[match.frames(around)]

    def loss(middle: list[int]) -> float:
        rows = filter(None, (before, middle, after))
        labels = [label for row in rows for label in (*row, *vocabulary.gap)]
        return loss_of(scores, np.array(labels, INT64), vocabulary.blank)

    units = match.units[passage.first_heard : passage.last_heard]
    as_heard = loss(match.hearing.label_list[units[0].first : units[-1].last] if units else [])
    own = spelled_labels(match.parts(passage), vocabulary)
    forwards, backwards = loss(own), loss(own[::-1])
    return forwards < np.inf and forwards - as_heard < _FORWARDS * (backwards - as_heard)
