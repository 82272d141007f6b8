"""The distribution of `Result.converged_at`.

Each halting rule that theory covers comes down to a goal: a size that the best cluster must reach.
`passage.py` says when the chain reaches it. The chain ignores that hints take time, and that the
background needs a moment to settle, so the delay equations correct it for both.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sds_actors.halting import rule_of
from sds_actors.halting.equilibrium_test import FIRST_JUDGEMENT, REACHED
from sds_actors.scenario.coverage import ANY, Covered
from sds_actors.theory.case import LARGE_SPACE, Case
from sds_actors.theory.chain import Chain
from sds_actors.theory.covered_settings import NoPrediction, check
from sds_actors.theory.distribution import ConvergenceTime, SampledTime, Wait
from sds_actors.theory.passage import FEW, first_seen
from sds_actors.theory.predicted_curves import solve

HALTING: Covered = {
    "halt.rule": ("equilibrium", "cluster", "activation"),
    "halt.threshold": ANY,
    "halt.hold": ANY,
    "halt.after": (None, 0),
    "halt.band": ANY,
    "halt.min_cluster": ANY,
    "halt.sample_every": ANY,
    "halt.max_time": ANY,
}

_LARGE_SWARM = 100
_CLEAR = 2.5  # standard deviations from threshold to plateau, where the chain wanders otherwise
_MOST_WANDER = 0.25  # of its size: a cluster that wanders more has no level to speak of
_SLACK = 1.5  # `equilibrium` mostly halts a run within this factor of the earliest that it can
# A mean over a tenth of a run of length T has a variance of 20 * memory * deviation**2 / T. The
# rule wants it to scatter by at most an eighth of the level.
_AVERAGING = 20 * 8**2
_MOST_DOUBT = 0.1  # about the share of runs that converge within the time limit


class _Settled(NamedTuple):
    """The size of the settled cluster, in agents."""

    mean: float
    deviation: float
    memory: float  # the time in which it returns towards its mean


def convergence_time(case: Case) -> ConvergenceTime:
    halt = case.setup.scenario.halt
    check(halt, HALTING, "halt.")
    chain = Chain.of(case)
    # Lesser mappings then have clusters that matter, which the chain leaves out.
    if case.setup.problem.size < LARGE_SPACE and chain.agents < _LARGE_SWARM:
        raise NoPrediction(f"it needs at least {_LARGE_SWARM} agents or {LARGE_SPACE} mappings")
    settled = _settled(case, chain)
    if _watched(case) is None:
        time, converged = _to_equilibrium(case, chain, settled)
    else:
        time, converged = _to_threshold(case, chain, settled)
    return ConvergenceTime(**vars(time), level=settled.mean / chain.agents, converged=converged)


def wait(case: Case, line: float | None, deadline: float | None) -> Wait:
    """The time until the best first holds a study's `line`: that of a threshold with no hold."""
    if line is None:
        raise NoPrediction("the sweep's pilot finds the line, unless sweep.line states it")
    scenario = case.setup.scenario
    halt = scenario.halt.model_copy(update={"rule": "cluster", "threshold": line, "hold": 0.0})
    setup = replace(case.setup, scenario=scenario.model_copy(update={"halt": halt}))
    try:
        time = convergence_time(replace(case, setup=setup))
    except NoPrediction as reason:
        raise NoPrediction(str(reason).replace("halt.threshold", "the line")) from None
    # A study places the crossing between two samples, and so must its median.
    samples = np.array([max(time.median - halt.sample_every, 0), time.median])
    median = float(np.interp(0.5, time.cdf(samples), samples))
    if deadline is None:
        return Wait(line, median, time.level, None)
    # A run that gets there within the last fifth may or may not hold the line on average.
    least, most = time.cdf(np.array([0.8, 1]) * deadline)
    converged = float(least + most) / 2 if most - least <= _MOST_DOUBT else None
    return Wait(line, median, time.level, converged)


def _watched(case: Case) -> str | None:
    """What must reach `halt.threshold`. Of the rules in HALTING, only `equilibrium` has nothing."""
    return rule_of(case.setup.scenario).watches


def _settled(case: Case, chain: Chain) -> _Settled:
    size = case.plateau().cluster * chain.agents
    if not size:
        raise NoPrediction("the best match is too weak to hold a cluster")
    # In a small swarm it matters that nobody asks itself.
    size += (chain.balance - Chain.of(case, endless=True).balance) * chain.agents
    size = min(max(size, 1), chain.agents)
    pull = max(chain.drift(size - 1) - chain.drift(size), 1e-9)  # back towards that size
    if case.setup.timing.lockstep:  # all change at once, so it wanders further than the chain
        variance = size * (1 - size / chain.agents) / -math.expm1(-2 * pull)
    else:
        variance = sum(chain.rates(size)) / pull / 2
    # It recovers from a dip more slowly than it falls from a peak, so its mean is a little lower.
    return _Settled(max(size - variance / size, 0), math.sqrt(max(variance, 0)), 1 / pull)


