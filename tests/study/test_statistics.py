import math

import numpy as np
import pytest

from sds_actors.study.statistics import mean, median, share


def test_wilson_intervals_match_newcombes_examples():
    assert share(81, 263) == pytest.approx((0.308, 0.2553, 0.3662), abs=1e-4)
    assert share(0, 20) == pytest.approx((0, 0, 0.1611), abs=1e-4)
    assert share(0, 0) == (None, None, None)


def coverage(estimates, truth):
    return np.mean([(low or 0) <= truth <= (high or math.inf) for _, low, high in estimates])


@pytest.mark.parametrize("chances", [(0, 0.2), (0.2, 0.8)])
def test_the_interval_of_a_share_covers_the_truth(chances):
    """Coverage swings with the chance, as counts are whole, so it is taken over many chances."""
    rng = np.random.default_rng(1)
    truths = rng.uniform(*chances, 4000)
    covered = [coverage([share(int(rng.binomial(40, each)), 40)], each) for each in truths]
    assert 0.94 < np.mean(covered) < 0.965


@pytest.mark.parametrize("limit", [math.inf, 1.0, 0.75])
def test_the_interval_of_a_median_covers_the_truth_however_many_are_censored(limit):
    samples = np.random.default_rng(1).exponential(1, (2000, 40))
    estimates = [median(each[each <= limit], [limit] * sum(each > limit)) for each in samples]
    assert 0.94 < coverage(estimates, math.log(2)) < 0.98


def test_the_interval_of_a_mean_covers_the_truth():
    samples = np.random.default_rng(1).normal(0.5, 0.05, (2000, 5))
    assert 0.935 < coverage(map(mean, samples), 0.5) < 0.965


def test_a_median_among_the_censored_is_unknown():
    assert median([1, 2, 3, 4], [9] * 6) == (None, 2, None)
    assert median([], [9] * 10) == (None, 9, None)
    assert median([1, 2, 3, 4, 5, 6, 7], [9] * 3) == (5.5, 2, None)
    assert median([1, 2, 3], []) == (2, None, None)
