"""Where a run's swarm settles, even if the run halted before it had."""

import math

import numpy as np
from numpy.typing import NDArray

from sds_actors.result import Result, Trace
from sds_actors.scenario.values import MAX_TIME
from sds_actors.simulation import simulate

SETTLING = 60  # units of time that a cluster is first given, from the halting threshold on
GROWING = 1.15  # a cluster that gains this factor as its age doubles has not settled


def measure_plateau(result: Result, engine: str) -> tuple[float | None, float | None]:
    """The mean activation and largest cluster over the later half of the cluster's life."""
    if result.reason == "time-limit":
        return _means(result.trace, result.discovery or 0)
    if result.reason != "converged":
        return None, None  # verification keeps no cluster
    halt, trace = result.scenario.halt, result.trace
    born, age = result.time - halt.hold, halt.hold
    # A run converges while its cluster is still growing, so play it again and let it go on.
    while age < SETTLING or (_is_growing(trace, born) and born + age < (halt.max_time or 0)):
        age = max(SETTLING, 2 * age)
        longer = {"halt.rule": "time", "halt.max_time": min(math.ceil(born + age), MAX_TIME)}
        trace = simulate(result.scenario.replace(longer), engine=engine, threads=1).trace
    return _means(trace, born)


def _since(trace: Trace, born: float, share: float) -> NDArray[np.bool_]:
    """The samples from this share of the cluster's age on."""
    later: NDArray[np.bool_] = trace.time >= born + share * (trace.time[-1] - born)
    later[-1] = True
    return later


def _is_growing(trace: Trace, born: float) -> bool:
    later = _since(trace, born, 0.5)
    earlier = trace.largest_cluster[_since(trace, born, 0.25) & ~later]
    return bool(len(earlier) and trace.largest_cluster[later].mean() > GROWING * earlier.mean())


def _means(trace: Trace, born: float) -> tuple[float, float]:
    later = _since(trace, born, 0.5)
    activation, cluster = trace.activation[later].mean(), trace.largest_cluster[later].mean()
    return round(float(activation), 6), round(float(cluster), 6)
