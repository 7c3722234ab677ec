"""The cases: every pair of factors meets, and a kernel gets only the calls that it takes."""

from functools import partial
from itertools import product

import numpy as np
import pytest

import npuops
from npuops import cases, reference, verify
from npuops.verification import values


def right_sum(x, dim, keepdim):
    return reference.sum(x, dim, keepdim).astype(x.dtype)


def test_every_pair_meets():
    met = {pair for case in cases(npuops.sum, "float16") for pair in product(case.kinds, repeat=2)}
    factors = [
        list(values.SUM),
        ["single", "short", "medium", "long", "very-long", "longest"],
        ["contiguous", "offset", "transposed", "sliced", "expanded", "reversed"],
        ["last-axis", "first-axis", "inner-axis", "axes", "unsorted-axes", "all-axes", "empty-dim"],
        ["keepdim", "no-keepdim"],
    ]
    wanted = {pair for i, a in enumerate(factors) for b in factors[:i] for pair in product(a, b)}
    assert wanted - met == set()


def narrow_in_full(x, dim, keepdim):
    result = right_sum(x, dim, keepdim)
    return np.cumsum(x)[-1].reshape(result.shape) if dim is None and x.size else result


def from_the_storage_s_start(x, dim, keepdim):
    if x.flags.c_contiguous and x.base is not None:
        x = x.base.ravel()[: x.size].reshape(x.shape)
    return right_sum(x, dim, keepdim)


def as_numpy_reads_dim(x, dim, keepdim):
    return x if dim == () else right_sum(x, dim, keepdim)


def ctc_that_refuses(too_hard, log_probs, targets, frames, counts, **options):
    assert not too_hard(frames, counts)
    return npuops.ctc_loss(log_probs, targets, frames, counts, **options)


def through_double(x, dim, keepdim):
    return reference.sum(x.astype(float), dim, keepdim).astype(x.dtype)


def saturating(x):
    largest = float(npuops._util.dtypes.float_info(x.dtype).max)
    return reference.reciprocal(x).clip(-largest, largest).astype(x.dtype)


@pytest.mark.parametrize(
    ("kernel", "operator", "dtypes", "cause"),
    [
        (narrow_in_full, "sum", ["float32", "float16"], "narrow-accumulator"),
        (from_the_storage_s_start, "sum", "float16", "ignores-strides"),
        (as_numpy_reads_dim, "sum", "float16", "empty-dim"),
        (partial(ctc_that_refuses, lambda t, n: t.min() == 0), "ctc_loss", "float32", "no-frames"),
        (partial(ctc_that_refuses, lambda t, n: n.max() > 1024), "ctc_loss", "float32", None),
        (through_double, "sum", "int64", "narrow-accumulator"),
        (saturating, "reciprocal", "bfloat16", "saturates"),
        (
            lambda *a, **k: np.zeros_like(right_sum(*a, **k)),
            "sum",
            "float32",
            "writes-nothing",
        ),
    ],
)
def test_the_cause_is_true_and_its_repeat_line_names_it_too(kernel, operator, dtypes, cause):
    report = verify(kernel, operator, dtypes)
    assert report.causes == ((cause,) if cause else ()), report
    assert [failure.cause for failure in eval(report.failures[0].repeat).failures] == [cause]


def test_a_kernel_of_contiguous_rows_meets_every_length_and_kind_of_value():
    lengths = set()

    def kernel(x):
        assert (x.ndim, x.flags.c_contiguous) == (2, True)
        lengths.add(x.shape[1])
        return reference.logsumexp(x, -1).astype(x.dtype)

    takes = {"options": {"dim": -1, "keepdim": False}, "ranks": [2], "strided": False}
    report = verify(kernel, npuops.logsumexp, "float16", **takes)
    assert report.passed, report
    assert not report.skipped
    assert lengths >= {c.length for c in cases(npuops.logsumexp, "float16", only="length")}
    assert {kind for o in report.outcomes for kind in o.case.kinds} >= set(values.LOGSUMEXP)


def test_a_list_gives_the_values_that_are_passed():
    seen = set()

    def kernel(x, target, reduction):
        seen.add(reduction)
        return npuops.kl_div(x, target, reduction=reduction, log_target=True)

    assert verify(
        kernel, npuops.kl_div, "f4", options={"reduction": ["sum", "none"], "log_target": True}
    )
    assert seen == {"sum", "none"}


@pytest.mark.parametrize(
    ("takes", "message"),
    [
        ({"options": {"axis": 1}}, "no option 'axis'; it has dim, keepdim"),
        ({"options": {"dim": 2}, "ranks": [2]}, "no call has"),
        ({"ranks": [9]}, "no cases of rank 9"),
    ],
)
def test_what_no_kernel_could_take_is_refused(takes, message):
    with pytest.raises(ValueError, match=message):
        cases(npuops.sum, **takes)


def test_a_pass_with_skips_says_what_never_ran():
    def kernel(x, dim, keepdim):
        if np.isnan(x).any() or dim is None:
            raise NotImplementedError
        return right_sum(x, dim, keepdim)

    headline = verify(kernel, npuops.sum, "float16").blocks()[0]
    assert set(headline.split("Never ran: ")[1].strip(".").split(", ")) == {"nan", "all-axes"}


@pytest.mark.parametrize(
    ("operator", "chip", "count"), [("sum", "910A", 2), ("sum", "A2", 3), ("ctc_loss", "310P", 1)]
)
def test_the_default_dtypes_are_the_chip_s(operator, chip, count):
    dtypes = dict.fromkeys(case.dtype.name for case in cases(operator, chip=chip, only="rank"))
    assert list(dtypes) == ["float32", "float16", "bfloat16"][:count]


def test_wrong_values_do_not_hide_behind_an_exception():
    def kernel(x):
        return 1 / x.reshape(x.shape[0], *x.shape[1:]) + np.float32(x.size == 17)

    report = verify(kernel, npuops.reciprocal, "float32")
    assert "The values are wrong" in repr(report)
    assert "The kernel raises IndexError" in repr(report)
    assert report.failures[0].error is None
    assert not report.failures[0]
