"""Which cells of an array a sum merges into which."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..._util.arrays import as_array
from ..._util.dtypes import Array
from ..._util.shapes import Dims, as_dims, reduced_shape, resolve_axes
from ...native import reduce_sum
from ..lettering import caption, write
from ..look import GREY, ORANGE, PALE_BLUE, WHITE, boxes, new_figure, number, panel
from ..shell import Explorer, slider, toggle

_MOST_SHEETS, _MOST_ROWS, _MOST_COLUMNS = 3, 4, 5


def _sheets(ax: Axes, name: str, values: Array, targets: Array, chosen: int) -> None:
    """An array as sheets of its last two axes. A cell's corner has the number of its result."""
    rows, columns = (1, 1, *values.shape)[-2:]
    shown = (slice(_MOST_SHEETS), slice(_MOST_ROWS), slice(_MOST_COLUMNS))
    cells, goes_to = (array.reshape(-1, rows, columns)[shown] for array in (values, targets))
    sheet, y, x = (index.ravel() for index in np.indices(cells.shape))
    pitch = cells.shape[2] + 0.8
    x = x + sheet * pitch
    ax.set(xlim=(0, 17), ylim=(_MOST_ROWS, -0.7))
    boxes(ax, x, y, 1, 1, [ORANGE if t == chosen else PALE_BLUE for t in goes_to.flat], WHITE, 2)
    write(
        ax,
        x + 0.5,
        y + 0.6,
        [number(value, 3) for value in cells.flat],
        9 if np.abs(cells).max() < 1000 and cells.dtype.kind == "i" else 7,
    )
    write(ax, x + 0.08, y + 0.22, [f"#{t}" for t in goes_to.flat], 6, "#444444", align="left")
    starts = (np.unravel_index(n, values.shape[:-2]) for n in range(len(cells)))
    names = [f"[{', '.join([*map(str, start), *':' * min(values.ndim, 2)])}]" for start in starts]
    write(ax, np.arange(len(cells)) * pitch, -0.35, names, 8, GREY, align="left")
    caption(ax, f"{name}, shape {values.shape}" + " (its first cells)" * (cells.size < values.size))


def explore_axes(x: Any = None, axes: Dims = 1, keep_dim: bool = False) -> Explorer:
    """Toggle the axes of `native.reduce_sum`, and follow one result back to its inputs."""
    array = np.arange(24).reshape(2, 3, 4) if x is None else as_array(x)
    if not array.size or not array.ndim or array.dtype.kind == "c":
        raise ValueError(
            f"x is {array.dtype}{list(array.shape)}; pass real numbers along at least one axis"
        )
    first = resolve_axes(as_dims(axes if array.ndim > 1 else 0), array.shape)
    figure = new_figure(4.1)
    above, below = (panel(figure, 0.3, top, 8.5, 1.7, bare=True) for top in (0.3, 2.35))

    def draw(keep_dim: bool, cell: int, **ticked: bool) -> str:
        axes = tuple(axis for axis in range(array.ndim) if ticked[f"axis{axis}"])
        result = reduce_sum(array, axes, keep_dim)
        controls["cell"].max = result.size - 1
        numbers, cell = np.arange(result.size), min(cell, result.size - 1)
        _sheets(
            above,
            "Input",
            array,
            np.broadcast_to(numbers.reshape(reduced_shape(array.shape, axes, True)), array.shape),
            cell,
        )
        _sheets(below, "Result", result, numbers, cell)
        count = math.prod(array.shape[axis] for axis in axes)
        return (
            f"reduce_sum(x, {list(axes)}, keep_dim={keep_dim}): {array.shape} -> {result.shape}. "
            f"Result #{cell} adds {count} of the cells, to {number(result.flat[cell], 6)}"
        )

    controls = {
        f"axis{axis}": toggle(f"axis {axis} (or {axis - array.ndim})", axis in first)
        for axis in range(array.ndim)
    }
    controls |= {"keep_dim": toggle("keep_dim", keep_dim), "cell": slider("result #", 0, 0, 0)}
    return Explorer(figure, draw, controls)
