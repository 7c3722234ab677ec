"""compare: the standards on either side of each threshold, its files, and its map."""

import io

import numpy as np
import pytest
from PIL import Image

import npuops
from npuops import compare, reference, workbook
from npuops._util.dtypes import as_dtype, float_info
from npuops.cli import main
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


@pytest.mark.parametrize(
    ("dtype", "rtol", "atol", "cap"),
    [
        ("float16", 2**-9, 2**-9, 0.1),
        ("bfloat16", 2**-6, 2**-6, 1),
        ("float32", 2**-10, 2**-16, 0.01),
    ],
)
def test_cann_wants_99_percent_close_and_caps_the_rest(dtype, rtol, atol, cap):
    def passes(error, count, value=1.0):
        actual, golden = np.full(1000, value), np.full(1000, value)
        golden[:count] += error
        return compare(actual.astype(as_dtype(dtype)), golden).passed

    assert [passes(f * atol, 1000, 0.0) for f in (0.99, 1.03)] == [True, False]
    assert [passes(f * (atol + rtol), 1000) for f in (0.99, 1.03)] == [True, False]
    assert [passes(0.99 * cap, count) for count in (10, 11)] == [True, False]
    assert not passes(1.01 * cap, 1)
    step = 2.0**14 * float(float_info(as_dtype(dtype)).eps)
    assert [passes(n * step, 1, 2.0**14) for n in (31, 33)] == [True, False]


def test_right_results_pass_by_default(rng):
    x = rng.normal(size=(200, 4, 30))
    log_probs = (x - reference.logsumexp(x, -1, True)).astype("f4")
    batch = log_probs, rng.integers(1, 30, (4, 20)), [200] * 4, [20] * 4
    loss, grad = npuops.ctc_loss_and_grad(*batch)
    golden = reference.ctc_loss_and_grad(*batch)
    assert compare((loss, grad), golden).passed
    report = compare((loss, grad + np.float32(0.1)), golden)
    assert [part.passed for part in (report, *report.parts)] == [False, True, False]
    terms = reference.kl_div(log_probs[0], np.exp(3 * log_probs[1]), "none")
    assert compare(terms.astype("f2"), terms).passed
    assert "perfectly rounded" in compare(terms.astype("f2"), terms, "cann_9").notes[0]


def test_a_verdict_that_zeros_would_get_says_so():
    assert "all zeros" in compare(np.float16([1e-4]), [1e-4]).notes[0]
    assert compare(np.float16([1]), [1.0]).notes == compare([0.0], [0.0]).notes == ()


@pytest.mark.parametrize("standard", STANDARDS)
def test_overflow_and_saturation(standard):
    golden = [1.0, -7e4, np.nan]
    overflowed, saturated = np.float16([1, -np.inf, np.nan]), np.float16([1, -65504, 0])
    for chip, verdicts in ((None, [True, False]), ("910A", [False, True])):
        reports = [compare(x, golden, standard, chip=chip) for x in (overflowed, saturated)]
        assert [report.passed for report in reports] == verdicts


def test_figures():
    diluted = compare(np.float32([1.0005] + [np.inf] * 99), [1] + [np.inf] * 99, "cann_9")
    assert not diluted.passed
    assert diluted.figures["mean_rel_error"] == pytest.approx(5e-4, 1e-3)
    assert set(compare([np.nan] * 2, [1.0, 2.0]).figures.values()) == {np.inf}
    assert compare(np.float16([1 + 3 / 1024, 2**-24]), [1.0, 0.0]).ulps.tolist() == [3, 1]


def test_integers_keep_every_digit():
    assert not compare(np.int64([2**53 + 1]), np.uint64([2**53])).passed
    assert not compare(np.int64([2**53 + 1]), np.float64([2**53])).passed
    assert "12345678  12345679" in repr(compare([12345678], [12345679]))


