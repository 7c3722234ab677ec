"""The colours, figures and number formats that the explorers and the debugger share."""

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
    """Make a figure without pyplot. Return it, and its axes as `subplot_mosaic` names them."""
    figure = Figure(figsize=(_PLOT_WIDTH, height), dpi=_PLOT_DPI)
    FigureCanvasAgg(figure)
    axes = figure.subplot_mosaic(mosaic, gridspec_kw=grid)
    for ax in axes.values():
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=9)
        ax.locator_params(nbins=4)
    return figure, axes


def title(ax: Axes, text: str) -> None:
    """Set a panel's title. A fixed `y` saves Matplotlib from placing it at every redraw."""
    ax.set_title(text, loc="left", y=1, fontsize=10, fontweight="bold")


def clear_artists(figure: Figure) -> None:
    """Remove what was drawn, and keep the axes, which are slow to make."""
    for ax in figure.axes:
        for artist in (*ax.collections, *ax.lines, *ax.patches, *ax.images, *ax.texts):
            artist.remove()
        ax.containers.clear()
        ax.set_prop_cycle(None)  # Or each redraw would take the next colour.
        ax.relim()


def png_of(figure: Figure) -> bytes:
    """Render a figure as a PNG, with the fastest compression."""
    canvas: Any = (
        figure.canvas if hasattr(figure.canvas, "buffer_rgba") else FigureCanvasAgg(figure)
    )
    canvas.draw()
    out = io.BytesIO()
    Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").save(
        out, "PNG", compress_level=1
    )
    return out.getvalue()


def binned(values: Array, reduce: np.ufunc, max_bins: int) -> tuple[Array, Array]:
    """Cut the first axis into bins. Return their edges, and the reduction of each bin."""
    edges = np.linspace(0, len(values), min(max_bins, len(values)) + 1).astype(int)
    return edges, reduce.reduceat(values, edges[:-1])


def window_around(middle: int, size: int, length: int) -> range:
    """Return up to `size` indices of an axis, centred on `middle` as far as its ends allow."""
    start = max(0, min(middle - size // 2, length - size))
    return range(start, min(length, start + size))


def format_numbers(values: Any, digits: int = 4) -> list[str]:
    """Format numbers briefly, adding digits until different values look different."""
    array = np.ravel(values)
    if array.dtype.kind in "biu":
        return [str(value) for value in array.tolist()]
    array = array.astype(arithmetic_dtype(array.dtype)) + 0.0  # No minus before a zero.
    for precision in range(digits, 18):
        texts = [_format_float(value, precision) for value in array]
        if len(set(texts)) == len(np.unique(array)):
            break
    return texts


def _format_float(value: Any, digits: int) -> str:
    """Format a float to `digits` digits. All digits before the point count as one."""
    if value == 0 or _PLAIN_RANGE[0] <= abs(value) < _PLAIN_RANGE[1]:
        is_large = bool(abs(value) >= 1)
        return np.format_float_positional(
            value, digits - 1 if is_large else digits, fractional=is_large, trim="-"
        )
    return np.format_float_scientific(value, digits - 1, trim="-").replace(".e", "e")


def display_tokens(vocabulary: Vocabulary, labels: Iterable[int]) -> list[str]:
    """Return the token of each label, with ε for the blank and ␣ for a space."""
    return [
        "ε" if label == vocabulary.blank else vocabulary.token(label).replace(" ", "␣") or "␣"
        for label in labels
    ]
