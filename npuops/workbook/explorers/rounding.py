"""A value and its reciprocal on a dtype's number line."""

from __future__ import annotations

import math

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, DTypeLike

from ..._util.arrays import as_array
from ..._util.dtypes import DType, as_dtype, rounded
from ...chips import CHIPS
from ...ops.reciprocal import reciprocal
from ..look import BLUE, GREY, ORANGE, RED, new_plot, title
from ..shell import Explorer, dropdown, parse_numbers, slider, text_box

_MAX_EXPONENT = 200  # Within 1e±200, float64 can stand for the exact x and 1/x.


def _parse(text: str) -> float:
    values = parse_numbers(text, "a number, such as 3.3 or 1e-5")
    if len(values) != 1 or values[0].is_nan() or abs(values[0].adjusted()) > _MAX_EXPONENT:
        raise ValueError(f"type a number between 1e-{_MAX_EXPONENT} and 1e{_MAX_EXPONENT} in size")
    return float(values[0])


def _number(value: float, dtype: DType, more_digits: int = 0) -> str:
    """Format a value with enough digits to tell the dtype's numbers apart."""
    return f"{value:z.{(9 if dtype.itemsize == 4 else 5) + more_digits}g}"


def _neighbours(value: float, dtype: DType) -> list[float]:
    """Return the five finite numbers of a dtype that lie nearest to a value."""
    bits = np.dtype(f"i{dtype.itemsize}")  # Consecutive floats have consecutive bit patterns.
    infinity = int(rounded(np.inf, dtype).view(bits))
    steps = min(int(rounded(abs(value), dtype).view(bits)), infinity - 3) + np.arange(-2, 3)
    sizes = np.abs(steps).astype(bits).view(dtype).astype(float)
    return sorted(math.copysign(1, value) * np.copysign(sizes, steps))


def _describe_error(exact: float, stored: float) -> str:
    if stored == exact:
        return "exact"
    if math.isinf(stored):
        return "beyond the range"
    if stored == 0:
        return "all of it is lost"
    return f"off by {abs(stored / exact - 1):.1e} of its size"


def _number_line(ax: Axes, marks: list[tuple[str, float, str]], dtype: DType) -> None:
    """Plot each (name, value, colour) on its own row, with a tick at each nearby float."""
    ticks = _neighbours(marks[-1][1], dtype)
    gap = (ticks[-1] - ticks[0]) / (len(ticks) - 1)
    low, high = ticks[0] - 0.8 * gap, ticks[-1] + 0.8 * gap
    for row, (_, value, color) in enumerate(marks):
        marker = ">" if value > high else "<" if value < low else "o"
        ax.plot(np.clip(value, low, high), row, marker, color=color, markersize=8, clip_on=False)
    labels = ["" if i % 2 else _number(tick, dtype) for i, tick in enumerate(ticks)]
    names = [f"{name}\n{_number(value, dtype, 1)}" for name, value, _ in marks]
    ax.set_xticks(ticks, labels)
    ax.set_yticks(range(len(marks)), names)
    ax.set(xlim=(low, high), ylim=(len(marks) - 0.5, -0.5))


def explore_rounding(value: ArrayLike = 3.3, dtype: DTypeLike = "float16") -> Explorer:
    """See how x and 1/x are rounded. Both errors are counted from the x that you type.

    Parameters
    ----------
    value : float or array_like
        Of an array, the value nearest to zero is shown.
    dtype : {"float16", "bfloat16", "float32"}

    Returns
    -------
    Explorer

    Examples
    --------
    >>> from npuops import workbook
    >>> workbook.explore_rounding(1e-9)
    In float16, x is 0 (all of it is lost), and 1/x is inf (beyond the range)
    """
    values = as_array(value).astype(float).ravel()
    figure, axes = new_plot(
        3.6, "x;r", left=0.22, right=0.96, top=0.91, bottom=0.08, hspace=0.6, height_ratios=(2, 3)
    )
    upper, lower = axes.values()
    for ax in (upper, lower):
        ax.grid(axis="x", color=GREY)
        ax.spines["left"].set_visible(False)
        ax.tick_params(axis="y", length=0, pad=8)

    def draw(value: str, power: int, dtype: str, chip: str) -> str:
        typed = _parse(value) * 2.0**power
        x = rounded(typed, as_dtype(dtype))
        result = float(reciprocal(x, chip=None if chip == "none" else chip))
        of_typed, of_stored = reciprocal(np.array([typed, float(x)])).tolist()
        first, second = _describe_error(typed, float(x)), _describe_error(of_typed, result)
        if result != float(reciprocal(x)):
            second = "saturated"
        _number_line(upper, [("typed x", typed, RED), ("stored x", float(x), BLUE)], x.dtype)
        exact = [("1 / typed x", of_typed, RED), ("1 / stored x", of_stored, ORANGE)]
        _number_line(lower, [*exact, ("stored 1/x", result, BLUE)], x.dtype)
        title(upper, f"x in {dtype}: {first}")
        title(lower, f"1/x in {dtype}: {second}")
        return (
            f"In {dtype}, x is {_number(float(x), x.dtype)} ({first}), and "
            f"1/x is {_number(result, x.dtype)} ({second})"
        )

    controls = {
        "value": text_box("x", repr(float(values[np.nanargmin(np.abs(values))])), "10em"),
        "power": slider("times 2 to the power", 0, -30, 30),
        "dtype": dropdown("dtype", ("float16", "bfloat16", "float32"), as_dtype(dtype).name),
        "chip": dropdown("chip", ["none", *(chip.name for chip in CHIPS)], "none"),
    }
    return Explorer(figure, draw, controls)
