"""The kernels' own exp and log, on a sample of what tools/measure_elementary.py covers in full."""

import numpy as np
import pytest

from measure_elementary import FUNCTIONS, worst_ulps


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_within_five_units_of_the_last_place(rng, name, dtype):
    any_bits = np.frombuffer(rng.bytes(2**21), dtype)
    usual = np.r_[
        rng.uniform(-750, 750, 10**5), rng.uniform(-2, 2, 10**5), 0, -0.0, 1, np.inf, -np.inf
    ]
    assert (
        worst_ulps(name, np.r_[any_bits, usual.astype(dtype), np.finfo(dtype).smallest_subnormal])
        < 5
    )
