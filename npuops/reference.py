"""The five operators and their gradients in plain NumPy: the specification of the kernels.

Each takes the arguments of its namesake in `npuops`, less `chip`, and computes in float64. The
result is not rounded to the input's dtype. A `_backward` function also takes `grad_output`, the
gradient of some loss by the operator's result, and returns the gradient by its first array.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._util.arrays import as_array
from ._util.batches import as_labels, as_padded_scores
from ._util.dtypes import EXACT, Array, as_dtype
from ._util.shapes import Dims, Shape, as_choice, as_dims, reduced_shape, resolve_axes_or_all
from .ops.ctc_batch import check_batch, checked_labels

__all__ = [
    "ctc_loss",
    "ctc_loss_and_grad",
    "ctc_loss_backward",
    "kl_div",
    "kl_div_backward",
    "logsumexp",
    "logsumexp_backward",
    "reciprocal",
    "reciprocal_backward",
    "sum",
    "sum_backward",
]


def _float64(values: ArrayLike) -> Array:
    x = as_array(values)
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)


@np.errstate(all="ignore")
def sum(
    input: ArrayLike, dim: Dims = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Array:
    """`npuops.sum`, in float64. Whole numbers are exact, and wrap around in their own dtype.

    Returns
    -------
    ndarray, of the input's shape without the axes `dim`

    Examples
    --------
    >>> npuops.reference.sum(np.float16([2048, 1]))
    array(2049.)
    """
    x = as_array(input)
    axes = resolve_axes_or_all(as_dims(dim), x.shape)
    if dtype is not None:
        dtype = as_dtype(dtype)
        drops_imag = dtype.kind not in "cb"
        x = (x.real if drops_imag else x).astype(dtype)
    if x.dtype.name in EXACT:
        return np.asarray(x.sum(axes, np.int64 if dtype is None else dtype, keepdims=keepdim))
    return np.asarray(_float64(x).sum(axes, keepdims=keepdim))


@np.errstate(all="ignore")
def logsumexp(input: ArrayLike, dim: Dims = None, keepdim: bool = False) -> Array:
    """`npuops.logsumexp`, in float64.

    Returns
    -------
    ndarray, of the input's shape without the axes `dim`

    Examples
    --------
    >>> print(npuops.reference.logsumexp([1000, 1000]).round(3))
    1000.693
    """
    x = _float64(input)
    axes = resolve_axes_or_all(as_dims(dim), x.shape)
    peak = x.max(axes, keepdims=True, initial=-np.inf)
    shift = np.where(np.isinf(peak), 0, peak)  # inf - inf would be NaN.
    result = np.asarray(shift + np.log(np.exp(x - shift).sum(axes, keepdims=True)))
    return result if keepdim else result.squeeze(axes)


@np.errstate(all="ignore")
def reciprocal(input: ArrayLike) -> Array:
    """`npuops.reciprocal`, in float64 or complex128.

    Returns
    -------
    ndarray, of the input's shape

    Examples
    --------
    >>> npuops.reference.reciprocal([4, 0])
    array([0.25,  inf])
    """
    return np.asarray(1 / _float64(input))


@np.errstate(all="ignore")
def kl_div(
    input: ArrayLike, target: ArrayLike, reduction: str = "mean", log_target: bool = False
) -> Array:
    """`npuops.kl_div`, in float64.

    Returns
    -------
    ndarray, 0-d, or of the broadcast shape for "none"

    Examples
    --------
    >>> npuops.reference.kl_div(np.log([0.25, 0.75]), [1.0, 0.0], "none").round(3)
    array([1.386, 0.   ])
    """
    x, target = _float64(input), _float64(target)
    if log_target:
        terms = np.exp(target) * (target - x)
    else:
        terms = np.where(target == 0, 0, target * np.log(target)) - target * x
    if as_choice(reduction, "reduction", ("none", "sum", "mean", "batchmean")) == "none":
        return np.asarray(terms)
    return np.asarray(terms.sum() / kl_divisor(reduction, x, terms))


def kl_divisor(reduction: str, input: Array, terms: Array) -> int:
    """What each reduction of `kl_div` divides the total by."""
    return {"sum": 1, "mean": terms.size, "batchmean": len(input) if input.ndim else 1}[reduction]


def ctc_loss(
    log_probs: ArrayLike,
    targets: ArrayLike,
    input_lengths: ArrayLike,
    target_lengths: ArrayLike,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Array:
    """`npuops.ctc_loss`, in float64.

    Returns
    -------
    ndarray, 0-d, or (N,) for "none"

    Examples
    --------
    >>> log_probs = np.log(np.full((2, 2), 0.5))
    >>> print(np.exp(-npuops.reference.ctc_loss(log_probs, [1], 2, 1)).round(3))
    0.75
    """
    arrays = log_probs, targets, input_lengths, target_lengths
    return ctc_loss_and_grad(*arrays, blank, reduction, zero_infinity)[0]


@np.errstate(all="ignore")
def ctc_loss_and_grad(
    log_probs: ArrayLike,
    targets: ArrayLike,
    input_lengths: ArrayLike,
    target_lengths: ArrayLike,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> tuple[Array, Array]:
    """`npuops.ctc_loss_and_grad`, in float64.

    Returns
    -------
    loss : ndarray, 0-d, or (N,) for "none"
    grad : ndarray, of the shape of `log_probs`

    Examples
    --------
    >>> log_probs = np.log(np.full((2, 2), 0.5))
    >>> npuops.reference.ctc_loss_and_grad(log_probs, [1], 2, 1)[1].round(3)
    array([[ 0.167, -0.167],
           [ 0.167, -0.167]])
    """
    as_choice(reduction, "reduction", ("none", "sum", "mean"))
    given = _float64(as_padded_scores(log_probs, input_lengths))
    labels = as_labels(targets, target_lengths)
    batch = check_batch(given, labels, input_lengths, target_lengths, blank)
    x, counts = given.reshape(batch.shape), batch.target_lengths
    items = np.split(checked_labels(labels, batch), counts.cumsum()[:-1])
    losses, grad = np.zeros(len(counts)), np.zeros(x.shape)
    for n, frames in enumerate(batch.input_lengths):
        losses[n], grad[:frames, n] = _ctc_item(x[:frames, n], items[n], blank)
        if losses[n] == np.inf:
            losses[n], grad[:frames, n] = (0, 0) if zero_infinity else (np.inf, np.nan)
    if reduction == "mean":
        divisors = len(counts) * np.maximum(counts, 1)
        losses, grad = losses / divisors, grad / divisors[:, None]
    loss = losses.reshape(given.shape[1:-1]) if reduction == "none" else np.asarray(losses.sum())
    return loss, grad.reshape(given.shape)


def _ctc_item(log_probs: Array, labels: Array, blank: int) -> tuple[float, Array]:
    """One item's loss, and softmax minus the posterior of each class."""
    states = np.full(2 * len(labels) + 1, blank)  # A blank before, between and after the labels.
    states[1::2] = labels
    emitted = log_probs[:, states]
    before = _arriving(emitted, states)
    after = _arriving(emitted[::-1, ::-1], states[::-1])
    loss = -before[-1, -1]  # In one more frame, every complete path can reach the last blank.
    posterior = np.exp(before[:-1] + emitted + after[:-1][::-1, ::-1] + loss)
    grad = np.exp(log_probs)
    np.subtract.at(grad.T, states, posterior.T)
    return loss, grad


