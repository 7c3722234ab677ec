"""The gradients of npuops.reference, by finite differences and against PyTorch."""

from itertools import product

import numpy as np
import pytest

from npuops import reference

RNG = np.random.default_rng(0)
CUBE = RNG.uniform(0.5, 2, (3, 3, 3))
LOGITS = RNG.normal(size=(6, 3, 4))
CTC = np.array([[1, 1], [2, 3], [3, 0]]), np.array([6, 4, 5]), np.array([2, 2, 0])
SHAPES = [((3, 4), (3, 4)), ((3, 4), (4,)), ((3, 1), (3, 4)), ((4,), (2, 3, 4)), ((), ())]
CALLS = [
    *(
        (name, (CUBE,), {"dim": dim, "keepdim": keepdim})
        for name, dim, keepdim in product(("sum", "logsumexp"), (0, -1, (2, 0)), (False, True))
    ),
    ("sum", (CUBE,), {"dim": None}),
    ("sum", (CUBE,), {"dim": ()}),
    ("reciprocal", (CUBE,), {}),
    *(
        ("kl_div", tuple(map(RNG.random, shapes)), {"reduction": reduction, "log_target": log})
        for shapes, reduction, log in product(
            SHAPES, ("none", "sum", "mean", "batchmean"), (False, True)
        )
    ),
    *(
        ("ctc_loss", (LOGITS - reference.logsumexp(LOGITS, -1, True), *CTC), {"reduction": name})
        for name in ("none", "sum", "mean")
    ),
]
each_call = pytest.mark.parametrize(("name", "arrays", "options"), CALLS)


def gradient(name, arrays, options):
    shape = getattr(reference, name)(*arrays, **options).shape
    weights = np.random.default_rng(1).normal(size=shape)
    return weights, getattr(reference, f"{name}_backward")(*arrays, **options, grad_output=weights)


@each_call
def test_by_finite_differences(name, arrays, options):
    weights, grad = gradient(name, arrays, options)

    def loss(x):
        if name == "ctc_loss":
            x = x - reference.logsumexp(x, -1, True)
        return (getattr(reference, name)(x, *arrays[1:], **options) * weights).sum()

    x = arrays[0]
    steps = 1e-6 * np.eye(x.size).reshape(x.size, *x.shape)
    slopes = [(loss(x + step) - loss(x - step)) / 2e-6 for step in steps]
    assert grad.shape == x.shape
    np.testing.assert_allclose(grad.ravel(), slopes, atol=1e-7)


@each_call
@pytest.mark.filterwarnings("ignore:reduction")
def test_against_torch(torch, name, arrays, options):
    weights, grad = gradient(name, arrays, options)
    x, *others = map(torch.tensor, arrays)
    function = getattr(torch.nn.functional, name, None) or getattr(torch, name)
    function(x.requires_grad_(), *others, **options).backward(torch.tensor(weights))
    np.testing.assert_allclose(grad, x.grad, atol=1e-12)


def test_masked_elements_get_no_gradient():
    x = [[-np.inf, -np.inf], [-np.inf, 1e30], [1e30, 1e30]]
    grad = reference.logsumexp_backward(x, 1, grad_output=[1, 2, 4])
    assert grad.tolist() == [[0, 0], [0, 2], [2, 2]]


def test_a_grad_output_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"pass that of the result, \(3, 1, 3\)"):
        reference.sum_backward(CUBE, 1, True, grad_output=np.ones((3, 3)))
