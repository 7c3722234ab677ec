"""The still picture of a scene, for a PNG, for GitHub, and for a lesson that has not been run."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..._util.dtypes import Array
from ..._util.report import shortened
from ...ctc import Alignment
from ..look import INK
from . import strips as draw
from .examined import Examined
from .fonts import png_with_fonts
from .parts import (
    DISPUTED_WEIGHT,
    LAYERS,
    LEAST_PROBABILITY,
    MOST_CELL_FRAMES,
    MOST_CLASSES,
    cells_of,
    classes_of,
)
from .scene import Scene, Strips, Suspect, View, scene_of

_LINE_COLUMNS, _LINE_INCHES = 115, 0.19
_MOST_LISTED = 3  # Suspects.
_ROW_MARGIN = 3  # States above and below the best path.
_MOST_NAMED_STATES, _MOST_NAMED_LABELS, _MOST_NAMED_WORDS = 20, 48, 18
_PATH = "#00B884"  # Bright enough to show on the darkest cell.
_FORCED_BLANK, _UNREACHABLE = "#CC79A7", "#D9D9D9"


def picture_of(item: Examined, view: View) -> bytes:
    """The view as a PNG."""
    scene = scene_of(item)
    lines, strips = _lines(scene), scene.strips
    heights = {"verdict": _LINE_INCHES * len(lines) + 0.08}
    if strips:
        heights["all"] = 0.14
        heights |= {"audio": 0.55} if item.audio else {}
        heights |= {"image": 0.6} if item.image else {}
        heights |= {"words": 0.3, "forced": 0.36} if strips.aligned else {}
        heights |= {"greedy": 0.36}
        heights |= {"regret": 0.45} if strips.aligned else {}
        heights |= {"title": 0.18, "cells": 2.3}
    figure, axes = draw.stacked(heights)
    _write(figure, lines)
    if strips:
        _draw_strips(axes, item, scene, strips, view)
    return png_with_fonts(figure)


def _lines(scene: Scene) -> list[str]:
    suspects = map(_in_words, scene.suspects[:_MOST_LISTED])
    paragraphs = [scene.headline, *scene.warnings, *suspects]
    return [line for text in paragraphs for line in textwrap.wrap(text, _LINE_COLUMNS)]


def _in_words(suspect: Suspect) -> str:
    # A left-to-right mark after each keeps Arabic words from changing places.
    old, new = f"{suspect.old}\u200e", f"{suspect.new}\u200e"
    if suspect.old and suspect.new:
        return f"{suspect.verdict}: {old} → {new}, {suspect.gain}"
    edit = f"delete {old}" if suspect.old else f"insert {new}"
    return f"{suspect.verdict}: {edit}, {suspect.gain}"


def _write(figure: Figure, lines: list[str]) -> None:
    for number, line in enumerate(lines):
        top = 1 - (0.08 + number * _LINE_INCHES) / figure.get_figheight()
        figure.text(0.01, top, line, va="top", size=9.5, color=INK, parse_math=False)


def _draw_strips(
    axes: dict[str, Axes], item: Examined, scene: Scene, strips: Strips, view: View
) -> None:
    frames, differs = view.frames, (strips.forced != strips.greedy) & strips.aligned
    for name, ax in axes.items():
        if name not in ("verdict", "title"):
            draw.name_strip(ax, "" if name == "cells" else name, frames)
    draw.overview(axes["all"], item.frames, scene.suspects, frames)
    if item.audio and strips.frame_seconds:
        draw.waveform(axes["audio"], item.audio, strips.frame_seconds, frames)
    if item.image:
        axes["image"].imshow(item.image, extent=(0, item.frames, 0, 1), aspect="auto")
    draw.path(axes["greedy"], strips, strips.greedy, differs, frames)
    if strips.aligned:
        draw.words(axes["words"], scene.words, frames)
        draw.path(axes["forced"], strips, strips.forced, differs, frames)
        draw.regret(axes["regret"], strips, frames)

    ax, layer = axes["cells"], view.layer if strips.aligned else "emissions"
    title = f"{layer}: {LAYERS[layer].title}"
    if len(frames) > MOST_CELL_FRAMES:
        title = f"Zoom to {MOST_CELL_FRAMES} frames or fewer for the cells"
    elif layer == "emissions":
        _draw_emissions(ax, item.alignment, strips, frames)
    else:
        _draw_cells(ax, item.alignment, layer, frames)
    if layer != "emissions":
        _draw_best_path(ax, scene, strips, frames)
    ax.set_title(title, loc="left", size=9, pad=4)
    draw.time_axis(ax, strips.frame_seconds, frames)
    for name in axes.keys() & {"audio", "regret", "cells"}:
        draw.cursor(axes[name], view.frame)


def _heat_map(ax: Axes, values: np.ma.MaskedArray, layer: str, frames: range, top: int) -> None:
    """Values of (frames, rows), the first row being number `top`, and their colour scale."""
    image = ax.imshow(
        values.T,
        cmap="PuOr_r" if layer == "gradient" else "Blues",
        vmin=LAYERS[layer].low,
        vmax=LAYERS[layer].high,
        extent=(frames.start, frames.stop, top + values.shape[1], top),
        aspect="auto",
        interpolation="nearest",
    )
    ax.set_ylim(top + values.shape[1], top)
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.01, 0, 0.012, 1)))
    bar.ax.tick_params(labelsize=8, length=0)


def _draw_emissions(ax: Axes, alignment: Alignment, strips: Strips, frames: range) -> None:
    part = classes_of(alignment, frames)
    # The path's own classes count as certain, or a wrong letter would get no row.
    weights = np.c_[part.probabilities[:, :-1], np.full(len(frames), strips.aligned)]
    weights[(part.classes[:, 0] != part.classes[:, -1]) & strips.aligned] *= DISPUTED_WEIGHT
    totals = np.bincount(part.classes.ravel(), weights.ravel())
    ranked = np.argsort(-totals, kind="stable")[:MOST_CLASSES]
    rows = np.sort(ranked[totals[ranked] >= min(LEAST_PROBABILITY, totals.max())])
    values = np.exp(alignment.log_probs[frames.start : frames.stop, rows])
    _heat_map(ax, np.ma.asarray(values), "emissions", frames, 0)
    _name_rows(ax, dict(enumerate(part.signs[label] for label in rows.tolist())))
    if strips.aligned:
        times, places = np.nonzero(part.classes[:, -1:] == rows)
        ax.plot(frames.start + times + 0.5, places + 0.5, ".", color=_PATH, markersize=2.5)
        _legend(ax, [Line2D([], [], color=_PATH, marker=".", ls="", label="best path")])


def _rows(states: Array, labels: int, frames: range) -> range:
    first, last = states[frames[0]], states[frames[-1]]
    return range(max(0, first - _ROW_MARGIN), min(2 * labels + 1, last + _ROW_MARGIN + 1))


def _draw_cells(ax: Axes, alignment: Alignment, layer: str, frames: range) -> None:
    part = cells_of(alignment, frames, layer)
    rows = _rows(alignment.states, len(alignment.transcript.labels), frames)
    columns = np.array(rows) - part.first_states[:, None]
    outside = (columns < 0) | (columns >= part.width)
    values = np.take_along_axis(part.values, np.where(outside, 0, columns), 1)
    unreachable = np.isnan(values) & ~outside
    hidden = outside | unreachable
    _heat_map(ax, np.ma.array(values.clip(LAYERS[layer].low), mask=hidden), layer, frames, rows[0])
    grey = np.where(unreachable.T[..., None], (0, 0, 0, 0.15), 0.0)
    extent = frames.start, frames.stop, rows.stop, rows.start
    ax.imshow(grey, extent=extent, aspect="auto", interpolation="nearest")


def _draw_best_path(ax: Axes, scene: Scene, strips: Strips, frames: range) -> None:
    rows, labels = _rows(strips.states, len(strips.labels), frames), strips.labels.tolist()
    times = np.array(frames[:: 1 + len(frames) // draw.COLUMNS])
    ax.plot(times + 0.5, strips.states[times] + 0.5, color=_PATH, linewidth=1.1)
    ax.set_ylim(rows.stop, rows.start)
    keys: list[Line2D | Patch] = [Line2D([], [], color=_PATH, label="best path")]
    if len(frames) <= MOST_CELL_FRAMES:
        doubled = 2 * np.flatnonzero(strips.labels[1:] == strips.labels[:-1]) + 2
        doubled = doubled[(doubled >= rows.start) & (doubled < rows.stop)]
        ax.hlines(doubled + 0.5, frames.start, frames.stop, _FORCED_BLANK, "dashed", linewidths=1)
        keys.append(Line2D([], [], color=_FORCED_BLANK, linestyle="dashed", label="forced blank"))
        keys.append(Patch(color=_UNREACHABLE, label="unreachable"))
    _legend(ax, keys)

    # Every state, or only labels, or only words: whichever there is room for.
    if len(rows) <= _MOST_NAMED_LABELS:
        named = [state for state in rows if state % 2 or len(rows) <= _MOST_NAMED_STATES]
        names = {s: strips.signs[labels[s // 2] if s % 2 else strips.blank] for s in named}
    elif len(frames) > MOST_CELL_FRAMES:
        names = {}
    else:
        names, free = {}, float(rows.start)
        for word in scene.words:
            state = strips.states[min((word.start + word.end) // 2, len(strips.states) - 1)]
            if word.mark in ("", "unchecked") and free <= state < rows.stop:
                names[int(state)], free = word.text, state + len(rows) / _MOST_NAMED_WORDS
    _name_rows(ax, names)


def _name_rows(ax: Axes, names: dict[int, str]) -> None:
    texts = [shortened(name, 11) for name in names.values()]
    ax.set_yticks(np.array(list(names)) + 0.5, texts, size=7.5, parse_math=False)


def _legend(ax: Axes, keys: list[Line2D | Patch]) -> None:
    style = {"frameon": False, "fontsize": 8, "borderpad": 0, "borderaxespad": 0.3}
    ax.legend(handles=keys, loc="lower right", bbox_to_anchor=(1, 1), ncols=len(keys), **style)
