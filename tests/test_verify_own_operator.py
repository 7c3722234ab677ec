"""verify(reference=...): operators other than the five, right and wrong."""

from functools import partial

import numpy as np
import pytest

import npuops
from npuops import reference, verify

ROWS = {"options": {"dim": -1, "keepdim": False}}


def total(x):
    """The least accurate way to add a row up: one by one."""
    return np.cumsum(x, -1)[..., -1:] if x.shape[-1] else x.sum(-1, keepdims=True)


def shifted(x):
    return x - x.max(-1, keepdims=True)


def softmax(x):
    return np.exp(shifted(x)) / total(np.exp(shifted(x)))


def log_softmax(x):
    return shifted(x) - np.log(total(np.exp(shifted(x))))


def cumsum(x):
    return np.cumsum(x, -1)


def norm(x):
    return np.sqrt(total(x * x))[..., 0]


def layer_norm(x, epsilon=1e-5, fewer=0):
    centred = x - total(x) / x.shape[-1]
    return centred / np.sqrt(total(centred**2) / (x.shape[-1] - fewer) + epsilon)


def cross_entropy(logits, target):
    return -total(target * log_softmax(logits))[..., 0]


def gelu(x):
    return x / 2 * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x**3)))


def in_float32(function):
    def kernel(*arrays, **options):
        return function(*(x.astype("f4") for x in arrays), **options).astype(arrays[0].dtype)

    return kernel


LENDERS = {
    softmax: ("logsumexp", ROWS),
    log_softmax: ("logsumexp", ROWS),
    cumsum: ("sum", ROWS),
    norm: ("sum", ROWS),
    layer_norm: ("logsumexp", ROWS),
    cross_entropy: ("kl_div", {"options": {"reduction": "none", "log_target": False}}),
    gelu: ("reciprocal", {}),
}


def run(kernel, own, dtypes=None, **more):
    operator, keywords = LENDERS[own]
    return verify(kernel, operator, dtypes, reference=own, **keywords, **more)


@pytest.mark.parametrize("own", LENDERS)
def test_plain_float32_passes(own):
    report = run(in_float32(own), own)
    assert report.passed, report
    assert len(report.skipped) < len(report.outcomes) / 10


def restarts_at_1024(x):
    return np.concatenate([cumsum(x[..., i : i + 1024]) for i in range(0, x.shape[-1], 1024)], -1)


def without_tail(x):
    result = softmax(x)
    result[..., x.shape[-1] // 8 * 8 :] = 0
    return result


@pytest.mark.parametrize(
    ("own", "kernel", "dtype", "cause"),
    [
        (softmax, lambda x: np.exp(x) / total(np.exp(x)), "float32", "no-shift"),
        (softmax, lambda x: softmax(shifted(x).clip(-20)), "float32", None),
        (softmax, without_tail, "float32", "drops-tail"),
        (softmax, lambda x: softmax(x.astype("f2")), "bfloat16", None),
        (log_softmax, lambda x: np.log(softmax(x)), "float16", None),
        (
            log_softmax,
            lambda x: log_softmax(x.ravel("K").reshape(x.shape)),
            "float32",
            "ignores-strides",
        ),
        (cumsum, lambda x: cumsum(x.astype("f2")), "float16", "narrow-accumulator"),
        (cumsum, restarts_at_1024, "bfloat16", None),
        (norm, lambda x: np.sqrt(total(x * x) + 1e-12)[..., 0], "float32", None),
        (layer_norm, partial(layer_norm, fewer=1), "float16", None),
        (layer_norm, partial(layer_norm, epsilon=1e-6), "bfloat16", None),
        (cross_entropy, lambda x, t: -total(t * np.log(softmax(x)))[..., 0], "float32", None),
        (gelu, lambda x: x / (1 + np.exp(-1.702 * x)), "float16", None),
    ],
)
def test_a_wrong_kernel_fails(own, kernel, dtype, cause):
    report = run(in_float32(kernel), own, dtype, ranks=[2])
    assert any(failure.error is None for failure in report.failures)
    if cause:
        assert report.failures[0].cause == cause, report


def test_the_reference_is_called_as_the_kernel_is():
    calls = set()

    def own(x, **options):
        calls.add((type(x), x.dtype.name, *options))
        return np.cumsum(x, options["dim"])

    kernel = in_float32(lambda x, dim: np.cumsum(x, dim))
    options = {"dim": [0, -1], "keepdim": False}
    assert verify(kernel, npuops.sum, "float16", options=options, ranks=[2], reference=own)
    assert calls == {(np.ndarray, "float64", "dim")}


def test_a_reference_that_always_raises_tests_nothing():
    report = verify(np.exp, npuops.reciprocal, "float32", reference=lambda: 0, only="single")
    assert not report
    assert "the reference raised TypeError" in repr(report)


def softmax_backward(x, grad_output):
    y = softmax(x)
    return y * (grad_output - total(y * grad_output))


def test_backward():
    def kernel(x, grad_output, gradient=softmax_backward):
        return in_float32(gradient)(x, grad_output)

    check = partial(verify, operator="logsumexp", backward=True, reference=softmax_backward, **ROWS)
    assert (report := check(kernel)), report
    assert not check(partial(kernel, gradient=lambda x, g: softmax(x) * g), dtypes="float16")


def test_torch_passes(torch):
    functional = torch.nn.functional
    kernels = {
        softmax: partial(torch.softmax, dim=-1),
        log_softmax: partial(torch.log_softmax, dim=-1),
        cumsum: partial(torch.cumsum, dim=-1),
        norm: partial(torch.linalg.vector_norm, dim=-1),
        layer_norm: lambda x: functional.layer_norm(x, x.shape[-1:]),
        gelu: partial(functional.gelu, approximate="tanh"),
    }
    for own, kernel in kernels.items():
        assert (report := run(kernel, own, "float32", device="cpu")), report


def test_a_ctc_loss_from_logits(torch):
    def own(logits, *others, **options):
        log_probs = logits - reference.logsumexp(logits, -1, keepdim=True)
        return reference.ctc_loss(log_probs, *others, **options)

    def fused(logits, *others, **options):
        return torch.nn.functional.ctc_loss(logits.log_softmax(-1), *others, **options)

    check = partial(verify, operator="ctc_loss", dtypes="float32", device="cpu", reference=own)
    assert (report := check(fused)), report
    assert not check(torch.nn.functional.ctc_loss)


def test_autograd_against_finite_differences_of_the_reference(torch):
    check = partial(run, own=softmax, dtypes="float32", device="cpu", backward=True, only="short")
    report = check(partial(torch.softmax, dim=-1))
    assert report.passed, report
    assert "Never ran: " in repr(report)
    assert not check(lambda x: x.exp() / x.exp().sum(-1, keepdim=True).detach())
