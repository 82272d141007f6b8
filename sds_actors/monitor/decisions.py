"""What the agents have decided by themselves. The monitor only notices."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sds_actors.assembly import Setup
from sds_actors.log.schema import Record
from sds_actors.monitor.census import clustered
from sds_actors.monitor.engine_view import Swarm


class Votes(NamedTuple):
    up: int  # honest agents
    times: NDArray[np.float64]  # of the decisions of those who are up
    mappings: NDArray[np.int64]

    @classmethod
    def of(cls, swarm: Swarm, setup: Setup) -> "Votes":
        counted = ~(swarm.column("down") | setup.population.faulty)
        decided = counted & swarm.column("has_decided")
        times, mappings = (swarm.column(name)[decided] for name in ("decided_at", "mapping"))
        return cls(int(np.count_nonzero(counted)), times, clustered(mappings, swarm, setup))

    def sizes(self) -> Counter[int]:
        return Counter(self.mappings.tolist())

    def record(self, setup: Setup, time: float) -> Record:
        count, sizes, up = len(self.times), self.sizes(), max(self.up, 1)
        record = {"event": "decisions", "time": time, "decided": count / up}
        if not setup.problem.axes and (best := setup.problem.cheap_truth()) is not None:
            right = np.isin(self.mappings, best.mappings)
            record["decided_rightly"] = int(np.count_nonzero(right)) / up
        if count:
            record |= {
                "agreement": max(sizes.values()) / count,
                "first_decision": float(self.times.min()),
                "median_decision": round(float(np.median(self.times)), 9),
                "last_decision": float(self.times.max()),
            }
        return record
