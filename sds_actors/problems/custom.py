"""A user's own problem: Python hypotheses, and Python functions that test them."""

import re
import reprlib
from types import SimpleNamespace
from typing import Any

import numpy as np

from sds_actors.errors import CannotCompile
from sds_actors.problems.own_spaces import Listed, Own, Ranged, Tested
from sds_actors.problems.problem import Problem, Truth
from sds_actors.problems.spaces import FINE
from sds_actors.scenario.problem import CustomProblem


class Custom(Problem):
    """A mapping is an index into the hypotheses."""

    space: Own

    def __init__(self, settings: CustomProblem) -> None:
        self.settings, hypotheses = settings, settings.hypotheses
        self.size, self.offsets = len(hypotheses), len(settings.tests) or FINE
        if settings.tests:
            self.space = Tested(settings.tests, self.size, hypotheses)
        elif (
            isinstance(hypotheses, range)
            and max(map(abs, (hypotheses.start, hypotheses.stop))) < 2**62
        ):
            self.space = Ranged(self._owner(), self.size, hypotheses.start, hypotheses.step)
        else:
            self.space = Listed(self._owner(), self.size, hypotheses)

    def _owner(self) -> Any:
        """The object that `test` is a method of, since its attributes are the compiled data."""
        test = self.settings.test
        owner = getattr(test, "__self__", None)
        return owner if getattr(owner, "test", None) == test else SimpleNamespace(test=test)

    def check_compiles(self) -> None:
        if self.settings.tests:
            raise CannotCompile(
                "A list of tests does not compile. Give an object with test(hypothesis, chance)."
            )
        if isinstance(self.space, Listed) and not is_numeric(self.space.hypotheses):
            raise CannotCompile(
                "These hypotheses do not compile. Give a range, or numbers in a list or array."
            )

    def score(self, mapping: int) -> float:
        if self.settings.score:
            return float(self.settings.score(self.settings.hypotheses[mapping]))
        passes = self.space.passes
        return sum(passes(mapping, offset) for offset in range(self.offsets)) / self.offsets

    def scan(self) -> Truth:
        scores = np.fromiter(map(self.score, range(self.size)), float, self.size)
        return Truth(float(scores.max()), np.flatnonzero(scores == scores.max()))

    def describe(self, mapping: int) -> dict[str, Any]:
        # Addresses would make the logs of equal runs differ.
        text = re.sub(r" at 0x[0-9a-fA-F]+", "", repr(self.settings.hypotheses[mapping]))
        return {"found": text if len(text) <= 200 else reprlib.repr(text)}


def is_numeric(values: Any) -> bool:
    try:
        return (
            isinstance(values, np.ndarray | list | tuple)
            and np.asarray(values).dtype.kind in "biuf"
        )
    except ValueError:  # ragged
        return False
