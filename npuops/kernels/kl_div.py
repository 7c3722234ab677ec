"""The terms of a KL divergence, kept or summed as they are made. `x` is a log-probability."""

from .._util.dtypes import Array, DType, arithmetic_dtype
from ._simd import Elementwise, Lanes, exp, xlogx

# It pays to take a broadcast target's logarithms first, if so many terms share each,
# and there are so many terms in all.
FEWEST_SHARERS, FEWEST_TERMS = 32, 1 << 16


@Elementwise
def term(x: Lanes, target: Lanes) -> Lanes:
    return xlogx(target) - target * x  # target * log(target) counts as 0 where the target is 0.


@Elementwise
def first_half(target: Lanes) -> Lanes:
    return xlogx(target)


@Elementwise
def term_from_half(x: Lanes, target: Lanes, half: Lanes) -> Lanes:
    return half - target * x


@Elementwise
def term_of_log_target(x: Lanes, log_target: Lanes) -> Lanes:
    return exp(log_target) * (log_target - x)


def _choose(
    x: Array, target: Array, log_target: bool, dtype: DType
) -> tuple[Elementwise, tuple[Array, ...]]:
    """The formula and its operands. A target that many rows share has its logarithm taken once."""
    if log_target:
        return term_of_log_target, (x, target)
    if x.size >= max(FEWEST_SHARERS * target.size, FEWEST_TERMS):
        return term_from_half, (x, target, first_half(target, dtype=arithmetic_dtype(dtype)))
    return term, (x, target)


def kl_terms(x: Array, target: Array, log_target: bool, dtype: DType) -> Array:
    """The terms of two non-empty arrays that broadcast, in `dtype`."""
    formula, operands = _choose(x, target, log_target, dtype)
    return formula(*operands, dtype=dtype)


def kl_sum(x: Array, target: Array, log_target: bool, dtype: DType) -> float:
    """The sum of those terms, which are never stored."""
    formula, operands = _choose(x, target, log_target, dtype)
    return formula.sum(*operands, dtype=dtype)
