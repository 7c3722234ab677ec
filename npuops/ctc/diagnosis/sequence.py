"""Name the mistake in a call to ctc_loss: try each repair, and report those that mend it."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._util.arrays import spec_of
from ..decode import frames_needed
from ..text.vocabulary import read_vocabulary
from . import fit, labels, layout, lengths, scores
from .arguments import UnreadableError, read_arguments, vocabulary_for
from .case import Case
from .findings import Diagnosis, ItemSummary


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
    mistakes can be told apart, and `targets` may be text or a list of texts. A `blank` of None
    is taken from the vocabulary.
    """
    try:
        call = read_arguments(log_probs, targets, input_lengths, target_lengths, blank, vocab)
        arranged, turned = layout.arrange(call, len(vocab) if hasattr(vocab, "__len__") else None)
    except UnreadableError as error:
        return Diagnosis((error.finding,), ())
    # In this order a cause is repaired before a check could see its echo.
    checks: tuple[Callable[[Case], Case], ...] = (
        partial(lengths.input_lengths, given=call.frames),
        partial(scores.half_precision, dtype=spec_of(log_probs).dtype.name),
        scores.non_finite,
        scores.normalisation,
        scores.softmax_twice,
        partial(_blank_and_vocabulary, vocab=vocab),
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
    case = Case(call.items(arranged), call.blank, findings=(*turned, *call.findings))
    for check in checks:
        case = check(case)
    return _conclusion(case)


def _blank_and_vocabulary(case: Case, vocab: Any) -> Case:
    """The vocabulary is evidence for the blank, and the blank then says how to read it."""
    if vocab is None:
        return labels.wrong_blank(case)
    best = np.concatenate([item.best for item in case.items])
    try:
        case = labels.wrong_blank(
            replace(case, vocabulary=vocabulary_for(vocab, case.classes, best))
        )
    except UnreadableError as error:
        return labels.wrong_blank(case.found(error.finding))
    return replace(case, vocabulary=read_vocabulary(vocab, case.classes, case.blank, best))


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