def test_a_scalar_may_come_as_one_element():
    assert [compare([value], 1.0).passed for value in (1.0, 2.0)] == [True, False]
    report = compare([[2.0, 1.0]], [1.0, 1.0])
    assert (len(report.mismatches), report.worst[0].at) == (1, (0, 0))


def test_dumps_of_bfloat16_in_other_dtypes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    golden = np.linspace(1, 2, 100)
    dump = golden.astype(as_dtype("bfloat16"))
    np.save("golden.npy", golden)
    for stored in (dump.astype("f4"), dump.view("u2"), dump.view("i2"), dump):
        np.save("dump.npy", stored)
        assert main(["compare", "dump.npy", "golden.npy", "--dtype", "bfloat16"]) == 0
    assert main(["compare", "golden.npy", "golden.npy", "--dtype", "bfloat16"]) == 2


def test_torch_dumps(torch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loss, grad = torch.tensor(1.5), torch.linspace(1, 2, 100)
    saved = {
        "golden": (loss, grad),
        "right": (loss.bfloat16(), grad.bfloat16()),
        "wrong": (loss, -grad),
        "one": grad,
        "pickled": tmp_path,
    }
    for name, value in saved.items():
        torch.save(value, f"{name}.pt")
    assert [main(["compare", f"{name}.pt", "golden.pt"]) for name in saved] == [0, 0, 1, 2, 2]


@pytest.mark.parametrize("shape", [(100_000,), (4, 8, 32, 64), (256, 256)])
def test_the_error_map_shows_a_lone_outlier_beside_a_nan(shape):
    def colors(actual):
        image = Image.open(io.BytesIO(workbook.explore_errors(actual, golden).png))
        pixels = np.asarray(image)[image.height // 5 :, image.width // 2 :]  # The map alone.
        return {bytes(pixel).hex().upper() for pixel in np.unique(pixels.reshape(-1, 3), axis=0)}

    golden = np.linspace(1, 2, np.prod(shape)).reshape(shape)
    actual, outlier, nan = golden.astype("f4"), "8C1C00", "7B2FBE"
    assert not {outlier, nan, "E69F00", "D55E00"} & colors(actual)
    actual.flat[[5000, 50_000]] = np.nan, 7
    assert {outlier, nan} <= colors(actual)


def test_a_named_loss_comes_before_its_gradient(tmp_path):
    loss, grad = np.float32(2), np.ones((3, 4), "f4")
    np.savez(tmp_path / "pair.npz", loss, grad)
    np.savez(tmp_path / "named.npz", grad=grad, loss=loss)
    assert main(["compare", str(tmp_path / "pair.npz"), str(tmp_path / "named.npz")]) == 0


def test_a_comparison_is_true_only_if_it_passed():
    assert compare([1.0], [1.0])
    assert not compare([1.0], [2.0])


@pytest.mark.parametrize("sequence", [tuple, list])
def test_outputs_of_one_shape_keep_their_own_dtypes(sequence):
    golden = np.linspace(1, 2, 100)
    report = compare(sequence([golden.astype("f2"), golden.astype("f4")]), sequence([golden] * 2))
    assert [part.passed for part in report.parts] == [True, True]
    assert compare(sequence([golden, golden]), np.stack([golden, golden]))


def test_the_error_map_shows_each_output_and_the_axis_of_its_errors(rng):
    golden = rng.normal(size=4), rng.normal(size=(200, 4, 30))
    loss, grad = (array.astype("f4") for array in golden)
    grad[:, 2] += 1
    explorer = workbook.explore_errors((loss, grad), golden)
    assert "Output 0: pass" in explorer.html
    assert "The errors lie along axis 1 only at 2." in explorer.html
    *_, field = explorer.figure.axes
    assert (len(explorer.figure.axes), field.get_ylabel()) == (4, "axis 1")
    assert (np.asarray(field.images[0].get_array()) > 3).any(1).tolist() == [0, 0, 1, 0]
    assert explorer.set(axes=(0, 2)).figure.axes[-1].get_ylabel() == "axis 0"
