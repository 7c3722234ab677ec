"""reciprocal: integers are cast to float32, and then the dtype alone picks the engine."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._util.arrays import Spec, as_array
from .._util.dtypes import COMPLEX, DEVICE_DTYPES, EXACT, FLOAT32, FLOATS, HALVES, Array, listed
from ..chips import Chip
from ..plan import Plan
from . import jit
from .binding import planned_by, planner
from .draft import Draft, conversions, first_conversion, require_dtype

API = "aclnnReciprocal"
ON_AICORE = (*HALVES, "float32")


@planner
def _plan(input: Spec, chip: Chip | None) -> Plan:
    """aclnnReciprocal."""
    out = Spec(input.shape, FLOAT32 if input.dtype.name in EXACT else input.dtype)
    if chip is None:
        return Plan("reciprocal", None, (out,))
    draft = Draft("reciprocal", chip, out)
    draft.check_dtype(API, "input", input.dtype, DEVICE_DTYPES)
    draft.check_rank(API, input)
    if input.size:
        draft.cast(input, out.dtype, "Whole numbers are inverted as float32")
        _route(draft, out)
    return draft.finish(first_conversion(chip, "input", input.dtype, FLOAT32))


def _route(draft: Draft, x: Spec) -> None:
    """l0op::Reciprocal, which tests no chip."""
    the_list = f"Reciprocal's AiCore list ({listed(ON_AICORE)})"
    if x.dtype.name in ON_AICORE:
        draft.launch("Reciprocal", "AiCore", x, f"{x.dtype} is on {the_list}.")
    else:
        reason = f"{x.dtype} is not on {the_list}, so TensorFlow's kernel takes it."
        draft.launch("Reciprocal", "AiCpu", x, reason)


def _compute(x: Array, plan: Plan) -> Array:
    dtype = plan.accepted().outputs[0].dtype
    if not x.size:
        return np.empty(x.shape, dtype)
    return kernels.map_reciprocal(x, dtype, plan.saturates)


@planned_by(_plan, jit=jit.reciprocal)
def reciprocal(input: ArrayLike, *, chip: str | Chip | None = None) -> Array:
    """Compute 1 / input, element by element, as `torch.reciprocal`.

    Parameters
    ----------
    input : array_like, any shape
    chip : str or Chip, optional
        The chip whose rules apply. By default there are no device limits.

    Returns
    -------
    ndarray, of the same shape
        Integers and bools give float32, and other dtypes stay. 1 / 0 is inf.

    Examples
    --------
    >>> npuops.reciprocal([1, 2, 0])
    array([1. , 0.5, inf], dtype=float32)

    The 910A has no infinity in float16:

    >>> float(npuops.reciprocal(np.float16(0), chip="910A"))
    65504.0
    """
    x = as_array(input)
    return _compute(x, _plan(x, chip))


@planner
def _plan_native(x: Spec, chip: Chip | None) -> Plan:
    if chip is None:
        require_dtype("native.reciprocal", x.dtype, FLOATS + COMPLEX)
        return Plan("native.reciprocal", None, (x,))
    draft = Draft("native.reciprocal", chip, x)
    if x.dtype.name in EXACT:
        draft.refuse(
            f"A device would send {x.dtype} to the AiCpu Reciprocal kernel, which we assume takes "
            "no integers: its caller always casts them first."
        )
    _route(draft, x)
    if x.dtype.name == "bfloat16" and not chip.bfloat16:
        draft.note(
            f"This function tests no chip, but {chip} has no bfloat16: its caller refuses it first."
        )
    return draft.finish(*conversions(chip, "x", x.dtype, FLOAT32))


@planned_by(_plan_native)
def native_reciprocal(x: ArrayLike, *, chip: str | Chip | None = None) -> Array:
    """1 / x with no cast before it, as the vendor's ``l0op::Reciprocal``.

    Parameters
    ----------
    x : array_like, any shape
        Floating or complex.
    chip : str or Chip, optional
        The chip whose rules apply. By default there are no device limits.

    Returns
    -------
    ndarray, of the same shape and dtype

    Examples
    --------
    >>> npuops.native.reciprocal(np.float16([2, 4]))
    array([0.5 , 0.25], dtype=float16)
    """
    x = as_array(x)
    return _compute(x, _plan_native(x, chip))
