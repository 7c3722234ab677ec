"""Each vendor function's own habits, as its C++ has them."""

import numpy as np
import pytest

import npuops
from npuops import Spec, UnsupportedError, explain, native

import oracle
from cases import BFLOAT16, assert_close, ctc_batch

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("chip", "on_aicore"),
    [
        ("910A", "float16 float32 int32"),
        ("310B", "float16 float32 int32"),
        ("310P", "float16 float32 int64"),
        ("610Lite", "float16 float32"),
        *[(chip, "float16 bfloat16 float32 int32 int64") for chip in ("A2", "A3", "950")],
    ],
)
def test_each_chip_has_its_own_sum_list(chip, on_aicore):
    for dtype in npuops._util.dtypes.DEVICE_DTYPES:
        (step,) = explain(native.reduce_sum, Spec(4, dtype), [0], True, chip=chip).steps
        launch = step.engine, step.kernel, step.attrs
        if dtype in on_aicore.split():
            assert launch == (
                "AiCore",
                "ReduceSum",
                {"keep_dims": True, "noop_with_empty_axes": True},
            )
        elif dtype == "int64":
            assert launch == ("AiCpu", "ReduceSum", {"keep_dims": True})
        else:
            assert launch == ("AiCpu", "Sum", {"Tidx": "int64", "keep_dims": True})


def test_keep_dim_wraps_negative_axes():
    assert_close(native.reduce_sum(X, [-1, 0], True), X.sum((0, 2), keepdims=True))


def test_reduce_sum_keeps_the_dtype():
    assert native.reduce_sum(np.full(3, 100, np.int8), [0]) == 44
    assert native.reduce_sum(np.ones(3, bool), [0]).dtype == bool


def test_an_empty_axis_list_means_opposite_things():
    assert_close(native.reduce_sum(X, []), X)
    assert_close(native.reduce_logsumexp(X, []), npuops.reference.logsumexp(X, (0, 1, 2)))
    assert npuops.sum(X, []) == X.sum()


def test_a_0d_logsumexp_launches_nothing_whatever_its_dtype():
    assert native.reduce_logsumexp(np.int8(3), [], chip="910A") == 3
    assert explain(native.reduce_logsumexp, Spec((), "float64"), [], chip="A2").steps == ()


@pytest.mark.parametrize("dtype", [BFLOAT16, np.float64, np.int32])
def test_logsumexp_refuses_what_the_device_would_leave_unwritten(dtype):
    with pytest.raises(UnsupportedError, match=r"no AiCpu branch.*never written.*float32"):
        native.reduce_logsumexp(X.astype(dtype), [0], chip="950")


def test_reciprocal_routes_by_dtype_alone():
    for dtype, verdict in {"bfloat16": "AiCore", "float64": "AiCpu", "int32": "refused"}.items():
        assert explain(native.reciprocal, Spec(2, dtype), chip="910A").verdict == verdict


def test_legacy_mean_rounds_twice():
    x, target = np.full((2, 1000), -100, np.float16), np.ones((2, 1000), np.float16)
    assert npuops.kl_div(x, target) == 100
    assert native.kl_div(x, target) == np.inf
    assert native.kl_div(x[:, :500], target[:, :500]) == np.float16(np.float16(50000) / 500)
    first, second = explain(native.kl_div, x, target, chip="A2").steps
    assert (first.kernel, first.engine, first.attrs["reduction"]) == (
        "KLDiv",
        "compiler",
        "batchmean",
    )
    assert second.attrs == {"divisor": 1000}


def test_legacy_kl_div_is_strict():
    with pytest.raises(UnsupportedError, match="950 has no legacy"):
        native.kl_div(X, X, chip="950")
    with pytest.raises(UnsupportedError, match="does not promote"):
        native.kl_div(X, X.astype(np.float16), chip="A2")
    with pytest.raises(ValueError, match="does not broadcast"):
        native.kl_div(X, X[0])
    huge = Spec((1, 2**16, 2**15))
    assert "divide by -2,147,483,648" in explain(native.kl_div, huge, huge, chip="A2").notes[0]


@pytest.mark.parametrize(("chip", "width"), [(None, 19), ("910A", 24), ("A2", 24), ("950", 19)])
def test_log_alpha_is_padded_as_the_chip_pads_it(rng, chip, width):
    x, targets, frames, counts = ctc_batch(rng)
    nll, log_alpha = native.ctc_loss(x, targets, frames, counts, chip=chip)
    expected = np.full((4, 30, width), -np.inf)
    for n, (length, count) in enumerate(zip(frames, counts, strict=True)):
        expected[n, :length, : 2 * count + 1] = oracle.log_alpha(x[:length, n], targets[n, :count])
    assert_close(log_alpha, expected)
    assert_close(nll, npuops.ctc_loss(x, targets, frames, counts, reduction="none"))


@pytest.mark.parametrize(
    ("chip", "loss"), [("A2", 0), ("910A", np.inf), ("950", np.inf), (None, np.inf)]
)
def test_only_v3_applies_zero_infinity(chip, loss):
    arguments = np.zeros((1, 3), np.float32), [1, 2], 1, 2, 0, True
    assert native.ctc_loss(*arguments, chip=chip)[0] == loss
    assert npuops.ctc_loss(*arguments[:5], zero_infinity=True, chip=chip) == 0


def test_older_chips_saturate_float16():
    x = np.array([0, -0.0, np.nan, 1e-6, 2], np.float16)
    assert npuops.reciprocal(x, chip="910A").tolist() == [65504, -65504, 0, 65504, 0.5]
    assert np.isinf(npuops.reciprocal(x, chip="A2")[0])
    assert np.isinf(npuops.reciprocal(x.astype(np.float32), chip="910A")[0])
    big = np.full((3, 2, 2), 60000, np.float16).T
    assert (npuops.sum(big, 1, chip="310P") == 65504).all()
    assert npuops.logsumexp(np.full(2, -np.inf, np.float16), chip="310B") == -65504
