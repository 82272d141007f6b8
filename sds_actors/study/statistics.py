"""Estimates with 95% intervals. None stands for a value that the runs cannot give."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

TAIL = 0.025


class Estimate(NamedTuple):
    value: float | None = None
    low: float | None = None
    high: float | None = None


@lru_cache(4096)
def share(hits: int, trials: int) -> Estimate:
    """With Wilson's interval."""
    from scipy.stats import binomtest

    if not trials:
        return Estimate()
    interval = binomtest(hits, trials).proportion_ci(1 - 2 * TAIL, "wilson")
    return Estimate(hits / trials, float(interval.low), float(interval.high))


def median(times: Sequence[float], censored: Sequence[float]) -> Estimate:
    """The median of finished `times` and of runs that were cut off at the times `censored`.

    A cell's runs share one time limit, so the unfinished rank last and the interval between two
    order statistics is exact. An estimate that falls among them is unknown, but a lower bound
    that does is the limit.
    """
    ranked = np.sort(np.concatenate([times, np.full(len(censored), math.inf)]))
    if not len(ranked):
        return Estimate()
    value, rank = float(np.median(ranked)), _rank(len(ranked))
    low, high = (float(ranked[rank - 1]), float(ranked[-rank])) if rank else (math.inf, math.inf)
    if rank and low == math.inf:
        low = min(censored)
    return Estimate(*(each if each < math.inf else None for each in (value, low, high)))


@lru_cache(4096)
def _rank(count: int) -> int:
    """How far in from each end the interval lies. Fewer than six runs give none."""
    from scipy.stats import binom

    return int(binom.ppf(TAIL, count, 0.5))


def mean(shares: Sequence[float]) -> Estimate:
    """With Student's interval, kept within 0 and 1."""
    from scipy.special import stdtrit

    if len(shares) < 2:
        return Estimate(*shares)
    value, error = float(np.mean(shares)), np.std(shares, ddof=1) / math.sqrt(len(shares))
    margin = float(stdtrit(len(shares) - 1, 1 - TAIL) * error)
    return Estimate(value, max(value - margin, 0.0), min(value + margin, 1.0))
