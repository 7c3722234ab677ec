"""What little is assumed of how a number is said: about how long it takes, and in which words."""

import re

from .script import is_unspaced

_LETTERS_PER_SIGN = 5  # For a digit, a currency or a percent sign, in a script with spaces.
# English and Chinese. In another language a number is told from its neighbours by length alone.
_NUMBER_WORD = re.compile(
    r"zero|oh|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|(thir|four|fif|six|seven|eigh|nine)teen(th)?|(twen|thir|for|fif|six|seven|eigh|nine)t(y|ieth)"
    r"|first|second|third|(four|fif|six|seven|eigh|nin|ten|eleven|twelf)th"
    r"|(hundred|thousand|million|billion)(th)?|point|percent|(dollar|cent|pound|euro)s?"
    r"|[零〇一二两三四五六七八九十百千万亿点]",
    re.IGNORECASE,
)


def is_number_word(word: str) -> bool:
    """Whether a heard word could be a part of a number."""
    return bool(_NUMBER_WORD.fullmatch(word))


def said_length(typed: str, among_characters: bool = False) -> int:
    """About how many letters, or characters, a word takes that the vocabulary cannot spell."""
    if among_characters:
        return len(typed)
    return sum(
        1 if char.isalpha() and not is_unspaced(char) else _LETTERS_PER_SIGN for char in typed
    )
