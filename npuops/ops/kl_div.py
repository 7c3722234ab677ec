"""kl_div: aclnn promotes and broadcasts before its kernel. The legacy path does neither."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._util.arrays import Spec, as_array, spec_of
from .._util.dtypes import (
    FLOAT16,
    FLOAT32,
    FLOATS,
    HALVES,
    Array,
    DType,
    converted,
    listed,
    rounded,
)
from .._util.shapes import Shape
from ..advice import CallInstead, Convert
from ..chips import Chip
from ..plan import Plan
from . import jit
from .binding import planned_by, planner
from .draft import Draft, conversions, finalize_output, require_dtype

API = "aclnnKlDiv"
ACCEPTED = (*HALVES, "float32")

Reduction: TypeAlias = Literal["none", "sum", "mean", "batchmean"]
LegacyReduction: TypeAlias = Literal["none", "sum", "mean"]


@planner
def _plan(
    input: Spec, target: Spec, reduction: Reduction, log_target: bool, chip: Chip | None
) -> Plan:
    """aclnnKlDiv. It has no router: its one kernel always runs on AiCore."""
    shape = _broadcast(input.shape, target.shape)
    out = Spec(shape if reduction == "none" else (), _promoted(input, target))
    if chip is None:
        require_dtype("kl_div", input.dtype, FLOATS)
        require_dtype("kl_div", target.dtype, FLOATS)
        return Plan("kl_div", None, (out,))
    draft = Draft("kl_div", chip, out)
    draft.check_dtype(API, "input", input.dtype, ACCEPTED)
    draft.check_dtype(API, "targets", target.dtype, ACCEPTED)
    draft.check_rank(API, input, target)
    if math.prod(shape):
        result = Spec(out.shape, _common(input.dtype, target.dtype))
        draft.cast(input, result.dtype, "The input takes the common dtype")
        draft.cast(target, result.dtype, "The target takes the common dtype")
        asked = "sum" if reduction == "batchmean" else reduction
        reason = "KLDivV2 has no AiCpu branch."
        draft.launch("KLDivV2", "AiCore", result, reason, reduction=asked, log_target=log_target)
        draft.cast(result, out.dtype, "A 0-d argument does not widen the result")
        if reduction == "batchmean":
            draft.note(_batchmean_note(input, out))
    else:
        draft.note("An empty input launches no KLDivV2.")
    dtypes, accepted = {"input": input.dtype, "target": target.dtype}, chip.has(ACCEPTED)
    refused = {name: dtype for name, dtype in dtypes.items() if dtype.name not in accepted}
    return draft.finish(*_to_float32(chip, **refused))


def _to_float32(chip: Chip, **arguments: DType) -> list[Convert]:
    return [
        change
        for name, dtype in arguments.items()
        if dtype != FLOAT32
        for change in conversions(chip, name, dtype, FLOAT32)
    ]


def _batchmean_note(input: Spec, out: Spec) -> str:
    note = (
        f"PyTorch asks for the sum and divides it by {_batch_size(input.shape):,} itself, "
        "in a further launch."
    )
    if out.dtype == FLOAT16:
        return f"{note} That float16 sum overflows above 65504 even if the mean fits: use float32."
    return note


@lru_cache(maxsize=512)
def _broadcast(x: Shape, target: Shape) -> Shape:
    try:
        return np.broadcast_shapes(x, target)
    except ValueError:
        raise ValueError(
            f"input {x} and target {target} do not broadcast; give them one shape"
        ) from None


def _promoted(x: Spec, target: Spec) -> DType:
    """PyTorch's promotion of two floats: a 0-d array takes the dtype of one with axes."""
    if x.shape and not target.shape:
        return x.dtype
    if target.shape and not x.shape:
        return target.dtype
    return _common(x.dtype, target.dtype)


def _common(x: DType, target: DType) -> DType:
    """aclnn's promotion, which looks at the dtypes alone."""
    if x != target and x.itemsize == target.itemsize:
        return FLOAT32  # Neither of float16 and bfloat16 holds the other.
    return x if x.itemsize >= target.itemsize else target


