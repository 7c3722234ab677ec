"""ctc_loss: the vendor's function gives a loss per item, and PyTorch reduces them.

`ctc_batch.py` checks the arguments, and `ctc_routing.py` has the size rules that pick a kernel.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._util.arrays import Spec, as_array, spec_of
from .._util.batches import as_labels, as_padded_scores
from .._util.dtypes import (
    ALL_DTYPES,
    FLOATS,
    HALVES,
    INT64,
    Array,
    DType,
    arithmetic_dtype,
    rounded,
)
from .._util.shapes import as_choice
from ..advice import Change
from ..chips import Chip
from ..plan import Plan
from . import jit
from .binding import planned_by, planner
from .ctc_batch import Batch, check_batch, checked_labels, require_room
from .ctc_routing import API, Sizes, check_dtypes, remedy, route
from .draft import Draft, first_conversion, require_dtype

# What is planned: the vendor's function alone, F.ctc_loss, or F.ctc_loss with its gradient.
Entry: TypeAlias = Literal["native", "forward", "backward"]
WIDENS_TARGETS = "F.ctc_loss makes any targets int64"


@planner
def _plan_sizes(
    log_probs: Spec,
    targets: Spec,
    longest_target: int,
    blank: int,
    zero_infinity: bool,
    entry: Entry,
    chip: Chip | None,
) -> Plan:
    """op_api::_ctc_loss, which returns the losses and the lattice that the backward pass reuses."""
    frames, *batch_axis, classes = log_probs.shape
    labels = targets if entry == "native" else Spec(targets.shape, INT64)
    sizes = Sizes(frames, math.prod(batch_axis), classes, longest_target, log_probs.dtype, labels)
    loss = Spec(batch_axis, log_probs.dtype)
    log_alpha = Spec((sizes.items, frames, sizes.alpha_width(chip)), log_probs.dtype)
    if chip is None:
        require_dtype("ctc_loss", log_probs.dtype, FLOATS)
        return Plan("native.ctc_loss", None, (loss, log_alpha))
    draft = Draft("native.ctc_loss", chip, loss, log_alpha)
    changes: list[Change] = []
    if targets != labels:
        draft.check_dtype("aclnnCast", "targets", targets.dtype, ALL_DTYPES)
        if targets.size:
            draft.cast(targets, INT64, WIDENS_TARGETS)
        if chip.casts(targets.dtype, INT64) != "AiCore":
            changes.append(first_conversion(chip, "targets", targets.dtype, INT64))
    check_dtypes(draft, sizes)
    if sizes.items:
        route(draft, sizes, backward=False, blank=blank, zero_infinity=zero_infinity)
        if entry == "backward":
            route(draft, sizes, backward=True, blank=blank, zero_infinity=zero_infinity)
        if sizes.dtype.name in HALVES and not targets.size:
            draft.note(
                f"The AiCpu kernel seems not to take {sizes.dtype}, so a device may fail here."
            )
    plan = draft.finish(*changes, *remedy(chip, sizes, keeps_targets=entry == "native"))
    return replace(plan, notes=(_fallback_note(chip), *plan.notes))


def _fallback_note(chip: Chip) -> str:
    outcome = "acl_op's CTCLossV2 takes over"
    if not chip.legacy_path:
        outcome = f"the call fails, as {chip} has no legacy path"
    return (
        f"If the installed library lacks the symbol {API}, {outcome} (DO_COMPATIBILITY). "
        "No dtype or shape causes that."
    )


class _CheckedCall(NamedTuple):
    """A call's plan and its checked arguments."""

    plan: Plan
    batch: Batch
    labels: Array  # Concatenated. Empty if the call is refused, or a Spec stands for their values.


def _check(
    log_probs: ArrayLike | Spec,
    targets: ArrayLike | Spec,
    input_lengths: ArrayLike | Spec,
    target_lengths: ArrayLike | Spec,
    blank: int,
    zero_infinity: bool,
    chip: str | Chip | None,
    entry: Entry,
) -> _CheckedCall:
    if isinstance(log_probs, list | tuple):
        log_probs = as_padded_scores(log_probs, input_lengths)
    targets = targets if isinstance(targets, Spec) else as_labels(targets, target_lengths)
    batch = check_batch(log_probs, targets, input_lengths, target_lengths, blank)
    longest = batch.longest_target
    plan = _plan_sizes(log_probs, targets, longest, batch.blank, zero_infinity, entry, chip)
    if chip and not (batch.input_lengths.all() and batch.target_lengths.all()):
        note = "A length is 0, which the vendor's document excludes: a device may answer otherwise."
        plan = replace(plan, notes=(*plan.notes, note))
    if isinstance(target_lengths, Spec):
        note = f"target_lengths has no values, so the longest target is taken to be {longest:,}."
        plan = replace(plan, notes=(*plan.notes, note))
    if plan.refusal or isinstance(targets, Spec) or isinstance(target_lengths, Spec):
        return _CheckedCall(plan, batch, np.empty(0, INT64))
    return _CheckedCall(plan, batch, checked_labels(targets, batch))


