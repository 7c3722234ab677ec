"""What a row of classes, one for each frame, spells, and when."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._util.dtypes import Array
from .decode import runs
from .text.vocabulary import Unit, Vocabulary


@dataclass(frozen=True, eq=False)
class Hearing:
    """Labels, each with its first frame and the one after its last."""

    labels: Array
    starts: Array
    ends: Array

    @classmethod
    def of(cls, path: Array, blank: int) -> "Hearing":
        """The labels of a path."""
        values, starts, ends = runs(path)
        return cls(values[values != blank], starts[values != blank], ends[values != blank])

    @cached_property
    def label_list(self) -> list[int]:
        """The labels as a list."""
        return self.labels.tolist()

    def within(self, start: int, end: int) -> slice:
        """The labels that start in some frames."""
        return slice(int(self.starts.searchsorted(start)), int(self.starts.searchsorted(end)))

    def whole_words(self, vocabulary: Vocabulary, which: slice) -> slice:
        """Some labels, with the rest of the words in which they start and end."""
        first, last, labels = which.start, which.stop, self.label_list

        def inside_word(at: int) -> bool:
            if not (vocabulary.marks_words and 0 < at < len(labels)):
                return False
            pair = labels[at - 1 : at + 1]
            return vocabulary.delimiter not in pair and len(vocabulary.units(pair)) == 1

        while first < last and inside_word(first):
            first -= 1
        while first < last and inside_word(last):
            last += 1
        return slice(first, last)

    def units(self, vocabulary: Vocabulary, which: slice) -> list[Unit]:
        """The words of some labels, or their letters if the model marks no words."""
        labels = self.label_list[which]
        if vocabulary.marks_words:
            units = vocabulary.units(labels)
        else:
            units = [Unit(vocabulary.token(c), i, i + 1, False) for i, c in enumerate(labels)]
        offset = which.start or 0
        return [Unit(u.text, u.first + offset, u.last + offset, u.spaced) for u in units]

    def frames(self, units: list[Unit]) -> tuple[Array, Array]:
        """Each unit's first frame, and the frame after its last."""
        first = np.array([unit.first for unit in units], int)
        last = np.array([unit.last for unit in units], int)
        return self.starts[first], self.ends[last - 1]