def _batch_size(shape: Shape) -> int:
    return shape[0] if shape else 1


def _kernel_dtype(plan: Plan) -> DType:
    """Return the dtype that KLDivV2 computes in, which is that of the plan's first launch."""
    return plan.steps[0].dtype if plan.steps else plan.outputs[0].dtype


def _terms(x: Array, target: Array, log_target: bool, plan: Plan) -> Array:
    (out,) = plan.outputs
    if not (x.size and target.size):
        return np.empty(out.shape, out.dtype)
    terms = kernels.kl_terms(x, target, log_target, _kernel_dtype(plan))
    return finalize_output(terms if terms.dtype == out.dtype else converted(terms, out.dtype), plan)


def _total(x: Array, target: Array, log_target: bool, plan: Plan) -> float:
    if not (x.size and target.size):
        return 0.0
    return kernels.kl_sum(x, target, log_target, _kernel_dtype(plan))


def _divided(total: float, divisor: int, plan: Plan) -> Array:
    quotient = total / divisor if divisor else math.nan
    return finalize_output(rounded(quotient, plan.outputs[0].dtype), plan)


def _plan_jit(plan: Plan, call: jit.Arguments) -> Plan:
    """In JIT mode the call takes the legacy path."""
    x, target = spec_of(call["input"]), spec_of(call["target"])
    draft = jit.JitDraft(plan, x, target)
    if x.shape != target.shape:
        draft.refuse(f"We assume that the legacy KLDiv does not broadcast {x} and {target}.")
    reduction = "sum" if call["reduction"] == "batchmean" else call["reduction"]
    _legacy(draft, x, target, reduction, bool(call["log_target"]))
    if call["reduction"] == "batchmean":
        draft.note(_batchmean_note(x, plan.outputs[0]))
    return draft.finish()


@planned_by(_plan, jit=_plan_jit)
def kl_div(
    input: ArrayLike,
    target: ArrayLike,
    reduction: str = "mean",
    log_target: bool = False,
    *,
    chip: str | Chip | None = None,
) -> Array:
    """Compute the KL divergence from terms target * (log(target) - input), as `F.kl_div`.

    Parameters
    ----------
    input : array_like of floats, (N, ...)
        The model's *log*-probabilities.
    target : array_like of floats, which broadcasts with `input`
        Probabilities. A zero adds nothing, unless `input` is infinite there.
    reduction : {"mean", "batchmean", "sum", "none"}
        "batchmean" divides the sum by N, and is the KL divergence per item. "mean" divides it by
        the number of terms. "none" keeps the terms.
    log_target : bool
        Whether `target` holds log-probabilities too.
    chip : str or Chip, optional
        The chip whose rules apply. By default there are no device limits.

    Returns
    -------
    ndarray, 0-d, or of the broadcast shape for "none"
        It has the two inputs' common dtype. With a chip, "batchmean" rounds the sum to that dtype
        before it divides, as the device does.

    Examples
    --------
    >>> model, truth = np.log([[0.25, 0.75]]), [[1.0, 0.0]]
    >>> print(npuops.kl_div(model, truth, "batchmean").round(3))
    1.386
    >>> print(npuops.kl_div(model, truth, "mean").round(3))
    0.693
    """
    x, target = as_array(input), as_array(target)
    plan = _plan(x, target, reduction, log_target, chip).accepted()
    if reduction == "none":
        return _terms(x, target, log_target, plan)
    count = math.prod(_broadcast(x.shape, target.shape))
    divisor = {"sum": 1, "mean": count, "batchmean": _batch_size(x.shape)}[reduction]
    total = _total(x, target, log_target, plan)
    if reduction == "batchmean" and plan.chip:
        total = float(_divided(total, 1, plan))  # The device returns the sum, so it is rounded.
    return _divided(total, divisor, plan)


