"""How long a cluster lasts before bad luck wipes it out."""

import math

import numpy as np

from sds_actors.theory.case import Case
from sds_actors.theory.chain import Chain
from sds_actors.theory.covered_settings import NoPrediction
from sds_actors.theory.model import Reals
from sds_actors.theory.poisson_field import PoissonModel

FOREVER = 1e9  # units of time
_STATES = 20_000  # that are summed one by one
_SHORT_WAIT = 0.1
_MOST_DOUBT = 0.3
_REFOUND = 20  # a match that is found again sooner than this never really loses its cluster


def lifetime(case: Case) -> float:
    chain, model = Chain.of(case), case.model
    if not chain.start:
        raise NoPrediction("no agent starts active")
    if (
        not isinstance(model, PoissonModel)
        or model.relate != "none"
        or (model.stay and model.q < 1)
    ):
        raise NoPrediction('it needs Poisson clocks, "explore" and no relate rule')
    if model.waits.mean > _SHORT_WAIT + 1e-9:
        raise NoPrediction(f"agents wait for more than {_SHORT_WAIT} units of time on average")
    if case.alpha == 1:
        return math.inf
    top = min(chain.agents, _STATES)
    sizes = np.arange(1.0, top + 1)
    up, down, doubt = _rates(case, model, sizes)
    # Each step down takes as long as the stays at that size and above, in equilibrium.
    weights = np.cumsum(np.log(np.append(1, up[:-1]) + 1e-300) - np.log(down))
    steps = np.logaddexp.accumulate(weights[::-1])[::-1] - weights - np.log(down)
    pace = chain.death[0] / down[0]
    time = float(np.exp(np.minimum(steps[: chain.start], 100)).sum() / pace)
    if time > FOREVER:
        return math.inf
    if doubt > _MOST_DOUBT:
        raise NoPrediction("the background is too high for so long a life")
    if top < chain.agents and up[-1] > 0.99 * down[-1]:
        raise NoPrediction("the match is too near the weakest")
    if chain.rates(0)[0] * _REFOUND > 1:
        raise NoPrediction("the match is found again as soon as its cluster dies")
    return time + (chain.travel(chain.start, top).time if chain.start > top else 0)


def _rates(case: Case, model: PoissonModel, sizes: Reals) -> tuple[Reals, Reals, float]:
    """As the chain's, but an error here counts once for each member, so these go further.

    The agents that are active by chance lag behind a cluster that falls against its drift.
    Also gives the log of the factor by which that lengthens its life.
    """
    alpha, beta, agents = case.alpha, model.beta, case.setup.agents
    # A beat in the last half tick of a wait still counts.
    slowdown = model.r - 0.5 / case.setup.timing.per_unit
    others, joining = agents - sizes, model.q * sizes / (agents - 1)
    passing = beta * np.maximum(1 - joining, 0) / slowdown
    settled = passing / (passing + 1 - beta)
    lucky, down = settled, (1 - alpha) * sizes
    for _ in range(8):
        up = alpha * joining * others * (1 - lucky) / slowdown
        lag = np.maximum(up - down, 0) * np.gradient(settled) / (passing + 1 - beta)
        lucky = np.maximum(settled + lag, 0)
    found = agents * alpha * model.draws(model.idle, 0.0) / case.setup.problem.size
    return up + found, down, float(np.log((1 - lucky) / (1 - settled)).sum())
