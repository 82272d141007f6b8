"""Studies: many runs over a grid of settings, their store and their statistics."""

from sds_actors.study.grid import Study
from sds_actors.study.results import Sweep, load_sweep
from sds_actors.study.running import sweep

__all__ = ["Study", "Sweep", "load_sweep", "sweep"]
