"""acl_op::kl_div, the legacy path: its mean is a batchmean and then a division."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from .. import kernels
from .._util.arrays import Spec, as_array, described
from .._util.dtypes import FLOATS, HALVES, Array, rounded
from .._util.shapes import Shape, as_choice, as_flag
from ..advice import to_float32
from ..plan import ChipName, Plan, Step, optional_chip, planned_by, refuse_dtype, require_dtype
from .result import delivered

ACCEPTED = (*HALVES, "float32")


def compute(x: Array, target: Array, log_target: bool, divisor: int | None, plan: Plan) -> Array:
    """The terms if there is no divisor, and otherwise their sum over it, rounded once."""
    out, empty = plan.outputs[0], not (x.size and target.size)
    if divisor is None and empty:
        return np.empty(out.shape, out.dtype)
    if divisor is None:
        return delivered(kernels.kl_terms(x, target, log_target, out.dtype), plan)
    return _divided(
        0.0 if empty else kernels.kl_sum(x, target, log_target, out.dtype), divisor, plan
    )


def _divided(total: float, divisor: int, plan: Plan) -> Array:
    return delivered(rounded(total / divisor if divisor else math.nan, plan.outputs[0].dtype), plan)


def _mean_divisors(shape: Shape) -> tuple[int, int]:
    """The batch size, and the product of the other lengths."""
    return math.prod(shape[:1]), math.prod(shape[1:])


def _steps(x: Spec, out: Spec, reduction: str, log_target: bool) -> tuple[Step, ...]:
    attrs = {
        "reduction": "batchmean" if reduction == "mean" else reduction,
        "log_target": log_target,
    }
    reason = "The legacy path only names the operator; the graph compiler picks its engine."
    step = Step("KLDiv", "compiler", out.shape, out.dtype, attrs, reason)
    if reduction != "mean":
        return (step,)
    batch, rest = _mean_divisors(x.shape)
    reason = (
        f"KLDiv has no mean. It divided by {batch:,}, and its rounded result is now divided by "
        f"{rest:,}."
    )
    return step, Step("RealDiv", "compiler", (), out.dtype, {"divisor": rest}, reason)


@lru_cache(maxsize=512)
def _rule(x_key: Any, target_key: Any, reduction: str, log_target: bool, name: ChipName) -> Plan:
    x, target, chip = Spec(*x_key), Spec(*target_key), optional_chip(name)
    if x.shape != target.shape:
        raise ValueError(
            f"input is {x.shape} and target is {target.shape}, but the legacy KLDiv does not "
            "broadcast; use npuops.kl_div, which does"
        )
    plan = Plan("native.kl_div", chip, (Spec(x.shape if reduction == "none" else (), x.dtype),))
    if chip is None:
        require_dtype(plan.call, x.dtype, FLOATS)
        require_dtype(plan.call, target.dtype, FLOATS)
        return plan
    refusal = refuse_dtype(chip, "The legacy KLDiv, we assume,", "input", x.dtype, ACCEPTED)
    if x.dtype != target.dtype:
        refusal = f"The legacy KLDiv does not promote {x.dtype} and {target.dtype} to one dtype."
    advice = to_float32("each argument", x.dtype, target.dtype) if refusal else None
    if not chip.legacy_path:
        refusal = f"{chip} has no legacy acl_op path."
    if refusal:
        modern = "Call npuops.kl_div, whose KLDivV2 runs on AiCore."
        return replace(plan, refusal=refusal, advice=f"{advice} {modern}" if advice else modern)
    notes = []
    rest = _mean_divisors(x.shape)[1]
    if reduction == "mean" and rest >= 2**31:
        narrowed = (rest + 2**31) % 2**32 - 2**31
        notes.append(
            f"The source holds the divisor {rest:,} in 32 bits, so a device would divide by "
            f"{narrowed:,}. npuops divides exactly."
        )
    if log_target:
        notes.append(
            "The source passes log_target on and npuops honours it; "
            "whether KLDiv does is not established."
        )
    return replace(
        plan, steps=_steps(x, plan.outputs[0], reduction, log_target), notes=tuple(notes)
    )


def _plan(input: Any, target: Any, reduction: str, log_target: bool, chip: ChipName) -> Plan:
    reduction = as_choice(reduction, "reduction", ("none", "sum", "mean"))
    return _rule(
        described(input), described(target), reduction, as_flag(log_target, "log_target"), chip
    )


@planned_by(_plan)
def kl_div(
    input: Any,
    target: Any,
    reduction: str = "mean",
    log_target: bool = False,
    *,
    chip: ChipName = None,
) -> Array:
    """The KL divergence of two arrays of one shape, in input's dtype. `input` is in log space.

    "mean" rounds twice: the sum over the batch size, then that over the other lengths.
    """
    x, target = as_array(input), as_array(target)
    plan = _plan(x, target, reduction, log_target, chip).accepted()
    batch, rest = _mean_divisors(x.shape)
    result = compute(
        x, target, bool(log_target), {"none": None, "sum": 1, "mean": batch}[reduction], plan
    )
    return _divided(float(result), rest, plan) if reduction == "mean" else result
