"""Where a result's errors are, and how they stand to the limit."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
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
from ..shell import Explorer, dropdown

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
_MAX_CELLS = 64  # Along each side. A cell shows its worst element, so that none can hide.
_MAX_RINGS = 3
_MAX_LISTED = 4
_VERDICT_INKS = {"pass": BLUE, "warning": ORANGE, "fail": RED}


def _draw_counts(ax: Axes, bands: Array) -> None:
    """Draw the number of elements in each band. The bars are the map's legend too."""
    counts = np.bincount(bands.ravel(), minlength=len(_BANDS))
    bars = ax.barh(range(len(_BANDS)), np.log10(3 * counts + 1), color=list(_BANDS.values()))
    ax.bar_label(bars, [f"{count:,}" if count else "" for count in counts], padding=3, fontsize=9)
    ax.axhline(_WITHIN_LIMIT - 0.5, color=INK, linestyle="--", linewidth=1)
    ax.set_xlim(0, 1.7 * np.log10(3 * bands.size + 1))


def _long_axes(array: Array) -> list[int]:
    return [axis for axis, length in enumerate(array.shape) if length > 1]


def _failing_indices(ratios: Array) -> dict[int, Array]:
    """For each axis, find the indices at which some element is beyond its limit."""
    others = {axis: tuple(set(range(ratios.ndim)) - {axis}) for axis in _long_axes(ratios)}
    return {axis: np.flatnonzero((ratios > 1).any(others[axis])) for axis in others}


def _where(ratios: Array) -> list[str]:
    """Say along which axes the errors keep to a few indices."""
    places = []
    for axis, found in _failing_indices(ratios).items():
        if 0 < len(found) <= _MAX_LISTED and len(found) < ratios.shape[axis]:
            places.append(f"along axis {axis} only at {', '.join(map(str, found))}")
        elif 0 < len(found) < ratios.shape[axis]:
            count = f"{len(found):,} of {ratios.shape[axis]:,} indices"
            places.append(f"along axis {axis} at {count}, from {found[0]} to {found[-1]}")
    return [f"The errors lie {'; '.join(places)}."] if places else []


def _telling_axes(ratios: Array) -> Shape:
    """Choose the two axes along which the errors are least spread. Of equal ones, the later."""
    found = _failing_indices(ratios)
    ranked = sorted(found, key=lambda axis: (len(found[axis]) / ratios.shape[axis], -axis))
    return tuple(sorted(ranked[:2]))


def _draw_map(ax: Axes, bands: Array, report: Comparison, shown: Shape) -> None:
    """Draw the worst element along all but two axes. One long axis is folded like a text."""
    if len(shown) == 2:
        table = bands.max(tuple(axis for axis in range(bands.ndim) if axis not in shown))
        hidden = ", ".join(str(axis) for axis in _long_axes(bands) if axis not in shown)
        across = f"axis {shown[1]}" + (f" (the worst along {hidden})" if hidden else "")
        ax.set(xlabel=across, ylabel=f"axis {shown[0]}")
        step = 1
    else:
        step = min(bands.size, max(_MAX_CELLS, 2 ** math.ceil(math.log2(bands.size) / 2)))
        table = np.pad(bands.ravel(), (0, -bands.size % step)).reshape(-1, step)
        ax.set(xlabel="offset in the row", ylabel="start of the row")
    ax.yaxis.set_major_formatter(FuncFormatter(lambda row, _: f"{int(row) * step}"))
    row_edges, cells = binned(table, np.maximum, _MAX_CELLS)
    column_edges, cells = binned(cells.T, np.maximum, _MAX_CELLS)
    colors = ListedColormap(list(_BANDS.values()))
    ax.pcolorfast(column_edges - 0.5, row_edges - 0.5, cells.T, cmap=colors, vmin=0, vmax=colors.N)
    height, width = table.shape
    ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    for rank, element in enumerate(e for e in report.worst[:_MAX_RINGS] if e.ratio > 1):
        at = element.at
        row, column = (at[axis] for axis in shown) if len(shown) == 2 else divmod(sum(at), width)
        ax.plot(column, row, "o", markersize=12, fillstyle="none", color=INK, clip_on=False)
        if rank == 0 and at:
            inwards = -12 if column > width / 2 else 12, 12 if row > height / 2 else -12
            ax.annotate(
                str(list(at)),
                (column, row),
                inwards,
                textcoords="offset points",
                ha="left" if inwards[0] > 0 else "right",
                va="center",
                fontsize=9,
                bbox={"boxstyle": "round,pad=0.2", "facecolor": WHITE, "linewidth": 0},
            )


