"""One typed word in a model's letters, whatever case, Unicode form and punctuation it came in."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from .hypothesis import Hypothesis
from .script import CHARACTER, WORD
from .vocabulary import WILDCARD, Vocabulary

Role = Literal[
    "spelled",  # The model's letters spell it.
    "guessed",  # They spell our guess at how it is said, as for "Dr."
    "unchecked",  # They cannot spell it, so it stands for whatever the model heard there.
    "wildcard",  # A typed *, which does so too.
]
UNSPELLED = ("unchecked", "wildcard")
SILENT = "\0"  # Stands in for each character of markup, so that offsets stay as they were.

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
    r"\W*+((?:\w+://|www\.|[\w.+-]+@(?=\w)|[\w.-]+\.(?=(?:com|org|net|edu|gov|\w+/)\b)).*[\w/])\W*",
    re.ASCII,
)
_SPOKEN_SIGNS = "&%‰+=×÷±°§@*"
_PLAIN = str.maketrans("’‘ʼ`´“”„‐‑–—−", "'''''\"\"\"-----")
_LIGATURES = {"æ": "ae", "œ": "oe", "Æ": "AE", "Œ": "OE"}
_BREAKS = "/…,;:!?."  # These and dashes separate two spoken words, as in "ill-disposed".
_TATWEEL = "\u0640"  # A letter by its category, but it only stretches a line.
_ENOUGH_LETTERS = 10  # A shorter hypothesis may lack capitals or punctuation by chance.


class Part(NamedTuple):
    """A piece of the text that is said as one word: "ill" of "ill-disposed", or a character."""

    start: int  # In the text, without the punctuation that was set aside.
    stop: int
    letters: str  # As the model would write it.
    role: Role = "spelled"
    labels: tuple[int, ...] = ()  # Empty where one token spells it with the part before.
    gap: tuple[int, ...] = ()  # The labels between it and the part before: a delimiter, or none.
    optional: int | None = None  # Parts that may be left out together have the same number.
    spoken: bool = True
    heard: range | None = None  # If it is unspelled or optional, the hypothesis words it covers.


Pronunciation = tuple[Part, ...]


class _Letter(NamedTuple):
    """A typed character with its marks, and the model's letters for it."""

    start: int
    stop: int
    form: str | None  # None if the vocabulary lacks it, and empty if it is not said.
    breaks: bool  # Whether it separates two words. If it has a form, it is one itself.


@dataclass(frozen=True)
class Speller:
    """Spells words with those of a vocabulary's characters that the model uses."""

    vocabulary: Vocabulary
    capitals: bool
    small_letters: bool
    punctuation: bool
    stars: bool

    @classmethod
    def for_model(cls, hypothesis: Hypothesis) -> "Speller":
        """Make one that keeps to the case and punctuation which a subword model emits."""
        vocabulary, letters = hypothesis.vocabulary, hypothesis.characters
        stars = vocabulary.writes_stars or WILDCARD in letters
        if not vocabulary.subwords or len(letters) < _ENOUGH_LETTERS:
            return cls(vocabulary, True, True, True, stars)
        capitals, small = letters != letters.lower(), letters != letters.upper()
        punctuation = any(map(_is_sign, set(letters)))
        return cls(vocabulary, capitals or not small, small or not capitals, punctuation, stars)

    @property
    def one_case(self) -> bool:
        """Whether the hypothesis says nothing about capitals."""
        return not (self.capitals and self.small_letters and self.vocabulary.has_both_cases)

    def has(self, letters: str) -> bool:
        """Whether the model writes all of these."""
        return all(map(self._writes, letters))

    def _writes(self, char: str) -> bool:
        if (char.isupper() and not self.capitals) or (char.islower() and not self.small_letters):
            return False
        if (_is_sign(char) and not self.punctuation) or (char == WILDCARD and not self.stars):
            return False
        vocabulary = self.vocabulary
        as_bytes = (bytes([byte]) in vocabulary.pieces for byte in char.encode(errors="replace"))
        return char in vocabulary.alphabet or (vocabulary.subwords and all(as_bytes))


@lru_cache(maxsize=2**16)
def pronunciations(speller: Speller, word: str) -> list[Pronunciation]:
    """Return the ways in which a word without white space may be said, the most usual first."""
    if speller.vocabulary.one_by_one:
        return [_as_token(speller.vocabulary, word)]
    if (address := _ADDRESS.fullmatch(word)) and not speller.vocabulary.for_print:
        return [(Part(*address.span(1), address[1], "unchecked"),)]
    groups = [_letters(speller, word, *match.span()) for match in WORD.finditer(word)]
    apart = tuple(part for letters in groups for part in _parts(word, letters))
    if len(groups) > 1 or not apart:
        return [apart]
    options = [apart]
    if len(apart) > 1 and all(part.role == "spelled" and part.letters.isalpha() for part in apart):
        whole = (Part(apart[0].start, apart[-1].stop, "".join(part.letters for part in apart)),)
        initials = all(len(part.letters) == 1 for part in apart)
        options.insert(0 if initials else 1, whole)  # As "U.S.A.", or as "to-day".
    if "'" in (apart[0].letters[0], apart[-1].letters[-1]) and not speller.has('"'):
        # An apostrophe at an end is more often a quote, and is silent either way.
        said = [i for i, letter in enumerate(groups[0]) if letter.form not in ("", "'")]
        options.insert(0, tuple(_parts(word, groups[0][said[0] : said[-1] + 1] if said else [])))
    return options if speller.vocabulary.for_print else _with_long_forms(speller, word, options)


