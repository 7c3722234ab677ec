"""The strips that share a time axis. Each draws only the frames in view."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from .._util.dtypes import Array
from ..ctc import Alignment, Edit
from ..ctc.decode import runs
from .examined import Examined
from .lettering import shortened, width_of, write
from .look import BLUE, GREY, INK, ORANGE, PALE, PALE_BLUE, PALE_ORANGE, RED, SKY, binned, boxes

BLANK_SIGN = "ε"
_MOST_WORDS = 150
_FIRST_SPAN = 150  # Frames. At this zoom every letter can still be read.


def sign_of(alignment: Alignment, label: int) -> str:
    """A label as pictures show it, with the blank and the space made visible."""
    return (
        BLANK_SIGN
        if label == alignment.blank
        else alignment.vocabulary.token(label).replace(" ", "␣") or "␣"
    )


def zoom_steps(frames: int) -> list[int]:
    """The numbers of frames that can be in view."""
    steps = (5, 10, 20, 40, 80, _FIRST_SPAN, 300, 600, 1500, 6000, 30_000)
    return [*(span for span in steps if span * 1.1 < frames), frames]


def first_zoom(frames: int) -> int:
    """The widest view whose letters are legible."""
    return max(span for span in zoom_steps(frames) if span <= _FIRST_SPAN * 1.1)


def window_around(frame: int, span: int, frames: int) -> range:
    """`span` frames with this one in the middle, or as near to it as the ends allow."""
    start = max(0, min(frame - span // 2, frames - span))
    return range(start, min(frames, start + span))


def strip(ax: Axes, view: range, name: str, low: float = 0, high: float = 1) -> float:
    """Set up and name a strip. Return the pixels per frame."""
    ax.set(xlim=(view.start, view.stop), ylim=(low, high))
    write(ax, 0, 0.5, name, 9, GREY, align="right", within="axes", shift=(-8, 0))
    return float(ax.bbox.width) / len(view)


def time_axis(ax: Axes, view: range, seconds: float | None) -> None:
    """Ticks under a strip: seconds if the frames' length is known, and frames if not."""
    unit = seconds or 1
    ticks = np.asarray(
        MaxNLocator(9, integer=not seconds, steps=[1, 2, 5, 10]).tick_values(
            view.start * unit, view.stop * unit
        )
    )
    ticks = ticks[(ticks >= view.start * unit) & (ticks <= view.stop * unit)]
    write(ax, ticks / unit, 0, ["╵"] * len(ticks), 8, GREY, within="x", shift=(0, -7))
    write(ax, ticks / unit, 0, [f"{tick:.10g}" for tick in ticks], 8.5, within="x", shift=(0, -11))
    write(ax, 0.5, 0, "time (seconds)" if seconds else "frame", within="axes", shift=(0, -24))


def cursor(ax: Axes, frame: int) -> None:
    """Mark the chosen frame."""
    ax.axvline(frame + 0.5, color=INK, linewidth=0.7, linestyle=":")


def draw_overview(ax: Axes, alignment: Alignment, view: range) -> None:
    """The whole item, with marks where there is regret, and the part that is in view."""
    frames = len(alignment.path)
    strip(ax, range(frames), "all")
    boxes(ax, 0, 0, frames, 1, "#F2F2F2")
    edges, regret = binned(alignment.regret, np.maximum, 450)
    boxes(ax, edges[:-1][regret > 3], 0.2, np.diff(edges)[regret > 3], 0.6, RED)
    boxes(ax, view.start, 0, max(len(view), frames / 250), 1, BLUE + "30", BLUE, 1.2)


def draw_waveform(ax: Axes, item: Examined, view: range) -> None:
    """The sound's envelope."""
    strip(ax, view, "audio", -1.05, 1.05)
    if item.audio is None or (seconds := item.alignment.frame_seconds) is None:
        write(ax, 0.5, 0.5, "no audio given", 8.5, GREY, within="axes")
        return
    start, end = view.start * seconds, view.stop * seconds
    wide = end - start > 20
    samples = (
        item.loudness[round(start * 100) : round(end * 100)]
        if wide
        else item.audio.between(start, end)
    )
    if samples.size:
        edges, highs = binned(samples, np.maximum)
        lows = -highs if wide else binned(samples, np.minimum)[1]
        x, peak = (
            view.start + edges[:-1] / (100 if wide else item.audio.rate) / seconds,
            item.loudness.max() or 1,
        )
        outline = np.c_[np.r_[x, x[::-1]], np.r_[highs, lows[::-1]] / peak]
        ax.add_collection(
            PolyCollection([outline], color=GREY, linewidths=[0.3, 0.3]), autolim=False
        )


