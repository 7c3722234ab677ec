"""Known wrong versions of the CTC loss and its gradient."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from .._util.dtypes import Array, DType, as_dtype, rounded
from .case import Case, Outputs
from .causes import RAISES, Variant, each
from .limits import item_weights, per_item


def _sweep(emitted: Array, skips: Array, first: slice, combine: Callable[..., Any]) -> Array:
    """Compute the log-probability of the paths up to each frame and state, in `emitted`'s dtype."""
    alpha = np.full(emitted.shape, -np.inf, emitted.dtype)
    alpha[:1, first] = emitted[:1, first]
    for t in range(1, len(emitted)):
        row = np.concatenate(([-np.inf, -np.inf], alpha[t - 1].astype(float)))
        arriving = combine(combine(row[2:], row[1:-1]), np.where(skips, row[:-2], -np.inf))
        alpha[t] = arriving + emitted[t].astype(float)
    return alpha.astype(float)


def _lattice(
    case: Case,
    blank: int | None = None,
    dtype: Any = float,
    combine: Callable[..., Any] = np.logaddexp,
    finish: Callable[..., Any] | None = None,  # What combines the two last states, if it differs.
    may_skip: Callable[[Array], Any] = lambda states: states[2:] != states[:-2],
    starts: slice = slice(0, 2),
    ends: slice = slice(0, 2),  # Counted from the last state.
    gather: Callable[[Array, Array, Array], None] | None = None,
) -> Outputs:
    """Compute the loss and the gradient on a lattice with some rules replaced."""
    log_probs, targets, frames, counts = case.arrays
    scores = log_probs.astype(float).reshape(len(log_probs), frames.size, -1)
    rows = targets if targets.ndim == 2 else np.split(targets, counts.cumsum()[:-1])
    losses, grad = np.where(counts.ravel(), np.inf, 0), np.zeros(scores.shape)
    for n in np.flatnonzero(frames):
        states = np.full(2 * counts.flat[n] + 1, case.options["blank"] if blank is None else blank)
        states[1::2] = rows[n][: counts.flat[n]]
        real = scores[: frames.flat[n], n]
        emitted, skips = real[:, states].astype(dtype), np.zeros(len(states) + 2, bool)
        skips[2:-2] = may_skip(states)
        alpha = _sweep(emitted, skips[:-2], starts, combine)
        losses[n] = -(finish or combine)(*np.r_[alpha[-1, ::-1][ends], -np.inf, -np.inf][:2])
        if case.task.backward or case.operator == "ctc_loss_and_grad":
            beta = _sweep(emitted[::-1, ::-1], skips[:1:-1], ends, combine)[::-1, ::-1]
            posterior = np.zeros(real.shape)
            (gather or np.add.at)(
                posterior.T, states, np.exp(alpha + beta - real[:, states] + losses[n]).T
            )
            grad[: len(real), n] = np.exp(real) - posterior
    if case.options["zero_infinity"]:
        grad[:, losses == np.inf], losses[losses == np.inf] = 0, 0
    outputs = _weighted(case, losses, grad, item_weights(case))
    return outputs if gather else outputs[:1]


def _weighted(case: Case, losses: Array, grad: Array, weights: Array) -> Outputs:
    """Reduce each item's loss and gradient to the outputs of the case."""
    grad = (grad.reshape(len(grad), len(weights), -1) * weights[:, None]).reshape(case.shape)
    is_reduced = case.options["reduction"] != "none"
    loss = np.sum(losses * weights) if is_reduced else losses.reshape(case.shape[1:-1])
    return (grad,) if case.task.backward else (loss, grad)


def _overwrite_labels(posterior: Array, states: Array, values: Array) -> None:
    posterior[states[0]], posterior[states[1::2]] = values[::2].sum(0), values[1::2]


def _unshifted(dtype: DType, a: Array, b: Array) -> Array:
    return np.log(rounded(np.exp(a), dtype).astype(float) + rounded(np.exp(b), dtype))


_DIVISORS: dict[str, Callable[[Array, Array], Any]] = {  # Of the frames and the label counts.
    "the batch size alone": lambda frames, counts: counts.size,
    "its target's length alone": lambda frames, counts: counts.clip(1),
    "the total of the targets' lengths": lambda frames, counts: max(counts.sum(), 1),
    "the total of those lengths, each at least 1": lambda frames, counts: counts.clip(1).sum(),
    "its frames and the batch size": lambda frames, counts: frames.clip(1) * counts.size,
    "the longest target and the batch size": lambda frames, counts: (
        counts.max(initial=1) * counts.size
    ),
    "its target's length even if that is 0": lambda frames, counts: counts * counts.size,
    "1": lambda frames, counts: 1,
}


def _divided(loss_too: bool, divisor: Callable[[Array, Array], Any], case: Case) -> Outputs | None:
    if case.options["reduction"] != "mean":
        return None
    frames, counts = (array.ravel() for array in case.arrays[2:])
    unreduced = per_item(case)
    weights = item_weights(case) * counts.size * counts.clip(1) / divisor(frames, counts)
    outputs = _weighted(case, *unreduced, weights)
    return outputs[:1] if loss_too else (*case.golden()[:-1], outputs[-1])


