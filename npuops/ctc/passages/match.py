"""A text beside the model's reading: both as letters, with their anchors, pace and pauses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._util.dtypes import Array
from ..emissions import Emissions
from ..hearing import Hearing
from ..text.numbers import said_length
from ..text.script import ends_sentence, is_unspaced
from ..text.spelling import Part
from ..text.transcript import Transcript
from ..text.vocabulary import Unit
from .anchors import UNKNOWN, Letters, anchors

FEWEST_WORDS = 3  # A shorter disagreement stays forced.
_ANCHOR_WORDS = 3.5
_FASTEST_PACE = 0.1  # Frames a letter. One token may hold several words.
_PHONEMES_PER_WORD, _CHARACTERS_PER_WORD = 3, 2


class Stretch(NamedTuple):
    """Some written parts, and the heard units in their place. Either may be none."""

    first: int
    last: int
    first_heard: int
    last_heard: int


@dataclass(frozen=True, eq=False)
class Match:
    """Lengths here are in letters, or in words of this text's own mean length."""

    transcript: Transcript
    emissions: Emissions
    hearing: Hearing

    @cached_property
    def units(self) -> list[Unit]:
        """The heard words, or letters if the model marks no words."""
        vocabulary = self.transcript.vocabulary
        if vocabulary.marks_words:
            return list(self.transcript.heard)
        return self.hearing.units(vocabulary, slice(None))

    @cached_property
    def heard(self) -> Letters:
        """The units as letters."""
        return Letters([unit.text for unit in self.units])

    @cached_property
    def unit_letters(self) -> float:
        """The mean length of a written part."""
        lengths = [len(part.key) for part in self.transcript.parts if part.role == "spelled"]
        return sum(lengths) / len(lengths) if lengths else 1.0

    @property
    def word_letters(self) -> float:
        """The mean length of a word, which is more than a part where that is a character."""
        return max(self.unit_letters, _CHARACTERS_PER_WORD)

    @cached_property
    def written(self) -> Letters:
        """A word that cannot be spelled is given the length that it may have when it is said."""

        def letters(part: Part) -> str:
            if part.role == "unchecked":
                return UNKNOWN * said_length(part.key, self.unit_letters < _CHARACTERS_PER_WORD)
            return "" if part.role == "wildcard" else part.key

        return Letters(list(map(letters, self.transcript.parts)))

    @cached_property
    def anchors(self) -> Array:
        """The anchors, with the start and the end of both texts."""
        found = anchors(self.written, self.heard, round(_ANCHOR_WORDS * self.word_letters))
        ends = len(self.transcript.parts), len(self.units)
        return np.concatenate([[(0, 0)], found, [ends]])

    @cached_property
    def gaps(self) -> tuple[Array, Array]:
        """The frames before each heard unit, and after the last: their first, and their end."""
        starts, ends = self.hearing.frames(self.units)
        return np.r_[0, ends], np.r_[starts, len(self.emissions.best)]

    @cached_property
    def letter_frames(self) -> float:
        """The reader's pace, pauses aside."""
        steps = np.diff(self.gaps[1][:-1]) / np.diff(self.heard.offsets)[:-1].clip(1)
        return max(float(np.median(steps)), _FASTEST_PACE) if steps.size else 1.0

    @cached_property
    def pauses(self) -> Array:
        """How much of a pause comes before each heard unit, from 0 to 1 for a word's length."""
        frames = self.gaps[1] - self.gaps[0]
        share = (frames - np.median(frames)) / max(self.letter_frames * self.word_letters, 1)
        share[[0, -1]] = 1
        return share.clip(0, 1)

    def between_anchors(self, first: int, last: int) -> Stretch:
        """From one anchor to another. A number beyond either end stands for that end."""
        places = self.anchors[np.clip([first, last], 0, len(self.anchors) - 1)]
        return Stretch(*places.T.ravel().tolist())

    def parts(self, stretch: Stretch) -> Sequence[Part]:
        """The written parts."""
        return self.transcript.parts[stretch.first : stretch.last]

    def letters(self, stretch: Stretch) -> tuple[str, str]:
        """The written letters and the heard ones."""
        written = self.written.between(stretch.first, stretch.last)
        return written, self.heard.between(stretch.first_heard, stretch.last_heard)

    def frames(self, stretch: Stretch) -> slice:
        """From the end of the speech before a stretch to the start of the speech after it."""
        return slice(self.gaps[0][stretch.first_heard], self.gaps[1][stretch.last_heard])

    def sureness(self, stretch: Stretch) -> float:
        """The model's mean top probability where it emits a label."""
        return self.emissions.sureness(self.transcript.vocabulary.blank, self.frames(stretch))

    def as_words(self, texts: Sequence[str]) -> float:
        """Some units as a number of words. A character or a phoneme is only a part of one."""
        if self.transcript.vocabulary.one_by_one:
            return len(texts) / _PHONEMES_PER_WORD
        return sum(1 / _CHARACTERS_PER_WORD if is_unspaced(text) else 1 for text in texts)

    def heard_words(self, stretch: Stretch) -> float:
        """How many words the model heard."""
        texts = self.heard.words[stretch.first_heard : stretch.last_heard]
        if self.transcript.vocabulary.marks_words:
            return self.as_words(texts)
        return len(texts) / self.word_letters

    def break_before(self, index: int) -> float:
        """1 at the end of a line or a sentence, a half at other punctuation, and else 0."""
        parts = self.transcript.parts
        if index in (0, len(parts)):
            return 1.0
        before = parts[index - 1]
        # Punctuation that the vocabulary has is within the part.
        between = self.transcript.text[before.end - 1 : parts[index].start]
        if "\n" in between or (ends_sentence(between) and before.role != "guessed"):
            return 1.0
        return 0.5 if between[1:].strip() else 0.0
