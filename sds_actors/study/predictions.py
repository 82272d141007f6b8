"""What theory predicts for a cell, as the store keeps it."""

from typing import Any

import numpy as np

from sds_actors import theory
from sds_actors.assembly import Setup

FULLY_PREDICTED = 200  # cells; the slower answers would hold up a larger study
_QUICK = ("plateau", "weakest_match", "first_hit")
_POINTS = 400  # of a curve


def predicted(setup: Setup, cells: int) -> dict[str, Any]:
    """Values by their columns in the summary, and the `curve` as times and activations."""
    slower = ("convergence_time", "curve") if cells <= FULLY_PREDICTED else ()
    answers = theory.predict(setup, _QUICK + slower).answers
    values = {name: answers.get(name) for name in _QUICK[1:]}
    if plateau := answers.get("plateau"):
        values["predicted_plateau"], values["predicted_cluster"] = plateau
    if law := answers.get("convergence_time"):
        values["predicted_converged"] = float(law.cdf(setup.scenario.halt.max_time))
        values["predicted_time"] = float(law.ppf(0.5))
    if curve := answers.get("curve"):
        kept = np.unique(np.geomspace(1, len(curve.time), _POINTS).round().astype(int)) - 1
        values["curve"] = [each[kept].round(4).tolist() for each in curve[:2]]
    return values
