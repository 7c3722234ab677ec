"""F.kl_div, by way of aclnnKlDiv: promote, broadcast, and one AiCore kernel."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from .._util.arrays import Spec, as_array, described
from .._util.dtypes import FLOAT32, FLOATS, Array, DType
from .._util.shapes import Shape, as_choice, as_flag
from ..advice import fewer_dims, to_float32, together
from ..plan import (
    ChipName,
    Plan,
    Step,
    cast,
    optional_chip,
    planned_by,
    refuse_dtype,
    refuse_rank,
    require_dtype,
)
from .native_kl_div import ACCEPTED, compute

_API = "aclnnKlDiv"


def _promoted(x: Spec, target: Spec) -> DType:
    """PyTorch's rule for two floats: a 0-d array yields to one with axes."""
    if bool(x.shape) != bool(target.shape):
        return x.dtype if x.shape else target.dtype
    if x.dtype != target.dtype and x.dtype.itemsize == target.dtype.itemsize:
        return FLOAT32
    return x.dtype if x.dtype.itemsize >= target.dtype.itemsize else target.dtype


@lru_cache(maxsize=512)
def _broadcast(x: Shape, target: Shape) -> Shape:
    try:
        return np.broadcast_shapes(x, target)
    except ValueError:
        raise ValueError(
            f"input {x} and target {target} do not broadcast; give them one shape"
        ) from None


@lru_cache(maxsize=512)
def _rule(x_key: Any, target_key: Any, reduction: str, log_target: bool, name: ChipName) -> Plan:
    x, target, chip = Spec(*x_key), Spec(*target_key), optional_chip(name)
    shape = _broadcast(x.shape, target.shape)
    out = Spec(shape if reduction == "none" else (), _promoted(x, target))
    plan = Plan("kl_div", chip, (out,))
    if chip is None:
        require_dtype(plan.call, x.dtype, FLOATS)
        require_dtype(plan.call, target.dtype, FLOATS)
        return plan
    refusal = refuse_dtype(chip, _API, "input", x.dtype, ACCEPTED)
    refusal = refusal or refuse_dtype(chip, _API, "targets", target.dtype, ACCEPTED)
    advice = to_float32("each argument", x.dtype, target.dtype) if refusal else None
    if refusal := refusal or refuse_rank(_API, x, target):
        return replace(plan, refusal=refusal, advice=together(advice, fewer_dims(x, target)))
    if not math.prod(shape):
        return replace(plan, notes=("An empty input launches no KLDivV2.",))
    attrs = {
        "reduction": "sum" if reduction == "batchmean" else reduction,
        "log_target": log_target,
    }
    steps = (
        *cast(chip, x, out.dtype, "The input takes the common dtype"),
        *cast(chip, target, out.dtype, "The target takes the common dtype"),
        Step("KLDivV2", "AiCore", out.shape, out.dtype, attrs, "KLDivV2 has no AiCpu branch."),
    )
    note = (
        f"PyTorch asks for the sum and divides it by {math.prod(x.shape[:1]):,} itself, a launch "
        "above this layer. npuops rounds only after that division."
    )
    return replace(plan, steps=steps, notes=(note,) * (reduction == "batchmean"))


def _plan(input: Any, target: Any, reduction: str, log_target: bool, chip: ChipName) -> Plan:
    reduction = as_choice(reduction, "reduction", ("none", "sum", "mean", "batchmean"))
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
    """The terms target * (log(target) - input), reduced. `input` holds log-probabilities.

    `target` holds probabilities, or their logarithms with `log_target`. The two broadcast.
    "none" keeps the terms and "sum" adds them. "mean" divides that sum by the number of terms,
    and "batchmean", which is the KL divergence per item, by the length of input's first axis.
    """
    x, target = as_array(input), as_array(target)
    plan = _plan(x, target, reduction, log_target, chip).accepted()
    divided = (
        _broadcast(x.shape, target.shape)
        if reduction == "mean"
        else x.shape[: reduction == "batchmean"]
    )
    return compute(
        x, target, bool(log_target), None if reduction == "none" else math.prod(divided), plan
    )
