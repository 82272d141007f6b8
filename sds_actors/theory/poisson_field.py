"""The mean field under Poisson clocks, with latency and loss.

q is the probability that a question is answered in time, and r is one plus the mean wait.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sds_actors.theory.model import Model, Reals, Shares, root

_LEGS = 64  # quantiles of the latency that the delay equations use
_SLOW = 0.1  # a rate of growth below which they take longer steps


class Waits(NamedTuple):
    """How long an agent waits for an answer."""

    answered: float
    mean: float
    timeout: float
    trips: Reals  # equally likely round trips, of those that are in time
    ages: Reals  # of their hints

    @classmethod
    def of(cls, delays: NDArray[np.int64], loss: float, timeout: int, per_unit: int) -> "Waits":
        """From the run's own table of delays, in ticks."""
        in_time = delays.searchsorted(timeout - delays, "right")  # ways back, for each way there
        arriving = (1 - loss) ** 2 / len(delays) ** 2
        answered = float(arriving * in_time.sum())
        # Both legs follow one law, so each makes up half of the answered round trips.
        mean = 2 * arriving * float((delays * in_time.astype(float)).sum())
        mean += (1 - answered) * timeout
        useful = delays[: max(int(in_time[0]), 1)]
        legs = _thinned(useful)
        there, back = np.meshgrid(legs, legs)
        trips = there + back
        kept = trips <= max(timeout, trips.min())
        times = (np.minimum(each[kept], timeout) / per_unit for each in (trips, back))
        return cls(answered, mean / per_unit, timeout / per_unit, *times)


def _thinned(table: NDArray[np.int64]) -> Reals:
    """The means of equal stretches, so that a long tail keeps its weight."""
    edges = np.linspace(0, len(table), min(len(table), _LEGS) + 1).astype(int)
    return np.asarray(np.add.reduceat(table.astype(float), edges[:-1]) / np.diff(edges))


