"""torch.logsumexp, by way of aclnnLogSumExp: a chain of launches that shifts by the maximum."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from .._util.arrays import Spec, as_array, described
from .._util.dtypes import BOOL, EXACT, FLOAT32, FLOATS, HALVES, INTEGERS, Array, DType
from .._util.shapes import Dims, Shape, as_dims, as_flag, reduced_shape, resolve_axes_or_all
from ..advice import fewer_dims, to_float32, together
from ..chips import Chip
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
from .native_reduce_logsumexp import compute, route

_API = "aclnnLogSumExp"
_ACCEPTED = (*HALVES, "float32", *INTEGERS, "bool")


def _chain(chip: Chip, x: Spec, axes: Shape, out: Spec, keepdim: bool) -> tuple[Step, ...]:
    peaks, single = reduced_shape(x.shape, axes, keep=True), Spec(out.shape, FLOAT32)

    def launch(
        kernel: str, shape: Shape, reason: str, dtype: DType = FLOAT32, **attrs: Any
    ) -> Step:
        return Step(kernel, "AiCore", shape, dtype, attrs, reason)

    return (
        *cast(chip, x, FLOAT32, "The chain works in float32"),
        launch("ReduceMax", peaks, "Find each maximum, to shift by.", keep_dims=True),
        launch("Abs", peaks, "Take the size of each maximum."),
        launch("Equal", peaks, "Mark the maxima that are infinite.", BOOL),
        launch("MaskedFill", peaks, "Shift those by 0 instead, since inf - inf is NaN."),
        launch("Sub", x.shape, "Subtract the shift, so that no exp overflows."),
        *([route(single, keepdim)] if x.shape else []),
        launch("Add", out.shape, "Add the shift back."),
        *cast(chip, single, out.dtype, "Round once to the result's dtype"),
    )


@lru_cache(maxsize=512)
def _rule(shape: Shape, dtype: Any, dims: Shape, keepdim: bool, name: ChipName) -> Plan:
    x, chip = Spec(shape, dtype), optional_chip(name)
    axes = resolve_axes_or_all(dims, x.shape)
    out = Spec(reduced_shape(x.shape, axes, keepdim), FLOAT32 if x.dtype.name in EXACT else x.dtype)
    plan = Plan("logsumexp", chip, (out,))
    if chip is None:
        require_dtype(plan.call, x.dtype, FLOATS + EXACT)
        return plan
    refusal = refuse_dtype(chip, _API, "input", x.dtype, _ACCEPTED)
    if not refusal and x.size:
        plan = replace(plan, steps=_chain(chip, x, axes, out, keepdim))
    advice = to_float32("the input", x.dtype) if refusal or not plan.on_aicore else None
    if refusal := refusal or refuse_rank(_API, x):
        return replace(plan, steps=(), refusal=refusal, advice=together(advice, fewer_dims(x)))
    notes = (
        ()
        if x.size
        else (
            "An empty input's result is filled with -inf. The source does not show Fill's engine.",
        )
    )
    return replace(plan, advice=advice, notes=notes)


def _plan(input: Any, dim: Dims, keepdim: bool, chip: ChipName) -> Plan:
    return _rule(*described(input), as_dims(dim), as_flag(keepdim, "keepdim"), chip)


@planned_by(_plan)
def logsumexp(
    input: Any, dim: Dims = None, keepdim: bool = False, *, chip: ChipName = None
) -> Array:
    """log(sum(exp(input))) over the axes `dim`, without overflow. None and [] mean all axes.

    Integers and bools give float32. With `keepdim`, each reduced axis stays, with length 1.
    """
    x = as_array(input)
    return compute(x, dim, _plan(x, dim, keepdim, chip).accepted())
