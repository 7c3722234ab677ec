"""A model's classes: their tokens, the blank, and how words are kept apart."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._util.dtypes import Array
from ..._util.shapes import as_int
from ...ops.ctc_batch import checked_blank

WILDCARD = "*"
WORD_START = "▁"
_DELIMITERS = (" ", "|", "<space>", "<sp>", WORD_START, "")
_SPECIAL = re.compile(r"<.+>|\[.+\]")
_BLANK = re.compile(r"[<\[](blank|blk|ctc_blank|eps|epsilon|b)[>\]]", re.IGNORECASE)
_PAD = re.compile(r"[<\[]pad[>\]]", re.IGNORECASE)
_BLANK_AT_AN_END = ("", "-", "_", "ε", "∅", "<s>")  # As torchaudio, DeepSpeech and fairseq have it.


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A token for every class. A class that the user did not name shows as its number."""

    tokens: tuple[str, ...]
    blank: int
    ids: Mapping[str, int]  # The named tokens, less the blank.

    @cached_property
    def subwords(self) -> bool:
        """Whether tokens carry the mark that starts a word."""
        return any(len(token) > 1 and token.startswith(WORD_START) for token in self.ids)

    @cached_property
    def delimiter(self) -> int | None:
        """The class that stands between words."""
        return (
            None
            if self.subwords
            else next((self.ids[t] for t in _DELIMITERS if t in self.ids), None)
        )

    @cached_property
    def unknown(self) -> int | None:
        """The class that a tokenizer gives to what it cannot spell."""
        return next(
            (i for token, i in self.ids.items() if token.lower() in ("<unk>", "[unk]")), None
        )

    @cached_property
    def pieces(self) -> Mapping[str, int]:
        """The tokens that text is spelled with."""
        return {
            t: i for t, i in self.ids.items() if i != self.delimiter and not _SPECIAL.fullmatch(t)
        }

    @property
    def wildcard(self) -> int:
        """The label, one past the classes, that matches any speech."""
        return len(self.tokens)

    def is_named_blank(self, label: int) -> bool:
        """Whether a class's token says that it is a blank."""
        return any(pattern.fullmatch(self.tokens[label]) for pattern in (_BLANK, _PAD))

    def token(self, label: int) -> str:
        """One label's token."""
        return WILDCARD if label == self.wildcard else self.tokens[label]

    def text(self, labels: Iterable[int]) -> str:
        """What labels spell, with spaces between the words."""
        tokens = (" " if label == self.delimiter else self.token(label) for label in labels)
        return self._joint.join(tokens).replace(WORD_START, " ").strip()

    @cached_property
    def _joint(self) -> str:
        """Letters and subwords run together. Phonemes and bare ids stand apart."""
        return "" if self.has_words or {*map(len, self.pieces)} == {1} else " "

    @property
    def has_words(self) -> bool:
        """Whether labels show where words end."""
        return self.subwords or self.delimiter is not None

    def word_bounds(self, labels: list[int]) -> list[tuple[int, int]]:
        """Each word's first label and the one after its last. Without words, a label is one."""
        bounds: list[tuple[int, int]] = []
        for i, label in enumerate(labels):
            if label == self.delimiter:
                continue
            apart = not self.has_words or self.wildcard in labels[max(i - 1, 0) : i + 1]
            if (
                bounds
                and bounds[-1][1] == i
                and not apart
                and not self.token(label).startswith(WORD_START)
            ):
                bounds[-1] = bounds[-1][0], i + 1
            else:
                bounds.append((i, i + 1))
        return bounds


def _named_classes(vocab: Any, classes: int, blank: int | None) -> dict[int, str]:
    if isinstance(vocab, str) and re.search(r"\w\.(json|txt|vocab)$", vocab):
        raise ValueError(f"vocab is the file name {vocab!r}; pass its content, as from json.load")
    if isinstance(vocab, Mapping):
        # JSON turns ids into text where they are keys, and people sometimes do it to values.
        by_id = all(str(key).isdecimal() and isinstance(value, str) for key, value in vocab.items())
        entries = vocab.items() if by_id else ((i, token) for token, i in vocab.items())
        pairs = [(int(i) if str(i).isdecimal() else i, token) for i, token in entries]
    elif isinstance(vocab, str | list | tuple | np.ndarray):
        # A list that is one short leaves out the blank, wherever that is.
        gap = blank if blank is not None and len(vocab) == classes - 1 else len(vocab)
        pairs = [(i + (i >= gap), token) for i, token in enumerate(vocab)]
    else:
        raise TypeError(
            f"vocab is a {type(vocab).__name__}; "
            "pass a list of tokens, a string of characters, or a token-to-id mapping"
        )
    named = {as_int(i, f"the id of {token!r}"): str(token) for i, token in pairs}
    if len(named) < len(pairs):
        raise ValueError("the vocabulary gives one id to two tokens; give each its own")
    # A tokenizer often has added tokens such as <s>, for which the model has no class.
    named = {i: token for i, token in named.items() if i < classes or not _SPECIAL.fullmatch(token)}
    if not named or min(named) < 0 or max(named) >= classes:
        raise ValueError(
            f"the vocabulary has {len(named)} tokens, with ids up to {max(named, default=0)}, but "
            f"the emissions have {classes} classes; "
            "pass this model's vocabulary, and emissions as (frames, classes)"
        )
    return named


def _find_blank(named: dict[int, str], classes: int, best: Array) -> int:
    left_out = [i for i in range(classes) if i not in named]
    candidates = [
        *(i for i, token in named.items() if _BLANK.fullmatch(token)),
        *(i for i, token in named.items() if _PAD.fullmatch(token)),
        *(left_out if len(left_out) == 1 else []),
        *(i for i in (0, classes - 1) if named.get(i) in _BLANK_AT_AN_END),
    ]
    if not candidates and left_out:
        raise ValueError(
            f"the vocabulary names {len(named)} of the {classes} classes and has no blank token; "
            "check that it is this model's and has not lost a token such as the space, or name "
            "the blank"
        )
    # Some models have a pad token and another blank. Then the emissions tell which is in use.
    share = np.bincount(best, minlength=classes) / max(best.size, 1)
    first, busiest = [*candidates, 0][0], max(candidates, key=share.__getitem__, default=0)
    return busiest if share[first] < 0.01 and share[busiest] > 0.1 else first


def read_vocabulary(vocab: Any, classes: int, blank: int | None, best: Array) -> Vocabulary:
    """A vocabulary as users give it, or none. `best` is each frame's likeliest class."""
    if blank is not None:
        blank = checked_blank(blank, classes)
    named = {} if vocab is None else _named_classes(vocab, classes, blank)
    if 0 < len(named) < classes - 8 and best.size - len(named) in (0, 1):
        raise ValueError(
            f"the emissions have {best.size} frames of {classes} classes, and the vocabulary has "
            f"{len(named)} tokens; transpose them to (frames, classes)"
        )
    if blank is None:
        blank = 0 if vocab is None else _find_blank(named, classes, best)
    tokens = tuple(
        named.get(i, "<blank>" if i == blank else str(i) if vocab is None else f"<{i}>")
        for i in range(classes)
    )
    return Vocabulary(
        tokens, blank, {token: i for i, token in reversed(named.items()) if i != blank}
    )
