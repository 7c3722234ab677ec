"""Where a result's errors are, and how they stand to the limit."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import FuncFormatter
from numpy.typing import ArrayLike

from ..._util.dtypes import Array
from ..._util.report import Block
from ..._util.shapes import Shape, as_choice
from ...chips import Chip
from ...verification import STANDARDS, Comparison, compare
from ..look import BLUE, INK, ORANGE, RED, WHITE, binned, new_plot, title
from ..shell import Explorer, choice

# An error over its limit falls into one of these bands. Blues pass, and reds do not.
_EDGES = (0, 0.01, 0.1, 1, 10, 100, np.finfo(float).max)
_BANDS = {
    "exact": "#F2F2F2",
    "up to 0.01": "#D3E8F5",
    "up to 0.1": "#A5CFEA",
    "up to 1": "#6BAED6",
    "up to 10": ORANGE,
    "up to 100": RED,
    "over 100": "#8C1C00",
    "NaN or inf": "#7B2FBE",
}
_WITHIN_LIMIT = _EDGES.index(1) + 1  # The number of bands that pass.
_MOST_CELLS = 64  # Along each side. A cell shows its worst element, so that none can hide.
_MOST_RINGS = 3
_VERDICT_INKS = {"pass": BLUE, "warning": ORANGE, "fail": RED}


def _draw_counts(ax: Axes, bands: Array) -> None:
    """The number of elements in each band. The bars are the map's legend too."""
    counts = np.bincount(bands.ravel(), minlength=len(_BANDS))
    bars = ax.barh(range(len(_BANDS)), np.log10(3 * counts + 1), color=list(_BANDS.values()))
    ax.bar_label(bars, [f"{count:,}" if count else "" for count in counts], padding=3, fontsize=9)
    ax.axhline(_WITHIN_LIMIT - 0.5, color=INK, linestyle="--", linewidth=1)
    ax.set_xlim(0, 1.7 * np.log10(3 * bands.size + 1))


def _as_table(values: Array) -> Array:
    """The last axis runs across, and all others down. One long axis is folded like a text."""
    values = values.squeeze()
    if values.ndim > 1:
        return values.reshape(-1, values.shape[-1])
    width = min(values.size, max(_MOST_CELLS, 2 ** math.ceil(math.log2(values.size) / 2)))
    return np.pad(values.ravel(), (0, -values.size % width)).reshape(-1, width)


def _label_axes(ax: Axes, shape: Shape, width: int) -> None:
    """Name each row by its real index."""
    long_axes = [axis for axis, length in enumerate(shape) if length > 1]

    def name(row: float, _: object) -> str:
        if not 0 <= row * width < math.prod(shape):
            return ""
        index = np.unravel_index(int(row) * width, shape)
        return ", ".join(str(index[axis]) for axis in long_axes[:-1] or long_axes)

    ax.yaxis.set_major_formatter(FuncFormatter(name))
    if len(long_axes) > 1:
        rows = ", ".join(map(str, long_axes[:-1]))
        word = "axes" if len(long_axes) > 2 else "axis"
        ax.set(xlabel=f"axis {long_axes[-1]}", ylabel=f"{word} {rows}")
    else:
        ax.set(xlabel="offset in the row", ylabel="index at which the row starts")


def _draw_map(ax: Axes, bands: Array, report: Comparison) -> None:
    table = _as_table(bands)
    row_edges, cells = binned(table, np.maximum, _MOST_CELLS)
    column_edges, cells = binned(cells.T, np.maximum, _MOST_CELLS)
    colors = ListedColormap(list(_BANDS.values()))
    ax.pcolorfast(column_edges - 0.5, row_edges - 0.5, cells.T, cmap=colors, vmin=0, vmax=colors.N)
    height, width = table.shape
    ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    _label_axes(ax, bands.shape, width)
    for rank, element in enumerate(e for e in report.worst[:_MOST_RINGS] if e.ratio > 1):
        row, column = divmod(int(np.ravel_multi_index(element.at, bands.shape)), width)
        ax.plot(column, row, "o", markersize=12, fillstyle="none", color=INK, clip_on=False)
        if rank == 0:
            inwards = -12 if column > width / 2 else 12, 12 if row > height / 2 else -12
            ax.annotate(
                str(list(element.at)),
                (column, row),
                inwards,
                textcoords="offset points",
                ha="left" if inwards[0] > 0 else "right",
                va="center",
                fontsize=9,
                bbox={"boxstyle": "round,pad=0.2", "facecolor": WHITE, "linewidth": 0},
            )


