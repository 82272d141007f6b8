"""A scenario as theory sees it: a model of its swarm, and the scores in its space."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from sds_actors.assembly import Setup
from sds_actors.problems.loading import scan_problem
from sds_actors.problems.synthetic import Synthetic
from sds_actors.problems.text import Sequence
from sds_actors.theory.covered_settings import NoPrediction, check
from sds_actors.theory.lockstep_field import LockstepModel
from sds_actors.theory.model import Model, Plateau
from sds_actors.theory.poisson_field import PoissonModel, Waits
from sds_actors.theory.variant_models import varied

FEWEST_AGENTS = 10
FEWEST_MAPPINGS = 20  # for each best one; in a smaller space, the others have large clusters too
LARGE_SPACE = 100  # likewise; in a smaller one, draws matter beside recruitment
_NO_CLUSTER = 0.05  # of the swarm: a smaller cluster that only draws keep up counts as none
_MARGIN = 0.05


def model_of(setup: Setup) -> Model:
    """This scans nothing, so a run may call it."""
    model = _standard(setup)
    for role in setup.scenario.protocol.variant or ():
        model = varied(model, role, setup.scenario.network.loss)
    return model


def _standard(setup: Setup) -> Model:
    scenario, problem, protocol = setup.scenario, setup.problem, setup.scenario.protocol
    check(scenario)
    assert isinstance(problem, Synthetic | Sequence)
    if setup.agents < FEWEST_AGENTS or problem.size < FEWEST_MAPPINGS:
        raise NoPrediction(
            f"it needs at least {FEWEST_AGENTS} agents and {FEWEST_MAPPINGS} mappings"
        )
    if problem.background == 1:
        raise NoPrediction("every mapping passes every test")
    rules = problem.background, protocol.relate, protocol.folded and protocol.relate != "none"
    if setup.timing.lockstep:
        if scenario.network.loss:
            raise NoPrediction("it does not cover loss in lock-step")
        return LockstepModel(*rules)
    delays, per_unit = np.asarray(setup.network.delays), setup.timing.per_unit
    timeout = setup.timing.tick(protocol.timeout or 0)
    waits = Waits.of(delays, scenario.network.loss, timeout, per_unit)
    stay = protocol.on_timeout == "stay"
    if stay and not waits.answered:
        raise NoPrediction("no question is answered, so no agent ever moves")
    return PoissonModel(*rules, stay, waits)


@dataclass(frozen=True)
class Case:
    setup: Setup
    model: Model
    alpha: float
    ties: int  # mappings that score alpha; none if nothing beats the background
    lesser: dict[float, int]  # how many have each lower probability of passing

    @classmethod
    def of(cls, setup: Setup) -> "Case":
        """This scans a text, so no run calls it."""
        model, problem = model_of(setup), setup.problem
        if isinstance(problem, Synthetic):
            counts = Counter(problem.scores)
            if unlisted := problem.size - len(problem.scores):
                counts[problem.background] += unlisted
        else:
            counts = Counter(scan_problem(setup.scenario.problem).counts)
        counts = Counter({model.passing(score): count for score, count in counts.items()})
        alpha = max(counts)
        ties = counts.pop(alpha) if alpha > model.beta else 0
        if problem.size < FEWEST_MAPPINGS * ties:
            raise NoPrediction(f"more than one mapping in {FEWEST_MAPPINGS} has the best score")
        case = cls(setup, model, alpha, ties, counts)
        if isinstance(problem, Synthetic):
            return case
        case.require_no_rivals()
        return replace(case, model=replace(model, beta=_flattened(counts, model.weakest)))

    @property
    def rivals(self) -> int:
        """Lesser matches that could hold a cluster of their own."""
        return sum(count for score, count in self.lesser.items() if score >= self.model.weakest)

    @property
    def starts_elsewhere(self) -> bool:
        setup = self.setup
        started = setup.started
        score = setup.problem.score(setup.placements[0].mapping) if started else None
        return score is not None and self.model.passing(score) != self.alpha

    def require_no_rivals(self) -> None:
        if self.rivals:
            raise NoPrediction(
                f"rival matches can hold the swarm: {self.rivals:,} besides the best "
                f"score above {self.weakest_match():.3f}"
            )

    def plateau(self) -> Plateau:
        # The best match wins in the end, if it is found. This rule keeps lesser clusters too.
        shares_out = self.model.relate == "context-sensitive"
        if shares_out or self.starts_elsewhere:
            self.require_no_rivals()
        if shares_out and self.ties > 1 and self.alpha > self.model.weakest:
            raise NoPrediction("several mappings have the best score, and share the swarm")
        model = self.model
        if self.alpha > model.weakest and model.surplus(self.alpha, model.idle) < -1e-6:
            # A small cluster shrinks, so it must start well above the size at which that turns.
            started = self.setup.started / self.setup.agents
            turned = min(started - _MARGIN, model.keenest)
            if (
                self.starts_elsewhere
                or turned < model.idle
                or model.surplus(self.alpha, turned) < 0
            ):
                raise NoPrediction("only a large cluster can last, and start.active is too small")
        hit = self.ties / self.setup.problem.size
        is_weak = model.beta < self.alpha <= model.weakest
        if is_weak and model.balance(self.alpha, hit, model.idle).cluster > _NO_CLUSTER:
            raise NoPrediction("the match is too weak to spread, but draws keep a cluster on it")
        return model.plateau(self.alpha, hit)

    def weakest_match(self) -> float:
        optimism = self.model.optimism
        return (self.model.weakest - optimism) / (1 - optimism)

    def first_hit(self) -> float:
        if self.setup.started:
            raise NoPrediction("some agents start active")
        if not self.ties:
            raise NoPrediction("no mapping beats the background")
        if self.setup.problem.size < LARGE_SPACE:
            raise NoPrediction(f"it needs at least {LARGE_SPACE} mappings")
        self.require_no_rivals()
        return first_hit(self.setup, self.model, self.ties)


def first_hit(setup: Setup, model: Model, ties: int) -> float:
    draws = max(model.draws(model.idle, 0.0), 1e-16)  # with very many peers, nobody explores
    return float(setup.problem.size / (ties * setup.agents * draws))


def _flattened(counts: dict[float, int], weakest: float) -> float:
    """The even background that keeps as many agents active as this uneven one."""
    lingering = sum(count * score / (1 - score / weakest) for score, count in counts.items())
    return lingering / (sum(counts.values()) + lingering / weakest)
