"""Where words and characters begin and end, in scripts with spaces and in those without."""

from functools import lru_cache

import regex

# Chinese, Japanese, and the scripts that Unicode breaks by dictionary: Thai, Lao, Khmer, Burmese.
_UNSPACED = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=Complex_Context}]&&[\p{L}\p{Nl}]]"
)
_WIDE = r"[[\u3001-\u303f\ufe30-\ufe6f\uff01-\uff65]&&\p{P}]"  # Their punctuation.
_OPENING = r"[\p{Ps}\p{Pi}]"
_CLOSING = rf"[\p{{P}}--{_OPENING}]"
_RUN = rf"[^\s{_UNSPACED}{_WIDE}]+"

# A written word, or a character with its marks, with the punctuation that leans on it.
WORD = regex.compile(
    rf"\p{{P}}*+(?={_UNSPACED})\X{_CLOSING}*"
    rf"|{_OPENING}*{_RUN}(?:(?={_WIDE}){_CLOSING}+)?"
    rf"|{_WIDE}+",
    regex.VERSION1,
)
# What an edit may change on its own. Punctuation stands apart where the script has no spaces.
UNIT = regex.compile(rf"{_RUN}|(?={_UNSPACED})\X|{_WIDE}", regex.VERSION1)
# The same for BERT's WordPiece, in which every sign is a word.
UNIT_OR_SIGN = regex.compile(
    rf"<\w+>|\[\w+\]|[{_RUN[:-1]}--[\p{{P}}\p{{S}}]]+|(?=\S)\X", regex.VERSION1
)
CHARACTER = regex.compile(r"\X")
_NO_SPACES = regex.compile(rf"{_UNSPACED}|{_WIDE}", regex.VERSION1)
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}…]")


@lru_cache(maxsize=2**16)
def is_unspaced(text: str) -> bool:
    """Whether some text holds a character of a script that is written without spaces."""
    return not text.isascii() and bool(_NO_SPACES.search(text))


def ends_sentence(punctuation: str) -> bool:
    """Whether some punctuation holds a full stop or its like, in any script."""
    return bool(_SENTENCE_END.search(punctuation))


def bare(word: str) -> str:
    """A word without the punctuation at its ends."""
    return regex.sub(r"^\p{P}+|(?<!\p{P})\p{P}+$", "", word)
