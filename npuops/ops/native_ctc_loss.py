"""op_api::_ctc_loss: a loss per item, and the lattice that the backward pass would reuse."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from .. import kernels
from .._util.arrays import Spec, described
from .._util.dtypes import FLOATS, INT64, Array, rounded
from .._util.shapes import Shape, as_flag
from ..plan import ChipName, Plan, optional_chip, planned_by, require_dtype
from .ctc_batch import Batch, as_labels, check_batch, checked_labels, require_room, with_values
from .ctc_routing import Sizes, launches


@lru_cache(maxsize=512)
def _rule(
    shape: Shape,
    batched: bool,
    longest: int,
    dtype: Any,
    targets: Any,
    blank: int,
    zero_infinity: bool,
    backward: bool,
    name: ChipName,
) -> Plan:
    chip, loss = optional_chip(name), Spec(shape[1:2] if batched else (), dtype)
    sizes = Sizes(shape[0], shape[1], shape[2], longest, loss.dtype, Spec(*targets))
    log_alpha = Spec((shape[1], shape[0], sizes.alpha_width(chip)), dtype)
    plan = Plan("native.ctc_loss", chip, (loss, log_alpha))
    if chip is None:
        require_dtype("ctc_loss", loss.dtype, FLOATS)
        return plan
    return launches(plan, chip, sizes, {"blank": blank, "zero_infinity": zero_infinity}, backward)


def prepare(
    log_probs: Any,
    targets: Any,
    input_lengths: Any,
    target_lengths: Any,
    blank: int,
    zero_infinity: bool,
    chip: ChipName,
    backward: bool = False,
) -> tuple[Plan, Batch, Array]:
    """Check a call and plan it. Also return its sizes, and its labels unless targets is a Spec."""
    targets = targets if isinstance(targets, Spec) else as_labels(targets)
    batch = check_batch(log_probs, targets, input_lengths, target_lengths, blank)
    plan = _rule(
        batch.shape,
        batch.batched,
        batch.longest_target,
        described(log_probs)[1],
        described(targets),
        batch.blank,
        as_flag(zero_infinity, "zero_infinity"),
        backward,
        chip,
    )
    if isinstance(target_lengths, Spec):
        note = (
            "target_lengths has no values, so the longest target is taken to be "
            f"{batch.longest_target:,}."
        )
        plan = replace(plan, notes=(*plan.notes, note))
    unread = plan.refusal or isinstance(targets, Spec) or isinstance(target_lengths, Spec)
    return plan, batch, np.empty(0, INT64) if unread else checked_labels(targets, batch)


def _plan(*arguments: Any) -> Plan:
    return prepare(*arguments)[0]


@planned_by(_plan)
def ctc_loss(
    log_probs: Any,
    targets: Any,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    zero_infinity: bool = False,
    *,
    chip: ChipName = None,
) -> tuple[Array, Array]:
    """Each item's negative log-likelihood, (N,), and log_alpha, (N, T, W).

    The arguments are those of `npuops.ctc_loss`. W is twice the longest target plus 1, which most
    chips round up to a multiple of 8; cells outside an item's lattice hold -inf.
    Only CTCLossV3 applies `zero_infinity`. On every other route that is left to the caller.
    """
    arrays = with_values(log_probs, targets, input_lengths, target_lengths)
    plan, batch, labels = prepare(*arrays, blank, zero_infinity, chip)
    loss, lattice = plan.accepted().outputs
    require_room(
        lattice.size,
        f"log_alpha, {lattice},",
        "split the batch, or call npuops.ctc_loss, which keeps no lattice",
    )
    log_alpha = np.full(lattice.shape, -np.inf, lattice.dtype)
    nll = (
        kernels.ctc_nll(*batch.for_kernel(arrays[0], labels), log_alpha)
        if loss.size
        else np.empty(0)
    )
    if zero_infinity and any(step.kernel == "CTCLossV3" for step in plan.steps):
        nll[nll == np.inf] = 0
    return rounded(nll.reshape(loss.shape), loss.dtype), log_alpha
