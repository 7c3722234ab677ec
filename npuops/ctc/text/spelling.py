"""One typed word in a model's letters, whatever case, Unicode form and punctuation it came in."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from .script import CHARACTER, UNIT
from .vocabulary import SPECIAL, Unit, Vocabulary

Role = Literal[
    "spelled",  # The model's letters spell it.
    "guessed",  # They spell our guess at how it is said, as for "Dr."
    "unchecked",  # They cannot spell it, so any speech will do.
    "wildcard",  # A typed *.
    "untranscribed",  # Speech that the text lacks.
]
OPEN_ROLES = ("unchecked", "wildcard", "untranscribed")

# English only. Elsewhere, and for anything else, there is `spoken=`.
ABBREVIATIONS = {
    "capt": ("captain",),
    "col": ("colonel",),
    "dr": ("doctor", "drive"),
    "e.g": ("for example", "e g"),
    "etc": ("et cetera", "etcetera"),
    "gen": ("general",),
    "i.e": ("that is", "i e"),
    "jr": ("junior",),
    "lt": ("lieutenant",),
    "ltd": ("limited",),
    "mr": ("mister",),
    "mrs": ("missus", "misses"),
    "ms": ("miss", "miz"),
    "mt": ("mount",),
    "prof": ("professor",),
    "rev": ("reverend",),
    "sgt": ("sergeant",),
    "sr": ("senior",),
    "st": ("saint", "street"),
    "vs": ("versus",),
}
_SOME_ABBREVIATION = re.compile(r"\W*[A-Z][b-df-hj-np-tv-xz]{1,3}\.\W*")  # As "Hr." or "Nr."
# A web or mail address, which has no one way of being said.
_ADDRESS = re.compile(
    r"[\W_]{0,9}((?:\w{2,9}://|www\.|[\w.+-]{1,64}@\w).{0,2000}[\w/])\W*", re.ASCII
)
_SPOKEN_SIGNS = "&%‰+=×÷±°§@"
_PLAIN = str.maketrans("’‘ʼ`´“”„‐‑–—−", "'''''\"\"\"-----")
_LIGATURES = {"æ": "ae", "œ": "oe", "Æ": "AE", "Œ": "OE"}
_BREAKS = "/…,;:!?."  # These and dashes part two spoken words, as in "ill-disposed".
_TATWEEL = "\u0640"  # A letter by its category, but it only stretches a line.
_ENOUGH_LETTERS = 10  # Heard letters from which a model's case and punctuation can be told.


class Part(NamedTuple):
    """What is said as one word: "ill" of "ill-disposed", or a Chinese character."""

    start: int  # In the text, without the punctuation that was set aside.
    end: int
    key: str  # In the model's letters.
    role: Role = "spelled"
    labels: tuple[int, ...] = ()  # Empty where one token spells it with the part before.
    delimited: bool = True  # Whether a word delimiter goes before it, if the model has one.
    spoken: bool = True


Reading = tuple[Part, ...]


class _Letter(NamedTuple):
    """A typed character with its marks, and the model's letters for it."""

    start: int
    end: int
    form: str | None  # None if the vocabulary lacks it, and empty if it is not said.
    breaks: bool = False  # Whether it parts two words. If it has a form, it is one itself.


