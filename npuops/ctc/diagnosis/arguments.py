"""Read the arguments of ctc_loss as far as they can be read, and cut the targets into items."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ..._util.arrays import as_array
from ..._util.dtypes import Array
from ...ops.ctc_batch import as_labels, whole_numbers
from ..emissions import as_scores
from ..text.transcript import read_transcript
from ..text.vocabulary import Vocabulary, read_vocabulary
from .case import Item
from .findings import Finding


class UnreadableError(Exception):
    """The arguments are too broken to go on. It carries the finding that says why."""

    def __init__(self, code: str, message: str, fix: str) -> None:
        self.finding = Finding(code, message, fix)


@dataclass(frozen=True, eq=False)
class Arguments:
    """Scores in a layout that is yet to be checked, and each item's labels."""

    scores: Array
    rows: list[Array]
    frames: Array | None
    blank: int
    findings: list[Finding]

    def items(self, scores: Array) -> tuple[Item, ...]:
        """The items of (T, N, C) scores. Lengths are clamped here, and checked later."""
        frames = np.full(len(self.rows), len(scores)) if self.frames is None else self.frames
        lengths = frames.clip(0, len(scores)).tolist()
        return tuple(Item(scores[:, n], lengths[n], row) for n, row in enumerate(self.rows))


def read_arguments(
    log_probs: Any, targets: Any, input_lengths: Any, target_lengths: Any, blank: Any, vocab: Any
) -> Arguments:
    """The arguments of `diagnose`, or UnreadableError."""
    scores = _scores(log_probs)
    frames = _lengths(input_lengths, "input_lengths")
    counts = _lengths(target_lengths, "target_lengths")
    if blank is None:
        blank = vocabulary_for(vocab, scores.shape[-1], scores.argmax(-1).ravel()).blank
    blank = _as_blank(blank)
    if vocab is not None and _is_text(targets):
        targets = _spell([targets] if isinstance(targets, str) else targets, scores, vocab)
    rows, findings = _rows(targets, counts, blank)
    if frames is not None and len(frames) != len(rows):
        message = f"There are {len(frames)} input_lengths for {len(rows)} targets."
        raise UnreadableError("lengths", message, "Give two lengths per item.")
    if findings and frames is not None and counts is not None and (counts > frames).all():
        swapped_rows, others = _rows(targets, frames, blank)
        if not others:
            message = "input_lengths and target_lengths are swapped: each fits the other's array."
            rows, frames = swapped_rows, counts
            findings = [Finding("lengths", message, "Pass the frames first.")]
    return Arguments(scores, rows, frames, blank, findings)


def vocabulary_for(vocab: Any, classes: int, best: Array) -> Vocabulary:
    """The vocabulary with the blank that it names, or UnreadableError."""
    try:
        return read_vocabulary(vocab, classes, None, best)
    except (TypeError, ValueError) as error:
        message = f"The vocabulary does not suit log_probs: {error}."
        raise UnreadableError("unknown-tokens", message, "Pass this model's vocabulary.") from None


def _scores(log_probs: Any) -> Array:
    fix = "Pass real numbers as (T, N, C), or as (T, C) for one item."
    try:
        scores = as_scores(log_probs)
    except (TypeError, ValueError) as error:
        raise UnreadableError("layout", f"log_probs cannot be read: {error}.", fix) from None
    if scores.ndim not in (2, 3) or not scores.size:
        raise UnreadableError("layout", f"log_probs has shape {scores.shape}.", fix)
    return scores


def _lengths(lengths: Any, name: str) -> Array | None:
    try:
        return None if lengths is None else whole_numbers(as_array(lengths).ravel(), name)
    except (TypeError, ValueError) as error:
        fix = "Pass counts of frames and labels, not shares or masks."
        raise UnreadableError("lengths", f"{error}.", fix) from None


def _as_blank(blank: Any) -> int:
    """Anything but an integer is no class, which the check of the blank then reports."""
    value = blank.item() if getattr(blank, "shape", None) == () else blank
    return int(value) if isinstance(value, Integral) and abs(int(value)) < 2**31 else -1


