"""A known figure beside the product's, and the runs that measure one."""

import math
from typing import NamedTuple

import numpy as np

from sds_actors import simulate

PLATEAU = 0.015  # allowed at 1,000 agents over 200 units of time, away from the weakest match
SIGMAS = 3.3  # one in a thousand


class Figure(NamedTuple):
    what: str
    expected: float
    measured: float
    allowed: float
    places: int = 3

    @property
    def agrees(self):
        return abs(self.measured - self.expected) <= self.allowed

    def cells(self):
        numbers = (f"{each:,.{self.places}f}" for each in self[1:4])
        return self.what, *numbers, "yes" if self.agrees else "**no**"


def settled(scenario, engine="compiled"):
    """The mean activation and largest cluster from time 50 on, or over a short run's end."""
    trace = simulate(scenario, engine=engine).trace
    later = trace.time > min(50, trace.time[-1] - 25)
    return trace.activation[later].mean(), trace.largest_cluster[later].mean()


def repeated(scenario, runs, **options):
    first = (scenario.seed or 0) * runs
    for seed in range(first, first + runs):
        yield simulate(scenario.replace({"seed": seed}), engine="compiled", **options)


def mean_time(what, expected, times, slack=0.0):
    """`slack` is for an expected value that is itself rounded or simulated."""
    error = np.std(times, ddof=1) / math.sqrt(len(times))
    return Figure(f"{what}, {len(times)} runs", expected, np.mean(times), SIGMAS * error + slack, 1)