@dataclass(frozen=True, eq=False)
class Speller:
    """Spells words for a model that has read `heard`, and lists what it could not keep."""

    vocabulary: Vocabulary
    heard: Sequence[Unit]
    set_aside: dict[str, None] = field(default_factory=dict)  # Ordered sets.
    simplified: dict[str, None] = field(default_factory=dict)
    missing: dict[str, None] = field(default_factory=dict)
    _forms: dict[str, tuple[str | None, bool]] = field(default_factory=dict)

    @cached_property
    def _heard_letters(self) -> str:
        return "".join(unit.text for unit in self.heard if not SPECIAL.search(unit.text))

    @cached_property
    def _habits(self) -> tuple[bool, bool, bool]:
        """Whether the model writes capitals, small letters and punctuation.

        A text model's subwords can spell anything, of which a speech model uses only some.
        """
        if not self.vocabulary.subwords or len(self._heard_letters) < _ENOUGH_LETTERS:
            return True, True, True
        used = set(self._heard_letters)
        capitals, small = any(map(str.isupper, used)), any(map(str.islower, used))
        return capitals or not small, small or not capitals, any(map(_is_sign, used))

    @cached_property
    def one_case(self) -> bool:
        """Whether the model's reading says nothing about capitals."""
        capitals, small, _ = self._habits
        return not (capitals and small and self.vocabulary.has_both_cases)

    def has(self, letters: str) -> bool:
        """Whether the model writes all of these."""
        capitals, small, signs = self._habits
        alphabet, pieces = self.vocabulary.alphabet, self.vocabulary.pieces
        for char in letters:
            if (char.isupper() and not capitals) or (char.islower() and not small):
                return False
            if not signs and _is_sign(char):
                return False
            as_bytes = (bytes([byte]) in pieces for byte in char.encode(errors="replace"))
            if char not in alphabet and not (self.vocabulary.subwords and all(as_bytes)):
                return False
        return True

    def readings(self, word: str) -> list[Reading]:
        """The ways in which a word without white space may be said, the most usual first."""
        if self.vocabulary.one_by_one:
            return [self._as_token(word)]
        if word in self.vocabulary.ids and SPECIAL.fullmatch(word):
            return [(Part(0, len(word), word),)]
        if (address := _ADDRESS.fullmatch(word)) and not self.vocabulary.for_print:
            return [(Part(*address.span(1), address[1], "unchecked"),)]
        units = [self._letters(word, *unit.span()) for unit in UNIT.finditer(word)]
        apart = tuple(part for letters in units for part in _parts(word, letters))
        if len(units) > 1 or not apart:
            return [apart]
        options = [apart]
        if len(apart) > 1 and all(part.role == "spelled" and part.key.isalpha() for part in apart):
            whole = (Part(apart[0].start, apart[-1].end, "".join(part.key for part in apart)),)
            initials = all(len(part.key) == 1 for part in apart)
            options.insert(0 if initials else 1, whole)  # As "U.S.A.", or as "to-day".
        if "'" in (apart[0].key[0], apart[-1].key[-1]) and not self.has('"'):
            # An apostrophe at an end is more often a quote, and is silent either way.
            unquoted = _without_quotes(units[0])
            self.set_aside.update(dict.fromkeys(re.findall(r"^['‘’]|['‘’](?=\W*$)", word)))
            options.insert(0, tuple(_parts(word, unquoted)))
        return self._with_long_forms(word, options)

    def said_as(self, text: str, start: int, end: int, role: Role) -> Reading:
        """The parts of another text, standing in for the characters from `start` to `end`."""
        parts = [
            part
            for unit in UNIT.finditer(text)
            for part in (
                self._as_token(unit[0])
                if self.vocabulary.one_by_one
                else _parts(text, self._letters(text, *unit.span()))
            )
        ]
        return tuple(
            Part(start, end, part.key, role if part.role == "spelled" else part.role)
            for part in parts
        )

    def _with_long_forms(self, word: str, options: list[Reading]) -> list[Reading]:
        start, end = options[-1][0].start, options[-1][-1].end
        core = word[start:end]
        if self.vocabulary.for_print:
            return options
        if core == "&":
            return [*options, self.said_as("and", start, end, "guessed")]
        if long_forms := ABBREVIATIONS.get(core.lower().rstrip(".")):
            cased = [form.capitalize() if core.istitle() else form for form in long_forms]
            as_typed = [tuple(part._replace(role="guessed") for part in one) for one in options]
            return [*(self.said_as(form, start, end, "guessed") for form in cased), *as_typed]
        if _SOME_ABBREVIATION.fullmatch(word) and options[0][0].role == "spelled":
            return [tuple(part._replace(role="guessed") for part in options[0])]
        return options

    def _as_token(self, word: str) -> Reading:
        if word == "|" and self.vocabulary.one_by_one == "bars":
            return (Part(0, 1, word),)
        for token in _variants(word):
            if token in self.vocabulary.ids:
                return (Part(0, len(word), token),)
        if any(map(str.isalnum, word)):
            self.missing[word] = None
            return (Part(0, len(word), word, "unchecked"),)
        self.set_aside.update(dict.fromkeys(word))
        return ()

    def _letters(self, word: str, start: int, end: int) -> list[_Letter]:
        if word.isascii():
            spans = [(i, i + 1) for i in range(start, end)]
        else:
            spans = [match.span() for match in CHARACTER.finditer(word, start, end)]
        letters = []
        for a, b in spans:
            if (typed := word[a:b]) not in self._forms:
                self._forms[typed] = self._form(typed)
            letters.append(_Letter(a, b, *self._forms[typed]))
        return letters

    def _form(self, typed: str) -> tuple[str | None, bool]:
        """The model's letters for a character with its marks, and whether it parts two words."""
        if exact := next(filter(self.has, _variants(typed)), None):
            return exact, self.vocabulary.signs_apart and (_is_sign(exact[0]) or exact == "'")
        if not _is_said(typed[0]):
            self.set_aside[typed] = None
            return "", unicodedata.category(typed[0]) == "Pd" or typed in _BREAKS
        forms = [self._nearest(char) for char in unicodedata.normalize("NFC", typed)]
        if None in forms:
            self.missing[typed] = None
            return None, False
        self.simplified[typed] = None
        return "".join(filter(None, forms)), False

    def _nearest(self, char: str) -> str | None:
        """A character with as many of its marks as the vocabulary has. A mark may fall away."""
        letters = _LIGATURES.get(char, unicodedata.normalize("NFKD", char))
        name, stroke, _ = unicodedata.name(char, "").partition(" WITH ")
        if stroke and letters == char and name.startswith("LATIN") and len(name.split()[-1]) == 1:
            letters = unicodedata.lookup(name)  # Unicode does not take ø and ł apart.
        while not (form := next(filter(self.has, _variants(letters)), None)):
            if unicodedata.category(letters[-1]) not in ("Mn", "Mc", "Me", "Cf"):
                return None
            if not (letters := letters[:-1]):
                return ""
        return form


