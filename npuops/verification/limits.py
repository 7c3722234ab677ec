"""How far from the golden a right kernel may be.

The limit is one ULP of the result, plus a few times the cost of rounding. That cost has two parts:
what a change in the last bit of each input does, and what a plain running total loses. The last bit
is that of the arithmetic, which is float32 for the 16-bit floats too. An element that has no one
right value, such as the gradient of an infinite loss, has the limit NaN and is not judged.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import reference
from .._util.dtypes import EXACT, Array, DType, arithmetic_dtype, float_info, rounded, ulp
from .case import Case, Outputs, as_rows, from_rows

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
def limits(
    case: Case, golden: Outputs, precision: Precision | None = None, margin: float = MARGIN
) -> Outputs:
    """Compute the largest error that each element of each output may have."""
    if case.dtype.name in EXACT:
        return tuple(np.zeros(output.shape) for output in golden)
    plain = arithmetic_dtype(case.dtype)
    cost_of = _by_perturbing if case.task.reference else _COSTS[case.operator]
    costs = cost_of(case, golden, precision or Precision(plain, plain))
    found = []
    for output, cost in zip(golden, costs, strict=True):
        limit = ulp(finite(output), case.result_dtype(output)) * (output.dtype.name not in EXACT)
        limit = limit + margin * np.reshape(cost, output.shape)
        # Beyond the dtype's largest value a result overflows, and close to it, it may or may not.
        beyond = np.abs(output) - float(float_info(case.dtype).max)
        near = np.minimum(limit, np.abs(finite(output)) / 8 + 1)
        found.append(np.where(np.abs(beyond) < near, np.nan, np.where(beyond > 0, near, limit)))
    return tuple(found)


def finite(values: Array) -> Array:
    """Replace NaN and infinities by 0. They are right or wrong, and add nothing to any limit."""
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
    if case.task.backward:
        return (precision.last_bit * np.abs(golden[0]),)
    rows = finite(as_rows(case.arrays[0].astype(float), case.axes))
    return (precision.last_bit * np.abs(rows).sum(-1) + _summing(rows, precision),)


def _logsumexp(case: Case, golden: Outputs, precision: Precision) -> Outputs:
    rows = as_rows(case.arrays[0].astype(float), case.axes)
    result = reference.logsumexp(rows, -1)
    weights = finite(np.exp(rows - result[..., None]))  # The softmax, which is the derivative.
    size = np.abs(finite(result))
    inputs = precision.last_bit * ((weights * np.abs(finite(rows))).sum(-1) + size + 1)
    # The total is either a sum of exponentials, or is kept as its logarithm throughout.
    terms = finite(np.exp(rows - rows.max(-1, keepdims=True, initial=-np.inf)))
    as_sum = _summing(terms, precision) / np.maximum(terms.sum(-1), 1)
    scatter = precision.roundoff * size * _norm(weights.cumsum(-1))
    as_logarithm = np.maximum(scatter, _drift(np.logaddexp, rows, result, precision))
    cost = inputs + np.maximum(as_sum, as_logarithm)
    if not case.task.backward:
        return (cost,)
    # The softmax is exp(x - result), so the absolute error of that difference is its relative one.
    error = cost[..., None] + precision.last_bit * np.abs(finite(rows))
    relative = from_rows(np.expm1(error.clip(max=50)), case.shape, case.axes)
    undefined = np.isnan(golden[0]).any(case.axes, keepdims=True)  # A row with NaN or +inf.
    return (np.where(undefined, np.nan, np.abs(golden[0]) * relative + precision.underflow),)


def _reciprocal(case: Case, golden: Outputs, precision: Precision) -> Outputs:
    return (precision.last_bit * np.abs(finite(golden[0])),)


def _kl_div(case: Case, golden: Outputs, precision: Precision) -> Outputs:
    x, target = (array.astype(float) for array in case.arrays)
    log_target, reduction = case.options["log_target"], case.options["reduction"]
    p, log_p = (np.exp(target), target) if log_target else (target, np.log(target))
    if case.grad_output is not None:
        shared_by = case.size / max(x.size, 1)  # The terms that a broadcast element is in.
        errors = precision.last_bit * (1 + log_target * np.abs(finite(log_p)))
        errors = p * (errors + precision.roundoff * shared_by) + precision.underflow
        sizes = np.abs(case.grad_output)
        return (-finite(case.golden(x, errors, log_target=False, grad_output=sizes)[0]),)
    terms = finite(reference.kl_div(x, target, "none", log_target))
    sizes = finite(p * (np.abs(log_p) + np.abs(x) + 1))  # Before the two halves cancel.
    through_exp = finite(np.abs(terms * log_p)) if log_target else 0
    inputs = precision.last_bit * (sizes + through_exp) + precision.underflow
    if reduction == "none":
        return (inputs,)
    total = inputs.sum() + max(_summing(part.ravel(), precision) for part in (terms, sizes))
    return (total / max(reference.kl_divisor(reduction, x, terms), 1),)


def item_weights(case: Case) -> Array:
    """Return what each item's loss is multiplied by in a CTC case, `grad_output` included."""
    counts = case.arrays[3].ravel()
    is_mean = case.options["reduction"] == "mean"
    weights = 1 / (counts.size * np.maximum(counts, 1)) if is_mean else np.ones(counts.size)
    return weights if case.grad_output is None else weights * case.grad_output.astype(float)


