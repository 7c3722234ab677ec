"""Find the usual mistakes in kl_div's arguments. The class axis is inferred from the values."""

import math
from collections.abc import Iterator

import numpy as np

from .._util.dtypes import Array
from .._util.shapes import Shape
from ..ctc.diagnosis.findings import Finding
from ..ops.logsumexp import logsumexp

# How far from 1 a distribution may sum: in float32, and if it has been through 16-bit floats.
TOLERANCE, HALF_TOLERANCE = 2e-3, 0.05
FLOAT16_BITS = 11  # Significant ones. bfloat16 has fewer.
SAMPLED_VALUES = 4096

_USE_LOG_SOFTMAX = "Pass log_softmax of the model's logits, over the classes."


def check_values(x: Array, target: Array, log_target: bool) -> tuple[list[Finding], Shape]:
    """Return the errors in two float arrays of one shape, and the inferred class axes."""
    with np.errstate(all="ignore"):
        weights = _target_probs(x, target, log_target)
        axes = _class_axes(x, weights)
        if np.isnan(x).any() or np.isnan(target).any() or np.isposinf(x).any():
            fix = "Look upstream for an overflow, a log of a logit, or a diverged model."
            return [Finding("non-finite", "An argument holds NaN or +inf.", fix)], axes
        used = (weights != 0).any(axes)  # A row of zeros is padding.
        findings = [
            *_check_input(x, axes, used),
            *_check_target(target, weights, axes, used, log_target),
            *_check_infinities(x, weights),
            *_check_log_target(target, log_target),
        ]
    return findings, axes


def unflattened(x: Array, target: Array, log_target: bool) -> tuple[Array, Array]:
    """Reshape flattened distributions to a row each. The target's sum gives their number."""
    if x.ndim != 1:
        return x, target
    with np.errstate(all="ignore"):
        count = np.rint(_target_probs(x, target, log_target).sum(dtype=float))
    if 1 < count < x.size and x.size % count == 0:
        rows = x.reshape(int(count), -1)
        if _are_log_probs(rows, (1,)).all():
            return rows, target.reshape(rows.shape)
    return x, target


def _target_probs(x: Array, target: Array, log_target: bool) -> Array:
    """Return the target's probabilities. A log row that is 0 in both arguments is padding."""
    if not log_target:
        return target
    is_masked = ((x == 0) & (target == 0)).all(-1, keepdims=True) & (x.shape[-1] > 1)
    return np.where(is_masked, 0, np.exp(target))


