"""The halting rules. A new one is a class in RULES, and its name in `scenario.swarm.Halt`."""

from collections import deque
from collections.abc import Iterable

from sds_actors.assembly import Setup
from sds_actors.monitor.census import Census, cluster_size


class Streaks:
    """Since when each mapping has met some condition at every sample."""

    def __init__(self, hold: int) -> None:
        self.hold = hold
        self.since: dict[int, int] = {}

    def held(self, tick: int, meeting: Iterable[int]) -> list[int]:
        """Those of `meeting` that have met it for the whole of the hold."""
        self.since = {mapping: self.since.get(mapping, tick) for mapping in meeting}
        return [mapping for mapping, since in self.since.items() if tick - since >= self.hold]


class TimeRule:
    """Never converges."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.threshold = setup, setup.scenario.halt.threshold or 0.0
        self.streaks = Streaks(setup.timing.tick(setup.scenario.halt.hold))
        self.least = setup.agents + 1  # the smallest cluster that it looks at

    def converged(self, census: Census) -> bool:
        return False


class ActivationRule(TimeRule):
    def converged(self, census: Census) -> bool:
        # The few who survive a mass crash are not the swarm, however many of them are active.
        churn = self.setup.scenario.network.churn
        quorum = self.setup.agents * (churn.up if churn else 1) / 2
        is_met = census.active / max(census.up, quorum, 1) >= self.threshold
        return bool(self.streaks.held(census.tick, [0] if is_met else []))


class ClusterRule(TimeRule):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.least = cluster_size(self.threshold, setup.agents)

    def lasting(self, census: Census) -> list[int]:
        large = [mapping for mapping, size in census.clusters.items() if size >= self.least]
        return self.streaks.held(census.tick, large)

    def converged(self, census: Census) -> bool:
        return bool(self.lasting(census))


class StableRule(ClusterRule):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.band = (setup.scenario.halt.band or 0.0) * setup.agents
        self.recent: deque[Census] = deque(maxlen=-(-self.streaks.hold // setup.sample_every) + 1)

    def converged(self, census: Census) -> bool:
        self.recent.append(census)
        return any(map(self._is_steady, self.lasting(census)))

    def _is_steady(self, mapping: int) -> bool:
        least = most = self.recent[-1].clusters[mapping]
        for census in reversed(self.recent):  # newest first, since a long hold mostly fails early
            size = census.clusters.get(mapping, 0)
            least, most = min(least, size), max(most, size)
            if most - least > self.band:
                return False
        return True


RULES = {
    "activation": ActivationRule,
    "cluster": ClusterRule,
    "stable": StableRule,
    "time": TimeRule,
}
