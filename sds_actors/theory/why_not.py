"""What theory can add to a halting rule's own account of why a run did not converge."""

from sds_actors.assembly import Setup
from sds_actors.halting import rule_of
from sds_actors.problems.synthetic import Synthetic
from sds_actors.theory.case import LARGE_SPACE, first_hit, model_of
from sds_actors.theory.covered_settings import NoPrediction
from sds_actors.theory.model import Model

_UNLUCKY = 3  # one run in twenty waits for this many times the mean first hit


def explain(setup: Setup, best_found: float | None) -> str | None:
    """A sentence to follow the rule's own in `Result.note`, or None.

    `best_found` is the best score of the clusters that stand at the halt. No text is scanned.
    """
    try:
        model = model_of(setup)
    except NoPrediction:
        return None
    # In these cases the weakest match is not the line between a cluster and none.
    if model.optimism or model.keenest or setup.problem.size < LARGE_SPACE:
        return None
    if isinstance(setup.problem, Synthetic):
        return _of_known_scores(setup, model, setup.problem.scores, best_found)
    return _of_a_text(setup, model, best_found)


def _of_known_scores(
    setup: Setup, model: Model, scores: tuple[float, ...], best_found: float | None
) -> str | None:
    best = max((*scores, model.beta))
    if best <= model.weakest:
        # A rule with no threshold takes a cluster of any size, so this one may yet prove to last.
        if not rule_of(setup.scenario).watches and best_found == best > model.beta:
            return None
        return _too_weak(model, f"but the best scores {best:.3f}")
    # The context-sensitive rule shares the swarm among all the matches that can hold a cluster.
    is_shared = model.relate == "context-sensitive" and sum(s > model.weakest for s in scores) > 1
    if not is_shared and (sentence := _below_threshold(setup, model, best)):
        return sentence
    if best_found is not None and best_found > model.weakest:
        return None
    return _too_short(setup, model, scores.count(best))


def _of_a_text(setup: Setup, model: Model, best_found: float | None) -> str | None:
    """Only the scores of its clusters are known."""
    if best_found is not None and best_found > model.weakest:
        if model.relate == "context-sensitive":
            return None
        return _below_threshold(setup, model, best_found)
    if model.weakest < 1 and (sentence := _too_short(setup, model, ties=1)):
        return sentence
    return _too_weak(model, "and the swarm holds none that does")


def _too_weak(model: Model, ending: str) -> str:
    if model.weakest >= 1:
        return "By theory, not even an exact match can hold a cluster under these settings."
    return (
        f"By theory, a match must score above {model.weakest:.3f} to hold a cluster here, {ending}."
    )


def _below_threshold(setup: Setup, model: Model, score: float) -> str | None:
    halt, name = setup.scenario.halt, rule_of(setup.scenario).watches
    if name is None:
        return None
    level = getattr(model.plateau(score, 1 / setup.problem.size), name)
    if level >= (halt.threshold or 0):
        return None
    return (
        f"By theory, the {name} settles at {level:.1%} here, "
        f"below halt.threshold ({100 * (halt.threshold or 0):.3g}%)."
    )


def _too_short(setup: Setup, model: Model, ties: int) -> str | None:
    wait = first_hit(setup, model, ties)
    if setup.started or (setup.scenario.halt.max_time or 0) >= _UNLUCKY * wait:
        return None
    return (
        f"By theory, the first hit on the best match takes {wait:,.0f} units of time on "
        "average. Raise halt.max_time or agents."
    )