def per_item(case: Case, **changes: Any) -> tuple[Array, Array]:
    """Compute each item's loss and gradient in a CTC case, before any reduction."""
    log_probs, targets, frames, counts = case.arrays
    options = {**case.options, "reduction": "none", **changes}
    return reference.ctc_loss_and_grad(log_probs, targets, frames, counts, **options)


def _ctc(case: Case, golden: Outputs, precision: Precision) -> Outputs:
    log_probs, frames = case.arrays[0].astype(float), case.arrays[2].ravel()
    log_probs = log_probs.reshape(len(log_probs), len(frames), -1)
    is_unreduced = case.options["reduction"] == "none"
    losses = golden[0] if is_unreduced and not case.task.backward else per_item(case)[0]
    # The lattice is a running total over the frames, which grows to the size of the loss.
    sizes = np.abs(finite(losses)).ravel() + 1
    costs = sizes * (precision.last_bit + precision.roundoff * np.sqrt(frames))
    # A kernel may take log_softmax first. That rounds each frame again, and removes its excess,
    # which is not quite 0 once the log-probabilities are rounded.
    is_real = np.arange(len(log_probs))[:, None] < frames
    excess = finite(reference.logsumexp(log_probs, -1)) * is_real / MARGIN
    costs += precision.last_bit * frames
    weights = np.abs(item_weights(case))
    of_losses = weights * (costs + np.abs(excess.sum(0)))
    of_loss = of_losses if is_unreduced else of_losses.sum()
    if len(golden) == 1 and not case.task.backward:
        return (of_loss,)
    # The posterior is an exponential of lattice cells, so their absolute error is its relative one.
    grad = np.abs(golden[-1].reshape(log_probs.shape))
    softmax = weights[:, None] * np.exp(np.minimum(log_probs, 0)) * is_real[..., None]
    of_grad = (grad + softmax) * np.expm1(2 * costs)[:, None] + softmax * np.abs(excess)[..., None]
    # Probabilities of a frame add up to 1, and no kernel owes digits below the last bit of that.
    return (of_loss, of_grad + precision.last_bit * weights[:, None])[-len(golden) :]


def _by_perturbing(case: Case, golden: Outputs, precision: Precision) -> Outputs:
    """Measure the cost on a user's reference: how far its rows move when the inputs move a little.

    A running total of n terms is the exact total of terms that are each off by at most n roundoffs.
    """
    axes = case.axes
    if case.is_ctc:
        axes = tuple(range(len(case.shape)))
    elif case.operator == "kl_div" and case.shape:
        axes = axes or (len(case.shape) - 1,)
    length = case.shape[0] if case.is_ctc else np.prod([case.shape[axis] for axis in axes])
    step = 2 * precision.last_bit + precision.roundoff * length / MARGIN
    inputs = {name: x.astype(float) for name, x in case.inputs.items() if x.dtype == case.dtype}
    rng = np.random.default_rng(0)
    moves = [np.zeros(output.shape) for output in golden]
    directions: list[Callable[[Array], Any]] = [
        np.sign,  # All up,
        lambda x: (-1) ** sum(np.indices(x.shape, sparse=True)),  # neighbours apart,
        lambda x: rng.choice([-1, 1], x.shape),  # and at random.
    ]
    for direction in directions:
        moved = {name: np.asarray(x * (1 + step * direction(x))) for name, x in inputs.items()}
        gradient = {"grad_output": moved.pop("grad_output")} if case.task.backward else {}
        outputs = case.golden(*moved.values(), **gradient)
        for move, output, other in zip(moves, golden, outputs, strict=True):
            distance = np.abs(other.astype(float) - output)
            np.maximum(move, np.where(np.isfinite(output), distance, 0), out=move)

    arrays = [np.broadcast_to(x, case.shape) for name, x in inputs.items() if name != "grad_output"]
    has_nan = np.isnan(np.array(arrays)).any(0, keepdims=True)[0].any(axes, keepdims=True)
    largest = np.abs(finite(np.array(arrays))).max(0).max(axes, keepdims=True, initial=0)
    costs = []
    for output, move in zip(golden, moves, strict=True):
        cost = move + step * np.abs(finite(output))
        if case.task.backward:  # A gradient is mostly a difference of terms as large as this.
            cost += step * np.abs(inputs["grad_output"]).max(initial=0)
        if output.shape == case.shape and length > 1:  # The elements of a row share its errors.
            # A mean is off by a part of the row's size, which centring makes a part of its spread.
            spread = np.ptp(finite(arrays[0]), axes, keepdims=True) if output.size else 0
            cost += precision.last_bit * finite(np.abs(output) * largest / spread)
            cost[np.isnan(output) & ~has_nan] = np.nan
            is_masked = (arrays[0] == -np.inf) & (output == 0)  # No rounding makes that another.
            cost = cost.max(axes, keepdims=True, initial=0)
            cost = np.where(is_masked & ~np.isnan(cost), precision.underflow**0.5, cost)
        else:  # Steps as large as the inputs may have cancelled, which the result does not show.
            by_row = output.size == largest.size
            size = largest.reshape(output.shape) if by_row else largest.max(initial=0)
            is_nan = has_nan.reshape(output.shape) if by_row else has_nan.any()
            cost = np.where(np.isnan(output) & ~is_nan, np.nan, cost + step * size)
        costs.append(cost * (output.dtype.name not in EXACT or move > 0))
    return tuple(costs)


_COSTS = {
    "sum": _sum,
    "logsumexp": _logsumexp,
    "reciprocal": _reciprocal,
    "kl_div": _kl_div,
    "ctc_loss": _ctc,
    "ctc_loss_and_grad": _ctc,
}