def _tolerance(values: Array) -> float:
    sample = values.flat[:: max(1, values.size // SAMPLED_VALUES)]
    mantissas = np.frexp(sample[np.isfinite(sample)])[0]
    return TOLERANCE if (mantissas * 2**FLOAT16_BITS % 1).any() else HALF_TOLERANCE


def _are_log_probs(values: Array, axes: Shape) -> Array:
    """For each row, whether it holds log-probabilities."""
    return np.abs(logsumexp(values, axes)) <= _tolerance(values)


def _are_probabilities(values: Array, axes: Shape, tolerance: float) -> Array:
    return (np.abs(values.sum(axes, dtype=float) - 1) <= tolerance) & (values.min(axes) >= 0)


def _class_axes(x: Array, weights: Array) -> Shape:
    """Return the axes over which an argument is normalised, or else the last one."""
    single = [(axis,) for axis in reversed(range(x.ndim))]
    several = [tuple(range(first, x.ndim)) for first in reversed(range(x.ndim - 1))]
    candidates = [axes for axes in single + several if all(x.shape[axis] > 1 for axis in axes)]
    for axes in candidates:
        if _are_log_probs(x, axes).all():
            return axes
    for axes in candidates:
        used = (weights != 0).any(axes)
        if used.any() and _are_probabilities(weights, axes, TOLERANCE)[used].all():
            return axes
    return (x.ndim - 1,)


def _axes_in_words(axes: Shape) -> str:
    return f"axis {axes[0]}" if len(axes) == 1 else f"the axes {axes}"


def _check_input(x: Array, axes: Shape, used: Array) -> Iterator[Finding]:
    if _are_log_probs(x, axes)[used].all():
        return
    if _are_probabilities(x, axes, HALF_TOLERANCE)[used].all():
        message = f"The input holds probabilities: over {_axes_in_words(axes)} they sum to 1."
        yield Finding("probabilities", message, "Use log_softmax in place of softmax.")
        return
    sums = logsumexp(x, axes)[used]
    message = (
        f"The input is not log-probabilities: over {_axes_in_words(axes)}, a logsumexp is "
        f"{sums[np.abs(sums).argmax()]:.3g}, not 0."
    )
    yield Finding("logits", message, _USE_LOG_SOFTMAX)


def _check_target(
    target: Array, weights: Array, axes: Shape, used: Array, log_target: bool
) -> Iterator[Finding]:
    if _are_probabilities(weights, axes, _tolerance(target))[used].all():
        return
    if not log_target and _are_log_probs(target, axes)[used].all():
        message = "The target is in log space, but log_target is False."
        fix = "Pass log_target=True, or the target's exp."
    elif log_target and _are_probabilities(target, axes, HALF_TOLERANCE).all():
        message, fix = "The target holds probabilities, but log_target is True.", "Leave that out."
    else:
        sums = weights.sum(axes, dtype=float)[used]
        message = (
            f"The target is not a distribution over {_axes_in_words(axes)}: a sum is "
            f"{sums[np.abs(sums - 1).argmax()]:.4g}, and the least value is {weights.min():.3g}."
        )
        function = "log_softmax" if log_target else "softmax"
        fix = f"Apply {function} to logits, or normalise counts, over the same axis as the input."
    yield Finding("target-not-normalised", message, fix)


def _check_infinities(x: Array, weights: Array) -> Iterator[Finding]:
    masked = weights[np.isneginf(x)]
    if count := np.count_nonzero(masked == 0):
        message = (
            f"The input is -inf against a zero target in {count:,} of {x.size:,} places. "
            "0 * inf makes the loss NaN."
        )
        fix = "Mask classes with a finite value such as -1e4, before log_softmax."
        yield Finding("infinite-input", message, fix)
    elif masked.size:
        message = "The input is -inf where the target is not 0, which makes the loss inf."
        fix = "Use log_softmax, not softmax().log(), and mask the same classes in both."
        yield Finding("infinite-input", message, fix)


def _check_log_target(target: Array, log_target: bool) -> Iterator[Finding]:
    if log_target and np.isneginf(target).any():
        message = "The log target holds -inf. Its term is 0 * inf, which makes the loss NaN."
        fix = "Mask classes with a finite value such as -1e4, or pass probabilities."
        yield Finding("infinite-target", message, fix)


def check_reduction(input: Shape, shape: Shape, axes: Shape, reduction: str) -> list[Finding]:
    """Note a divisor that is not the number of distributions. `shape` is the broadcast one."""
    terms, classes = math.prod(shape), math.prod(shape[axis] for axis in axes)
    rows = terms // classes
    divisor = {"mean": terms, "batchmean": input[0] if input else 1}.get(reduction, rows)
    if divisor == rows:
        return []
    what = "the number of terms" if reduction == "mean" else "the first axis alone"
    ratio = f"1/{divisor / rows:g} of" if divisor > rows else f"{rows / divisor:g} times"
    message = (
        f'reduction="{reduction}" divides by {divisor:,}, {what}, where the number of '
        f"distributions is {rows:,}. The loss is {ratio} their mean KL divergence."
    )
    fix = f'For that mean, pass reduction="sum" and divide by {rows:,}, less any padding.'
    return [Finding("reduction", message, fix, severity="note")]
