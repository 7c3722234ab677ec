"""The still picture of an item, for a PNG, for GitHub, and for a lesson that has not been run."""

import textwrap

import numpy as np
from matplotlib.axes import Axes

from ..._util.report import shortened
from ...ctc import Alignment
from ..look import GREEN, GREY, INK
from . import strips as draw
from .examined import Examined
from .fonts import png_with_fonts
from .parts import LAYERS, MAX_CELL_FRAMES, cells_of
from .scene import View, in_full, scene_of, signs_of

_LINE_COLUMNS, _LINE_INCHES = 115, 0.19
_MAX_SUSPECTS, _MAX_ROW_NAMES = 3, 40


def picture_of(item: Examined, view: View, caption: str = "") -> bytes:
    """Draw the verdict, the words, the two paths and the view's layer, as a PNG."""
    # A left-to-right mark keeps Arabic words from changing places around the arrow.
    edits = [in_full(edit).replace(" -> ", "\u200e → ") for edit in item.suspects[:_MAX_SUSPECTS]]
    paragraphs = [item.headline, *item.warnings, *(shortened(e, _LINE_COLUMNS) for e in edits)]
    lines = [line for text in paragraphs for line in textwrap.wrap(text, _LINE_COLUMNS)]
    heights = {"verdict": _LINE_INCHES * len(lines) + 0.08}
    if item.source:
        heights |= {"image": 0.6} if item.image else {}
        heights |= {} if item.problem else {"words": 0.3, "forced": 0.36, "regret": 0.45}
        heights |= {"greedy": 0.36, "title": 0.18, "cells": 2.3}
    figure, axes = draw.stacked(heights)
    top = 1 - 0.08 / figure.get_figheight()
    figure.text(
        0.01,
        top,
        "\n".join(lines),
        va="top",
        size=9.5,
        color=INK,
        linespacing=1.4,
        parse_math=False,
    )
    figure.text(0.99, 0.01, caption, ha="right", size=8, style="italic", color=GREY)
    if item.source:
        _draw_strips(axes, item, view)
    return png_with_fonts(figure)


def _draw_strips(axes: dict[str, Axes], item: Examined, view: View) -> None:
    alignment, frames, greedy = item.alignment, view.frames, item.alignment.emissions.best
    differs = (alignment.path != greedy) & (not item.problem)
    for name in axes.keys() - {"verdict", "title"}:
        draw.name_strip(axes[name], "" if name == "cells" else name, frames)
    if item.image:
        axes["image"].imshow(item.image, extent=(0, item.frames, 0, 1), aspect="auto")
    draw.path(axes["greedy"], alignment, greedy, differs, frames)
    if not item.problem:
        draw.words(axes["words"], scene_of(item).words, frames)
        draw.path(axes["forced"], alignment, alignment.path, differs, frames)
        draw.regret(axes["regret"], alignment, frames)
    layer = "emissions" if item.problem else view.layer
    title = f"Zoom to {MAX_CELL_FRAMES} frames or fewer for the cells"
    if len(frames) <= MAX_CELL_FRAMES:
        title = f"{layer}: {LAYERS[layer].title}. Green is the best path."
        _draw_heat_map(axes["cells"], alignment, layer, frames)
    axes["cells"].set_title(title, loc="left", size=9, pad=4)
    draw.time_axis(axes["cells"], alignment.frame_seconds, frames)


def _draw_heat_map(ax: Axes, alignment: Alignment, layer: str, frames: range) -> None:
    """Draw a row for each class on either path, or for each state that the best path passes."""
    times = slice(frames.start, frames.stop)
    if layer == "emissions":
        classes = np.union1d(alignment.path[times], alignment.emissions.best[times])
        values = np.exp(alignment.log_probs[times, classes])
        path = classes.searchsorted(alignment.path[times])
    else:
        cells, states = cells_of(alignment, frames, layer), alignment.states[times]
        rows, path = np.arange(states[0], states[-1] + 1), states - states[0]
        columns = (rows - cells.first_states[:, None] + 1).clip(0, cells.width + 1)
        band = np.pad(cells.values, ((0, 0), (1, 1)), constant_values=np.nan)
        values = np.take_along_axis(band, columns, 1)
        labels = np.append(alignment.transcript.labels, 0)
        classes = np.where(rows % 2, labels[rows // 2], alignment.blank)
    image = ax.imshow(
        values.T,
        cmap="PuOr_r" if layer == "gradient" else "Blues",
        vmin=LAYERS[layer].low,
        vmax=LAYERS[layer].high,
        extent=(frames.start, frames.stop, len(classes), 0),
        aspect="auto",
        interpolation="nearest",
    )
    ax.figure.colorbar(image, cax=ax.inset_axes((1.01, 0, 0.012, 1))).ax.tick_params(labelsize=8)
    ax.plot(np.array(frames) + 0.5, path + 0.5, ".", color=GREEN, markersize=2.5)
    ax.set_ylim(len(classes), 0)
    named = np.flatnonzero((classes != alignment.blank) | (layer == "emissions"))
    if len(named) <= _MAX_ROW_NAMES:
        signs = signs_of(alignment, classes)
        names = [shortened(signs[label], 11) for label in classes[named].tolist()]
        ax.set_yticks(named + 0.5, names, size=min(7.5, 190 / max(1, len(named))), parse_math=False)
