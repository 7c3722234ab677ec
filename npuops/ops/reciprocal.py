"""torch.reciprocal, by way of aclnnReciprocal: integers are cast to float32 first."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from .._util.arrays import Spec, as_array, described
from .._util.dtypes import DEVICE_DTYPES, EXACT, FLOAT32, Array
from .._util.shapes import Shape
from ..advice import fewer_dims, to_float32, together
from ..plan import ChipName, Plan, cast, optional_chip, planned_by, refuse_dtype, refuse_rank
from .native_reciprocal import compute, route

_API = "aclnnReciprocal"


@lru_cache(maxsize=512)
def _rule(shape: Shape, dtype: Any, name: ChipName) -> Plan:
    x, chip = Spec(shape, dtype), optional_chip(name)
    out = Spec(x.shape, FLOAT32 if x.dtype.name in EXACT else x.dtype)
    plan = Plan("reciprocal", chip, (out,))
    if chip is None:
        return plan
    refusal = refuse_dtype(chip, _API, "input", x.dtype, DEVICE_DTYPES)
    if not refusal and x.size:
        steps = *cast(chip, x, out.dtype, "Whole numbers are inverted as float32"), route(out)
        plan = replace(plan, steps=steps)
    advice = to_float32("the input", x.dtype) if refusal or not plan.on_aicore else None
    if refusal := refusal or refuse_rank(_API, x):
        return replace(plan, steps=(), refusal=refusal, advice=together(advice, fewer_dims(x)))
    return replace(plan, advice=advice)


def _plan(input: Any, chip: ChipName) -> Plan:
    return _rule(*described(input), chip)


@planned_by(_plan)
def reciprocal(input: Any, *, chip: ChipName = None) -> Array:
    """1 / input, element by element. Integers and bools give float32, and 1 / 0 is inf."""
    x = as_array(input)
    return compute(x, _plan(x, chip).accepted())
