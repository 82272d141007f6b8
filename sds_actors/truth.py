"""The exhaustive scan: the truth for tests and studies. No run consults it."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from sds_actors.problems.loading import load_problem, scan_problem
from sds_actors.problems.problem import Truth
from sds_actors.result import Cluster, Result
from sds_actors.scenario import Scenario

__all__ = ["Check", "Truth", "check", "is_right", "scan", "scan_frames"]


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


class Check(NamedTuple):
    is_right: bool
    best: Cluster | None  # the first with the top score; None if all are background


def check(result: Result) -> Check | None:
    """The winner against the truth as it was at the halt, if a scan is cheap."""
    settings = result.scenario.problem
    with closing(load_problem(settings)) as problem:
        if not problem.is_quick:
            return None
        truth = _at_halt(result)
        if truth.region:
            best = {"mapping": 0, "point": settings.best}  # type: ignore[union-attr]
        elif len(truth.mappings):
            top = int(truth.mappings[0])
            best = {"mapping": top, **problem.describe(top)}
        else:
            return Check(result.winner in truth, None)
    return Check(result.winner in truth, Cluster.of({"share": 0.0, "score": truth.score} | best))


def is_right(result: Result) -> bool:
    """Does the winner have the top score of the space, as that was at the halt?"""
    return result.winner in _at_halt(result)


def _at_halt(result: Result) -> Truth:
    return scan(result.scenario, max(len(result.track) - 1, 0))
