"""l0op::Reciprocal: the dtype alone picks the engine, on every chip."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from .. import kernels
from .._util.arrays import Spec, as_array, described
from .._util.dtypes import COMPLEX, EXACT, FLOATS, HALVES, Array, listed
from .._util.shapes import Shape
from ..advice import to_float32
from ..plan import ChipName, Plan, Step, optional_chip, planned_by, require_dtype

_ON_AICORE = (*HALVES, "float32")


def route(x: Spec) -> Step:
    """The launch that inverts a floating or complex `x`."""
    on_list = f"Reciprocal's AiCore list ({listed(_ON_AICORE)})"
    if x.dtype.name in _ON_AICORE:
        return Step("Reciprocal", "AiCore", x.shape, x.dtype, {}, f"{x.dtype} is on {on_list}.")
    reason = f"{x.dtype} is not on {on_list}, so TensorFlow's kernel takes it."
    return Step("Reciprocal", "AiCpu", x.shape, x.dtype, {}, reason)


def compute(x: Array, plan: Plan) -> Array:
    """The reciprocal that a plan describes."""
    dtype = plan.outputs[0].dtype
    return kernels.map_reciprocal(x, dtype, plan.saturates) if x.size else np.empty(x.shape, dtype)


@lru_cache(maxsize=512)
def _rule(shape: Shape, dtype: Any, name: ChipName) -> Plan:
    x, chip = Spec(shape, dtype), optional_chip(name)
    plan = Plan("native.reciprocal", chip, (x,))
    if chip is None:
        require_dtype(plan.call, x.dtype, FLOATS + COMPLEX)
        return plan
    advice = None if x.dtype.name in _ON_AICORE else to_float32("x", x.dtype)
    if x.dtype.name in EXACT:
        refusal = (
            f"A device would send {x.dtype} to the AiCpu Reciprocal kernel, which we assume takes "
            "no integers: its caller always casts them first."
        )
        return replace(plan, refusal=refusal, advice=advice)
    lacking = x.dtype.name == "bfloat16" and not chip.bfloat16
    note = f"This function tests no chip, but {chip} has no bfloat16: its caller refuses it first."
    return replace(plan, steps=(route(x),), advice=advice, notes=(note,) * lacking)


def _plan(x: Any, chip: ChipName) -> Plan:
    return _rule(*described(x), chip)


@planned_by(_plan)
def reciprocal(x: Any, *, chip: ChipName = None) -> Array:
    """1 / x, in x's own floating or complex dtype."""
    x = as_array(x)
    return compute(x, _plan(x, chip).accepted())