def _is_sign(char: str) -> bool:
    return unicodedata.category(char)[0] in "PS" and char != "'"


def _is_said(char: str) -> bool:
    category = unicodedata.category(char.translate(_PLAIN))
    return (category[0] in "LN" and char != _TATWEEL) or category == "Sc" or char in _SPOKEN_SIGNS


def _variants(text: str) -> Iterator[str]:
    """The ways in which a vocabulary might hold some letters, the most faithful first."""
    for plain in (text, text.translate(_PLAIN)):
        for cased in (plain, plain.upper(), plain.lower(), plain.casefold()):
            for form in ("NFC", "NFD", "NFKC"):
                yield unicodedata.normalize(form, cased)


def _without_quotes(letters: list[_Letter]) -> list[_Letter]:
    kept = [i for i, letter in enumerate(letters) if letter.form not in ("", "'")]
    return letters[kept[0] : kept[-1] + 1] if kept else []


def _parts(word: str, letters: list[_Letter]) -> Iterator[Part]:
    """Some letters as parts: cut at the breaks, and without what is silent at their ends."""
    groups: list[list[_Letter]] = [[]]
    for letter in letters:
        in_number = word[letter.start - 1 : letter.end + 1 : 2].isdigit() and letter.end < len(word)
        if letter.breaks and in_number and groups[-1] and groups[-1][-1].form is None:
            continue  # As in 1,250.5
        if letter.breaks:
            groups += [[letter], []] if letter.form else [[]]
        elif letter.form != "":
            groups[-1].append(letter)
    for group in filter(None, groups):
        start, end = group[0].start, group[-1].end
        forms = [letter.form for letter in group if letter.form]
        if len(forms) == len(group):
            yield Part(start, end, "".join(forms))
        elif len(group) == 1 or len(set(word[start:end])) > 1 or word[start].isalnum():
            yield Part(start, end, word[start:end], "unchecked")  # But not a rule, as "=====".
