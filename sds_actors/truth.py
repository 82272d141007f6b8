"""The exhaustive scan: the truth for tests and studies. No run consults it."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from sds_actors.problems.loading import load_problem, scan_problem
from sds_actors.problems.problem import Truth
from sds_actors.result import Result
from sds_actors.scenario import Scenario

__all__ = ["Truth", "is_right", "scan", "scan_frames"]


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


def is_right(result: Result) -> bool:
    """Does the winner have the top score of the space, as that was at the halt?"""
    return result.winner in scan(result.scenario, max(len(result.track) - 1, 0))
