"""How often a test passes on a random mapping. The default time limit and hold allow for it."""

import math
from contextlib import suppress

from sds_actors.problems.problem import Problem
from sds_actors.problems.synthetic import Synthetic
from sds_actors.scenario.swarm_settings import ProtocolSettings

PROBES = 400  # tests from which an unknown background is estimated
_GOLDEN = (math.sqrt(5) - 1) / 2


def pass_rate(score: float, protocol: ProtocolSettings) -> float:
    """The chance that an agent on a mapping with this score ends its cycle active."""
    tests = protocol.tests
    first = 1 - (1 - score) ** 2 if protocol.two_way else score
    if protocol.combine == "any":
        return 1 - (1 - first) * (1 - score) ** (tests - 1)
    return first * score ** (tests - 1)


def mean_score(problem: Problem) -> float:
    """The mean over all mappings: exact where the problem knows it, and else measured."""
    if isinstance(problem, Synthetic):
        stages = (problem.scores, *(change.scores for change in problem.changes))
        extra = max(sum(scores) - len(scores) * problem.background for scores in stages)
        return problem.background + extra / problem.size
    if (known := getattr(problem, "background", None)) is not None:
        return float(known)
    # Evenly spread and the same for every seed, so that a cell's runs share one time limit.
    spots = [((i + 0.5) / PROBES, (i + 0.5) * _GOLDEN % 1) for i in range(PROBES)]
    with suppress(Exception):  # a user's test may raise anything, which the run itself reports
        return problem.probe(spots)
    return 0.0
