"""l0op::ReduceSumOp: a sum that keeps its dtype, on AiCore or on one of two AiCpu kernels."""

from functools import lru_cache
from typing import Any

import numpy as np

from .. import kernels
from .._util.arrays import Spec, as_array, described
from .._util.dtypes import EXACT, INT64, Array, DType, listed
from .._util.shapes import Dims, Shape, as_dims, as_flag, reduced_shape, resolve_axes
from ..advice import NARROWED_SUM, convert, to_float32, together
from ..chips import Chip
from ..plan import ChipName, Plan, Step, optional_chip, planned_by
from .result import delivered


def route(chip: Chip, out: Spec, keep_dim: bool) -> Step:
    """The launch that sums into `out`."""
    name, on_list = (
        out.dtype.name,
        f"ReduceSum's AiCore list for {chip} ({listed(chip.sum_on_aicore)})",
    )
    attrs: dict[str, Any] = {"keep_dims": keep_dim}
    if name in chip.sum_on_aicore:
        attrs["noop_with_empty_axes"] = True
        return Step("ReduceSum", "AiCore", out.shape, out.dtype, attrs, f"{name} is on {on_list}.")
    if out.dtype == INT64:
        reason = f"int64 is not on {on_list}, and has CANN's own AiCpu kernel."
        return Step("ReduceSum", "AiCpu", out.shape, out.dtype, attrs, reason)
    reason = f"{name} is not on {on_list}, so TensorFlow's kernel takes it."
    return Step("Sum", "AiCpu", out.shape, out.dtype, {"Tidx": "int64", **attrs}, reason)


def compute(x: Array, axes: Shape, plan: Plan) -> Array:
    """The sum that a plan describes."""
    out = plan.outputs[0]
    return (
        delivered(kernels.reduce_sum(x, axes, out.dtype), plan)
        if x.size
        else np.zeros(out.shape, out.dtype)
    )


def _advice(chip: Chip, dtype: DType) -> str | None:
    for name in ("int64", "int32"):
        if dtype.name in EXACT and name in chip.sum_on_aicore:
            return together(
                convert("x", name), NARROWED_SUM.get(name) if dtype.itemsize > 2 else None
            )
    return to_float32("x", INT64 if dtype.name in EXACT else dtype)


@lru_cache(maxsize=512)
def _rule(shape: Shape, dtype: Any, dims: Shape, keep_dim: bool, name: ChipName) -> Plan:
    x, chip = Spec(shape, dtype), optional_chip(name)
    out = Spec(reduced_shape(x.shape, resolve_axes(dims, x.shape), keep_dim), x.dtype)
    if chip is None:
        return Plan("native.reduce_sum", None, (out,))
    step = route(chip, out, keep_dim)
    return Plan(
        "native.reduce_sum",
        chip,
        (out,),
        (step,),
        advice=None if step.engine == "AiCore" else _advice(chip, x.dtype),
        notes=()
        if dims
        else ("An empty axis list means no reduction here; to sum, it means all axes.",),
    )


def _plan(x: Any, axes: Dims, keep_dim: bool, chip: ChipName) -> Plan:
    return _rule(*described(x), as_dims(axes, "axes"), as_flag(keep_dim, "keep_dim"), chip)


@planned_by(_plan)
def reduce_sum(x: Any, axes: Dims, keep_dim: bool = False, *, chip: ChipName = None) -> Array:
    """Sum `x` over `axes`, in its own dtype: integers wrap, and bools are or-ed.

    An empty axis list reduces nothing. With `keep_dim`, each reduced axis stays, with length 1.
    """
    x = as_array(x)
    plan = _plan(x, axes, keep_dim, chip)
    return compute(x, resolve_axes(as_dims(axes), x.shape), plan)
