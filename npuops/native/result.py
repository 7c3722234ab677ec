"""The last step of every call: give computed values the form that the plan promised."""

import numpy as np

from .. import kernels
from .._util.dtypes import Array, DType
from ..plan import Plan


def delivered(values: Array, plan: Plan) -> Array:
    """Freshly computed values in the plan's shape, saturated if the chip saturates them."""
    if plan.saturates:
        kernels.saturate(values)
    shape = plan.outputs[0].shape
    return values if values.shape == shape else values.reshape(shape)


def rounded(values: Array | float, dtype: DType) -> Array:
    """A float64 total in its result's dtype, where an overflow is an answer and no warning."""
    if type(values) is float and abs(values) < 65504:  # The usual case spares errstate's cost.
        return np.array(values, dtype)
    with np.errstate(over="ignore"):
        return np.array(values, dtype)
