"""The coverage and power of the intervals of ratios and levels, on made-up runs."""

import math
from functools import cache

import numpy as np

from sds_actors.study.comparisons import Pairs
from sds_actors.study.measures import MEASURES, Kind
from sds_actors.study.series import Series
from sds_actors.study.statistics import TAIL, Censored, ratio
from tests.validation.stopping import covers

# Two cells' times, from two independent waiting times and a uniform number for each pair.
PAIRINGS = {
    "alike": lambda a, b, u: (a, b),
    "alike, and 90% of the pairs tie": lambda a, b, u: (a, np.where(u < 0.9, a, b)),
    "alike, and takes few values": lambda a, b, u: (np.round(20 + a / 40), np.round(20 + b / 40)),
    "1.4 times as slow, and like a swarm's waits": lambda a, b, u: (100 + a, 1.4 * (100 + b)),
    "1.6 times as slow, and all luck": lambda a, b, u: (a, 1.6 * b),
    "slower, and 62% of the pairs tie": lambda a, b, u: (a, np.where(u < 0.625, a, a + 1.6 * b)),
    "slower, and 90% of the pairs tie": lambda a, b, u: (a, np.where(u < 0.9, a, a + 1.6 * b)),
}
FAILING = (0.01, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 0.9, 0.97)  # shares of the runs


def cut_off(times, limit):
    return Censored(np.minimum(times, limit), np.where(times <= limit, times, math.inf))


def drawn(shape, runs, rng):
    return PAIRINGS[shape](*rng.exponential(100, (2, runs)), rng.random(runs))


@cache
def truth(shape):
    first, other = np.maximum(drawn(shape, 400_000, np.random.default_rng(0)), 1)
    return 1 if shape.startswith("alike") else np.exp(np.log(other / first).mean())


def ratio_figures(shape, runs, studies, rng):
    """The share of studies that cover the true ratio, and that call the cells different."""
    found = [ratio(*drawn(shape, runs, rng)) for _ in range(studies)]
    covered = np.mean([covers(each, truth(shape)) for each in found])
    return covered, np.mean([not covers(each, 1) for each in found])


def levels(failing, runs, rng):
    """The best holds about 80%, or else nothing."""
    values = rng.normal(0.8, 0.02, runs) * (rng.random(runs) >= failing)
    return Series(Kind.LEVEL, values, values > 0)


def level_coverage(failing, runs, studies, rng):
    found = (levels(failing, runs, rng).estimate() for _ in range(studies))
    return np.mean([covers(each, 0.8 * (1 - failing)) for each in found])


def level_difference_coverage(failing, runs, studies, rng):
    """Against a cell that never fails."""
    cells = ((levels(0, runs, rng), levels(failing, runs, rng)) for _ in range(studies))
    found = (Pairs(MEASURES["level"], *each).difference(TAIL) for each in cells)
    return np.mean([covers(each, -0.8 * failing) for each in found])
