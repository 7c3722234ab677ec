"""exp and log on lanes of float32 or float64, as straight-line arithmetic."""

import math
from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from ..._util.dtypes import FLOAT32
from .control import branch
from .lanes import Lanes, maximum, minimum, where

_LN2 = math.log(2)
_LN2_HIGH, _LN2_LOW = 355 / 512, -2.1219444005469058e-4  # Multiples of the first part are exact.
_EXP = tuple(1 / math.factorial(n) for n in range(20))
_EXP2 = tuple(term * _LN2**n for n, term in enumerate(_EXP))
_TWO_ATANH = tuple(2 / (2 * n + 1) for n in range(24))


@cache
def _economised(terms: tuple[float, ...], span: tuple[float, float], degree: int) -> list[float]:
    """Lower the degree of a power series on an interval, by Chebyshev economisation.

    Dropping Chebyshev terms spreads the error evenly. The constant term stays exact.
    """
    tail = Polynomial(terms[1:]).convert(span, Chebyshev)
    surplus = Chebyshev([0] * degree + list(tail.coef[degree:]), span).convert(kind=Polynomial)
    return [terms[0], *np.subtract(terms[1 : degree + 1], surplus.coef[:degree])]


def _series(
    x: Lanes, terms: tuple[float, ...], span: tuple[float, float], degrees: tuple[int, int]
) -> Lanes:
    """A power series at x, by Horner's rule. The degrees are for float32 and for float64."""
    *lower, highest = _economised(terms, span, degrees[0] if x.dtype == FLOAT32 else degrees[1])
    value = x.like(highest)
    for coefficient in reversed(lower):
        value = value.fma(x, coefficient)
    return value


def _bits(x: Lanes) -> Lanes:
    """x as integers, which keep the order of positive floats, and compare in fewer steps."""
    return x.view(f"i{x.dtype.itemsize}")


def _octaves(x: Lanes) -> tuple[Lanes, Lanes]:
    """k = x / ln 2, rounded, and 2**k. One step below the normal numbers, 2**k is 0."""
    info = np.finfo(x.dtype)
    # Adding this leaves the nearest integer, biased as an exponent is, in the lowest bits.
    rounder = 1.5 * 2.0**info.nmant + info.maxexp - 1
    shifted = x.fma(1 / _LN2, rounder)
    return shifted - rounder, (_bits(shifted) << info.nmant).view(x.dtype)


def exp(x: Lanes) -> Lanes:
    """e**x for any x."""
    limit: float = 1.25 * np.finfo(x.dtype).maxexp * _LN2  # Beyond this the result is inf or 0.
    x = maximum(-limit, minimum(limit, x))
    whole, _ = _octaves(x)
    rest = whole.fma(-_LN2_LOW, whole.fma(-_LN2_HIGH, x))
    # Scale in two steps: one power of two cannot reach the subnormals or infinity.
    half, first_power = _octaves(x * 0.5)
    _, second_power = _octaves((whole - half) * _LN2)
    return _series(rest, _EXP, (-_LN2 / 2, _LN2 / 2), (6, 11)) * first_power * second_power


def _exp_within_range(x: Lanes) -> Lanes:
    whole, power = _octaves(x)
    return _series(x.fma(1 / _LN2, -whole), _EXP2, (-0.5, 0.5), (5, 11)) * power


def fast_exp(x: Lanes) -> Lanes:
    """e**x for x <= 2. Far below 0 only its absolute error is small, which suits a sum with 1."""
    vanishing: float = (np.finfo(x.dtype).minexp - 1) * _LN2
    return _exp_within_range(maximum(vanishing, x))


def flushed_exp(x: Lanes) -> Lanes:
    """As `fast_exp`, but 0 where its square would be subnormal, and so slow to compute with."""
    return where(x < (np.finfo(x.dtype).minexp // 2 + 4) * _LN2, 0, _exp_within_range(x))


def _two_atanh(s: Lanes, largest: float, degrees: tuple[int, int]) -> Lanes:
    return s * _series(s * s, _TWO_ATANH, (0, largest**2), degrees)


def fast_log1p(x: Lanes) -> Lanes:
    """log(1 + x) for 0 <= x <= 2."""
    return _two_atanh(x / (x + 2), 1 / 2, (5, 14))


def _log_of_normal(x: Lanes) -> Lanes:
    """The natural logarithm of a positive normal number. Other numbers give something finite."""
    mantissa = np.finfo(x.dtype).nmant
    # Split x into 2**k times an m between sqrt(1/2) and sqrt(2).
    sqrt_half = _bits(x.like(math.sqrt(0.5)))
    above = _bits(x) - sqrt_half
    m = ((above & (2**mantissa - 1)) + sqrt_half).view(x.dtype)
    k = (above >> mantissa).astype(np.int32).astype(x.dtype)
    log_m = _two_atanh((m - 1) / (m + 1), 3 - 2 * math.sqrt(2), (3, 7))
    return k.fma(_LN2, log_m)


def _log_of_any(x: Lanes) -> Lanes:
    subnormal = x < float(np.finfo(x.dtype).tiny)
    scaled = _log_of_normal(where(subnormal, x * 2.0**64, x))
    value = scaled - where(subnormal, x.like(64 * _LN2), 0)
    special = where(x == 0, -np.inf, where(x < 0, np.nan, x))
    return where((x > 0) & (x < np.inf), value, special)


def log(x: Lanes) -> Lanes:
    """The natural logarithm of any x."""
    tiny, infinite = x.like(float(np.finfo(x.dtype).tiny)), x.like(np.inf)
    unusual = (_bits(x) < _bits(tiny)) | (_bits(x) >= _bits(infinite))
    return branch(unusual.any(), lambda: _log_of_any(x), lambda: _log_of_normal(x), likely=False)


def xlogx(x: Lanes) -> Lanes:
    """x * log(x), which is 0 at 0."""
    # The quicker logarithm is wrong for 0, inf and NaN, but the product with x is right even so.
    # Only negative and subnormal x need the slower one. Taking 1 from the bits turns 0 into a NaN,
    # so that one comparison finds just those.
    unusual = (_bits(x) - 1).view(x.dtype) < float(np.finfo(x.dtype).tiny)
    return x * branch(
        unusual.any(),
        lambda: _log_of_any(where(x == 0, 1, x)),
        lambda: _log_of_normal(x),
        likely=False,
    )
