"""exp and log on lanes of float32 or float64, as straight-line arithmetic."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from ..dtypes import FLOAT32
from .lanes import Lanes, larger, smaller, where

_LN2 = math.log(2)
_LN2_HIGH, _LN2_LOW = 355 / 512, -2.1219444005469058e-4  # Multiples of the first part are exact.
_EXP = [1 / math.factorial(n) for n in range(20)]
_EXP2 = [term * _LN2**n for n, term in enumerate(_EXP)]
_TWO_ATANH = [2 / (2 * n + 1) for n in range(24)]


def _series(
    x: Lanes, terms: list[float], span: tuple[float, float], degrees: tuple[int, int]
) -> Lanes:
    """A power series at x, shortened to a degree for float32 or float64 that suits x's span.

    Dropping Chebyshev terms spreads the error evenly. The constant term stays exact.
    """
    degree = degrees[x.dtype != FLOAT32]
    tail = Polynomial(terms[1:]).convert(span, Chebyshev)
    surplus = Chebyshev([0] * degree + list(tail.coef[degree:]), span).convert(kind=Polynomial)
    coefficients = [terms[0], *(terms[1 : degree + 1] - surplus.coef[:degree])]
    value = x.like(coefficients.pop())
    while coefficients:
        value = value.times_plus(x, coefficients.pop())
    return value


def _bits(x: Lanes) -> Lanes:
    return x.view(f"i{x.dtype.itemsize}")


def _octaves(x: Lanes) -> tuple[Lanes, Lanes]:
    """k = x / ln 2, rounded, and 2**k. One step below the normal numbers, 2**k is 0."""
    info = np.finfo(x.dtype)
    # Adding this leaves the nearest integer, biased as an exponent is, in the lowest bits.
    rounder = 1.5 * 2.0**info.nmant + info.maxexp - 1
    shifted = x.times_plus(1 / _LN2, rounder)
    return shifted - rounder, (_bits(shifted) << info.nmant).view(x.dtype)


def exp(x: Lanes) -> Lanes:
    """e**x for any x."""
    limit = 1.25 * np.finfo(x.dtype).maxexp * _LN2  # Beyond this the result is inf or 0.
    x = larger(x.like(-limit), smaller(x.like(limit), x))
    whole, _ = _octaves(x)
    rest = whole.times_plus(-_LN2_LOW, whole.times_plus(-_LN2_HIGH, x))
    # Scale in two steps: one power of two cannot reach the subnormals or infinity.
    half, first_power = _octaves(x * 0.5)
    _, second_power = _octaves((whole - half) * _LN2)
    return _series(rest, _EXP, (-_LN2 / 2, _LN2 / 2), (6, 12)) * first_power * second_power


def exp_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """Two factors of e**x, for x <= 0 or NaN, when it is a term beside 1.

    This is cheaper than `exp`, and as accurate only in absolute terms.
    """
    x = larger(x.like((1 - np.finfo(x.dtype).maxexp) * _LN2), x)
    whole, power = _octaves(x)
    return _series(x.times_plus(1 / _LN2, -whole), _EXP2, (-0.5, 0.5), (5, 12)), power


def exp_of_gap(x: Lanes) -> Lanes:
    """The product of `exp_parts`, or 0 where its square would be a slow subnormal."""
    near_one, power = exp_parts(x)
    return near_one * where(x < (-40 if x.dtype == FLOAT32 else -300), 0, power)


def _two_atanh(s: Lanes, largest: float, degrees: tuple[int, int]) -> Lanes:
    return s * _series(s * s, _TWO_ATANH, (0, largest**2), degrees)


def log1p_unit(x: Lanes) -> Lanes:
    """log(1 + x) for 0 <= x <= 1."""
    return _two_atanh(x / (x + 2), 1 / 3, (4, 10))


def log(x: Lanes) -> Lanes:
    """The natural logarithm of any x."""
    info = np.finfo(x.dtype)
    subnormal = x < info.tiny
    bits = _bits(where(subnormal, x * 2.0**info.nmant, x))
    # Split x into 2**k times an m between sqrt(1/2) and sqrt(2).
    k = (bits - _bits(x.like(math.sqrt(0.5)))) >> info.nmant
    m = (bits - (k << info.nmant)).view(x.dtype)
    octaves = k.astype(np.int32).astype(x.dtype) - where(subnormal, x.like(info.nmant), 0)
    log_m = _two_atanh((m - 1) / (m + 1), 3 - 2 * math.sqrt(2), (3, 7))
    value = octaves.times_plus(_LN2_HIGH, octaves.times_plus(_LN2_LOW, log_m))
    special = where(x == 0, -np.inf, where(x < 0, np.nan, x))
    return where((x > 0) & (x < np.inf), value, special)
