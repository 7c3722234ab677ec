"""The hypothesis: the model's greedy decoding, as labels and words with their frames."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._util.dtypes import Array
from ..decode import runs
from .vocabulary import Vocabulary, Word, joined


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """What a class for each frame spells, and when. Methods take ranges of its words."""

    vocabulary: Vocabulary
    path: Array
    labels: list[int]
    starts: Array  # The first frame of each label.
    stops: Array
    words: list[Word]

    @classmethod
    def decode(
        cls, path: Array, vocabulary: Vocabulary, breaks: Collection[int] = ()
    ) -> "Hypothesis":
        """Collapse a path. A word also starts at each of the labels that `breaks` lists."""
        values, starts, stops = runs(path)
        kept = values != vocabulary.blank
        labels = values[kept].tolist()
        words = vocabulary.words(labels, breaks)
        return cls(vocabulary, path, labels, starts[kept], stops[kept], words)

    @cached_property
    def texts(self) -> list[str]:
        """The text of each word."""
        return [word.text for word in self.words]

    @cached_property
    def tagged(self) -> frozenset[int]:
        """The words that hold a tag."""
        tags = self.vocabulary.tags.intersection(self.labels)
        words = enumerate(self.words) if tags else ()
        return frozenset(j for j, word in words if tags & {*self.labels[word.start : word.stop]})

    @cached_property
    def characters(self) -> str:
        """All that the model writes, without its tags and spaces."""
        return "".join(text for j, text in enumerate(self.texts) if j not in self.tagged)

    @cached_property
    def word_frames(self) -> Array:
        """The frames at which each word starts, emits its middle label and stops, (words, 3)."""
        first = np.array([word.start for word in self.words], int)
        last = np.array([word.stop - 1 for word in self.words], int)
        middle = (first + last) // 2
        return np.column_stack([self.starts[first], self.starts[middle], self.stops[last]])

    @cached_property
    def is_speech(self) -> Array:
        """For each label, whether it is more than a delimiter."""
        return self.path[self.starts] != self.vocabulary.delimiter

    def words_between(self, start: int, stop: int) -> range:
        """Return the words whose middles lie in some frames, less typed delimiters at the ends."""
        first, last = self.word_frames[:, 1].searchsorted([start, stop]).tolist()
        if self.vocabulary.one_by_one == "bars" and first < last:
            first, last = first + (self.texts[first] == "|"), last - (self.texts[last - 1] == "|")
        return range(first, max(first, last))

    def frames_of(self, words: range) -> tuple[int, int]:
        """Return the frames at which some words start and stop."""
        return int(self.word_frames[words[0], 0]), int(self.word_frames[words[-1], 2])

    def labels_of(self, words: range) -> Sequence[int]:
        """Return the labels of some words, with the delimiters between them."""
        return self.labels[self.words[words[0]].start : self.words[words[-1]].stop] if words else ()

    def text_of(self, words: range) -> str:
        """Return some words as text."""
        return joined(self.words[words.start : words.stop])

    def gap_before(self, index: int) -> tuple[int, ...]:
        """Return the delimiters before a word, or those after the last word."""
        start = self.words[index - 1].stop if index else 0
        stop = self.words[index].start if index < len(self.words) else len(self.labels)
        return tuple(self.labels[start:stop])

    def shares_token(self, index: int) -> bool:
        """Whether one token spells both a character and the one before it."""
        return 0 < index < len(self.words) and self.words[index].start < self.words[index - 1].stop

    def is_unknown(self, index: int) -> bool:
        """Whether a word holds <unk>, which stands for speech that the model cannot spell."""
        return self.vocabulary.unknown in self.labels_of(range(index, index + 1))