def said_as(speller: Speller, text: str, start: int, stop: int, role: Role) -> Pronunciation:
    """Return the parts of another text, standing in for the characters from `start` to `stop`."""
    parts = [part for word in text.split() for part in pronunciations(speller, word)[0]]
    return tuple(
        Part(start, stop, part.letters, part.role if part.role == "unchecked" else role)
        for part in parts
    )


def dropped_characters(text: str, parts: Sequence[Part]) -> tuple[list[str], list[str]]:
    """Return the punctuation of a text that no part holds, and the letters that lost a mark."""
    used = set(unicodedata.normalize("NFD", "".join(part.letters for part in parts)))
    lost = [
        typed
        for typed in dict.fromkeys(text if text.isascii() else CHARACTER.findall(text))
        if not any(set(unicodedata.normalize("NFD", form)) <= used for form in _variants(typed))
    ]
    signs = [typed for typed in lost if _is_sign(typed[0]) or typed == "'"]
    return (
        [sign for sign in signs if sign == WILDCARD or not (_is_said(sign[0]) or sign in "|▁")],
        [typed for typed in lost if typed[0].isalpha() and not typed.isascii()],
    )


def _with_long_forms(
    speller: Speller, word: str, options: list[Pronunciation]
) -> list[Pronunciation]:
    start, stop = options[-1][0].start, options[-1][-1].stop
    core = word[start:stop]
    if core == "&":
        return [*options, said_as(speller, "and", start, stop, "guessed")]
    long_forms = ABBREVIATIONS.get(core.lower().rstrip("."), ())
    if not long_forms and not _SOME_ABBREVIATION.fullmatch(word):
        return options
    forms = [form.capitalize() if core.istitle() else form for form in long_forms]
    return [
        *(said_as(speller, form, start, stop, "guessed") for form in forms),
        *(
            tuple(part._replace(role="guessed") if part.role == "spelled" else part for part in one)
            for one in options
        ),
    ]


def _as_token(vocabulary: Vocabulary, word: str) -> Pronunciation:
    core = word.strip(SILENT)
    span = word.index(core), word.index(core) + len(core)
    if core == "|" and vocabulary.one_by_one == "bars":
        return (Part(*span, core),)
    if token := next((form for form in _variants(core) if form in vocabulary.ids), None):
        return (Part(*span, token),)
    return (Part(*span, core, "unchecked"),) if any(map(str.isalnum, core)) else ()


def _letters(speller: Speller, word: str, start: int, stop: int) -> list[_Letter]:
    characters = CHARACTER.finditer(word, start, stop)
    return [_Letter(match.start(), match.end(), *_form(speller, match[0])) for match in characters]


@lru_cache(maxsize=2**16)
def _form(speller: Speller, typed: str) -> tuple[str | None, bool]:
    """Return the model's letters for a character, and whether it separates two words."""
    if typed == SILENT:
        return "", True
    if exact := next(filter(speller.has, _variants(typed)), None):
        return exact, speller.vocabulary.signs_apart and (_is_sign(exact[0]) or exact == "'")
    if not _is_said(typed[0]):
        return "", unicodedata.category(typed[0]) == "Pd" or typed in _BREAKS
    forms = [_nearest(speller, char) for char in unicodedata.normalize("NFC", typed)]
    return None if None in forms else "".join(filter(None, forms)), False


def _nearest(speller: Speller, char: str) -> str | None:
    """Return a character with as many of its marks as the vocabulary has."""
    letters = _LIGATURES.get(char, unicodedata.normalize("NFKD", char))
    name, stroke, _ = unicodedata.name(char, "").partition(" WITH ")
    if stroke and letters == char and name.startswith("LATIN") and len(name.split()[-1]) == 1:
        letters = unicodedata.lookup(name)  # Unicode does not take ø and ł apart.
    while not (form := next(filter(speller.has, _variants(letters)), None)):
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
    """Yield the ways in which a vocabulary might hold some letters, the most faithful first."""
    for plain in (text, text.translate(_PLAIN)):
        for cased in (plain, plain.upper(), plain.lower(), plain.casefold()):
            for form in ("NFC", "NFD", "NFKC"):
                yield unicodedata.normalize(form, cased)


def _parts(word: str, letters: list[_Letter]) -> Iterator[Part]:
    """Cut some letters into parts at the breaks, without what is silent at their ends."""
    groups: list[list[_Letter]] = [[]]
    for letter in letters:
        in_number = word[letter.start - 1 : letter.stop + 1 : 2].isdigit() and word[letter.stop :]
        if letter.breaks and in_number and groups[-1] and groups[-1][-1].form is None:
            continue  # As in 1,250.5
        if letter.breaks:
            groups += [[letter], []] if letter.form else [[]]
        elif letter.form != "":
            groups[-1].append(letter)
    for group in filter(None, groups):
        start, stop = group[0].start, group[-1].stop
        forms = [letter.form for letter in group if letter.form]
        if len(forms) == len(group):
            yield Part(start, stop, unicodedata.normalize("NFC", "".join(forms)))
        elif len(group) == 1 or len(set(word[start:stop])) > 1 or word[start].isalnum():
            yield Part(start, stop, word[start:stop], "unchecked")  # But not a rule, as "=====".