def _check_reduction(batch: Batch, reduction: str) -> None:
    as_choice(reduction, "reduction", ("none", "sum", "mean"))
    if not batch.input_lengths.size:
        raise ValueError(
            f"log_probs has shape {batch.shape}, which is empty; pass at least one item"
        )


def _plan(*arguments: Any, entry: Entry) -> Plan:
    """F.ctc_loss."""
    log_probs, targets, frames, counts, blank, reduction, zero_infinity, chip = arguments
    plan, batch, _ = _check(log_probs, targets, frames, counts, blank, zero_infinity, chip, entry)
    _check_reduction(batch, reduction)
    loss, notes = plan.outputs[0], plan.notes
    if reduction != "none":
        loss = Spec((), loss.dtype)
        notes += (f"PyTorch takes the {reduction} over the batch itself, in further launches.",)
    if entry == "backward":
        outputs = loss, spec_of(log_probs)
        return replace(plan, call="ctc_loss_and_grad", outputs=outputs, notes=notes)
    return replace(plan, call="ctc_loss", outputs=(loss,), notes=notes)


def _plan_jit(plan: Plan, call: jit.Arguments) -> Plan:
    """F.ctc_loss in JIT mode."""
    log_probs, targets, frames, counts, blank, _, zero_infinity, chip = call.values()
    native, batch, _ = _check(log_probs, targets, frames, counts, blank, False, chip, "forward")
    x = Spec(batch.shape, native.outputs[0].dtype)
    labels = targets if isinstance(targets, Spec) else spec_of(as_labels(targets, counts))
    draft = jit.JitDraft(plan, x)
    draft.cast(labels, INT64, WIDENS_TARGETS)
    run = partial(jit.ctc_loss, draft, x, native.outputs[1], zero_infinity=bool(zero_infinity))
    run(backward=False, blank=batch.blank + batch.longest_target * batch.shape[2])
    if plan.call == "ctc_loss_and_grad":
        run(backward=True, blank=batch.blank)
    return draft.finish()


def _weights(batch: Batch, reduction: str) -> Array:
    """Return each item's weight in the result. The mean is per label, and then per item."""
    counts = batch.target_lengths
    if reduction == "mean":
        return (1 / counts.size) / np.maximum(counts, 1)
    return np.ones(counts.size)


def _is_infinite(nll: Array, dtype: DType) -> Array:
    """Mark the infinite losses. As in PyTorch, those include any that overflows the dtype."""
    return nll > np.finfo(arithmetic_dtype(dtype)).max


def _reduced(nll: Array, batch: Batch, reduction: str, zero_infinity: bool, dtype: DType) -> Array:
    if zero_infinity:
        nll = np.where(_is_infinite(nll, dtype), 0, nll)
    if reduction == "none":
        return rounded(nll if batch.batched else nll[0], dtype)
    return rounded(sum((nll * _weights(batch, reduction)).tolist()), dtype)


@planned_by(partial(_plan, entry="forward"), jit=_plan_jit)
def ctc_loss(
    log_probs: ArrayLike,
    targets: ArrayLike,
    input_lengths: ArrayLike,
    target_lengths: ArrayLike,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    chip: str | Chip | None = None,
) -> Array:
    """Compute the CTC loss: minus the log of the summed probability of each target's paths.

    The arguments are those of `torch.nn.functional.ctc_loss`.

    Parameters
    ----------
    log_probs : array_like of floats, (T, N, C), or (T, C) for one item
        Log-probabilities, for T frames, N items and C classes.
    targets : array_like of int, (N, S) or (sum(target_lengths),)
        The labels, with any padding, or those of all items in one row. None is the blank.
    input_lengths, target_lengths : array_like of int, (N,)
        How many frames, and how many labels, each item has.
    blank : int
        The class that stands for no label.
    reduction : {"mean", "sum", "none"}
        "mean" divides each loss by its target's length first.
    zero_infinity : bool
        Count a target that no path can spell as 0 instead of inf.
    chip : str or Chip, optional
        The chip whose rules apply. By default there are no device limits.

    Returns
    -------
    ndarray of log_probs' dtype, 0-d, or (N,) for "none"

    Examples
    --------
    Of the four paths through two frames, three spell the label:

    >>> log_probs = np.log(np.full((2, 2), 0.5))
    >>> print(np.exp(-npuops.ctc_loss(log_probs, [1], 2, 1)).round(3))
    0.75
    """
    lengths = as_array(input_lengths), as_array(target_lengths)
    x, targets = as_padded_scores(log_probs, input_lengths), as_labels(targets, target_lengths)
    plan, batch, labels = _check(x, targets, *lengths, blank, zero_infinity, chip, "forward")
    _check_reduction(batch, reduction)
    plan.accepted()
    nll = kernels.ctc_nll(*batch.for_kernel(x, labels))
    return _reduced(nll, batch, reduction, zero_infinity, x.dtype)


