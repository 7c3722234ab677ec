"""Inputs and tolerances that several test files share."""

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

from oracle import log_softmax

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FLOATS = ["float16", "bfloat16", "float32", "float64"]
EXACT = ["int8", "uint8", "int16", "int32", "int64", "bool"]
COMPLEX = ["complex64", "complex128"]
DTYPES = FLOATS + EXACT + COMPLEX

_TOLERANCE = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-5, "complex64": 1e-5}


def assert_close(actual, expected, scale=1.0):
    """Equal to within the rounding of actual's dtype, for intermediate values up to `scale`."""
    assert actual.shape == np.shape(expected)
    if actual.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
        return
    tolerance = _TOLERANCE.get(actual.dtype.name, 1e-13)
    wide = complex if actual.dtype.kind == "c" else float
    with np.errstate(over="ignore"):
        expected = np.asarray(expected).astype(actual.dtype).astype(wide)
    np.testing.assert_allclose(
        actual.astype(wide), expected, tolerance, min(tolerance, 1e-6) * scale
    )


def random_array(rng, shape, dtype):
    if dtype in EXACT:
        return np.asarray(rng.integers(-100, 100, shape) * rng.integers(0, 2, shape)).astype(dtype)
    values = 3 * rng.standard_normal(shape)
    return np.asarray(
        values + 1j * rng.standard_normal(shape) if dtype in COMPLEX else values
    ).astype(dtype)


@st.composite
def views(draw, dtype, shape=None):
    """Arrays in any layout, with lengths on either side of a vector, a tile and a task."""
    if shape is None:
        lengths = st.sampled_from([1, 1, 2, 3, 5, 7, 16, 17, 33, 100, 700, 2049, 5003, 70_001])
        shape = draw(st.lists(lengths, max_size=4).filter(lambda s: np.prod(s) < 500_000))
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, 1, -1, 2, 0])) for _ in shape]
    stored = [n * abs(step) or 1 for n, step in zip(shape, steps, strict=True)]
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    base = random_array(rng, [stored[i] for i in order], dtype).transpose(
        np.argsort(order).astype(int)
    )
    return np.broadcast_to(base[(*(slice(None, None, step or 1) for step in steps), ...)], shape)


def axes_of(x):
    return (
        st.lists(st.integers(0, x.ndim - 1), unique=True, min_size=1).map(tuple)
        if x.ndim
        else st.just(())
    )


def ctc_batch(rng, frames=30, items=4, classes=6, longest=9, blank=0, dtype="float32"):
    """A ragged, feasible batch: log_probs, padded targets and the two lengths."""
    log_probs = log_softmax(2 * rng.standard_normal((frames, items, classes))).astype(dtype)
    targets = rng.choice(np.delete(np.arange(classes), blank), (items, longest))
    counts = np.r_[longest, rng.integers(0, longest + 1, items - 1)]
    return (
        log_probs,
        targets,
        np.r_[frames, rng.integers(min(2 * longest, frames), frames + 1, items - 1)],
        counts,
    )
