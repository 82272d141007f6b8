"""When a run meets its halting rule: the distribution of that time, from the chain."""

import math
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from sds_actors.errors import InputError
from sds_actors.theory.case import Case
from sds_actors.theory.chain import Chain
from sds_actors.theory.coverage import ANY, Covered, NoPrediction, check
from sds_actors.theory.curves import solve
from sds_actors.theory.model import Reals

HALTING: Covered = {
    "halt.rule": ("cluster", "activation"),
    "halt.threshold": ANY,
    "halt.hold": ANY,
    "halt.after": (None, 0),
    "halt.band": ANY,
    "halt.min_cluster": ANY,
    "halt.sample_every": ANY,
    "halt.max_time": ANY,
}

_FEW = 100  # members, beyond which a cluster's growth is all but certain
_STEPS = 1500
_AT_ONCE = 1e9  # the rate of a tail that holds no runs
_FINEST = 0.25  # units of time between the samples that are followed one by one
_CLEAR = 2.5  # standard deviations from threshold to plateau, where the chain wanders otherwise
_NORMAL = np.array([NormalDist().inv_cdf((k + 0.5) / 32) for k in range(32)])


@dataclass(frozen=True)
class ConvergenceTime:
    """A distribution over the times of samples. It ignores `halt.max_time`."""

    _times: Reals = field(repr=False)
    _done: Reals = field(repr=False)  # the share of runs that have converged by each
    _rate: float = field(repr=False)  # at which the rest converge after the last
    _every: float = field(repr=False)  # the time between samples

    def mean(self) -> float:
        listed = self._times @ np.diff(self._done, prepend=0)
        later = self._times[-1] + self._every / -math.expm1(-self._rate * self._every)
        return float(listed + (1 - self._done[-1]) * later)

    def cdf(self, time: ArrayLike) -> Any:
        """The share of runs that have converged by a time."""
        sampled = np.floor(np.asarray(time) / self._every + 1e-9) * self._every
        beyond = -np.expm1(-self._rate * np.maximum(sampled - self._times[-1], 0))
        listed = np.append(0, self._done)[self._times.searchsorted(sampled + 1e-9)]
        return listed + (1 - self._done[-1]) * beyond

    def ppf(self, share: ArrayLike) -> Any:
        """The first time by which a share of runs have converged."""
        shares = np.asarray(share, float)
        if not ((shares >= 0) & (shares <= 1)).all():
            raise InputError(f"share is {shares}, but it is from 0 to 1. For 90%, write 0.9.")
        listed = self._times[self._done[:-1].searchsorted(np.maximum(shares - 1e-12, 1e-12))]
        with np.errstate(divide="ignore", invalid="ignore"):
            beyond = np.fmax(np.log((1 - self._done[-1]) / (1 - shares)), 0) / self._rate
        return listed + np.ceil(beyond / self._every - 1e-9) * self._every

    def __repr__(self) -> str:
        return f"ConvergenceTime(mean={self.mean():.4g}, median={self.ppf(0.5):.4g})"


