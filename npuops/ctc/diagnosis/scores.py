"""Check the numbers in log_probs."""

import numpy as np

from ..._util.dtypes import Array
from ...ops.logsumexp import logsumexp
from ..emissions import LOG_SLACK, ROUNDED_AWAY, kind_of, to_log_probs
from ..fit import SAMPLE_SIZE, SIGNIFICANT
from .call import Call, Item
from .findings import Finding

_USE_LOG_SOFTMAX = "Apply log_softmax over the last axis, to the logits."
_MANY_VALUES = 32  # Scores with fewer distinct values are too coarse to show how they were made.


def half_precision(call: Call, dtype: str) -> None:
    """Note 16-bit floats, now or at some point before."""
    if dtype in ("float16", "bfloat16"):
        what = f"is {dtype}, which torch's CPU kernel refuses"
    else:
        what = "has been through 16-bit floats"
        scores = call.sound[0].scores if call.sound else np.zeros((0, 1))
        values = np.unique(scores[: 1 + SAMPLE_SIZE // call.classes])
        values = values[np.isfinite(values)]
        # float16 keeps 11 significant bits, and bfloat16 fewer.
        if values.size < _MANY_VALUES or (np.frexp(values)[0] * 2**11 % 1).any():
            return
    message = f"log_probs {what}. Rounding moves the loss a little, and can take it below 0."
    call.report(Finding("half-precision", message, "Take log_softmax in float32.", severity="note"))


def non_finite(call: Call, item: Item) -> None:
    """Find NaN or +inf within the length."""
    if (broken := np.flatnonzero(~np.isfinite(item.top))).size:
        message = (
            f"{broken.size} of {item.frames} frames are not finite; "
            f"the first is frame {broken[0]}, with the maximum {item.top[broken[0]]}."
        )
        fix = "Look upstream for an overflow, a log of a logit or of 0, or a diverged model."
        call.report(Finding("non-finite", message, fix, position=int(broken[0])), item)
        item.lost = True


def normalisation(call: Call) -> None:
    """Find logits, probabilities, or a softmax over the wrong axis."""
    kinds = {item: kind_of(item.scores) for item in call.sound}
    for kind in ("probabilities", "logits"):
        if not (items := [item for item in kinds if kinds[item] == kind]):
            continue
        sums = logsumexp(items[0].scores, 1)
        frame = int(np.abs(sums).argmax())
        evidence = f"the logsumexp of frame {frame} is {sums[frame]:.2f}, not 0"
        code, message, fix = "logits", f"log_probs is not normalised: {evidence}.", _USE_LOG_SOFTMAX
        if kind == "probabilities":
            code, fix = kind, "Use log_softmax in place of softmax."
            message = "log_probs holds probabilities: none is negative, and each frame sums to 1."
        elif axis := _normalised_axis(call, items):
            code = "softmax-axis"
            message = f"The softmax ran over the {axis} axis: that is normalised, and {evidence}."
        call.report(Finding(code, message, fix, position=frame), *items)
        for item in items:
            # A softmax over another axis has thrown away a constant for each class.
            item.lost = code == "softmax-axis"
            with np.errstate(invalid="ignore"):  # The frames beyond the length may hold anything.
                item.padded = to_log_probs(item.padded, kind)


def _normalised_axis(call: Call, items: list[Item]) -> str | None:
    frames = min(items[0].frames, *(len(item.padded) for item in call.items))
    if frames and kind_of(np.stack([item.padded[:frames] for item in call.items]), 0) != "logits":
        return "batch"
    over_time = (any(kind_of(x, 0) != "logits" for x in (i.scores, i.padded)) for i in items)
    return "time" if all(over_time) else None


def softmax_twice(call: Call) -> None:
    """Find log_softmax of probabilities: a frame less its minimum then sums to 1 at most."""
    items = call.sound
    frames = [
        *(item.scores[:1] for item in items),
        *(item.scores for item in items),
    ]  # Cheap first.
    if not items or not all(_raised(x).sum(1).max() <= 1 + LOG_SLACK for x in frames):
        return
    raised = np.concatenate([_raised(item.scores) for item in items])[:SAMPLE_SIZE].astype(float)
    # A trained model's least probability is 0, so its frames sum to 1 where it has a clear winner.
    whole = (raised.sum(1) >= 1 - LOG_SLACK) & (raised.max(1) > 1 / 2)
    if (whole.mean() > 1 / 2 and whole.sum() * -np.log(LOG_SLACK) >= SIGNIFICANT) or _is_skewed(
        raised
    ):
        message = (
            "Softmax was applied twice: "
            "in every frame the values span at most 1, and are probabilities plus a constant."
        )
        fix = "Remove the model's own softmax, and keep log_softmax."
        call.report(Finding("softmax-twice", message, fix), *call.items)
        for item in items:
            probabilities = _as_probabilities(_raised(item.scores))
            item.padded = to_log_probs(np.log(probabilities), "logits")


def _raised(scores: Array) -> Array:
    with np.errstate(invalid="ignore"):  # A -inf gives NaN, which passes no test.
        return scores - scores.min(1, keepdims=True)


def _as_probabilities(raised: Array) -> Array:
    """Put back the least probability of each frame, which is what its sum lacks."""
    least = (1 - raised.sum(1, keepdims=True)) / raised.shape[1]
    return raised + least.clip(np.finfo(np.float32).eps)


def _is_skewed(raised: Array) -> bool:
    """Tell an untrained model's probabilities from very small logits, by a likelihood ratio.

    Logits scatter evenly about each class's mean, and so only the logs of probabilities do.
    """
    frames, classes = raised.shape
    if np.unique(raised[: 1 + SAMPLE_SIZE // classes]).size < min(_MANY_VALUES, raised.size / 2):
        return False
    probabilities = _as_probabilities(raised)
    logs = np.log(probabilities.clip(ROUNDED_AWAY / classes))
    plain, logged = ((x - x.mean(1, keepdims=True)).var(0).mean() for x in (probabilities, logs))
    if not plain > 0 < logged:
        return False
    jacobian = frames * np.log(classes) + logs.sum()
    return bool(frames * (classes - 1) / 2 * np.log(plain / logged) - jacobian >= SIGNIFICANT)


def zero_probability(call: Call, item: Item) -> None:
    """Note -inf, which leaves the loss right and torch's gradient NaN."""
    if item.scores.min(initial=0) == -np.inf:
        zeros = np.isneginf(item.scores)
        message = (
            f"{zeros.mean():.0%} of the values are -inf. "
            "torch's gradient is NaN there, and the loss is inf if every path meets one."
        )
        fix = "Use log_softmax, not softmax().log(); mask classes with a finite value such as -1e4."
        frame = int(zeros.any(1).argmax())
        call.report(
            Finding("zero-probability", message, fix, position=frame, severity="note"), item
        )
