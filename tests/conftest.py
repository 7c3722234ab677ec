import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

# No deadline: the first example of each dtype waits for the compiler.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def torch():
    """Optional for users, and required in CI."""
    if os.environ.get("NPUOPS_REQUIRE_ALL"):
        import torch

        return torch
    return pytest.importorskip("torch", reason="parity tests need the peers extra")
