"""A user's own problem: Python hypotheses, and Python functions that test them."""

import re
import reprlib
from typing import Any

import numpy as np

from sds_actors.problems.problem import Problem, Truth
from sds_actors.problems.spaces import FINE
from sds_actors.scenario.problem import CustomProblem


class Custom(Problem):
    """A mapping is an index into the hypotheses. The problem is its own space."""

    def __init__(self, settings: CustomProblem) -> None:
        self.settings, self.space = settings, self
        self.size, self.offsets = len(settings.hypotheses), len(settings.tests) or FINE

    def draw(self, chance: float) -> int:
        return int(chance * self.size)

    def holds(self, mapping: int) -> bool:
        return 0 <= mapping < self.size

    def passes(self, mapping: int, offset: int) -> bool:
        own: Any = self.settings
        hypothesis = own.hypotheses[mapping]
        return bool(
            own.tests[offset](hypothesis) if own.tests else own.test(hypothesis, offset / FINE)
        )

    def score(self, mapping: int) -> float:
        if self.settings.score:
            return float(self.settings.score(self.settings.hypotheses[mapping]))
        return sum(self.passes(mapping, offset) for offset in range(self.offsets)) / self.offsets

    def scan(self) -> Truth:
        scores = np.fromiter(map(self.score, range(self.size)), float, self.size)
        return Truth(float(scores.max()), np.flatnonzero(scores == scores.max()))

    def describe(self, mapping: int) -> dict[str, Any]:
        # Addresses would make the logs of equal runs differ.
        text = re.sub(r" at 0x[0-9a-fA-F]+", "", repr(self.settings.hypotheses[mapping]))
        return {"found": text if len(text) <= 200 else reprlib.repr(text)}
