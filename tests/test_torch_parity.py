"""The same values, shapes and dtypes as PyTorch, on its own tensors."""

from itertools import product

import numpy as np
import pytest

import npuops
from npuops import reference

from cases import DTYPES, FLOATS, assert_close, ctc_batch

SPECIAL = [0.0, -0.0, 1.0, -2.0, 0.25, 1e-40, np.inf, -np.inf, np.nan]


def assert_same(ours, theirs, scale=10):
    assert f"torch.{ours.dtype.name}" == str(theirs.dtype)
    wide = theirs.detach().double() if theirs.is_floating_point() else theirs
    assert_close(ours, wide.numpy(), scale)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (4, 1, 5)])
def test_reductions_and_reciprocal(torch, rng, dtype, shape):
    x = torch.tensor(rng.integers(0, 5, shape)).to(getattr(torch, dtype))
    assert_same(npuops.reciprocal(x), x.reciprocal())
    assert_same(npuops.sum(x, []), x.sum([]))
    for dim, keep in product([0, -1, (0, -1)][: 2 + bool(shape)], [False, True]):
        assert_same(npuops.sum(x, dim, keep), x.sum(dim, keep))
        if not x.is_complex():
            assert_same(npuops.logsumexp(x, dim, keep), x.logsumexp(dim, keep), scale=1e4)


@pytest.mark.filterwarnings("ignore:Casting complex values")
@pytest.mark.parametrize("wanted", DTYPES)
@pytest.mark.parametrize("dtype", ["float32", "int64", "complex64"])
def test_sum_with_a_dtype(torch, dtype, wanted):
    x = torch.tensor([[1.5, 100.25, 100], [0, 0, 0]]).to(getattr(torch, dtype))
    wanted = getattr(torch, wanted)
    assert_same(npuops.sum(x, 1, dtype=wanted), x.sum(1, dtype=wanted))
    assert_close(npuops.sum(x, 1, dtype=wanted), reference.sum(x, 1, dtype=wanted))


@pytest.mark.parametrize("log_target", [False, True])
def test_special_values(torch, log_target):
    pairs = torch.tensor(list(product(SPECIAL, SPECIAL)))
    x, target = pairs.T
    assert_same(npuops.logsumexp(pairs, 1), pairs.logsumexp(1))
    assert_same(npuops.reciprocal(x), x.reciprocal())
    theirs = torch.nn.functional.kl_div(x, target, reduction="none", log_target=log_target)
    assert_same(npuops.kl_div(x, target, "none", log_target), theirs, scale=1e-38)


@pytest.mark.filterwarnings("ignore:reduction")
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "batchmean"])
def test_kl_div_promotes_and_broadcasts(torch, reduction):
    for first, second in product(FLOATS, FLOATS):
        for shapes in [((4, 2), (4, 2)), ((2,), (4, 2)), ((4, 2), ()), ((), (2,))]:
            x = torch.full(shapes[0], -1.5, dtype=getattr(torch, first))
            target = torch.ones(shapes[1], dtype=getattr(torch, second))
            assert_same(
                npuops.kl_div(x, target, reduction),
                torch.nn.functional.kl_div(x, target, reduction=reduction),
            )


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("zero_infinity", [False, True])
@pytest.mark.parametrize("batched", [False, True])
def test_ctc_loss_and_gradient(torch, rng, reduction, zero_infinity, batched):
    x, targets, frames, counts = map(torch.tensor, ctc_batch(rng, blank=3, dtype="float64"))
    frames[1], counts[1], counts[2] = 2, 5, 0
    if not batched:
        x, targets, frames, counts = x[:, 0], targets[0], frames[0], counts[0]
    arguments = x.requires_grad_(), targets, frames, counts, 3, reduction, zero_infinity
    theirs = torch.nn.functional.ctc_loss(*arguments)
    theirs.sum().backward()
    for module in (npuops, reference):
        loss, grad = module.ctc_loss_and_grad(*arguments)
        assert_same(loss, theirs)
        assert_same(grad, x.grad)


def test_the_reference_agrees_in_float64(torch, rng):
    functional, special = torch.nn.functional, torch.tensor(SPECIAL, dtype=torch.float64)
    pairs = torch.cartesian_prod(special, special)
    for x in (pairs, torch.tensor(rng.random((3, 4, 5))), pairs[:0], pairs[0, 0]):
        assert_same(reference.reciprocal(x), x.reciprocal())
        for dim, keep in product([0, -1], [False, True]):
            assert_same(reference.sum(x, dim, keep), x.sum(dim, keep))
            assert_same(reference.logsumexp(x, dim, keep), x.logsumexp(dim, keep))
    for (x, target), reduction, log_target in product(
        [pairs.T, torch.tensor(rng.random((2, 3, 4)))], ["none", "sum", "batchmean"], [False, True]
    ):
        theirs = functional.kl_div(x, target, reduction=reduction, log_target=log_target)
        assert_same(reference.kl_div(x, target, reduction, log_target), theirs)
