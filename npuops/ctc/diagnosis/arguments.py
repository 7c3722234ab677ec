"""Read the arguments of ctc_loss as far as they can be read."""

from numbers import Integral
from typing import Any

import numpy as np

from ..._util.batches import LengthError, SplitBatch, item_labels, item_scores
from ..emissions import as_scores
from ..reading import NO_VOCABULARY
from ..text.transcript import as_text_or_row
from .call import Call, Item
from .findings import Finding

PASS_SCORES = "Pass real numbers as (T, N, C), as (T, C) for one item, or as a list of those."


def as_blank(blank: Any) -> int:
    """Return the blank as an int. Anything but an integer becomes -1, which is no class."""
    value = blank.item() if getattr(blank, "shape", None) == () else blank
    return int(value) if isinstance(value, Integral) else -1


def read_targets(call: Call, batch: SplitBatch) -> list[int] | None:
    """Make an item of each target, cut to its length. Return the input lengths."""
    rows, frames, counts = batch.targets, batch.input_lengths, batch.target_lengths
    widths = [len(row) if hasattr(row, "__len__") else 0 for row in rows]
    if counts and len(rows) != len(counts) and set(widths) == {len(counts)}:
        call.report(Finding("layout", f"targets is (S, N) = {np.shape(rows)}.", "Transpose it."))
        rows, widths = list(np.transpose(rows)), [len(rows)] * len(counts)
    for name, lengths in ("input_lengths", frames), ("target_lengths", counts):
        if lengths is not None and len(lengths) != len(rows):
            raise LengthError(f"there are {len(lengths)} {name} for {len(rows)} targets")
    fits_swapped = frames and counts and all(np.less_equal(frames, np.minimum(widths, counts)))
    if fits_swapped and counts and any(np.greater(counts, widths)):
        message = "input_lengths and target_lengths are swapped: each fits the other's array."
        call.report(Finding("lengths", message, "Pass the frames first."))
        frames, counts = counts, frames

    for number, row in enumerate(rows):
        call.items.append(item := Item(number))
        try:
            target = as_text_or_row(row)
            if isinstance(target, str) or (target and isinstance(target[0], str)):
                if call.listings is NO_VOCABULARY:
                    raise ValueError("they are text, and there is no vocabulary to spell it")
                item.transcript = target
                continue
        except (TypeError, ValueError) as error:
            message, fix = f"The targets are not ids: {error}.", "Pass ids, or text and vocab."
            call.report(Finding("label-out-of-range", message, fix), item)
            item.lost = True
            continue
        labels = np.array(target, int)
        held = len(item_labels(labels, blank=call.blank))
        # Padding in a single row is more likely a mistake than meant.
        count = counts[number] if counts else held if len(rows) > 1 else len(labels)
        if not 0 <= count <= len(labels) or (batch.concatenated and count < held):
            message = f"The target length is {count}, but the row holds {held} labels."
            call.report(Finding("lengths", message, "Count the labels before padding."), item)
            count = held
        item.labels = labels[:count]
    return frames


def read_listed_scores(call: Call, emissions: list[Any]) -> str:
    """Give each item its own array. Return the dtype in which they came."""
    if len(emissions) != len(call.items):
        raise ValueError(f"log_probs has {len(emissions)} items for {len(call.items)} targets")
    dtype = ""
    for item, given in zip(call.items, emissions, strict=True):
        try:
            item.padded, dtype = as_scores(scores := item_scores(given)), scores.dtype.name
        except (TypeError, ValueError) as error:
            call.report(Finding("layout", f"It cannot be read: {error}.", PASS_SCORES), item)
            item.lost = True
    if not dtype:
        raise ValueError("no item of log_probs is an array of (frames, classes)")
    read = [item for item in call.items if item.padded.size]
    call.classes = int(np.bincount([item.padded.shape[1] for item in read]).argmax())
    for item in read:
        if item.padded.shape[1] == call.classes:
            item.path = item.padded.argmax(1)
        else:
            message = f"It is {item.padded.shape}, and the others have {call.classes} classes."
            call.report(Finding("layout", message, PASS_SCORES), item)
            item.padded, item.lost = item.padded[:0], True
    return dtype
