"""The arguments of a CTC call, checked so that no kernel can read out of bounds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._util.arrays import Spec, as_array, described
from .._util.batches import whole_numbers
from .._util.dtypes import Array
from .._util.shapes import Shape, as_int

MAX_CELLS = 2**30  # The largest lattice that is kept in memory: 8 GiB of float64.

_DIAGNOSE = "npuops.ctc.diagnose takes the same arguments and looks for the cause"


@dataclass(frozen=True, eq=False)
class Batch:
    """A call's sizes. The lengths are int64 arrays, one entry per item."""

    shape: Shape  # (T, N, C), also for unbatched input.
    batched: bool
    blank: int
    input_lengths: Array
    target_lengths: Array
    longest_target: int

    def for_kernel(self, log_probs: Array, labels: Array) -> tuple[Array, Array, Array, Array, int]:
        """The arguments that every CTC kernel starts with."""
        batched = log_probs if self.batched else log_probs[:, None]
        return batched, labels, self.input_lengths, self.target_lengths, self.blank


def _lengths(value: Any, name: str, shape: Shape, assumed: Any) -> Array:
    lengths = np.full(value.size, assumed) if isinstance(value, Spec) else as_array(value)
    if lengths.size != shape[1]:
        hint = " If the batch axis comes first, transpose it." if lengths.size == shape[0] else ""
        raise ValueError(
            f"{name} has {lengths.size} entries, but log_probs is (T, N, C) = {shape}; "
            f"give one length for each of the {shape[1]} items.{hint}"
        )
    lengths = whole_numbers(lengths.flatten(), name)
    if lengths.size and min(lengths.tolist()) < 0:
        raise ValueError(
            f"{name}[{lengths.argmin()}] is {lengths.min()}, which is negative; "
            "use lengths from 0 up"
        )
    return lengths


def checked_blank(blank: Any, classes: int) -> int:
    """The blank as an int, if it is one of the classes."""
    if not 0 <= (blank := as_int(blank, "blank")) < classes:
        raise ValueError(
            f"blank is {blank}, but there are {classes} classes; "
            f"pass an index from 0 to {classes - 1}"
        )
    return blank


def check_batch(
    log_probs: Any, targets: Any, input_lengths: Any, target_lengths: Any, blank: Any
) -> Batch:
    """Check all but the labels. A `Spec` for lengths stands for as long as the arrays allow."""
    given, padded = tuple(described(log_probs)[0]), tuple(described(targets)[0])
    if len(given) not in (2, 3):
        raise ValueError(f"log_probs has shape {given}; pass (T, N, C), or (T, C) for one item")
    shape = given if len(given) == 3 else (given[0], 1, given[1])
    frames, items, classes = shape
    if not frames or not classes:
        raise ValueError(
            f"log_probs has shape {given}, which is empty; pass at least one frame and one class"
        )
    blank = checked_blank(blank, classes)
    has_rows = len(padded) == 2 and padded[0] == items
    if not has_rows and len(padded) != 1:
        raise ValueError(
            f"targets has shape {padded}; pass ({items}, S) with padding, or all labels in one row"
        )

    assumed: Any = padded[-1]
    if isinstance(target_lengths, Spec) and len(padded) == 1 and target_lengths.size:
        # Concatenated labels are shared out evenly.
        assumed = (assumed + np.arange(target_lengths.size)) // target_lengths.size
    inputs = _lengths(input_lengths, "input_lengths", shape, frames)
    counts = _lengths(target_lengths, "target_lengths", shape, assumed)
    if max(inputs.tolist(), default=0) > frames:
        raise ValueError(
            f"input_lengths[{inputs.argmax()}] is {inputs.max()}, but log_probs has {frames} "
            "frames; count frames after the model's subsampling"
        )
    longest, total = max(counts.tolist(), default=0), sum(counts.tolist())
    if longest > padded[-1]:
        raise ValueError(
            f"target_lengths[{counts.argmax()}] is {longest}, but targets has room for "
            f"{padded[-1]}; count only labels that are there"
        )
    if len(padded) == 1 and total != padded[0]:
        raise ValueError(
            f"target_lengths add up to {total}, but the concatenated targets hold {padded[0]} "
            "labels; drop the padding, or pass (N, S) targets"
        )
    return Batch(shape, len(given) == 3, blank, inputs, counts, longest)


def checked_labels(targets: Array, batch: Batch) -> Array:
    """The labels within the lengths, concatenated. The padding is never looked at."""
    counts, classes = batch.target_lengths, batch.shape[2]
    if targets.ndim == 2:
        targets = targets[np.arange(targets.shape[1]) < counts[:, None]]
    labels = np.array(whole_numbers(targets, "targets"))  # A copy: the caller may change theirs.
    wrong = (labels < 0) | (labels >= classes) | (labels == batch.blank)
    if np.count_nonzero(wrong):
        at = int(wrong.argmax())
        item = int(counts.cumsum().searchsorted(at, "right"))
        problem = (
            "the blank, which no target may hold"
            if labels[at] == batch.blank
            else f"not a class from 0 to {classes - 1}"
        )
        raise ValueError(
            f"label {at - counts[:item].sum()} of item {item} is {labels[at]}: {problem}. "
            "A device does not check this, and would return a wrong loss. "
            f"Fix the label, or keep padding out of target_lengths; {_DIAGNOSE}"
        )
    return labels


def require_room(cells: int, what: str, instead: str, most: int = MAX_CELLS) -> None:
    """Refuse a lattice that is too large, before any of it is allocated."""
    if cells > most:
        raise ValueError(f"{what} has {cells:,} cells, and the limit is {most:,}; {instead}")
