"""Reciprocals, real and complex."""

import numpy as np

from .._util.dtypes import Array, DType
from ._simd import Elementwise, Lanes, where
from .saturation import saturated


@Elementwise
def inverse(x: Lanes) -> Lanes:
    return 1 / x


@Elementwise
def saturated_inverse(x: Lanes) -> Lanes:
    return saturated.formula(1 / x)


@Elementwise
def complex_inverse(z: Lanes) -> Lanes:
    """Smith's method, which never squares a part and so never overflows early."""
    steep = abs(z.imag) > abs(z.real)
    big, small = where(steep, z.imag, z.real), where(steep, z.real, z.imag)
    ratio = small / big
    scale = 1 / small.fma(ratio, big)
    real, imag = where(steep, ratio * scale, scale), where(steep, -scale, -ratio * scale)
    is_zero = (z.real == 0) & (z.imag == 0)
    return where(is_zero, np.inf, real).with_imag(imag)  # As in PyTorch, 1 / 0 is inf + nan j.


def map_reciprocal(x: Array, dtype: DType, saturating: bool) -> Array:
    """1 / x in `dtype`, for a non-empty array."""
    if dtype.kind == "c":
        return complex_inverse(x, dtype=dtype)
    return saturated_inverse(x, dtype=dtype) if saturating else inverse(x, dtype=dtype)