def error_explorer(
    reports_for: Callable[..., Mapping[str, Comparison]], controls: dict[str, Any]
) -> Explorer:
    """Draw the report that the control `standard` picks, or the only one, under every verdict."""
    margins = {"left": 0.13, "right": 0.97, "top": 0.8, "bottom": 0.15, "wspace": 0.5}
    figure, axes = new_plot(3.3, [["counts", "map"]], width_ratios=(1, 2), **margins)
    counts, field = axes.values()
    counts.set(xticks=[], xlabel="elements (log scale)", ylim=(-0.6, len(_BANDS) - 0.4))
    counts.set_yticks(range(len(_BANDS)), list(_BANDS))
    field.locator_params(nbins=4, integer=True, min_n_ticks=1, steps=[1, 2, 4, 8, 10])
    title(counts, "Error / limit")

    def draw(standard: str | None = None, **values: Any) -> list[Block]:
        reports = reports_for(**values)
        report = reports[standard or next(iter(reports))]
        if not report.ratios.size:
            why = " ".join(report.mismatches) or "the arrays are empty"
            raise ValueError(f"there is nothing to draw: {why}")
        bands = np.asarray(np.searchsorted(_EDGES, report.ratios), np.uint8)
        _draw_counts(counts, bands)
        _draw_map(field, bands, report)
        title(field, f"Where the errors are, by {report.standard}")
        words = [f"{name}: {each.verdict}" for name, each in reports.items()]
        for x, word, each in zip((0.03, 0.24, 0.48, 0.75), words, reports.values(), strict=False):
            ink = _VERDICT_INKS[each.verdict]
            counts.text(x, 0.93, word, color=ink, weight="bold", transform=figure.transFigure)
        return [", ".join(words), *report.details()]

    return Explorer(figure, draw, controls)


def by_each_standard(
    actual: Any, expected: Any, chip: str | Chip | None = None
) -> dict[str, Comparison]:
    """What every standard says."""
    return {name: compare(actual, expected, name, chip=chip) for name in STANDARDS}


def explore_errors(
    actual: ArrayLike | Sequence[ArrayLike] | Comparison,
    expected: ArrayLike | Sequence[ArrayLike] | None = None,
    standard: str = "cann",
    *,
    chip: str | Chip | None = None,
) -> Explorer:
    """The error map of a result: blue within the limit, red beyond it, purple for NaN and inf.

    Parameters
    ----------
    actual, expected : array_like
        As for `npuops.compare`. Or pass one `Comparison`, such as that of a failure in `verify`.
    standard : {"cann", "cann_9", "torch_npu", "msprobe"}
        Whose limit is shown first.
    chip : str or Chip, optional
        As for `npuops.compare`.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> from npuops import workbook
    >>> workbook.explore_errors([1.0, 2.5], [1.0, 2.0])
    cann: fail, cann_9: fail, torch_npu: fail, msprobe: fail
    """
    if isinstance(actual, Comparison):
        return error_explorer(lambda: {actual.standard: actual}, {})
    if expected is None:
        raise TypeError("expected is missing; pass the golden values, or a Comparison alone")
    control = choice("standard", STANDARDS, as_choice(standard, "standard", STANDARDS))
    reports = by_each_standard(actual, expected, chip)
    return error_explorer(lambda: reports, {"standard": control})