@dataclass(frozen=True)
class PoissonModel(Model):
    stay: bool
    waits: Waits

    @property
    def q(self) -> float:
        return self.waits.answered

    @property
    def r(self) -> float:
        return 1 + self.waits.mean

    @property
    def moving(self) -> float:
        """Of the agents that leave a mapping after asking, the share that had an answer."""
        return 1 if self.stay else self.q

    @property
    def has_phase(self) -> bool:
        return self.relate != "none" and not self.folded

    @property
    def memory(self) -> float:
        return self.waits.timeout if self.q < 1 else float(self.waits.trips.max())

    def _shown(self, clash: Shares) -> Shares:
        """For how long one pass leaves an agent active."""
        return self.r if self.folded else self.r - self.q * clash if self.has_phase else 1

    def _lucky(self, a: Shares) -> Shares:
        """The share that would be active by chance if no asker joined the cluster."""
        y = self.clashes(a, 0.0)[1]
        return self.beta * (1 - a) / self.r * self._shown(y) / (1 - self.beta * (1 - self.q * y))

    @cached_property
    def idle(self) -> float:
        return self.beta if self.folded else root(lambda a: self._lucky(a) - a, 0, 1)

    def cluster(self, alpha: float, a: Shares) -> Shares:
        if self.folded:
            return alpha * (a - self.beta) / (alpha - self.beta)
        lucky = self._lucky(a)
        return (a - lucky) / (1 - self.pull(a, self.moving) * lucky)

    def heirs(self, a: Shares, c: Shares) -> tuple[Shares, Shares]:
        x = self.clashes(a, c)[0]
        kept = 1 - (self.moving if self.folded else self.q) * x
        return kept, self.pull(a, self.moving) * (1 - a) / self.r * self._shown(x)

    def draws(self, a: Shares, c: Shares) -> Shares:
        x, y = self.clashes(a, c)
        fired = self.q * (c * x + (a - c) * y) if self.folded else 0
        exploring = (self.q if self.stay else 1) - self.pull(a, self.q) * a
        return ((1 - a) * exploring + fired) / self.r

    def finders(self, a: Shares, c: Shares) -> Shares:
        tries = 1 / self.q if self.stay else 1  # one that gets no answer tests again
        return self.draws(a, c) * tries * self._shown(self.clashes(a, c)[0])

    def _gain(self, alpha: float, growth: float) -> tuple[float, float]:
        """A test's heirs in a young cluster, discounted at a rate: its own, and its recruits."""
        waits, x = self.waits, self.clashes(self.idle, 0.0)[0]
        hinted = self.q * np.exp(-growth * waits.trips).mean()
        timed_out = (1 - self.q) * math.exp(-growth * waits.timeout)
        rest, wait = 1 / (1 + growth), (1 - hinted - timed_out) / growth
        spared = (1 - x) * hinted + timed_out if self.relate != "none" else 1
        failed = 1 - alpha
        if self.has_phase:
            shown, failed = rest * spared + wait, failed + alpha * x * hinted
        else:
            shown = rest * (1 + wait * self.folded)
        asking = self.q * (1 - self.idle) / self.r * np.exp(-growth * waits.ages).mean()
        return rest * (alpha * spared + self.stay * timed_out * failed), asking * alpha * shown

    def _growth(self, alpha: float) -> float:
        """The rate at which a young cluster grows; next to nothing if it does not."""
        return root(lambda growth: sum(self._gain(alpha, growth)) - 1, 1e-4, 1)

    def rates(self, alpha: float, a: Reals, c: Reals) -> tuple[Reals, Reals, Reals]:
        kept, recruits = self.heirs(a, c)
        birth, death = alpha * recruits, 1 - alpha * kept + 0 * a
        # Waiting slows births and deaths alike, to the pace at which the cluster really grows.
        pace, growth = 1.0, self._growth(alpha)
        (own, others), (own_late, others_late) = (self._gain(alpha, k * growth) for k in (1e-3, 1))
        if others_late:
            pace = 0.999 * growth / birth[0] / ((1 - own_late) / others_late - (1 - own) / others)
        joins = (
            alpha * self._shown(self.clashes(a, c)[0] + 0 * a) / self.r
            if self.has_phase
            else alpha + 0 * a
        )
        if self.stay:  # a finder that fails may test again
            joins = joins / (1 - (1 - self.q) * (1 - joins))
        return pace * birth, pace * death, joins

    def flow(self, alpha: float, c: float, hit: float) -> Iterator[tuple[float, float, float]]:
        """Delay equations, by Heun's method. Pairs are for the best mapping and the rest."""
        step = 0.1 if self._growth(alpha) > _SLOW else 0.25
        kernels = self._kernels(step)
        (hinted_now, timed_now, seen_now), earlier = (
            kernels[:, 0].tolist(),
            kernels[:, :0:-1].copy(),
        )
        depth = earlier.shape[1]
        # Questions in diffusion, questions in relating, and active shares, at the latest steps.
        past = np.zeros((2 * depth, 6))
        past[:, 4] = c
        scores, luck, both = (alpha, self.beta), (hit, 1 - hit), (0, 1)
        folded, has_phase, stay = self.folded, self.has_phase, self.stay
        # Agents that rest and are active, that rest and are inactive, and that wait and are active.
        state = [c, 0.0, (1 - c) * hit, (1 - c) * (1 - hit), 0.0, 0.0]
        for index in count():
            best = state[0] + state[4]
            yield index * step, best + state[1] + state[5], best
            at = index % depth
            hinted, timed, seen = (earlier @ past[at : at + depth]).tolist()
            mid = state
            for _ in range(2):
                active = mid[0] + mid[4], mid[1] + mid[5]
                shown = seen[4] + seen_now * active[0], seen[5] + seen_now * active[1]
                clashes = self.clashes(shown[0] + shown[1], shown[0])
                asks = step * mid[2], step * mid[3]
                hints = hinted[0] + hinted[1] + hinted_now * (asks[0] + asks[1])
                unanswered = timed[0] + timed_now * asks[0], timed[1] + timed_now * asks[1]
                draws = hints * (1 - shown[0] - shown[1]) + (0 if stay else sum(unanswered))
                if folded:
                    for k in both:
                        draws += (hinted[2 + k] + hinted_now * step * mid[k]) * clashes[k]
                after, relating = state.copy(), [0.0, 0.0]
                for k in both:
                    beats = step * mid[k]
                    tests = hints * shown[k] + draws * luck[k] + stay * unanswered[k] + beats
                    sent = beats if folded else scores[k] * tests if has_phase else 0.0
                    answers = hinted[2 + k] + hinted_now * sent
                    back, fired = answers + timed[2 + k] + timed_now * sent, answers * clashes[k]
                    if folded:
                        tests += back - fired - beats
                    passed = back - fired if has_phase else scores[k] * tests
                    after[k] += passed - beats
                    after[2 + k] += (1 - scores[k]) * tests + has_phase * fired - asks[k]
                    after[4 + k] += sent - back
                    relating[k] = sent
                mid = [(old + new) / 2 for old, new in zip(state, after, strict=True)]
            state = after
            past[at] = past[at + depth] = (*asks, *relating, *active)

    def _kernels(self, step: float) -> Reals:
        """By how many steps hints and timeouts follow a question, and how old hints are."""
        waits = self.waits
        lags = int(self.memory / step) + 2

        def spread(times: Reals) -> Reals:  # between the two nearest steps, keeping the mean
            part, whole = np.modf(np.minimum(times, self.memory) / step)
            low = whole.astype(int)
            return (np.bincount(low, 1 - part, lags) + np.bincount(low + 1, part, lags)) / len(low)

        timeout = spread(np.array([waits.timeout]))
        return np.array([self.q * spread(waits.trips), (1 - self.q) * timeout, spread(waits.ages)])