def _arriving(emitted: Array, states: Array) -> Array:
    """(T + 1, S): the log-probability of the paths that reach each state, before it emits."""
    may_skip = np.zeros(len(states), bool)  # A path may skip the blank between different labels.
    may_skip[2:] = states[2:] != states[:-2]
    arriving = np.full((len(emitted) + 1, len(states)), -np.inf)
    arriving[0, :2] = 0  # Paths start on the first blank or on the first label.
    for t, frame in enumerate(emitted):
        alpha = np.concatenate(([-np.inf, -np.inf], arriving[t] + frame))
        stay, step, skip = alpha[2:], alpha[1:-1], np.where(may_skip, alpha[:-2], -np.inf)
        arriving[t + 1] = np.logaddexp(np.logaddexp(stay, step), skip)
    return arriving


def _grad_output(values: ArrayLike, shape: Shape) -> Array:
    """`grad_output` in float64. Another shape might broadcast along the wrong axis, unnoticed."""
    grad = _float64(values)
    if grad.ndim and grad.shape != shape:
        raise ValueError(f"grad_output has shape {grad.shape}; pass that of the result, {shape}")
    return np.broadcast_to(grad, shape)


def sum_backward(
    input: ArrayLike, dim: Dims = None, keepdim: bool = False, *, grad_output: ArrayLike
) -> Array:
    """The gradient of `sum`: each element gets the `grad_output` of the total that it is in.

    Returns
    -------
    ndarray, of the input's shape

    Examples
    --------
    >>> npuops.reference.sum_backward(np.ones((2, 2)), 1, grad_output=[3, 4])
    array([[3., 3.],
           [4., 4.]])
    """
    shape = as_array(input).shape
    axes = resolve_axes_or_all(as_dims(dim), shape)
    grad = _grad_output(grad_output, reduced_shape(shape, axes, keepdim))
    return np.broadcast_to(grad.reshape(reduced_shape(shape, axes, True)), shape).copy()


