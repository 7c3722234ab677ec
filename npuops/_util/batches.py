"""A batch as its items, whether it came as lists, padded, or with its labels in one row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .arrays import Spec, as_array
from .dtypes import INT64, Array


def _is_row(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _rank(value: Any) -> int:
    """The number of axes, even of lists whose rows differ in length."""
    if isinstance(value, list | tuple):
        return 1 + (_rank(value[0]) if value else 0)
    return int(getattr(value, "ndim", 0))


def is_listed(emissions: Any, items: int, frames_first: bool = False) -> bool:
    """Whether emissions are a list with a (T, C) array for each item, and not one of frames.

    Where there are as many frames as items it could be either, and `frames_first` decides.
    """
    if not isinstance(emissions, list | tuple) or all(_rank(item) < 2 for item in emissions):
        return False
    could_be_frames = all(_is_row(item) and len(item) == items for item in emissions)
    return not could_be_frames or (len(emissions) == items and not frames_first)


def item_scores(item: Any) -> Array:
    """One item's emissions as (T, C). A batch of one will do."""
    try:
        scores = as_array(item)
    except ValueError:
        raise ValueError("the emissions' frames differ in length; pass (frames, classes)") from None
    if scores.ndim == 3 and 1 in scores.shape[:2]:
        scores = scores.squeeze(scores.shape.index(1))
    if scores.ndim != 2 or not scores.size:
        raise ValueError(f"emissions has shape {scores.shape}; pass one item, as (frames, classes)")
    return scores


def padded(items: Sequence[Array]) -> Array:
    """Arrays of (T, ...) as one of (T, N, ...), with zeros after the shorter ones."""
    shape = max(map(len, items)), len(items), *items[0].shape[1:]
    batch = np.zeros(shape, np.result_type(*{item.dtype for item in items}))
    for number, item in enumerate(items):
        if item.shape[1:] != shape[2:]:
            raise ValueError(
                f"item {number} has shape {item.shape}, and item 0 has {items[0].shape}; "
                "give all items the same classes"
            )
        batch[: len(item), number] = item
    return batch


def as_padded_scores(log_probs: Any, input_lengths: Any) -> Array:
    """The loss's first argument as an array, even if it is a list with one for each item."""
    if not isinstance(log_probs, list | tuple):
        return as_array(log_probs)
    if not is_listed(log_probs, as_array(input_lengths).size, frames_first=True):
        return as_array(log_probs)
    return padded(_long_enough(list(map(item_scores, log_probs)), input_lengths, "log_probs"))


def as_labels(targets: Any, target_lengths: Any = None) -> Array:
    """Targets as an array. Rows that differ in length are padded, if there are lengths for them."""
    if not isinstance(targets, list | tuple):
        return as_array(targets)
    ragged = all(map(_is_row, targets)) and len(set(map(len, targets))) > 1
    if ragged and target_lengths is not None:
        return padded(_long_enough(list(map(as_labels, targets)), target_lengths, "targets")).T
    try:
        array = as_array(targets)
    except ValueError:
        raise ValueError(
            "the rows of targets differ in length; pass one row for each item"
        ) from None
    return array if array.size else array.astype(INT64)


def _long_enough(items: list[Array], lengths: Any, name: str) -> list[Array]:
    """No length may reach into the padding that is about to be added."""
    wanted = [] if isinstance(lengths, Spec) else as_array(lengths).ravel().tolist()
    for number, (item, length) in enumerate(zip(items, wanted, strict=False)):
        if length > len(item):
            raise ValueError(
                f"the items of {name} differ in length, and item {number} has {len(item)} where "
                f"its length says {length}; give each its own length"
            )
    return items


def target_rows(targets: Any, counts: Array | None, batched: bool) -> tuple[list[Any], bool]:
    """Each item's text or row of labels, padding included; and whether they came in one row.

    A list of strings is a text for each item of a batch, and else one item's tokens.
    """
    if isinstance(targets, str | bytes):
        return [targets], False
    if not isinstance(targets, list | tuple):
        targets = as_array(targets)
        if targets.ndim not in (1, 2) and not (targets.ndim == 0 and targets.dtype.kind in "US"):
            raise ValueError(f"targets has shape {targets.shape}; pass (N, S), or one row")
        targets = targets.tolist() if targets.dtype.kind in "OUS" else targets
        if isinstance(targets, str | bytes):
            return [targets], False
    texts = batched and any(isinstance(row, str | bytes) for row in targets)
    if texts or getattr(targets, "ndim", 1) == 2 or any(map(_is_row, targets[:1])):
        return list(targets), False
    labels = as_labels(targets)
    if counts is None or len(counts) == 1:
        return [labels], True
    if counts.sum() != len(labels) or counts.min(initial=0) < 0:
        raise ValueError(
            f"target_lengths add up to {counts.sum()}, but there are {len(labels)} labels; "
            "concatenate the labels without padding"
        )
    return np.split(labels, counts.cumsum()[:-1]), False


def unpadded_length(row: Array, blank: int | None) -> int:
    """The number of labels before a final run of blanks or negative ids."""
    if row.dtype.kind not in "iuf":
        return len(row)
    return len(np.trim_zeros((row >= 0) & (row != blank), "b"))
