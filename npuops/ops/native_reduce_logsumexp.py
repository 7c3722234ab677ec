"""l0op::ReduceLogSumExp: AiCore for two dtypes, and no branch at all for the others."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from .. import kernels
from .._util.arrays import Spec, as_array, described
from .._util.dtypes import FLOATS, Array
from .._util.shapes import Dims, Shape, as_dims, as_flag, reduced_shape, resolve_axes_or_all
from ..advice import to_float32
from ..plan import ChipName, Plan, Step, optional_chip, planned_by, require_dtype
from .result import delivered

_ON_AICORE = ("float16", "float32")


def route(out: Spec, keep_dim: bool) -> Step:
    """The launch that reduces into `out`, which is float16 or float32."""
    attrs = {"keep_dims": keep_dim, "noop_with_empty_axes": True}
    reason = f"exp, sum and log in one kernel; {out.dtype} is on its AiCore list on every chip."
    return Step("ReduceLogSumExp", "AiCore", out.shape, out.dtype, attrs, reason)


def compute(x: Array, dim: Dims, plan: Plan) -> Array:
    """The logsumexp that a plan describes, always in the stable form."""
    out, axes = plan.outputs[0], resolve_axes_or_all(as_dims(dim), x.shape)
    values = (
        kernels.reduce_logsumexp(x, axes, out.dtype)
        if x.size
        else np.full(out.shape, -np.inf, out.dtype)
    )
    return delivered(values, plan)


@lru_cache(maxsize=512)
def _rule(shape: Shape, dtype: Any, dims: Shape, keep_dim: bool, name: ChipName) -> Plan:
    x, chip = Spec(shape, dtype), optional_chip(name)
    out = Spec(reduced_shape(x.shape, resolve_axes_or_all(dims, x.shape), keep_dim), x.dtype)
    plan = Plan("native.reduce_logsumexp", chip, (out,))
    if not x.shape:
        return replace(plan, notes=("A 0-d input comes back as it is, whatever its dtype.",))
    if chip is None:
        require_dtype(plan.call, x.dtype, FLOATS)
        return plan
    if x.dtype.name in _ON_AICORE:
        note = (
            "The 950's kernel subtracts no maximum and overflows above 88.7; "
            "npuops always computes the stable form."
        )
        return replace(plan, steps=(route(out, keep_dim),), notes=(note,))
    refusal = (
        f"ReduceLogSumExp has no AiCpu branch, and {x.dtype} is not on its AiCore list (float16, "
        "float32): "
        "a device would launch nothing, and return a tensor that was never written."
    )
    return replace(plan, refusal=refusal, advice=to_float32("x", x.dtype))


def _plan(x: Any, dim: Dims, keep_dim: bool, chip: ChipName) -> Plan:
    return _rule(*described(x), as_dims(dim), as_flag(keep_dim, "keep_dim"), chip)


@planned_by(_plan)
def reduce_logsumexp(x: Any, dim: Dims, keep_dim: bool = False, *, chip: ChipName = None) -> Array:
    """log(sum(exp(x))) over the axes `dim`, in x's dtype. An empty list means all axes."""
    x = as_array(x)
    plan = _plan(x, dim, keep_dim, chip).accepted()
    return compute(x, dim, plan) if x.ndim else x.copy()
