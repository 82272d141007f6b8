"""Studies: many runs over a grid of settings, their store and their statistics."""

from sds_actors.study.spec import Study
from sds_actors.study.sweep_tables import Sweep, load_sweep
from sds_actors.study.sweeping import merge, sweep

__all__ = ["Study", "Sweep", "load_sweep", "merge", "sweep"]
