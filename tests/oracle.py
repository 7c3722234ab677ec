"""The operators again, slowly and in float64. Nothing here imports npuops."""

from itertools import groupby, product

import numpy as np


def log_softmax(x, axis=-1):
    x = np.asarray(x, float)
    return x - np.logaddexp.reduce(x, axis, keepdims=True)


def logsumexp(x, axes):
    x = x.astype(float)
    with np.errstate(invalid="ignore"):
        for axis in sorted(axes, reverse=True):
            x = np.logaddexp.reduce(x, axis, initial=-np.inf)
    return x


def kl_terms(x, target, log_target):
    x, target = x.astype(float), target.astype(float)
    with np.errstate(all="ignore"):
        if log_target:
            return np.exp(target) * (target - x)
        return np.where(target == 0, 0, target * np.log(target)) - target * x


def spelled(path, blank):
    return [label for label, _ in groupby(path) if label != blank]


def path_scores(log_probs, target, blank=0):
    """Every path that spells the target, with its log-probability."""
    frames, classes = log_probs.shape
    return {
        path: sum(float(log_probs[t, c]) for t, c in enumerate(path))
        for path in product(range(classes), repeat=frames)
        if spelled(path, blank) == list(target)
    }


def log_alpha(log_probs, target, blank=0, combine=np.logaddexp):
    states = np.full(2 * len(target) + 1, blank)
    states[1::2] = target
    may_skip = np.r_[False, False, states[2:] != states[:-2]][: len(states)]
    alpha = np.full((len(log_probs), len(states)), -np.inf)
    row = np.r_[0, np.full(len(states) - 1, -np.inf)]
    for t, frame in enumerate(log_probs.astype(float)):
        padded = np.r_[-np.inf, -np.inf, row]
        row = combine(combine(row, padded[1:-1]), np.where(may_skip, padded[:-2], -np.inf))
        alpha[t] = row = row + frame[states]
    return alpha


def ctc_nll(log_probs, target, blank=0):
    if not len(log_probs):
        return np.inf if len(target) else 0.0
    return -np.logaddexp.reduce(log_alpha(log_probs, target, blank)[-1, -2:])


def ctc_grad(log_probs, target, blank=0):
    """Softmax minus posterior, for finite log-probabilities."""
    log_probs = log_probs.astype(float)
    states = np.full(2 * len(target) + 1, blank)
    states[1::2] = target
    both = log_alpha(log_probs, target, blank)
    nll = -np.logaddexp.reduce(both[-1, -2:])
    both += log_alpha(log_probs[::-1], target[::-1], blank)[::-1, ::-1]
    grad = np.exp(log_probs)
    for t, row in enumerate(both):
        grad[t] -= np.bincount(states, np.exp(row - log_probs[t, states] + nll), grad.shape[1])
    return grad
