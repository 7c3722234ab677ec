"""Take a call's arguments apart into items: the layout of the axes, and the lengths."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from ...arrays import as_array
from ...dtypes import INT64, Array
from ...native.ctc_batch import as_labels, whole_numbers
from ..emissions import as_scores, kind_of
from ..findings import Finding
from .case import Case, Item, fit_of, rates


class UnreadableError(Exception):
    """The arguments are too broken to go on. It carries the finding that says why."""

    def __init__(self, code: str, message: str, fix: str) -> None:
        self.finding = Finding(code, message, fix)


def read_scores(log_probs: Any) -> Array:
    """log_probs as an array of two or three axes."""
    fix = "Pass real numbers as (T, N, C), or as (T, C) for one item."
    try:
        scores = as_scores(log_probs)
    except (TypeError, ValueError) as error:
        raise UnreadableError("layout", f"log_probs cannot be read: {error}.", fix) from None
    if scores.ndim not in (2, 3) or not scores.size:
        raise UnreadableError("layout", f"log_probs has shape {scores.shape}.", fix)
    return scores


def read_lengths(lengths: Any, name: str) -> Array | None:
    """Lengths as int64, or None if they were not given."""
    try:
        return None if lengths is None else whole_numbers(as_array(lengths).ravel(), name)
    except (TypeError, ValueError) as error:
        raise UnreadableError(
            "lengths", f"{error}.", "Pass counts of frames and labels, not shares or masks."
        ) from None


def read_rows(targets: Any, counts: Array | None, blank: int) -> tuple[list[Array], list[Finding]]:
    """Each item's labels, from padded, ragged or concatenated targets."""
    try:
        ragged = isinstance(targets, list | tuple) and len(targets) > 0 and np.ndim(targets[0]) == 1
        table = [as_labels(row) for row in targets] if ragged else as_labels(targets)
        if not isinstance(table, list) and table.ndim not in (1, 2):
            raise UnreadableError(
                "layout",
                f"targets has shape {table.shape}.",
                "Pass label ids as (N, S), or in one row.",
            )
        rows, findings = _cut_rows(table, counts, blank)
        return [whole_numbers(row, "targets") for row in rows], findings
    except (TypeError, ValueError, IndexError) as error:
        raise UnreadableError(
            "label-out-of-range",
            f"The targets are not label ids: {error}.",
            "Pass ids, or text together with vocab.",
        ) from None


def _cut_rows(table: Any, counts: Array | None, blank: int) -> tuple[list[Array], list[Finding]]:
    flat = not isinstance(table, list) and table.ndim == 1
    if counts is None:
        rows = [table] if flat else list(table)
        lengths = [len(np.trim_zeros((row >= 0) & (row != blank), "b")) for row in rows]
        # Without lengths, short rows are taken to be padded, if the longest is not.
        padded = any(n == len(row) for n, row in zip(lengths, rows, strict=True))
        return [row[:n] for n, row in zip(lengths, rows, strict=True)] if padded else rows, []
    if flat and len(counts) != 1:
        if counts.sum() != len(table) or counts.min(initial=0) < 0:
            message = (
                f"target_lengths add up to {counts.sum()}, but the concatenated targets hold "
                f"{len(table)} labels."
            )
            raise UnreadableError(
                "lengths",
                message,
                "Count each item's labels, and concatenate them without padding.",
            )
        return np.split(table, counts.cumsum()[:-1]), []
    rows, findings = [table] if flat else list(table), []
    if (
        len(rows) != len(counts)
        and len(rows)
        and all(len(row) == len(counts) for row in rows)
        and counts.max(initial=0) <= len(rows)
    ):
        rows = list(np.transpose(rows))
        findings.append(
            Finding("layout", f"targets is (S, N) = {np.shape(table)}.", "Transpose it to (N, S).")
        )
    if len(rows) != len(counts):
        raise UnreadableError(
            "lengths",
            f"There are {len(counts)} target_lengths for {len(rows)} targets.",
            "Give one length per item.",
        )
    for number, (row, count) in enumerate(zip(rows, counts.tolist(), strict=True)):
        if not 0 <= count <= len(row) or (
            flat and count != len(row) and _is_label(row[count], blank)
        ):
            count = len(np.trim_zeros((row >= 0) & (row != blank), "b"))
            message = f"The target length is {counts[number]}, but the row holds {count} labels."
            findings.append(
                Finding(
                    "lengths",
                    message,
                    "Count the labels before padding; check that the two lengths are not swapped.",
                    number,
                )
            )
        rows[number] = row[:count]
    return rows, findings


def _is_label(value: Any, blank: int) -> bool:
    return bool(value >= 0 and value != blank)


def items_of(scores: Array, frames: Array | None, rows: list[Array]) -> tuple[Item, ...]:
    """The items of (T, N, C) scores. Lengths are clamped here, and checked later."""
    lengths = [len(scores)] * len(rows) if frames is None else frames.clip(0, len(scores)).tolist()
    return tuple(Item(scores[:, n], lengths[n], row.astype(INT64)) for n, row in enumerate(rows))


