"""A result's errors against a golden value, and the three standards' verdicts."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..._util.arrays import as_array
from ..._util.dtypes import Array, as_dtype, rounded
from ..._util.report import Block
from ..._util.shapes import as_choice
from ...comparison import STANDARDS, Comparison, compare
from ..lettering import caption, write
from ..look import BLUE, GREY, ORANGE, RED, binned, boxes, new_figure, panel, picture, shades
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
    figure = new_figure(3.5)
    histogram, field = panel(figure, 0.75, 0.65, 4.2, 2.3), panel(figure, 5.65, 0.65, 2.55, 2.3)
    bar, verdicts = (
        panel(figure, 8.28, 0.65, 0.1, 2.3, bare=True),
        panel(figure, 0.75, 0.05, 8, 0.25, bare=True),
    )
    histogram.set(xlim=(_LOWEST, _HIGHEST), xticks=range(_LOWEST, _HIGHEST + 1, 2))
    histogram.set_xticklabels(["≤1e-9", "1e-7", "1e-5", "1e-3", "0.1", "≥10"])
    histogram.locator_params(axis="y", nbins=4)
    field.locator_params(nbins=3, integer=True)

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
        histogram.set_ylim(0, 1.2 * counts.max())
        boxes(histogram, edges[:-1], 0, 0.18, counts, BLUE)
        for height, (name, limit) in zip((0.97, 0.9), report.limits.items(), strict=False):
            histogram.axvline(
                np.log10(limit), ymax=height + 0.03, color=RED, linestyle="--", linewidth=1.1
            )
            write(
                histogram,
                np.log10(limit),
                height,
                name,
                8,
                RED,
                align="right",
                within="x",
                shift=(-3, 0),
            )
        caption(histogram, heading, f"relative error, as {standard} defines it", "elements", 40)

        table = np.nan_to_num(report.errors, nan=np.inf).reshape(-1, (1, *report.errors.shape)[-1])
        worst = binned(binned(table, np.maximum, 60)[1].T, np.maximum, 60)[1].T
        extent = -0.5, table.shape[1] - 0.5, -0.5, len(table) - 0.5
        field.set(xlim=extent[:2], ylim=extent[:1:-1])
        high = np.ceil(_exponents(worst).max())  # Three powers of ten, up to the worst error.
        picture(field, shades(1 + (_exponents(worst) - high) / 3 - (worst == 0), "cividis"), extent)
        caption(field, "Where the errors are", "last axis", "other axes", 32)
        picture(bar, shades(np.linspace(0, 1, 64)[:, None], "cividis"), (0, 1, 0, 1))
        write(
            bar,
            1,
            [0.02, 0.98],
            [f"≤1e{high - 3:.0f}", f"1e{high:.0f}"],
            8,
            GREY,
            align="left",
            shift=(3, 0),
        )
        words = [f"{name}: {r.verdict}" for name, r in reports.items()]
        inks = [{"pass": BLUE, "warning": ORANGE}.get(r.verdict, RED) for r in reports.values()]
        write(verdicts, [0, 0.22, 0.48], 0.5, words, 11, inks, align="left", bold=True)
        return [", ".join(words), *report.mismatches, report.reason]

    return Explorer(figure, draw, controls | {"standard": choice("standard", STANDARDS, standard)})


def explore_errors(actual: Any, expected: Any, standard: str = "cann") -> Explorer:
    """The error map and histogram of your own result against its golden values."""
    pair = as_array(actual), as_array(expected)
    return _explorer(
        lambda: pair,
        {},
        f"Errors of {pair[0].size:,} {pair[0].dtype} results",
        as_choice(standard, "standard", STANDARDS),
    )


def explore_precision(x: Any = None) -> Explorer:
    """Simulate sums along the last axis of `x`, by dtype, length and accumulator."""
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
    return _explorer(arrays, controls, "Errors of simulated sums")
