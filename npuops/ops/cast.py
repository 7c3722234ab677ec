"""cast: the pair of dtypes picks the engine, by the rule in `Draft.cast`."""

from __future__ import annotations

from numpy.typing import ArrayLike, DTypeLike

from .._util.arrays import Spec, as_array
from .._util.dtypes import ALL_DTYPES, FLOAT32, Array, DType, converted
from ..advice import Change, PassDtype, narrowing_cost
from ..chips import Chip
from ..plan import Plan
from . import jit
from .binding import planned_by, planner
from .draft import Draft, finalize_output, first_conversion

API = "aclnnCast"


@planner
def _plan(input: Spec, dtype: DType, chip: Chip | None) -> Plan:
    """aclnnCast."""
    out = Spec(input.shape, dtype)
    if chip is None:
        return Plan("cast", None, (out,))
    draft = Draft("cast", chip, out)
    draft.check_dtype(API, "input", input.dtype, ALL_DTYPES)
    draft.check_dtype(API, "results", dtype, ALL_DTYPES)
    draft.check_rank(API, input)
    if input.size:
        draft.cast(input, dtype)
    return draft.finish(*_remedy(chip, input.dtype, dtype))


def _remedy(chip: Chip, source: DType, target: DType) -> list[Change]:
    direct = first_conversion(chip, "input", source, target)
    is_unusable = target.name == "float64" or target.name not in chip.has(ALL_DTYPES)
    if not is_unusable:
        return [direct]
    settle = PassDtype("float32", narrowing_cost(FLOAT32, target))
    if source == FLOAT32 or chip.casts(source, FLOAT32) == "AiCore":
        return [settle]
    return [first_conversion(chip, "input", source, FLOAT32), settle]


@planned_by(_plan, jit=jit.cast)
def cast(input: ArrayLike, dtype: DTypeLike, *, chip: str | Chip | None = None) -> Array:
    """Convert `input` to another dtype, as ``tensor.to(dtype)``.

    Parameters
    ----------
    input : array_like, any shape
    dtype : dtype or str
    chip : str or Chip, optional
        The chip whose rules apply. By default there are no device limits.

    Returns
    -------
    ndarray, a new one of the same shape
        Floats round to the nearest float, and toward 0 to an integer. Integers wrap around.

    Examples
    --------
    >>> npuops.cast([1.9, -1.9], "int32")
    array([ 1, -1], dtype=int32)
    >>> npuops.explain(npuops.cast, npuops.Spec(8, "int64"), "float32", chip="910A").verdict
    'AiCpu'
    """
    x = as_array(input)
    plan = _plan(x, dtype, chip).accepted()
    return finalize_output(converted(x, plan.outputs[0].dtype), plan)
