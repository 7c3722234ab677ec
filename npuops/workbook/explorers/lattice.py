"""A small lattice, cell by cell, with the arithmetic of each."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike

from ... import ctc
from ..._util.dtypes import Array
from ...ctc.reading import read_input
from ...ctc.text.listings import Vocab
from ...ctc.text.transcript import labels_for_loss
from ..grid import Cell, Grid, Sheet
from ..look import INK, ORANGE, PALE, WHITE, signs, window_around
from ..shell import Explorer, choice, entry, slider

_MOST_FRAMES, _MOST_STATES = 10, 13
_SOURCE_SIDE = {"alpha": -1, "beta": 1, "posterior": 0}  # The frame that a cell is made from.
_ARROWS = {-1: "→↘↘", 1: "←↖↖"}  # From a source to its cell, by the states between them.
_SMALLEST_LOG = -700  # Below this, a probability is too small for a float.
_TITLES = {
    "alpha": "Alpha: the probability of all paths from the start to each cell",
    "beta": "Beta: the probability of all paths from each cell to the end",
    "posterior": "Posterior: the share of all paths that passes through each cell",
}
_EXAMPLE = [  # The blank, c, a and t.
    [0.3, 0.5, 0.1, 0.1],
    [0.4, 0.3, 0.2, 0.1],
    [0.2, 0.1, 0.6, 0.1],
    [0.4, 0.1, 0.3, 0.2],
    [0.2, 0.1, 0.1, 0.6],
    [0.6, 0.1, 0.1, 0.2],
]


def _neighbours(states: Any, state: int, direction: int) -> list[int]:
    """The states that a path can be in one frame earlier (-1) or later (+1)."""
    near = [s for s in (state, state + direction, state + 2 * direction) if 0 <= s < len(states)]
    return [s for s in near if abs(s - state) < 2 or states[s] != states[state]]


def _probability(log: float) -> str:
    """A probability from its log, also where it is too small for a float."""
    if -np.inf < log < _SMALLEST_LOG:
        power, rest = divmod(log / np.log(10), 1)
        return f"{10**rest:.2f}e{power:.0f}"
    return f"{np.exp(log):.3g}"


def _log_values(found: ctc.Lattice, layer: str, at: Any) -> Array:
    if layer == "posterior":
        with np.errstate(divide="ignore"):
            return np.log(found.posterior[at])
    return (found.log_alpha if layer == "alpha" else found.log_beta)[at]


def _sources(found: ctc.Lattice, layer: str, frame: int, state: int) -> list[tuple[int, int]]:
    """The cells that are added up to make this one."""
    side = _SOURCE_SIDE[layer]
    if not side or not 0 <= frame + side < len(found.posterior):
        return []
    return [(frame + side, s) for s in _neighbours(found.states, state, side)]


def _arithmetic(found: ctc.Lattice, log_probs: Array, layer: str, frame: int, state: int) -> str:
    """How one cell comes about."""

    def value(layer: str, at: tuple[int, int] = (frame, state)) -> str:
        return _probability(float(_log_values(found, layer, at)))

    name, emitted = (
        f"{layer}[{frame}, {state}]",
        _probability(log_probs[frame, found.states[state]]),
    )
    if layer == "posterior":
        if found.nll == np.inf:
            return "No path spells the target, so there is no posterior"
        if -np.inf in (found.log_alpha[frame, state], found.log_beta[frame, state]):
            return f"{name} = 0, as no path passes through this cell"
        formula = f"{value('alpha')} * {value('beta')} / {emitted} / {_probability(-found.nll)}"
    elif sources := _sources(found, layer, frame, state):
        formula = f"({' + '.join(value(layer, at) for at in sources)}) * {emitted}"
    else:
        verb = "start" if layer == "alpha" else "end"
        from_edge = state if layer == "alpha" else len(found.states) - 1 - state
        if from_edge > 1:
            return f"{name} = 0, as no path may {verb} here"
        return f"{name} = {emitted}, its symbol's probability, as a path may {verb} here"
    return f"{name} = {formula} = {value(layer)}"


def _grid(found: ctc.Lattice, names: list[str], layer: str, frame: int, state: int) -> Grid:
    """The cells around the chosen one. Alpha is filled in up to its frame, and beta back to it."""
    frames = window_around(frame, _MOST_FRAMES, len(found.posterior))
    states = window_around(state, _MOST_STATES, len(found.states))
    side, sources = _SOURCE_SIDE[layer], _sources(found, layer, frame, state)
    highest = _log_values(found, layer, np.ix_(frames, states)).max()

    def cell(t: int, s: int) -> Cell:
        log, picks = float(_log_values(found, layer, (t, s))), {"frame": t, "state": s}
        if (t - frame) * side < 0:
            return Cell("?", WHITE, PALE, picks=picks)
        text, outline = _probability(log), INK if (t, s) == (frame, state) else None
        if layer == "posterior" and found.nll == np.inf:
            text = "none"
        if (t, s) in sources:
            arrow, outline = _ARROWS[side][abs(s - state)], ORANGE
            text = f"{text} {arrow}" if layer == "alpha" else f"{arrow} {text}"
        if log == -np.inf:
            return Cell(text, PALE, outline, picks=picks)
        tint = colormaps["Blues"](0.1 + 0.45 * np.exp(log - highest))
        return Cell(text, to_hex(tint), outline, picks=picks)

    rows = {f"state {s}: {names[s]}": [cell(t, s) for t in frames] for s in states}
    return Grid(_TITLES[layer], [Sheet("frame", [*map(str, frames)], rows, width=5)])


def _ids(text: str) -> list[int]:
    try:
        return [int(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise ValueError(
            f"{text[:40]!r} is not a list of ids; type some such as 1 2 2, or pass vocab"
        ) from None


def explore_lattice(
    emissions: ArrayLike | None = None,
    target: str | Sequence[int] = "cat",
    *,
    vocab: Vocab | None = None,
    blank: int | None = None,
) -> Explorer:
    """Type a target, and click a cell of its CTC lattice to see the arithmetic.

    Parameters
    ----------
    emissions : array_like, shape (T, C), optional
        Logits, probabilities or log-probabilities. By default, six frames over "-cat".
    target : str or sequence of int
        Text, or without `vocab`, ids.
    vocab, blank : optional
        As for `ctc.align`.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> from npuops import workbook
    >>> workbook.explore_lattice().set(frame=1, state=1)
    alpha[1, 1] = (0.5 + 0.3) * 0.3 = 0.24. Lattice of 6 frames by 7 states: loss 1.6703
    """
    emissions, vocab = (_EXAMPLE, "-cat") if emissions is None else (emissions, vocab)
    read, vocabulary = read_input(emissions, target, vocab, blank)
    log_probs, best = read.log_probs, read.best

    @lru_cache(maxsize=1)
    def lattice_of(text: str) -> ctc.Lattice:
        labels = labels_for_loss(text if vocabulary.ids else _ids(text), vocabulary, best)
        return ctc.lattice(log_probs, labels, blank=vocabulary.blank)

    def draw(target: str, layer: str, frame: int, state: int) -> list[str | Grid]:
        found = lattice_of(target)
        controls["state"].max = len(found.states) - 1
        state = min(state, len(found.states) - 1)
        sentences = [_arithmetic(found, log_probs, layer, frame, state), *map(str, found.blocks())]
        names = signs(vocabulary, found.states)
        return [". ".join(sentences), _grid(found, names, layer, frame, state)]

    controls = {
        "target": entry(
            "target", target if isinstance(target, str) else " ".join(map(str, target)), "12em"
        ),
        "layer": choice("show", list(_TITLES), "alpha"),
        "frame": slider("frame", min(3, len(log_probs) - 1), 0, len(log_probs) - 1),
        "state": slider("state", 3, 0, 3),
    }
    return Explorer(None, draw, controls)
