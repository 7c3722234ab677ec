"""sum, logsumexp, reciprocal and kl_div against npuops.reference."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import npuops
from npuops import reference

from cases import COMPLEX, DTYPES, EXACT, FLOATS, assert_close, axes_of, random_array, views

INF, NAN = np.inf, np.nan


@pytest.mark.parametrize("dtype", DTYPES)
@given(st.data())
def test_sum_of_any_view(dtype, data):
    x = data.draw(views(dtype))
    axes, keep = data.draw(axes_of(x)), data.draw(st.booleans())
    result = npuops.sum(x, axes, keep)
    assert result.dtype == ("int64" if dtype in EXACT else dtype)
    assert_close(result, reference.sum(x, axes, keep), scale=reference.sum(abs(x), axes).max())


@pytest.mark.parametrize("dtype", [*FLOATS, "int16", "bool"])
@given(st.data())
def test_logsumexp_of_any_view(dtype, data):
    x = data.draw(views(dtype))
    axes = data.draw(axes_of(x))
    result = npuops.logsumexp(x, axes)
    assert result.dtype == ("float32" if dtype in EXACT else dtype)
    assert_close(
        result, reference.logsumexp(x, axes), scale=1 + (dtype == "float64") * x.size / 100
    )


@pytest.mark.parametrize("dtype", DTYPES)
@given(st.data())
def test_reciprocal_of_any_view(dtype, data):
    x = data.draw(views(dtype))
    result = npuops.reciprocal(x)
    assert result.dtype == ("float32" if dtype in EXACT else dtype)
    assert_close(result, reference.reciprocal(x))


@pytest.mark.parametrize("dtype", FLOATS)
@given(st.data(), st.booleans())
def test_kl_div_of_any_views_that_broadcast(dtype, data, log_target):
    x = data.draw(views(dtype))
    shape = [data.draw(st.sampled_from([n, n, 1])) for n in x.shape][data.draw(st.integers(0, 1)) :]
    target = data.draw(views(dtype, shape))
    target = np.asarray(-abs(target) if log_target else abs(target))
    terms = reference.kl_div(x, target, "none", log_target)
    assert_close(npuops.kl_div(x, target, "none", log_target), terms, scale=30)
    for reduction, divisor in {
        "sum": 1,
        "mean": x.size,
        "batchmean": len(np.atleast_1d(x)),
    }.items():
        result = npuops.kl_div(x, target, reduction, log_target)
        expected = reference.kl_div(x, target, reduction, log_target)
        assert_close(result, expected, scale=30 * x.size / divisor)


@pytest.mark.parametrize("shape", [(2**25,), (2**24, 2), (2, 2**24), (2**18, 128), (2**12, 2**13)])
def test_a_long_float32_sum_does_not_drift(shape):
    x = np.full(shape, 0.1, np.float32)
    for axis in (None, 0, -1):
        count = x.size if axis is None else shape[axis]
        np.testing.assert_allclose(npuops.sum(x, axis), count * float(x.flat[0]), rtol=1e-5)


@pytest.mark.parametrize("value", [0.1, 0.7, 1.1, 1.9999])
def test_nor_does_a_strided_or_broadcast_one(value):
    for x in (
        np.full((2**20, 3), value, np.float32)[:, 0],
        np.broadcast_to(np.float32(value), 2**25),
    ):
        np.testing.assert_allclose(npuops.sum(x), x.size * float(x[0]), rtol=3e-6)


def test_half_precision_accumulates_in_a_wider_type():
    assert npuops.sum(np.ones(5000, np.float16)) == 5000
    assert npuops.sum(np.array([60000, 60000, -60000], np.float16)) == 60000
    assert npuops.logsumexp(np.zeros(65536, np.float16)) == np.float16(np.log(65536))


def test_the_cast_comes_before_the_sum():
    assert npuops.sum(np.full(4, 0.9), dtype="int32") == 0
    assert npuops.sum(np.full(3, 100), dtype="int8") == 300 - 256
    assert npuops.sum(np.array([1, -1]), dtype=bool)
    assert npuops.sum(np.array([2049, -2048], np.float32), dtype="float16") == 0
    assert npuops.sum(np.array([2**62] * 3)) == -(2**62)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ([-INF, -INF], -INF),
        ([INF, INF], INF),
        ([INF, -INF], INF),
        ([INF, NAN], NAN),
        ([NAN, -INF], NAN),
        ([-INF, 3], 3),
        ([3e38, -3e38], 3e38),
        ([-3e38, -3e38], -3e38),
        ([1000, 1000], 1000 + np.log(2)),
    ],
)
@pytest.mark.parametrize("gap", [0, 5000])
def test_logsumexp_of_extremes_along_and_across(row, expected, gap):
    column = np.array([row[0], *[-INF] * gap, row[1]], np.float32)
    assert_close(npuops.logsumexp(column), expected)
    assert_close(npuops.logsumexp(np.tile(column[:, None], 200), 0), np.full(200, expected))


def test_logsumexp_of_rising_values_does_not_drift():
    x = np.tile(np.linspace(0, 1, 200_000, dtype=np.float32)[:, None], 130)
    assert_close(npuops.logsumexp(x, 0), np.full(130, reference.logsumexp(x[:, 0], [0])))


def test_kl_div_of_zero_and_negative_targets():
    terms = npuops.kl_div([-1.0, -INF, -1.0, -INF], [0.0, 0.0, -0.5, 0.5], "none")
    assert_close(terms, [0, NAN, NAN, INF])


def test_empty_input():
    empty = np.zeros((0, 3), np.float32)
    assert npuops.sum(empty, 0).tolist() == [0, 0, 0]
    assert npuops.sum(empty, 1, True).shape == (0, 1)
    assert npuops.logsumexp(empty, 0).tolist() == [-INF] * 3
    assert npuops.reciprocal(empty).shape == npuops.kl_div(empty, empty, "none").shape == (0, 3)
    assert npuops.kl_div(empty, empty, "sum") == npuops.kl_div(empty.T, empty.T, "batchmean") == 0
    assert np.isnan(npuops.kl_div(empty, empty))
    assert np.isnan(npuops.kl_div(empty, empty, "batchmean"))


def test_byte_order_alignment_and_lists_change_nothing(rng):
    x = random_array(rng, (5, 40), "float32")
    packed = np.zeros(x.shape, [("pad", "u1"), ("x", "f4")])
    packed["x"] = x
    for other in (x.astype(">f4"), packed["x"], [list(row) for row in x]):
        np.testing.assert_array_equal(npuops.sum(other, 1), npuops.sum(x, 1))


def test_inputs_stay_writeable_and_unshared():
    x = np.array(2.0)
    for result in (npuops.sum(x), npuops.logsumexp(x), npuops.native.reduce_logsumexp(x, [])):
        assert not np.shares_memory(result, x)
    assert x.flags.writeable


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: npuops.sum(x, 2), ValueError, r"axis 2 is out of range .* from -2 to 1"),
        (lambda x: npuops.sum(x, (1, -1)), ValueError, "twice"),
        (lambda x: npuops.sum(x, 1.0), TypeError, "1.0, which is not an integer"),
        (lambda x: npuops.sum(x, True), TypeError, "not an integer"),
        (lambda x: npuops.sum(x, 0, "no"), TypeError, "keepdim is 'no'"),
        (lambda x: npuops.sum(x, dtype="text"), TypeError, "dtype text"),
        (lambda x: npuops.sum(["a"]), TypeError, "dtype <U1"),
        (lambda x: npuops.sum(None), TypeError, "dtype object"),
        (lambda x: npuops.sum(np.ma.masked_equal(x, 1)), TypeError, "masked"),
        (lambda x: npuops.sum(list(np.ma.masked_equal(x, 1))), TypeError, "masked"),
        (lambda x: npuops.sum(([1.0], [np.ma.masked])), TypeError, "masked"),
        (lambda x: npuops.ctc_loss(x, [np.ma.masked_equal([1], 1)], 2, 1), TypeError, "masked"),
        (lambda x: npuops.sum(x, chip=["A2"]), TypeError, "not a name"),
        (lambda x: npuops.sum(npuops.Spec(3)), TypeError, "no values"),
        (lambda x: npuops.logsumexp(x * 1j), TypeError, "not defined for complex128"),
        (lambda x: npuops.kl_div(x, x.T), ValueError, r"\(2, 3\) and target \(3, 2\)"),
        (lambda x: npuops.kl_div(x, x > 0), TypeError, "not defined for bool"),
        (lambda x: npuops.kl_div(x, x, "avg"), ValueError, "'avg'.* batchmean"),
    ],
)
def test_bad_input_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call(np.ones((2, 3)))


@pytest.mark.parametrize("axes", [(1,), (0, 1)])
def test_narrow_rows_under_a_broadcast_axis(rng, axes):
    x = np.broadcast_to(random_array(rng, (5003, 3), "float32"), (20, 5003, 3))
    assert_close(npuops.sum(x, axes), x.astype(float).sum(axes), scale=1e4)
    assert_close(npuops.logsumexp(x, axes), reference.logsumexp(x, axes))


@pytest.mark.parametrize("dtype", ["float32", "int8", "complex64"])
def test_every_short_row_length_on_both_axes(rng, dtype):
    """Each length takes its own mix of whole vectors, overlapping tails and gathers."""
    for length in range(1, 70):
        x = random_array(rng, (37, length), dtype)
        for view, axis in product((x, x[:, ::2], x[::-1, ::-1]), (0, 1)):
            assert_close(npuops.sum(view, axis), reference.sum(view, axis), scale=300)
            if dtype not in COMPLEX:
                assert_close(npuops.logsumexp(view, axis), reference.logsumexp(view, axis))


def test_values_beside_a_view_never_reach_a_result():
    around = np.full((40, 64), NAN, np.float32)
    for length in (3, 7, 16, 21):
        x = around[:37, :length]
        x[:] = 1
        for axis in (0, 1):
            assert_close(npuops.sum(x, axis), reference.sum(x, axis))
            assert_close(npuops.logsumexp(x, axis), reference.logsumexp(x, axis))
        assert_close(npuops.kl_div(x, x), -1)


def test_complex_numbers_in_a_packed_record(rng):
    records = np.zeros(100, [("z", "c8"), ("pad", "f4")])
    records["z"] = z = random_array(rng, 100, "complex64")
    np.testing.assert_array_equal(npuops.reciprocal(records["z"]), npuops.reciprocal(z))
    assert_close(npuops.sum(records["z"]), reference.sum(z), scale=300)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_shared_target_row_gives_the_bits_of_a_repeated_one(rng, dtype):
    x, row = -abs(random_array(rng, (300, 500), dtype)), abs(random_array(rng, 500, dtype))
    row[:4] = 0, -0.0, -1, 1e-40
    shared, repeated = (npuops.kl_div(x, t, "none") for t in (row, np.tile(row, (300, 1))))
    np.testing.assert_array_equal(shared.astype(float), repeated.astype(float))


def test_rows_without_masked_values_are_taken():
    assert npuops.sum([np.ma.array([1, 2]), np.ma.array([3, 4], mask=False)]) == 10
