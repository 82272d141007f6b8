"""What the theory of SDS predicts for a scenario, or None where no formula applies."""

from sds_actors.theory.predictions import (
    Plateau,
    explain,
    first_hit,
    plateau,
    predict,
    weakest_match,
)

__all__ = ["Plateau", "explain", "first_hit", "plateau", "predict", "weakest_match"]
