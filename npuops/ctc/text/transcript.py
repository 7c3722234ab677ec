"""A transcript, given as text, tokens or ids, as labels and words."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from ..._util.dtypes import INT64, Array
from ...ops.ctc_batch import as_labels, whole_numbers
from ..decode import collapse, shortfall
from .spelling import Spelled, Speller
from .vocabulary import WILDCARD, WORD_START, Vocabulary

_SINGLE_QUOTED = re.compile(r"(?<!\w)‘([^‘]*?)’(?!\w)")


@dataclass(frozen=True, slots=True)
class Word:
    """A word as the user spelled it: where it starts in the text, and its range of labels."""

    text: str
    offset: int
    first: int
    last: int  # Exclusive.


@dataclass(frozen=True, eq=False)
class Transcript:
    """The labels to align, and how they came about."""

    text: str
    labels: Array
    words: tuple[Word, ...]
    set_aside: tuple[str, ...] = ()  # Punctuation that the vocabulary lacks.
    notes: tuple[str, ...] = ()


def read_transcript(transcript: Any, vocabulary: Vocabulary, best: Array) -> Transcript:
    """Text is fitted to the model, whose likeliest classes are `best`. Labels stay as given."""
    if isinstance(transcript, str):
        return _from_text(transcript, vocabulary, best)
    given = as_labels(transcript)
    if given.ndim == 2 and len(given) == 1:
        given = given[0]
    if given.ndim != 1:
        raise ValueError(
            f"the transcript has shape {given.shape}; pass text, or one list of tokens or ids"
        )
    if given.dtype.kind == "U":
        return from_labels(token_labels(given.tolist(), vocabulary), vocabulary)
    labels, classes = whole_numbers(given, "the transcript"), len(vocabulary.tokens)
    if (
        wrong := np.flatnonzero((labels < 0) | (labels >= classes) | (labels == vocabulary.blank))
    ).size:
        raise ValueError(
            f"label {wrong[0]} of the transcript is {labels[wrong[0]]}; use classes from 0 to "
            f"{classes - 1} other than the blank, {vocabulary.blank}, and no padding"
        )
    return from_labels(labels.tolist(), vocabulary)


def token_labels(tokens: list[str], vocabulary: Vocabulary) -> list[int]:
    """The ids of some tokens."""
    ids = {WILDCARD: vocabulary.wildcard, **vocabulary.ids}
    if unknown := [token for token in dict.fromkeys(tokens) if token not in ids]:
        raise ValueError(
            f"the vocabulary has no label for {_quoted(unknown)}; "
            "pass the model's tokens and vocab, or join words into one string"
        )
    return [ids[token] for token in tokens]


def from_labels(labels: list[int], vocabulary: Vocabulary) -> Transcript:
    """The transcript that labels spell."""
    words, offset = [], 0
    for first, last in vocabulary.word_bounds(labels):
        if text := vocabulary.text(labels[first:last]):
            words.append(Word(text, offset, first, last))
            offset += len(text) + 1
    return Transcript(" ".join(word.text for word in words), np.array(labels, INT64), tuple(words))


def _quoted(items: list[str]) -> str:
    return ", ".join(map(repr, items[:30])) + ", ..." * (len(items) > 30)


def _from_text(text: str, vocabulary: Vocabulary, best: Array) -> Transcript:
    if not vocabulary.ids:
        raise ValueError(
            "the transcript is text, but there is no vocabulary; pass vocab, or pass ids"
        )
    heard = collapse(best, vocabulary.blank)
    cuts = from_labels(heard, vocabulary).words if vocabulary.subwords else ()
    spell = cache(Speller(vocabulary, {w.text: tuple(heard[w.first : w.last]) for w in cuts}).spell)
    # Paired single quotes are not apostrophes. As double quotes they are set aside.
    plain = text if '"' in vocabulary.ids else _SINGLE_QUOTED.sub(r'"\1"', text)
    gaps = re.escape(WORD_START + "|" * ("|" not in vocabulary.pieces))
    star = "" if WILDCARD in vocabulary.ids else re.escape(WILDCARD)
    pattern = f"{star}+|" * bool(star) + rf"[^\s\ufeff{gaps}{star}]+"

    labels: list[int] = []
    words, set_aside, missing = [], "", dict[str, str]()
    for match in re.finditer(pattern, plain):
        typed = text[match.start() : match.end()]
        spelled = (
            Spelled((vocabulary.wildcard,)) if star and typed[0] == WILDCARD else spell(match[0])
        )
        set_aside += "".join(
            t for t, p in zip(typed, match[0], strict=True) if p in spelled.set_aside
        )
        missing = dict.fromkeys(spelled.missing, typed) | missing if spelled.missing else missing
        if not spelled.labels:
            continue
        # A wildcard also absorbs the delimiter after it.
        if labels and labels[-1] != vocabulary.wildcard and vocabulary.delimiter is not None:
            labels.append(vocabulary.delimiter)
        words.append(Word(typed, match.start(), len(labels), len(labels) + len(spelled.labels)))
        labels += spelled.labels
    if missing:
        raise ValueError(
            f"the vocabulary lacks {_quoted(sorted(missing))} (in "
            f"{_quoted(sorted(set(missing.values())))}); "
            "spell numbers out, respell those words, or put * in their place"
        )
    notes = (
        "The text was cut into subwords here; pass ids or tokens for the tokenizer's own cut.",
    )
    result = Transcript(
        text,
        np.array(labels, INT64),
        tuple(words),
        tuple(dict.fromkeys(set_aside)),
        notes * vocabulary.subwords,
    )
    return _with_outer_delimiters(result, vocabulary, heard, len(best))


def _with_outer_delimiters(
    transcript: Transcript, vocabulary: Vocabulary, heard: list[int], frames: int
) -> Transcript:
    """Some models emit a delimiter before the first word or after the last. No text shows it."""
    delimiter, labels = vocabulary.delimiter, transcript.labels
    if delimiter is None or not labels.size:
        return transcript
    typed = transcript.text.strip() if vocabulary.token(delimiter) == "|" else ""
    lead = labels[0] != vocabulary.wildcard and (heard[:1] == [delimiter] or typed.startswith("|"))
    final = labels[-1] != vocabulary.wildcard and (heard[-1:] == [delimiter] or typed.endswith("|"))
    longer = np.pad(labels, (int(lead), int(final)), constant_values=delimiter)
    if not (lead or final) or shortfall(longer, frames):
        return transcript
    which = " and a ".join(["leading"] * bool(lead) + ["final"] * bool(final))
    return replace(
        transcript,
        labels=longer,
        words=tuple(Word(w.text, w.offset, w.first + 1, w.last + 1) for w in transcript.words)
        if lead
        else transcript.words,
        notes=(*transcript.notes, f"A {which} word delimiter is used, as the model emits it."),
    )
