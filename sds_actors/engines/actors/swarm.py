"""The tasks: one for each agent, and one for the monitor."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np
import trio
from numpy.typing import NDArray

from sds_actors.agent.cycle import Agent
from sds_actors.agent.world import Tally
from sds_actors.assembly import Setup
from sds_actors.core.letters import KIND, SENDER, TICK, TO, Letter
from sds_actors.core.randomness import derive, draws, scatter
from sds_actors.engines.actors.journal import ListJournal
from sds_actors.engines.actors.post import Inbox, Outbox, PostOffice
from sds_actors.monitor.monitor import Monitor
from sds_actors.monitor.swarm import release
from sds_actors.problems.spaces import Space


async def live(agent: Agent, inbox: Inbox) -> None:
    """An agent's task. It owns the agent, which sends through `world.outbox`."""
    inbox.task = trio.lowlevel.current_task()
    agent.start()
    while True:
        try:
            mail = await inbox.receive()
        except trio.EndOfChannel:
            return
        for letter in mail:
            agent.receive(letter)


async def watch(monitor: Monitor, swarm: "Actors") -> None:
    """The monitor's task."""
    while not monitor.reason:
        monitor.look(swarm, await swarm.post.advance(monitor.next_tick))
        swarm.journal.tidy()
    for inbox in swarm.post.inboxes:
        inbox.close()


class Actors:
    def __init__(self, setup: Setup, level: int, watched: NDArray[np.int64]) -> None:
        outbox, self.journal = Outbox(), ListJournal()
        self.world = setup.world(level, watched, outbox, self.journal)
        kind = setup.scenario.protocol.variant or Agent
        columns = [column.tolist() for column in setup.newborn().values()]
        self.agents: list[Agent] = [
            kind(self.world, draws(stream), stream, *rest)
            for stream, *rest in zip(*columns, strict=True)
        ]
        self.post = PostOffice(setup.agents, outbox, self.world.drop, _order(setup))

    async def run(self, monitor: Monitor) -> None:
        try:
            async with trio.open_nursery() as nursery:
                for agent, inbox in zip(self.agents, self.post.inboxes, strict=True):
                    nursery.start_soon(live, agent, inbox, name="agent")
                nursery.start_soon(watch, monitor, self, name="monitor")
        except BaseExceptionGroup as group:
            failures = group.split(trio.Cancelled)[1]
            if failures is None:
                raise
            first = failures.exceptions[0]
        else:
            return
        raise first  # a user's exception surfaces as itself

    def survey(self) -> tuple[int, NDArray[np.int64]]:
        down = sum(agent.down for agent in self.agents) if self.world.network.outages.happen else 0
        held = [agent.mapping for agent in self.agents if agent.active]
        return len(self.agents) - down, np.array(held, np.int64)

    def tally(self) -> Tally:
        return self.world.tally

    def dropped(self) -> list[int]:
        return list(self.world.dropped)

    def in_flight(self) -> int:
        return self.post.in_flight()

    def fingerprint(self) -> int:
        return self.journal.fingerprint()

    def take_rows(self) -> NDArray[np.int64]:
        return self.journal.take_rows()

    def release(self, now: int, mapping: int) -> None:
        for agent in self.agents:
            release(agent, now, mapping)

    def use(self, space: Space) -> None:
        self.world.space = space


def _order(setup: Setup) -> Callable[[Letter], Any]:
    """Letters of one kind commute in the built-in protocol. A variant's go by a random key."""
    if setup.scenario.protocol.variant is None:
        return itemgetter(KIND)
    key = derive(setup.seed, "ties", 32)
    return lambda letter: (
        letter[KIND],
        scatter(scatter(scatter(key, letter[TICK]), letter[TO]), letter[SENDER]),
    )
