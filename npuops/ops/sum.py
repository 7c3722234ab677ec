"""sum: a cast to the result's dtype, then a reduction on AiCore or in one of two AiCpu kernels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import kernels
from .._util.arrays import Spec, as_array
from .._util.dtypes import (
    BOOL,
    COMPLEX,
    DEVICE_DTYPES,
    EXACT,
    FLOAT32,
    INT32,
    INT64,
    Array,
    DType,
    as_dtype,
    listed,
)
from .._util.shapes import Dims, Shape, as_dims, reduced_shape, resolve_axes, resolve_axes_or_all
from ..advice import NARROWED_INTEGERS, Change, Convert, PassDtype, narrowing_cost
from ..chips import Chip
from ..plan import Plan
from . import jit
from .binding import planned_by, planner
from .draft import Draft, conversion, conversions, finalize_output, first_conversion

API = "aclnnReduceSum"
FLOAT32_COUNTS_BELOW = 2**24


@planner
def _plan(input: Spec, dim: Shape, keepdim: bool, dtype: DType | None, chip: Chip | None) -> Plan:
    """torch.sum, which picks the result's dtype."""
    axes = resolve_axes_or_all(dim, input.shape)
    if dtype is None:
        dtype = INT64 if input.dtype.name in EXACT else input.dtype
    out = Spec(reduced_shape(input.shape, axes, keepdim), dtype)
    if chip is None:
        return Plan("sum", None, (out,))
    if not input.size:
        note = "An empty input gives zeros before aclnn is called."
        return Plan("sum", chip, (out,), notes=(note,))
    draft = _aclnn(chip, input, out, keepdim)
    if (input.dtype, out.dtype) == (BOOL, INT64) and any(axis < 0 for axis in dim):
        draft.note(
            "The source counts a bool sum's elements without wrapping a negative axis, so on a "
            "device the choice between float32 and int64 is undefined."
        )
    return draft.finish(*_remedy(chip, input, out))


def _aclnn(chip: Chip, x: Spec, out: Spec, keepdim: bool) -> Draft:
    """aclnnReduceSum."""
    draft, count = Draft("sum", chip, out), x.size // out.size
    draft.check_dtype(API, "input", x.dtype, DEVICE_DTYPES)
    draft.check_dtype(API, "results", out.dtype, DEVICE_DTYPES)
    draft.check_rank(API, x)
    if not x.shape:
        draft.cast(x, out.dtype, "A 0-d input is only cast")
        draft.note("A 0-d input is copied, not reduced.")
    elif (x.dtype, out.dtype) == (BOOL, INT64) and count < FLOAT32_COUNTS_BELOW:
        total = Spec(out.shape, FLOAT32)
        purpose = f"float32 counts {count:,} bools exactly, as it does any number below 2**24"
        draft.cast(x, FLOAT32, purpose)
        _route(draft, total, keepdim)
        draft.cast(total, INT64, "The result is int64")
    else:
        draft.cast(x, out.dtype, f"The sum is taken in its result's dtype, {out.dtype}")
        if out.dtype == BOOL:
            reason = "A bool sum is an any(), which always runs on AiCore."
            draft.launch("ReduceAny", "AiCore", out, reason, keep_dims=keepdim)
        else:
            _route(draft, out, keepdim)
    return draft


def _route(draft: Draft, out: Spec, keep_dim: bool) -> None:
    """l0op::ReduceSumOp."""
    name, on_aicore = out.dtype.name, draft.chip.sum_on_aicore
    the_list = f"ReduceSum's AiCore list for {draft.chip} ({listed(on_aicore)})"
    if name in on_aicore:
        reason = f"{name} is on {the_list}."
        draft.launch(
            "ReduceSum", "AiCore", out, reason, keep_dims=keep_dim, noop_with_empty_axes=True
        )
    elif name == "int64":
        reason = f"int64 is not on {the_list}, and has CANN's own AiCpu kernel."
        draft.launch("ReduceSum", "AiCpu", out, reason, keep_dims=keep_dim)
    else:
        reason = f"{name} is not on {the_list}, so TensorFlow's kernel takes it."
        draft.launch("Sum", "AiCpu", out, reason, Tidx="int64", keep_dims=keep_dim)


