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
from ..look import INK, ORANGE, PALE, WHITE, display_tokens, window_around
from ..shell import Explorer, dropdown, parse_numbers, slider, text_box

_MAX_FRAMES, _MAX_STATES = 10, 13
_SOURCE_OFFSET = {"alpha": -1, "beta": 1, "posterior": 0}  # From a cell's frame to its sources'.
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


def _format_exp(log: float) -> str:
    """Format a probability from its log, also where it is too small for a float."""
    if -np.inf < log < _SMALLEST_LOG:
        power, rest = divmod(log / np.log(10), 1)
        return f"{10**rest:.2f}e{power:.0f}"
    return f"{np.exp(log):.3g}"


def _log_values(lattice: ctc.Lattice, layer: str, at: Any) -> Array:
    if layer == "posterior":
        with np.errstate(divide="ignore"):
            return np.log(lattice.posterior[at])
    return (lattice.log_alpha if layer == "alpha" else lattice.log_beta)[at]


def _sources(lattice: ctc.Lattice, layer: str, frame: int, state: int) -> list[tuple[int, int]]:
    """List the frame and state of each cell that is summed into this one."""
    side = _SOURCE_OFFSET[layer]
    if not side or not 0 <= frame + side < len(lattice.posterior):
        return []
    states = lattice.states
    near = [s for s in (state, state + side, state + 2 * side) if 0 <= s < len(states)]
    return [(frame + side, s) for s in near if abs(s - state) < 2 or states[s] != states[state]]


def _calculation(lattice: ctc.Lattice, log_probs: Array, layer: str, frame: int, state: int) -> str:
    """Write out the calculation of one cell, with its numbers."""

    def value(layer: str, at: tuple[int, int] = (frame, state)) -> str:
        return _format_exp(float(_log_values(lattice, layer, at)))

    name = f"{layer}[{frame}, {state}]"
    emitted = _format_exp(log_probs[frame, lattice.states[state]])
    if layer == "posterior":
        if lattice.nll == np.inf:
            return "No path spells the target, so there is no posterior"
        if -np.inf in (lattice.log_alpha[frame, state], lattice.log_beta[frame, state]):
            return f"{name} = 0, as no path passes through this cell"
        formula = f"{value('alpha')} * {value('beta')} / {emitted} / {_format_exp(-lattice.nll)}"
    elif sources := _sources(lattice, layer, frame, state):
        formula = f"({' + '.join(value(layer, at) for at in sources)}) * {emitted}"
    else:
        verb = "start" if layer == "alpha" else "end"
        from_edge = state if layer == "alpha" else len(lattice.states) - 1 - state
        if from_edge > 1:
            return f"{name} = 0, as no path may {verb} here"
        return f"{name} = {emitted}, its symbol's probability, as a path may {verb} here"
    return f"{name} = {formula} = {value(layer)}"


def _grid(lattice: ctc.Lattice, names: list[str], layer: str, frame: int, state: int) -> Grid:
    """Show the cells near the chosen one: alpha up to its frame, or beta from its frame on."""
    frames = window_around(frame, _MAX_FRAMES, len(lattice.posterior))
    states = window_around(state, _MAX_STATES, len(lattice.states))
    side, sources = _SOURCE_OFFSET[layer], _sources(lattice, layer, frame, state)
    highest = _log_values(lattice, layer, np.ix_(frames, states)).max()

    def cell(t: int, s: int) -> Cell:
        log, picks = float(_log_values(lattice, layer, (t, s))), {"frame": t, "state": s}
        if (t - frame) * side < 0:
            return Cell("?", WHITE, PALE, picks=picks)
        text, outline = _format_exp(log), INK if (t, s) == (frame, state) else None
        if layer == "posterior" and lattice.nll == np.inf:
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
        what = "a list of ids, such as 1 2 2; to type text, pass vocab"
        target = text if vocabulary.ids else np.array(parse_numbers(text, what), float)
        labels = labels_for_loss(target, vocabulary, best)
        return ctc.lattice(log_probs, labels, blank=vocabulary.blank)

    def draw(target: str, layer: str, frame: int, state: int) -> list[str | Grid]:
        lattice = lattice_of(target)
        controls["state"].max = len(lattice.states) - 1
        state = min(state, len(lattice.states) - 1)
        calculation = _calculation(lattice, log_probs, layer, frame, state)
        summary = ". ".join([calculation, *map(str, lattice.blocks())])
        names = display_tokens(vocabulary, lattice.states)
        return [summary, _grid(lattice, names, layer, frame, state)]

    typed = target if isinstance(target, str) else " ".join(map(str, target))
    controls = {
        "target": text_box("target", typed, "12em"),
        "layer": dropdown("show", list(_TITLES), "alpha"),
        "frame": slider("frame", min(3, len(log_probs) - 1), 0, len(log_probs) - 1),
        "state": slider("state", 3, 0, 3),
    }
    return Explorer(None, draw, controls)
