"""Name the mistake in a call to ctc_loss: try each repair, and report those that mend it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..decode import frames_needed
from ..text.listings import Vocab
from . import fit, labels, layout, lengths, scores
from .arguments import Arguments, UnreadableError, read_arguments
from .case import Case
from .findings import Diagnosis, ItemSummary


def diagnose(
    log_probs: ArrayLike | Sequence[ArrayLike],
    targets: str | ArrayLike | Sequence[str | ArrayLike],
    input_lengths: ArrayLike | None = None,
    target_lengths: ArrayLike | None = None,
    blank: int | None = 0,
    *,
    vocab: Vocab | None = None,
) -> Diagnosis:
    """Examine the arguments of `ctc_loss`, however broken. It does not raise.

    Parameters
    ----------
    log_probs : array_like, shape (T, N, C) or (T, C), or a list of (T, C)
    targets : array_like
        Padded, concatenated, or a list of rows. With `vocab`, also text or a list of texts.
    input_lengths, target_lengths : array_like of int, optional
        By default they are taken from the arrays.
    blank : int or None
        None takes it from the vocabulary.
    vocab : optional
        As for `align`. With it, messages name tokens, and more mistakes can be told apart.

    Returns
    -------
    Diagnosis
        The findings, errors first, and the items, worst first.

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> clip = samples.speech("austen_0880")
    >>> [finding.code for finding in ctc.diagnose(clip.emissions, clip.targets + 1).findings]
    ['logits', 'id-shift']
    """
    try:
        call = read_arguments(log_probs, targets, input_lengths, target_lengths, blank, vocab)
        arranged, turned = layout.arrange(call)
    except UnreadableError as error:
        return Diagnosis((error.finding,), ())
    # In this order a cause is repaired before a check could see its echo.
    checks: tuple[Callable[[Case], Case], ...] = (
        partial(lengths.input_lengths, given=call.frames),
        partial(scores.half_precision, dtype=call.dtype),
        scores.non_finite,
        scores.normalisation,
        scores.softmax_twice,
        partial(_blank_and_vocabulary, call=call),
        labels.id_shift,
        labels.out_of_range,
        labels.blank_in_targets,
        labels.counted_padding,
        labels.unknown_tokens,
        fit.too_short,
        lengths.subsampled_twice,
        labels.missing_delimiter,
        scores.zero_probability,
        fit.blank_collapse,
        fit.other_transcript,
    )
    case = Case(call.items(arranged), call.blank, findings=(*turned, *call.findings))
    for check in checks:
        case = check(case)
    return _conclusion(case)


def _blank_and_vocabulary(case: Case, call: Arguments) -> Case:
    """The vocabulary is evidence for the blank, and the blank then says how to read it."""
    if call.vocab is None:
        return labels.wrong_blank(case)
    best = np.concatenate([item.best for item in case.items])
    try:
        vocabulary = call.vocabulary(case.classes, best)
    except UnreadableError as error:
        return labels.wrong_blank(case.found(error.finding))
    case = labels.wrong_blank(replace(case, vocabulary=vocabulary))
    if case.blank == vocabulary.blank:
        return case
    return replace(case, vocabulary=call.vocabulary(case.classes, best, case.blank))


def _conclusion(case: Case) -> Diagnosis:
    rows = []
    for number, item in enumerate(case.items):
        loss = None if item.lost else item.loss(case.blank)
        spare = item.frames - frames_needed(item.labels)
        rows.append(ItemSummary(number, item.frames, item.labels.size, spare, loss))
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
