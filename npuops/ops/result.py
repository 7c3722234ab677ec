"""The last step of every call: give computed values the form that the plan promised."""

from .. import kernels
from .._util.dtypes import Array
from ..plan import Plan


def delivered(values: Array, plan: Plan) -> Array:
    """Freshly computed values in the plan's shape, saturated if the chip saturates them."""
    if plan.saturates and values.size:
        values = kernels.saturate(values)
    shape = plan.outputs[0].shape
    return values if values.shape == shape else values.reshape(shape)
