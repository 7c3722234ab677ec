"""A vocabulary as users hand it over: a list, a string, a mapping, a tokenizer or a file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
        """The id of each token."""


@dataclass(frozen=True)
class Listing:
    """Tokens by their place in the user's vocabulary, which need not be their class."""

    places: tuple[int, ...]
    tokens: tuple[str, ...]
    language: str | None = None  # Its key, in a file with a vocabulary for each language.


@dataclass(frozen=True)
class Listings:
    """A vocabulary that has been read once. It holds one listing, or one for each language."""

    choices: tuple[Listing, ...]


Vocab = Sequence[str] | Mapping[Any, Any] | Array | Tokenizer | PathLike[str] | Listings


def read_listings(vocab: Any) -> Listings:
    """Read any form of `vocab`. What this returns is itself such a form."""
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
            vocab = _from_tokenizer_json(vocab)
        elif all(isinstance(value, Mapping) for value in vocab.values()):
            return Listings(tuple(_listing(value, key) for key, value in vocab.items()))
    return Listings((_listing(vocab),))


def _names_a_file(vocab: str) -> bool:
    """An alphabet holds no character twice, which nearly every path does."""
    repeats = len(set(vocab)) < len(vocab)
    return bool(_FILE_NAME.search(vocab)) or (repeats and isfile(vocab))  # noqa: PTH113


def _from_tokenizer_json(content: Mapping[str, Any]) -> dict[str, int]:
    ids = content["model"]["vocab"]
    if not isinstance(ids, Mapping):  # A unigram model lists each token with its score.
        ids = {token: i for i, (token, _) in enumerate(ids)}
    return {**ids, **{added["content"]: added["id"] for added in content.get("added_tokens", ())}}


def _listing(vocab: Any, language: str | None = None) -> Listing:
    if isinstance(vocab, np.ndarray):
        vocab = vocab.tolist()
    if isinstance(vocab, str | list | tuple):
        return Listing(tuple(range(len(vocab))), tuple(map(_as_token, vocab)), language)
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
    return Listing(places, tuple(named[i] for i in places), language)


def _as_token(token: object) -> str:
    return token.decode() if isinstance(token, bytes) else str(token)
