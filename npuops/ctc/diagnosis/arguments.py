"""Read the arguments of ctc_loss as far as they can be read, and cut the targets into items."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from ..._util.arrays import as_array
from ..._util.batches import (
    as_labels,
    is_listed,
    item_scores,
    padded,
    target_rows,
    unpadded_length,
)
from ..._util.dtypes import INT64, Array
from ...ops.ctc_batch import whole_numbers
from ..emissions import as_scores
from ..text.layouts import read_vocabulary
from ..text.listings import Listings, read_listings
from ..text.transcript import labels_for_loss
from ..text.vocabulary import Vocabulary
from .case import Item
from .findings import Finding

_PASS_SCORES = "Pass real numbers as (T, N, C), as (T, C) for one item, or as a list of those."


class UnreadableError(Exception):
    """The arguments are too broken to go on. It carries the finding that says why."""

    def __init__(self, code: str, message: str, fix: str) -> None:
        self.finding = Finding(code, message, fix)


@dataclass(frozen=True, eq=False)
class Arguments:
    """Scores in a layout that is yet to be checked, and each item's labels."""

    scores: Array
    dtype: str  # As it was given.
    listed: bool  # Whether each item came as an array of its own, which settles the layout.
    rows: list[Array]
    frames: Array | None
    blank: int
    findings: list[Finding]
    lost: frozenset[int] = frozenset()  # The items that could not be read.
    vocab: Listings | None = None
    text: str = ""  # All the targets, if they came as text.

    def items(self, scores: Array) -> tuple[Item, ...]:
        """The items of (T, N, C) scores. Lengths are clamped here, and checked later."""
        frames = np.full(len(self.rows), len(scores)) if self.frames is None else self.frames
        lengths = frames.clip(0, len(scores)).tolist()
        return tuple(
            Item(scores[:, n], lengths[n], row, n in self.lost) for n, row in enumerate(self.rows)
        )

    def vocabulary(self, classes: int, best: Array, blank: int | None = None) -> Vocabulary:
        """The vocabulary as the emissions bear it out, or UnreadableError."""
        evidence = self.text or [label for row in self.rows for label in row.tolist()]
        try:
            return read_vocabulary(
                self.vocab, classes, blank, best, evidence, likely_blank=self.blank
            )
        except ValueError as error:
            raise _unsuited(error) from None

    def with_finding(self, finding: Finding, lost: bool = False) -> "Arguments":
        """With one more finding, which may leave nothing to examine of its item."""
        gone = {finding.item or 0} if lost else set()
        return replace(self, findings=[*self.findings, finding], lost=self.lost | gone)


def read_arguments(
    log_probs: Any, targets: Any, input_lengths: Any, target_lengths: Any, blank: Any, vocab: Any
) -> Arguments:
    """The arguments of `diagnose`, or UnreadableError."""
    frames = _lengths(input_lengths, "input_lengths")
    counts = _lengths(target_lengths, "target_lengths")
    rows, in_one_row = _rows(targets, counts, batched=True)
    call = _scores(log_probs, len(rows), frames, blank)
    if call.scores.ndim == 2:
        rows, in_one_row = _rows(targets, counts, batched=False)
    if vocab is not None:
        try:
            call = replace(call, vocab=read_listings(vocab))
        except (OSError, TypeError, ValueError) as error:
            call = call.with_finding(_unsuited(error).finding)
    call = _with_labels(call, rows, guess_blank=blank is None)

    if call.frames is not None and len(call.frames) != len(rows) and counts is None:
        raise _miscounted(len(call.frames), "input_lengths", len(rows))
    cut = _cut(call, None if call.text else counts, in_one_row)
    if cut.frames is not None and len(cut.frames) != len(cut.rows):
        raise _miscounted(len(cut.frames), "input_lengths", len(cut.rows))
    miscut = len(cut.findings) > len(call.findings)
    if miscut and frames is not None and counts is not None and (counts > frames).all():
        swapped = _cut(replace(call, frames=counts), frames, in_one_row)
        if swapped.findings == call.findings:
            message = "input_lengths and target_lengths are swapped: each fits the other's array."
            return swapped.with_finding(Finding("lengths", message, "Pass the frames first."))
    return cut


def _unsuited(error: Exception) -> UnreadableError:
    message = f"The vocabulary does not suit log_probs: {error}."
    return UnreadableError("unknown-tokens", message, "Pass this model's vocabulary.")


def _miscounted(count: int, name: str, targets: int) -> UnreadableError:
    message = f"There are {count} {name} for {targets} targets."
    return UnreadableError("lengths", message, "Give one length per item.")


def _lengths(lengths: Any, name: str) -> Array | None:
    try:
        return None if lengths is None else whole_numbers(as_array(lengths).ravel(), name)
    except (TypeError, ValueError) as error:
        fix = "Pass counts of frames and labels, not shares or masks."
        raise UnreadableError("lengths", f"{error}.", fix) from None


def _rows(targets: Any, counts: Array | None, batched: bool) -> tuple[list[Any], bool]:
    try:
        return target_rows(targets, counts, batched)
    except (TypeError, ValueError) as error:
        code = "lengths" if "target_lengths" in str(error) else "layout"
        fix = "Pass label ids as (N, S), or in one row without padding."
        raise UnreadableError(code, f"The targets cannot be read: {error}.", fix) from None


