"""A model's classes: their tokens, the blank, and the text that a row of labels spells."""

import re
import string
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from ..._util.dtypes import Array
from .script import WORD, WORD_OR_SIGN, is_unspaced

WILDCARD = "*"
WORD_START = "▁"
SPECIAL = re.compile(r"<(?!0x[0-9A-F]{2}>).+>|\[.+\]")
_DELIMITERS = (" ", "|", "<space>", "<sp>", WORD_START, "")
_TYPED_TOGETHER = re.compile(r" [,.;:!?)%'/-]$|^[($'/-] ")
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
_STRAY_CASE = 0.1  # A vocabulary of small letters may hold this share of capitals by accident.
_PRINT_SIGNS = 24  # Of ASCII's 32. No speech model has so many, and OCR dictionaries have more.

# Byte-level BPE shows a printable byte as itself, and the others as U+0100 and up.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + n): byte for n, byte in enumerate(b for b in range(256) if b not in _PRINTABLE)
}

Style = Literal["letters", "sentencepiece", "wordpiece", "byte-level", "subword-nmt"]


class Word(NamedTuple):
    """A word that some labels spell. In a script without spaces, each character is one."""

    text: str
    start: int  # Its first label.
    stop: int  # Characters that one token spells have the same labels.
    spaced: bool  # Whether a space comes before it.


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A token for every class. A class that the user did not name shows as its number."""

    tokens: tuple[str, ...]
    blank: int
    ids: Mapping[str, int]  # The named tokens, less the blank.
    note: str | None = None  # What was assumed about the order of the classes.
    # As phonemes are written: "K AE1 T", or with the delimiter shown, "DH AH0 | K AE1 T".
    one_by_one: Literal["spaces", "bars"] | None = None

    @cached_property
    def style(self) -> Style:
        """How the tokens mark the edges of words."""
        long = [token for token in self.ids if len(token) > 1]
        if any(token.startswith(WORD_START) for token in long):
            return "sentencepiece"
        if any(token.startswith("Ġ") for token in long):
            return "byte-level"
        if any(token.endswith("@@") and token.strip("@") for token in long):
            return "subword-nmt"
        continued = any(token.startswith("##") and token.strip("#") for token in long)
        return "wordpiece" if continued else "letters"

    @property
    def subwords(self) -> bool:
        """Whether the tokens themselves mark the edges of words."""
        return self.style != "letters"

    @cached_property
    def signs_apart(self) -> bool:
        """Whether each punctuation mark is a word of its own, as for BERT."""
        return self.style == "wordpiece" and any(sign in self.ids for sign in ",.'")

    @cached_property
    def for_print(self) -> bool:
        """Whether it spells printed text, in which `|` is a character like any other."""
        return not self.subwords and len(self.ids.keys() & set(string.punctuation)) >= _PRINT_SIGNS

    @property
    def writes_stars(self) -> bool:
        """Whether it has `*` as a character. Among letters alone, that class is a wildcard."""
        return not self.subwords and WILDCARD in self.ids and "0" in self.ids

    @cached_property
    def delimiter(self) -> int | None:
        """The class that stands between words."""
        names = [name for name in _DELIMITERS if not (name == "|" and self.for_print)]
        found = [self.ids[name] for name in names if name in self.ids]
        return found[0] if found and not self.subwords else None

    @property
    def gap(self) -> tuple[int, ...]:
        """The labels between two words: the delimiter, if there is one."""
        return () if self.delimiter is None else (self.delimiter,)

    @cached_property
    def unknown(self) -> int | None:
        """The class that a tokenizer gives to what it cannot spell."""
        return next((i for t, i in self.ids.items() if t.lower() in ("<unk>", "[unk]")), None)

    @property
    def wildcard(self) -> int:
        """The label, one past the classes, that matches any speech."""
        return len(self.tokens)

    @property
    def marks_words(self) -> bool:
        """Whether labels show where words end."""
        return self.subwords or self.delimiter is not None or self.one_by_one is not None

    @cached_property
    def surfaces(self) -> list[bytes]:
        """Each label's text in UTF-8, since a token may hold only a part of a character."""
        return [*map(self._surface, range(len(self.tokens))), b" * "]

    def _surface(self, label: int) -> bytes:
        token = self.tokens[label]
        if label == self.delimiter:
            return b" "
        if byte := _BYTE_TOKEN.fullmatch(token):
            return bytes.fromhex(byte[1])
        if SPECIAL.fullmatch(token):
            inside_word = label == self.unknown and self.style != "wordpiece"
            return (token if inside_word else f" {token} ").encode()
        if self.style == "byte-level" and set(token) <= _BYTE_OF.keys():
            return bytes(_BYTE_OF[char] for char in token)
        if self.style == "wordpiece" and token != WORD_START:
            token = token[2:] if token.startswith("##") else f" {token}"
        if self.style == "subword-nmt" and not is_unspaced(token):
            token = token.removesuffix("@@") if token.endswith("@@") else f"{token} "
        return (token.replace(WORD_START, " ") if self.subwords else token).encode(errors="replace")

    @cached_property
    def pieces(self) -> Mapping[bytes, int]:
        """The label of each surface that text is spelled with."""
        usable = [
            label
            for token, label in self.ids.items()
            if label != self.delimiter and not SPECIAL.fullmatch(token)
        ]
        # A token of its own wins over the same byte as a fallback.
        usable.sort(key=lambda label: not _BYTE_TOKEN.fullmatch(self.tokens[label]))
        return {self.surfaces[label]: label for label in usable}

    @cached_property
    def alphabet(self) -> frozenset[str]:
        """The characters that the pieces hold."""
        return frozenset(b" ".join(self.pieces).decode(errors="ignore")) - {" "}

    @cached_property
    def has_both_cases(self) -> bool:
        """Whether it has capitals and small letters, and not just a stray few of either."""
        counts = sum(map(str.isupper, self.alphabet)), sum(map(str.islower, self.alphabet))
        return min(counts) > max(counts) * _STRAY_CASE

    @cached_property
    def longest_piece(self) -> int:
        """The length of the longest piece, in bytes."""
        return max(map(len, self.pieces), default=1)

    @cached_property
    def has_long_tokens(self) -> bool:
        """Whether some token is more than one character, so that a text has several spellings."""
        return any(len(self.tokens[label]) > 1 for label in self.pieces.values())

    @cached_property
    def tags(self) -> frozenset[int]:
        """The classes whose tokens are no text, such as <noise>, <|en|> and <unk>."""
        found = (label for label, token in enumerate(self.tokens) if SPECIAL.fullmatch(token))
        return frozenset(found) - {self.delimiter}

    def token(self, label: int) -> str:
        """One label's token."""
        return WILDCARD if label == self.wildcard else self.tokens[label]

    def text(self, labels: Sequence[int]) -> str:
        """Return what labels spell, with spaces between the words."""
        return joined(self.words(labels))

    def words(self, labels: Sequence[int], breaks: Collection[int] = ()) -> list[Word]:
        """Return the words that labels spell. One also starts at each position in `breaks`."""
        if self.one_by_one or not self.ids:
            return self._tokens_as_words(labels)
        surfaces = list(map(self.surfaces.__getitem__, labels))
        for position in breaks:
            surfaces[position] = b" " + surfaces[position]
        text = b"".join(surfaces).decode(errors="surrogateescape")
        matches = list((WORD_OR_SIGN if self.signs_apart else WORD).finditer(text))
        if not matches:
            return []
        starts, stops = np.array([match.span() for match in matches]).T
        spaced = starts > np.append(0, stops[:-1])
        if self.subwords and self.style != "subword-nmt":
            starts = starts - spaced  # A lone ▁ belongs to the word that it starts.
        offsets = _byte_offsets(text)
        label_stops = np.fromiter(map(len, surfaces), int, len(surfaces)).cumsum()
        first = label_stops.searchsorted(offsets[starts], "right")
        last = label_stops.searchsorted(offsets[stops])
        texts = [match[0] for match in matches]
        texts = texts if text.isascii() else list(map(_clean, texts))
        if self.signs_apart:  # Its spaces say nothing there, so they are put as a typist would.
            spaced &= [not _TYPED_TOGETHER.search(f"{a} {b}") for a, b in pairwise(["", *texts])]
        return list(map(Word, texts, first.tolist(), (last + 1).tolist(), spaced.tolist()))

    def _tokens_as_words(self, labels: Sequence[int]) -> list[Word]:
        spoken = [i for i, label in enumerate(labels) if label != self.delimiter]
        if spoken and self.one_by_one == "bars":
            spoken = list(range(spoken[0], spoken[-1] + 1))
        return [
            Word("|" if labels[i] == self.delimiter else self.token(labels[i]), i, i + 1, True)
            for i in spoken
        ]


def joined(words: Sequence[Word]) -> str:
    """Return some words as text."""
    return "".join(f" {word.text}" if word.spaced else word.text for word in words).lstrip(" ")


def _byte_offsets(text: str) -> Array:
    """Where each character starts in the text's bytes, and where the last one ends."""
    if text.isascii():
        return np.arange(len(text) + 1)
    return np.cumsum([0, *(len(char.encode(errors="surrogateescape")) for char in text)])


def _clean(text: str) -> str:
    """Composed, and with a replacement character for each byte that spells nothing."""
    whole = text.encode(errors="surrogateescape").decode(errors="replace")
    return unicodedata.normalize("NFC", whole)