def error_explorer(
    reports_for: Callable[..., Mapping[str, Comparison]], controls: dict[str, Any], outputs: int = 1
) -> Explorer:
    """Draw each output of the report that the control `standard` picks, under every verdict."""
    height = 0.6 + 2.7 * outputs
    margins = {"left": 0.13, "right": 0.97, "top": 1 - 0.66 / height, "bottom": 0.5 / height}
    mosaic = [[f"counts {index}", f"map {index}"] for index in range(outputs)]
    figure, panels = new_plot(
        height, mosaic, width_ratios=(1, 2), wspace=0.5, hspace=0.45, **margins
    )
    rows = [(panels[counts], panels[field]) for counts, field in mosaic]
    for counts, field in rows:
        counts.set(xticks=[], xlabel="elements (log scale)", ylim=(-0.6, len(_BANDS) - 0.4))
        counts.set_yticks(range(len(_BANDS)), list(_BANDS))
        field.locator_params(nbins=4, integer=True, min_n_ticks=1, steps=[1, 2, 4, 8, 10])
        title(counts, "Error / limit")

    def draw(standard: str | None = None, axes: Shape = (), **values: Any) -> list[Block]:
        reports = reports_for(**values)
        report = reports[standard or next(iter(reports))]
        parts = report.parts or (report,)
        if not any(part.ratios.size for part in parts):
            why = " ".join(report.mismatches) or "the arrays are empty"
            raise ValueError(f"there is nothing to draw: {why}")
        words = [f"{name}: {each.verdict}" for name, each in reports.items()]
        blocks: list[Block] = [", ".join(words)]
        for index, (part, (counts, field)) in enumerate(zip(parts, rows, strict=True)):
            name = f"Output {index}: {part.verdict}" if report.parts else "Where the errors are"
            title(field, f"{name}, by {report.standard}")
            blocks += [*[name] * bool(report.parts), *_where(part.ratios), *part.details()]
            if part.ratios.size:
                bands = np.asarray(np.searchsorted(_EDGES, part.ratios), np.uint8)
                has_axes = axes and set(axes) <= set(_long_axes(bands))
                _draw_counts(counts, bands)
                _draw_map(field, bands, part, axes if has_axes else _telling_axes(part.ratios))
        for x, word, each in zip((0.03, 0.24, 0.48, 0.75), words, reports.values(), strict=False):
            ink, y = _VERDICT_INKS[each.verdict], 1 - 0.23 / height
            rows[0][0].text(x, y, word, color=ink, weight="bold", transform=figure.transFigure)
        return blocks

    return Explorer(figure, draw, controls)


def by_each_standard(
    actual: Any, expected: Any, chip: str | Chip | None = None
) -> dict[str, Comparison]:
    """Compare a result by every standard."""
    return {name: compare(actual, expected, name, chip=chip) for name in STANDARDS}


def explore_errors(
    actual: ArrayLike | Sequence[ArrayLike] | Comparison,
    expected: ArrayLike | Sequence[ArrayLike] | None = None,
    standard: str = "cann",
    *,
    chip: str | Chip | None = None,
) -> Explorer:
    """Draw the error map of a result: blue within the limit, red beyond it, purple for NaN and inf.

    Each output gets a map. It shows the two axes along which the errors are least spread, or the
    two that the control `axes` picks.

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
    controls = {}
    if isinstance(actual, Comparison):
        reports = {actual.standard: actual}
    elif expected is None:
        raise TypeError("expected is missing; pass the golden values, or a Comparison alone")
    else:
        controls["standard"] = dropdown(
            "standard", STANDARDS, as_choice(standard, "standard", STANDARDS)
        )
        reports = by_each_standard(actual, expected, chip)
    first = next(iter(reports.values()))
    parts = first.parts or (first,)
    largest = max(parts, key=lambda part: part.ratios.size)
    pairs = list(combinations(_long_axes(largest.ratios), 2))
    if len(pairs) > 1:
        names = [("the most telling", ()), *((f"{a} and {b}", (a, b)) for a, b in pairs)]
        controls["axes"] = dropdown("axes", dict(names), ())
    return error_explorer(lambda: reports, controls, len(parts))
