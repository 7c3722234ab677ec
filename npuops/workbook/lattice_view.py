"""The part of an alignment's lattice that is in view."""

from functools import lru_cache

import numpy as np
from matplotlib.axes import Axes

from .._util.dtypes import Array
from ..ctc import Alignment, Lattice, lattice
from .lettering import key, shortened, write
from .look import GREY, INK, PINK, binned, boxes, picture, shades
from .timeline import sign_of, strip

LAYERS = ("posterior", "alpha", "beta", "gradient")

_WHOLE_CELLS = 2**22  # A lattice up to this size is computed once, exactly.
_MOST_FRAMES, _MARGIN = 300, 100
_DEPTH = 100  # Nats from a frame's best cell down to white.
_UNREACHABLE = 205, 205, 205, 255
_PATH = "#00B884"  # Bright enough to show on the darkest cell.
_SCALES = {  # The palette, and the meaning of its two ends.
    "posterior": ("Blues", "0", "1"),
    "alpha": ("Blues", f"-{_DEPTH}", "0"),
    "beta": ("Blues", f"-{_DEPTH}", "0"),
    "gradient": ("PuOr_r", "-1", "+1"),
}
_TITLES = {
    "posterior": "Posterior: the share of all paths in each cell",
    "alpha": "log alpha, less each frame's highest",
    "beta": "log beta, less each frame's highest",
    "gradient": "Gradient of each cell's class: softmax - posterior",
}


@lru_cache(maxsize=1)
def _lattice_of(alignment: Alignment, start: int, stop: int) -> tuple[Lattice, int]:
    """The lattice of some frames, between the best path's states there, and its first state."""
    labels, states = alignment.transcript.labels, alignment.states
    first, last = states[start] // 2, (states[stop - 1] + 1) // 2
    return lattice(
        alignment.scores[start:stop], labels[first:last], blank=alignment.blank
    ), 2 * int(first)


def _layer(alignment: Alignment, view: range, rows: range, layer: str) -> Array:
    """The layer's values from 0 to 1, (frames, states)."""
    frames = len(alignment.path)
    whole = frames * 2 * len(alignment.tokens) <= _WHOLE_CELLS
    start, stop = (
        (0, frames) if whole else (max(0, view.start - _MARGIN), min(frames, view.stop + _MARGIN))
    )
    found, first = _lattice_of(alignment, start, stop)
    times = slice(view.start - start, view.stop - start)
    if layer == "gradient":
        on_class = found.class_posterior(alignment.scores.shape[1], times)[:, found.states]
        values = (np.exp(alignment.scores[view.start : view.stop, found.states]) - on_class + 1) / 2
    elif layer == "posterior":
        values = found.posterior[times]
    else:
        scores = (found.log_alpha if layer == "alpha" else found.log_beta)[times]
        values = 1 + (scores - scores.max(1, keepdims=True)) / _DEPTH
    return values.take(np.array(rows) - first, axis=1, mode="clip")


def _reachable(labels: Array, frames: int, view: range, rows: range) -> Array:
    """Where a path can be at all: late enough to have come there, and early enough to finish."""

    def earliest(labels: Array) -> Array:
        on_label = (
            np.arange(len(labels)) + np.r_[0, (labels[1:] == labels[:-1]).cumsum()][: len(labels)]
        )
        return np.r_[0, np.c_[on_label, on_label + 1].ravel()]

    t, states = np.array(view)[:, None], slice(rows.start, rows.stop)
    return (earliest(labels)[states] <= t) & (
        t <= frames - 1 - earliest(labels[::-1])[::-1][states]
    )


def draw_lattice(ax: Axes, bar: Axes, alignment: Alignment, view: range, layer: str) -> None:
    """One layer with the best path over it. `bar` gets the colour scale."""
    labels, states = alignment.transcript.labels, alignment.states[view.start : view.stop]
    rows = range(max(0, states[0] - 3), min(2 * len(labels) + 1, states[-1] + 4))
    strip(ax, view, "", rows.stop, rows.start)
    write(
        ax,
        0,
        0.5,
        "state: blanks and labels in turn",
        9,
        GREY,
        upright=False,
        within="axes",
        shift=(-49, 0),
    )
    boxes(ax, view.start, rows.start, len(view), len(rows), "none", GREY)
    edges, path = binned(states, np.maximum)
    ax.plot(
        view.start + (edges[:-1] + edges[1:]) / 2,
        path + 0.5,
        color=_PATH,
        linewidth=1 if len(view) > 60 else 1.6,
    )
    if len(view) > _MOST_FRAMES:
        write(
            ax,
            0,
            1,
            f"The best path. Zoom to {_MOST_FRAMES} frames or fewer for the cells",
            align="left",
            within="axes",
            shift=(0, 9),
        )
        write(
            ax,
            0,
            [rows.start, rows.stop],
            [f"{rows.start:,}", f"{rows.stop - 1:,}"],
            8,
            align="right",
            within="y",
            shift=(-3, 0),
        )
        return

    palette, low, high = _SCALES[layer]
    colors = shades(_layer(alignment, view, rows, layer), palette)
    colors[~_reachable(labels, len(alignment.path), view, rows)] = _UNREACHABLE
    picture(ax, colors.transpose(1, 0, 2), (view.start, view.stop, rows.start, rows.stop))
    forced = 2 * np.flatnonzero(labels[1:] == labels[:-1]) + 2
    forced = forced[(forced >= rows.start) & (forced < rows.stop)]
    ax.hlines(forced + 0.5, view.start, view.stop, colors=PINK, linestyles="dashed", linewidths=1)
    _name_rows(ax, alignment, rows)
    write(ax, 0, 1, _TITLES[layer], align="left", within="axes", shift=(0, 9))
    key(ax, {"best path": _PATH, "forced blank": PINK, "unreachable": "#CDCDCD"}, shift=9)
    picture(bar, shades(np.linspace(0, 1, 64)[:, None], palette), (0, 1, 0, 1))
    write(bar, 1, [0.03, 0.97], [low, high], 8, GREY, align="left", shift=(3, 0))


def _name_rows(ax: Axes, alignment: Alignment, rows: range) -> None:
    """Every state, or only labels, or only words: whichever there is room for."""
    height, labels = ax.bbox.height / len(rows), alignment.transcript.labels
    if height >= 5:
        named = {
            s: sign_of(alignment, labels[s // 2] if s % 2 else alignment.blank)
            for s in rows
            if s % 2 or height >= 10
        }
        size = min(9.0, height * (0.75 if height >= 10 else 1.5))
    else:
        named, size, free = {}, 7.0, float(rows.start)
        for word in alignment.words:
            if (
                free
                <= (
                    state := int(
                        alignment.states[word.start] + alignment.states[max(word.end, 1) - 1]
                    )
                    // 2
                )
                < rows.stop
            ):
                named[state], free = word.text, state + 10 / height
    inks = [INK if state % 2 or height < 5 else GREY for state in named]
    write(
        ax,
        0,
        np.array(list(named)) + 0.5,
        [shortened(text, 8) for text in named.values()],
        size,
        inks,
        align="right",
        within="y",
        shift=(-3, 0),
    )