@np.errstate(all="ignore")
def logsumexp_backward(
    input: ArrayLike, dim: Dims = None, keepdim: bool = False, *, grad_output: ArrayLike
) -> Array:
    """The gradient of `logsumexp`: the softmax, times `grad_output`.

    An element of -inf gets 0, even in a row that is all -inf, where PyTorch gives NaN.

    Returns
    -------
    ndarray, of the input's shape

    Examples
    --------
    >>> npuops.reference.logsumexp_backward([[0, 0], [-np.inf, -np.inf]], 1, grad_output=[3, 4])
    array([[1.5, 1.5],
           [0. , 0. ]])
    """
    x = _float64(input)
    axes = resolve_axes_or_all(as_dims(dim), x.shape)
    weights = np.where(x == -np.inf, 0, np.exp(x - x.max(axes, keepdims=True, initial=-np.inf)))
    softmax = weights / np.maximum(weights.sum(axes, keepdims=True), 1)  # The maximum weighs 1.
    return np.asarray(softmax * sum_backward(x, dim, keepdim, grad_output=grad_output))


@np.errstate(all="ignore")
def reciprocal_backward(input: ArrayLike, *, grad_output: ArrayLike) -> Array:
    """The gradient of `reciprocal`: -1 / input², times `grad_output`.

    Returns
    -------
    ndarray, of the input's shape

    Examples
    --------
    >>> npuops.reference.reciprocal_backward([2, 4], grad_output=[1, 8])
    array([-0.25, -0.5 ])
    """
    result = reciprocal(input)
    return np.asarray(-_grad_output(grad_output, result.shape) * np.conj(result * result))


@np.errstate(all="ignore")
def kl_div_backward(
    input: ArrayLike,
    target: ArrayLike,
    reduction: str = "mean",
    log_target: bool = False,
    *,
    grad_output: ArrayLike,
) -> Array:
    """The gradient of `kl_div` by `input`: -target, times `grad_output`, over the divisor.

    Returns
    -------
    ndarray, of the input's shape

    Examples
    --------
    >>> npuops.reference.kl_div_backward([-1, -2], [0.25, 0.75], "mean", grad_output=4)
    array([-0.5, -1.5])
    """
    x, target = _float64(input), _float64(target)
    terms = -(np.exp(target) if log_target else target) * np.ones(x.shape)
    if as_choice(reduction, "reduction", ("none", "sum", "mean", "batchmean")) == "none":
        grad = terms * _grad_output(grad_output, terms.shape)
    else:
        grad = terms * _grad_output(grad_output, ()) / kl_divisor(reduction, x, terms)
    # An element that was broadcast is in several terms, and gets the sum of their gradients.
    lengths = (1,) * (grad.ndim - x.ndim) + x.shape
    broadcast = tuple(axis for axis, length in enumerate(lengths) if length == 1)
    return np.asarray(grad.sum(broadcast)).reshape(x.shape)


def ctc_loss_backward(
    log_probs: ArrayLike,
    targets: ArrayLike,
    input_lengths: ArrayLike,
    target_lengths: ArrayLike,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    grad_output: ArrayLike,
) -> Array:
    """The gradient of `ctc_loss_and_grad`, times each item's `grad_output`.

    As in PyTorch, it is the derivative by the logits of which `log_probs` is the log_softmax.

    Returns
    -------
    ndarray, of the shape of `log_probs`

    Examples
    --------
    >>> log_probs = np.log(np.full((2, 2), 0.5))
    >>> npuops.reference.ctc_loss_backward(log_probs, [1], 2, 1, grad_output=6).round(3)
    array([[ 1., -1.],
           [ 1., -1.]])
    """
    arrays = log_probs, targets, input_lengths, target_lengths
    loss, grad = ctc_loss_and_grad(*arrays, blank, reduction, zero_infinity)
    return grad * _grad_output(grad_output, loss.shape)[..., None]
