"""Places at which a text and the model's own reading agree for many letters in a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein

from .._util.dtypes import Array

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
    runs_written, runs_heard = written.runs(length), heard.runs(length)
    shared = {run: n for n, run in enumerate(set(runs_written).intersection(runs_heard))}
    places_written = [i for i, run in enumerate(runs_written) if run in shared]
    places_heard = [j for j, run in enumerate(runs_heard) if run in shared]
    a = [shared[runs_written[i]] for i in places_written]
    b = [shared[runs_heard[j]] for j in places_heard]
    # The edit distance needs little memory, but may give up a short match between two passages.
    if len(a) * len(b) <= _MOST_COMPARED:
        changes = LCSseq.editops(a, b)
    else:
        changes = Levenshtein.editops(a, b, score_hint=64)
    blocks = changes.as_matching_blocks()
    return np.column_stack(
        [
            np.concatenate([places_written[x.a : x.a + x.size] for x in blocks]),
            np.concatenate([places_heard[x.b : x.b + x.size] for x in blocks]),
        ]
    ).astype(int)
