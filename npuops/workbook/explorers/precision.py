"""Simulated sums, under the standards' verdicts."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import as_array
from ..._util.dtypes import Array, as_dtype, rounded
from ...verification import STANDARDS, Comparison
from ..shell import Explorer, dropdown, option_slider
from .error_map import by_each_standard, error_explorer

_DTYPES = ("float16", "bfloat16", "float32")


def explore_precision(x: ArrayLike | None = None) -> Explorer:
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

    def reports(dtype: str, length: int, accumulator: str) -> dict[str, Comparison]:
        running = totals(dtype, dtype if accumulator == "own dtype" else "float64")
        at = ..., lengths.index(length)
        return by_each_standard(rounded(running[at], as_dtype(dtype)), totals(dtype, "float64")[at])

    controls = {
        "dtype": dropdown("dtype", _DTYPES, "float16"),
        "length": option_slider("values per sum", lengths, lengths[len(lengths) // 2]),
        "accumulator": dropdown("accumulator", ("wide", "own dtype"), "own dtype"),
        "standard": dropdown("standard", STANDARDS, "cann"),
    }
    return error_explorer(reports, controls)
