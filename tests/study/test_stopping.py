"""The rules that answer questions, on made-up runs whose truth is known."""

import numpy as np
import pytest

from sds_actors.study import comparisons
from sds_actors.study.measures import Kind
from sds_actors.study.series import Series
from tests.validation import stopping


def test_a_share_that_stops_by_its_interval_is_covered_whatever_its_chance():
    assert stopping.share_coverage(0.1, np.linspace(0.002, 0.5, 250)).min() > 0.94


def population(rng, scale, limit=2.0):
    times = rng.exponential(scale, stopping.POOL)
    converged = times < limit
    return {
        "converged": Series(Kind.SHARE, converged * 1.0, converged),
        "time": Series(Kind.MEDIAN, times.clip(max=limit), converged),
        "median_time": Series(Kind.MEDIAN, times.clip(max=limit), converged),
        **{f"own_{n}": Series(Kind.MEAN, rng.normal(size=len(times)), converged) for n in range(4)},
    }


def test_equal_variants_are_seldom_called_different_among_many_comparisons():
    rng = np.random.default_rng(1)
    assert stopping.false_differences(population(rng, 1), 3, 30, 150, rng) <= 0.06


def test_times_are_compared_where_both_runs_got_there_and_the_sentence_says_so():
    rng = np.random.default_rng(1)
    times = 1 + rng.exponential(0.5, 200)
    first, other = (
        {
            "converged": Series(Kind.SHARE, (each < 2) * 1.0, each < 2),
            "time": Series(Kind.MEDIAN, each.clip(max=2), each < 2),
            "median_time": Series(Kind.MEDIAN, each.clip(max=2), each < 2),
        }
        for each in (times, times * 1.5)
    )
    pairs = comparisons.pair(stopping.records(first), first, other)
    share, time = pairs
    _, low, high = share.difference(0.0125)
    assert low < np.exp(-2) - np.exp(-2 / 3) < high < 0
    assert time.ratio(0.0125) == pytest.approx((1.5, 1.5, 1.5))
    words = f"over the {(times * 1.5 < 2).sum()} of 200 pairs in which both got there"
    assert words in comparisons.sentence("A", "B", time, 0.0125)


@pytest.mark.parametrize("shape", ["a steep share", "a step", "a mean of all or nothing"])
def test_a_boundary_is_covered(shape):
    assert stopping.boundary_coverage(shape, 20, np.random.default_rng(1)) >= 0.9


@pytest.mark.parametrize(
    ("chance", "outcome"),
    [
        (lambda value: 0.9, "above"),
        (lambda value: 0.1 * value, "below"),
        (lambda value: 0.4 < value < 0.6, "several"),
        (lambda value: 0.5 + value / 2, "capped"),
    ],
)
def test_a_measure_that_does_not_cross_once_has_no_value(chance, outcome):
    rng, search = np.random.default_rng(1), stopping.SHARE._replace(most=400)
    found, runs = stopping.searched(search, lambda at, n: (rng.random(n) < chance(at)) - 0.5)
    assert (found.outcome, found.value, runs <= 400) == (outcome, None, True)
