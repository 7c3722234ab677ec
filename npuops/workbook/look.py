"""The look that all pictures share, and drawing that is quick enough to follow a slider."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from PIL import Image

from .._util.dtypes import Array, arithmetic_dtype
from ..ctc.text.vocabulary import Vocabulary

# Okabe and Ito's palette, which readers with any colour vision can tell apart.
BLUE, SKY, GREEN, ORANGE, RED, PINK = (
    "#0072B2",
    "#56B4E9",
    "#009E73",
    "#E69F00",
    "#D55E00",
    "#CC79A7",
)
INK, GREY, PALE, WHITE = "#222222", "#707070", "#E4E4E4", "#FFFFFF"
PALE_BLUE, PALE_ORANGE = "#D3E8F5", "#FBE3B3"

WIDTH, DPI = 9.0, 110

# At this width, 9-point text is still 12 pixels high in a column of 600.
_PLOT_WIDTH, _PLOT_DPI = 6.4, 150
_PLAIN_RANGE = 1e-4, 1e9  # Numbers of these sizes are written without an exponent.


def new_plot(height: float, mosaic: Any, **grid: Any) -> tuple[Figure, dict[Any, Axes]]:
    """A figure that pyplot does not know of, and its axes as `subplot_mosaic` names them."""
    figure = Figure(figsize=(_PLOT_WIDTH, height), dpi=_PLOT_DPI)
    FigureCanvasAgg(figure)
    axes = figure.subplot_mosaic(mosaic, gridspec_kw=grid)
    for ax in axes.values():
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=9)
        ax.locator_params(nbins=4)
    return figure, axes


def title(ax: Axes, text: str) -> None:
    """A panel's title. Its fixed height spares Matplotlib a search for one at every redraw."""
    ax.set_title(text, loc="left", y=1, fontsize=10, fontweight="bold")


def new_figure(height: float) -> Figure:
    """A figure that pyplot does not know of, so that it shows only where it is put."""
    figure = Figure(figsize=(WIDTH, height), dpi=DPI, facecolor=WHITE)
    FigureCanvasAgg(figure)
    return figure


def panel(
    figure: Figure, left: float, top: float, width: float, height: float, bare: bool = False
) -> Axes:
    """Axes placed in inches from the top left. `bare` ones have no frame and no ticks."""
    total = figure.get_figheight()
    ax = figure.add_axes(
        (left / WIDTH, 1 - (top + height) / total, width / WIDTH, height / total), facecolor="none"
    )
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(labelsize=8.5, colors=GREY, labelcolor=INK, length=3)
    ax.set_autoscale_on(False)
    ax.set_title("", y=1)  # A fixed place spares Matplotlib a search for one at every redraw.
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_minor_locator(NullLocator())
    if bare:
        ax.set_axis_off()
    return ax


def wipe(figure: Figure) -> None:
    """Remove what was drawn, and keep the axes, which are slow to make."""
    for ax in figure.axes:
        for artist in (*ax.collections, *ax.lines, *ax.patches, *ax.images, *ax.texts):
            artist.remove()
        ax.containers.clear()


def png_of(figure: Figure) -> bytes:
    """The figure as a PNG, compressed for speed."""
    canvas: Any = figure.canvas
    canvas.draw()
    out = io.BytesIO()
    Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").save(
        out, "PNG", compress_level=1
    )
    return out.getvalue()


def boxes(
    ax: Axes,
    left: Any,
    bottom: Any,
    width: Any,
    height: Any,
    color: Any,
    edge: Any = "none",
    line: float = 1,
) -> None:
    """Rectangles, as many as the arguments broadcast to."""
    x, y, w, h = (
        a.ravel() for a in np.broadcast_arrays(*map(np.atleast_1d, (left, bottom, width, height)))
    )
    corners: Any = np.stack(
        [np.c_[x, y], np.c_[x + w, y], np.c_[x + w, y + h], np.c_[x, y + h]], axis=1
    )
    ax.add_collection(
        PolyCollection(corners, facecolors=color, edgecolors=edge, linewidths=line), autolim=False
    )


def shades(values: Array, palette: str) -> Array:
    """RGBA bytes for values from 0 to 1."""
    return np.asarray(
        colormaps[palette](np.nan_to_num(values).clip(0, 1).astype(float), bytes=True)
    )


def picture(ax: Axes, colors: Array, extent: Sequence[float]) -> None:
    """An image whose first row lies at extent[2]. The axes' limits stay as they are."""
    left, right, bottom, top = extent
    ax.imshow(
        colors,
        extent=(left, right, bottom, top),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )


def binned(values: Array, reduce: np.ufunc, most: int = 900) -> tuple[Array, Array]:
    """At most `most` bins over the first axis: their edges, and each one's reduction."""
    edges = np.linspace(0, len(values), min(most, len(values)) + 1).astype(int)
    return edges, reduce.reduceat(values, edges[:-1])


def number(value: Any, digits: int = 4) -> str:
    """A short form of a number, without a minus before a zero."""
    return f"{float(value) + 0.0:.{digits}g}"


def numbers(values: Any, digits: int = 4) -> list[str]:
    """Short forms of some numbers, with more digits where that tells two of them apart."""
    array = np.ravel(values)
    if array.dtype.kind in "biu":
        return [str(value) for value in array.tolist()]
    array = array.astype(arithmetic_dtype(array.dtype)) + 0.0  # No minus before a zero.
    for precision in range(digits, 18):
        texts = [_written(value, precision) for value in array]
        if len(set(texts)) == len(np.unique(array)):
            break
    return texts


def _written(value: Any, digits: int) -> str:
    """To so many digits, where all those before the point count as one."""
    if value == 0 or _PLAIN_RANGE[0] <= abs(value) < _PLAIN_RANGE[1]:
        is_large = bool(abs(value) >= 1)
        return np.format_float_positional(
            value, digits - 1 if is_large else digits, fractional=is_large, trim="-"
        )
    return np.format_float_scientific(value, digits - 1, trim="-").replace(".e", "e")


def signs(vocabulary: Vocabulary, labels: Iterable[int]) -> list[str]:
    """Labels as pictures show them, with the blank and the space made visible."""
    return [
        "ε" if label == vocabulary.blank else vocabulary.token(label).replace(" ", "␣") or "␣"
        for label in labels
    ]
