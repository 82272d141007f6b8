"""What the theory of SDS predicts for a scenario, or None where it cannot say.

`covered_settings.py` refuses the settings that no formula covers. `case.py` turns the rest into a
model of an endless swarm (`model.py`, with `lockstep_field.py`, `poisson_field.py` and
`variant_models.py`), which gives the plateau. `chain.py` adds the luck of a finite swarm, for
curves, convergence times and lifetimes.
"""

from sds_actors.theory.distribution import ConvergenceTime
from sds_actors.theory.model import Plateau
from sds_actors.theory.predicted_curves import Curve
from sds_actors.theory.predictions import (
    QUESTIONS,
    Forecast,
    convergence_time,
    curve,
    first_hit,
    forecast,
    lifetime,
    plateau,
    predict,
    questions_under,
    weakest_match,
)
from sds_actors.theory.why_not import explain

__all__ = [
    "QUESTIONS",
    "ConvergenceTime",
    "Curve",
    "Forecast",
    "Plateau",
    "convergence_time",
    "curve",
    "explain",
    "first_hit",
    "forecast",
    "lifetime",
    "plateau",
    "predict",
    "questions_under",
    "weakest_match",
]
