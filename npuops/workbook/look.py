"""The look that the explorers share: colours, figures, and how numbers and labels are written."""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from .._util.dtypes import Array, arithmetic_dtype
from ..ctc.text.vocabulary import Vocabulary

# Okabe and Ito's palette, which readers with any colour vision can tell apart.
BLUE, GREEN, ORANGE, RED = "#0072B2", "#009E73", "#E69F00", "#D55E00"
INK, GREY, PALE, WHITE = "#222222", "#707070", "#E4E4E4", "#FFFFFF"
PALE_BLUE, PALE_ORANGE = "#D3E8F5", "#FBE3B3"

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


def wipe(figure: Figure) -> None:
    """Remove what was drawn, and keep the axes, which are slow to make."""
    for ax in figure.axes:
        for artist in (*ax.collections, *ax.lines, *ax.patches, *ax.images, *ax.texts):
            artist.remove()
        ax.containers.clear()


def png_of(figure: Figure) -> bytes:
    """The figure as a PNG, compressed for speed."""
    canvas: Any = (
        figure.canvas if hasattr(figure.canvas, "buffer_rgba") else FigureCanvasAgg(figure)
    )
    canvas.draw()
    out = io.BytesIO()
    Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").save(
        out, "PNG", compress_level=1
    )
    return out.getvalue()


def binned(values: Array, reduce: np.ufunc, most: int) -> tuple[Array, Array]:
    """At most `most` bins over the first axis: their edges, and each one's reduction."""
    edges = np.linspace(0, len(values), min(most, len(values)) + 1).astype(int)
    return edges, reduce.reduceat(values, edges[:-1])


def window_around(middle: int, most: int, length: int) -> range:
    """At most so many indices of an axis, with one as near their middle as the ends allow."""
    start = max(0, min(middle - most // 2, length - most))
    return range(start, min(length, start + most))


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
