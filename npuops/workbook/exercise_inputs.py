"""Random arguments for the exercises. The numbers are short, so that a reader can work by hand."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

from .._util.arrays import Spec
from .._util.dtypes import DEVICE_DTYPES, Array
from .._util.shapes import Shape
from ..catalogue import OPERATORS, example_arguments
from ..chips import CHIPS
from ..plan import explain
from .judging import Arguments

DTYPES_ON_CHIPS = list(product(DEVICE_DTYPES, (chip.name for chip in CHIPS)))


def _one_of(rng: Generator, *options: Any) -> Any:
    return options[rng.integers(len(options))]


def _shape(rng: Generator, size: int) -> Shape:
    """One to four axes, more and longer as the size grows."""
    rank = rng.integers(1, min(size, 4) + 1)
    return tuple(rng.integers(1, 3 + size // 3, rank).tolist())


def _frames(rng: Generator, size: int) -> Shape:
    return size, int(rng.integers(2, 6))


def _distributions(rng: Generator, shape: Shape, zeros: bool = False) -> Array:
    """Rows of hundredths that add up to 1."""
    *rows, classes = shape
    weights = rng.dirichlet(np.ones(classes), rows)
    if zeros:
        return rng.multinomial(5, weights) / 5
    return (1 + rng.multinomial(100 - classes, weights)) / 100


def _logits(rng: Generator, shape: Shape) -> Array:
    """Logits with a row offset of 0 or ±1000. At times they spread over thousands in a row."""
    offsets = rng.choice([0, 0, 1000, -1000], (*shape[:-1], 1))
    return offsets + rng.integers(-8, 9, shape) * _one_of(rng, 0.5, 0.5, 200.0)


def _string(rng: Generator, symbols: str, runs: int) -> str:
    return "".join(_one_of(rng, *symbols) * _one_of(rng, 1, 1, 2, 3) for _ in range(runs))


def frame(rng: Generator, size: int) -> Arguments:
    return (int(rng.integers(4**size)),)


def emissions(rng: Generator, size: int) -> Arguments:
    """Logits without a tie for a frame's best class."""
    frames, classes = _frames(rng, size)
    return (np.array([rng.choice(19, classes, replace=False) - 9.0 for _ in range(frames)]),)


def normal_float16(rng: Generator, size: int) -> Arguments:
    power = int(rng.integers(max(-2 * size, -14), 2 * size))
    return ((1 + int(rng.integers(8)) / 8) * 2.0**power,)


def any_float16s(rng: Generator, size: int) -> Arguments:
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, 2.0**-20, -(2.0**-20)]
    return (rng.choice([*special, *rng.integers(-40, 40, 7) / 4], size).astype(np.float16),)


def plan(rng: Generator, size: int) -> Arguments:
    name, (dtype, chip) = _one_of(rng, "sum", *OPERATORS), _one_of(rng, *DTYPES_ON_CHIPS)
    if name == "sum":  # With a dtype, a sum can have Casts on either side.
        wanted = _one_of(rng, *DEVICE_DTYPES)
        return (explain(OPERATORS[name], Spec(size, dtype), dtype=wanted, chip=chip),)
    return (explain(OPERATORS[name], *example_arguments(name, dtype), chip=chip),)


def plan_with_repeats() -> Arguments:
    """Two calls' launches as one plan, since no single call launches an AiCpu kernel twice."""
    once = explain(OPERATORS["sum"], Spec(8, "int32"), chip="910A")
    return (replace(once, steps=2 * once.steps),)


def reduction(rng: Generator, size: int) -> Arguments:
    """A shape, some of its axes counted from either end, and keep_dim."""
    shape = _shape(rng, size)
    axes = rng.permutation(len(shape))[: rng.integers(len(shape) + 1)]
    axes -= len(shape) * rng.integers(2, size=len(axes))
    return shape, axes.tolist(), _one_of(rng, False, True)


def rows_with_nonzero_sums(rng: Generator, size: int) -> Arguments:
    x = rng.integers(-2, 10, _shape(rng, size)).astype(float)
    x[..., 0] += x.sum(-1) == 0
    return (x,)


def float16s(rng: Generator, size: int) -> Arguments:
    return ((rng.integers(1, 60, _shape(rng, size)) * _one_of(rng, 1, 1024)).astype(np.float16),)


def two_logs(rng: Generator, size: int) -> Arguments:
    return tuple(_logits(rng, (2,)).tolist())


def logits(rng: Generator, size: int) -> Arguments:
    return (_logits(rng, _shape(rng, size)),)


def two_distributions(rng: Generator, size: int) -> Arguments:
    shape = (size + 1,)
    return _distributions(rng, shape, _one_of(rng, False, True)), _distributions(rng, shape)


