"""A shorter schedule for standard agents in lock-step: two passes, and no event queue.

In the first pass each agent has its beat, and any question that it asks is answered at once. In the
second, each reads its hint, or the alarm that it would have got, and tests. An agent's question,
and then the answer, wait in its one slot. Alarms are not kept, since all are known beforehand.

That gives the very run of the general schedule, as long as these stay true. `fits` checks it:

- An agent has one message under way at most.
- No beat changes what an agent shows, so it does not matter whether a peer has had its own yet.
  For the same reason, a thread may read the records of other threads' agents in the first pass.
- Nothing else happens: no crash, release, placement or timer.
"""

from dataclasses import dataclass

import numpy as np

from sds_actors.agents.event_kinds import MESSAGES, SAMPLES
from sds_actors.agents.messages import (
    BEAT,
    FIRST_BEAT,
    HINT,
    LOCKSTEP_TICKS,
    QUESTION,
    TIMEOUT,
    Message,
    notice,
)
from sds_actors.agents.port import Rules
from sds_actors.assembly import Setup
from sds_actors.core.fields import Counts, noinline
from sds_actors.engines.compiled.event_queue import HEAD, read, write
from sds_actors.engines.compiled.layout import Array, Constant, Kind, Shape, shape_for
from sds_actors.engines.compiled.loop import Agents, Loop
from sds_actors.engines.compiled.memory import prefetch, resident
from sds_actors.network.network import Network
from sds_actors.scenario.coverage import ANY, Covered, uncovered
from sds_actors.scenario.swarm_settings import start_groups

_BLOCK = 128  # agents whose peers are fetched together

# With any other setting, a run takes the general schedule.
_COVERED: Covered = {
    "seed": ANY,
    "agents": ANY,
    "problem": ANY,  # it acts only through its space, unless that changes
    "start": ANY,  # each group is looked at by itself
    "protocol.timeout": ANY,
    "protocol.on_timeout": ("explore", "stay"),
    "protocol.near_miss": (None, 0),
    "protocol.noise": ANY,
    "clock.kind": ("lockstep",),
    "clock.tick": ANY,
    "network.topology": ANY,
    "network.latency": ANY,  # lock-step has neither this nor the next
    "network.service": ANY,
    "network.loss": ANY,
    "network.links": ANY,
    "network.partitions": ANY,
    "network.cuts": ANY,
    "halt": ANY,  # it only watches
}
_COVERED_AT_START: Covered = {"active": ANY, "share": ANY, "agents": ANY, "mapping": ANY}


def fits(setup: Setup, level: int) -> bool:
    """Does nothing happen in this run but beats, questions, hints and tests?"""
    scenario, population = setup.scenario, setup.population
    if not setup.timing.lockstep or level >= MESSAGES or uncovered(scenario, _COVERED):
        return False
    if any(uncovered(group, _COVERED_AT_START) for group in start_groups(scenario.start).values()):
        return False
    # A problem or a recorded network may bring these, though no other setting asks for them.
    is_refined = any(population.refinements.values())
    return not (is_refined or setup.problem.change_times or setup.network.outages.happen)


def shape(
    setup: Setup, level: int, stride: Constant, network: dict[str, Kind], fields: dict[str, Kind]
) -> Shape:
    """What is known of the run becomes constants. With no loss and no log, so do those.

    LLVM then leaves out each draw that can make no difference, such as that of a delay.
    """
    is_classic = not (level or setup.network.loss or setup.network.is_uneven)
    network = network | {
        "delays": Array(np.dtype(np.int64), is_single=True),
        "service_time": Constant(0.0),
    }
    if is_classic:
        network |= {"loss": Constant(0.0), "is_uneven": Constant(False)}
        fields = fields | {"level": Constant(SAMPLES)}
    gaps = Array(np.dtype(np.float32), is_single=True)
    return shape_for(
        Lockstep,
        rules=shape_for(Rules, lockstep=Constant(True), gaps=gaps),
        network=shape_for(Network, **network),
        outbox=shape_for(Slots, stride=stride),
        swarm=fields["agents"],
        **fields,
    )


@dataclass
class Slots:
    """One for each agent. It holds the agent's question, and then the answer."""

    stride: int  # words to a message; a constant of the program
    messages: Counts
    low: int

    def send_nowait(self, message: Message) -> None:
        if message.kind == HINT:
            write(self.messages, (message.to - self.low) * self.stride, message)
        elif message.kind == QUESTION:
            write(self.messages, (message.sender - self.low) * self.stride, message)
        elif message.kind != BEAT and message.kind != TIMEOUT:
            raise NotImplementedError("This schedule has no slot for that kind. Narrow `fits`.")

    def message(self, agent: int, kind: int) -> Message:
        return read(self.messages, agent * self.stride, kind)


def slots(low: int, count: int) -> Slots:
    """Empty ones, for `count` agents from the id `low` on."""
    return Slots(0, np.zeros(count * (HEAD + 1), np.int64), low)


@dataclass(slots=True)
class Lockstep(Loop):
    outbox: Slots
    swarm: Agents  # all of them, with those of other threads, to put questions to

    def advance(self, until: int) -> None:
        agents = len(self.agents)
        while self.now < until and self.may_go_on():
            self.now += 1
            if self.now % LOCKSTEP_TICKS == FIRST_BEAT + 1:
                for first in range(0, agents, _BLOCK):
                    self.ask(self.now - 1, first, min(first + _BLOCK, agents))
            elif self.now % LOCKSTEP_TICKS == 0 and self.now:
                for index in range(agents):
                    self.test(self.now, index)
                self.budget -= agents

    def ask(self, now: int, first: int, last: int) -> None:
        """The first pass, for some agents. Their peers are fetched while the rest ask."""
        for index in range(first, last):
            agent = resident(self.agents, index, self)
            agent.receive(notice(now, BEAT, agent.id, agent.phase_epoch, 0))
            prefetch(self.swarm, self.outbox.message(index, QUESTION).to)
        for index in range(first, last):
            question = self.outbox.message(index, QUESTION)
            if question.tick > now:  # otherwise it asked nobody, and the slot has an old message
                peer = resident(self.swarm, question.to, self)
                if not self.drops(question) and self.admits(peer, question):
                    peer.reply(question.tick, question)

    def test(self, now: int, index: int) -> None:
        """The second pass, for one agent."""
        agent, hint = resident(self.agents, index, self), self.outbox.message(index, HINT)
        if hint.tick == now and not self.drops(hint) and self.admits(agent, hint):
            agent.receive(hint)
            return
        kind = BEAT if agent.open_pauses else TIMEOUT
        agent.receive(notice(now, kind, agent.id, agent.phase_epoch, 0))

    @noinline
    def prepare(self, job: int, argument: int) -> None:
        """START is the only such job that a run which `fits` can need."""
        for index in range(len(self.agents)):
            self.start(resident(self.agents, index, self))
