"""Name the mistake in a call to ctc_loss: try each repair, and report those that mend it."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from ..arrays import spec_of
from ..dtypes import Array
from .checks import fit, labels, scores
from .checks.arguments import (
    UnreadableError,
    arrange,
    check_lengths,
    items_of,
    read_lengths,
    read_rows,
    read_scores,
)
from .checks.case import Case
from .decode import frames_needed
from .findings import Diagnosis, Finding, ItemSummary
from .transcript import read_transcript
from .vocabulary import Vocabulary, read_vocabulary

# In this order a cause is repaired before a check could see its echo.
_LATER_CHECKS = (
    labels.id_shift,
    labels.out_of_range,
    labels.blank_in_targets,
    labels.counted_padding,
    labels.unknown_tokens,
    fit.too_short,
    labels.missing_delimiter,
    scores.zero_probability,
    fit.blank_collapse,
    fit.other_transcript,
)


def diagnose(
    log_probs: Any,
    targets: Any,
    input_lengths: Any = None,
    target_lengths: Any = None,
    blank: int | None = 0,
    *,
    vocab: Any = None,
) -> Diagnosis:
    """Examine the arguments of `ctc_loss`, batched or not and however broken. It does not raise.

    Lengths that are left out are taken from the arrays. With `vocab`, messages name tokens, more
    mistakes can be told apart, and `targets` may be text or a list of texts. A `blank`
    of None is taken from the vocabulary.
    """
    try:
        case = _read(log_probs, targets, input_lengths, target_lengths, blank, vocab)
    except UnreadableError as error:
        return Diagnosis((error.finding,), ())
    for check in _LATER_CHECKS:
        case = check(case)
    return _conclusion(case)


def _read(
    log_probs: Any, targets: Any, input_lengths: Any, target_lengths: Any, blank: Any, vocab: Any
) -> Case:
    """The case, with its layout, lengths, scores and blank put right."""
    array = read_scores(log_probs)
    if blank is None:
        blank = _vocabulary(vocab, array.shape[-1], array.argmax(-1).ravel()).blank
    blank = _as_blank(blank)
    frames, counts = (
        read_lengths(input_lengths, "input_lengths"),
        read_lengths(target_lengths, "target_lengths"),
    )
    if vocab is not None and _is_text(targets):
        targets = _spell([targets] if isinstance(targets, str) else targets, array, vocab)
    rows, findings = read_rows(targets, counts, blank)
    if (
        frames is not None
        and counts is not None
        and findings
        and len(frames) == len(rows)
        and (counts > frames).all()
    ):
        swapped_rows, others = read_rows(targets, frames, blank)
        if not others:
            rows, frames = swapped_rows, counts
            findings = [
                Finding(
                    "lengths",
                    "input_lengths and target_lengths are swapped: each fits the other's array.",
                    "Pass the frames first.",
                )
            ]
    if frames is not None and len(frames) != len(rows):
        raise UnreadableError(
            "lengths",
            f"There are {len(frames)} input_lengths for {len(rows)} targets.",
            "Give two lengths per item.",
        )
    array, turned = arrange(
        array, frames, rows, blank, len(vocab) if hasattr(vocab, "__len__") else None
    )

    case = check_lengths(
        Case(items_of(array, frames, rows), blank, None, (*turned, *findings)), frames
    )
    case = scores.half_precision(case, spec_of(log_probs).dtype.name)
    case = scores.softmax_twice(scores.normalisation(scores.non_finite(case)))
    best = np.concatenate([item.best for item in case.items])
    try:
        vocabulary = None if vocab is None else _vocabulary(vocab, case.classes, best)
    except UnreadableError as error:
        case, vocabulary = case.found(error.finding), None
    case = labels.wrong_blank(replace(case, vocabulary=vocabulary))
    if vocabulary and vocabulary.blank != case.blank:
        case = replace(case, vocabulary=read_vocabulary(vocab, case.classes, case.blank, best))
    return case


def _as_blank(blank: Any) -> int:
    """Anything but an integer is no class, which the check of the blank then reports."""
    value = blank.item() if getattr(blank, "shape", None) == () else blank
    return int(value) if isinstance(value, Integral) and abs(int(value)) < 2**31 else -1


def _is_text(targets: Any) -> bool:
    return isinstance(targets, str) or (
        isinstance(targets, list | tuple) and {type(t) for t in targets} == {str}
    )


def _vocabulary(vocab: Any, classes: int, best: Array) -> Vocabulary:
    try:
        return read_vocabulary(vocab, classes, None, best)
    except (TypeError, ValueError) as error:
        raise UnreadableError(
            "unknown-tokens",
            f"The vocabulary does not suit log_probs: {error}.",
            "Pass this model's vocabulary.",
        ) from None


def _spell(texts: Any, array: Array, vocab: Any) -> list[Array]:
    best = array.argmax(-1).reshape(len(array), -1)
    vocabulary = _vocabulary(vocab, array.shape[-1], best.ravel())
    columns = best.T if best.shape[1] == len(texts) else best
    if len(columns) != len(texts):  # Then these are one item's tokens.
        texts, columns = [texts], best.reshape(1, -1)
    try:
        return [
            read_transcript(text, vocabulary, column).labels
            for text, column in zip(texts, columns, strict=True)
        ]
    except ValueError as error:
        raise UnreadableError(
            "unknown-tokens",
            f"The text cannot be spelled: {error}.",
            "Respell the text in the vocabulary's characters.",
        ) from None


def _conclusion(case: Case) -> Diagnosis:
    rows = []
    for number, item in enumerate(case.items):
        loss = math.nan if item.lost else item.loss(case.blank)
        spare = item.frames - frames_needed(item.labels.tolist())
        rows.append(
            ItemSummary(
                number, item.frames, item.labels.size, spare, None if math.isnan(loss) else loss
            )
        )
    finite = {row.item: row.loss for row in rows if row.loss is not None and row.loss < math.inf}
    # The fix for an infinite item is to drop it, so the batch's loss leaves those out.
    total = sum(finite.values()) if finite and all(row.loss is not None for row in rows) else None
    findings = [
        replace(f, loss_after=total if f.item is None else finite.get(f.item))
        for f in case.findings
    ]
    for finding in findings:
        if (
            finding.code == "too-short"
            and finding.item is not None
            and finding.position is not None
        ):
            row = rows[finding.item]  # Show it as it was given, even if more frames would mend it.
            spare = row.spare_frames - row.frames + finding.position
            rows[finding.item] = replace(
                row, frames=finding.position, spare_frames=spare, loss=math.inf
            )

    def badness(row: ItemSummary) -> float:
        return math.inf if row.loss is None else row.loss / max(row.labels, 1)

    findings.sort(key=lambda finding: finding.severity == "note")
    return Diagnosis(tuple(findings), tuple(sorted(rows, key=badness, reverse=True)))
