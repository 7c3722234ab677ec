"""Read a model's output for one item: logits, probabilities or log-probabilities."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from .._util.arrays import as_array
from .._util.batches import item_scores
from .._util.dtypes import FLOAT32, FLOAT64, Array, as_dtype
from .._util.report import plural
from ..ops.logsumexp import logsumexp

Kind = Literal["logits", "probabilities", "log-probabilities"]

LOG_SLACK = 0.05  # How far a logsumexp may be from 0: well above the rounding of bfloat16.
ROUNDED_AWAY = 1e-3  # What all classes that were rounded to 0 share, in units of the last digit.
_SUM_SLACK = 0.1  # How far the median sum may be from 1. A table may have only two decimals.
_EXACT_SUM = 1e-4  # Probabilities whose sum is further from 1 have been rounded.
_MIN_PADDING = 16  # Fewer equal values may be uniform frames of an example typed by hand.
_NEVER = math.log(np.finfo(FLOAT64).eps)  # Finite, so that a text may still use an empty frame.


@dataclass(frozen=True, eq=False)
class Emissions:
    """Contiguous (T, C) log-probabilities, and how they came about."""

    log_probs: Array
    kind: Kind
    best: Array  # Each frame's likeliest class.
    empty: Array  # The frames that held only padding.
    notes: tuple[str, ...] = ()
    reversed: bool = False  # Whether the frames were put in the opposite order to suit the text.

    @cached_property
    def top(self) -> Array:
        """The log-probability of each frame's likeliest class."""
        return self.log_probs[np.arange(len(self.best)), self.best]

    def with_blank(self, blank: int) -> "Emissions":
        """Make the empty frames certain blanks. The arrays are changed in place."""
        if self.empty.size:
            self.log_probs[self.empty] = _NEVER
            self.log_probs[self.empty, blank], self.best[self.empty] = 0, blank
        return self


def as_scores(values: Any) -> Array:
    """Return real numbers as float32 or float64, whichever holds them."""
    scores = as_array(values)
    if as_dtype(scores.dtype).kind == "c":
        raise TypeError(f"emissions have dtype {scores.dtype}; pass real numbers")
    return scores.astype(FLOAT32 if scores.dtype.char in "eEf" else FLOAT64, copy=False)


def kind_of(scores: Array, axis: int = -1) -> Kind:
    """Tell what the scores are, if `axis` holds the classes."""
    if scores[:1].max() <= LOG_SLACK and np.abs(logsumexp(scores, axis)).max() <= LOG_SLACK:
        return "log-probabilities"
    if scores.min() >= 0 and scores.max() <= 1 + _SUM_SLACK:
        sums = scores.sum(axis)
        if sums.any() and abs(np.median(sums[sums > 0]) - 1) <= _SUM_SLACK:
            return "probabilities"
    return "logits"


def to_log_probs(scores: Array, kind: Kind, top: Array | None = None) -> Array:
    """Return a new, contiguous array of log-probabilities. `top` may give each frame's maximum."""
    with np.errstate(divide="ignore", over="ignore"):
        if kind != "logits":
            return np.log(scores, order="C") if kind == "probabilities" else scores.copy()
        # The maximum goes first, so that a confident frame keeps its digits.
        result = np.subtract(scores, (scores.max(-1) if top is None else top)[..., None], order="C")
        result -= logsumexp(result, -1, keepdim=True)
    return result


def padded_frames(scores: Array) -> int:
    """Count the final frames that hold one number all through, as no model's frames do.

    An untrained model's frames may be flat by rounding, but then earlier ones are flat too.
    """
    if len(scores) < 2 or scores[-1, 0] != scores[-1, -1] or (scores[-2:] != scores[-1, 0]).any():
        return 0
    flat = (scores == scores[:, :1]).all(1)
    count = int(flat.sum())
    is_padding = flat[-count:].all() and count < len(scores) - 1
    return count if is_padding and count * scores.shape[1] >= _MIN_PADDING else 0


def read_emissions(emissions: Any) -> Emissions:
    """Read one item's emissions, of any kind. A batch of one will do."""
    scores, notes = as_scores(item_scores(emissions)), []
    if _has_star_column(scores):
        scores = np.column_stack([scores[:, :-1], np.full(len(scores), -np.inf, scores.dtype)])
        notes.append("The last class is 0 in every frame, as torchaudio's *, and is left out.")
    best = scores.argmax(1)  # On short rows this is several times faster than max.
    top = scores[np.arange(len(scores)), best]
    if not np.isfinite(top).all():
        frame = np.isfinite(top).argmin()
        raise ValueError(
            f"frame {frame} of the emissions has the maximum {top[frame]}, so it is no "
            "distribution; look for an overflow or a log(0) in the model, or an empty cell"
        )

    empty = padding = np.arange(len(scores) - padded_frames(scores), len(scores))
    if not top.all():
        zeros = np.flatnonzero(top == 0)
        empty = np.union1d(zeros[~scores[zeros].any(1)], padding)
    filled = np.delete(scores, empty, 0) if 0 < empty.size < len(scores) else scores
    kind = kind_of(filled)
    if kind == "logits" or filled is scores:  # Among logits, zeros are a distribution like any.
        empty = padding
    if empty.size:
        notes.append(f"Padding fills {plural(empty.size, 'frame')}, which count as blank.")
        scores = scores.copy()
        scores[empty], top[empty] = filled[0], filled[0].max()  # Until the blank is known.
    if kind == "probabilities" and np.abs(filled.sum(1) - 1).max() > _EXACT_SUM:
        floor = scores[scores > 0].min() * ROUNDED_AWAY / scores.shape[1]
        scores = np.maximum(scores, max(floor, np.finfo(FLOAT32).tiny))
        scores /= scores.sum(1, keepdims=True)
        notes.append("The probabilities were rounded, so a 0 counts as a small number.")
    return Emissions(to_log_probs(scores, kind, top), kind, best, empty, tuple(notes))


def _has_star_column(scores: Array) -> bool:
    """Tell whether log-probabilities have one more column, of zeros, that matches any speech."""
    if scores.shape[1] < 3 or len(scores) < 2 or scores[0, -1] or scores[:, -1].any():
        return False
    return kind_of(scores[:, :-1]) == "log-probabilities"
