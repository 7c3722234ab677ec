"""A model's output for one item: whether it is logits, probabilities or log-probabilities."""

from typing import Any, Literal

import numpy as np

from .._util.arrays import as_array
from .._util.dtypes import COMPLEX, FLOAT32, FLOAT64, Array, as_dtype
from ..ops.logsumexp import logsumexp

Kind = Literal["logits", "probabilities", "log-probabilities"]

_LOG_SLACK, _SUM_SLACK = 0.05, 0.02  # Well above the rounding of bfloat16, and far below any slip.


def as_scores(values: Any) -> Array:
    """Real numbers as float32 or float64, whichever holds them."""
    scores = as_array(values)
    if as_dtype(scores.dtype).name in COMPLEX:
        raise TypeError(f"emissions have dtype {scores.dtype}; pass real numbers")
    return scores.astype(FLOAT32 if scores.dtype.char in "eEf" else FLOAT64, copy=False)


def kind_of(scores: Array, axis: int = -1) -> Kind:
    """What the scores are, if `axis` is taken for the classes."""
    if (np.abs(logsumexp(scores, axis)) <= _LOG_SLACK).all():
        return "log-probabilities"
    if (
        scores.min() >= 0
        and scores.max() <= 2
        and (np.abs(scores.sum(axis) - 1) <= _SUM_SLACK).all()
    ):
        return "probabilities"
    return "logits"


def to_log_probs(scores: Array, kind: Kind) -> Array:
    """A new, contiguous array of log-probabilities over the last axis."""
    result = np.array(scores, order="C")
    with np.errstate(divide="ignore", over="ignore"):
        if kind == "probabilities":
            np.log(result, out=result)
        elif kind == "logits":
            result -= result.max(-1, keepdims=True)  # First, so that a sure frame keeps its digits.
            result -= logsumexp(result, -1, keepdim=True)
    return result


def broken_frames(scores: Array) -> Array:
    """The frames that hold a NaN or +inf, or nothing but -inf."""
    return np.flatnonzero(~np.isfinite(scores.max(1)))


def read_emissions(emissions: Any) -> tuple[Array, Kind]:
    """(T, C) log-probabilities, and what the emissions were taken for. A batch of one will do."""
    scores = as_scores(emissions)
    if scores.ndim == 3 and 1 in scores.shape[:2]:
        scores = scores.squeeze(scores.shape.index(1))
    if scores.ndim != 2 or not scores.size:
        raise ValueError(f"emissions has shape {scores.shape}; pass one item, as (frames, classes)")
    if (broken := broken_frames(scores)).size:
        raise ValueError(
            f"frame {broken[0]} of the emissions has the maximum {scores[broken[0]].max()}, so it "
            "is no distribution; "
            "look for an overflow or a log(0) in the model"
        )
    kind = kind_of(scores)
    return to_log_probs(scores, kind), kind
