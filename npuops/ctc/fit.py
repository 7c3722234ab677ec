"""The one score of fit: how much better than chance a greedy decoding matches a transcript.

It is the negative log of an E-value, as in sequence search (Karlin and Altschul, 1990). It looks
only at which class is on top, so it means the same for a sharp model and a soft one. A small
alphabet or a short text earns little, and an untrained model nothing.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

# The level of every test on the input: chance may pass it once in 10,000 tries.
SIGNIFICANT = math.log(10_000)
# A longer input is judged by its start, which bounds the cost. This is four minutes of letters.
SAMPLE_SIZE = 4096
# Texts use few of a large vocabulary's tokens, so none counts as rarer than one in this many.
MAX_ALPHABET = 100
# A text in the wrong direction has more errors than this, even with a long number in it.
_MOSTLY_READ = 1 / 3


class Fit(NamedTuple):
    """How well a hypothesis matches a reference."""

    score: float  # Chance does as well with a probability of at most exp(-score).
    error_rate: float  # The share of the longer of the two that is not matched.

    @property
    def significant(self) -> bool:
        """Whether the match is too good to be chance."""
        return self.score >= SIGNIFICANT

    @property
    def reads_most(self) -> bool:
        """Whether it is significant, and leaves too little unmatched for another order to win."""
        return self.significant and self.error_rate < _MOSTLY_READ


def fit_of(hypothesis: Sequence[Hashable], reference: Sequence[Hashable], alphabet: int) -> Fit:
    """Score the longest common subsequence of two rows of symbols, of `alphabet` possible ones.

    Each choice of that many places in both rows is one try for chance to match them all.
    """
    hypothesis, reference = hypothesis[:SAMPLE_SIZE], reference[:SAMPLE_SIZE]
    matches = LCSseq.similarity(hypothesis, reference)
    longer = max(len(hypothesis), len(reference))
    error_rate = (longer - matches) / max(longer, 1)
    if not matches:
        return Fit(0.0, error_rate)
    # A symbol matches by chance as often as the rest of the reference holds it.
    least = 1 / min(max(alphabet, 1), MAX_ALPHABET)
    rest = max(len(reference) - 1, 1)
    frequency = {s: max((n - 1) / rest, least) for s, n in Counter(reference).items()}
    chances = [frequency[symbol] for symbol in hypothesis if symbol in frequency]
    tries = _log_choices(len(hypothesis), matches) + _log_choices(len(reference), matches)
    return Fit(-matches * math.log(sum(chances) / max(len(chances), 1) or 1) - tries, error_rate)


def outnumbers(count: int, other: int) -> bool:
    """Tell whether one count exceeds another significantly, by the sign test."""
    total = int(count + other)
    return count > other and total * math.log(2) - _log_choices(total, other) >= SIGNIFICANT


def _log_choices(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
