"""CTC by brute force, which checks npuops.reference too. Nothing here imports npuops."""

from itertools import groupby, product

import numpy as np


def log_softmax(x, axis=-1):
    x = np.asarray(x, float)
    return x - np.logaddexp.reduce(x, axis, keepdims=True)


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
