"""The exhaustive scan: the truth for tests and studies. No run consults it."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sds_actors.halting import rule_of
from sds_actors.problems.loading import load_problem, scan_problem
from sds_actors.problems.problem import Truth
from sds_actors.result import FINISHED, Cluster, Result
from sds_actors.scenario import Scenario

__all__ = [
    "Check",
    "Truth",
    "best_mappings",
    "check",
    "frame_at_halt",
    "is_right",
    "judged",
    "scan",
    "scan_frames",
]


def scan(scenario: Scenario, frame: int = 0) -> Truth:
    """Score every mapping. A space that changes is scanned after `frame` changes."""
    if frame:
        with closing(load_problem(scenario.problem)) as problem:
            for _ in islice(problem.change_times, frame):
                problem.change()
            return problem.scan()
    return scan_problem(scenario.problem)


def scan_frames(scenario: Scenario) -> Iterator[Truth]:
    """The truth for each entry of `Result.track`."""
    with closing(load_problem(scenario.problem)) as problem:
        yield problem.scan()
        for _ in problem.change_times:
            problem.change()
            yield problem.scan()


def best_mappings(scenario: Scenario, frame: int = 0) -> Truth | None:
    """As `scan`, but None if all mappings score alike, so that there is nothing to find."""
    truth = scan(scenario, frame)
    with closing(load_problem(scenario.problem)) as problem:
        return truth if truth.region or 0 < len(truth.mappings) < problem.size else None


def judged(result: Result, best: Truth | None) -> bool | None:
    """As `is_right`, given the `best_mappings` at the halt."""
    if best is None:
        return None
    has_answer = result.reason in FINISHED or not rule_of(result.scenario).can_converge
    return has_answer and result.winner in best


def is_right(result: Result) -> bool | None:
    """Did the run converge, and on a mapping that had the top score at the halt?

    Under the rule `time`, its winner need only be such a mapping. None if all mappings score alike.
    """
    return judged(result, best_mappings(result.scenario, frame_at_halt(result)))


def frame_at_halt(result: Result) -> int:
    """How often the problem had changed."""
    return max(len(result.track) - 1, 0)


class Check(NamedTuple):
    is_right: bool | None  # as `is_right` has it
    best: Cluster | None  # the first with the top score; None if all score alike
    is_best: bool  # has the winner the top score, whether or not the run converged?
    mappings: NDArray[np.int64]  # all that have the top score


def check(result: Result) -> Check | None:
    """The winner against the truth as it was at the halt, if a scan is cheap."""
    settings = result.scenario.problem
    with closing(load_problem(settings)) as problem:
        if not problem.is_quick:
            return None
        truth = best_mappings(result.scenario, frame_at_halt(result))
        if truth is None:
            return Check(None, None, False, np.zeros(0, np.int64))
        if truth.region:
            place = {"mapping": 0, "point": settings.best}  # type: ignore[union-attr]
        else:
            top = int(truth.mappings[0])
            place = {"mapping": top, **problem.describe(top)}
    best = Cluster.of({"share": 0.0, "score": truth.score} | place)
    return Check(judged(result, truth), best, result.winner in truth, truth.mappings)
