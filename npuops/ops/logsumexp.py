"""logsumexp: aclnn subtracts the maximum in launches of its own, since the kernel does not."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._util.arrays import Spec, as_array
from .._util.dtypes import BOOL, EXACT, FLOAT32, FLOATS, HALVES, INTEGERS, Array, listed
from .._util.shapes import Dims, Shape, as_dims, reduced_shape, resolve_axes_or_all
from ..chips import Chip
from ..plan import Plan
from . import jit
from .binding import planned_by, planner
from .draft import Draft, conversions, finalize_output, first_conversion, require_dtype

API = "aclnnLogSumExp"
ACCEPTED = (*HALVES, "float32", *INTEGERS, "bool")
ON_AICORE = ("float16", "float32")


@planner
def _plan(input: Spec, dim: Shape, keepdim: bool, chip: Chip | None) -> Plan:
    """aclnnLogSumExp."""
    axes = resolve_axes_or_all(dim, input.shape)
    dtype = FLOAT32 if input.dtype.name in EXACT else input.dtype
    out = Spec(reduced_shape(input.shape, axes, keepdim), dtype)
    if chip is None:
        require_dtype("logsumexp", input.dtype, FLOATS + EXACT)
        return Plan("logsumexp", None, (out,))
    draft = Draft("logsumexp", chip, out)
    draft.check_dtype(API, "input", input.dtype, ACCEPTED)
    draft.check_rank(API, input)
    if input.size:
        _launch_chain(draft, input, axes, keepdim, out)
    else:
        draft.note(
            "An empty input's result is filled with -inf. The source does not show Fill's engine."
        )
    return draft.finish(first_conversion(chip, "input", input.dtype, FLOAT32))


def _launch_chain(draft: Draft, x: Spec, axes: Shape, keepdim: bool, out: Spec) -> None:
    peaks = Spec(reduced_shape(x.shape, axes, keep=True), FLOAT32)
    shifted, result = Spec(x.shape, FLOAT32), Spec(out.shape, FLOAT32)
    draft.cast(x, FLOAT32, "The chain works in float32")
    draft.launch("ReduceMax", "AiCore", peaks, "Find each maximum, to shift by.", keep_dims=True)
    draft.launch("Abs", "AiCore", peaks, "Take the absolute value of each maximum.")
    draft.launch("Equal", "AiCore", Spec(peaks.shape, BOOL), "Mark the maxima that are infinite.")
    draft.launch("MaskedFill", "AiCore", peaks, "Shift those by 0 instead, since inf - inf is NaN.")
    draft.launch("Sub", "AiCore", shifted, "Subtract the shift, so that no exp overflows.")
    if x.shape:
        _route(draft, result, keepdim)
    draft.launch("Add", "AiCore", result, "Add the shift back.")
    draft.cast(result, out.dtype, "Round once to the result's dtype")


def _route(draft: Draft, out: Spec, keep_dim: bool) -> None:
    """l0op::ReduceLogSumExp: AiCore for two dtypes, and no branch at all for the others."""
    if out.dtype.name in ON_AICORE:
        reason = f"exp, sum and log in one kernel; {out.dtype} is on its AiCore list on every chip."
        draft.launch(
            "ReduceLogSumExp", "AiCore", out, reason, keep_dims=keep_dim, noop_with_empty_axes=True
        )
    else:
        draft.refuse(
            f"ReduceLogSumExp has no AiCpu branch, and {out.dtype} is not on its AiCore list "
            f"({listed(ON_AICORE)}): a device would launch nothing, and return a tensor that was "
            "never written."
        )


def _compute(x: Array, dim: Dims, plan: Plan) -> Array:
    (out,) = plan.accepted().outputs
    if not x.size:
        return finalize_output(np.full(out.shape, -np.inf, out.dtype), plan)
    axes = resolve_axes_or_all(as_dims(dim), x.shape)
    return finalize_output(kernels.reduce_logsumexp(x, axes, out.dtype), plan)


@planned_by(_plan, jit=jit.logsumexp)
def logsumexp(
    input: ArrayLike, dim: Dims = None, keepdim: bool = False, *, chip: str | Chip | None = None
) -> Array:
    """Compute log(sum(exp(input))) without overflow, as `torch.logsumexp`.

    Parameters
    ----------
    input : array_like, any shape
        Real numbers.
    dim : int or sequence of int, optional
        The axes to reduce. None and an empty list both mean all.
    keepdim : bool
        Keep each reduced axis, with length 1.
    chip : str or Chip, optional
        The chip whose rules apply. By default there are no device limits.

    Returns
    -------
    ndarray, of the input's shape without the axes `dim`
        Integers and bools give float32, and other dtypes stay. No values give -inf.

    Examples
    --------
    >>> npuops.logsumexp([[0.0, 0.0], [1000.0, 1000.0]], -1).round(3).tolist()
    [0.693, 1000.693]
    """
    x = as_array(input)
    return _compute(x, dim, _plan(x, dim, keepdim, chip))


@planner
def _plan_native(x: Spec, dim: Shape, keep_dim: bool, chip: Chip | None) -> Plan:
    call = "native.reduce_logsumexp"
    out = Spec(reduced_shape(x.shape, resolve_axes_or_all(dim, x.shape), keep_dim), x.dtype)
    if not x.shape:
        note = "A 0-d input comes back as it is, whatever its dtype."
        return Plan(call, chip, (out,), notes=(note,))
    if chip is None:
        require_dtype(call, x.dtype, FLOATS)
        return Plan(call, None, (out,))
    draft = Draft(call, chip, out)
    _route(draft, out, keep_dim)
    draft.note(
        "The 950's kernel subtracts no maximum and overflows above 88.7; "
        "npuops always computes the stable form."
    )
    return draft.finish(*conversions(chip, "x", x.dtype, FLOAT32))


@planned_by(_plan_native)
def reduce_logsumexp(
    x: ArrayLike, dim: Dims, keep_dim: bool = False, *, chip: str | Chip | None = None
) -> Array:
    """log(sum(exp(x))) with no cast before it, as the vendor's ``l0op::ReduceLogSumExp``.

    Parameters
    ----------
    x : array_like, any shape
        Floats. A chip takes only float16 and float32.
    dim : int or sequence of int
        The axes to reduce. An empty list means all.
    keep_dim : bool
        Keep each reduced axis, with length 1.
    chip : str or Chip, optional
        The chip whose rules apply. By default there are no device limits.

    Returns
    -------
    ndarray, of x's dtype, and of its shape without the axes `dim`
        A 0-d input comes back as it is.

    Examples
    --------
    >>> npuops.native.reduce_logsumexp(np.zeros((2, 3)), [], keep_dim=True).round(3)
    array([[1.792]])
    """
    x = as_array(x)
    plan = _plan_native(x, dim, keep_dim, chip)
    return _compute(x, dim, plan) if x.ndim else x.copy()
