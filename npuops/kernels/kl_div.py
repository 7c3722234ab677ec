"""The terms of a KL divergence, kept or summed as they are made. `x` is a log-probability."""

from .._util.dtypes import Array, DType, arithmetic_dtype
from ._simd import Elementwise, Lanes, exp, xlogx

# From these sizes on, it is quicker to compute t * log(t) once for a target that is broadcast.
MIN_TERMS_PER_TARGET, MIN_TERMS = 32, 1 << 16


@Elementwise
def term(x: Lanes, target: Lanes) -> Lanes:
    return xlogx(target) - target * x  # target * log(target) counts as 0 where the target is 0.


@Elementwise
def t_log_t_of(target: Lanes) -> Lanes:
    return xlogx(target)


@Elementwise
def term_given_t_log_t(x: Lanes, target: Lanes, t_log_t: Lanes) -> Lanes:
    return t_log_t - target * x


@Elementwise
def term_of_log_target(x: Lanes, log_target: Lanes) -> Lanes:
    return exp(log_target) * (log_target - x)


def _choose(
    x: Array, target: Array, log_target: bool, dtype: DType
) -> tuple[Elementwise, tuple[Array, ...]]:
    """Return the formula for the terms, and its operands."""
    if log_target:
        return term_of_log_target, (x, target)
    if x.size >= max(MIN_TERMS_PER_TARGET * target.size, MIN_TERMS):
        return term_given_t_log_t, (x, target, t_log_t_of(target, dtype=arithmetic_dtype(dtype)))
    return term, (x, target)


def kl_terms(x: Array, target: Array, log_target: bool, dtype: DType) -> Array:
    """The terms of two non-empty arrays that broadcast, in `dtype`."""
    formula, operands = _choose(x, target, log_target, dtype)
    return formula(*operands, dtype=dtype)


def kl_sum(x: Array, target: Array, log_target: bool, dtype: DType) -> float:
    """The sum of those terms, which are never stored."""
    formula, operands = _choose(x, target, log_target, dtype)
    return formula.sum(*operands, dtype=dtype)
