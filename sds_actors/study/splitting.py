"""Estimating a chance that is too small for plain runs, by adaptive multilevel splitting.

Some runs, the particles, are ranked by how near they came to the goal. Those that came least near
are dropped, and each is replaced by a branch of another, from the moment at which that one first
came nearer. This goes on until all are there. The product of the shares that were kept is an
unbiased estimate of the chance (Bréhier, Gazeau, Goudenège, Lelièvre and Rousset, 2016).
"""

import itertools
import json
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from sds_actors.core.randomness import derive
from sds_actors.scenario.swarm_settings import Reseed
from sds_actors.study.branches import before
from sds_actors.study.statistics import TAIL, Estimate, Floats

CHANCE, RUNS_MADE = "chance", "runs"  # columns
FEWEST, FEWEST_EFFECTIVE = 20, 10  # estimates for an interval: in all, and as if of equal size

# Makes the run with this seed and these reseeds. Gives the times of its looks, and how far it was
# from the goal at each: 0 or less is there.
Distances = Callable[[int, Sequence[Reseed]], tuple[Floats, Floats]]


class Splitting(NamedTuple):
    """One estimate. Unless it is 0, the other fields give a run that gets there, and when."""

    chance: float
    runs: int
    seed: int | None = None
    reseeds: Sequence[dict[str, float]] = ()
    time: float | None = None

    def packed(self) -> str:
        return json.dumps(self)

    @classmethod
    def unpacked(cls, text: str) -> Self:
        return cls(*json.loads(text))


class _Particle(NamedTuple):
    seed: int
    reseeds: tuple[Reseed, ...]
    records: list[tuple[float, float]]  # each time that it came nearer than ever, and how near

    @property
    def nearest(self) -> float:
        return self.records[-1][1]


def split(distances: Distances, particles: int, seed: int, own: Sequence[Reseed] = ()) -> Splitting:
    """One estimate, which `seed` decides. `own` are the scenario's reseeds."""
    draws = (derive(seed, f"splitting {number}", 36) for number in itertools.count())

    def made(seed: int, reseeds: tuple[Reseed, ...]) -> _Particle:
        times, away = distances(seed, reseeds)
        least = np.minimum.accumulate(np.maximum(away, 0))
        looks = [0, *(np.flatnonzero(least[1:] < least[:-1]) + 1).tolist()]
        records = zip(times[looks].tolist(), least[looks].tolist(), strict=True)
        return _Particle(seed, reseeds, list(records))

    def branched(parent: _Particle, bar: float) -> _Particle:
        time = next(time for time, away in parent.records if away < bar)
        reseeds = (*before(parent.reseeds, time), Reseed(time=time, seed=next(draws)))
        return made(parent.seed, reseeds)

    alive = [made(next(draws), tuple(own)) for _ in range(particles)]
    chance, runs = 1.0, particles
    while bar := max(each.nearest for each in alive):
        kept = [each for each in alive if each.nearest < bar]
        if not kept:
            return Splitting(0.0, runs)
        chance *= len(kept) / particles
        runs += particles - len(kept)
        # They take turns from a random one on, which varies less than a draw for each branch.
        first = next(draws)
        turns = range(first, first + particles - len(kept))
        alive = kept + [branched(kept[turn % len(kept)], bar) for turn in turns]
    found = alive[0]
    reseeds = [each.model_dump() for each in found.reseeds]
    return Splitting(chance, runs, found.seed, reseeds, found.records[-1][0])


def estimate(chances: Sequence[float], tail: float = TAIL) -> Estimate:
    """The mean of some estimates, with an interval unless they are too few or too skewed.

    A few large ones carry the mean, so a sample that lacks them is both too low and too narrow.
    Its small ones still show how skewed it is. So the upper end allows for the variance of a
    log-normal law with their spread, and for an error that grows with the chance.
    """
    from scipy.special import stdtrit

    if not any(chances):
        return Estimate()
    count, mean = len(chances), math.fsum(chances) / len(chances)
    scaled = np.array(chances) / mean
    variance = scaled.var(ddof=1) if count >= FEWEST else math.inf
    if (effective := count / (1 + variance)) < FEWEST_EFFECTIVE:
        return Estimate(mean)
    logs = np.log(scaled[scaled > 0])
    implied = np.exp(logs.var(ddof=1)) * count / len(logs) - 1
    reach = stdtrit(effective - 1, 1 - tail) / math.sqrt(count)
    below, above = reach * math.sqrt(variance), reach * math.sqrt(max(variance, implied))
    # Even if every run got there, one in so many might not.
    low = min(mean * (1 - below), tail ** (1 / count))
    return Estimate(mean, float(max(low, 0)), float(min(mean / max(1 - above, 0.01), 1)))
