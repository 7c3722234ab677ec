"""How far from the golden a right kernel may be.

The limit is one ULP of the result, plus a few times the cost of rounding. That cost has two parts:
what a change in the last bit of each input does, and what a plain running total loses. The last bit
is that of the arithmetic, which is float32 for the 16-bit floats too.
"""

from typing import NamedTuple

import numpy as np

from .. import reference
from .._util.dtypes import EXACT, Array, DType, arithmetic_dtype, float_info, rounded, ulp
from .case import Case, Outputs, as_rows

MARGIN = 4


class Precision(NamedTuple):
    """The dtypes in which a kernel computes each term, and keeps its running total."""

    terms: DType
    total: DType

    @property
    def last_bit(self) -> float:
        """The relative size of a term's last bit."""
        return float(float_info(self.terms).eps)

    @property
    def underflow(self) -> float:
        """What a term may lose altogether."""
        return float(float_info(self.terms).smallest_normal)

    @property
    def roundoff(self) -> float:
        """The largest relative error of one addition to the total."""
        return float(float_info(self.total).eps) / 2


@np.errstate(all="ignore")
def limits(case: Case, golden: Outputs, precision: Precision | None = None) -> Outputs:
    """The largest error that each element of each output may have."""
    if case.dtype.name in EXACT:
        return tuple(np.zeros(output.shape) for output in golden)
    plain = arithmetic_dtype(case.dtype)
    costs = _COSTS[case.operator](case, golden, precision or Precision(plain, plain))
    return tuple(
        np.asarray(ulp(_finite(output), case.dtype) + MARGIN * np.reshape(cost, output.shape))
        for output, cost in zip(golden, costs, strict=True)
    )


def _finite(values: Array) -> Array:
    """A NaN or an infinity is right or wrong, and adds nothing to any limit."""
    return np.where(np.isfinite(values), values, 0)


def _norm(rows: Array) -> Array:
    """How independent errors of these sizes add up along the last axis."""
    return np.sqrt(np.square(rows).sum(-1))


def _drift(add: np.ufunc, rows: Array, exact: Array, precision: Precision) -> Array:
    """The error of a real running total, from either end. Roundings may all lean one way."""
    if not rows.shape[-1]:
        return np.zeros(exact.shape)
    terms = rounded(rows, precision.total)
    totals = [add.accumulate(order, -1)[..., -1] for order in (terms, terms[..., ::-1])]
    errors = np.abs(np.array(totals, float) - exact).max(0)
    return np.where(np.isfinite(exact), np.nan_to_num(errors, nan=np.inf, posinf=np.inf), 0)


def _summing(rows: Array, precision: Precision) -> Array:
    """What a running total along the last axis loses: each addition rounds it."""
    scatter = precision.roundoff * _norm(rows.cumsum(-1))
    return np.maximum(scatter, _drift(np.add, rows, rows.sum(-1), precision))


def _sum(case: Case, golden: Outputs, precision: Precision) -> Outputs:
    rows = _finite(as_rows(case.arrays[0].astype(float), case.axes))
    return (precision.last_bit * np.abs(rows).sum(-1) + _summing(rows, precision),)


def _logsumexp(case: Case, golden: Outputs, precision: Precision) -> Outputs:
    rows = as_rows(case.arrays[0].astype(float), case.axes)
    result = golden[0].reshape(rows.shape[:-1])
    weights = _finite(np.exp(rows - result[..., None]))  # The softmax, which is the derivative.
    size = np.abs(_finite(result))
    inputs = precision.last_bit * ((weights * np.abs(_finite(rows))).sum(-1) + size + 1)
    # The total is either a sum of exponentials, or is kept as its logarithm throughout.
    terms = _finite(np.exp(rows - rows.max(-1, keepdims=True, initial=-np.inf)))
    as_sum = _summing(terms, precision) / np.maximum(terms.sum(-1), 1)
    scatter = precision.roundoff * size * _norm(weights.cumsum(-1))
    as_logarithm = np.maximum(scatter, _drift(np.logaddexp, rows, result, precision))
    return (inputs + np.maximum(as_sum, as_logarithm),)


def _reciprocal(case: Case, golden: Outputs, precision: Precision) -> Outputs:
    return (precision.last_bit * np.abs(_finite(golden[0])),)


def _kl_div(case: Case, golden: Outputs, precision: Precision) -> Outputs:
    x, target = (array.astype(float) for array in case.arrays)
    log_target, reduction = case.options["log_target"], case.options["reduction"]
    terms = _finite(reference.kl_div(x, target, "none", log_target))
    p, log_p = (np.exp(target), target) if log_target else (target, np.log(target))
    sizes = _finite(p * (np.abs(log_p) + np.abs(x) + 1))  # Before the two halves cancel.
    through_exp = np.abs(terms * log_p) if log_target else 0
    inputs = precision.last_bit * (sizes + through_exp) + precision.underflow
    if reduction == "none":
        return (inputs,)
    total = inputs.sum() + max(_summing(part.ravel(), precision) for part in (terms, sizes))
    return (total / max(reference.kl_divisor(reduction, x, terms), 1),)


def _ctc(case: Case, golden: Outputs, precision: Precision) -> Outputs:
    log_probs, _, frames, _ = case.arrays
    reduction, losses = case.options["reduction"], golden[0]
    if reduction != "none":
        losses = case.golden(reduction="none")[0]
    # The lattice is a running total over the frames, which grows to the size of the loss.
    sizes = np.abs(_finite(losses)).ravel() + 1
    costs = sizes * (precision.last_bit + precision.roundoff * np.sqrt(frames))
    weights = case.item_weights()
    of_loss = costs if reduction == "none" else (weights * costs).sum()
    if len(golden) == 1:
        return (of_loss,)
    # The posterior is an exponential of lattice cells, so their absolute error is its relative one.
    weights, costs = weights.reshape(-1, 1), costs.reshape(-1, 1)
    softmax = weights * _finite(np.exp(np.minimum(log_probs.astype(float), 0)))
    posterior = np.abs(softmax - _finite(golden[1]))
    # Probabilities of a frame add up to 1, and no kernel owes digits below the last bit of that.
    return of_loss, posterior * np.expm1(2 * costs) + precision.last_bit * weights


_COSTS = {
    "sum": _sum,
    "logsumexp": _logsumexp,
    "reciprocal": _reciprocal,
    "kl_div": _kl_div,
    "ctc_loss": _ctc,
    "ctc_loss_and_grad": _ctc,
}
