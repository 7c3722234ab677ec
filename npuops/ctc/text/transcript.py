"""A transcript, given as text, tokens or ids, as labels and words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._util.batches import as_labels
from ..._util.dtypes import INT64, Array
from ...ops.ctc_batch import whole_numbers
from ..decode import collapse, shortfall
from .pieces import with_labels
from .script import is_unspaced
from .spelling import OPEN_ROLES, Part, Speller
from .typed import Stretch, typed_one_by_one, words_and_parts
from .vocabulary import WILDCARD, Unit, Vocabulary, joined

_MOST_QUOTED = 30


@dataclass(frozen=True, eq=False)
class Transcript:
    """The labels to align, and how they came about."""

    text: str
    vocabulary: Vocabulary
    labels: Array
    parts: Sequence[Part]
    ranges: Array  # Each part's first label and the one after its last, (parts, 2).
    words: Array  # Each written word's start and end in the text, (words, 2).
    heard: Sequence[Unit]  # The model's own reading, to which the text was fitted.
    one_case: bool = False  # Whether that reading says nothing about capitals.
    set_aside: tuple[str, ...] = ()  # Punctuation that the vocabulary lacks.
    notes: tuple[str, ...] = ()

    @cached_property
    def written(self) -> list[int]:
        """The numbers of the parts that are in the text."""
        return [i for i, part in enumerate(self.parts) if part.role != "untranscribed"]

    @cached_property
    def word_parts(self) -> Array:
        """Each word's first part and the one after its last, among the written ones."""
        return _parts_within(self.words, [self.parts[i] for i in self.written])

    def word_at(self, offset: int) -> int:
        """The number of the word that holds a character of the text, or else of the next word."""
        return int(self.words[:, 1].searchsorted(offset, "right"))

    def with_parts(self, parts: Sequence[Part], frames: int, ends: Sequence[int]) -> "Transcript":
        """With other parts. `ends` holds the first and the last label that the model emits."""
        labels, ranges = assembled(parts, self.vocabulary)
        delimiter, notes = (
            self.vocabulary.delimiter,
            [n for n in self.notes if "delimiter" not in n],
        )
        if delimiter is not None and labels:
            # No text shows a delimiter at either end, yet some models emit one there.
            typed = self.text.strip() if self.vocabulary.token(delimiter) == "|" else ""
            absorbing = [
                part.role in ("wildcard", "untranscribed") for part in parts if part.spoken
            ]
            lead = (delimiter in ends[:1] or typed.startswith("|")) and not absorbing[0]
            final = (delimiter in ends[-1:] or typed.endswith("|")) and not absorbing[-1]
            longer = [*([delimiter] if lead else []), *labels, *([delimiter] if final else [])]
            if (lead or final) and not shortfall(np.array(longer), frames):
                labels, ranges = longer, ranges + int(lead)
                which = "leading and a final" if lead and final else "leading" if lead else "final"
                notes.append(f"A {which} word delimiter is used, as the model emits it.")
        return replace(
            self, labels=np.array(labels, INT64), parts=parts, ranges=ranges, notes=tuple(notes)
        )


def assembled(parts: Sequence[Part], vocabulary: Vocabulary) -> tuple[list[int], Array]:
    """The labels of some parts, with delimiters between them, and each part's range of those.

    Wildcards in a row are one label, and an unread part has none.
    """
    delimiter = None if vocabulary.one_by_one == "bars" else vocabulary.delimiter
    labels: list[int] = []
    edges: list[int] = []
    first, previous = 0, None
    for _, _, _, role, own, delimited, spoken in parts:
        if not spoken:
            edges += len(labels), len(labels)
            continue
        if own and not (role in OPEN_ROLES and previous in OPEN_ROLES):
            # A typed * also absorbs the delimiter after it, and so may stand for no speech.
            if delimited and delimiter is not None and previous not in (None, "wildcard"):
                labels.append(delimiter)
            first = len(labels)
            labels += own
        edges += first, len(labels)
        previous = role
    return labels, np.array(edges, INT64).reshape(-1, 2)


