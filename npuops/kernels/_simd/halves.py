"""float16 and bfloat16, which the loops hold as their bits and compute with as float32."""

import platform

import numpy as np
from numba.core.registry import cpu_target

from ..._util.dtypes import BOOL, FLOAT16, FLOAT32, DType
from .lanes import Lanes, where

# Numba has no 16-bit floats, so it sees their bits, in a record that is named after the format.
FLOAT16_BITS, BFLOAT16_BITS = np.dtype([("float16", "u2")]), np.dtype([("bfloat16", "u2")])

_REBIAS = 127 - 15  # The difference between the exponent biases of float32 and float16.


def widen(stored: Lanes, dtype: DType) -> Lanes:
    """The values of lanes that hold `dtype` as memory does."""
    if dtype == BFLOAT16_BITS:
        return (stored.astype(np.uint32) << 16).view(FLOAT32)
    if dtype == BOOL:  # 1 for any byte but 0. A comparison's mask would be slow to widen.
        return (stored.astype(np.uint16) + 255) >> 8
    if dtype != FLOAT16_BITS:
        return stored.astype(dtype)
    if _cpu_converts_float16():
        return stored.view(FLOAT16).astype(FLOAT32)
    bits = stored.astype(np.uint32)
    shifted = (bits & 0x7FFF) << 13
    finite = (shifted.view(FLOAT32) * 2.0**_REBIAS).view(np.uint32)  # This normalises subnormals.
    size = where((bits & 0x7C00) == 0x7C00, shifted | 0x7F800000, finite)
    return (size | ((bits & 0x8000) << 16)).view(FLOAT32)


def narrow(values: Lanes, dtype: DType) -> Lanes:
    """The inverse of `widen`. It rounds to nearest, and ties to even."""
    if dtype not in (FLOAT16_BITS, BFLOAT16_BITS):
        return values.astype(dtype)
    single = values.astype(FLOAT32)
    bits = single.view(np.uint32)
    if dtype == BFLOAT16_BITS:
        return where(single == single, _round_off(bits, 16), 0x7FC0).astype(np.uint16)
    if _cpu_converts_float16():
        return single.astype(FLOAT16).view(np.uint16)
    size = abs(single)
    normal = _round_off(size.view(np.uint32) - (_REBIAS << 23), 13)
    subnormal = (size + 0.5).view(np.uint32) - 0x3F000000  # Floats near 0.5 are 2**-24 apart.
    half = where(size < 65520, where(size < 2.0**-14, subnormal, normal), 0x7C00)
    return (where(size == size, half, 0x7E00) | ((bits >> 16) & 0x8000)).astype(np.uint16)


def _round_off(bits: Lanes, count: int) -> Lanes:
    return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count


def _cpu_converts_float16() -> bool:
    # Elsewhere LLVM would call a runtime function that Numba does not ship.
    features = cpu_target.target_context.codegen().magic_tuple()[2]
    return "+f16c" in features or platform.machine().lower() in ("arm64", "aarch64")
