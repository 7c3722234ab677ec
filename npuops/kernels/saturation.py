"""Saturation: clamp float16 results, as the chips without infinity and NaN do."""

from .._util.dtypes import FLOAT16_MAX, Array
from ._simd import Elementwise, Lanes, maximum, minimum, where


@Elementwise
def saturated(x: Lanes) -> Lanes:
    is_nan = x != x
    return where(is_nan, 0, minimum(maximum(x, -FLOAT16_MAX), FLOAT16_MAX))


def saturate(x: Array) -> Array:
    """A non-empty float16 array with ±65504 for its infinities, and 0 for NaN."""
    return saturated(x, dtype=x.dtype)
