"""The one parser of CTC batches: lists of items, padded arrays, or all labels in one row.

`split_batch` takes a batch apart, for the tools that work item by item. `as_padded_scores` and
`as_labels` put lists together, for the loss. Both directions follow the same rules.
"""

import math
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from .arrays import Spec, as_array
from .dtypes import INT64, Array


class LengthError(ValueError):
    """Lengths, or numbers of items, that do not suit the arrays."""


@dataclass(frozen=True, eq=False)
class SplitBatch:
    """A batch with one entry for each item. No entry has been checked, or cut to its length."""

    emissions: Iterable[Any]  # Arrays or what stands in for them. An iterator is left unread.
    targets: list[Any]  # Texts, or rows of tokens or ids.
    input_lengths: list[int] | None
    target_lengths: list[int] | None
    array: Array | None  # The emissions as they were given, if that was as one array.
    concatenated: bool  # Whether the labels came in one row, which has no room for padding.

    def require_one_each(self, **others: Any) -> None:
        """Raise unless these arguments, and any others by name, have an entry for each target."""
        own = {"input_lengths": self.input_lengths, "target_lengths": self.target_lengths}
        for name, values in {"emissions": self.emissions, **own, **others}.items():
            if isinstance(values, Sized) and len(values) != len(self.targets):
                raise LengthError(
                    f"there are {len(self.targets)} transcripts, but {name} has {len(values)} "
                    "items; give one of each per item"
                )


def split_batch(
    emissions: Any, targets: Any, input_lengths: Any = None, target_lengths: Any = None
) -> SplitBatch:
    """Take a batch apart. A fault in a single item does not raise here.

    Emissions are one item, a list or an iterator of items, (T, N, C), or else (N, T, C). In a
    list, a path, an exception or a missing value may stand in for an item or a target.
    """
    frames = _lengths(input_lengths, "input_lengths")
    counts = _lengths(target_lengths, "target_lengths")
    if isinstance(targets, Iterable) and not hasattr(targets, "__getitem__"):
        targets = list(targets)
    array, flat = None, _rank(targets) == 1
    if not isinstance(emissions, str | PathLike):
        rows = _target_rows(targets, counts, batched=True)
        is_stream = isinstance(emissions, Iterable) and not _is_row(emissions)
        if (is_stream and not hasattr(emissions, "shape")) or _is_listed(emissions, len(rows)):
            return SplitBatch(emissions, rows, frames, counts, None, flat)
        emissions = array = as_array(emissions)
        if array.ndim == 3:
            time_first = array.shape[1] == len(rows)  # PyTorch's order, where both would fit.
            items = array.swapaxes(0, 1) if time_first else array
            return SplitBatch(items, rows, frames, counts, array, flat)
    rows = _target_rows(targets, counts, batched=False)
    return SplitBatch([emissions], rows, frames, counts, array, flat)


def item_scores(item: Any, length: int | None = None) -> Array:
    """Return one item's emissions as (T, C), cut to a length. A batch of one will do."""
    try:
        scores = as_array(item)
    except ValueError:
        raise ValueError("the emissions' frames differ in length; pass (frames, classes)") from None
    if scores.ndim == 3 and 1 in scores.shape[:2]:
        scores = scores.squeeze(scores.shape.index(1))
    if scores.ndim != 2 or not scores.size:
        raise ValueError(f"emissions has shape {scores.shape}; pass one item, as (frames, classes)")
    if length is not None and not 0 < length <= len(scores):
        raise LengthError(
            f"the input length is {length}, but there are {len(scores)} frames; "
            "npuops.ctc.diagnose looks for the cause"
        )
    return scores[:length]


def item_labels(row: Any, length: int | None = None, blank: int | None = None) -> Array:
    """Return one item's tokens or ids, cut to a length.

    Without a length, a final run of negative ids and of `blank` is taken for padding.
    """
    labels = as_labels(row)
    if length is not None and not 0 <= length <= labels.size:
        raise LengthError(
            f"the target length is {length}, but the row holds {labels.size} labels; "
            "npuops.ctc.diagnose looks for the cause"
        )
    if labels.ndim != 1:
        return labels
    if length is None and labels.dtype.kind in "iuf":
        length = len(np.trim_zeros((labels >= 0) & (labels != blank), "b"))
    return labels[:length]


