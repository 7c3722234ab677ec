"""A result's errors against a golden value, and the three standards' verdicts."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from ..._util.arrays import as_array
from ..._util.dtypes import Array, as_dtype, rounded
from ..._util.report import Block
from ..._util.shapes import as_choice
from ...verification import STANDARDS, Comparison, compare
from ..look import BLUE, ORANGE, RED, binned, new_plot, title
from ..shell import Explorer, choice, ladder

_LOWEST, _HIGHEST = -9, 1  # The powers of ten that the pictures span.
_DTYPES = ("float16", "bfloat16", "float32")


def _exponents(errors: Array) -> Array:
    return np.log10(np.nan_to_num(errors, nan=np.inf).clip(10.0**_LOWEST, 10.0**_HIGHEST))


def _explorer(
    arrays: Callable[..., tuple[Array, Array]],
    controls: dict[str, Any],
    heading: str,
    standard: str = "cann",
) -> Explorer:
    figure, axes = new_plot(
        3.3, [["histogram", "field"]], left=0.11, right=0.87, top=0.8, bottom=0.15, wspace=0.35
    )
    histogram, field = axes.values()
    histogram.set(xlim=(_LOWEST, _HIGHEST), ylabel="elements")
    histogram.set_xticks([_LOWEST, -6, -3, _HIGHEST], ["≤1e-9", "1e-6", "1e-3", "≥10"])
    field.set(xlabel="last axis", ylabel="other axes")
    field.locator_params(nbins=3, integer=True, min_n_ticks=1)
    title(histogram, heading)
    title(field, "Where the errors are")
    # The colours span three powers of ten, up to the worst error.
    colors = ScalarMappable(Normalize(-3, 0), "cividis")
    scale = figure.colorbar(colors, cax=field.inset_axes((1.04, 0, 0.05, 1)))

    def draw(standard: str, **values: Any) -> list[Block]:
        reports: dict[str, Comparison] = {
            name: compare(*arrays(**values), name) for name in STANDARDS
        }
        report = reports[standard]
        if not report.errors.size:
            raise ValueError(
                f"there is nothing to draw: {' '.join(report.mismatches) or 'the arrays are empty'}"
            )
        counts, edges = np.histogram(_exponents(report.errors), 50, (_LOWEST, _HIGHEST))
        histogram.stairs(counts, edges, fill=True, color=BLUE)
        for style, (name, limit) in zip(("--", ":"), report.limits.items(), strict=False):
            histogram.axvline(np.log10(limit), color=RED, linestyle=style, label=name)
        if report.limits:  # Whole numbers have none.
            histogram.legend(loc="upper left", fontsize=9, framealpha=1)
        histogram.set(ylim=(0, 1.4 * counts.max()), xlabel=f"relative error, by {standard}")

        table = np.nan_to_num(report.errors, nan=np.inf).reshape(-1, (1, *report.errors.shape)[-1])
        worst = binned(binned(table, np.maximum, 60)[1].T, np.maximum, 60)[1].T
        high = int(np.ceil(_exponents(worst).max()))
        field.imshow(
            _exponents(worst) - high - 3 * (worst == 0),
            cmap=scale.cmap,
            norm=scale.norm,
            extent=(-0.5, table.shape[1] - 0.5, len(table) - 0.5, -0.5),
            aspect="auto",
            interpolation="nearest",
        )
        scale.set_ticks([-3, 0], labels=[f"≤1e{high - 3}", f"1e{high}"], fontsize=9)
        words = [f"{name}: {r.verdict}" for name, r in reports.items()]
        inks = [{"pass": BLUE, "warning": ORANGE}.get(r.verdict, RED) for r in reports.values()]
        for x, word, ink in zip((0.03, 0.24, 0.48, 0.75), words, inks, strict=True):
            histogram.text(x, 0.93, word, color=ink, weight="bold", transform=figure.transFigure)
        return [", ".join(words), *report.mismatches, report.reason]

    return Explorer(figure, draw, controls | {"standard": choice("standard", STANDARDS, standard)})


def explore_errors(actual: Any, expected: Any, standard: str = "cann") -> Explorer:
    """The error map and histogram of your own result against its golden values.

    Parameters
    ----------
    actual, expected : array_like
        As for `npuops.compare`.
    standard : {"cann", "torch_npu", "msprobe"}
        Whose errors and limits are shown first.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> from npuops import workbook
    >>> workbook.explore_errors([1.0, 2.5], [1.0, 2.0])
    cann: fail, cann_9: fail, torch_npu: fail, msprobe: fail
    """
    pair = as_array(actual), as_array(expected)
    return _explorer(
        lambda: pair,
        {},
        f"{pair[0].size:,} {pair[0].dtype} results",
        as_choice(standard, "standard", STANDARDS),
    )


def explore_precision(x: Any = None) -> Explorer:
    """Simulate sums by dtype, length and accumulator, and see their errors.

    Parameters
    ----------
    x : array_like, optional
        The terms, along the last axis. By default they are random, from 0 to 1.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> from npuops import workbook
    >>> workbook.explore_precision().set(accumulator="wide")
    cann: pass, cann_9: pass, torch_npu: pass, msprobe: pass
    """
    data = (
        np.random.default_rng(0).random((16, 16, 2048)) if x is None else np.atleast_2d(as_array(x))
    )
    lengths = [*(4**n for n in range(1, 16) if 4**n < data.shape[-1]), data.shape[-1]]

    @cache
    def totals(dtype: str, accumulator: str) -> Array:
        values = rounded(data, as_dtype(dtype))
        with np.errstate(over="ignore"):
            return values.cumsum(-1, as_dtype(accumulator))[..., np.array(lengths) - 1]

    def arrays(dtype: str, length: int, accumulator: str) -> tuple[Array, Array]:
        actual = rounded(
            totals(dtype, dtype if accumulator == "own dtype" else "float64"), as_dtype(dtype)
        )
        return actual[..., lengths.index(length)], totals(dtype, "float64")[
            ..., lengths.index(length)
        ]

    controls = {
        "dtype": choice("dtype", _DTYPES, "float16"),
        "length": ladder("values per sum", lengths, lengths[len(lengths) // 2]),
        "accumulator": choice("accumulator", ("wide", "own dtype"), "own dtype"),
    }
    return _explorer(arrays, controls, "Simulated sums")
