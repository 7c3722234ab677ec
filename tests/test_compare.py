"""The three precision standards, on either side of each threshold."""

import numpy as np
import pytest

from npuops import compare
from npuops._util.dtypes import as_dtype
from npuops.verification import STANDARDS


def verdict(standard, dtype, error, count, size=100_000, value=128.0):
    """`count` of the golden values differ from an exactly stored result by this relative error."""
    golden = np.full(size, value)
    golden[:count] /= 1 + error
    return compare(np.full(size, value).astype(as_dtype(dtype)), golden, standard).verdict


@pytest.mark.parametrize(
    ("dtype", "limit"), [("float16", 2**-10), ("bfloat16", 2**-7), ("float32", 2**-13)]
)
def test_cann_9_limits_the_mean_and_the_maximum(dtype, limit):
    assert [verdict("cann_9", dtype, f * limit, 100_000) for f in (0.99, 1.01)] == ["pass", "fail"]
    assert [verdict("cann_9", dtype, f * limit, 1) for f in (9.9, 10.1)] == ["pass", "fail"]


@pytest.mark.parametrize(("dtype", "allowed"), [("float16", 100), ("float32", 10), ("float64", 10)])
def test_torch_npu_fails_only_if_both_counts_are_too_high(dtype, allowed):
    assert [verdict("torch_npu", dtype, 0.5, n) for n in (allowed, allowed + 1)] == ["pass", "fail"]
    assert verdict("torch_npu", dtype, 0.5, 100_000, value=2**-14) == "pass"


def test_torch_npu_has_other_rules_for_other_dtypes():
    assert verdict("torch_npu", "bfloat16", 0.01, 1) == "fail"
    assert compare(np.array([100_000]), np.array([100_001]), "torch_npu").passed
    assert not compare([True], [False], "torch_npu").passed
    assert "Dtype mismatch" in compare(np.ones(2), np.ones(2, "f4"), "torch_npu").mismatches[0]


@pytest.mark.parametrize(
    ("dtype", "coarse", "fine"),
    [("float16", 1e-2, 1e-3), ("bfloat16", 1e-2, 1e-3), ("float32", 1e-3, 1e-4)],
)
def test_msprobe_passes_warns_and_fails(dtype, coarse, fine):
    few, many = round(fine * 100_000), round(coarse * 100_000)
    assert [verdict("msprobe", dtype, 2 * fine, n) for n in (few - 1, few + 1)] == [
        "pass",
        "warning",
    ]
    assert [verdict("msprobe", dtype, 2 * coarse, n) for n in (many - 1, many + 1)] == [
        "warning",
        "fail",
    ]


def test_msprobe_asks_for_the_direction_first():
    assert compare([1e-5, 2e-5], [2e-5, 4e-5], "msprobe").passed
    assert "cosine" in compare([1e-5, 2e-5], [2e-5, 1e-5], "msprobe").reason
    assert compare([1e-5], [-1e-5], "msprobe").passed
    assert compare(np.zeros(3), np.zeros(3), "msprobe").passed


@pytest.mark.parametrize("standard", ["cann", "msprobe"])
def test_integers_have_to_be_equal(standard):
    assert not compare(np.array([2**60]), np.array([2**60 + 1]), standard).passed


@pytest.mark.parametrize("standard", STANDARDS)
def test_mismatches_are_named(standard):
    special = np.array([[1, np.nan], [np.inf, -np.inf]])
    assert compare(special, special, standard).passed
    report = compare(special, [[1, 1], [np.inf, np.inf]], standard)
    assert not report.passed
    assert report.mismatches == (
        "NaN mismatch in 1 element, the first at [0, 1].",
        "inf mismatch in 1 element, the first at [1, 1].",
    )
    assert [element.at for element in report.worst] == [(0, 1), (1, 1)]
    assert "Shape mismatch" in repr(compare(np.ones(3), np.ones((1, 3)), standard))
