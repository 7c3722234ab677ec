"""F.ctc_loss and its gradient: `native.ctc_loss`, then zero_infinity and the reduction."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import kernels
from .._util.arrays import Spec, spec_of
from .._util.dtypes import Array, DType, arithmetic_dtype, rounded
from .._util.shapes import as_choice
from ..plan import ChipName, Plan, planned_by
from .ctc_batch import Batch, require_room, with_values
from .native_ctc_loss import prepare


def _prepare(
    arrays: tuple[Any, Any, Any, Any],
    blank: int,
    reduction: str,
    zero_infinity: bool,
    chip: ChipName,
    backward: bool,
) -> tuple[Plan, Batch, Array]:
    as_choice(reduction, "reduction", ("none", "sum", "mean"))
    plan, batch, labels = prepare(*arrays, blank, zero_infinity, chip, backward)
    if not batch.shape[1]:
        raise ValueError(
            f"log_probs has shape {batch.shape}, which is empty; pass at least one item"
        )
    return plan, batch, labels


def _plan(backward: bool, *arguments: Any) -> Plan:
    log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity, chip = (
        arguments
    )
    plan = _prepare(
        (log_probs, targets, input_lengths, target_lengths),
        blank,
        reduction,
        zero_infinity,
        chip,
        backward,
    )[0]
    loss = plan.outputs[0] if reduction == "none" else Spec((), plan.outputs[0].dtype)
    note = f"PyTorch takes the {reduction} over the batch itself, with launches above this layer."
    return replace(
        plan,
        call="ctc_loss_and_grad" if backward else "ctc_loss",
        outputs=(loss, spec_of(log_probs))[: 1 + backward],
        notes=plan.notes + (note,) * (reduction != "none"),
    )


def _weights(batch: Batch, reduction: str) -> Array:
    """Each item's share of the result. The mean is per label first, and then per item."""
    counts = batch.target_lengths
    return (
        (1 / counts.size) / np.maximum(counts, 1) if reduction == "mean" else np.ones(counts.size)
    )


def _infinite(nll: Array, dtype: DType) -> Array:
    """As in PyTorch, that includes a loss beyond float32, which huge masking values can give."""
    return nll > np.finfo(arithmetic_dtype(dtype)).max


def _reduced(nll: Array, batch: Batch, reduction: str, zero_infinity: bool, dtype: DType) -> Array:
    if zero_infinity:
        nll = np.where(_infinite(nll, dtype), 0, nll)
    if reduction == "none":
        return rounded(nll if batch.batched else nll[0], dtype)
    return rounded(
        sum((nll * _weights(batch, reduction) if reduction == "mean" else nll).tolist()), dtype
    )


@planned_by(partial(_plan, False))
def ctc_loss(
    log_probs: Any,
    targets: Any,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    chip: ChipName = None,
) -> Array:
    """The negative log of the summed probability of every path that spells each target.

    Args:
        log_probs: (T, N, C) log-probabilities, or (T, C) for one item.
        targets: (N, S) labels with any padding, or all items' labels in one row.
        input_lengths: The frames of each item, (N,).
        target_lengths: The labels of each item, (N,).
        blank: The class that stands for no label.
        reduction: "none" gives (N,). "mean" divides each loss by its target's length first.
        zero_infinity: Count a target that no path can spell as 0 instead of inf.
        chip: The chip whose rules apply, or None for none.
    """
    arrays = with_values(log_probs, targets, input_lengths, target_lengths)
    plan, batch, labels = _prepare(arrays, blank, reduction, zero_infinity, chip, backward=False)
    dtype = plan.accepted().outputs[0].dtype
    return _reduced(
        kernels.ctc_nll(*batch.for_kernel(arrays[0], labels)),
        batch,
        reduction,
        zero_infinity,
        dtype,
    )


@planned_by(partial(_plan, True))
def ctc_loss_and_grad(
    log_probs: Any,
    targets: Any,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    chip: ChipName = None,
) -> tuple[Array, Array]:
    """`ctc_loss`, and PyTorch's gradient of it, in the shape of `log_probs`.

    That gradient is softmax minus posterior, scaled by the reduction: the derivative by the
    *logits*. With "none" it is that of the sum. It is 0 beyond an item's frames, and within them
    it is NaN for an infinite loss, or 0 with `zero_infinity`.
    """
    arrays = with_values(log_probs, targets, input_lengths, target_lengths)
    plan, batch, labels = _prepare(arrays, blank, reduction, zero_infinity, chip, backward=True)
    dtype = plan.accepted().outputs[0].dtype
    cells = max((batch.input_lengths * (2 * batch.target_lengths + 1)).tolist())
    require_room(
        cells, "the largest item's lattice", "split it, or call ctc_loss, which keeps no lattice"
    )
    nll, grad = kernels.ctc_gradient(
        *batch.for_kernel(arrays[0], labels), _weights(batch, reduction)
    )
    for item in _infinite(nll, dtype).nonzero()[0]:
        grad[: batch.input_lengths[item], item] = 0 if zero_infinity else np.nan
    return _reduced(nll, batch, reduction, zero_infinity, dtype), grad.reshape(arrays[0].shape)
