"""What the mean-field theory of SDS predicts for a scenario, or None where no formula applies.

The best mapping passes a test with chance alpha, and every other with chance beta. The formulas
hold for a large swarm in a large space, on a complete graph. docs/validation.md credits them.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from sds_actors.assembly import Setup, assemble
from sds_actors.errors import InputError
from sds_actors.problems.loading import scan_problem
from sds_actors.problems.synthetic import Synthetic
from sds_actors.problems.text import Sequence
from sds_actors.scenario import Scenario
from sds_actors.theory.coverage import NoPrediction, check

FEWEST_AGENTS = 10
FEWEST_MAPPINGS = 100  # for each best one; in a smaller space, lucky draws feed the cluster
_UNLUCKY = 3  # one run in twenty waits for this many times the mean first hit

_X = Polynomial([0, 1])


class Plateau(NamedTuple):
    activation: float
    cluster: float  # the share that is active on the best mapping, or on all that tie for it


class Prediction(NamedTuple):
    plateau: Plateau | None = None
    weakest_match: float | None = None
    first_hit: float | None = None


def plateau(scenario: Scenario) -> Plateau | None:
    """Where the swarm settles once the best match is found. Too weak a match has no cluster."""
    return _predict(scenario).plateau


def weakest_match(scenario: Scenario) -> float | None:
    """The score that a match must exceed to hold a cluster. From 1 up, none can."""
    return _predict(scenario).weakest_match


def first_hit(scenario: Scenario) -> float | None:
    """The mean time until some agent first draws a best mapping."""
    return _predict(scenario).first_hit


def _predict(scenario: Scenario) -> Prediction:
    if not _is_plain(scenario):
        return Prediction()
    try:
        return predict(assemble(scenario))
    except InputError:
        if scenario.problem.kind == "synthetic":
            raise
        return Prediction()  # its file is gone


def predict(setup: Setup) -> Prediction:
    """All three at once. This scans a text, so no run calls it."""
    model = _model(setup)
    if model is None:
        return Prediction()
    top = scan_problem(setup.scenario.problem)
    ties = len(top.mappings)
    if setup.problem.size < FEWEST_MAPPINGS * ties:
        return Prediction()
    if any(model.weakest < score < top.score for score in top.counts):
        return Prediction()  # rival matches hold the swarm
    return Prediction(
        _plateau(setup, model, top.score), model.weakest, _first_hit(setup, model, ties)
    )


def explain(setup: Setup, best_found: float | None) -> str | None:
    """Why a run reached its time limit without converging, from what the run itself can know."""
    model, halt, problem = _model(setup), setup.scenario.halt, setup.problem
    if model is None:
        return None
    scores = problem.scores if isinstance(problem, Synthetic) else None
    alpha = best_found if scores is None else max((*scores, model.beta))
    too_weak = f"By theory, a match must score above {model.weakest:.3f} to hold a cluster here"
    if model.weakest >= 1:
        return "By theory, not even an exact match can hold a cluster under these settings."
    if alpha is not None and alpha <= model.weakest:
        if scores is not None:
            return f"{too_weak}, but the best scores {alpha:.3f}."
        alpha = None  # a passing cluster says nothing about the text's best match
    level = None if alpha is None else _plateau(setup, model, alpha)
    name = "activation" if halt.rule == "activation" else "cluster"
    if level and getattr(level, name) < (halt.threshold or 0):
        return (
            f"By theory, the {name} settles at {getattr(level, name):.3f} here, "
            f"below halt.threshold ({halt.threshold:g})."
        )
    if best_found is not None and best_found == alpha:
        return None
    wait = _first_hit(setup, model, scores.count(alpha or 0) if scores else 1)
    if wait and (halt.max_time or 0) < _UNLUCKY * wait:
        return (
            f"By theory, the first hit on the best match takes {wait:,.0f} units of time on "
            "average. Raise halt.max_time or agents."
        )
    return None if alpha else f"{too_weak}, and the swarm found none."


@dataclass(frozen=True)
class _Model(ABC):
    beta: float

    @property
    @abstractmethod
    def weakest(self) -> float: ...

    @property
    @abstractmethod
    def idle(self) -> float:
        """Activation with no cluster."""

    @property
    @abstractmethod
    def draws(self) -> float | None:
        """Fresh draws for each agent and unit of time, with no cluster."""

    @abstractmethod
    def plateau(self, alpha: float) -> Plateau:
        """For a match above the weakest."""


@dataclass(frozen=True)
class _Lockstep(_Model):
    """Sampled after the test."""

    relate: str
    folded: bool

    @property
    def weakest(self) -> float:
        beta = self.beta
        if self.relate != "context-free":
            return 1 / (2 - beta)
        return 1 / ((1 - beta) * (2 if self.folded else 2 - beta + beta**2))

    @property
    def idle(self) -> float:
        return self.beta

    @property
    def draws(self) -> float | None:
        return None if self.relate == "context-free" else (1 - self.beta) ** 2

    def plateau(self, alpha: float) -> Plateau:
        beta = self.beta
        slope = 1 - beta / alpha  # under every rule, activation = beta + slope * cluster
        if self.relate == "none":
            cluster = (alpha * (2 - beta) - 1) / (alpha - beta)
        elif self.folded and self.relate == "context-free":
            cluster = (2 * alpha * (1 - beta) - 1) / (2 * (alpha - beta))
        elif self.folded:
            cluster = (alpha * (2 - beta) - 1) / (2 * alpha - beta)
        else:
            active = beta + slope * _X
            rivals = active if self.relate == "context-free" else _X
            roots = (alpha * (1 - rivals) * (2 - active + rivals**2) - 1).roots()
            cluster = float(roots[np.abs(roots.imag).argmin()].real)
        return Plateau(beta + slope * cluster, cluster)


@dataclass(frozen=True)
class _Poisson(_Model):
    """Averaged over time."""

    answered: float  # the chance that a question is answered in time
    slowdown: float  # one plus the mean wait

    @property
    def odds(self) -> float:
        return self.beta / (1 - self.beta)

    @property
    def weakest(self) -> float:
        return (self.slowdown + self.odds) / (self.slowdown + self.odds + self.answered)

    @property
    def idle(self) -> float:
        return self.odds / (self.slowdown + self.odds)

    @property
    def draws(self) -> float:
        return (1 - self.idle) / self.slowdown * (1 - self.answered * self.idle)

    def plateau(self, alpha: float) -> Plateau:
        asking = (1 - alpha) / (self.answered * alpha)
        activation, lucky = 1 - self.slowdown * asking, asking * self.odds
        return Plateau(activation, (activation - lucky) / (1 - lucky * self.answered))


def _is_plain(scenario: Scenario) -> bool:
    try:
        check(scenario)
    except NoPrediction:
        return False
    if scenario.clock.kind == "lockstep":
        return not scenario.network.loss
    return scenario.protocol.relate == "none" and scenario.protocol.on_timeout == "explore"


def _model(setup: Setup) -> _Model | None:
    scenario, problem = setup.scenario, setup.problem
    if not _is_plain(scenario) or setup.agents < FEWEST_AGENTS or problem.size < FEWEST_MAPPINGS:
        return None
    assert isinstance(problem, Synthetic | Sequence)
    beta = problem.background
    if beta == 1:
        return None
    if setup.timing.lockstep:
        return _Lockstep(beta, scenario.protocol.relate, scenario.protocol.folded)
    return _Poisson(beta, *_questions(setup))


def _questions(setup: Setup) -> tuple[float, float]:
    """The chance of an answer in time, and one plus the mean wait, from the run's own delays."""
    leg, timeout = np.asarray(setup.network.delays), setup.rules.timeout
    in_time = leg.searchsorted(timeout - leg, "right")  # ways back, for each way there
    arriving = (1 - setup.network.loss) ** 2 / len(leg) ** 2
    answered = float(arriving * in_time.sum())
    # Both legs follow one law, so each makes up half of the answered round trips.
    wait = 2 * arriving * float((leg * in_time.astype(float)).sum()) + (1 - answered) * timeout
    return answered, 1 + wait / setup.timing.per_unit


def _plateau(setup: Setup, model: _Model, alpha: float) -> Plateau | None:
    if alpha <= model.weakest:
        return Plateau(model.idle, 0.0)
    if setup.scenario.protocol.relate == "context-sensitive":
        # This rule lets lesser matches keep clusters too, and a text's are unknown.
        problem = setup.problem
        if not isinstance(problem, Synthetic) or sum(s > model.weakest for s in problem.scores) > 1:
            return None
    return model.plateau(alpha)


def _first_hit(setup: Setup, model: _Model, ties: int) -> float | None:
    if setup.scenario.start.active or not (ties and model.draws):
        return None
    return setup.problem.size / (ties * setup.agents * model.draws)
