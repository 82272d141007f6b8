"""A space described by its scores alone, for comparing runs with theory."""

import numpy as np

from sds_actors.core.fields import table
from sds_actors.problems import spaces
from sds_actors.problems.problem import Problem, Truth
from sds_actors.scenario.problem_settings import Change, SyntheticProblem


class Synthetic(Problem):
    """The first mappings have the given scores, and all others the background."""

    offsets = spaces.FINE
    is_quick = True

    def __init__(self, settings: SyntheticProblem) -> None:
        self.size, self.background = settings.size, settings.background
        self.changes = sorted(settings.changes, key=lambda change: change.time)
        self.change_times = [change.time for change in self.changes]
        self._use(settings.scores)

    def _use(self, scores: tuple[float, ...]) -> None:
        self.scores = scores
        matching = table([round(score * spaces.FINE) for score in scores], np.int64)
        self.space = spaces.ScoreTable(self.size, matching, round(self.background * spaces.FINE))

    def add_change(self, change: Change) -> None:
        """It comes after any other that is due at the same time."""
        self.changes = sorted([*self.changes, change], key=lambda each: each.time)
        self.change_times = sorted([*self.change_times, change.time])

    def change(self) -> None:
        first, *self.changes = self.changes
        self._use(first.scores)

    def score(self, mapping: int) -> float:
        return self.scores[mapping] if mapping < len(self.scores) else self.background

    def scan(self) -> Truth:
        """Background is no match, however high it scores."""
        top = max(self.scores, default=0.0)
        if top <= self.background and len(self.scores) < self.size:
            return Truth(self.background, np.zeros(0, np.int64))
        return Truth(top, np.flatnonzero(np.equal(self.scores, top)))

    def beats_chance(self, mapping: int, score: float) -> bool:
        return score > self.background
