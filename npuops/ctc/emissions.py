"""A model's output for one item: whether it is logits, probabilities or log-probabilities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from .._util.arrays import as_array
from .._util.batches import item_scores
from .._util.dtypes import COMPLEX, FLOAT32, FLOAT64, Array, as_dtype
from .._util.report import plural
from ..ops.logsumexp import logsumexp
from .decode import sureness

Kind = Literal["logits", "probabilities", "log-probabilities"]

_LOG_SLACK = 0.05  # Well above the rounding of bfloat16, and far below any slip.
_SUM_SLACK = 0.1  # For the middle frame. Probabilities in a table may have only two decimals.
_NEVER = -30.0  # Finite, so that a text which needs an empty frame still has a path.
_MANY_CLASSES, _FEWEST_PADDED, _SOME_SPREAD = 8, 2, 0.5
_EXACT_SUM = 1e-4  # Beyond this, probabilities have been rounded.
_BELOW_ROUNDING = 1e-3  # The mass of all classes that rounded to 0, in units of the last digit.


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

    def sureness(self, blank: int, frames: slice = slice(None)) -> float:
        """The mean top probability of those of some frames that are not blank."""
        return sureness(self.top[frames], self.best[frames], blank)

    def with_blank(self, blank: int) -> "Emissions":
        """With the empty frames read as certain blanks. The arrays are changed in place."""
        self.log_probs[self.empty] = _NEVER
        self.log_probs[self.empty, blank], self.best[self.empty] = 0, blank
        return self


def as_scores(values: Any) -> Array:
    """Real numbers as float32 or float64, whichever holds them."""
    scores = as_array(values)
    if as_dtype(scores.dtype).name in COMPLEX:
        raise TypeError(f"emissions have dtype {scores.dtype}; pass real numbers")
    return scores.astype(FLOAT32 if scores.dtype.char in "eEf" else FLOAT64, copy=False)


def _is_normalised(scores: Array, axis: int = -1) -> bool:
    return bool((np.abs(logsumexp(scores, axis)) <= _LOG_SLACK).all())


def kind_of(scores: Array, axis: int = -1) -> Kind:
    """What the scores are, if `axis` is taken for the classes."""
    if _is_normalised(scores, axis):
        return "log-probabilities"
    if scores.min() >= 0 and scores.max() <= 1 + _SUM_SLACK:
        sums = scores.sum(axis)
        if sums.any() and abs(np.median(sums[sums > 0]) - 1) <= _SUM_SLACK:
            return "probabilities"
    return "logits"


def to_log_probs(scores: Array, kind: Kind) -> Array:
    """A new, contiguous array of log-probabilities over the last axis."""
    result = np.array(scores, order="C")
    with np.errstate(divide="ignore", over="ignore"):
        if kind == "probabilities":
            np.log(result, out=result)
        elif kind == "logits":
            result -= row_maxima(result)[..., None]  # First, so that a sure frame keeps its digits.
            result -= logsumexp(result, -1, keepdim=True)
    return result


def row_maxima(scores: Array) -> Array:
    """Each frame's maximum. On short rows NumPy's argmax is several times faster than its max."""
    return np.take_along_axis(scores, scores.argmax(-1)[..., None], -1)[..., 0]


def broken_frames(scores: Array) -> Array:
    """The frames that hold a NaN or +inf, or nothing but -inf."""
    return np.flatnonzero(~np.isfinite(row_maxima(scores)))


def read_emissions(emissions: Any) -> Emissions:
    """One item's emissions, of any kind. A batch of one will do."""
    scores = as_scores(item_scores(emissions))
    top = row_maxima(scores)
    if (broken := np.flatnonzero(~np.isfinite(top))).size:
        raise ValueError(
            f"frame {broken[0]} of the emissions has the maximum {top[broken[0]]}, so it is no "
            "distribution; look for an overflow or a log(0) in the model, or an empty cell"
        )
    notes = []
    if _has_star_column(scores):
        scores = np.column_stack([scores[:, :-1], np.full(len(scores), -np.inf, scores.dtype)])
        notes.append("The last class is 0 in every frame, as torchaudio's *, and is left out.")

    empty = np.flatnonzero(top == 0)
    empty = empty[~scores[empty].any(1)]
    if (padding := _padding_at_end(scores)).size:
        empty = np.union1d(empty, padding)
    filled = np.delete(scores, empty, 0) if 0 < empty.size < len(scores) else scores
    kind = kind_of(filled)
    if kind == "logits" or filled is scores:  # Among logits, zeros are a distribution like any.
        empty = padding
    if empty.size:
        notes.append(f"Padding fills {plural(empty.size, 'frame')}, which count as blank.")
        scores = scores.copy()
        scores[empty] = filled[0]  # Until the blank is known.
    if kind == "probabilities" and np.abs(filled.sum(1) - 1).max() > _EXACT_SUM:
        scores = _unrounded(scores)
        notes.append("The probabilities were rounded, so a 0 counts as a small number.")
    log_probs = to_log_probs(scores, kind)
    return Emissions(log_probs, kind, log_probs.argmax(1), empty, tuple(notes))


def _padding_at_end(scores: Array) -> Array:
    """The final frames that hold one number all through, as no model's do."""
    last = scores[-1, 0]
    if scores.shape[1] < _MANY_CLASSES or (scores[-_FEWEST_PADDED:] != last).any():
        return np.zeros(0, int)
    varied = np.flatnonzero((scores != last).any(1))
    if not varied.size or np.ptp(scores[varied[-1]]) < _SOME_SPREAD:
        return np.zeros(0, int)  # An untrained model's frames may be flat by rounding.
    return np.arange(varied[-1] + 1, len(scores))


def _has_star_column(scores: Array) -> bool:
    """Whether log-probabilities have one more column, of zeros, that matches any speech."""
    if scores.shape[1] < 3 or scores[:, -1].any():
        return False
    return len(scores) > 1 and _is_normalised(scores[:, :-1])


def _unrounded(probabilities: Array) -> Array:
    """Rounded probabilities as distributions in which nothing is impossible."""
    last_digit = probabilities[probabilities > 0].min()
    floor = max(last_digit * _BELOW_ROUNDING / probabilities.shape[1], np.finfo(FLOAT32).tiny)
    raised = np.maximum(probabilities, floor)
    return raised / raised.sum(1, keepdims=True)
