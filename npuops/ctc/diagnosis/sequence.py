"""Name the mistake in a call to ctc_loss: run the checks in order, and sum up."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from numpy.typing import ArrayLike

from ..._util.batches import LengthError, item_labels, split_batch
from ..decode import frames_needed
from ..emissions import as_scores
from ..forward_backward import loss_of
from ..text.listings import Vocab, read_listings
from . import arguments, labels, lengths, readings, scores
from .call import Call, Item
from .findings import Diagnosis, Finding, ItemSummary


def diagnose(
    log_probs: ArrayLike | Sequence[ArrayLike],
    targets: str | ArrayLike | Sequence[str | ArrayLike],
    input_lengths: ArrayLike | None = None,
    target_lengths: ArrayLike | None = None,
    blank: int | None = 0,
    *,
    vocab: Vocab | None = None,
    ignore: Iterable[str] | None = None,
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
    ignore : iterable of str, optional
        As for `align`, where the targets are text.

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
    call = Call(blank=arguments.as_blank(blank))
    try:
        call.listings = call.listings if vocab is None else read_listings(vocab)
    except (OSError, TypeError, ValueError) as error:
        call.report(readings.unsuited_vocabulary(error))
    try:
        batch = split_batch(log_probs, targets, input_lengths, target_lengths)
        frames = arguments.read_targets(call, batch)
        if batch.array is None:
            dtype = arguments.read_listed_scores(call, list(batch.emissions))
        elif batch.array.ndim in (2, 3) and batch.array.size:
            dtype = batch.array.dtype.name
            readings.axes(call, as_scores(batch.array), frames)
        else:
            raise ValueError(f"log_probs has shape {batch.array.shape}")
    except (TypeError, ValueError) as error:
        code, fix = "layout", f"{arguments.PASS_SCORES} Pass one target for each item."
        if isinstance(error, LengthError):
            code, fix = "lengths", "Give each item a count of its frames, and one of its labels."
        return Diagnosis((Finding(code, f"The arguments cannot be read: {error}.", fix),), ())

    # In this order a cause is repaired before a check could see its echo.
    lengths.input_lengths(call, frames)
    scores.half_precision(call, dtype)
    _check_items(call, scores.non_finite)
    scores.normalisation(call)
    scores.softmax_twice(call)
    readings.reading(call, blank is not None, ignore)
    for item in call.items:
        if blank is None and target_lengths is None and len(call.items) > 1:
            item.labels = item_labels(item.labels, blank=call.blank)
        labels.invalid_labels(call, item)
    _check_items(call, labels.counted_padding, labels.unknown_tokens, lengths.too_short)
    lengths.subsampled_twice(call)
    _check_items(call, labels.missing_delimiter, scores.zero_probability)
    for item in call.items:
        item.loss = None if item.lost else loss_of(item.scores, item.labels, call.blank)
    _check_items(call, labels.unread_target)
    return _conclusion(call)


def _check_items(call: Call, *checks: Callable[[Call, Item], None]) -> None:
    for check in checks:
        for item in call.items:
            if not item.lost:
                check(call, item)


def _conclusion(call: Call) -> Diagnosis:
    finite = {i.number: i.loss for i in call.items if i.loss is not None and i.loss < math.inf}
    # The fix for an infinite item is to drop it, so the batch's loss leaves those out.
    total = sum(finite.values()) if finite and not any(i.lost for i in call.items) else None
    findings = [
        replace(f, loss_after=total if f.item is None else finite.get(f.item))
        for f in sorted(call.findings, key=lambda finding: finding.severity == "note")
    ]
    # An item that is too short shows as it was given, even if more frames would mend it.
    short = {f.item: f.position or 0 for f in findings if f.code == "too-short"}
    rows = []
    for item in call.items:
        frames = short.get(item.number, item.frames)
        spare = frames - frames_needed(item.labels)
        loss = math.inf if item.number in short else item.loss
        rows.append(ItemSummary(item.number, frames, item.labels.size, spare, loss))
    rows.sort(key=lambda row: -math.inf if row.loss is None else -row.loss / max(row.labels, 1))
    return Diagnosis(tuple(findings), tuple(rows))
