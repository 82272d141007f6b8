"""The best mapping's cluster as a chain of births and deaths, which is where luck comes in.

The state is the number of agents that are active on the best mapping. The rest of the swarm is
taken to be as the mean field has it for a cluster of that size.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sds_actors.theory.case import Case
from sds_actors.theory.covered_settings import NoPrediction
from sds_actors.theory.model import Reals, Shares, root

_EXACT = 3000  # the last steps of a climb, which are summed one by one


class Travel(NamedTuple):
    """The way from one size to another."""

    time: float  # by drift alone
    added: float  # to its mean by noise, if the drift is strong all the way
    variance: float


@dataclass(frozen=True)
class Chain:
    agents: int
    start: int
    hit: float  # the probability that a draw finds the best mapping
    # Tables over the cluster's share.
    cluster: Reals
    activation: Reals
    birth: Reals  # for each member
    death: Reals
    finding: Reals  # members gained by each agent's draws, if every draw hit

    @classmethod
    def of(cls, case: Case, *, endless: bool = False) -> "Chain":
        """An endless swarm's chain is the mean field itself."""
        setup, alpha = case.setup, case.alpha
        agents = 10**12 if endless else setup.agents
        model = replace(case.model, own=1 / agents)
        if model.recruitment:
            raise NoPrediction("it covers only the settled swarm of a recruitment variant")
        case.require_no_rivals()
        if case.ties != 1:
            raise NoPrediction("it needs one mapping that scores above all others")
        if case.starts_elsewhere:
            raise NoPrediction("start.mapping is not the best mapping")
        a = model.idle + (1 - model.idle) * np.linspace(0, 1, 513) ** 2
        c = np.maximum(model.cluster(alpha, a), 0)
        c[0] = 0
        birth, death, joins = model.rates(alpha, a, np.minimum(c, a))
        finding = joins * model.draws(a, np.minimum(c, a))
        start = setup.started * agents // setup.agents
        return cls(agents, start, 1 / setup.problem.size, c, a, birth, death, finding)

    def rates(self, size: Shares) -> tuple[Shares, Shares]:
        """At which a cluster of this many agents gains one, and loses one."""
        agents = self.agents
        birth, death, finding = (
            np.interp(size / agents, self.cluster, table)
            for table in (self.birth, self.death, self.finding)
        )
        # Nobody asks itself, so each member is a little more likely to be asked.
        up = birth * size * agents / (agents - 1) + agents * finding * self.hit
        return up * (size < agents), np.maximum(death, 0) * size

    def drift(self, size: Shares) -> Shares:
        up, down = self.rates(size)
        return up - down

    @property
    def balance(self) -> float:
        """The share of the swarm at which the cluster has no drift."""
        return root(lambda share: self.drift(share * self.agents), 0, 1)

    def travel(self, start: float, end: float) -> Travel:
        """Its time is infinite if the drift does not lead there."""
        low, high = sorted((start, end))
        near = np.geomspace(1e-9, 0.5, 200)  # the drift may all but vanish at either end
        sizes = low + (high - low) * np.concatenate([[0], near, 1 - near[-2::-1], [1]])
        up, down = self.rates(sizes)
        if end < start:
            up, down = down, up
        drift = up - down
        if drift.min() <= 0:
            return Travel(math.inf, 0, 0)
        slope = self.drift(sizes + 1) - self.drift(sizes)
        parts = 1 / drift, down * slope / drift**3, (up + down) / drift**3
        return Travel(*(float(np.trapezoid(part, sizes)) for part in parts))

    def climb(self, start: int, end: int) -> tuple[float, float]:
        """The mean and variance of the time to grow from one size to another.

        Near the plateau noise matters more than drift, so the last steps are summed exactly.
        """
        middle = max(start, end - _EXACT)
        time, added, variance = self.travel(start, middle) if middle > start else Travel(0, 0, 0)
        mean = time + added
        # A step up may first slip down, and must then take the step below it too.
        sizes = np.arange(max(middle // 2, middle - _EXACT), end)
        step_mean = step_variance = 0.0
        for size, up, down in np.array([sizes, *self.rates(sizes)]).T.tolist():
            if up <= 0:
                return math.inf, 0
            below, step_mean = step_mean, (1 + down * step_mean) / up
            step_variance *= down / up
            step_variance += (1 / up + down * (below + step_mean) ** 2) / (up + down)
            if size >= middle:
                mean, variance = mean + step_mean, variance + step_variance
        return mean, variance