@planner
def _plan_native(
    input: Spec, target: Spec, reduction: LegacyReduction, log_target: bool, chip: Chip | None
) -> Plan:
    """acl_op::kl_div."""
    if input.shape != target.shape:
        raise ValueError(
            f"input is {input.shape} and target is {target.shape}, but the legacy KLDiv does not "
            "broadcast; use npuops.kl_div, which does"
        )
    out = Spec(input.shape if reduction == "none" else (), input.dtype)
    if chip is None:
        require_dtype("native.kl_div", input.dtype, FLOATS)
        require_dtype("native.kl_div", target.dtype, FLOATS)
        return Plan("native.kl_div", None, (out,))
    draft = Draft("native.kl_div", chip, out)
    if not chip.legacy_path:
        draft.refuse(f"{chip} has no legacy acl_op path.")
    _legacy(draft, input, target, reduction, log_target)
    modern = CallInstead("kl_div", "KLDivV2")
    if input.dtype == target.dtype and input.dtype.name in chip.has(ACCEPTED):
        return draft.finish(modern)
    return draft.finish(*_to_float32(chip, input=input.dtype, target=target.dtype), modern)


def _legacy(draft: Draft, input: Spec, target: Spec, reduction: str, log_target: bool) -> None:
    (out,) = draft.outputs
    if input.dtype != target.dtype:
        draft.refuse(
            f"The legacy KLDiv does not promote {input.dtype} and {target.dtype} to one dtype."
        )
    if input.dtype.name not in (accepted := draft.chip.has(ACCEPTED)):
        draft.refuse(
            f"We assume that the legacy KLDiv refuses {input.dtype} input, as {API} does: "
            f"on {draft.chip} that takes {listed(accepted)}."
        )

    asked = "batchmean" if reduction == "mean" else reduction
    reason = "The legacy path only names the operator; the graph compiler picks its engine."
    draft.launch("KLDiv", "compiler", out, reason, reduction=asked, log_target=log_target)
    if reduction == "mean":
        _launch_division(draft, input.shape, out)
    if log_target:
        draft.note(
            "The source passes log_target on and npuops honours it; "
            "whether KLDiv does is not established."
        )


def _launch_division(draft: Draft, shape: Shape, out: Spec) -> None:
    per_item = math.prod(shape[1:])
    reason = (
        f"KLDiv has no mean. It divided by {_batch_size(shape):,}, and its rounded result is now "
        f"divided by {per_item:,}."
    )
    draft.launch("RealDiv", "compiler", out, reason, divisor=per_item)
    as_int32 = (per_item + 2**31) % 2**32 - 2**31
    if as_int32 != per_item:
        draft.note(
            f"The source holds the divisor {per_item:,} in 32 bits, so a device would divide by "
            f"{as_int32:,}. npuops divides exactly."
        )


@planned_by(_plan_native)
def native_kl_div(
    input: ArrayLike,
    target: ArrayLike,
    reduction: str = "mean",
    log_target: bool = False,
    *,
    chip: str | Chip | None = None,
) -> Array:
    """`npuops.kl_div` on the legacy path, as the vendor's ``acl_op::kl_div``.

    Parameters
    ----------
    input, target : array_like of floats, both (N, ...)
        Log-probabilities and probabilities. They do not broadcast.
    reduction : {"mean", "sum", "none"}
        "mean" rounds twice: the sum over N, and then that over the other lengths.
    log_target : bool
        Whether `target` holds log-probabilities too.
    chip : str or Chip, optional
        The chip whose rules apply. By default there are no device limits.

    Returns
    -------
    ndarray of input's dtype, 0-d, or (N, ...) for "none"

    Examples
    --------
    The first quotient overflows float16, though the mean would fit:

    >>> x, target = np.full((1, 1000), -100, "float16"), np.ones((1, 1000), "float16")
    >>> float(npuops.native.kl_div(x, target)), float(npuops.kl_div(x, target))
    (inf, 100.0)
    """
    x, target = as_array(input), as_array(target)
    plan = _plan_native(x, target, reduction, log_target, chip).accepted()
    if reduction == "none":
        return _terms(x, target, log_target, plan)
    total = _total(x, target, log_target, plan)
    if reduction == "sum":
        return _divided(total, 1, plan)
    batchmean = _divided(total, _batch_size(x.shape), plan)
    return _divided(float(batchmean), math.prod(x.shape[1:]), plan)
