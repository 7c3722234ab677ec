"""Whether a model reads a transcript, if its classes are named in some way."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from typing import Any

from rapidfuzz.distance import Levenshtein

from ..._util.dtypes import Array
from ..decode import collapse
from .vocabulary import Vocabulary

_SAMPLED_PLACES, _ENOUGH_LETTERS = 200, 20
_MOST_COMPARED, _ENOUGH_REPEATS = 1000, 15  # Letters.
_SAME_PATTERN = 0.75  # Two unrelated English sentences reach about 0.35.


def fit_of(layout: Vocabulary, best: Array, transcript: str | Sequence[Any]) -> float:
    """The share of the model's letters, and of its runs of three, that the transcript holds."""

    def letters(text: str) -> str:
        return re.sub(r"[\s|]", "", unicodedata.normalize("NFKD", text).casefold())

    def spelled(labels: Sequence[int]) -> str:
        return b"".join([layout.surfaces[label] for label in labels]).decode(errors="ignore")

    if not isinstance(transcript, str):
        labels = [layout.ids.get(t, -1) if isinstance(t, str) else int(t) for t in transcript]
        transcript = spelled([c for c in labels if 0 <= c < layout.wildcard and c != layout.blank])
    heard, written = letters(spelled(collapse(best, layout.blank))), letters(transcript)
    unheard_marks = {
        mark for mark in set(written) - set(heard) if unicodedata.category(mark)[0] == "P"
    }
    written = written.translate(dict.fromkeys(map(ord, unheard_marks)))
    places = range(0, len(heard), 1 + len(heard) // _SAMPLED_PLACES)
    found = sum((heard[i] in written) + 3 * (heard[i : i + 3] in written) for i in places)
    enough = min(len(written) / 3, _ENOUGH_LETTERS)  # A letter or two are in any text.
    return found / (4 * max(len(places), enough, 1))


def is_cipher(heard: Sequence[int], text: str) -> bool:
    """Whether labels repeat just as a text's letters do, whatever each label is called."""
    letters = " ".join(re.findall(r"[\w']+", text[: 2 * _MOST_COMPARED].casefold()))
    written, read = _pattern(letters[:_MOST_COMPARED]), _pattern(heard[:_MOST_COMPARED])
    telling = sum(map(bool, written)) >= max(_ENOUGH_REPEATS, len(written) / 3)
    return telling and Levenshtein.normalized_similarity(written, read) >= _SAME_PATTERN


def _pattern(symbols: Sequence[Hashable]) -> list[int]:
    """How far back each symbol last stood, or 0."""
    last: dict[Hashable, int] = {}
    distances = []
    for place, symbol in enumerate(symbols):
        distances.append(place - last.get(symbol, place))
        last[symbol] = place
    return distances
