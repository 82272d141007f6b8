"""What theory predicts for a scenario, or None where it cannot say."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from sds_actors.assembly import Setup, assemble
from sds_actors.errors import InputError
from sds_actors.scenario import Scenario
from sds_actors.theory import convergence, lifetimes, predicted_curves
from sds_actors.theory.case import Case
from sds_actors.theory.covered_settings import NoPrediction, check
from sds_actors.theory.distribution import ConvergenceTime
from sds_actors.theory.model import Plateau

Formulas = Mapping[str, Callable[[Case], object]]  # by the question that each answers

QUESTIONS: Formulas = {
    "plateau": Case.plateau,
    "weakest_match": Case.weakest_match,
    "first_hit": Case.first_hit,
    "convergence_time": convergence.convergence_time,
    "lifetime": lifetimes.lifetime,
    "curve": predicted_curves.curve,
}


class Forecast(NamedTuple):
    """Each question is in one of the two tables."""

    scenario: Scenario  # resolved
    answers: dict[str, Any]
    reasons: dict[str, str]  # why theory cannot say


def plateau(scenario: Scenario) -> Plateau | None:
    """Where the swarm settles once the best match is found. Too weak a match has no cluster."""
    answer: Plateau | None = _answer(scenario, "plateau")
    return answer


def weakest_match(scenario: Scenario) -> float | None:
    """The score that a match must exceed to hold a cluster. From 1 up, none can."""
    answer: float | None = _answer(scenario, "weakest_match")
    return answer


def first_hit(scenario: Scenario) -> float | None:
    """The mean time until some agent first draws a best mapping."""
    answer: float | None = _answer(scenario, "first_hit")
    return answer


def curve(scenario: Scenario) -> predicted_curves.Curve | None:
    """Activation and the best cluster at each sample to `halt.max_time`, as the mean over runs."""
    answer: predicted_curves.Curve | None = _answer(scenario, "curve")
    return answer


def convergence_time(scenario: Scenario) -> ConvergenceTime | None:
    """The distribution of `Result.converged_at`, with the level that the cluster settles at."""
    answer: ConvergenceTime | None = _answer(scenario, "convergence_time")
    return answer


def lifetime(scenario: Scenario) -> float | None:
    """The mean time until the cluster of `start.active` dies; infinite from a billion up."""
    answer: float | None = _answer(scenario, "lifetime")
    return answer


def questions_under(line: float | None, deadline: float | None) -> Formulas:
    """For a cell of a study with these terms, whose time to converge is its wait for the line."""
    wait = partial(convergence.wait, line=line, deadline=deadline)
    return {**QUESTIONS, "convergence_time": wait}


def forecast(
    scenario: Scenario, questions: Iterable[str] = QUESTIONS, formulas: Formulas = QUESTIONS
) -> Forecast:
    """Answers by the names of their functions, and the reason for each that is missing."""
    setup = assemble(scenario)
    with closing(setup.problem):
        return predict(setup, questions, formulas)


def predict(setup: Setup, questions: Iterable[str], formulas: Formulas = QUESTIONS) -> Forecast:
    """As `forecast`, for a scenario that is already assembled."""
    found = Forecast(setup.scenario, {}, {})
    try:
        case = Case.of(setup)
    except NoPrediction as reason:
        return found._replace(reasons=dict.fromkeys(questions, str(reason)))
    for name in questions:
        try:
            found.answers[name] = formulas[name](case)
        except NoPrediction as reason:
            found.reasons[name] = str(reason)
    return found


def _answer(scenario: Scenario, question: str) -> Any:
    try:
        check(scenario)  # before a picture or a graph is loaded
        return forecast(scenario, [question]).answers.get(question)
    except NoPrediction:
        return None
    except InputError:
        if scenario.problem.kind == "synthetic":
            raise
        return None  # its file is gone