def convergence_time(case: Case) -> ConvergenceTime:
    setup, halt = case.setup, case.setup.scenario.halt
    check(halt, HALTING, "halt.")
    chain = Chain.of(case)
    goal = _goal(case, chain)
    every = setup.sample_every / setup.timing.per_unit
    hold = -(-setup.timing.tick(halt.hold) // setup.sample_every) * every
    delay, spread, dips = _correction(case, chain, goal), 0.0, 0.0
    if goal <= _FEW:
        step = every * math.ceil(max(_FINEST, hold / 200) / every)
        times, left, rate = _passage(chain, goal, step, round(hold / step))
        delay -= (step - every) / 2 * (chain.start < goal)
    else:
        # Follow chance while the cluster is small. The rest of the way takes a normal time.
        times, left, rate = np.zeros(1), np.zeros(1), _AT_ONCE
        if chain.start < _FEW:
            step = min(chain.travel(max(chain.start, 1), _FEW)[0] / 30, 1)
            times, left, rate = _passage(chain, _FEW, step, 0)
        if chain.start < goal:
            time, added, variance = chain.travel(max(chain.start, _FEW), goal)
            delay, spread = delay + time + added, math.sqrt(variance)
        dips = _dips(chain, goal, every) if hold else 0
        if math.isinf(delay):
            raise NoPrediction("the match is too near the weakest")
    found = _sampled(times, left, rate, delay + spread * _NORMAL, every, hold)
    # The chain knows nothing of the first moments, before the background has settled.
    if 0 <= chain.start - goal < math.sqrt(goal) and found.cdf(hold) < 0.9:
        raise NoPrediction("start.active is too near halt.threshold")
    if dips > 0.03 * found.mean():
        raise NoPrediction("halt.threshold is too near the plateau")
    if _by_chance(case, goal, hold) * found.mean() > 0.02:
        raise NoPrediction("a chance cluster may reach halt.threshold first")
    return found


def _dips(chain: Chain, goal: int, every: float) -> float:
    """The mean time for which a cluster that has reached the goal is still seen to dip below."""
    up, down = chain.rates(goal)
    wander = (up + down) / (up - down) ** 2
    return float(wander * math.exp(-every / wander / 2))


def _goal(case: Case, chain: Chain) -> int:
    """The size at which the cluster meets the rule."""
    halt, agents, idle = case.setup.scenario.halt, chain.agents, case.model.idle
    share = halt.threshold or 0
    if halt.rule == "activation":
        if share < idle + 5 * math.sqrt(idle * (1 - idle) / agents):
            raise NoPrediction("activation may reach halt.threshold by chance")
        level, share = share, float(np.interp(share, chain.activation, chain.cluster))
        if share <= chain.start / agents < level:
            raise NoPrediction("start.active is too near halt.threshold")
    goal = max(2, math.ceil(share * agents - 1e-9))
    settled = case.plateau().cluster * agents
    if not settled:
        raise NoPrediction("the best match is too weak to hold a cluster")
    if settled < goal:
        raise NoPrediction("the swarm settles below halt.threshold")
    noise, pull = sum(chain.rates(settled)), chain.birth[0] - chain.death[0]
    variance, clear = noise / pull / 2, 1 if case.model.relate == "none" else _CLEAR
    if case.setup.timing.lockstep:  # all change at once, so it wanders further than the chain
        variance, clear = settled * (1 - settled / agents) / -math.expm1(-2 * pull), _CLEAR
    if settled - goal <= clear * math.sqrt(max(variance, 0)):
        raise NoPrediction("halt.threshold is too near the plateau")
    return goal


def _correction(case: Case, chain: Chain, goal: int) -> float:
    """How much later the delay equations reach the goal than the chain's drift does."""
    if chain.start >= goal:
        return 0
    share = goal / chain.agents
    start, hit = chain.start / chain.agents, max(chain.hit, 0 if chain.start else share / 1000)
    halt = case.setup.scenario.halt
    # While the cluster grows, the background is not quite the settled one that set the goal.
    watched, level = (1, halt.threshold or 0) if halt.rule == "activation" else (2, share)
    solved = solve(case.model, case.alpha, start, hit, lambda point: point[watched] >= level)
    if solved[watched][-1] < level:
        raise NoPrediction("halt.threshold is too near the plateau")
    later = np.interp(level, solved[watched][-2:], solved.time[-2:])
    endless = replace(Chain.of(case, endless=True), hit=hit)
    return float(later - endless.travel(start * endless.agents, share * endless.agents)[0])


def _passage(chain: Chain, goal: int, step: float, hold: int) -> tuple[Reals, Reals, float]:
    """When the first streak of `hold` more samples at the goal begins.

    Gives times, the share of runs left at each, and the rate at which those left last go.
    """
    top = min(chain.agents, goal + _FEW)
    up, down = chain.rates(np.arange(top + 1.0))
    up[top] = 0
    with threadpool_limits(1, "blas"):  # on a busy machine, threads make this 30 times slower
        moves = _transitions(up, down, step)
        streak = np.linalg.matrix_power(moves[goal:, goal:], hold)
    state = np.zeros(top + 1)  # runs whose streak, if they have one, is not yet complete
    state[min(chain.start, top)] = 1
    entering = state[goal:].copy()
    lasting, left, rate = [], [1.0], 0.0
    for index in range(_STEPS):
        lasting.append(entering @ streak)
        gone = float(lasting[-1].sum())
        earlier, rate = rate, gone / left[-1]
        left.append(left[-1] - gone)
        if left[-1] < 1e-9:
            return np.arange(index + 1.0) * step, np.append(left[1:-1], 0.0), _AT_ONCE
        if index > 2 * hold and abs(rate - earlier) < 1e-4 * step * rate:
            return np.arange(index + 1.0) * step, np.array(left[1:]), -math.log1p(-rate) / step
        if index >= hold:
            state[goal:] -= lasting[index - hold]
        entering = state[:goal] @ moves[:goal, goal:]
        state = state @ moves
    raise NoPrediction("the swarm changes too slowly")


def _transitions(up: Reals, down: Reals, time: float) -> Reals:
    """The chance of each size from each other, after a time."""
    halvings = max(math.ceil(math.log2((up + down).max() * time * 20)), 0)
    brief = (np.diag(up[:-1], 1) + np.diag(down[1:], -1) - np.diag(up + down)) * time / 2**halvings
    moves: Reals = np.eye(len(up)) + brief + brief @ brief / 2
    for _ in range(halvings):
        moves = moves @ moves
        moves[moves < 1e-100] = 0  # products of such numbers are slow
    return moves


def _sampled(
    times: Reals, left: Reals, rate: float, delays: Reals, every: float, hold: float
) -> ConvergenceTime:
    """Add one of the equally likely delays, wait for a sample, and then for the hold."""
    last = max(math.ceil((times[-1] + delays[-1]) / every), 0)
    samples = np.unique(np.linspace(0, last, min(last + 1, 4000)).round()) * every
    since = samples[:, None] - np.unique(delays)
    going = np.interp(since, times, left, left=1)
    going *= np.exp(-rate * np.maximum(since - times[-1], 0))
    return ConvergenceTime(samples + hold, 1 - going.mean(axis=1), rate, every)


def _by_chance(case: Case, goal: int, hold: float) -> float:
    """Roughly, the rate at which some lesser mapping meets the rule."""
    if case.setup.scenario.halt.rule == "activation":
        return 0
    model, setup, rate = case.model, case.setup, 0.0
    kept, recruits = model.heirs(model.idle, 0.0)
    # A mapping's members are negative binomial, with a shape that its fresh draws set.
    shape = setup.agents * (1 - model.idle) / setup.problem.size
    ways = math.lgamma(goal + shape) - math.lgamma(shape) - math.lgamma(goal)
    for score, count in case.lesser.items():
        birth, death = score * recruits, 1 - score * kept
        if birth:
            chance = ways + goal * math.log(birth / death) + shape * math.log1p(-birth / death)
            rate += count * (death - birth) * math.exp(chance - hold * (death - birth))
    return rate
