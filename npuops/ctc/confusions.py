"""Group a corpus's edits, so that a convention shows as one row and not as many mistakes."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from rapidfuzz.distance import Levenshtein

from .proposals import Edit


@dataclass(frozen=True)
class Confusion:
    """One difference between the transcripts and the model, and the edits that it explains.

    Attributes
    ----------
    old, new : str
        What is written, and what the model reads. They are whole words, or else the letters that
        differ in the same way in several words. One is empty for an insertion or a deletion.
    count : int
        The number of edits.
    in_words : bool
        Whether `old` and `new` are letters within words.
    edits : tuple of (int, Edit)
        Each edit, after the index of its item.

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> clip = samples.speech("austen_0880")
    >>> texts = ["He waz not an ill disposed young man", "He was not an ill dispozed young man"]
    >>> (group,) = ctc.review_corpus([clip.emissions] * 2, texts, vocab=clip.vocab).confusions
    >>> group.old, group.new, group.count
    ('z', 's', 2)
    """

    old: str
    new: str
    count: int
    in_words: bool
    edits: tuple[tuple[int, Edit], ...] = field(repr=False)

    def __str__(self) -> str:
        old, new = ("a space" if text == " " else text for text in (self.old, self.new))
        change = f"{old} -> {new}" if old and new else f"delete {old}" if old else f"insert {new}"
        return f"{change}, within words" if self.in_words else change


def confusions_of(edits: Iterable[tuple[int, Edit]]) -> tuple[Confusion, ...]:
    """Put each edit, given after its item's index, into one group. The largest comes first."""
    by_letters = defaultdict(list)
    for index, edit in edits:
        by_letters[_difference(edit.old, edit.new), edit.kind].append((index, edit))
    groups = []
    for ((old, new), _), members in by_letters.items():
        first = members[0][1]
        in_words = len({(edit.old.lower(), edit.new.lower()) for _, edit in members}) > 1
        old, new = (old, new) if in_words else (first.old, first.new)
        groups.append(Confusion(old, new, len(members), in_words, tuple(members)))
    return tuple(sorted(groups, key=lambda group: -group.count))


@lru_cache(maxsize=2**16)  # The debugger groups the edits again after each change.
def _difference(old: str, new: str) -> tuple[str, str]:
    """Return the letters in which two texts differ, or the texts if they differ in several ways."""
    if old.lower() != new.lower():
        old, new = old.lower(), new.lower()
    differences, old_start, new_start = set(), 0, 0
    for same in Levenshtein.opcodes(old, new).as_matching_blocks():
        was, now = old[old_start : same.a], new[new_start : same.b]
        if len(was) == len(now) and len(set(was)) == len(set(now)) == 1:
            was, now = was[0], now[0]  # A doubled letter.
        differences.add((was, now))
        old_start, new_start = same.a + same.size, same.b + same.size
    differences.discard(("", ""))
    return differences.pop() if len(differences) == 1 else (old, new)
