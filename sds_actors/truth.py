"""The exhaustive scan: the truth for tests and studies. No run consults it."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from sds_actors.problems.loading import load_problem, scan_problem
from sds_actors.result import Cluster, Result
from sds_actors.scenario import Scenario


@dataclass(frozen=True)
class Truth:
    """The top score, and every mapping that has it, sorted, as the log numbers them."""

    score: float
    mappings: NDArray[np.int64]

    def __contains__(self, cluster: Cluster | None) -> bool:
        return cluster is not None and cluster.index in self.mappings


def scan(scenario: Scenario, frame: int = 0) -> Truth:
    """Score every mapping. A space that changes is scanned after `frame` changes."""
    if frame:
        with closing(load_problem(scenario.problem)) as problem:
            for _ in islice(problem.change_times, frame):
                problem.change()
            return Truth(**vars(problem.scan()))
    return Truth(**vars(scan_problem(scenario.problem)))


def scan_frames(scenario: Scenario) -> Iterator[Truth]:
    """The truth for each entry of `Result.track`."""
    with closing(load_problem(scenario.problem)) as problem:
        yield Truth(**vars(problem.scan()))
        for _ in problem.change_times:
            problem.change()
            yield Truth(**vars(problem.scan()))


def is_right(result: Result) -> bool:
    """Does the best match have the top score of the space, as that was at the halt?"""
    return result.best in scan(result.scenario, max(len(result.track) - 1, 0))
