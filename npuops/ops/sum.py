"""torch.sum, by way of aclnnReduceSum: cast to the result's dtype, then reduce."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

from .._util.arrays import Spec, as_array, described
from .._util.dtypes import (
    BOOL,
    COMPLEX,
    DEVICE_DTYPES,
    EXACT,
    FLOAT32,
    INT64,
    Array,
    DType,
    as_dtype,
)
from .._util.shapes import Dims, Shape, as_dims, as_flag, reduced_shape, resolve_axes_or_all
from ..advice import NARROWED_SUM, convert, fewer_dims, float32_cost, together
from ..chips import Chip
from ..plan import ChipName, Plan, Step, cast, optional_chip, planned_by, refuse_dtype, refuse_rank
from .native_reduce_sum import compute, route

_API = "aclnnReduceSum"


def _launches(chip: Chip, x: Spec, out: Spec, count: int, keepdim: bool) -> Plan:
    """The plan but for its advice. Each result adds up `count` elements."""
    plan = Plan("sum", chip, (out,))
    refusal = refuse_dtype(chip, _API, "input", x.dtype, DEVICE_DTYPES)
    if refusal := refusal or refuse_dtype(chip, _API, "results", out.dtype, DEVICE_DTYPES):
        return replace(plan, refusal=refusal)
    if not x.shape:
        steps = cast(chip, x, out.dtype, "A 0-d input is only cast")
        return replace(plan, steps=tuple(steps), notes=("A 0-d input is copied, not reduced.",))
    through_float = (x.dtype, out.dtype) == (BOOL, INT64) and count < 2**24
    total = Spec(out.shape, FLOAT32 if through_float else out.dtype)
    purpose = f"The sum is taken in its result's dtype, {out.dtype}"
    if through_float:
        purpose = f"float32 counts {count:,} bools exactly, as it does any number below 2**24"
    reduction = route(chip, total, keepdim)
    if out.dtype == BOOL:
        reason = "A bool sum is an any(), which always runs on AiCore."
        reduction = Step("ReduceAny", "AiCore", out.shape, BOOL, {"keep_dims": keepdim}, reason)
    before, after = (
        cast(chip, x, total.dtype, purpose),
        cast(chip, total, out.dtype, "The result is int64"),
    )
    return replace(plan, steps=(*before, reduction, *after))


def _advice(chip: Chip, x: Spec, out: Spec, count: int) -> str | None:
    """The mildest change of dtypes whose own plan is all AiCore."""
    exact = out.dtype.name in EXACT
    results = ("bool",) if out.dtype == BOOL else ("int64", "int32") if exact else ()
    source, result = next(
        (source, result)
        for result in map(as_dtype, (*results, "float32"))
        for source in (x.dtype, result)
        if source.name not in COMPLEX
        and _launches(chip, Spec(x.shape, source), Spec(out.shape, result), count, False).on_aicore
    )
    cost = NARROWED_SUM.get(result.name) if exact else float32_cost(x.dtype, out.dtype)
    change = None if source == x.dtype else convert("the input", result.name, x.dtype)
    return together(change, f'Pass dtype="{result}".', cost)


@lru_cache(maxsize=512)
def _rule(
    shape: Shape, dtype: Any, dims: Shape, keepdim: bool, wanted: DType | None, name: ChipName
) -> Plan:
    x, chip = Spec(shape, dtype), optional_chip(name)
    axes = resolve_axes_or_all(dims, x.shape)
    if wanted is None:
        wanted = INT64 if x.dtype.name in EXACT else x.dtype
    out = Spec(reduced_shape(x.shape, axes, keepdim), wanted)
    if chip is None or not x.size:
        return Plan(
            "sum", chip, (out,), notes=("An empty input gives zeros before aclnn is called.",)
        )
    count = math.prod(x.shape[axis] for axis in axes)
    plan = _launches(chip, x, out, count, keepdim)
    advice = together(None if plan.on_aicore else _advice(chip, x, out, count), fewer_dims(x))
    if refusal := plan.refusal or refuse_rank(_API, x):
        return replace(plan, steps=(), refusal=refusal, advice=advice)
    if (x.dtype, out.dtype) == (BOOL, INT64) and min(dims, default=0) < 0:
        note = (
            "The source counts a bool sum's elements without wrapping a negative axis, so on a "
            "device the choice between float32 and int64 is undefined."
        )
        plan = replace(plan, notes=(*plan.notes, note))
    return replace(plan, advice=advice)


def _plan(input: Any, dim: Dims, keepdim: bool, dtype: Any, chip: ChipName) -> Plan:
    wanted = None if dtype is None else as_dtype(dtype)
    return _rule(*described(input), as_dims(dim), as_flag(keepdim, "keepdim"), wanted, chip)


@planned_by(_plan)
def sum(
    input: Any, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None, chip: ChipName = None
) -> Array:
    """Add up `input` over the axes `dim`. None and an empty list both mean all axes.

    Integers and bools give int64, unless `dtype` names what to cast to before adding.
    With `keepdim`, each reduced axis stays, with length 1.
    """
    x = as_array(input)
    plan = _plan(x, dim, keepdim, dtype, chip).accepted()
    return compute(x, resolve_axes_or_all(as_dims(dim), x.shape), plan)