def is_missing(value: Any) -> bool:
    """Tell None, and the NaN that pandas puts for an empty cell."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def whole_numbers(values: Array, name: str) -> Array:
    """Return an array as int64. Floats pass if they hold whole numbers."""
    if values.dtype.kind in "iub":
        return values.astype(INT64, copy=False)
    if values.dtype.kind != "f":
        raise TypeError(f"{name} has dtype {values.dtype}, which holds no integers; pass integers")
    broken = ~(np.abs(values.astype(float)) < 2.0**62) | (values != np.round(values))
    if broken.any():
        raise ValueError(
            f"{name} holds {values[broken][0]}, which is not a whole number; pass integers"
        )
    return values.astype(INT64)


def as_padded_scores(log_probs: Any, input_lengths: Any) -> Array:
    """Return the loss's first argument as an array, even if it is a list of items."""
    if isinstance(log_probs, list | tuple) and log_probs:
        lengths = input_lengths if isinstance(input_lengths, Spec) else as_array(input_lengths)
        if _is_listed(log_probs, lengths.size):
            return _padded(list(map(item_scores, log_probs)), lengths, "log_probs")
    return as_array(log_probs)


def as_labels(targets: Any, target_lengths: Any = None) -> Array:
    """Return targets as an array. Rows that differ in length are padded, if they have lengths."""
    if not isinstance(targets, list | tuple):
        return as_array(targets)
    ragged = all(map(_is_row, targets)) and len(set(map(len, targets))) > 1
    if ragged and target_lengths is not None:
        return _padded(list(map(as_labels, targets)), target_lengths, "targets").T
    try:
        array = as_array(targets)
    except ValueError:
        raise ValueError(
            "the rows of targets differ in length; pass one row for each item"
        ) from None
    return array if array.size else array.astype(INT64)


def _padded(items: Sequence[Array], lengths: Any, name: str) -> Array:
    """Stack arrays of (T, ...) as (T, N, ...), with zeros that no length may reach into."""
    wanted = [] if isinstance(lengths, Spec) else as_array(lengths).ravel().tolist()
    shape = max(map(len, items)), len(items), *items[0].shape[1:]
    batch = np.zeros(shape, np.result_type(*{item.dtype for item in items}))
    for number, item in enumerate(items):
        if item.shape[1:] != shape[2:]:
            raise ValueError(
                f"item {number} has shape {item.shape}, and item 0 has {items[0].shape}; "
                "give all items the same classes"
            )
        if number < len(wanted) and wanted[number] > len(item):
            raise LengthError(
                f"the items of {name} differ in length, and item {number} has {len(item)} where "
                f"its length says {wanted[number]}; give each its own length"
            )
        batch[: len(item), number] = item
    return batch


def _lengths(lengths: Any, name: str) -> list[int] | None:
    try:
        return None if lengths is None else whole_numbers(as_array(lengths).ravel(), name).tolist()
    except (TypeError, ValueError) as error:
        raise LengthError(str(error)) from None


def _is_row(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _rank(value: Any) -> int:
    """Count the axes, even of lists whose rows differ in length."""
    if isinstance(value, list | tuple):
        return 1 + (_rank(value[0]) if value else 0)
    return int(getattr(value, "ndim", 0))


def _is_listed(emissions: Any, items: int) -> bool:
    """Tell a list with an entry for each item from a list of frames.

    With as many frames as items, a list of arrays holds items, and nested lists are (T, N, C).
    """
    if not isinstance(emissions, list | tuple):
        return False
    if not emissions or any(isinstance(item, str) or _stands_in(item) for item in emissions):
        return True
    if all(_rank(item) < 2 for item in emissions):
        return False
    could_be_frames = all(_is_row(item) and len(item) == items for item in emissions)
    return not could_be_frames or (len(emissions) == items and hasattr(emissions[0], "shape"))


def _stands_in(value: Any) -> bool:
    return isinstance(value, PathLike | Exception) or is_missing(value)


def _target_rows(targets: Any, counts: list[int] | None, batched: bool) -> list[Any]:
    """Return each item's text or row of labels, padding included.

    A list of strings is a text for each item of a batch, and else one item's tokens.
    """
    if not isinstance(targets, str | bytes | list | tuple):
        targets = as_array(targets)
        if targets.ndim not in (1, 2) and not (targets.ndim == 0 and targets.dtype.kind in "US"):
            raise ValueError(f"targets has shape {targets.shape}; pass (N, S), or one row")
        targets = targets.tolist() if targets.dtype.kind in "OUS" else targets
    if isinstance(targets, str | bytes):
        return [targets]
    if batched and isinstance(targets, list | tuple):
        texts = any(isinstance(row, str | bytes) or _stands_in(row) for row in targets)
        if texts or not (targets or counts):
            return list(targets)
    if _rank(targets) >= 2:
        return list(targets)
    labels = as_labels(targets)
    if counts is None or len(counts) == 1:
        return [labels]
    if sum(counts) != len(labels) or min(counts, default=0) < 0:
        raise LengthError(
            f"target_lengths add up to {sum(counts)}, but there are {len(labels)} labels; "
            "concatenate the labels without padding"
        )
    return np.split(labels, np.cumsum(counts, dtype=int)[:-1])
