"""The strips that share a time axis, in Matplotlib. Each draws only the frames in view."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..._util.dtypes import Array
from ..._util.report import shortened
from ...ctc import Alignment
from ...ctc.decode import runs
from ...ctc.text.script import is_unspaced
from ..look import BLUE, GREY, INK, ORANGE, RED, binned
from .scene import Word, signs_of

COLUMNS = 840  # Pixels along the time axis.

_BLANK = "#CCCCCC"
_WIDTH, _DPI = 9.0, 110
_LEFT, _RIGHT, _GAP, _BOTTOM = 0.8, 0.6, 0.06, 0.5  # Inches.
_MAX_WORDS = 150
_LETTER_PIXELS = 7.5  # About what a letter of a word takes.
_MIN_SIGN_PIXELS = 4.5


def stacked(heights: Mapping[str, float]) -> tuple[Figure, dict[str, Axes]]:
    """Make a figure with bare axes of some heights in inches, one below the other."""
    total = sum(heights.values()) + _GAP * len(heights) + _BOTTOM
    figure, axes, top = Figure((_WIDTH, total), _DPI, facecolor="white"), {}, total
    FigureCanvasAgg(figure)
    for name, height in heights.items():
        top -= height + _GAP
        place = _LEFT / _WIDTH, top / total, 1 - (_LEFT + _RIGHT) / _WIDTH, height / total
        axes[name] = figure.add_axes(place, xticks=[], yticks=[], frame_on=False)
    return figure, axes


def name_strip(ax: Axes, name: str, frames: range) -> None:
    """Set a strip's limits, and write its name beside it."""
    ax.set(xlim=(frames.start, frames.stop), ylim=(0, 1), xticks=[], yticks=[], autoscale_on=False)
    ax.set_ylabel(name, rotation=0, ha="right", va="center", size=9, color=GREY, parse_math=False)


def time_axis(ax: Axes, seconds: float | None, frames: range) -> None:
    """Put ticks under a strip: seconds if the frames' length is known, and frames if not."""
    unit = seconds or 1
    locator = MaxNLocator(9, integer=not seconds, steps=[1, 2, 5, 10])
    ticks = np.asarray(locator.tick_values(frames.start * unit, frames.stop * unit))
    ticks = ticks[(ticks >= frames.start * unit) & (ticks <= frames.stop * unit)]
    ax.set_xticks(ticks / unit, [f"{tick:.10g}" for tick in ticks], size=8.5)
    ax.set_xlabel("time (seconds)" if seconds else "frame", size=9, color=GREY, labelpad=2)
    ax.tick_params(color=GREY, length=2)


def words(ax: Axes, all_words: Sequence[Word], frames: range) -> None:
    """Draw a box for each word in view, with its text where that fits. Suspects are orange."""
    shown = [w for w in all_words if max(w.start, frames.start) < min(w.end, frames.stop)]
    if len(shown) > _MAX_WORDS:
        note = f"{len(shown):,} words: zoom in to read them"
        ax.text(0.5, 0.5, note, transform=ax.transAxes, ha="center", va="center", color=GREY)
        return
    pixel = len(frames) / COLUMNS
    free = frames.start - 3 * pixel
    for word in shown:
        start, end = max(word.start, frames.start), min(word.end, frames.stop)
        plain = word.suspect is None
        fill = (BLUE, 0.17) if plain else (ORANGE, 0.3)
        edge = (GREY if word.mark else "none") if plain else RED
        line = {"missing": "dashed", "unchecked": "dotted"}.get(word.mark, "solid")
        ax.axvspan(start, end, 0.06, 0.94, facecolor=fill, edgecolor=edge, linestyle=line, lw=0.9)
        # A word may spill over its box, and makes way for the one before it.
        text = shortened(word.text, 40)
        half = len(text) * _LETTER_PIXELS * (1.8 if is_unspaced(text) else 1) * pixel / 2
        middle = min(max((start + end) / 2, frames.start + half), frames.stop - half)
        middle = max(middle, free + half)
        if middle < end + half / 2 and 2 * half < end - start + 30 * pixel:
            free = middle + half
            ax.text(middle, 0.47, text, ha="center", va="center", size=9, parse_math=False)


def path(ax: Axes, alignment: Alignment, classes: Array, differs: Array, frames: range) -> None:
    """Draw each frame's class: a low grey block for a blank, and a tall one for a token."""
    classes, differs = classes[frames.start : frames.stop], differs[frames.start : frames.stop]
    edges, is_token = binned(classes != alignment.blank, np.logical_or, COLUMNS)
    _, differs = binned(differs, np.logical_or, COLUMNS)
    heights = np.where(is_token, 0.45, 0.18)
    for color, where in ((_BLANK, ~is_token), (BLUE, is_token), (ORANGE, differs)):
        _bars(ax, frames.start + edges, heights * where, color)
    pixels = COLUMNS / len(frames)
    if pixels < _MIN_SIGN_PIXELS:
        return
    ax.vlines(frames, 0, 0.45, "white", linewidth=0.6)
    signs = signs_of(alignment, classes)
    size, free = min(10.0, 1.15 * pixels), -np.inf
    for label, start, end in zip(*(column.tolist() for column in runs(classes)), strict=True):
        sign, middle = signs[label], frames.start + (start + end) / 2
        half = len(sign) * size / pixels / 2
        if label != alignment.blank and (len(sign) == 1 or middle - half >= free):
            free = middle + half
            ax.text(middle, 0.56, sign, ha="center", size=size, color=INK, parse_math=False)


def regret(ax: Axes, alignment: Alignment, frames: range) -> None:
    """Draw how much likelier the model's own choice is than the path's, in nats."""
    edges, values = binned(alignment.regret[frames.start : frames.stop], np.maximum, COLUMNS // 2)
    top = max(5, 5 * np.ceil(values.max() / 5))
    ax.set_ylim(0, top)
    _bars(ax, frames.start + edges, values, RED)
    ax.axhline(0, color=GREY, linewidth=0.8, clip_on=False)
    ax.text(1.005, 1, f"{top:.3g} nats", transform=ax.transAxes, va="top", size=8, color=GREY)


def _bars(ax: Axes, edges: Array, heights: Array, color: str) -> None:
    """As `ax.stairs`, which takes several times as long."""
    ax.fill_between(edges, np.append(heights, 0), step="post", color=color, linewidth=0)
