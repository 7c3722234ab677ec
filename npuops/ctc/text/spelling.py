"""One typed word as labels: whatever case, Unicode form and punctuation it came in."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from .vocabulary import WORD_START, Vocabulary

_PLAIN = str.maketrans("’‘ʼ`´“”„‐‑–—−", "'''''\"\"\"-----")
_BREAK = "\0"  # Stands for punctuation that parts two spoken words, as in "ill-disposed".


@dataclass(frozen=True)
class Spelled:
    """A word's labels, the punctuation that was set aside, and the letters that have no token."""

    labels: tuple[int, ...]
    set_aside: str = ""
    missing: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Speller:
    """Spells words in a vocabulary. `heard` holds the model's own way to cut some into subwords."""

    vocabulary: Vocabulary
    heard: dict[str, tuple[int, ...]]

    @cached_property
    def _alphabet(self) -> frozenset[str]:
        return frozenset("".join(self.vocabulary.pieces))

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self.vocabulary.pieces), default=1)

    def spell(self, word: str) -> Spelled:
        """The labels of a word without white space."""
        if word in self.vocabulary.ids and not self.vocabulary.subwords:
            return Spelled((self.vocabulary.ids[word],))
        kept, set_aside, missing = "", "", []
        for char in unicodedata.normalize("NFC", word):
            if form := next((f for f in _forms(char) if self._alphabet.issuperset(f)), None):
                kept += form
            elif (
                unicodedata.category(char.translate(_PLAIN))[0] in "LNM"
                and not "\ufe00" <= char <= "\ufe0f"
            ):
                missing.append(char)
            else:
                set_aside += char
                kept += _BREAK * (unicodedata.category(char) == "Pd" or char in "/…,;:!?")
        labels: list[int] = []
        for part in filter(None, kept.split(_BREAK)):
            pieces = self._cut(part)
            missing += [part] * (not pieces)
            between = self.vocabulary.delimiter
            labels += [*([between] if labels and between is not None else []), *pieces]
        return Spelled(tuple(labels), set_aside, tuple(missing))

    def _cut(self, text: str) -> tuple[int, ...]:
        """The fewest tokens that spell the text, or none if no tokens do."""
        if text in self.heard:
            return self.heard[text]
        text, pieces = WORD_START * self.vocabulary.subwords + text, self.vocabulary.pieces
        if self._longest == 1:
            return tuple(pieces[char] for char in text)
        shortest: dict[int, tuple[int, ...]] = {0: ()}
        for end in range(1, len(text) + 1):
            starts = range(max(0, end - self._longest), end)
            ways = [
                (*shortest[i], pieces[text[i:end]])
                for i in starts
                if i in shortest and text[i:end] in pieces
            ]
            if ways:
                shortest[end] = min(ways, key=len)
        return shortest.get(len(text), ())


def _forms(char: str) -> Iterator[str]:
    """The ways in which a vocabulary might hold a character, the most faithful first."""
    for plain in (char, char.translate(_PLAIN)):
        for cased in (plain, plain.upper(), plain.lower(), plain.casefold()):
            for form in ("NFC", "NFD", "NFKC"):
                yield unicodedata.normalize(form, cased)
