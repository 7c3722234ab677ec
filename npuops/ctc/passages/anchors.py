"""Places at which a text and the model's own reading agree for many letters in a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein

from ..._util.dtypes import Array

UNKNOWN = "\0"  # A letter that matches none.
_MOST_COMPARED = 2**30  # Pairs of places. The longest common subsequence takes a bit for each.


@dataclass(frozen=True, eq=False)
class Letters:
    """Some words, run together, since a model and a text often differ in their spaces."""

    words: Sequence[str]

    @cached_property
    def text(self) -> str:
        """All the letters."""
        return "".join(self.words)

    @cached_property
    def offsets(self) -> Array:
        """Where each word starts among the letters, and where the last one ends."""
        return np.cumsum([0, *map(len, self.words)])

    def between(self, first: int, last: int) -> str:
        """The letters of some words."""
        return self.text[self.offsets[first] : self.offsets[last]]

    def runs(self, length: int) -> list[str]:
        """The run of letters that starts at each word, as long as there are enough."""
        text, starts = self.text, self.offsets[self.offsets <= len(self.text) - length]
        return [text[start : start + length] for start in starts.tolist()]


def anchors(written: Letters, heard: Letters, length: int) -> Array:
    """Pairs of a written and a heard word at which the same `length` letters start, in order."""
    numbers: dict[str, int] = {}
    a, b = (
        [numbers.setdefault(run, len(numbers)) for run in side.runs(length)]
        for side in (written, heard)
    )
    # The edit distance pairs misheard words off, which keeps a repeated text from slipping.
    blocks = Levenshtein.editops(a, b, score_hint=64).as_matching_blocks()
    found, i, j = [], 0, 0
    for block in blocks:
        # It would also pair off a match between two passages, which this brings back.
        if 0 < (block.a - i) * (block.b - j) <= _MOST_COMPARED:
            inner = LCSseq.editops(a[i : block.a], b[j : block.b]).as_matching_blocks()
            found += [(i + x.a + n, j + x.b + n) for x in inner for n in range(x.size)]
        found += [(block.a + n, block.b + n) for n in range(block.size)]
        i, j = block.a + block.size, block.b + block.size
    return np.array(_gathered(found, a, b), int).reshape(-1, 2)


def _gathered(pairs: list[tuple[int, int]], a: list[int], b: list[int]) -> list[tuple[int, int]]:
    """Draw each row of matches back as far as it goes, so that a repeat cannot split it."""
    kept, (i, j) = [], (len(a), len(b))
    for earlier in reversed([(-1, -1), *pairs]):
        while i and j and (i - 1, j - 1) != earlier and min(i - earlier[0], j - earlier[1]) > 0:
            if a[i - 1] != b[j - 1]:
                break
            i, j = i - 1, j - 1
            kept.append((i, j))
        if 0 <= earlier[0] < i and earlier[1] < j:
            i, j = earlier
            kept.append(earlier)
    return kept[::-1]
