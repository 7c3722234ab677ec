"""The worst error of the kernels' own exp and log, against NumPy's in a wider type.

Usage: python tools/measure_elementary.py   (every float32, in about five minutes)
"""

from collections.abc import Callable
from functools import cache

import numba
import numpy as np

from npuops._util.dtypes import Array
from npuops.kernels._simd import LANES, elementary, lanewise, load, store

# Each function, its reference, and the inputs that it is meant for.
FUNCTIONS = {
    "exp": (np.exp, lambda x: x == x),
    "log": (np.log, lambda x: x == x),
    "fast_log1p": (np.log1p, lambda x: (x >= 1e-30) & (x <= 2)),
    "fast_exp": (np.exp, lambda x: (x >= -1) & (x <= 2)),
    "flushed_exp": (np.exp, lambda x: (x >= -1) & (x <= 2)),
}


@cache
def compiled(name: str) -> Callable[[Array, Array], None]:
    function = lanewise(getattr(elementary, name))

    @numba.njit
    def apply(x: Array, out: Array) -> None:
        for i in range(0, x.size, LANES):
            store(out, i, 1, x.size - i, function(load(x, i, 1, x.size - i)))

    return apply


def worst_ulps(name: str, x: Array) -> float:
    """The largest error in units of the last place. A wrong NaN or infinity counts as inf."""
    reference, meant = FUNCTIONS[name]
    with np.errstate(all="ignore"):
        x = x[meant(x)]
        ours = np.empty_like(x)
        compiled(name)(x, ours)
        exact = reference(x.astype(np.float64 if x.itemsize == 4 else np.longdouble))
        nearest = exact.astype(x.dtype)
        same = (ours == nearest) & np.isinf(ours) | np.isnan(ours) & np.isnan(nearest)
        errors = np.where(same, 0, np.abs(ours - exact) / np.spacing(np.abs(nearest)))
    return float(np.nan_to_num(errors, nan=np.inf).max(initial=0))


if __name__ == "__main__":
    for name in FUNCTIONS:
        chunks = (
            np.arange(start, start + 2**16, dtype=np.uint32) for start in range(0, 2**32, 2**16)
        )
        print(f"{name}: {max(worst_ulps(name, bits.view(np.float32)) for bits in chunks):.2f} ULP")
