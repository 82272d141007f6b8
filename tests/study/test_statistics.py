"""Intervals, on made-up runs whose truth is known."""

import math

import numpy as np
import pytest
from scipy.stats import binom

from sds_actors.study.statistics import Censored, mean, mean_of_shares, median, ratio, share
from tests.validation import intervals
from tests.validation.stopping import covers


def test_a_share_has_the_interval_of_newcombes_examples():
    assert share(81, 263) == pytest.approx((0.308, 0.2527, 0.3676), abs=1e-4)
    assert share(0, 20) == pytest.approx((0, 0, 0.1684), abs=1e-4)
    assert share(0, 0) == (None, None, None)


@pytest.mark.parametrize("runs", [1, 2, 5, 10, 20, 40, 200])
def test_a_share_is_covered_at_any_true_chance(runs):
    """Coverage is least just outside the end of an interval, so those chances are all tried."""
    _, low, high = np.array([share(hits, runs) for hits in range(runs + 1)]).T
    chances = np.concatenate([low[1:] - 1e-12, high[:-1] + 1e-12])[:, None]
    weights = binom.pmf(np.arange(runs + 1), runs, chances)
    assert (weights * (low <= chances) * (chances <= high)).sum(1).min() >= 0.95


@pytest.mark.parametrize("limit", [math.inf, 1.0, 0.75])
def test_a_median_is_covered_however_many_are_censored(limit):
    samples = np.random.default_rng(1).exponential(1, (1000, 40))
    estimates = [median(intervals.cut_off(each, limit)) for each in samples]
    assert 0.94 < np.mean([covers(each, math.log(2)) for each in estimates]) < 0.985


def test_a_median_among_the_censored_is_unknown():
    def of(*times):
        return median(intervals.cut_off(np.array(times, float), 9))

    assert of(1, 2, 3, 4, *[99] * 6) == (None, 2, None)
    assert of(*[99] * 10) == (None, 9, None)
    assert of(1, 2, 3, 4, 5, 6, 7, 99, 99, 99) == (5.5, 2, None)
    assert of(1, 2, 3) == (2, None, None)


def test_a_censored_run_that_may_have_been_early_lowers_a_medians_interval():
    times = np.arange(11.0, 21)
    runs = Censored(np.append(times[:8], [1, 2]), np.append(times[:8], [math.inf] * 2))
    assert median(runs) == (15.5, 2, None)


def test_a_skewed_mean_is_covered():
    samples = np.random.default_rng(1).exponential(1, (1000, 15))
    assert 0.935 < np.mean([covers(mean(each), 1) for each in samples]) < 0.98


def test_a_mean_of_shares_is_covered_and_as_narrow_as_its_spread_allows():
    estimates = [mean_of_shares(each) for each in np.random.default_rng(1).beta(18, 2, (1000, 20))]
    assert 0.935 < np.mean([covers(each, 0.9) for each in estimates]) < 0.975
    assert np.mean([high - low for _, low, high in estimates]) < 0.07  # a share's would be 0.3


@pytest.mark.parametrize("failing", [0.05, 0.12, 0.5])
def test_a_level_is_covered_although_twenty_runs_may_show_no_failure(failing):
    assert intervals.level_coverage(failing, 20, 500, np.random.default_rng(1)) >= 0.93


@pytest.mark.parametrize(
    ("shape", "runs", "least_power"),
    [
        ("alike", 20, 0),
        ("alike, and 90% of the pairs tie", 50, 0),
        ("1.4 times as slow, and like a swarm's waits", 20, 0.5),
        ("slower, and 62% of the pairs tie", 20, 0.7),
    ],
)
def test_a_ratio_is_covered_and_found(shape, runs, least_power):
    coverage, power = intervals.ratio_figures(shape, runs, 500, np.random.default_rng(1))
    assert coverage >= 0.92
    assert power >= least_power if least_power else power <= 0.07


def test_in_a_ratio_a_wait_under_one_counts_as_one():
    first, other = np.array([0, 0.5, 2] * 2), np.array([1, 8, 2.0] * 2)
    assert ratio(first, other).value == pytest.approx(2)
    assert ratio(first[:5], other[:5]) == (None, None, None)
