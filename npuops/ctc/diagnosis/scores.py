"""Checks of the numbers in log_probs."""

from dataclasses import replace

import numpy as np

from ..._util.dtypes import Array
from ...ops.logsumexp import logsumexp
from ..emissions import Kind, broken_frames, kind_of, to_log_probs
from .case import Case, Item, each_item
from .findings import Finding

_USE_LOG_SOFTMAX = "Apply log_softmax over the last axis, to the logits."
_CLEAR_EVIDENCE = 10  # Nats. Small logits show as much in one call of 20,000 at most.
_ABOUT_ONE = 1.05  # The most that rounded probabilities add up to.
_SAMPLED_FRAMES, _MANY_VALUES = 2000, 12
_ROUNDED_TO_ZERO, _LEAST_PROBABILITY = 0.02, 1e-3


@each_item
def non_finite(case: Case, item: Item) -> tuple[Finding, Item] | None:
    """NaN or +inf within the length."""
    if not (broken := broken_frames(item.scores)).size:
        return None
    first = int(broken[0])
    message = (
        f"{broken.size} of {item.frames} frames are not finite; "
        f"the first is frame {first}, with the maximum {item.scores[first].max()}."
    )
    fix = "Look upstream for an overflow, a log of a logit or of 0, or a diverged model."
    return Finding("non-finite", message, fix, position=first), replace(item, lost=True)


def _wrong_axis(case: Case, items: list[Item]) -> str | None:
    batch = np.stack([item.padded for item in case.items], axis=1)
    if all(kind_of(batch[: item.frames], 1) != "logits" for item in items[:1]):
        return "batch"
    over_time = (
        any(kind_of(x, 0) != "logits" for x in (item.scores, item.padded)) for item in items
    )
    return "time" if all(over_time) else None


def _repaired(item: Item, kind: Kind) -> Item:
    """The frames beyond the length are repaired too, unless they hold junk."""
    junk = broken_frames(item.padded).size or (kind == "probabilities" and item.padded.min() < 0)
    return replace(item, padded=to_log_probs(item.scores if junk else item.padded, kind))


def normalisation(case: Case) -> Case:
    """Logits, probabilities, or a softmax over the wrong axis."""
    kinds = {
        n: kind_of(item.scores)
        for n, item in enumerate(case.items)
        if item.frames and not item.lost
    }
    for kind in ("probabilities", "logits"):
        numbers = [n for n in kinds if kinds[n] == kind]
        if not numbers:
            continue
        first, items = case.items[numbers[0]], list(case.items)
        sums = logsumexp(first.scores, 1)
        frame = int(np.abs(sums).argmax())
        evidence = f"the logsumexp of frame {frame} is {sums[frame]:.2f}, not 0"
        axis = _wrong_axis(case, [items[n] for n in numbers]) if kind == "logits" else None
        if axis:
            message = (
                f"The softmax was taken over the {axis} axis: that is normalised, and {evidence}."
            )
            finding = Finding("softmax-axis", message, _USE_LOG_SOFTMAX)
        elif kind == "logits":
            finding = Finding(
                "logits", f"log_probs is not normalised: {evidence}.", _USE_LOG_SOFTMAX
            )
        else:
            finding = Finding(
                "probabilities",
                "log_probs holds probabilities: no value is negative, and each frame sums to 1.",
                "Use log_softmax in place of softmax.",
            )
        for n in numbers:
            # A softmax over another axis has thrown away a constant for each class.
            items[n] = replace(items[n], lost=True) if axis else _repaired(items[n], kind)
        whose = numbers[0] if len(numbers) == 1 else None
        case = case.found(replace(finding, item=whose, position=frame), items=tuple(items))
    return case