def _to_equilibrium(
    case: Case, chain: Chain, settled: _Settled
) -> tuple[SampledTime, float | None]:
    """The time, and the share of runs that halt within the limit."""
    if settled.deviation > _MOST_WANDER * settled.mean:
        raise NoPrediction("the cluster is too small to keep a steady level")
    goal = math.ceil(REACHED * settled.mean)
    # Each run measures a level of its own, so such a start is above the goal in only some.
    if abs(chain.start - goal) < max(settled.deviation, 0.03 * goal):
        raise NoPrediction("the cluster starts too near its level")
    time = _time(case, chain, goal, hold=0)

    # The rule waits until the rise, and as long again, lie in the first half of the run.
    foot = max(chain.start, (1 - REACHED) * settled.mean)
    rise = chain.travel(foot, goal).time if foot < goal else 0
    limit = case.setup.scenario.halt.max_time or 0
    most = float(time.cdf(limit / 2 - rise)) if limit >= FIRST_JUDGEMENT else 0.0
    # It also waits until its means over time are steady, which a wandering cluster makes slow.
    steadying = _AVERAGING * settled.memory * (settled.deviation / settled.mean) ** 2
    is_ample = limit / _SLACK >= max(FIRST_JUDGEMENT, steadying)
    least = float(time.cdf(limit / _SLACK / 2 - rise)) if is_ample else 0.0
    return time, (most + least) / 2 if most - least <= _MOST_DOUBT else None


def _to_threshold(case: Case, chain: Chain, settled: _Settled) -> tuple[SampledTime, float]:
    """The time, and the share of runs that halt within the limit."""
    setup, halt = case.setup, case.setup.scenario.halt
    goal = _threshold_size(case, chain)
    if case.plateau().cluster * chain.agents < goal:
        raise NoPrediction("the swarm settles below halt.threshold")
    is_exact = case.model.relate == "none" and not setup.timing.lockstep  # the chain's wandering
    if settled.mean - goal <= (1 if is_exact else _CLEAR) * settled.deviation:
        raise NoPrediction("halt.threshold is too near the plateau")
    samples = math.ceil(setup.timing.tick(halt.hold) / setup.sample_every)
    hold = samples * setup.sample_every / setup.timing.per_unit
    time = _time(case, chain, goal, hold)
    # The chain knows nothing of the first moments, before the background has settled.
    if 0 <= chain.start - goal < math.sqrt(goal) and time.cdf(0) < 0.9:
        raise NoPrediction("start.active is too near halt.threshold")
    if _watched(case) == "cluster" and _by_chance(case, goal, hold) * (time.mean() + hold) > 0.02:
        raise NoPrediction("a chance cluster may reach halt.threshold first")
    return time, float(time.cdf((halt.max_time or 0) - hold))


def _threshold_size(case: Case, chain: Chain) -> int:
    """The size at which the cluster meets `halt.threshold`."""
    halt, agents, idle = case.setup.scenario.halt, chain.agents, case.model.idle
    share = threshold = halt.threshold or 0
    if _watched(case) == "activation":
        if threshold < idle + 5 * math.sqrt(idle * (1 - idle) / agents):
            raise NoPrediction("activation may reach halt.threshold by chance")
        share = float(np.interp(threshold, chain.activation, chain.cluster))
        if share <= chain.start / agents < threshold:
            raise NoPrediction("start.active is too near halt.threshold")
    return max(2, math.ceil(share * agents - 1e-9))


def _time(case: Case, chain: Chain, goal: int, hold: float) -> SampledTime:
    every = case.setup.sample_every / case.setup.timing.per_unit
    delay = _delay(case, chain, goal)
    time = first_seen(chain, goal, every, hold, delay)
    # A small cluster that starts out against an unsettled background is off by no fixed time.
    if chain.start and goal <= FEW and abs(delay) > time.mean() / 5:
        raise NoPrediction("the cluster converges before the background has settled")
    return time


def _delay(case: Case, chain: Chain, goal: int) -> float:
    """How much later the delay equations reach the goal than the chain's drift does."""
    if chain.start >= goal:
        return 0
    halt = case.setup.scenario.halt
    start, share = chain.start / chain.agents, goal / chain.agents
    hit = chain.hit if chain.start else max(chain.hit, share / 1000)  # or the wait is endless
    # While the cluster grows, the background is not quite the settled one that set the goal.
    watched, line = (1, halt.threshold or 0) if _watched(case) == "activation" else (2, share)
    solved = solve(case.model, case.alpha, start, hit, lambda point: point[watched] >= line)
    endless = replace(Chain.of(case, endless=True), hit=hit)
    by_drift = endless.travel(start * endless.agents, share * endless.agents).time
    if solved[watched][-1] < line or math.isinf(by_drift):
        raise NoPrediction("the cluster would converge too near its plateau")
    return float(np.interp(line, solved[watched][-2:], solved.time[-2:]) - by_drift)


def _by_chance(case: Case, goal: int, hold: float) -> float:
    """Roughly, the rate at which some lesser mapping meets the rule `cluster`."""
    model, setup, rate = case.model, case.setup, 0.0
    kept, recruits = model.heirs(model.idle, 0.0)
    # A mapping's members are negative binomial, with a shape that its fresh draws set.
    shape = setup.agents * (1 - model.idle) / setup.problem.size
    ways = math.lgamma(goal + shape) - math.lgamma(shape) - math.lgamma(goal)
    for score, count in case.lesser.items():
        birth, death = score * recruits, 1 - score * kept
        if birth:
            log_rate = ways + goal * math.log(birth / death) + shape * math.log1p(-birth / death)
            rate += count * (death - birth) * math.exp(log_rate - hold * (death - birth))
    return rate
