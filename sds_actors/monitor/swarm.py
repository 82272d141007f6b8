"""What the monitor needs from an engine."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sds_actors.agent.cycle import Agent
from sds_actors.agent.world import Tally
from sds_actors.core.fates import ARRIVES, RECEIVER_DOWN
from sds_actors.core.letters import NONE, RELEASE
from sds_actors.problems.spaces import Space


class Swarm(Protocol):
    """A swarm at rest between two ticks."""

    def survey(self) -> tuple[int, NDArray[np.int64]]:
        """How many agents are up, and the mappings of the active ones, to do with at will."""

    def tally(self) -> Tally: ...

    def dropped(self) -> list[int]:
        """The number of messages with each fate."""

    def in_flight(self) -> int: ...

    def fingerprint(self) -> int: ...

    def take_rows(self) -> NDArray[np.int64]:
        """What agents have noted since the last call."""

    def release(self, now: int, mapping: int) -> None:
        """Call `release` for each agent."""

    def use(self, space: Space) -> None: ...


def release(agent: Agent, now: int, mapping: int) -> None:
    """Tell an agent of a cluster to go on exploring. The monitor's link is never faulty."""
    if agent.active and agent.mapping == mapping:
        is_down = agent.world.network.outages.is_down(agent.id, now + 1)
        fate = RECEIVER_DOWN if is_down else ARRIVES
        agent.world.send(now, (now + 1, RELEASE, agent.id, NONE, 0, fate, mapping, 0))
