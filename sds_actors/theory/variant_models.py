# ruff: noqa: E731 (each rule is one formula)
"""The built-in variants that theory covers, each as a change to the model."""

from dataclasses import replace
from typing import Any

import numpy as np

from sds_actors.agents.messages import NONE
from sds_actors.agents.variants import LIBRARY
from sds_actors.scenario.variant_settings import Role
from sds_actors.theory.covered_settings import NoPrediction
from sds_actors.theory.model import Model, Recruitment, Shares
from sds_actors.theory.poisson_field import PoissonModel

_SHORT_WAIT = 0.05


def varied(model: Model, role: Role, loss: float) -> Model:
    settings: dict[str, Any] = dict(role.settings)
    uncovered = f"it does not cover the variant {role.name}"
    if role.kind is not LIBRARY.get(role.name, object) or settings.get("offer", NONE) != NONE:
        raise NoPrediction(uncovered)
    if role.share != 1:
        raise NoPrediction(f"{uncovered} in a share of the swarm")
    waits = model.waits if isinstance(model, PoissonModel) else None
    q = waits.answered if waits else 1

    def offered(a: Shares) -> Shares:
        """Offers come at the rate of passes, for one iteration or for an exponential time."""
        return (1 - loss) * a / (1 + (1 - loss) * a) if waits else -np.expm1(-a)

    recruitment: Recruitment
    match role.name, settings:
        case "optimist", {"optimism": optimism}:
            if (beta := model.beta + optimism * (1 - model.beta)) == 1:
                raise NoPrediction("every mapping passes every test")
            return replace(model, beta=beta, optimism=optimism)
        case "hermit", {"silence": silence}:
            recruitment = lambda a: (1 - silence) * q * a
        case "active", _:
            recruitment = offered
            if isinstance(model, PoissonModel):  # nobody asks, so nobody waits
                model = replace(model, stay=False, waits=model.waits._replace(mean=0))
        case "dual", _:
            if waits and waits.mean > _SHORT_WAIT:
                raise NoPrediction(f"{uncovered} with a mean wait above {_SHORT_WAIT}")
            recruitment = lambda a: offered(a) + (1 - offered(a)) * q * a
        case "several-peers", {"peers": peers, "combine": combine}:
            if waits and model.memory != waits.trips.min():
                raise NoPrediction(f"{uncovered} where some waits are longer than others")
            if combine == "any":
                recruitment = lambda a: 1 - (1 - q * a) ** peers
            else:
                recruitment = lambda a: (q * a) ** peers
                model = replace(model, keenest=1 - 1 / peers)
        case _:
            raise NoPrediction(uncovered)
    if model.recruitment or model.relate != "none":
        raise NoPrediction(f"{uncovered} with a relate rule or another way to recruit")
    if isinstance(model, PoissonModel) and model.stay and q < 1:
        raise NoPrediction(f'{uncovered} with "stay"')
    return replace(model, recruitment=recruitment)
