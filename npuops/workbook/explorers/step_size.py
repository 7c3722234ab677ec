"""The error of a finite difference, against the size of its step."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import as_array
from ..._util.dtypes import Array
from ..look import BLUE, GREEN, ORANGE, RED, new_plot
from ..shell import Explorer, checkbox, dropdown, option_slider, slider

_STEPS = np.array([float(f"1e{power}") for power in range(-12, 1)])
_SAFE_STEP = 1e-2  # Here float64 hardly rounds, so truncation can be measured alone.


def explore_step_size(
    function: Callable[[Array], ArrayLike], x: ArrayLike, gradient: ArrayLike
) -> Explorer:
    """See how the step of a finite difference trades truncation against rounding.

    Parameters
    ----------
    function : callable
        Takes an array like `x`, in the chosen dtype, and returns one number.
    x, gradient : array_like
        A point, and the gradient there that is to be checked. They have one shape.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> from npuops import workbook
    >>> workbook.explore_step_size(lambda x: 1 / x[0], [2.0], [-0.25])
    With a step of 1e-01 the error is 6e-04, mostly from truncation
    """
    point, claimed = as_array(x).astype(float), as_array(gradient)
    if point.shape != claimed.shape or not point.size:
        raise ValueError(f"x is {point.shape} and gradient is {claimed.shape}; pass one shape")
    figure, axes = new_plot(3.4, "e", left=0.12, right=0.97, top=0.88, bottom=0.15)
    ax = axes["e"]
    ax.set(xscale="log", yscale="log", xlabel="step", ylabel="error of the slope")
    ax.set_ylim(1e-13, 10 * np.abs(claimed[np.isfinite(claimed)]).max(initial=1))

    @np.errstate(all="ignore")
    def draw(step: float, dtype: str, central: bool, element: int) -> str:
        def value(nudge: float, dtype: str) -> float:
            nudged = point.copy()
            nudged.flat[element] += nudge
            return np.asarray(function(nudged.astype(dtype)), dtype).item()

        def slope(step: float, dtype: str = "float64") -> float:
            back = -step if central else 0
            return (value(step, dtype) - value(back, dtype)) / (step - back)

        order = 2 if central else 1  # Truncation grows as step**order, which two steps determine.
        at_safe_step = abs(slope(2 * _SAFE_STEP) - slope(_SAFE_STEP)) / (2**order - 1)
        truncation = at_safe_step * (_STEPS / _SAFE_STEP) ** order
        # The result is rounded, and so is the nudged element, which the slope passes on.
        size = abs(value(0, "float64")) + abs(point.flat[element] * claimed.flat[element])
        rounding = np.finfo(dtype).eps * size / (2 * order * _STEPS)
        errors = np.abs([slope(each, dtype) - claimed.flat[element] for each in _STEPS])
        at = _STEPS.searchsorted(step)
        ax.plot(_STEPS, errors, ".-", color=BLUE, label="measured")
        ax.plot(_STEPS, truncation, "--", color=GREEN, label="truncation, estimated")
        ax.plot(_STEPS, rounding, ":", color=ORANGE, label="rounding, estimated")
        ax.axvline(step, color=RED)
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize=9, frameon=False)
        larger = "truncation" if truncation[at] > rounding[at] else "rounding"
        is_explained = errors[at] <= 10 * (truncation[at] + rounding[at])
        cause = f"mostly from {larger}" if is_explained else "more than either estimate explains"
        return f"With a step of {step:.0e} the error is {errors[at]:.0e}, {cause}"

    controls = {
        "step": option_slider("step", {f"{step:.0e}": step for step in _STEPS}, 0.1),
        "dtype": dropdown("dtype", ("float16", "float32", "float64"), "float32"),
        "central": checkbox("central difference", True),
        "element": slider("element", 0, 0, point.size - 1),
    }
    return Explorer(figure, draw, controls)
