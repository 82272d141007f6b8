"""Activation and the best cluster over time, as the mean over many runs."""

import math
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from sds_actors.theory.case import LARGE_SPACE, Case
from sds_actors.theory.chain import Chain
from sds_actors.theory.covered_settings import NoPrediction
from sds_actors.theory.model import Model, Reals

_STEPS = 2500
_SAMPLES = 10**6
_LONGEST_WAIT = 50
_STILL = 3e-4  # over a few units of time
_MOST_LAG = 0.025  # by which luck may hold the mean back, for the correction to be good


class Curve(NamedTuple):
    time: Reals
    activation: Reals
    cluster: Reals  # the share that is active on the best mapping


def solve(
    model: Model, alpha: float, start: float, hit: float, until: Callable[[tuple[float, ...]], bool]
) -> Curve:
    """An endless swarm's curve, until it settles or reaches a point that is wanted."""
    if model.memory > _LONGEST_WAIT:
        raise NoPrediction(f"it does not cover waits of more than {_LONGEST_WAIT} units of time")
    points, marked = [], (0.0, start, start)
    for time, a, c in islice(model.flow(alpha, start, hit), _STEPS):
        points.append((time, a, c))
        is_over = until(points[-1])
        if time - marked[0] >= 5 + model.memory:
            is_over |= abs(a - marked[1]) < _STILL and -_STILL < c - marked[2] <= _STILL * c
            marked = time, a, c
        if is_over:
            return Curve(*np.array(points).T)
    raise NoPrediction("the swarm changes too slowly")


def curve(case: Case) -> Curve:
    setup, chain = case.setup, Chain.of(case)
    # An even background stands in for a text's. In a short text, that holds only once it settles.
    if setup.scenario.problem.kind != "synthetic" and setup.problem.size < LARGE_SPACE:
        raise NoPrediction(f"a text needs {LARGE_SPACE} mappings")
    end, every = (ticks / setup.timing.per_unit for ticks in (setup.last_tick, setup.sample_every))
    solved = solve(
        case.model, case.alpha, chain.start / chain.agents, chain.hit, lambda point: point[0] >= end
    )
    _, a, c = solved
    mean = np.clip(c + _lag(chain, Chain.of(case, endless=True), solved), 0, 1)
    # A cluster that dies before the end takes its whole share out of the mean.
    if c[-1] * _dying(chain, c[-1], end) > 0.005:
        raise NoPrediction("the cluster is small enough to die by bad luck")
    if end / every > _SAMPLES:
        raise NoPrediction(f"halt.max_time makes more than {_SAMPLES:,} samples")
    corrected, endless = np.interp([mean, c], chain.cluster, chain.activation)
    a = np.clip(a + corrected - endless, mean, 1)
    ticks = np.append(np.arange(0, setup.last_tick, setup.sample_every), setup.last_tick)
    times = ticks / setup.timing.per_unit
    return Curve(times, np.interp(times, solved.time, a), np.interp(times, solved.time, mean))


def _lag(chain: Chain, endless: Chain, solved: Curve) -> Reals:
    """How far the mean over runs lies from the endless swarm's curve, to first order in 1/N."""

    def drift(chain: Chain, share: Reals) -> Reals:
        return np.asarray(chain.drift(share * chain.agents) / chain.agents)

    step, apart = float(solved.time[1]), 0.02
    c = np.minimum(solved.cluster[:-1], 0.95 * chain.cluster[-1])
    here, near, far = (drift(endless, c + k * apart) for k in range(3))
    bends = (here - 2 * near + far) / apart**2
    growths = np.exp(((near - here) / apart - bends * apart / 2) * step)
    noises = sum(chain.rates(solved.cluster[:-1] * chain.agents)) / chain.agents**2
    pushes = drift(chain, c) - here
    mean, variance, lags = 0.0, 0.0, [0.0]
    for growth, bend, noise, push in np.array([growths, bends, noises, pushes]).T.tolist():
        before, variance = variance, growth**2 * variance + growth * noise * step
        mean = growth * mean + (bend * (growth * before + variance) / 4 + push) * step
        if abs(mean) > _MOST_LAG:
            raise NoPrediction("runs differ too much, unless more agents start on the best mapping")
        lags.append(mean)
    return np.array(lags)


def _dying(chain: Chain, share: float, time: float) -> float:
    """Roughly, the probability that a settled cluster dies within a time, and stays dead."""
    if chain.birth[0] <= chain.death[0] or chain.rates(0)[0] > 1:
        return 0
    up, down = chain.rates(np.linspace(1, max(share * chain.agents, 1), 100))
    barrier = share * chain.agents * np.log((up + 1e-300) / (down + 1e-300)).mean()
    return min(1, time * (chain.birth[0] - chain.death[0]) * math.exp(-max(barrier, 0)))