def softmax_twice(case: Case) -> Case:
    """log_softmax of probabilities: each frame, less its minimum, is still a distribution."""
    items = [item for item in case.sound if item.frames]
    if not items or not all(_is_flat(item.scores[:1]) and _is_flat(item.scores) for item in items):
        return case
    raised = np.concatenate([_raised(item.scores) for item in items])
    peaks, sums = raised.max(1), raised.sum(1)
    # An untrained model's frames are flat as well, but have no peak and any sum.
    exact = np.median(np.abs(sums - 1)) < 0.01 and len(sums) >= 3 and np.median(peaks) > 0.2
    peaked = (
        np.median(peaks / sums.clip(1e-9)) > 0.5
        and np.median(peaks) > 0.2
        and min(raised.shape) >= 10
    )
    if sums.max() > _ABOUT_ONE or not (exact or peaked or _is_skewed(raised)):
        return case
    message = (
        "Softmax was applied twice: "
        "in every frame the values span at most 1, and are probabilities plus a constant."
    )
    repaired = tuple(_undone(item) if item in items else item for item in case.items)
    finding = Finding(
        "softmax-twice",
        message,
        "Remove the model's own softmax, and keep log_softmax.",
        case.only_item,
    )
    return case.found(finding, items=repaired)


def _is_flat(scores: Array) -> bool:
    """Whether no frame's values span more than probabilities can. Those with a -inf do."""
    return bool((scores.min(1) > scores.max(1) - _ABOUT_ONE).all())


def _is_skewed(raised: Array) -> bool:
    """Whether flat frames are an untrained model's probabilities, and not its very small logits.

    Logits scatter evenly about each class's mean, and so only the logs of probabilities do.
    This is the likelihood ratio of those two accounts.
    """
    raised = raised[:_SAMPLED_FRAMES].astype(float)
    frames, classes = raised.shape
    probabilities = raised + (1 - raised.sum(1, keepdims=True)) / classes
    rounded = np.unique(raised).size < min(_MANY_VALUES, raised.size / 2)
    if rounded or frames < 2 or np.mean(probabilities <= 0) > _ROUNDED_TO_ZERO:
        return False
    logs = np.log(probabilities.clip(_LEAST_PROBABILITY / classes))

    def variance(values: Array) -> float:
        return float((values - values.mean(1, keepdims=True)).var(0).mean())

    if not variance(logs) > 0 < variance(probabilities):
        return False
    fit = frames * (classes - 1) / 2 * np.log(variance(probabilities) / variance(logs))
    jacobian = frames * np.log(classes) + logs.sum()
    return bool(fit - jacobian > _CLEAR_EVIDENCE)


def _raised(scores: Array) -> Array:
    return scores - scores.min(1, keepdims=True)


def _undone(item: Item) -> Item:
    raised = _raised(item.scores)
    floor = (1 - raised.sum(1, keepdims=True)) / raised.shape[1]
    probabilities = raised + floor.clip(np.finfo(raised.dtype).eps)
    return replace(item, padded=to_log_probs(np.log(probabilities), "logits"))


def half_precision(case: Case, dtype: str) -> Case:
    """16-bit floats, now or at some point before."""
    values = np.concatenate([item.scores[:64].ravel() for item in case.items[:8]])
    values = values[np.isfinite(values)]
    # float16 keeps 11 significant bits, and bfloat16 fewer.
    rounded = np.unique(values).size >= 32 and not (np.frexp(values)[0] * 2**11 % 1).any()
    if dtype not in ("float16", "bfloat16") and not rounded:
        return case
    what = (
        f"is {dtype}, which torch's CPU kernel refuses"
        if dtype.endswith("16")
        else "has been through 16-bit floats"
    )
    message = f"log_probs {what}. Rounding moves the loss a little, and can take it below 0."
    return case.found(Finding("half-precision", message, "Take log_softmax in float32."))


@each_item
def zero_probability(case: Case, item: Item) -> tuple[Finding, Item] | None:
    """-inf, which leaves the loss right and torch's gradient NaN."""
    if item.lost or not item.frames or item.scores.min() > -np.inf:
        return None
    zeros = np.isneginf(item.scores)
    message = (
        f"{zeros.mean():.0%} of the values are -inf. "
        "torch's gradient is NaN there, and the loss is inf if every path meets one."
    )
    fix = "Use log_softmax, not softmax().log(); mask classes with a finite value such as -1e4."
    return Finding("zero-probability", message, fix, position=int(zeros.any(1).argmax())), item