def _scores(log_probs: Any, items: int, frames: Array | None, blank: Any) -> Arguments:
    """The arguments, but for the targets. Items that came as a list are padded here."""
    call = Arguments(np.zeros(0), "", is_listed(log_probs, items), [], frames, _as_blank(blank), [])
    if not call.listed:
        try:
            given = as_array(log_probs)
            scores = as_scores(given)
        except (TypeError, ValueError) as error:
            message = f"log_probs cannot be read: {error}."
            raise UnreadableError("layout", message, _PASS_SCORES) from None
        if scores.ndim not in (2, 3) or not scores.size:
            raise UnreadableError("layout", f"log_probs has shape {scores.shape}.", _PASS_SCORES)
        return replace(call, scores=scores, dtype=given.dtype.name)

    read: dict[int, Array] = {}
    for number, item in enumerate(log_probs):
        try:
            read[number], dtype = as_scores(given := item_scores(item)), given.dtype.name
        except (TypeError, ValueError) as error:
            finding = Finding("layout", f"It cannot be read: {error}.", _PASS_SCORES, number)
            call = call.with_finding(finding, lost=True)
    if not read:
        raise UnreadableError("layout", call.findings[0].message, _PASS_SCORES)
    classes = int(np.bincount([scores.shape[1] for scores in read.values()]).argmax())
    for number in [n for n, scores in read.items() if scores.shape[1] != classes]:
        message = f"It has shape {read.pop(number).shape}, and the others have {classes} classes."
        call = call.with_finding(Finding("layout", message, _PASS_SCORES, number), lost=True)
    whole = [read.get(n, np.zeros((0, classes), "float32")) for n in range(len(log_probs))]
    if len(whole) != items:
        message = f"log_probs is a list of {len(whole)} items, but there are {items} targets."
        raise UnreadableError("layout", message, "Give one target per item.")
    own = np.array([len(scores) for scores in whole])
    if frames is not None and frames.shape == own.shape:
        frames = np.where(own, frames, 0)
    return replace(
        call, scores=padded(whole), dtype=dtype, frames=own if frames is None else frames
    )


def _as_blank(blank: Any) -> int:
    """Anything but an integer is no class, which the check of the blank then reports."""
    value = blank.item() if getattr(blank, "shape", None) == () else blank
    return int(value) if isinstance(value, Integral) and abs(int(value)) < 2**31 else -1


def _with_labels(call: Arguments, rows: list[Any], guess_blank: bool) -> Arguments:
    """Each row as int64 labels, padding included. A row that cannot be read loses its item."""
    given: list[Any] = []
    for number, row in enumerate(rows):
        try:
            labels: Any = row if isinstance(row, str) else as_labels(row)
            if not isinstance(labels, str) and labels.ndim != 1:
                raise ValueError(f"a row has shape {labels.shape}")
            written = isinstance(labels, str) or labels.dtype.kind == "U"
            if written and call.vocab is None:
                raise ValueError("they are text, and there is no vocabulary to spell it")
            given.append(labels if written else whole_numbers(labels, "targets"))
        except (TypeError, ValueError) as error:
            message, fix = (
                f"The targets are not label ids: {error}.",
                "Pass ids, or text and vocab.",
            )
            if len(rows) == 1:
                raise UnreadableError("label-out-of-range", message, fix) from None
            call = call.with_finding(Finding("label-out-of-range", message, fix, number), lost=True)
            given.append(np.zeros(0, INT64))
    written_rows = [
        n for n, row in enumerate(given) if isinstance(row, str) or row.dtype.kind == "U"
    ]
    text = " ".join(
        given[n] if isinstance(given[n], str) else "".join(given[n]) for n in written_rows
    )
    ids = [np.zeros(0, INT64) if n in written_rows else row for n, row in enumerate(given)]
    call = replace(call, rows=ids, text=text + " " if written_rows else "")
    if not (written_rows or guess_blank):
        return call

    best = call.scores.argmax(-1).reshape(len(call.scores), -1)
    columns = list(best.T if best.shape[1] == len(rows) else best)
    if call.frames is not None and len(call.frames) == len(columns):
        columns = [
            column[: max(n, 0)] for column, n in zip(columns, call.frames.tolist(), strict=True)
        ]
    vocabulary = call.vocabulary(call.scores.shape[-1], np.concatenate(columns))
    for number in written_rows:
        try:
            ids[number] = labels_for_loss(given[number], vocabulary, columns[number % len(columns)])
        except ValueError as error:
            message, fix = f"The text cannot be spelled: {error}.", "Respell the text."
            if len(rows) == 1:
                raise UnreadableError("unknown-tokens", message, fix) from None
            call = call.with_finding(Finding("unknown-tokens", message, fix, number), lost=True)
    return replace(call, rows=ids, blank=vocabulary.blank if guess_blank else call.blank)


def _cut(call: Arguments, counts: Array | None, in_one_row: bool) -> Arguments:
    """Padded rows, cut to their lengths. Of labels that came in one row, none may be left over."""
    rows = list(call.rows)
    if counts is None:  # Padding in a single row is more likely a mistake than meant.
        cut = [row[: unpadded_length(row, call.blank)] for row in rows]
        return replace(call, rows=cut) if len(rows) > 1 and not call.text else call
    widths = {len(row) for row in rows}
    if len(rows) != len(counts) and widths == {len(counts)} and counts.max(initial=0) <= len(rows):
        message = f"targets is (S, N) = {np.shape(rows)}."
        call = call.with_finding(Finding("layout", message, "Transpose it to (N, S)."))
        rows = list(np.transpose(rows))
    if len(rows) != len(counts):
        raise _miscounted(len(counts), "target_lengths", len(rows))
    for number, (row, count) in enumerate(zip(rows, counts.tolist(), strict=True)):
        held = unpadded_length(row, call.blank)
        if number not in call.lost and (
            not 0 <= count <= len(row) or (in_one_row and count < held)
        ):
            message = f"The target length is {count}, but the row holds {held} labels."
            fix = "Count the labels before padding."
            call, count = call.with_finding(Finding("lengths", message, fix, number)), held
        rows[number] = row[:count]
    return replace(call, rows=rows)
