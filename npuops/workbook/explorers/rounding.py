"""A value and its reciprocal on a dtype's number line."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..._util.arrays import as_array
from ..._util.dtypes import DType, as_dtype, rounded
from ...chips import CHIPS
from ...ops.reciprocal import reciprocal
from ..lettering import write
from ..look import BLUE, GREY, RED, new_figure, number, panel
from ..shell import Explorer, choice, entry, slider


def _neighbours(value: float, dtype: DType) -> list[float]:
    """The seven finite numbers of a dtype that lie nearest to a value."""
    bits = np.dtype(f"i{dtype.itemsize}")
    infinite = int(rounded(np.inf, dtype).view(bits))
    middle = min(int(rounded(abs(value), dtype).view(bits)), infinite - 4)
    steps = np.arange(middle - 3, middle + 4)
    return sorted(
        (
            math.copysign(1, value)
            * np.sign(steps)
            * np.abs(steps).astype(bits).view(dtype).astype(float)
        ).tolist()
    )


def _line(ax: Axes, name: str, exact: float, stored: float, dtype: DType) -> str:
    ticks = _neighbours(exact, dtype)
    gap = (ticks[-1] - ticks[0]) / 6
    low, high = ticks[0] - gap, ticks[-1] + gap
    ax.set(xlim=(0, 1), ylim=(-1, 1))
    places = (np.clip([exact, stored, *ticks], low, high) - low) / (high - low)
    ax.axhline(0, color=GREY, linewidth=1)
    ax.plot(places[2:], np.zeros(7), "|", color=GREY, markersize=12)
    digits = 9 if dtype.itemsize == 4 else 5
    write(ax, places[2:], -0.3, [number(tick, digits) for tick in ticks], 7 if digits == 9 else 8.5)
    arrow = ">" if exact > high else "<" if exact < low else "v"
    ax.plot(places[0], 0.22, arrow, color=RED, markersize=8, clip_on=False)
    ax.plot(places[1], 0, "o", color=BLUE, markersize=9, clip_on=False)
    side = "right" if places[0] > 0.85 else "left" if places[0] < 0.15 else "center"
    write(ax, places[0], 0.52, f"exact {number(exact, digits + 1)}", 9, RED, align=side)
    write(ax, places[1], -0.62, f"stored {number(stored, digits)}", 9, BLUE, align=side)
    if math.isinf(stored) or abs(exact) > max(abs(low), abs(high)):
        outcome = "beyond the range" if math.isinf(stored) else "saturated"
    else:
        outcome = (
            "exact" if stored == exact else f"off by {abs(stored / exact - 1):.1e} of its size"
        )
    write(ax, 0, 0.92, f"{name} among the {dtype} numbers: {outcome}", 9.5, align="left", bold=True)
    return f"{name} is {number(stored, digits)} ({outcome})"


def explore_rounding(value: Any = 3.3, dtype: Any = "float16") -> Explorer:
    """See how x and 1/x are rounded. Of an array, the value nearest to zero is shown first."""
    values = as_array(value).astype(float).ravel()
    figure = new_figure(3.1)
    upper, lower = (panel(figure, 0.3, top, 8.4, 1.35, bare=True) for top in (0.12, 1.7))

    def draw(value: str, power: int, dtype: str, chip: str) -> str:
        try:
            exact = float(value) * 2.0**power
        except ValueError:
            exact = math.nan
        if math.isnan(exact):
            raise ValueError(f"{value!r} is not a number; type one such as 3.3 or 1e-5")
        x = rounded(exact, as_dtype(dtype))
        inverse, true_inverse = (
            float(reciprocal(x, chip=None if chip == "none" else chip)),
            float(reciprocal(x.astype(float))),
        )
        return (
            f"In {dtype}, {_line(upper, 'x', exact, float(x), x.dtype)}, and "
            f"{_line(lower, '1/x', true_inverse, inverse, x.dtype)}"
        )

    controls = {
        "value": entry("x", repr(float(values[np.nanargmin(np.abs(values))])), "10em"),
        "power": slider("times 2 to the power", 0, -30, 30),
        "dtype": choice("dtype", ("float16", "bfloat16", "float32"), as_dtype(dtype).name),
        "chip": choice("chip", ["none", *(chip.name for chip in CHIPS)], "none"),
    }
    return Explorer(figure, draw, controls)
