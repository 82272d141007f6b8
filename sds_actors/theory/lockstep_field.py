"""The mean field in lock-step with no loss, sampled after the test."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from sds_actors.theory.model import Model, Reals, Shares, root


@dataclass(frozen=True)
class LockstepModel(Model):
    @property
    def idle(self) -> float:
        return self.beta

    def cluster(self, alpha: float, a: Shares) -> Shares:
        return alpha * (a - self.beta) / (alpha - self.beta)

    def _fired(self, a: Shares, c: Shares) -> Shares:
        x, y = self.clashes(a, c)
        return c * x + (a - c) * y

    def heirs(self, a: Shares, c: Shares) -> tuple[Shares, Shares]:
        kept = 1 - self.clashes(a, c)[0]
        asking = 1 - a if self.folded else kept * (1 - a + self._fired(a, c))
        return kept, asking * self.pull(a, 1)

    def draws(self, a: Shares, c: Shares) -> Shares:
        fired = self._fired(a, c)
        if self.folded:
            return (1 - a) ** 2 + fired
        return (1 - a + fired) * (1 - (a - fired) * self.pull(a, 1))

    def rates(self, alpha: float, a: Reals, c: Reals) -> tuple[Reals, Reals, Reals]:
        """Those of a chain in continuous time that grows as fast, and takes hold as often."""
        own, others = map(float, self.heirs(self.idle, 0.0))
        spared = 1 if self.folded else own  # one that a relate phase fires recruits nobody
        kept, recruits = alpha * own / spared, alpha * others / spared

        def surplus(holding: float) -> float:
            return spared * (1 - (1 - kept * holding) * math.exp(-recruits * holding)) / holding - 1

        growth = np.log(np.maximum(alpha * sum(self.heirs(a, c)), 1e-9))
        holding = root(surplus, 1e-4, 1)  # the probability that one member's cluster takes hold
        death = growth[0] * (1 / holding - 1) if holding > 1e-4 else (1 - kept**2) / 2
        net = np.maximum(growth, -death)
        return death + net, death + net - growth, np.full_like(a, alpha)

    def flow(self, alpha: float, c: float, hit: float) -> Iterator[tuple[float, float, float]]:
        a = c
        for time in count():
            yield time, a, c
            # No relate phase comes before the first iteration.
            rules = self if time or self.folded else LockstepModel(self.beta, "none", False)
            on_best = c * sum(rules.heirs(a, c)) + hit * rules.draws(a, c)
            a, c = alpha * on_best + self.beta * (1 - on_best), alpha * on_best