def spelled_labels(parts: Sequence[Part], vocabulary: Vocabulary) -> list[int]:
    """The labels of some parts, less the wildcards."""
    return [label for label in assembled(parts, vocabulary)[0] if label != vocabulary.wildcard]


def read_transcript(
    transcript: Any, vocabulary: Vocabulary, best: Array, spoken: Mapping[str, str] | None = None
) -> Transcript:
    """Text is fitted to the model, whose likeliest classes are `best`. Labels stay as given."""
    heard = collapse(best, vocabulary.blank)
    given = as_text_or_row(transcript)
    if isinstance(given, str):
        return _from_text(given, vocabulary, heard, len(best), {} if spoken is None else spoken)
    if given and isinstance(given[0], str):
        return _from_labels(_token_labels(given, vocabulary, heard), vocabulary, heard)
    labels, classes = np.array(given, INT64), len(vocabulary.tokens)
    wrong = np.flatnonzero((labels < 0) | (labels >= classes) | (labels == vocabulary.blank))
    if wrong.size:
        raise ValueError(
            f"label {wrong[0]} of the transcript is {labels[wrong[0]]}; use classes from 0 to "
            f"{classes - 1} other than the blank, {vocabulary.blank}, and no padding"
        )
    return _from_labels(given, vocabulary, heard)


def labels_for_loss(
    transcript: Any, vocabulary: Vocabulary, best: Array, ignore: Iterable[str] | None = None
) -> Array:
    """A transcript's labels for the loss itself, which knows no wildcard."""
    read = read_transcript(transcript, vocabulary, best, dict.fromkeys(ignore or (), ""))
    if open_parts := [part.key for part in read.parts if part.role in OPEN_ROLES]:
        raise ValueError(
            f"the vocabulary cannot spell {_quoted(open_parts)}, and the loss has no wildcard; "
            "write such words as they are said"
        )
    return read.labels


def as_text_or_row(transcript: Any) -> str | list[Any]:
    """A transcript as text, a list of tokens or a list of ids."""
    if isinstance(transcript, bytes):
        return transcript.decode()
    if isinstance(transcript, str):
        return str(transcript)
    given = as_labels(transcript)
    if given.ndim == 0 and given.dtype.kind in "US":
        return as_text_or_row(given.item())
    if given.ndim == 2 and len(given) == 1:
        given = given[0]
    if given.ndim != 1:
        raise ValueError(
            f"the transcript has shape {given.shape}; pass text, or one list of tokens or ids"
        )
    return (given if given.dtype.kind == "U" else whole_numbers(given, "the transcript")).tolist()


def _quoted(items: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(items))
    more = ", ..." if len(distinct) > _MOST_QUOTED else ""
    return ", ".join(repr(item[:40]) for item in distinct[:_MOST_QUOTED]) + more


def _token_labels(tokens: list[str], vocabulary: Vocabulary, heard: list[int]) -> list[int]:
    ids = {WILDCARD: vocabulary.wildcard, **vocabulary.ids}
    if vocabulary.ids.get(WILDCARD) not in heard and not vocabulary.writes_stars:
        ids[WILDCARD] = vocabulary.wildcard
    if unknown := [token for token in tokens if token not in ids]:
        raise ValueError(
            f"the vocabulary has no label for {_quoted(unknown)}; "
            "pass the model's tokens and vocab, or join words into one string"
        )
    return [ids[token] for token in tokens]


