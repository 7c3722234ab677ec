"""The collapse rule, and what follows from it without any lattice."""

from itertools import groupby, pairwise
from typing import Any

import numpy as np

from .._util.arrays import as_array
from .._util.dtypes import Array
from .._util.report import plural

# Below this mean top probability a model's own reading is no evidence against a transcript.
SURE = 0.85


def collapse(path: Any, blank: Any = None) -> Any:
    """What a path spells: merge repeats, then drop blanks. Text gives text, and ids a list.

    The blank is "-" in text and 0 among ids, unless you name another.
    """
    if blank is None:
        blank = "-" if isinstance(path, str) else 0
    symbols = path if isinstance(path, str | list | tuple) else as_array(path).tolist()
    kept = [symbol for symbol, _ in groupby(symbols) if symbol != blank]
    return "".join(kept) if isinstance(path, str) else kept


def greedy(emissions: Any, blank: int = 0) -> list[int]:
    """The labels that the likeliest class of each frame spells. `emissions` is (T, C)."""
    scores = as_array(emissions)
    if scores.ndim != 2:
        raise ValueError(f"emissions has shape {scores.shape}; pass one item, as (T, C)")
    return collapse(scores.argmax(1), blank)


def runs(path: Array) -> tuple[Array, Array, Array]:
    """Each stretch of equal values: the value, its first frame, and the frame after its last."""
    edges = (
        np.flatnonzero(np.r_[True, path[1:] != path[:-1], True]) if path.size else np.zeros(1, int)
    )
    return path[edges[:-1]], edges[:-1], edges[1:]


def frames_needed(labels: Any) -> int:
    """A frame for each label, and one more for the blank between each two equal neighbours."""
    return len(labels) + sum(bool(a == b) for a, b in pairwise(labels))


def shortfall(labels: Array, frames: int) -> str | None:
    """Why these labels cannot fit in this many frames, if they cannot."""
    needed, count = frames_needed(labels.tolist()), len(labels)
    if needed <= frames:
        return None
    return (
        f"needs {plural(needed, 'frame')} ({plural(count, 'label')} + "
        f"{plural(needed - count, 'repeat')}), has {frames:,}"
    )


def sureness(log_probs: Array, blank: int) -> float:
    """The mean top probability of the frames that are not blank, or 0 if there are none."""
    top = log_probs.max(1)[log_probs.argmax(1) != blank]
    return float(np.exp(top).mean()) if top.size else 0.0
