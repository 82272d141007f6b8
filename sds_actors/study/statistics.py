"""Estimates with intervals. None stands for a value that the runs cannot give.

`tail` is the chance of error on each side, so 0.025 gives a 95% interval. docs/methods.md explains
each method, and gives its measured coverage.
"""

import math
from bisect import bisect_right
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

TAIL = 0.025
# A cell that stops once its interval is narrow tends to stop when that is too narrow by chance.
STOPPED_TAIL = 0.0175
FEWEST_PAIRS = 6  # for a ratio


class Estimate(NamedTuple):
    value: float | None = None
    low: float | None = None
    high: float | None = None


class Censored(NamedTuple):
    """A value for each run, known to lie between two bounds.

    The two are equal for a run that converged. One that was cut off has infinity as its `most`.
    """

    least: Floats
    most: Floats


@lru_cache(4096)
def share(hits: float, trials: int) -> Estimate:
    """With Clopper and Pearson's interval, which covers at least 95% whatever the true chance."""
    from scipy.special import betaincinv

    if not trials:
        return Estimate()
    low = float(betaincinv(hits, trials - hits + 1, TAIL)) if hits else 0.0
    high = float(betaincinv(hits + 1, trials - hits, 1 - TAIL)) if hits < trials else 1.0
    return Estimate(hits / trials, low, high)


def share_difference(differences: Floats, tail: float = TAIL) -> Estimate:
    """Of paired flags, by Bonett and Price: Wald's interval, with a pair added each way."""
    padded = np.append(differences, [1, -1])
    margin = NormalDist().inv_cdf(1 - tail) * padded.std() / math.sqrt(len(padded))
    low, high = np.clip(padded.mean() + np.array([-margin, margin]), -1, 1).tolist()
    return Estimate(float(differences.mean()), low, high)


def mean(values: Floats, tail: float = TAIL) -> Estimate:
    """With Student's interval, widened to Hall's on the side to which the values are skewed."""
    from scipy.special import stdtrit

    count, centre = len(values), float(values.mean())
    if not np.ptp(values):  # a few values may agree by chance, and then give no interval
        return Estimate(centre) if 0.5**count > tail else Estimate(centre, centre, centre)
    spread = float(values.std(ddof=1))
    skew = float((((values - centre) / spread) ** 3).mean())
    student = np.array([1, -1]) * stdtrit(count - 1, 1 - tail) / math.sqrt(count)
    hall = student
    if abs(skew) > 1e-6:
        hall = 3 / skew * (np.cbrt(1 + skew * (student - skew / (6 * count))) - 1)
    ends = centre - spread * np.concatenate([student, hall])
    return Estimate(centre, float(ends.min()), float(ends.max()))


def mean_of_shares(shares: Floats, tail: float = TAIL, least: float = 0.0) -> Estimate:
    """As `mean`, kept from `least` to 1. For differences of shares, `least` is -1."""
    value, low, high = mean(shares, tail)
    if low is None or high is None:
        return Estimate(value)
    return Estimate(value, max(low, least), min(high, 1.0))


def mean_with_strays(values: Floats, strays: tuple[float, float], tail: float = TAIL) -> Estimate:
    """For values that mostly agree, although a rare one lies far out, where no run may have been.

    Each end is Student's, after adding the one of `strays` on its side.
    """
    from scipy.special import stdtrit

    centre = float(values.mean())
    if len(values) < 2:
        return Estimate(centre)
    reach = stdtrit(len(values), 1 - tail) / math.sqrt(len(values) + 1)
    below, above = (np.append(values, stray) for stray in strays)
    low, high = below.mean() - reach * below.std(ddof=1), above.mean() + reach * above.std(ddof=1)
    least, most = min(below.min(), above.min()), max(below.max(), above.max())
    return Estimate(centre, float(max(low, least)), float(min(high, most)))


def ratio(first: Floats, other: Floats, tail: float = TAIL) -> Estimate:
    """The geometric mean of the pairs' ratios, `other` over `first`. Under 1 counts as 1.

    The median of the ratios would not do, since it is 1 wherever most pairs tie. If all tie, that
    says nothing of how far a rare pair may differ, so there is no interval.
    """
    if len(first) < FEWEST_PAIRS:
        return Estimate()
    logs = np.log(np.maximum(other, 1) / np.maximum(first, 1))
    found = mean(logs, tail) if logs.any() else Estimate(0.0)
    return Estimate(*(None if each is None else math.exp(each) for each in found))


def median(runs: Censored, tail: float = TAIL) -> Estimate:
    """With the exact interval between two order statistics.

    The estimate and the upper end rank the censored runs last, and are unknown if they fall among
    them. The lower end takes each at its least, so the interval holds wherever they really lie.
    """
    least, most = np.sort(runs.least), np.sort(runs.most)
    rank = _rank(len(least), tail)
    if not rank:
        return _finite(float(np.median(most)), math.inf, math.inf)
    return _finite(float(np.median(most)), least[rank - 1], most[-rank])


@lru_cache(4096)
def _rank(count: int, tail: float) -> int:
    """How far in from each end a median's interval lies. At 95%, fewer than six runs give none."""
    from scipy.special import bdtr

    return bisect_right(range(count), tail, key=lambda below: float(bdtr(below, count, 0.5)))


def _finite(*numbers: float) -> Estimate:
    return Estimate(*(float(each) if math.isfinite(each) else None for each in numbers))
