"""SDS under Poisson clocks, written from docs/model.md alone. It imports nothing of the product.

Time is continuous, each agent is a generator that yields how long it waits, and all agents share
one stream of random numbers.
"""

import heapq
import random
from dataclasses import dataclass


@dataclass
class Swarm:
    alpha: float
    beta: float
    agents: int
    started: int  # agents that begin active on the best mapping, which no draw finds
    latency: float = 0.01
    loss: float = 0.0
    timeout: float = 0.02  # no shorter than a round trip
    stay: bool = False
    relate: str = "none"
    neighbours: list | None = None  # of each agent; by default everybody else
    seed: int = 1

    def samples(self):
        """The activation and the best mapping's share, at times 1, 2, 3 and so on."""
        self.chance = random.Random(self.seed)
        first = set(self.chance.sample(range(self.agents), self.started))
        # What each agent would answer: its mapping if it is active. The best mapping is 0.
        self.shown = [0 if me in first else None for me in range(self.agents)]
        lives = [self._life(me) for me in range(self.agents)]
        due, time = sorted((next(life), me) for me, life in enumerate(lives)), 0
        while True:
            time += 1
            while due[0][0] < time:
                now, me = due[0]
                heapq.heapreplace(due, (now + next(lives[me]), me))
            yield 1 - self.shown.count(None) / self.agents, self.shown.count(0) / self.agents

    def _life(self, me):
        mapping = self._fresh() if self.shown[me] is None else 0
        while True:
            yield self.chance.expovariate(1)
            if self.shown[me] is None:
                answered, hint = yield from self._ask(me)
                if hint is not None:
                    mapping = hint
                elif answered or not self.stay:
                    mapping = self._fresh()
            passed = self.chance.random() < (self.beta if mapping else self.alpha)
            self.shown[me] = mapping if passed else None
            if passed and self.relate != "none":
                _, hint = yield from self._ask(me)
                if hint == mapping or (hint is not None and self.relate == "context-free"):
                    self.shown[me] = None

    def _fresh(self):
        return 1 + self.chance.getrandbits(60)

    def _ask(self, me):
        if self.chance.random() >= (1 - self.loss) ** 2:
            yield self.timeout
            return False, None
        yield self.latency
        if self.neighbours:
            hint = self.shown[self.chance.choice(self.neighbours[me])]
        else:
            hint = self.shown[(me + self.chance.randrange(1, self.agents)) % self.agents]
        yield self.latency
        return True, hint