def mean_and_shape(rng: Generator, size: int) -> Arguments:
    return int(rng.integers(1, 100)) / 10, _shape(rng, size)


def input_and_target(rng: Generator, size: int) -> Arguments:
    shape = (*_shape(rng, size)[1:], int(rng.integers(2, 6)))
    return np.log(_distributions(rng, shape)), _distributions(rng, shape, _one_of(rng, False, True))


def path(rng: Generator, size: int) -> Arguments:
    return (_string(rng, "abc--", 2 * size - 1),)


def text(rng: Generator, size: int) -> Arguments:
    return (_string(rng, "abc", size),)


def losses_and_lengths(rng: Generator, size: int) -> Arguments:
    return (rng.integers(1, 40, size) / 2).tolist(), rng.integers(0, 6, size).tolist()


def probabilities(rng: Generator, size: int) -> Arguments:
    return (_distributions(rng, _frames(rng, size)),)


def scores_of_any_kind(rng: Generator, size: int) -> Arguments:
    """Probabilities, log-probabilities, or logits that are easy to mistake for either."""
    shape = _frames(rng, size)
    p, with_zeros = _distributions(rng, shape), _distributions(rng, shape, zeros=True)
    signed = p + np.r_[-1, 1, np.zeros(shape[1] - 2)]  # Its rows still add up to 1.
    not_normalised = p / 2, np.log(p) - 1, signed, _logits(rng, shape) + 10
    return (_one_of(rng, p, with_zeros, np.log(p), np.log(p), *not_normalised),)


def targets_and_lengths(rng: Generator, size: int) -> Arguments:
    targets = [rng.integers(1, 4, rng.integers(1, 5)).tolist() for _ in range(size)]
    return targets, [max(1, len(labels) + int(rng.integers(-1, 3))) for labels in targets]


def log_probs_and_path(rng: Generator, size: int) -> Arguments:
    shape = _frames(rng, size)
    return np.log(_distributions(rng, shape)), rng.integers(shape[1], size=size)


def actual_and_golden(rng: Generator, size: int) -> Arguments:
    actual, golden = rng.integers(-4, 5, (2, size)) * _one_of(rng, 0.5, 2.0**-23)
    return actual.astype(np.float32), golden


def near_cann_limits(rng: Generator, size: int) -> Arguments:
    """A float16 result whose mean and largest errors lie on either side of their limits."""
    count = _one_of(rng, size, 10 * size)
    actual = (rng.integers(-9, 10, count) * _one_of(rng, 1 / 64, 1, 64)).astype(np.float16)
    errors = np.full(count, _one_of(rng, 0, 0, 0.3, 0.99, 1.01, 2))
    errors[rng.integers(count)] = _one_of(rng, 0, 3.3, 9.9, 10.1, 30)
    return actual, actual / (1 + _one_of(rng, 1, -1) * errors * 2**-10)


def near_torch_npu_limits(rng: Generator, size: int) -> Arguments:
    """A float32 result with a few elements that miss absolutely, relatively, or both ways."""
    count = _one_of(rng, size, 5000 * size + 1)
    golden = np.ones(count)
    actual = golden.copy()
    # Golden values and errors: both kinds of miss, only absolute, only relative, and neither.
    misses = (1, 2.0**-11), (1024, 2.0**-6), (2.0**-10, 2.0**-15), (1, 2.0**-15)
    for at in rng.integers(count, size=rng.integers(1, size + 2)):
        value, error = _one_of(rng, *misses)
        golden[at] = value * _one_of(rng, 1, -1)
        actual[at] = golden[at] + error * _one_of(rng, 1, -1)
    return actual.astype(np.float32), golden


def two_means(rng: Generator, size: int) -> Arguments:
    (a, b), (m, n) = rng.integers(-9, 10, 2).tolist(), rng.integers(1, 3 * size, 2).tolist()
    return float(a), m, float(b), n


def two_states(rng: Generator, size: int) -> Arguments:
    def state() -> tuple[float, float]:
        peak = float(rng.integers(-3, 4) + offset)
        total = float(rng.integers(1, size + 2))
        return _one_of(rng, (-np.inf, 0.0), (-np.inf, total), (peak, total), (peak, total))

    offset = _one_of(rng, 0, 0, 1000, -1000)
    return *state(), *state()


def x_and_grad_output(rng: Generator, size: int) -> Arguments:
    shape = _shape(rng, size)
    return rng.choice([-4, -1, 0.5, 1, 2], shape), rng.integers(-3, 4, shape).astype(float)


def x_and_grad_of_rows(rng: Generator, size: int) -> Arguments:
    x, grad_output = x_and_grad_output(rng, size)
    return x, grad_output[..., 0]