@planned_by(partial(_plan, entry="backward"), jit=_plan_jit)
def ctc_loss_and_grad(
    log_probs: ArrayLike,
    targets: ArrayLike,
    input_lengths: ArrayLike,
    target_lengths: ArrayLike,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    chip: str | Chip | None = None,
) -> tuple[Array, Array]:
    """Compute `ctc_loss` and its gradient, by PyTorch's convention.

    Parameters
    ----------
    log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity, chip
        As for `ctc_loss`.

    Returns
    -------
    loss : ndarray, 0-d, or (N,) for "none"
    grad : ndarray, of the shape and dtype of `log_probs`
        Softmax minus posterior, scaled by the reduction: the derivative by the *logits*. With
        "none" it is that of the sum. It is 0 beyond an item's frames. Within them it is NaN for
        an infinite loss, or 0 with `zero_infinity`.

    Examples
    --------
    >>> log_probs = np.log(np.full((2, 2), 0.5))
    >>> loss, grad = npuops.ctc_loss_and_grad(log_probs, [1], 2, 1)
    >>> grad.round(3)
    array([[ 0.167, -0.167],
           [ 0.167, -0.167]])
    """
    lengths = as_array(input_lengths), as_array(target_lengths)
    x, targets = as_padded_scores(log_probs, input_lengths), as_labels(targets, target_lengths)
    plan, batch, labels = _check(x, targets, *lengths, blank, zero_infinity, chip, "backward")
    _check_reduction(batch, reduction)
    plan.accepted()
    cells = max((batch.input_lengths * (2 * batch.target_lengths + 1)).tolist())
    require_room(
        cells, "the largest item's lattice", "split it, or call ctc_loss, which keeps no lattice"
    )
    nll, grad = kernels.ctc_gradient(*batch.for_kernel(x, labels), _weights(batch, reduction))
    for item in np.flatnonzero(_is_infinite(nll, x.dtype)):
        grad[: batch.input_lengths[item], item] = 0 if zero_infinity else np.nan
    return _reduced(nll, batch, reduction, zero_infinity, x.dtype), grad.reshape(x.shape)


def _plan_native(*arguments: Any) -> Plan:
    log_probs, targets, frames, counts, blank, zero_infinity, chip = arguments
    return _check(log_probs, targets, frames, counts, blank, zero_infinity, chip, "native").plan


@planned_by(_plan_native)
def native_ctc_loss(
    log_probs: ArrayLike,
    targets: ArrayLike,
    input_lengths: ArrayLike,
    target_lengths: ArrayLike,
    blank: int = 0,
    zero_infinity: bool = False,
    *,
    chip: str | Chip | None = None,
) -> tuple[Array, Array]:
    """Each item's loss and its lattice, as the vendor's ``op_api::_ctc_loss``.

    Parameters
    ----------
    log_probs, targets, input_lengths, target_lengths, blank, chip
        As for `npuops.ctc_loss`.
    zero_infinity : bool
        Only CTCLossV3 applies it. On every other route that is left to the caller.

    Returns
    -------
    loss : ndarray, (N,)
    log_alpha : ndarray, (N, T, W)
        W is twice the longest target plus 1, which most chips round up to a multiple of 8.
        Cells outside an item's lattice hold -inf.

    Examples
    --------
    >>> log_probs = np.log(np.full((2, 1, 2), 0.5))
    >>> loss, log_alpha = npuops.native.ctc_loss(log_probs, [[1]], [2], [1])
    >>> np.exp(log_alpha[0]).round(3)
    array([[0.5 , 0.5 , 0.  ],
           [0.25, 0.5 , 0.25]])
    """
    lengths = as_array(input_lengths), as_array(target_lengths)
    x, targets = as_padded_scores(log_probs, input_lengths), as_labels(targets, target_lengths)
    plan, batch, labels = _check(x, targets, *lengths, blank, zero_infinity, chip, "native")
    loss, lattice = plan.accepted().outputs
    require_room(
        lattice.size,
        f"log_alpha, {lattice},",
        "split the batch, or call npuops.ctc_loss, which keeps no lattice",
    )
    log_alpha = np.full(lattice.shape, -np.inf, lattice.dtype)
    if not loss.size:
        return np.empty(loss.shape, loss.dtype), log_alpha
    nll = kernels.ctc_nll(*batch.for_kernel(x, labels), log_alpha)
    if zero_infinity and any(step.kernel == "CTCLossV3" for step in plan.steps):
        nll[nll == np.inf] = 0
    return rounded(nll.reshape(loss.shape), loss.dtype), log_alpha