def _remedy(chip: Chip, x: Spec, out: Spec) -> list[Change]:
    """Return the least lossy change of dtypes that keeps the sum on AiCore."""
    is_exact = out.dtype.name in EXACT
    results = [FLOAT32]
    if is_exact:
        results = [BOOL, FLOAT32] if out.dtype == BOOL else [INT64, INT32, FLOAT32]

    def works(source: DType, result: DType) -> bool:
        draft = _aclnn(chip, Spec(x.shape, source), Spec(out.shape, result), keepdim=False)
        return source.name not in COMPLEX and not draft.needs_remedy

    def needs_host(option: tuple[DType, DType]) -> bool:
        return option[0] != x.dtype and chip.casts(x.dtype, option[0]) != "AiCore"

    options = [
        (source, result)
        for result in results
        for source in (x.dtype, as_dtype(first_conversion(chip, "x", x.dtype, result).dtype))
    ]
    source, result = min((option for option in options if works(*option)), key=needs_host)
    cost = narrowing_cost(result, x.dtype, out.dtype)
    passing = PassDtype(result.name, NARROWED_INTEGERS.get(result.name, "") if is_exact else cost)
    if source == x.dtype:
        return [passing]
    converting = conversion(chip, "input", x.dtype, source)
    if result == out.dtype:
        return [converting]
    return [replace(converting, cost="") if source == result else converting, passing]


def _compute(x: Array, axes: Shape, plan: Plan) -> Array:
    (out,) = plan.accepted().outputs
    if not x.size:
        return np.zeros(out.shape, out.dtype)
    return finalize_output(kernels.reduce_sum(x, axes, out.dtype), plan)


@planned_by(_plan, jit=jit.sum)
def sum(
    input: ArrayLike,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
    chip: str | Chip | None = None,
) -> Array:
    """Add up `input` over some axes, as `torch.sum`.

    Parameters
    ----------
    input : array_like, any shape
    dim : int or sequence of int, optional
        The axes to reduce. None and an empty list both mean all.
    keepdim : bool
        Keep each reduced axis, with length 1.
    dtype : dtype or str, optional
        What to cast to *before* adding. By default int64 for integers and bools, and otherwise
        the input's dtype.
    chip : str or Chip, optional
        The chip whose rules apply. By default there are no device limits.

    Returns
    -------
    ndarray, of the input's shape without the axes `dim`
        Floats are added in a wider type and rounded once. Integers wrap around.

    Examples
    --------
    >>> npuops.sum([[1, 2, 3], [4, 5, 6]], -1)
    array([ 6, 15])
    >>> npuops.sum([100, 100], dtype="int8")
    array(-56, dtype=int8)
    """
    x = as_array(input)
    plan = _plan(x, dim, keepdim, dtype, chip)
    return _compute(x, resolve_axes_or_all(as_dims(dim), x.shape), plan)


@planner
def _plan_native(x: Spec, axes: Shape, keep_dim: bool, chip: Chip | None) -> Plan:
    out = Spec(reduced_shape(x.shape, resolve_axes(axes, x.shape), keep_dim), x.dtype)
    if chip is None:
        return Plan("native.reduce_sum", None, (out,))
    draft = Draft("native.reduce_sum", chip, out)
    _route(draft, out, keep_dim)
    if not axes:
        draft.note("An empty axis list means no reduction here; to sum, it means all axes.")
    return draft.finish(*_native_remedy(chip, x.dtype))


def _native_remedy(chip: Chip, dtype: DType) -> list[Convert]:
    candidates = [INT64, INT32, FLOAT32] if dtype.name in EXACT else [FLOAT32]
    target = next(option for option in candidates if option.name in chip.sum_on_aicore)
    return conversions(chip, "x", dtype, target)


@planned_by(_plan_native)
def reduce_sum(
    x: ArrayLike, axes: Dims, keep_dim: bool = False, *, chip: str | Chip | None = None
) -> Array:
    """Add up `x` in its own dtype, as the vendor's ``l0op::ReduceSumOp``.

    Parameters
    ----------
    x : array_like, any shape
    axes : int or sequence of int
        The axes to reduce. An empty list reduces nothing.
    keep_dim : bool
        Keep each reduced axis, with length 1.
    chip : str or Chip, optional
        The chip whose rules apply. By default there are no device limits.

    Returns
    -------
    ndarray, of x's dtype, and of its shape without `axes`
        Integers wrap around, and bools are or-ed.

    Examples
    --------
    >>> npuops.native.reduce_sum(np.int8([[100, 100], [1, 2]]), [1])
    array([-56,   3], dtype=int8)
    """
    x = as_array(x)
    plan = _plan_native(x, axes, keep_dim, chip)
    return _compute(x, resolve_axes(as_dims(axes), x.shape), plan)
