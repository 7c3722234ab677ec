"""Where words and characters start and stop, in scripts with spaces and in those without."""

from collections.abc import Iterable
from functools import lru_cache

import regex
from rapidfuzz.distance import Levenshtein

# Chinese, Japanese, and the scripts that Unicode breaks by dictionary: Thai, Lao, Khmer, Burmese.
_UNSPACED = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=Complex_Context}]&&[\p{L}\p{Nl}]]"
)
_WIDE = r"[[\u3001-\u303f\ufe30-\ufe6f\uff01-\uff65]&&\p{P}]"  # Their punctuation.
_OPENING = r"[\p{Ps}\p{Pi}]"
_CLOSING = rf"[\p{{P}}--{_OPENING}]"
_RUN = rf"[^\s{_UNSPACED}{_WIDE}]+"
_LETTER = rf"[\w--{_UNSPACED}]"

# A typed word, or a character of a script without spaces, with the punctuation that touches it.
TYPED_WORD = regex.compile(
    rf"\p{{P}}*+(?={_UNSPACED})\X{_CLOSING}*"
    rf"|{_OPENING}*{_RUN}(?:(?={_WIDE}){_CLOSING}+)?"
    rf"|{_WIDE}+",
    regex.VERSION1,
)
# What an edit may change on its own. Punctuation stands apart where the script has no spaces.
WORD = regex.compile(rf"{_RUN}|(?={_UNSPACED})\X|{_WIDE}", regex.VERSION1)
# The same for BERT's WordPiece, in which every sign is a word.
WORD_OR_SIGN = regex.compile(
    rf"<\w+>|\[\w+\]|[{_RUN[:-1]}--[\p{{P}}\p{{S}}]]+|(?=\S)\X", regex.VERSION1
)
# Asterisks, unless they stand for letters, as in "tr**n" and "d***".
FREE_STARS = regex.compile(
    rf"(?<!{_LETTER}|\*)(?:\*++(?!{_LETTER})|\*(?!\*))|(?<={_LETTER})\*(?!{_LETTER}|\*)",
    regex.VERSION1,
)
CHARACTER = regex.compile(r"\X")
_NO_SPACES = regex.compile(rf"{_UNSPACED}|{_WIDE}", regex.VERSION1)
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}…]")
_OUTER_PUNCTUATION = regex.compile(r"^\p{P}+|(?<!\p{P})\p{P}+$")
_RESPELLED = 0.5  # Edits a letter. Plough and plow have this many, and unrelated words 0.8.
_TURKISH_UPPER, _TURKISH_LOWER = str.maketrans("i", "İ"), str.maketrans("Iİ", "ıi")


@lru_cache(maxsize=2**16)
def is_unspaced(text: str) -> bool:
    """Whether some text holds a character of a script that is written without spaces."""
    return not text.isascii() and bool(_NO_SPACES.search(text))


def run_together(left: str, right: str) -> bool:
    """Whether two neighbouring words need no space between them."""
    return is_unspaced(left) or is_unspaced(right)


def ends_sentence(punctuation: str) -> bool:
    """Whether some punctuation holds a full stop or its like, in any script."""
    return bool(_SENTENCE_END.search(punctuation))


def bare(word: str) -> str:
    """Return a word without the punctuation at its ends."""
    return _OUTER_PUNCTUATION.sub("", word)


def upper(text: str, turkish: bool) -> str:
    """Return text in capitals. Turkish keeps the dot of an i."""
    return (text.translate(_TURKISH_UPPER) if turkish else text).upper()


def lower(text: str, turkish: bool) -> str:
    """Return text in small letters. Turkish gives an I no dot."""
    return (text.translate(_TURKISH_LOWER) if turkish else text).lower()


def differ_only_in_case(a: str, b: str) -> bool:
    """Whether two words can be one, as STRASSE and straße, or in the casing of Turkish."""
    return any(
        one in (upper(other, turkish), upper(other[:1], turkish) + other[1:])
        or lower(one, turkish) == lower(other, turkish)
        for one, other in ((a, b), (b, a))
        for turkish in (False, True)
    )


def may_sound_alike(a: Iterable[str], b: Iterable[str]) -> bool:
    """Whether some words and some others share so many letters that they may be the same speech."""
    first, second = "".join(a).casefold(), "".join(b).casefold()
    return Levenshtein.normalized_distance(first, second) <= _RESPELLED
