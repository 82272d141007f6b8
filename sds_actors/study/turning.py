"""The chance of an outcome along one run, and the moment at which it turned.

The chance at a time is the share of the run's futures from there that have the outcome. It is
taken at a few even times, and then between those where it changes most. The largest of many noisy
steps overstates itself, so a step counts only once fresh futures have confirmed it.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import combinations, pairwise
from typing import NamedTuple

from sds_actors.errors import InputError
from sds_actors.result import Result
from sds_actors.scenario.timing import Timing
from sds_actors.study import statistics
from sds_actors.study.branches import trunk
from sds_actors.study.jobs import Job
from sds_actors.study.measures import Row
from sds_actors.study.payload import Payload
from sds_actors.study.plan import Planner
from sds_actors.study.spec import Study
from sds_actors.study.statistics import TAIL, Estimate
from sds_actors.study.sweeping import JobMaker, OnProgress, check_workers, opened_pool
from sds_actors.study.terms import until
from sds_actors.study.workers import Dispatcher, Pool, Runner

FUTURES, FRESH_FUTURES = 100, 400  # from each time of the curve, and from each end of a step
LEAST_TURN = 0.1  # a turn is surely larger than this
_EVEN = 8  # stretches of the run at first
_ROUNDS, _HALVED = 12, 2  # in each round, so many stretches are halved
_WORTH_A_LOOK = 0.15  # a smaller change may well be noise
_CYCLES = 5  # of an agent: a change that takes longer is no step
_TRIED = 3  # steps that may be put to fresh futures
_BLOCK = 50  # futures in a job
_OUTCOME = "outcome"

Outcome = Callable[[Result], object]
Curve = dict[float, Estimate]  # by time


class Turn(NamedTuple):
    """Between two times, the chance went from `before` to `after`."""

    start: float
    end: float
    before: float
    after: float


class Found(NamedTuple):
    curve: Curve
    turn: Turn | None
    runs: int


def follow(
    result: Result,
    outcome: Outcome | None,
    engine: str,
    workers: int | None,
    executor: "Runner | None",
    on_progress: OnProgress | None,
) -> Found:
    """The chance along the run that gave `result`. With no `outcome`, that the best leads."""
    check_workers(workers)
    scenario = result.scenario if outcome else until(result.scenario, result.time)
    measures = {_OUTCOME: lambda result: bool(outcome(result))} if outcome else {}
    study = Study(scenario, replicates=_EVEN * FUTURES, plateau=False, measures=measures)
    planner = Planner(study, engine)
    with closing(opened_pool(planner, workers, executor)) as pool:
        futures = _Futures(planner, result.seed, pool, on_progress)
        curve, turn = search(futures.chances, result.time, *_scale(result))
    return Found(curve, turn, futures.runs)


def _scale(result: Result) -> tuple[float, float]:
    """The finest time that is worth telling apart, and the longest that a step may take."""
    timing, end = Timing.of(result.scenario), result.time
    grain = max(10 ** min(math.floor(math.log10(end / 10)), 0), 1 / timing.per_unit)
    grain = 1 if timing.lockstep else grain
    cycle = end * (result.scenario.agents or 1) / max(result.cycles, 1)
    return grain, max(min(_CYCLES * cycle, end / 4), grain)


def search(
    chances: Callable[[Iterable[float], range], Curve], end: float, grain: float, longest: float
) -> tuple[Curve, Turn | None]:
    """The curve, and its steepest clear step towards the way that the run ended.

    `chances` estimates some times, each from the futures with these numbers.
    """

    def rounded(time: float) -> float:
        return round(math.floor(time / grain + 1e-9) * grain, 6)

    def change(stretch: tuple[float, float]) -> float:
        return _value(curve[stretch[1]]) - _value(curve[stretch[0]])

    # At its end a run has no futures but itself.
    ending = _value(chances([end], range(1))[end])
    curve = {end: Estimate(ending, ending, ending)}
    curve |= chances({rounded(end * step / _EVEN) for step in range(_EVEN)}, range(FUTURES))
    for _ in range(_ROUNDS):
        stretches = sorted(pairwise(sorted(curve)), key=lambda each: -abs(change(each)))
        middles = [
            rounded(sum(each) / 2) for each in stretches if abs(change(each)) >= _WORTH_A_LOOK
        ]
        curve |= chances([each for each in middles if each not in curve][:_HALVED], range(FUTURES))

    towards = 1 if ending else -1
    steps = [
        step
        for step in combinations(sorted(curve), 2)
        if step[1] - step[0] <= longest + 1e-9 and towards * change(step) >= _WORTH_A_LOOK
    ]
    # Chance alone moves the curve by the root of the time, so that is the measure of steepness.
    steps.sort(key=lambda step: -abs(change(step)) / math.sqrt(step[1] - step[0]))
    fresh, turn = {end: curve[end]}, None
    for step in steps[:_TRIED]:
        fresh |= chances(set(step) - fresh.keys(), range(FUTURES, FUTURES + FRESH_FUTURES))
        ends = [_value(fresh[time]) for time in step]
        if towards * (ends[1] - ends[0]) - _margin(ends) > LEAST_TURN:
            turn = Turn(*step, *ends)
            break
    return dict(sorted((curve | fresh).items())), turn


def _value(estimate: Estimate) -> float:
    return estimate.value or 0.0


def _margin(shares: Iterable[float]) -> float:
    """Of the difference of two fresh shares. The tried steps share one chance of error."""
    from scipy.special import ndtri

    variance = sum(share * (1 - share) for share in shares) / FRESH_FUTURES
    return float(ndtri(1 - TAIL / _TRIED)) * math.sqrt(variance)


class _Futures:
    """Has a study's workers make futures of its one cell."""

    def __init__(
        self, planner: Planner, seed: int, pool: Pool, on_progress: OnProgress | None
    ) -> None:
        self._pool, self._on_progress = pool, on_progress
        self._measures, (cell,) = planner.study.own_measures, planner.first
        self._scenario = planner.scenario(cell)
        self._job = JobMaker(planner, seed, {}, 0)(cell, ())
        self.runs = 0

    def chances(self, times: Iterable[float], futures: range) -> Curve:
        keys = {f"{self._job.key} {time}": time for time in sorted(times)}
        jobs = (job for key, time in keys.items() for job in self._jobs(key, time, futures))
        found: Mapping[str, list[bool]] = {key: [] for key in keys}
        planned = self.runs + len(keys) * len(futures)
        with closing(Dispatcher(self._pool, jobs).rows()) as arrivals:
            for rows in arrivals:
                for key, row in rows:
                    found[key].append(self._has_outcome(row, keys[key]))
                self.runs += len(rows)
                if self._on_progress:
                    self._on_progress(self.runs, planned)
        return {keys[key]: statistics.share(sum(each), len(each)) for key, each in found.items()}

    def _jobs(self, key: str, time: float, futures: range) -> Iterable[Job]:
        payload = Payload(trunk(self._scenario, time), self._measures)
        job = replace(self._job, key=key, payload=payload, branch_at=time)
        blocks = (futures[start : start + _BLOCK] for start in range(0, len(futures), _BLOCK))
        return [replace(job, replicates=tuple(block)) for block in blocks]

    def _has_outcome(self, row: Row, time: float) -> bool:
        if row.error:
            raise InputError(f"A future from time {time:g} failed. {row.error}")
        found = row.own[_OUTCOME] if self._measures else row.values["right"]
        if found is None:
            raise InputError(
                "No mapping is known to be the best, so there is no right answer to explain. In "
                "Python, say what to explain, with explain(run, outcome=lambda result: ...)."
            )
        return bool(found)
