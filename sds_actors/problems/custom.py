"""A user's own problem: hypotheses, and functions that test them or give their cost."""

import re
import reprlib
from collections.abc import Sequence
from functools import cached_property
from inspect import ismethod
from types import SimpleNamespace
from typing import Any

import numpy as np

from sds_actors.agents.variant import real, truth
from sds_actors.agents.variants.testing import Comparative
from sds_actors.errors import CannotCompile, InputError
from sds_actors.problems.own_spaces import NO_COST, NO_OUTCOME, Listed, Own, Ranged, Tested
from sds_actors.problems.problem import Problem, Truth
from sds_actors.problems.repeatable import UNREPEATABLE, is_repeatable, refuse_generators
from sds_actors.problems.spaces import FINE
from sds_actors.problems.waiting import Caller
from sds_actors.scenario.problem_settings import CustomProblem

CHANCES = ((np.arange(200) + 0.5) / 200).tolist()  # a missing score is the mean over these
_FINALISTS, _FINER = 10, ((np.arange(5000) + 0.5) / 5000).tolist()  # for the end of a scan
PROBES = 100  # hypotheses in `usual_merits`


class Custom(Problem):
    """A user's functions over a list of hypotheses. A mapping is an index into that list.

    Users return anything, so each result is checked before it is used.
    """

    space: Own

    def __init__(self, settings: CustomProblem) -> None:
        self.settings, self.offsets = settings, len(settings.tests) or FINE
        given = {name: getattr(settings, name) for name in ("test", "cost", "draw")}
        given = {name: function for name, function in given.items() if function}
        self.caller = Caller([*given.values(), *settings.tests, settings.score], settings.at_once)
        self.is_async, self.is_climbed = self.caller.is_async, bool(settings.cost)
        self.variants = (Comparative,) if settings.cost else ()
        self.tests = [self.caller.plain(each) for each in settings.tests]
        # Compiled code takes its data from the object that the functions are methods of.
        owner = getattr(settings.test or settings.cost, "__self__", None)
        if self.is_async or not all(_is_method(given[name], owner, name) for name in given):
            owner = SimpleNamespace(**{name: self.caller.plain(given[name]) for name in given})
        self.space = self._space(owner)
        self.size = self.space.size

    def _space(self, owner: object) -> Own:
        """The space for these hypotheses. `owner` has the functions as attributes."""
        hypotheses: Any = self.settings.hypotheses
        size = len(hypotheses)
        if self.tests:
            return Tested(self.tests, size, hypotheses)
        if isinstance(hypotheses, range) and max(abs(hypotheses[0]), abs(hypotheses[-1])) < 2**62:
            return Ranged(owner, size, hypotheses.start, hypotheses.step)
        return Listed(owner, size, hypotheses)

    def hypothesis(self, mapping: int) -> Any:
        return self.space.hypothesis(mapping)

    def check_compiles(self) -> None:
        if self.is_async:
            raise CannotCompile("An async function does not compile, since only a task can wait.")
        if self.tests:
            raise CannotCompile(
                "A list of tests does not compile. Give an object with test(hypothesis, chance)."
            )
        if isinstance(self.space, Listed) and not _is_numeric(self.space.hypotheses):
            raise CannotCompile(
                "These hypotheses do not compile. Give a range, or numbers in a list or array."
            )

    def check_draws(self) -> None:
        settings = self.settings
        refuse_generators(settings.test, settings.cost, settings.draw, *settings.tests)

    def check_repeats(self) -> None:
        if self.is_async:  # other tasks draw while it waits, and each call may be a request
            return
        if not is_repeatable(self._outcome):
            self.check_draws()  # which names the line, if it can
            raise InputError(UNREPEATABLE)

    def _outcome(self, draw: float, chance: float) -> object:
        """What the user's function says of the hypothesis and the part that these draws choose."""
        mapping, offset = self.space.draw(draw), int(chance * self.offsets)
        return (self.space.cost if self.settings.cost else self.space.passes)(mapping, offset)

    def probe(self, spots: Sequence[tuple[float, float]]) -> float:
        if self.settings.cost:  # of two random hypotheses, each is as likely to cost less
            return 0.5
        if not self.is_async:
            return super().probe(spots)
        return float(np.mean(self.caller.map(lambda spot: Problem.probe(self, [spot]), spots)))

    def score(self, mapping: int) -> float:
        """The user's own score, or else the mean result of the test, or minus the mean cost."""
        hypothesis = self.hypothesis(mapping)
        return self._given(hypothesis) if self.settings.score else self._mean(hypothesis)

    def merit(self, mapping: int) -> float:
        """As `score`, but sure to be higher for a better hypothesis.

        A `score` that comes with a cost may well be that cost, so there the mean cost is used.
        """
        return self._merit(self.hypothesis(mapping))

    def _merit(self, hypothesis: object) -> float:
        is_given = self.settings.score and not self.settings.cost
        return self._given(hypothesis) if is_given else self._mean(hypothesis)

    def _given(self, hypothesis: object) -> float:
        """What the user's `score` says."""
        score = self.caller.plain(self.settings.score)(hypothesis)
        if not isinstance(score, int | float | np.number | np.bool_) or not np.isfinite(score):
            raise InputError(f"The problem's score gave {reprlib.repr(score)}, but it is a number.")
        return float(score)

    def _mean(self, hypothesis: object, chances: list[float] = CHANCES) -> float:
        """The share of tests that pass, or minus the mean cost."""
        own, each = self.space.own, self.caller.map
        if self.settings.cost:
            costs = each(lambda chance: own.cost(hypothesis, chance), chances)
            return -float(np.mean([real(cost, NO_COST) for cost in costs]))
        if self.tests:
            outcomes = each(lambda test: test(hypothesis), self.tests)
        else:
            outcomes = each(lambda chance: own.test(hypothesis, chance), chances)
        return sum(truth(outcome, NO_OUTCOME) for outcome in outcomes) / len(outcomes)

    @cached_property
    def usual_merits(self) -> list[float]:
        """The merits of evenly spread hypotheses, which a summit must stand above."""
        drawn = (self.space.draw((at + 0.5) / PROBES) for at in range(PROBES))
        return [self._merit(self.space.hypothesis(mapping)) for mapping in dict.fromkeys(drawn)]

    def scan(self) -> Truth:
        measure = self.merit if self.settings.cost else self.score
        scores = np.array(self.caller.map(measure, range(self.size)), float)
        best = np.flatnonzero(scores == scores.max())
        is_estimated = not self.tests and (self.settings.cost or not self.settings.score)
        if is_estimated and len(best) <= _FINALISTS:  # so few chances can misrank close scores
            finalists = np.sort(np.argsort(-scores, kind="stable")[:_FINALISTS])
            scores = np.array([self._mean(self.hypothesis(int(at)), _FINER) for at in finalists])
            best = finalists[scores == scores.max()]
        return Truth(self.score(int(best[0])), best)

    @property
    def is_quick(self) -> bool:
        has_score = self.settings.score and not self.settings.cost
        calls = 1 if has_score else len(self.tests or CHANCES)  # for each hypothesis
        return not self.is_async and self.size * calls <= 10**5

    def describe(self, mapping: int) -> dict[str, Any]:
        hypothesis = self.hypothesis(mapping)
        hypothesis = hypothesis.tolist() if hasattr(hypothesis, "tolist") else hypothesis
        text = hypothesis if isinstance(hypothesis, str) else repr(hypothesis)
        # Addresses would make the logs of equal runs differ.
        text = re.sub(r" at 0x[0-9a-fA-F]+", "", text).encode(errors="replace").decode()
        return {"found": text if len(text) <= 200 else reprlib.repr(text)}

    label = describe


def _is_method(function: object, owner: object, name: str) -> bool:
    """Is it the owner's attribute of this name?

    A worker that is sent a class again replaces its methods with equal ones, so the code decides.
    """
    own = getattr(owner, name, None)
    if ismethod(function) and ismethod(own) and function.__self__ is own.__self__:
        return getattr(function, "__code__", function) == getattr(own, "__code__", own)
    return own == function


def _is_numeric(values: object) -> bool:
    if not isinstance(values, np.ndarray | list | tuple):
        return False
    try:
        return np.asarray(values).dtype.kind in "biuf"
    except ValueError:  # ragged
        return False
