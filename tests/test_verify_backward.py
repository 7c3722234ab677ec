"""verify(backward=True), on kernels in NumPy and through autograd."""

from functools import partial

import numpy as np
import pytest

import npuops
from npuops import reference, verify

OPERATORS = ["sum", "logsumexp", "reciprocal", "kl_div", "ctc_loss"]


def rounded(function):
    return lambda x, *others, **options: np.asarray(function(x, *others, **options)).astype(x.dtype)


@pytest.mark.parametrize("operator", OPERATORS)
def test_the_rounded_reference_passes(operator):
    report = verify(rounded(getattr(reference, f"{operator}_backward")), operator, backward=True)
    assert report.passed, report
    assert not report.skipped


@pytest.mark.parametrize("operator", OPERATORS)
def test_ignoring_grad_output_is_named(operator):
    def kernel(*arrays, grad_output, **options):
        return getattr(reference, f"{operator}_backward")(*arrays, **options, grad_output=1)

    report = verify(rounded(kernel), operator, "float16", backward=True)
    assert {failure.cause for failure in report.failures} == {"ignores-grad-output"}


def without_divisor(operator, *arrays, reduction, **options):
    reduction = "none" if reduction == "none" else "sum"
    return getattr(reference, f"{operator}_backward")(*arrays, reduction=reduction, **options)


def without_keepdim(x, dim, keepdim, grad_output):
    return np.broadcast_to(grad_output, x.shape)


def unbroadcast(x, dim, keepdim, grad_output):
    return grad_output


def as_the_formula_says(x, dim, keepdim, grad_output):
    spread = reference.sum_backward(x, dim, keepdim, grad_output=grad_output)
    result = reference.logsumexp(x, dim, keepdim=True).astype("f4")
    return spread * np.exp(x.astype("f4") - result)


@pytest.mark.parametrize(
    ("kernel", "operator", "cause"),
    [
        (partial(without_divisor, "kl_div"), "kl_div", "wrong-divisor"),
        (partial(without_divisor, "ctc_loss"), "ctc_loss", "wrong-divisor"),
        (without_keepdim, "sum", "missing-broadcast"),
        (unbroadcast, "sum", "missing-broadcast"),
        (as_the_formula_says, "logsumexp", "nan-from-masked-row"),
    ],
)
def test_the_usual_causes(kernel, operator, cause):
    report = verify(rounded(kernel), operator, backward=True)
    assert report.causes == (cause,), report
    assert report.failures[0].cause == cause


@pytest.mark.parametrize("operator", OPERATORS)
def test_autograd_differentiates_torch(torch, operator):
    kernel = getattr(torch.nn.functional, operator, None) or getattr(torch, operator)
    with torch.no_grad():
        report = verify(kernel, operator, "float32", "cpu", backward=True)
    expected = {"nan-from-masked-row"} if operator == "logsumexp" else set()
    assert {failure.cause for failure in report.failures} == expected, report
    assert not report.skipped


@pytest.mark.parametrize("form", ["loss", "backward", "pair"])
def test_ctc_after_log_softmax_is_right(torch, form):
    def loss(x, *others, **options):
        return torch.nn.functional.ctc_loss(x.log_softmax(-1), *others, **options)

    def pair(x, *others, **options):
        result = loss(leaf := x.detach().requires_grad_(), *others, **options)
        return result, torch.autograd.grad(result.sum(), leaf)[0]

    kernel, operator = (pair, npuops.ctc_loss_and_grad) if form == "pair" else (loss, "ctc_loss")
    report = verify(kernel, operator, "float32", "cpu", backward=form == "backward")
    assert report.passed, report
