"""What the theory of SDS predicts for a scenario, or None where it cannot say."""

from sds_actors.theory.convergence import ConvergenceTime
from sds_actors.theory.curves import Curve
from sds_actors.theory.explanation import explain
from sds_actors.theory.model import Plateau
from sds_actors.theory.predictions import (
    Forecast,
    convergence_time,
    curve,
    first_hit,
    forecast,
    lifetime,
    plateau,
    predict,
    weakest_match,
)

__all__ = [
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
    "weakest_match",
]
