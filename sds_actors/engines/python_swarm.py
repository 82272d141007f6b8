"""The agents as Python objects, and the monitor's view of them between two ticks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.awaiting import Awaiting
from sds_actors.agents.messages import CHURN, NONE
from sds_actors.agents.mistakes import blame
from sds_actors.agents.port import Space
from sds_actors.assembly import Setup
from sds_actors.assembly.population import column_of
from sds_actors.core.randomness import draws
from sds_actors.engines.journal import ListJournal
from sds_actors.engines.world import World, world_fields
from sds_actors.engines.world_port import MessageSink
from sds_actors.monitor.engine_view import Tally
from sds_actors.network.network import Network


class PythonSwarm:
    """It is a `monitor.engine_view.Swarm`, which says what each method does."""

    def __init__(
        self, setup: Setup, level: int, watched: NDArray[np.int64], outbox: MessageSink
    ) -> None:
        stack = setup.population.actors
        self.journal = ListJournal(stack)
        self.world = world = World(**world_fields(setup, level, watched, outbox, self.journal))
        streams, *columns = setup.initial_state().values()
        self.agents = [
            stack.cls(world.port, world.rules, world.space, *own)
            for own in zip(draws(streams), *(each.tolist() for each in columns), strict=True)
        ]
        setup.population.set_fields(self.agents)
        self._honest = [agent for agent in self.agents if not world.faulty[agent.id]]

    def survey(self) -> tuple[int, NDArray[np.int64]]:
        down = sum(agent.down for agent in self._honest) if self.world.network.outages.happen else 0
        held = [agent.mapping for agent in self._honest if agent.active]
        return len(self._honest) - down, np.array(held, np.int64)

    def column(self, field: str) -> NDArray[Any]:
        return column_of([getattr(agent, field) for agent in self.agents])

    def points(self, mappings: NDArray[np.int64]) -> NDArray[np.float64]:
        box: Any = self.world.space
        return np.reshape(list(map(box.hypothesis, mappings.tolist())), (-1, len(box.low)))

    def tally(self) -> Tally:
        return self.world.tally

    def dropped(self) -> list[int]:
        return list(self.world.dropped)

    def fingerprint(self) -> int:
        return self.journal.fingerprint()

    def take_rows(self) -> NDArray[np.int64]:
        return self.journal.take_rows()

    def release(self, now: int, mappings: NDArray[np.int64]) -> None:
        released = mappings.tolist()
        for agent in self.agents:
            self.world.release(agent, now, released)

    def place(self, now: int, agents: NDArray[np.int64], mapping: int) -> None:
        for agent in agents.tolist():
            self.world.place(agent, now, mapping)

    def use_faults(self, network: Network) -> None:
        """Go on with this network's faults. Agents that move stay where they have got to."""
        network = replace(network, peers=self.world.network.peers)
        self.world.network = self.world.port._network = network

    def check_outages(self, tick: int, agents: list[int]) -> None:
        """Have these agents look at this tick whether they crash or return."""
        for agent in agents:
            self.world.port.alarm(tick, CHURN, agent, 0, 0)

    def reseed(self, streams: NDArray[np.uint64]) -> None:
        for agent, random in zip(self.agents, draws(streams), strict=True):
            agent.random = random

    def forget_discovery(self) -> None:
        self.world.tally.discovery = NONE

    def use(self, space: Space) -> None:
        self.world.space = self.world.port._space = space
        for agent in self.agents:
            agent.space = space

    def close(self) -> None:
        """End the coroutines that still wait, so that their `finally` runs now."""
        with ExitStack() as stack:  # which goes on after an error
            for agent in reversed(self.agents):
                if isinstance(agent, Awaiting):
                    stack.callback(agent.end_coroutine)


@contextmanager
def blaming() -> Iterator[None]:
    """Add to an error of the agents' the place in a user's code that it comes from."""
    try:
        yield
    except BaseException as error:
        if where := blame(error):
            error.add_note(where)
        raise
