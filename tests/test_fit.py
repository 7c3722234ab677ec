"""The score of fit keeps its promise: chance reaches a score s at most once in exp(s) tries."""

import math

import numpy as np
import pytest

from npuops.ctc.fit import fit_of, outnumbers


@pytest.mark.parametrize("alphabet", [1, 2, 4, 30, 5000])
@pytest.mark.parametrize("length", [1, 3, 10, 60])
def test_chance_seldom_scores(rng, alphabet, length):
    rows = rng.integers(0, alphabet, (2000, 2, length)).tolist()
    scores = np.array([fit_of(*pair, alphabet).score for pair in rows])
    assert np.mean(scores > math.log(100)) <= 0.01


def test_an_exact_match_earns_the_information_of_its_symbols():
    assert fit_of("abcde", "abcde", 26) == (pytest.approx(5 * math.log(26)), 0)
    assert fit_of("aaaaa", "aaaaa", 26) == (0, 0)
    assert fit_of("abxde", "abcde", 26) == pytest.approx((4 * math.log(26) - 2 * math.log(5), 0.2))


def test_the_sign_test():
    assert [outnumbers(*pair) for pair in [(14, 0), (13, 0), (0, 14), (60, 40)]] == [1, 0, 0, 0]