def draw_words(
    ax: Axes,
    alignment: Alignment,
    view: range,
    marked: Collection[int],
    name: str = "words",
) -> None:
    """A box for each word in view, with its text where that fits. Marked words stand out."""
    scale, edges = strip(ax, view, name), alignment.word_edges
    shown = np.arange(
        edges[:, 1].searchsorted(view.start, "right"), edges[:, 0].searchsorted(view.stop)
    )
    if len(shown) > _MOST_WORDS:
        write(ax, 0.5, 0.5, f"{len(shown):,} words: zoom in to read them", 8.5, GREY, within="axes")
        return
    starts, ends = edges[shown].clip(view.start, view.stop).T
    is_marked = np.array([i in marked for i in shown.tolist()], bool)
    boxes(ax, starts, 0.08, ends - starts, 0.84, list(np.where(is_marked, PALE_ORANGE, PALE_BLUE)))
    boxes(ax, starts[is_marked], 0, (ends - starts)[is_marked], 0.12, RED)
    # A word may spill over its box, but not into its neighbour or out of the picture.
    free, places, texts = view.start - 3 / scale, [], []
    for i, start, end in zip(shown.tolist(), starts, ends, strict=True):
        text = shortened(alignment.words[i].text, 30)
        half = width_of(text, 9) / scale / 2
        middle = min(max((start + end) / 2, view.start + half), view.stop - half)
        if middle - half >= free and 2 * half < end - start + 30 / scale:
            free = middle + half + 3 / scale
            places.append(middle)
            texts.append(text)
    write(ax, places, 0.5, texts)


def draw_gaps(ax: Axes, insertions: Sequence[Edit], view: range) -> None:
    """Mark where the model hears words that the text lacks."""
    edges = (
        np.array([(edit.start, edit.end) for edit in insertions], int)
        .reshape(-1, 2)
        .clip(view.start, view.stop)
    )
    starts, ends = edges[edges[:, 0] < edges[:, 1]].T
    boxes(ax, starts, 0, ends - starts, 0.12, RED)


def draw_path(
    ax: Axes, alignment: Alignment, path: Array, view: range, name: str, differs: Array
) -> None:
    """A class per frame: low grey for a blank, and tall for a token, whose sign stands above it."""
    scale, classes = strip(ax, view, name), path[view.start : view.stop]
    differs = differs[view.start : view.stop]
    boxes(ax, view.start, 0.05, len(view), 0.16, PALE)
    if scale < 1.5:
        edges, spoken = binned((classes != alignment.blank).astype(int), np.add, 300)
        colors = np.where(binned(differs, np.logical_or, 300)[1], ORANGE, SKY)
        boxes(
            ax,
            view.start + edges[:-1],
            0.05,
            np.diff(edges),
            0.9 * spoken / np.diff(edges),
            list(colors),
        )
        return
    blank = classes == alignment.blank
    colors = np.where(differs, ORANGE, np.where(blank, "#C8C8C8", BLUE))
    gap = 0.08 if scale > 4 else 0
    boxes(ax, np.array(view) + gap, 0.05, 1 - 2 * gap, np.where(blank, 0.16, 0.42), list(colors))
    labels, starts, ends = runs(classes)
    signs = [sign_of(alignment, label) for label in labels.tolist()]
    size = min(10.0, 1.05 * scale)
    if size >= 4.5:
        middles, free, kept = view.start + (starts + ends) / 2, -np.inf, []
        for i in np.flatnonzero((labels != alignment.blank) | (scale > 14)).tolist():
            half = width_of(signs[i], size) / scale / 2
            if len(signs[i]) == 1 or middles[i] - half >= free:
                free = middles[i] + half
                kept.append(i)
        inks = [GREY if labels[i] == alignment.blank else INK for i in kept]
        write(ax, middles[kept], 0.72, [signs[i] for i in kept], size, inks)


def draw_regret(ax: Axes, alignment: Alignment, view: range, name: str = "regret") -> None:
    """How much likelier the model's own choice is than the path's, in nats."""
    edges, regret = binned(alignment.regret[view.start : view.stop], np.maximum, 450)
    top = max(5, 5 * np.ceil(regret.max() / 5))
    strip(ax, view, name, 0, top)
    boxes(ax, view.start + edges[:-1], 0, np.diff(edges), regret, RED)
    ax.axhline(0, color=GREY, linewidth=0.8, clip_on=False)
    write(
        ax,
        1,
        [0.05, 0.9],
        ["0", f"{top:.3g} nats"],
        8,
        GREY,
        align="left",
        within="axes",
        shift=(4, 0),
    )
