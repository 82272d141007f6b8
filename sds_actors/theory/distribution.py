"""The distribution of the time at which a run converges."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sds_actors.errors import InputError
from sds_actors.theory.model import Reals, Shares


@dataclass(frozen=True)
class SampledTime:
    """A random time that falls on a sample: a table, and an exponential tail beyond it."""

    _times: Reals = field(repr=False)
    _done: Reals = field(repr=False)  # the share of runs whose time has come by each of `_times`
    _rate: float = field(repr=False)  # of the tail
    _every: float = field(repr=False)  # the time between samples

    def mean(self) -> float:
        listed = self._times @ np.diff(self._done, prepend=0)
        later = self._times[-1] + self._every / -math.expm1(-self._rate * self._every)
        return float(listed + (1 - self._done[-1]) * later)

    def cdf(self, time: ArrayLike) -> Shares:
        """The share of runs whose time is at most this."""
        sampled = np.floor(np.asarray(time) / self._every + 1e-9) * self._every
        beyond = -np.expm1(-self._rate * np.maximum(sampled - self._times[-1], 0))
        listed = np.append(0, self._done)[self._times.searchsorted(sampled + 1e-9)]
        return listed + (1 - self._done[-1]) * beyond

    def ppf(self, share: ArrayLike) -> Shares:
        """The first time at which `cdf` reaches this share. The median is `ppf(0.5)`."""
        shares = np.asarray(share, float)
        if not ((shares >= 0) & (shares <= 1)).all():
            raise InputError(f"share is {shares}, but it is from 0 to 1. For 90%, write 0.9.")
        listed = self._times[self._done[:-1].searchsorted(np.maximum(shares - 1e-12, 1e-12))]
        with np.errstate(divide="ignore", invalid="ignore"):
            beyond = np.fmax(np.log((1 - self._done[-1]) / (1 - shares)), 0) / self._rate
        return listed + np.ceil(beyond / self._every - 1e-9) * self._every


class Wait(NamedTuple):
    """A cell's wait for the line of a study."""

    line: float
    median: float
    level: float  # at which the best cluster settles
    converged: float | None  # the share of runs that hold the line at the deadline, if known


@dataclass(frozen=True, repr=False)
class ConvergenceTime(SampledTime):
    """The distribution of `Result.converged_at`, over runs that have all the time they need.

    `level` is the share of the swarm at which the best cluster settles. `converged` is the share
    of runs that halt as converged within `halt.max_time`, or None if theory cannot say. It is less
    than `cdf(max_time)`, because a run halts some time after it has converged.
    """

    level: float
    converged: float | None

    @property
    def median(self) -> float:
        return float(self.ppf(0.5))

    def __repr__(self) -> str:
        return (
            f"ConvergenceTime(mean={self.mean():.4g}, median={self.median:.4g}, "
            f"level={self.level:.3f})"
        )