def _readings(scores: Array, items: int) -> Iterator[tuple[Array, str, str]]:
    """Each way to see the scores as (T, N, C), the given one first, with its name and its fix."""
    names = "TNC" if scores.ndim == 3 else "TC"
    for order in sorted(
        permutations(range(scores.ndim)), key=lambda order: order[-1] != scores.ndim - 1
    ):
        turned = scores.transpose(order) if scores.ndim == 3 else scores.transpose(order)[:, None]
        if turned.shape[1] == items:
            held = ", ".join(names[order.index(axis)] for axis in range(scores.ndim))
            yield (
                turned,
                f"is ({held}) = {scores.shape}, not ({', '.join(names)})",
                f"Use log_probs.permute{order}.",
            )
    if scores.ndim == 3 and scores.shape[1] == items > 1:
        unscrambled = scores.reshape(items, len(scores), -1).transpose(1, 0, 2)
        yield (
            unscrambled,
            "was reshaped from (N, T, C), which scrambles items and frames",
            "Use transpose(0, 1), not reshape or view.",
        )


def arrange(
    scores: Array, frames: Array | None, rows: list[Array], blank: int, vocab_size: int | None
) -> tuple[Array, list[Finding]]:
    """The scores as (T, N, C): as given, unless the shapes or the fit speak for another reading."""
    readings = list(_readings(scores, len(rows)))
    if not readings:
        message = f"log_probs has shape {scores.shape}, but there are {len(rows)} targets."
        raise UnreadableError(
            "layout", message, "Pass (T, N, C), with one target and two lengths per item."
        )

    def fit(turned: Array) -> Any:
        items = items_of(turned, frames, rows)
        # The blank may be wrong too, so take the class that is most often on top.
        busiest = np.bincount(np.concatenate([item.best for item in items]), minlength=1).argmax()
        return min((fit_of(items, b) for b in {blank, int(busiest)}), key=lambda f: f.error_rate)

    def plausibility(turned: Array) -> int:
        signs = (
            vocab_size is not None and turned.shape[2] - vocab_size in (0, 1),
            frames is not None and frames.max() == len(turned),
            all(row.max(initial=0) < turned.shape[2] for row in rows),
            kind_of(turned[:1]) != "logits",
        )
        return sum(map(bool, signs))

    given = scores.ndim == 2 or scores.shape[1] == len(rows)
    chosen, evidence = max(readings, key=lambda r: plausibility(r[0])), ""
    # One sign can be another mistake: a softmax over time looks like transposed classes.
    if given and plausibility(chosen[0]) < plausibility(readings[0][0]) + 2:
        chosen = readings[0]
    if len(readings) > 1 and (before := fit(chosen[0])).error_rate > 0.3:
        after, best = min(((fit(r[0]), r) for r in readings), key=lambda pair: pair[0].error_rate)
        if after.mends(before):
            chosen, evidence = best, f": with that undone, {rates(before, after)}"
    if given and chosen is readings[0]:
        return chosen[0], []
    return chosen[0], [Finding("layout", f"log_probs {chosen[1]}{evidence}.", chosen[2])]


def _padding_at_end(item: Item) -> int:
    """The number of final frames that no model made: zeros, or one value for every class."""
    if not item.frames or item.scores[-1].min() != item.scores[-1].max():
        return 0
    varied = np.flatnonzero(item.scores.min(1) != item.scores.max(1))
    count = item.frames - 1 - int(varied[-1]) if varied.size else 0
    return count if count >= 3 or not item.scores[-1].any() else 0


def check_lengths(case: Case, frames: Array | None) -> Case:
    """Lengths that lie outside the array, or that count its padding."""
    room, items, findings = len(case.items[0].padded), list(case.items), []
    lengths = [item.frames for item in items] if frames is None else frames.tolist()
    ratio = max(lengths) / room
    rescaled = ratio >= 1.5 and sum(n > room for n in lengths) > len(lengths) / 2
    if rescaled:
        message = (
            f"input_lengths go up to {max(lengths):,}, which is {ratio:.1f} times the {room:,} "
            "frames: they were counted before the model's subsampling."
        )
        findings.append(
            Finding(
                "lengths",
                message,
                "Use the model's output lengths; for wav2vec2, (samples - 400) // 320 + 1.",
                0 if len(items) == 1 else None,
            )
        )
    for number, (item, length) in enumerate(zip(case.items, lengths, strict=True)):
        if rescaled or length < 0:
            item = replace(item, frames=round(length / ratio) if length >= 0 else room)
        padding = _padding_at_end(item)
        items[number] = item = replace(item, frames=item.frames - padding)
        if not rescaled and not 0 <= length <= room:
            message = f"The input length is {length:,}, but log_probs has {room:,} frames."
            findings.append(
                Finding(
                    "lengths", message, "Use the number of frames that the model put out.", number
                )
            )
        elif padding and not rescaled:
            message = (
                f"The last {padding} frames within the input length give every class one value: "
                "padding is being scored."
            )
            findings.append(
                Finding(
                    "lengths",
                    message,
                    f"Use the item's own length, {item.frames}, not the batch's.",
                    number,
                    item.frames,
                )
            )
    return replace(case, items=tuple(items), findings=(*case.findings, *findings))
