"""Read a vocabulary as users hand it over: a list, a string, a mapping, a tokenizer or a file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from os.path import isfile
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..._util.dtypes import Array
from ..._util.shapes import as_int
from ..io.vocabulary_file import read_vocabulary_file

_FILE_NAME = re.compile(r"\w\.(json|txt|vocab|csv|tsv)$")


class Tokenizer(Protocol):
    """What npuops needs of a Hugging Face tokenizer."""

    def get_vocab(self) -> Mapping[str, int]:
        """Return the id of each token."""


@dataclass(frozen=True, eq=False)
class Listing:
    """Tokens by their place in the user's vocabulary, which need not be their class."""

    tokens: Mapping[int, str]
    note: str = ""  # How it was taken from what the user gave.


class Listings(tuple[Listing, ...]):
    """A vocabulary that has been read. It holds one listing, or one for each language."""


Vocab = Sequence[str] | Mapping[Any, Any] | Array | Tokenizer | PathLike[str] | Listings


def read_listings(vocab: Any) -> Listings:
    """Read any form of `vocab`. The result is itself such a form, and the quickest."""
    if isinstance(vocab, Listings):
        return vocab
    if isinstance(vocab, PathLike) or (isinstance(vocab, str) and _names_a_file(vocab)):
        if not Path(vocab).exists():
            raise ValueError(f"vocab is the file name {str(vocab)!r}, and there is no such file")
        vocab = read_vocabulary_file(Path(vocab))
    elif hasattr(vocab, "get_vocab"):
        vocab = vocab.get_vocab()
    elif hasattr(vocab, "id_to_piece"):  # SentencePiece
        vocab = [vocab.id_to_piece(i) for i in range(vocab.get_piece_size())]

    if isinstance(vocab, Mapping) and vocab:
        if isinstance(model := vocab.get("model"), Mapping) and "vocab" in model:
            ids = model["vocab"]  # This is a tokenizer.json.
            if not isinstance(ids, Mapping):  # A unigram model lists each token with its score.
                ids = {token: i for i, (token, _) in enumerate(ids)}
            vocab = {**ids, **{new["content"]: new["id"] for new in vocab.get("added_tokens", ())}}
        elif all(isinstance(value, Mapping) for value in vocab.values()):
            return Listings(_listing(vocab[k], f"The vocabulary {k!r} is used.") for k in vocab)
    return Listings([_listing(vocab)])


def _names_a_file(vocab: str) -> bool:
    """Tell a path from an alphabet, which holds no character twice."""
    repeats = len(set(vocab)) < len(vocab)
    return bool(_FILE_NAME.search(vocab)) or (repeats and isfile(vocab))  # noqa: PTH113


def _listing(vocab: Any, note: str = "") -> Listing:
    if isinstance(vocab, np.ndarray):
        vocab = vocab.tolist()
    if isinstance(vocab, str | list | tuple):
        return _shared(range(len(vocab)), tuple(map(_as_token, vocab)), note)
    if not isinstance(vocab, Mapping):
        raise TypeError(
            f"vocab is a {type(vocab).__name__}; pass a list of tokens, a string of characters, "
            "a token-to-id mapping, a tokenizer, or a file's path"
        )
    # JSON turns ids into text where they are keys, and people sometimes do it to values.
    by_id = all(str(key).isdecimal() and isinstance(value, str) for key, value in vocab.items())
    entries = vocab.items() if by_id else ((i, token) for token, i in vocab.items())
    named = {
        int(i) if str(i).isdecimal() else as_int(i, f"the id of {token!r}"): _as_token(token)
        for i, token in entries
    }
    if len(named) < len(vocab):
        raise ValueError("the vocabulary gives one id to two tokens; give each its own")
    places = tuple(sorted(named))
    return _shared(places, tuple(named[i] for i in places), note)


@lru_cache(maxsize=8)
def _shared(places: Sequence[int], tokens: tuple[str, ...], note: str) -> Listing:
    """Return one object for equal vocabularies, so that their layouts are worked out once."""
    return Listing(dict(zip(places, tokens, strict=True)), note)


def _as_token(token: object) -> str:
    return token.decode() if isinstance(token, bytes) else str(token)
