"""The CTC loss and gradient against enumeration, the reference and finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import npuops
from npuops import reference

import oracle
from cases import FLOATS, assert_close, ctc_batch


@given(
    st.integers(1, 6),
    st.lists(st.integers(0, 1), max_size=4),
    st.integers(0, 2),
    st.integers(0, 99),
)
def test_the_loss_sums_every_path(frames, picks, blank, seed):
    log_probs = oracle.log_softmax(np.random.default_rng(seed).standard_normal((frames, 3)))
    target = np.delete(np.arange(3), blank)[picks].tolist()
    scores = [-np.inf, *oracle.path_scores(log_probs, target, blank).values()]
    for module in (npuops, reference):
        loss = module.ctc_loss(log_probs, target, frames, len(target), blank, "none")
        assert_close(loss, -np.logaddexp.reduce(scores))


@pytest.mark.parametrize("dtype", FLOATS)
@given(
    st.sampled_from([0, 1, 15, 16, 17, 32, 50]), st.integers(0, 40), st.integers(2, 40), st.data()
)
def test_loss_and_gradient_of_ragged_batches_in_any_layout(dtype, longest, spare, classes, data):
    rng, blank = (
        np.random.default_rng(data.draw(st.integers(0, 99))),
        data.draw(st.integers(0, classes - 1)),
    )
    x, targets, frames, counts = ctc_batch(
        rng, 2 * longest + spare + 1, 5, classes, longest, blank, dtype
    )
    frames = np.maximum(frames, 1)
    order, flip = data.draw(st.permutations(range(3))), data.draw(st.sampled_from([1, -1]))
    x = np.array(x[::flip, ::flip, ::flip].transpose(order), order="C")
    x = x.transpose(np.argsort(order))[::flip, ::flip, ::flip]
    loss, grad = npuops.ctc_loss_and_grad(x, targets, frames, counts, blank, "none")
    np.testing.assert_array_equal(loss, npuops.ctc_loss(x, targets, frames, counts, blank, "none"))
    expected = reference.ctc_loss_and_grad(x, targets, frames, counts, blank, "none")
    assert_close(loss, expected[0])
    assert_close(grad, expected[1], scale=23 if dtype == "float64" else 3)
    for n, length in enumerate(frames):
        assert not grad[length:, n].any()


@pytest.mark.parametrize("reduction", ["sum", "mean"])
def test_the_gradient_is_the_derivative_by_the_logits(rng, reduction):
    logits, *rest = ctc_batch(rng, 9, 3, 4, 3, dtype="float64")
    _, grad = npuops.ctc_loss_and_grad(logits, *rest, reduction=reduction)
    for index in np.ndindex(logits.shape):
        nudge = np.zeros_like(logits)
        nudge[index] = 1e-6
        up, down = (
            npuops.ctc_loss(oracle.log_softmax(logits + s * nudge), *rest, 0, reduction)
            for s in (1, -1)
        )
        assert (up - down) / 2e-6 == pytest.approx(grad[index], abs=1e-7)


def test_a_long_float32_gradient_stays_accurate(rng):
    x, targets, frames, counts = ctc_batch(rng, 10_000, 1, 32, 2000)
    _, grad = npuops.ctc_loss_and_grad(x, targets, frames, counts, reduction="sum")
    _, expected = reference.ctc_loss_and_grad(x, targets, frames, counts, reduction="sum")
    assert np.abs(grad - expected).max() < 1e-4


def test_padding_is_never_read(rng):
    x, targets, frames, counts = ctc_batch(rng)
    clean = npuops.ctc_loss_and_grad(x, targets, frames, counts)
    used = np.arange(9) < counts[:, None]
    x[np.arange(30)[:, None] >= frames] = np.nan
    for other in (np.where(used, targets, -100), np.where(used, targets, np.nan), targets[used]):
        for actual, expected in zip(
            npuops.ctc_loss_and_grad(x, other, frames, counts), clean, strict=True
        ):
            np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("module", [npuops, reference])
def test_zero_lengths_and_impossible_targets(module):
    x = np.log(np.full((2, 4, 2), 0.5))
    arguments = x, np.ones((4, 2), int), [0, 0, 2, 2], [0, 1, 0, 2]
    loss, grad = module.ctc_loss_and_grad(*arguments, reduction="none")
    assert_close(loss, [0, np.inf, np.log(4), np.inf])
    assert np.isnan(grad[:, 3]).all()
    loss, grad = module.ctc_loss_and_grad(*arguments, zero_infinity=True)
    assert_close(loss, np.log(4) / 4)
    assert not grad[:, [0, 1, 3]].any()


@pytest.mark.parametrize("never", [-np.inf, -1e30, np.finfo("f4").min])
@pytest.mark.parametrize("module", [npuops, reference])
def test_masked_classes_have_no_gradient(module, never):
    x = np.array([[never, 0, never], [0, never, never], [never, never, 0]], np.float32)
    loss, grad = module.ctc_loss_and_grad(x, [1, 2], 3, 2)
    assert loss == 0
    assert not grad.any()


def test_zero_infinity_covers_a_loss_beyond_float32():
    x = np.array([[0, np.finfo("f4").min]] * 3, np.float32)
    loss, grad = npuops.ctc_loss_and_grad(x, [1, 1], 3, 2, zero_infinity=True)
    assert loss == 0
    assert not grad.any()


@pytest.mark.parametrize("place", [(0, 0), (0, 1), (2, 0), (2, 1), (2, 2), (4, 0), (4, 2)])
def test_a_nan_on_any_path_reaches_the_loss(place):
    x = np.full((5, 3), -1.0, np.float32)
    x[place] = np.nan
    assert np.isnan(npuops.ctc_loss(x, [1, 2], 5, 2, zero_infinity=True))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"log_probs": np.zeros(5)}, r"shape \(5,\)"),
        ({"log_probs": np.zeros((0, 2, 4))}, "empty"),
        ({"log_probs": np.zeros((2, 5, 4))}, r"targets has shape \(2, 2\)"),
        ({"blank": 4}, "blank is 4.* from 0 to 3"),
        ({"blank": -1}, "blank is -1"),
        ({"input_lengths": [5]}, "input_lengths has 1 entries"),
        ({"input_lengths": [5, 6]}, r"input_lengths\[1\] is 6, but log_probs has 5 frames"),
        ({"input_lengths": [5, 2.5]}, "2.5, which is not a whole number"),
        ({"input_lengths": np.array([5, 2**64 - 1], np.uint64)}, "negative"),
        ({"target_lengths": [2, -1]}, r"target_lengths\[1\] is -1"),
        ({"target_lengths": [2, 3]}, "room for 2"),
        ({"targets": [1, 2, 3]}, "add up to 4.* hold 3"),
        ({"targets": [[1, 2], [3]]}, "differ in length"),
        ({"targets": [[1, 2], [3, 4]]}, "label 1 of item 1 is 4: not a class"),
        ({"targets": [[1, 2], [-100, 1]]}, "label 0 of item 1 is -100"),
        ({"targets": [[0, 2], [3, 1]]}, "label 0 of item 0 is 0: the blank"),
    ],
)
@pytest.mark.parametrize(
    "function", [npuops.ctc_loss, npuops.ctc_loss_and_grad, npuops.native.ctc_loss]
)
def test_bad_arguments_are_named_by_call_and_plan(function, change, words):
    good = {
        "log_probs": np.zeros((5, 2, 4)),
        "targets": [[1, 2], [3, 1]],
        "input_lengths": [5, 5],
        "target_lengths": [2, 2],
    }
    with pytest.raises(ValueError, match=words):
        function(**good | change)
    with pytest.raises(ValueError, match=words):
        npuops.explain(function, **good | change, chip="A2")
