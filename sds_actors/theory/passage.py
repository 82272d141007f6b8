"""When the chain is first seen at a given size: the distribution of a first passage.

While a cluster is small, luck decides whether it takes hold. So up to `FEW` members the probability
of each size is followed step by step. From there on it is all but sure to grow, and the rest of the
way takes a time that is nearly normal.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from sds_actors.theory.chain import Chain
from sds_actors.theory.covered_settings import NoPrediction
from sds_actors.theory.distribution import SampledTime
from sds_actors.theory.model import Reals

FEW = 100
_MOST_FOUNDERS = 10  # with more, every run has some
_STEPS = 1500
_AT_ONCE = 1e9  # the rate of a tail that holds no runs
_FINEST = 0.25  # units of time between the samples that are followed one by one
_MOST_SAMPLES = 4000  # in the table of a distribution
_NORMAL = np.array([NormalDist().inv_cdf((k + 0.5) / 32) for k in range(32)])
_OVERSHOOT = 0.583  # by which a random walk passes a far line, in standard deviations of its step
_MOST_DIPS = 0.03  # of the mean time: a longer wait for a hold to begin is not predicted


class _Waiting(NamedTuple):
    """The runs that have not yet reached a size."""

    times: Reals
    left: Reals  # their share at each of the times
    rate: float  # at which they reach it after the last


def first_seen(chain: Chain, goal: int, every: float, hold: float, delay: float) -> SampledTime:
    """The first sample from which the cluster has `goal` members at every sample for `hold`.

    Samples are `every` apart, and the cluster is `delay` later than the chain.
    """
    founders = 0.0
    if delay < 0 == chain.start and (early := _founders(chain, -delay)) < _MOST_FOUNDERS:
        founders, delay = early, 0
    if goal <= FEW:
        step = every * math.ceil(max(_FINEST, hold / 200) / every)
        waiting = _followed(chain, founders, goal, step, round(hold / step))
        if chain.start < goal:
            delay -= (step - every) / 2  # for the samples between two steps
        return _sampled(waiting, np.array([delay]), every)

    waiting = _Waiting(np.zeros(1), np.zeros(1), _AT_ONCE)
    if chain.start < FEW:
        step = min(chain.travel(max(chain.start, 1), FEW).time / 30, 1)
        waiting = _followed(chain, founders, FEW, step, 0)
    mean, variance = 0.0, 0.0
    if chain.start < goal:
        further = 0 if hold else round(_unseen(chain, goal, every))
        mean, variance = chain.climb(max(chain.start, FEW), min(goal + further, chain.agents))
    if math.isinf(mean):
        raise NoPrediction("the match is too near the weakest")
    found = _sampled(waiting, delay + mean + math.sqrt(variance) * _NORMAL, every)
    if hold and _dips(chain, goal, every) > _MOST_DIPS * max(found.mean(), every):
        raise NoPrediction("halt.threshold is too near the plateau")
    return found


def _founders(chain: Chain, lead: float) -> float:
    """The mean number of members at time 0 that would put the mean cluster ahead by `lead`.

    A lead comes from the first moments, when all agents are inactive and draw. That helps only the
    runs in which one of those draws hits, so it is no shift of every run's time.
    """
    growth = max(chain.birth[0] - chain.death[0], 1e-9)
    return float(chain.rates(0)[0] * math.expm1(growth * lead) / growth)


def _unseen(chain: Chain, goal: int, every: float) -> float:
    """A cluster can touch the goal between samples. That is as if the goal were this much higher.

    The formula joins the answer for a walk with no drift to that for a strong drift.
    """
    up, down = chain.rates(goal)
    return 1 / math.hypot(
        1 / (_OVERSHOOT * math.sqrt((up + down) * every)), 2 * (up - down) / (up + down)
    )


def _dips(chain: Chain, goal: int, every: float) -> float:
    """The mean time for which a cluster that has reached the goal is still seen to dip below."""
    up, down = chain.rates(goal)
    wander = (up + down) / (up - down) ** 2
    return float(wander * math.exp(-every / wander / 2))


def _followed(chain: Chain, founders: float, goal: int, step: float, hold: int) -> _Waiting:
    """Wait for the first step at the goal that is followed by `hold` more steps there.

    The cluster starts with `chain.start` members, and a Poisson number with the mean `founders`.
    """
    top = min(chain.agents, goal + FEW)
    up, down = chain.rates(np.arange(top + 1.0))
    up[top] = 0
    with threadpool_limits(1, "blas"):  # on a busy machine, threads make this 30 times slower
        moves = _transitions(up, down, step)
        streak = np.linalg.matrix_power(moves[goal:, goal:], hold)
    state = np.zeros(top + 1)  # by size, the runs that have not completed a streak
    first = min(chain.start, top)
    state[first:] = np.cumprod(np.append(1, founders / np.arange(1, top - first + 1)))
    state /= state.sum()
    entering = state[goal:].copy()
    lasting = []  # for each step, the runs that begin a full streak then, by their size at its end
    left, rate = [1.0], 0.0
    for index in range(_STEPS):
        lasting.append(entering @ streak)
        gone = float(lasting[-1].sum())
        earlier, rate = rate, gone / left[-1]
        left.append(left[-1] - gone)
        if left[-1] < 1e-9:
            return _Waiting(np.arange(index + 1.0) * step, np.append(left[1:-1], 0.0), _AT_ONCE)
        if index > 2 * hold and abs(rate - earlier) < 1e-4 * step * rate:  # the tail has begun
            times = np.arange(index + 1.0) * step
            return _Waiting(times, np.array(left[1:]), -math.log1p(-rate) / step)
        if index >= hold:
            state[goal:] -= lasting[index - hold]
        entering = state[:goal] @ moves[:goal, goal:]
        state = state @ moves
    raise NoPrediction("the swarm changes too slowly")


def _transitions(up: Reals, down: Reals, time: float) -> Reals:
    """The probability of each size from each other after a time, by repeated squaring."""
    halvings = max(math.ceil(math.log2((up + down).max() * time * 20)), 0)
    brief = (np.diag(up[:-1], 1) + np.diag(down[1:], -1) - np.diag(up + down)) * time / 2**halvings
    moves: Reals = np.eye(len(up)) + brief + brief @ brief / 2
    for _ in range(halvings):
        moves = moves @ moves
        moves[moves < 1e-100] = 0  # products of such numbers are slow
    return moves


def _sampled(waiting: _Waiting, delays: Reals, every: float) -> SampledTime:
    """Add one of the equally likely delays, and then wait for a sample."""
    times, left, rate = waiting
    last = max(math.ceil((times[-1] + delays[-1]) / every), 0)
    samples = np.unique(np.linspace(0, last, min(last + 1, _MOST_SAMPLES)).round()) * every
    since = samples[:, None] - np.unique(delays)
    going = np.interp(since, times, left, left=1)
    going *= np.exp(-rate * np.maximum(since - times[-1], 0))
    return SampledTime(samples, 1 - going.mean(axis=1), rate, every)
