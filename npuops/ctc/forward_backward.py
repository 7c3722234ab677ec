"""The lattice of one item: alpha, beta and posterior, from the kernel that computes the loss."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._util.batches import as_labels
from .._util.dtypes import Array
from .._util.report import Block, Report, nats
from ..ops.ctc_batch import check_batch, checked_labels, require_room
from ..ops.logsumexp import logsumexp
from .decode import shortfall
from .emissions import as_scores

MAX_DRAWN_CELLS = 2**27  # Three float64 arrays of this size take 3 GiB.
_PRUNED_CELLS = 2**23  # From here on it pays to look for the cells that matter first.


@dataclass(frozen=True, eq=False, repr=False)
class Lattice(Report):
    """Arrays of T frames by 2L + 1 states: a blank, the first label, a blank, and so on.

    Alpha and beta both include their own frame's emission, as in Graves et al. (2006).

    Attributes
    ----------
    nll : float
        The loss.
    states : ndarray, shape (2L + 1,)
        The class of each state.
    log_alpha, log_beta : ndarray, shape (T, 2L + 1)
        The paths from the start to a cell, and from a cell to the end.
    posterior : ndarray, shape (T, 2L + 1)
        The share of all paths that passes through a cell. It is 0 if there are none.

    Examples
    --------
    >>> from npuops import ctc
    >>> ctc.lattice(np.log(np.full((3, 2), 0.5)), [1]).log_alpha.shape
    (3, 3)
    """

    nll: float
    states: Array
    log_alpha: Array
    log_beta: Array
    posterior: Array

    def class_posterior(self, classes: int, frames: slice = slice(None)) -> Array:
        """The posterior summed over the states of each class, (T, C)."""
        rows = [np.bincount(self.states, row, classes) for row in self.posterior[frames]]
        return np.array(rows).reshape(-1, classes)

    def blocks(self) -> list[Block]:
        frames, states = self.posterior.shape
        problem = shortfall(self.states[1::2], frames)
        return [
            f"Lattice of {frames:,} frames by {states:,} states: loss {nats(self.nll)}",
            *([f"The target {problem}."] if problem else []),
        ]


def _forward(log_probs: Array, labels: Array, blank: int, log_alpha: Array | None = None) -> float:
    lengths = np.array([len(log_probs)]), np.array([len(labels)])
    return float(
        kernels.ctc_nll(log_probs[:, None], np.array(labels), *lengths, blank, log_alpha)[0]
    )


def loss_of(log_probs: Array, labels: Array, blank: int, limit: float = np.inf) -> float:
    """The loss of valid int64 labels, at any length. Above `limit` it may be given as inf."""
    if not len(log_probs):
        return np.inf if len(labels) else 0.0
    if len(log_probs) * len(labels) <= _PRUNED_CELLS:
        return _forward(log_probs, labels, blank)
    scores = np.ascontiguousarray(log_probs)
    return kernels.pruned_loss(scores, logsumexp(scores, 1), np.array(labels), blank, limit)


def lattice(log_probs: ArrayLike, targets: ArrayLike, *, blank: int = 0) -> Lattice:
    """Compute the forward and backward lattices of one item.

    Parameters
    ----------
    log_probs : array_like, shape (T, C)
    targets : array_like of int, shape (L,)
    blank : int
        The blank's class.

    Returns
    -------
    Lattice
        Arrays of T frames by 2L + 1 states, and the loss.

    Examples
    --------
    >>> import numpy as np
    >>> from npuops import ctc
    >>> ctc.lattice(np.log([[0.5, 0.5], [0.5, 0.5]]), [1]).posterior.round(2)
    array([[0.33, 0.67, 0.  ],
           [0.  , 0.67, 0.33]])
    """
    scores, targets = as_scores(log_probs), as_labels(targets)
    if scores.ndim != 2 or targets.ndim != 1:
        raise ValueError(
            f"log_probs is {scores.shape} and targets is {targets.shape}; "
            "pass one item, as (T, C) and (L,)"
        )
    labels = checked_labels(targets, check_batch(scores, targets, len(scores), len(targets), blank))
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    instead = "use ctc.align or workbook.debug_ctc, which work on any length, or take a slice"
    require_room(len(scores) * len(states), "the lattice", instead, MAX_DRAWN_CELLS)

    alpha, mirrored = np.full((2, 1, len(scores), len(states)), -np.inf)
    nll = _forward(scores, labels, blank, alpha)
    _forward(scores[::-1], labels[::-1], blank, mirrored)
    alpha, beta = alpha[0], mirrored[0, ::-1, ::-1]
    posterior = (
        alpha + nll if np.isfinite(nll) else np.full_like(alpha, -np.inf if nll > 0 else np.nan)
    )
    with np.errstate(over="ignore"):
        np.subtract(posterior, scores[:, states], out=posterior, where=posterior > -np.inf)
        posterior += beta
    return Lattice(
        nll, states, alpha, beta, np.exp(np.minimum(posterior, 0, out=posterior), out=posterior)
    )