def _is_text(targets: Any) -> bool:
    parts = targets if isinstance(targets, list | tuple) else [targets]
    return len(parts) > 0 and all(isinstance(part, str) for part in parts)


def _spell(texts: Any, scores: Array, vocab: Any) -> list[Array]:
    best = scores.argmax(-1).reshape(len(scores), -1)
    vocabulary = vocabulary_for(vocab, scores.shape[-1], best.ravel())
    columns = best.T if best.shape[1] == len(texts) else best
    if len(columns) != len(texts) or scores.ndim == 2:  # Then these are one item's text or tokens.
        texts, columns = texts if len(texts) == 1 else [texts], best.reshape(1, -1)
    try:
        pairs = zip(texts, columns, strict=True)
        return [read_transcript(text, vocabulary, column).labels for text, column in pairs]
    except ValueError as error:
        message = f"The text cannot be spelled: {error}."
        raise UnreadableError("unknown-tokens", message, "Respell the text.") from None


def _rows(targets: Any, counts: Array | None, blank: int) -> tuple[list[Array], list[Finding]]:
    """Each item's labels, from padded, ragged or concatenated targets."""
    try:
        ragged = isinstance(targets, list | tuple) and len(targets) > 0 and np.ndim(targets[0]) == 1
        table: Any = [as_labels(row) for row in targets] if ragged else as_labels(targets)
        if not ragged and table.ndim not in (1, 2):
            message = f"targets has shape {table.shape}."
            raise UnreadableError("layout", message, "Pass label ids as (N, S), or in one row.")
        flat = not ragged and table.ndim == 1
        rows = [table] if flat else list(table)
        findings: list[Finding] = []
        if counts is None:
            rows = _unpadded(rows, blank)
        elif flat and len(counts) != 1:
            rows = _split(table, counts)
        else:
            rows, findings = _cut(rows, counts, blank, exact=flat)
        return [whole_numbers(row, "targets") for row in rows], findings
    except (TypeError, ValueError, IndexError) as error:
        message = f"The targets are not label ids: {error}."
        raise UnreadableError(
            "label-out-of-range", message, "Pass ids, or text and vocab."
        ) from None


def _before_padding(row: Array, blank: int) -> int:
    return len(np.trim_zeros((row >= 0) & (row != blank), "b"))


def _unpadded(rows: list[Array], blank: int) -> list[Array]:
    """Without lengths, short rows are taken to be padded, if the longest is not."""
    cut = [row[: _before_padding(row, blank)] for row in rows]
    return cut if any(len(a) == len(b) for a, b in zip(cut, rows, strict=True)) else rows


def _split(labels: Array, counts: Array) -> list[Array]:
    if counts.sum() != len(labels) or counts.min(initial=0) < 0:
        message = f"target_lengths add up to {counts.sum()}, but there are {len(labels)} labels."
        raise UnreadableError("lengths", message, "Concatenate the labels without padding.")
    return np.split(labels, counts.cumsum()[:-1])


def _cut(
    rows: list[Array], counts: Array, blank: int, exact: bool
) -> tuple[list[Array], list[Finding]]:
    """Padded rows, cut to their lengths. With `exact`, no label may be left over."""
    findings, widths = [], {len(row) for row in rows}
    if len(rows) != len(counts) and widths == {len(counts)} and counts.max(initial=0) <= len(rows):
        message = f"targets is (S, N) = {np.shape(rows)}."
        findings.append(Finding("layout", message, "Transpose it to (N, S)."))
        rows = list(np.transpose(rows))
    if len(rows) != len(counts):
        message = f"There are {len(counts)} target_lengths for {len(rows)} targets."
        raise UnreadableError("lengths", message, "Give one length per item.")
    for number, (row, count) in enumerate(zip(rows, counts.tolist(), strict=True)):
        if not 0 <= count <= len(row) or (exact and count < _before_padding(row, blank)):
            count = _before_padding(row, blank)
            message = f"The target length is {counts[number]}, but the row holds {count} labels."
            findings.append(Finding("lengths", message, "Count the labels before padding.", number))
        rows[number] = row[:count]
    return rows, findings
