"""The collapse rule, and what follows from it without any lattice."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import as_array
from .._util.dtypes import Array
from .._util.report import plural


@overload
def collapse(path: str, blank: str | None = None) -> str: ...  # type: ignore[overload-overlap]
@overload
def collapse(path: ArrayLike, blank: str | int | None = None) -> list[int]: ...
def collapse(
    path: Sequence[str | int] | ArrayLike, blank: str | int | None = None
) -> str | list[int]:
    """Say what a path spells: merge repeats, then drop blanks.

    Parameters
    ----------
    path : str, or sequence of ids or tokens
        A symbol for each frame.
    blank : str or int, optional
        By default "-" in text, and 0 among ids.

    Returns
    -------
    str or list
        Text for text, and else a list.

    Examples
    --------
    >>> from npuops import ctc
    >>> ctc.collapse("hh-e-ll-lo"), ctc.collapse([0, 1, 1, 0, 1])
    ('hello', [1, 1])
    """
    if blank is None:
        blank = "-" if isinstance(path, str) else 0
    if isinstance(path, str | list | tuple):
        kept: list[Any] = [symbol for symbol, _ in groupby(path) if symbol != blank]
        return "".join(kept) if isinstance(path, str) else kept
    symbols = runs(as_array(path))[0]
    return symbols[symbols != blank].tolist()


def greedy(emissions: ArrayLike, blank: int = 0) -> list[int]:
    """Read the labels that the likeliest class of each frame spells.

    Parameters
    ----------
    emissions : array_like, shape (T, C)
        Logits, probabilities or log-probabilities.
    blank : int
        The blank's class.

    Returns
    -------
    list of int

    Examples
    --------
    >>> from npuops import ctc
    >>> ctc.greedy([[0.1, 0.9], [0.8, 0.2], [0.3, 0.7]])
    [1, 1]
    """
    scores = as_array(emissions)
    if scores.ndim != 2:
        raise ValueError(f"emissions has shape {scores.shape}; pass one item, as (T, C)")
    return collapse(scores.argmax(1), blank)


def runs(path: Array) -> tuple[Array, Array, Array]:
    """Each stretch of equal values: the value, its first frame, and the frame after its last."""
    changes = np.ones(path.size + 1, bool)
    changes[1:-1] = path[1:] != path[:-1]
    edges = np.flatnonzero(changes)
    return path[edges[:-1]], edges[:-1], edges[1:]


def frames_needed(labels: Sequence[str | int] | ArrayLike) -> int:
    """Count a frame for each label, and one more for the blank between two equal neighbours.

    Parameters
    ----------
    labels : str, or sequence of ids or tokens

    Returns
    -------
    int

    Examples
    --------
    >>> from npuops import ctc
    >>> ctc.frames_needed("hello")
    6
    """
    row = as_array(list(labels) if isinstance(labels, str) else labels)
    return len(row) + int(np.count_nonzero(row[1:] == row[:-1]))


def shortfall(labels: Array, frames: int) -> str | None:
    """Why these labels cannot fit in this many frames, if they cannot."""
    needed, count = frames_needed(labels), len(labels)
    if needed <= frames:
        return None
    return (
        f"needs {plural(needed, 'frame')} ({plural(count, 'label')} + "
        f"{plural(needed - count, 'repeat')}), has {frames:,}"
    )