def _from_labels(labels: list[int], vocabulary: Vocabulary, heard: list[int]) -> Transcript:
    """The transcript that labels spell. Phonemes, and letters without a delimiter, stand apart."""
    if vocabulary.ids and not vocabulary.subwords:
        tokens = [vocabulary.token(label) for label in labels if label != vocabulary.delimiter]
        long = sum(token.isascii() and token[1:].isalnum() for token in tokens)
        undelimited = vocabulary.delimiter is None and not any(map(is_unspaced, tokens))
        if long > len(tokens) / 4 or undelimited:
            barred = vocabulary.delimiter in labels
            vocabulary = replace(vocabulary, one_by_one="bars" if barred else "spaces")
    elif not vocabulary.ids:
        vocabulary = replace(vocabulary, one_by_one="spaces")
    units = vocabulary.units(labels)
    parts: list[Part] = []
    end = 0
    for unit in units:
        start = end + (unit.spaced and bool(parts))
        end, own = start + len(unit.text), tuple(labels[unit.first : unit.last])
        role: Any = "wildcard" if vocabulary.wildcard in own else "spelled"
        parts.append(Part(start, end, unit.text, role, own, unit.spaced))
    words: list[Stretch] = []
    for before, part in zip([None, *parts], parts, strict=False):
        if vocabulary.one_by_one != "bars":
            words.append((part.start, part.end))
        elif part.key != "|":
            start = words.pop()[0] if before and before.key != "|" else part.start
            words.append((start, part.end))
    ranges = np.array([(unit.first, unit.last) for unit in units], INT64).reshape(-1, 2)
    return Transcript(
        joined(units),
        vocabulary,
        np.array(labels, INT64),
        parts,
        ranges,
        np.array(words, INT64).reshape(-1, 2),
        vocabulary.units(heard),
    )


def _from_text(
    text: str, vocabulary: Vocabulary, heard: list[int], frames: int, spoken: Mapping[str, str]
) -> Transcript:
    if not vocabulary.ids:
        raise ValueError(
            "the transcript is text, but there is no vocabulary; pass vocab, or pass ids"
        )
    if typed_one_by_one(text, vocabulary):
        barred = "|" in text.strip("| \r\n") and vocabulary.delimiter is not None
        vocabulary = replace(vocabulary, one_by_one="bars" if barred else "spaces")
    units = vocabulary.units(heard)
    speller = Speller(vocabulary, units)
    stretches, parts = words_and_parts(text, speller, spoken)
    parts = with_labels(parts, vocabulary, units, heard)
    _require_spellable(parts, list(speller.missing))

    words = np.array(stretches, INT64).reshape(-1, 2)
    first, last = _parts_within(words, parts).T
    notes = []
    if speller.simplified:
        notes.append(
            "Read without their marks, as the vocabulary lacks them: "
            f"{_quoted(list(speller.simplified))}."
        )
    if vocabulary.subwords:
        notes.append(
            "The text was cut into subwords here; pass ids or tokens for the tokenizer's own cut."
        )
    empty = np.zeros((0, 2), INT64)
    unlabelled = Transcript(
        text,
        vocabulary,
        empty[:, 0],
        (),
        empty,
        words[first < last],
        units,
        speller.one_case,
        tuple(speller.set_aside),
        tuple(notes),
    )
    return unlabelled.with_parts(parts, frames, heard[:1] + heard[-1:])


def _parts_within(words: Array, parts: Sequence[Part]) -> Array:
    starts = np.array([part.start for part in parts], INT64)
    ends = np.array([part.end for part in parts], INT64)
    first, last = ends.searchsorted(words[:, 0], "right"), starts.searchsorted(words[:, 1])
    return np.column_stack([first, last])


def _require_spellable(parts: Sequence[Part], missing: list[str]) -> None:
    """A few words may lie outside the vocabulary. If most do, it is the wrong vocabulary."""
    lacking = [part.key for part in parts if part.role == "unchecked"]
    if 2 * len(lacking) <= len(parts):
        return
    if 2 * len("".join(lacking)) > sum(len(part.key) for part in parts):
        raise ValueError(
            f"the vocabulary lacks {_quoted(sorted(missing) or lacking)} (in "
            f"{_quoted(lacking)}), and so most of the text; pass this model's vocabulary, "
            "or write the words as they are said"
        )
