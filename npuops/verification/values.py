"""The kinds of values in the cases of sum, logsumexp, reciprocal and kl_div, for any shape.

Every case has one right answer, which plain float32 arithmetic reaches with no overflow on the way.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from .. import reference
from .._util.dtypes import Array


@dataclass(frozen=True)
class Draw:
    """A source of random rows, and the range of the dtype in which they will be stored."""

    rng: Generator
    rows: int
    length: int
    smallest: float  # The smallest normal value.
    largest: float

    def uniform(self, low: float, high: float) -> Array:
        """Draw values between two bounds."""
        return self.rng.uniform(low, high, (self.rows, self.length))

    def normal(self, mean: float, spread: float) -> Array:
        """Draw normally distributed values."""
        return self.rng.normal(mean, spread, (self.rows, self.length))

    def signed(self) -> Array:
        """Draw values of either sign, none so small that it could go missing unnoticed."""
        return self.uniform(0.5, 2) * np.sign(self.uniform(-1, 1))

    def by_row(self, *values: Any) -> Array:
        """Make a column that goes through some values, one for each row."""
        return np.resize(np.roll(values, self.rng.integers(len(values))), (self.rows, 1))

    def planted(self, values: Array, value: float) -> Array:
        """Put a value first, last or in the middle of each row, but for every third row."""
        places = self.by_row(0, self.length - 1, self.length // 2, self.length // 3, 0)
        is_spared = np.arange(self.rows)[:, None] % 3 == 2
        return np.where((np.arange(self.length) == places) & ~is_spared, value, values)

    def log_softmax(self, spread: float = 1) -> Array:
        """Draw rows of log-probabilities."""
        logits = self.normal(0, spread)
        return logits - reference.logsumexp(logits, -1, keepdim=True)


def _ordinary(draw: Draw) -> Array:
    x = draw.signed()
    x[0::3, -1:] = x[0::3, :1] = 24  # In 16 bits, only an element that stands out is missed.
    x[2::3] = x[2::3] / 16 - 0.25  # Below any padding of zeros.
    return x


def _peak(draw: Draw) -> Array:
    """Zeros, and in each row one large value: at an end, at the edge of a tile, or anywhere."""
    edges = [2**k + step for k in range(20, 0, -1) for step in (0, -1) if 2**k < draw.length]
    places = [draw.length - 1, 0, *edges, *draw.rng.permutation(draw.length)[: draw.rows]]
    return 24.0 * (np.arange(draw.length) == np.resize(places, (draw.rows, 1)))


def _whole(draw: Draw) -> Array:
    """As many of 1 as of -1. Even 16 bits add these up exactly, so any error is a lost term."""
    signs = np.resize([1.0, -1.0], draw.length)
    return draw.rng.permuted(np.tile(signs, (draw.rows, 1)), axis=1)


def _cancelling(draw: Draw, size: float) -> Array:
    """Values, a small one, and the same values negated: the total grows, and comes back."""
    x, half = draw.uniform(0.01, 1), (draw.length - 1) // 2
    x[:, :half] = size * draw.uniform(0.6, 1)[:, :half]
    x[:, draw.length - half :] = -x[:, :half]
    return x


def _masked(draw: Draw, fill: float) -> Array:
    """Rows of which only the last element, the first, or every other one is not masked."""
    places = np.arange(draw.length)
    kept = np.array([places == draw.length - 1, places == 0, places % 2 == 0])
    return np.where(kept[np.arange(draw.rows) % 3], draw.signed(), fill)


def _whole_rows(draw: Draw, value: float) -> Array:
    x = draw.signed()
    x[::2] = value
    return x


def _exponents(draw: Draw) -> Array:
    """Values from all over the range, of which every other one is a power of two."""
    limit = -np.log2(draw.smallest)
    x = np.floor(draw.uniform(-limit, limit))
    x[:, ::2] += draw.uniform(0, 1)[:, ::2]
    return 2**x * np.sign(draw.signed())


def _subnormal_or_its_reciprocal(draw: Draw) -> Array:
    sizes = np.resize([draw.smallest, draw.largest], (draw.rows, draw.length))
    return np.sign(draw.signed()) * draw.uniform(0.3, 0.9) * sizes


Values = dict[str, Callable[[Draw], Any]]

_SHARED: Values = {
    "ordinary": _ordinary,
    "uniform": lambda d: d.uniform(-5, 5),  # This and the next are the vendor's distributions.
    "normal": lambda d: d.normal(d.rng.uniform(-5, 5), d.rng.uniform(0.1, 2)),
    "nan": lambda d: d.planted(d.planted(d.signed(), d.rng.choice([1, np.inf])), np.nan),
    "inf": lambda d: d.planted(d.signed(), np.inf),
    "minus-inf": lambda d: d.planted(d.signed(), -np.inf),
    "tiny": lambda d: d.signed() * d.smallest * 4,
}
_REDUCED: Values = _SHARED | {
    "peak": _peak,
    "zeros": lambda d: d.signed() * 0,
    "both-infinities": lambda d: d.planted(d.planted(d.signed(), -np.inf), np.inf),
}
SUM: Values = _REDUCED | {
    "whole": _whole,
    "tiny": lambda d: d.uniform(2, 8) * d.smallest,  # With both signs, totals would be subnormal.
    "equal": lambda d: d.uniform(1, 1) * d.by_row(1, 0.1, -0.3),
    "positive": lambda d: d.uniform(0, 1) / (1 + d.length // 30000),
    "unequal": lambda d: d.planted(d.signed() * 10 ** d.uniform(-4, 1), 2048),
    "cancelling": lambda d: _cancelling(d, 10),
    # In float16 the running total leaves the range, and comes back.
    "cancelling-huge": lambda d: _cancelling(d, 60000),
    "huge": lambda d: d.signed() * d.largest / (2 * d.length + 2),
    "overflow": lambda d: d.uniform(0.6, 0.9) * d.largest * d.by_row(1, -1),
    "subnormal": lambda d: d.uniform(0.1, 0.9) * d.smallest,
}
INTEGER_SUM: Values = {name: SUM[name] for name in ("ordinary", "uniform", "peak", "whole")} | {
    # The total needs more bits than the input has, and more than a float has.
    "huge": lambda d: d.rng.integers(
        (top := min(int(d.largest), 2**62 // max(d.length, 1))) // 2, top + 1, (d.rows, d.length)
    ),
}
LOGSUMEXP: Values = _REDUCED | {
    "equal": lambda d: d.normal(0, 0.01) * d.by_row(0, 1) + d.by_row(0, -3, 0),
    "large": lambda d: d.signed() + d.by_row(12, 100, 1000, 30000),
    "very-negative": lambda d: d.signed() - d.by_row(20, 110, 1000, 30000),
    "huge": lambda d: d.uniform(0.25, 0.5) * d.largest * d.by_row(1, -1),
    "unequal": lambda d: d.normal(0, 1) * d.by_row(300, 30) + d.by_row(-1000, 0, 1000),
    "outlier": lambda d: d.planted(d.signed(), 1000),
    "sorted": lambda d: np.sort(d.uniform(-20, 20)) * d.by_row(1, -1),
    "masked": lambda d: _masked(d, -np.inf),
    "masked-finite": lambda d: _masked(d, -d.largest / 2),
    "masked-rows": lambda d: _whole_rows(d, -np.inf),
    # Each is negligible beside the peak, but not all of them together.
    "faint-crowd": lambda d: d.planted(d.normal(0, 0.1) - d.by_row(6, 9, 12, 17), 0),
}
RECIPROCAL: Values = _SHARED | {
    "zeros": lambda d: d.planted(d.planted(d.signed(), 0.0), -0.0),
    "exponents": _exponents,
    "small": lambda d: d.signed() * 10 ** d.uniform(-4, -1),
    "huge": lambda d: d.signed() / d.smallest / 4,
    "subnormal": _subnormal_or_its_reciprocal,
    "overflow": lambda d: d.signed() * d.smallest / 32,
}


def _ordinary_pair(draw: Draw) -> tuple[Array, Array]:
    x, target = -draw.uniform(2, 4), draw.uniform(0.5, 1) / max(draw.length / 1024, 1)
    for corner in (np.s_[:1, :1], np.s_[-1:, -1:]):  # Terms that stand out, even in 16 bits.
        x[corner], target[corner] = -200, 1
    return x, target


def _probabilities(draw: Draw) -> Array:
    return np.exp(draw.log_softmax())


# Each gives the input and the target.
KL_DIV: Values = {
    "ordinary": _ordinary_pair,
    "distributions": lambda d: (d.log_softmax(), _probabilities(d)),
    "uniform": lambda d: (d.uniform(-5, 5), d.uniform(0, 1)),
    "normal": lambda d: (_SHARED["normal"](d), d.uniform(0, 1)),
    "peak": lambda d: (-_peak(d), d.uniform(1, 1)),
    "equal": lambda d: (x := d.log_softmax(), np.exp(x)),
    "negative": lambda d: (-d.uniform(0, 0.125), d.uniform(0.25, 0.5)),
    "unequal": lambda d: (d.log_softmax(30), _probabilities(d)),
    "unnormalised": lambda d: (d.signed() + d.by_row(0, 100, -120), d.uniform(1, 50)),
    "zero-target": lambda d: (d.log_softmax(), d.planted(_probabilities(d), 0.0)),
    "one-hot": lambda d: (d.log_softmax(), _peak(d) / 24),
    "tiny": lambda d: (d.log_softmax(), np.exp(d.uniform(np.log(d.smallest * 4), -7))),
    "small": lambda d: (d.log_softmax(), 10 ** d.uniform(-9, -4)),
    "huge": lambda d: (
        -d.uniform(0.5, 1) * d.largest / (8 + 8 * d.rows * d.length),
        d.uniform(0, 1),
    ),
    # The total overflows float16, and the mean does not.
    "large-total": lambda d: (-d.uniform(20000, 30000), d.uniform(0.5, 1)),
    "nan": lambda d: (d.planted(d.log_softmax(), np.nan), _probabilities(d)),
    "nan-target": lambda d: (d.log_softmax(), d.planted(_probabilities(d), np.nan)),
    "inf": lambda d: (d.planted(d.log_softmax(), np.inf), d.uniform(0.1, 1)),
    "minus-inf": lambda d: (d.planted(d.log_softmax(), -np.inf), d.uniform(0.1, 1)),
}
