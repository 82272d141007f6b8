"""A study's terms: one deadline and one finish line, by which every run of every cell is judged.

A halting rule is the swarm's own view. It stops each cell at another time, at another level, and
sometimes on a lesser match, so its times cannot be compared. A study knows the best mapping. So it
lets every run go on to the deadline, and judges it afterwards from its trace:

- "At the end" is the mean over the last fifth of the time since the last scheduled event.
- The wait is the time until the best first holds the line and stands clear of every lesser
  cluster, plus the time to regain that after each scheduled event.

Any deadline and line give a true statement, provided that it names them. `pilot.py` finds two that
suit the study.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sds_actors.assembly.cycle_times import schedule
from sds_actors.problems.problem import Problem
from sds_actors.result import Trace
from sds_actors.scenario import Scenario
from sds_actors.scenario.problem_settings import CustomProblem, VideoProblem
from sds_actors.study.statistics import Floats, mean
from sds_actors.truth import Truth

MARGIN = 1.5  # times any lesser cluster, which chance alone seldom gives
LOWEST_LINE = 0.1
_STILL = 0.02  # of the swarm: a smaller drift changes no conclusion


class Terms(NamedTuple):
    deadline: float
    line: float  # a share of the swarm

    @property
    def at(self) -> str:
        """The deadline, as headings and sentences write it."""
        return f"{self.deadline:,.10g}"

    @property
    def share(self) -> str:
        return percentage(self.line)


def percentage(line: float) -> str:
    return f"{100 * line:.6g}%"


def own_finish(scenario: Scenario) -> str | None:
    """What gives a scenario a finish of its own, so that no terms can apply to it."""
    halt, problem = scenario.halt, scenario.problem
    is_custom = isinstance(problem, CustomProblem)
    finishes = {
        "states halt.rule": halt.rule is not None,
        "states halt.threshold": halt.threshold is not None
        and "threshold" in halt.model_fields_set,
        "states halt.hold": "hold" in halt.model_fields_set,
        "has verification": scenario.verify is not None,
        "has a box": is_custom and problem.bounds is not None,  # type: ignore[union-attr]
        "has a cost": is_custom and problem.cost is not None,  # type: ignore[union-attr]
        "has a video": isinstance(problem, VideoProblem),
    }
    return next((words for words, is_there in finishes.items() if is_there), None)


def until(scenario: Scenario, deadline: float | None) -> Scenario:
    """The scenario with no halting rule. Without a deadline, it keeps its own time limit."""
    limit = {} if deadline is None else {"halt.max_time": deadline}
    return scenario.replace({"halt.rule": "time"} | limit)


def events_of(scenario: Scenario, problem: Problem) -> tuple[float, ...]:
    """The time from which waits count, and then each scheduled event within a stated limit."""
    start, end = scenario.halt.after or 0.0, scenario.halt.max_time or np.inf
    return start, *sorted({time for time in schedule(scenario, problem) if start < time < end})


class Judgement(NamedTuple):
    """What the terms make of a run, by the names of the columns of runs.csv."""

    right: bool | None
    level: float
    level_drift: float  # the level, less the share half way from the last event to the end
    converged: bool
    converged_at: float | None
    earliest_convergence: float | None
    messages_to_converge: int | None
    fewest_messages: int | None


class Course(NamedTuple):
    """How the best fared in one run. Each array has an entry for each sample."""

    time: Floats
    best: Floats  # the largest share on a mapping that is best at that time
    rival: Floats  # the largest on any other
    sent: Floats  # messages so far
    events: Sequence[float]  # as `events_of` gives them
    is_known: bool  # is there a best at the end? If not, the largest cluster stands for it

    @classmethod
    def of(
        cls,
        trace: Trace,
        events: Sequence[float],
        changes: Sequence[float],
        truths: Sequence[Truth | None],
    ) -> "Course":
        """`truths` has the best mappings at the start, and after each of the `changes`."""
        samples, mappings, shares = trace.clusters()
        # The sample at a change is the swarm that meets it, so the new truth judges that sample.
        frames = np.searchsorted(changes, trace.time, "right")[samples]
        is_best = np.zeros(len(samples), bool)
        for frame, truth in enumerate(truths):
            among = np.flatnonzero(frames == frame)
            if truth:
                is_best[among] = np.isin(mappings[among], truth.mappings)
            else:
                is_best[among[_largest_of_each(samples[among], shares[among])]] = True
        rival, best = largest = np.zeros((2, len(trace.time)))
        np.maximum.at(largest, (is_best.astype(np.intp), samples), shares)
        return cls(
            trace.time, best, rival, trace.sent.astype(float), events, truths[-1] is not None
        )

    @property
    def level(self) -> float:
        return float(self.at_end(self.best).mean())

    @property
    def leads(self) -> bool:
        return self.level > float(self.at_end(self.rival).mean())

    def judged(self, line: float) -> Judgement:
        """A run that does not hold the line at the end is still waiting, since its last event."""
        level, leads, end = self.level, self.leads, float(self.time[-1])
        reached = list(self._reached(line))
        converged = leads and level >= line - 1e-9 and reached[-1] <= end
        ends = np.minimum(
            [*reached[:-1], reached[-1] if converged else end], [*self.events[1:], end]
        )
        wait = round(float((ends - self.events).sum()), 6)
        before, after = np.interp(np.array([self.events, ends]), self.time, self.sent)
        messages = round(float((after - before).sum()))
        return Judgement(
            right=leads if self.is_known else None,
            level=round(level, 6),
            level_drift=round(level - float(self._during(self.best, 0.4, 0.6).mean()), 6),
            converged=converged,
            converged_at=wait if converged else None,
            earliest_convergence=None if converged else wait,
            messages_to_converge=messages if converged else None,
            fewest_messages=None if converged else messages,
        )

    def thinned(self, most: int) -> "Course":
        """With at most so many samples, of which the last is one."""
        kept = np.arange(len(self.time))[:: -math.ceil(len(self.time) / most)][::-1]
        time, best, rival, sent = (each[kept] for each in self[:4])
        return self._replace(time=time, best=best, rival=rival, sent=sent)

    def at_end(self, shares: Floats) -> Floats:
        return self._during(shares, 0.8, 1)

    def _during(self, shares: Floats, start: float, stop: float) -> Floats:
        """Those in a part of the time since the last event. There is at least one."""
        event, span = self.events[-1], self.time[-1] - self.events[-1]
        first, last = self.time.searchsorted(
            [event + start * span - 1e-9, event + stop * span - 1e-9]
        )
        return shares[first : last + 1]

    def _reached(self, line: float) -> Iterator[float]:
        """For each event, the first moment from then on at which the best is there; or infinity.

        That is between two samples, since whole times would make short waits tie.
        """
        spare = self.best - np.maximum(line, MARGIN * self.rival) + 1e-12
        held = np.flatnonzero(spare >= 0)
        for event, place in zip(
            self.events, self.time[held].searchsorted(self.events), strict=True
        ):
            if place == len(held):
                yield np.inf
            elif (at := held[place]) and spare[at - 1] < 0:
                pair = slice(at - 1, at + 1)
                yield max(float(np.interp(0, spare[pair], self.time[pair])), event)
            else:
                yield event


def movement(drifts: Floats, tail: float) -> str | None:
    """`rising` or `falling`, if the `level_drift` of a cell's runs clearly shows either."""
    value, low, high = mean(drifts, tail) if len(drifts) else (0, 0, 0)
    if value is None or low is None or high is None or abs(value) < _STILL or low <= 0 <= high:
        return None
    return "rising" if value > 0 else "falling"


class Scouting(NamedTuple):
    """What a run of the pilot hands in."""

    course: Course
    is_settled: bool
    note: str | None  # why it did not settle


def _largest_of_each(samples: np.ndarray, shares: Floats) -> np.ndarray:
    """The place of each sample's largest cluster."""
    order = np.lexsort((shares, samples))
    return np.compress(np.diff(samples[order], append=-1) != 0, order)
