"""Which cells of an array a sum merges into which."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import as_array
from ..._util.dtypes import Array
from ..._util.shapes import Dims, as_dims, reduced_shape, resolve_axes
from ...native import reduce_sum
from ..grid import Cell, Grid, Sheet
from ..look import ORANGE, PALE_BLUE, format_numbers, window_around
from ..shell import Explorer, checkbox, slider

_MAX_CELLS, _MAX_SHEETS, _MAX_ROWS, _MAX_COLUMNS = 200, 8, 10, 16


def _grid(name: str, values: Array, targets: Array, chosen: int) -> Grid:
    """Show an array as tables of its last two axes. `targets` has each cell's result index."""
    title, rank = f"{name}, shape {values.shape}", values.ndim
    values, targets = np.atleast_2d(values, targets)
    *stack, height, width = values.shape
    sheet, y, x = np.unravel_index(np.argmax(targets == chosen), (math.prod(stack), height, width))
    rows = window_around(int(y), _MAX_ROWS, height)
    columns = window_around(int(x), _MAX_COLUMNS, width)
    room = min(_MAX_SHEETS, _MAX_CELLS // (len(rows) * len(columns)))
    starts = [np.unravel_index(n, stack) for n in window_around(int(sheet), room, math.prod(stack))]
    shown = np.array([values[start][np.ix_(rows, columns)] for start in starts])
    texts = np.reshape(format_numbers(shown, 3), shown.shape)

    def cell(text: str, target: int) -> Cell:
        fill = ORANGE if target == chosen else PALE_BLUE
        return Cell(text, fill, note=f"#{target}", picks={"cell": target})

    sheets = []
    for start, lines in zip(starts, texts, strict=True):
        cells = {
            str(row) if rank > 1 else "": [*map(cell, line, targets[start][row, columns].tolist())]
            for row, line in zip(rows, lines, strict=True)
        }
        corner = f"[{', '.join(map(str, start))}]" if start else ""
        sheets.append(Sheet(corner, [*map(str, columns)] if rank else [], cells))
    if shown.size < values.size:
        title += f": {shown.size} of its {values.size:,} cells"
    return Grid(title, sheets)


def explore_axes(x: ArrayLike | None = None, axes: Dims = 1, keep_dim: bool = False) -> Explorer:
    """Toggle the axes of `native.reduce_sum`, and click a cell to see what is added to what.

    Parameters
    ----------
    x : array_like, optional
        By default, the numbers from 0 in the shape (2, 3, 4).
    axes : int or sequence of int
        The axes that are ticked at first.
    keep_dim : bool

    Returns
    -------
    Explorer

    Examples
    --------
    >>> from npuops import workbook
    >>> workbook.explore_axes([[1, 2], [3, 4]]).set(cell=1)
    reduce_sum(x, [1], keep_dim=False): (2, 2) -> (2,). Result #1 adds 2 of the cells, to 7
    """
    array = np.arange(24).reshape(2, 3, 4) if x is None else as_array(x)
    if not array.size or not array.ndim or array.dtype.kind == "c":
        raise ValueError(
            f"x is {array.dtype}{list(array.shape)}; pass real numbers along at least one axis"
        )
    first = resolve_axes(as_dims(axes if array.ndim > 1 else 0), array.shape)

    def draw(keep_dim: bool, cell: int, **ticked: bool) -> list[str | Grid]:
        axes = tuple(axis for axis in range(array.ndim) if ticked[f"axis{axis}"])
        result = reduce_sum(array, axes, keep_dim)
        controls["cell"].max = result.size - 1
        cell = min(cell, result.size - 1)
        targets = np.arange(result.size).reshape(reduced_shape(array.shape, axes, True))
        count = math.prod(array.shape[axis] for axis in axes)
        (total,) = format_numbers(result.flat[cell])
        return [
            f"reduce_sum(x, {list(axes)}, keep_dim={keep_dim}): {array.shape} -> {result.shape}. "
            f"Result #{cell} adds {count:,} of the cells, to {total}",
            _grid("Input", array, np.broadcast_to(targets, array.shape), cell),
            _grid("Result", result, targets.reshape(result.shape), cell),
        ]

    controls = {
        f"axis{axis}": checkbox(f"axis {axis} (or {axis - array.ndim})", axis in first)
        for axis in range(array.ndim)
    }
    controls |= {"keep_dim": checkbox("keep_dim", keep_dim), "cell": slider("result #", 0, 0, 0)}
    return Explorer(None, draw, controls)
