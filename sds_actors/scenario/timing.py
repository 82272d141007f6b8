"""Virtual time as whole ticks: delays, beats, and what rounding may not distort."""

import math
from dataclasses import dataclass
from functools import lru_cache
from inspect import iscoroutinefunction

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.messages import LOCKSTEP_TICKS, ROUND_TRIP
from sds_actors.core.randomness import pick, streams
from sds_actors.errors import InputError
from sds_actors.scenario.latency import Distribution, Fixed, Reals
from sds_actors.scenario.scenario import Scenario
from sds_actors.scenario.swarm_settings import ClockSettings

DEFAULT_TICK = 0.01
FINEST = 6  # decimal places of the smallest tick
DISTORTION = 0.05  # the share by which rounding to ticks may move a mean delay
# Delays are drawn from equally likely quantiles. So n of them cut off 1 in 2n at each end.
QUANTILES = 4096  # of a latency
GAPS = 2**16  # quantiles of the gap between beats; more, since a large swarm meets the far tail
COVERED = 0.999  # the share of round trips that the default timeout covers
NEAR_BEST = 0.98  # it gives way if it gets less than this share of the best rate of answers

_LEVELS = (np.arange(QUANTILES) + 0.5) / QUANTILES
_LONGEST = 2**52


@dataclass(frozen=True)
class Timing:
    """How a run's time is cut into ticks."""

    per_unit: int  # ticks
    lockstep: bool

    @classmethod
    def of(cls, scenario: Scenario) -> "Timing":
        clock = scenario.clock
        if clock.kind == "lockstep":
            kinds = (role.kind for role in scenario.protocol.variant or () if role.kind)
            may_await = any(iscoroutinefunction(kind.before_test) for kind in kinds)
            if may_await or getattr(scenario.problem, "cost", None):  # it asks before its test too
                return cls(LOCKSTEP_TICKS + ROUND_TRIP, lockstep=True)
            return cls(LOCKSTEP_TICKS, lockstep=True)
        return cls(round(1 / (clock.tick or DEFAULT_TICK)), lockstep=False)

    def tick(self, time: float) -> int:
        """The tick nearest to a moment."""
        return round(time * self.per_unit)

    def span(self, time: float, setting: str) -> int:
        """A length of time in ticks. Raises InputError if rounding would distort it."""
        if self.lockstep:
            if time != round(time):
                raise InputError(
                    f"{setting} is {time:g}, but lockstep counts whole iterations. "
                    f"Write {math.ceil(time)}."
                )
        elif abs(self.tick(time) - time * self.per_unit) > DISTORTION * time * self.per_unit:
            raise _too_coarse(f"{setting} is {time:g}", np.array([time]), self.per_unit)
        return self.tick(time)


def _rounded(times: Reals, per_unit: int) -> NDArray[np.int64]:
    return np.clip(np.floor(times * per_unit + 0.5), 1, _LONGEST).astype(np.int64)


def _fits(times: Reals, per_unit: int) -> bool:
    """Does rounding to ticks leave the mean of these delays nearly as it is?"""
    mean = np.minimum(times * per_unit, _LONGEST).mean()
    return bool(mean == 0 or abs(_rounded(times, per_unit).mean() - mean) <= DISTORTION * mean)


def _too_coarse(subject: str, times: Reals, per_unit: int) -> InputError:
    finer = (10**places for places in range(2, FINEST + 1) if 10**places > per_unit)
    fit = next((rate for rate in finer if _fits(times, rate)), None)
    repair = f"Set clock.tick = {np.format_float_positional(1 / fit)}." if fit else "Lengthen it."
    return InputError(f"{subject}, which ticks of {1 / per_unit:g} would distort. {repair}")


@lru_cache(64)
def delays(
    latency: float | Distribution, per_unit: int, setting: str = "network.latency"
) -> NDArray[np.int64]:
    """A latency as a sorted table of equally likely delays."""
    law = Fixed(value=latency) if isinstance(latency, float) else latency
    times = law.quantiles(_LEVELS)
    if not _fits(times, per_unit):
        raise _too_coarse(f"{setting} averages {times.mean():.3g}", times, per_unit)
    ticks = _rounded(times, per_unit)
    return ticks[:1] if ticks[0] == ticks[-1] else ticks


@lru_cache(64)
def round_trip(latency: float | Distribution, per_unit: int) -> int:
    """The fewest ticks that cover practically every round trip."""
    leg = delays(latency, per_unit)
    low, high = 2 * int(leg[0]), 2 * int(leg[-1])
    while low < high:
        middle = (low + high) // 2
        if leg.searchsorted(middle - leg, "right").mean() >= COVERED * len(leg):
            high = middle
        else:
            low = middle + 1
    return low


def answers(leg: NDArray[np.int64], timeout: int, arriving: float) -> tuple[float, float]:
    """The chance that a question is answered in time, and the mean wait in ticks.

    `leg` has the delays of one way, and `arriving` is the chance that neither message is lost.
    """
    in_time = leg.searchsorted(timeout - leg, "right") / len(leg)  # ways back, for each way there
    answered = arriving * float(in_time.mean())
    # Both legs follow one law, so each makes up half of the answered round trips.
    return answered, 2 * arriving * float((leg * in_time).mean()) + (1 - answered) * timeout


@lru_cache(64)
def usual_timeout(latency: float | Distribution, per_unit: int, arriving: float) -> int:
    """The default timeout, in ticks.

    It covers practically every round trip, unless a shorter one gets clearly more answers in the
    same time. That happens with a long tail and much loss, as each lost message costs a whole
    timeout.
    """
    leg, covering = delays(latency, per_unit), round_trip(latency, per_unit)

    def rate(timeout: int) -> float:
        answered, wait = answers(leg, timeout, arriving)
        return answered / (per_unit + wait)

    best = max(map(round, np.geomspace(2 * leg[0], covering, 100).tolist()), key=rate)
    return covering if rate(covering) >= NEAR_BEST * rate(best) else best


def link_delays(latencies: Reals, timing: Timing) -> NDArray[np.int64]:
    """Links' own latencies in ticks. They come on top of the network's, so 0 is possible."""
    ticks, mean = np.floor(latencies * timing.per_unit + 0.5), latencies.mean()
    if mean and timing.lockstep:
        raise InputError(
            "The graph's links have a latency, which has no meaning in lock-step. "
            "Set network.topology.attributes = false to leave it out, with their loss."
        )
    if np.abs(ticks / timing.per_unit - latencies).mean() > DISTORTION * mean:
        raise _too_coarse(f"The links' latency averages {mean:.3g}", latencies, timing.per_unit)
    return np.minimum(ticks, _LONGEST).astype(np.int64)


@lru_cache(16)
def gaps(kind: str, per_unit: int) -> NDArray[np.float32]:
    """The equally likely gaps between two beats, in ticks."""
    lengths = -np.log1p(-(np.arange(GAPS) + 0.5) / GAPS) if kind == "poisson" else np.ones(1)
    return np.asarray(lengths / lengths.mean() * per_unit, np.float32)


def periods(clock: ClockSettings, agents: int, seed: int) -> NDArray[np.float32]:
    """Each agent's mean time between beats."""
    period = np.ones(agents, np.float32)
    if clock.spread:
        period /= 1 + clock.spread * (streams(seed, "speeds", agents) / 2.0**63 - 1)
    if clock.stragglers:
        period[pick(seed, "stragglers", round(clock.stragglers * agents), agents)] *= clock.slowdown
    return period