def _in_items(chosen: Callable[[Case], Any], raises: bool, case: Case) -> Outputs | None:
    """Raise if there are certain items, or let their results be anything."""
    mask = np.ravel(chosen(case)) * 1.0
    if raises:
        return RAISES if mask.any() else None
    masks = _weighted(case, mask, np.ones(case.shape), mask)
    return tuple(np.ma.array(y, mask=m != 0) for y, m in zip(case.golden(), masks, strict=False))


_SPECIAL_ITEMS: dict[str, Callable[[Case], Any]] = {
    "no-frames": lambda case: case.arrays[2] == 0,
    "empty-target": lambda case: case.arrays[3] == 0,
    "impossible-target": lambda case: per_item(case, zero_infinity=False)[0] == np.inf,
}


def _capped(position: int, most: int, case: Case) -> Outputs | None:
    """Cut the frame counts or the label counts off."""
    arrays = list(case.arrays)
    if arrays[position].max() <= most or arrays[1].ndim == 1:
        return None
    arrays[position] = arrays[position].clip(max=most)
    return case.golden(*arrays)[:1]


def _with_gradient(change: Callable[[Array, Array, Case], Array], case: Case) -> Outputs:
    """Change the gradient, given also the mask of the frames beyond each item's length."""
    *loss, grad = case.golden()
    beyond = np.greater_equal.outer(np.arange(len(grad)), case.arrays[2])[..., None]
    return *loss, change(grad, np.broadcast_to(beyond, grad.shape), case)


def _without_softmax(grad: Array, beyond: Array, case: Case) -> Array:
    softmax = np.exp(case.arrays[0].astype(float)) * item_weights(case)[:, None]
    return np.where(grad.any(-1, keepdims=True), grad - softmax, 0)


def _with_every_frame(case: Case) -> Outputs:
    log_probs, targets, frames, _ = case.arrays
    return case.golden(log_probs, targets, np.full_like(frames, len(log_probs)))[:1]


def ctc_variants(case: Case) -> Iterator[Variant]:
    """List the wrong versions of the CTC loss, and of its gradient if the case has one."""
    lattices: list[tuple[str, str, dict[str, Any]]] = [
        ("ignored-option", "It acts as if blank were 0.", {"blank": 0}),
        ("skips-repeats", "", {"may_skip": lambda states: np.arange(2, len(states)) % 2}),
        ("skips-repeats", "It skips labels too.", {"may_skip": lambda _: True}),
        ("narrow-accumulator", "Here it is the lattice.", {"dtype": case.dtype}),
        ("never-skips", "", {"may_skip": lambda _: False}),
        ("best-path-only", "", {"combine": np.maximum}),
    ]
    for name, finish in product(("float32", "float64"), (None, np.logaddexp)):
        combine = partial(_unshifted, as_dtype(name))
        lattices += [("no-shift", "", {"combine": combine, "finish": finish})]
    for name, state in (("blank", slice(0, 1)), ("label", slice(1, 2))):
        lattices += [
            ("one-start-state", f"All its paths start on the first {name}.", {"starts": state}),
            ("one-end-state", f"All its paths end on the last {name}.", {"ends": state}),
        ]
    for cause, detail, rules in lattices:
        yield Variant(cause, detail, partial(_lattice, **rules))
    detail = "For 'mean' it divides each item by {}."
    yield from each("wrong-divisor", detail, _DIVISORS, partial(_divided, True))
    yield Variant("reads-padding", "It runs every item to the last frame.", _with_every_frame)
    for cause, chosen in _SPECIAL_ITEMS.items():
        yield from each(cause, "", (False, True), partial(_in_items, chosen))
    most = [2**k - fewer for k in range(4, 12) for fewer in (0, 1)]
    yield from each("drops-tail", "It stops after {} frames.", most, partial(_capped, 2))
    yield from each("drops-tail", "It stops after {} labels.", most, partial(_capped, 3))
    if case.operator == "ctc_loss" and not case.task.backward:
        return
    yield Variant("gradient-by-log-probs", "", partial(_with_gradient, _without_softmax))
    for gather in (np.ndarray.__setitem__, _overwrite_labels):
        yield Variant("overwrites-posterior", "", partial(_lattice, gather=gather))
    in_padding = partial(_with_gradient, lambda grad, beyond, _: np.ma.array(grad, mask=beyond))
    yield Variant("reads-padding", "The gradient is not 0 there.", in_padding)
    detail = "For 'mean' it divides each item's gradient by {}."
    yield from each("wrong-divisor", detail, _DIVISORS, partial(_divided, False))
    uncleared = partial(_with_gradient, lambda _, __, case: case.golden(zero_infinity=False)[-1])
    yield Variant("ignored-option", "zero_infinity does not clear the gradient.", uncleared)
