"""What lies between a message's arrival and its agent. Every engine runs these methods."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sds_actors.agents.cycle import Agent
from sds_actors.agents.event_kinds import DELIVER, DROP, MESSAGES
from sds_actors.agents.messages import (
    ARRIVES,
    BEAT,
    CHURN,
    DROP_REASONS,
    HINT,
    LATE,
    NONE,
    OVERFLOW,
    OWN,
    PLACEMENT,
    QUESTION,
    RELEASE,
    SERVED,
    TIMEOUT,
    Message,
    notice,
    tie,
)
from sds_actors.agents.port import Rules, Space
from sds_actors.assembly import Setup
from sds_actors.core.fields import Bytes, Counts, Int64s, Reals, noinline, table
from sds_actors.core.randomness import derive
from sds_actors.engines.world_port import Journal, MessageSink, WorldPort, is_among, note_message
from sds_actors.monitor.engine_view import Tally
from sds_actors.network.network import Network


@dataclass(slots=True)
class World:
    """All that a run's agents share. An engine calls `drops` and `admits` for each due message."""

    rules: Rules
    space: Space
    network: Network
    outbox: MessageSink
    journal: Journal
    tally: Tally
    level: int  # of the log
    watched: Int64s  # sorted mappings; only the tally depends on them
    faulty: Bytes  # by agent
    ties: int  # the key of the hash that orders messages
    dropped: Counts  # by reason
    busy_until: Reals  # by agent, if questions take time
    port: WorldPort

    def start(self, agent: Agent) -> None:
        """Have an agent do what it does at time 0."""
        agent.start()
        agent.proceed(0)
        if self.network.outages.happen:
            self.port.alarm(0, CHURN, agent.id, 0, 0)

    def drops(self, message: Message) -> bool:
        """Does the network drop this message, which is due now? If so, it is counted and noted."""
        reason = message.drop_reason
        if self.network.is_uneven and is_sent(message):
            reason = self.network.blocks(message.sender, message.to, message.tick) or reason
        if reason == ARRIVES:
            return False
        self.drop(message, reason)
        return True

    def admits(self, agent: Agent, message: Message) -> bool:
        """Does the agent get to read this message or alarm, which `drops` has let through?"""
        kind = message.kind
        if kind == BEAT:
            return message.epoch == agent.phase_epoch
        if kind == TIMEOUT:
            return agent.is_awaiting(message)
        if kind == HINT:
            if not agent.is_awaiting(message):
                self.drop(message, LATE)
                return False
        elif kind == QUESTION:
            if self.network.service_time:
                return self.queue(message)
        elif kind == CHURN:
            return self.turns(agent, message.tick)
        elif not is_sent(message):
            if kind >= OWN:
                self.tally.timers -= 1
            return not agent.down
        self.tally.delivered += 1
        if self.level == MESSAGES:
            note_message(
                self.journal, message.tick, message.to, DELIVER, message.sender, message, 0
            )
        return True

    def drop(self, message: Message, drop_reason: int) -> None:
        """Count and note a message that no agent will read."""
        self.dropped[drop_reason] += 1
        if self.level == MESSAGES:
            note_message(
                self.journal, message.tick, message.to, DROP, message.sender, message, drop_reason
            )

    @noinline
    def queue(self, question: Message) -> bool:
        """Put a question in its peer's queue. True if it is answered within this tick."""
        now, to, asker = question.tick, question.to, question.sender
        # Use the tie-break hash as a fraction of a tick, so that waiting times do not depend on
        # the tick's size.
        moment = now + tie(self.ties, question) * 2.0**-32
        if self.busy_until[to] - moment > self.network.longest_wait:
            self.drop(question, OVERFLOW)
            return False
        self.tally.delivered += 1
        if self.level == MESSAGES:
            note_message(self.journal, now, to, DELIVER, asker, question, 0)
        self.busy_until[to] = max(self.busy_until[to], moment) + self.network.service_time
        done = int(self.busy_until[to])
        if done > now:
            self.outbox.send_nowait(
                Message(
                    done,
                    SERVED,
                    to,
                    asker,
                    question.epoch,
                    ARRIVES,
                    question.number,
                    question.purpose,
                    0,
                    question.content,
                )
            )
        return done == now

    @noinline
    def turns(self, agent: Agent, now: int) -> bool:
        """Does the agent crash or return now? Also sets its alarm for the next such tick."""
        outages = self.network.outages
        change = outages.next_change(agent.id, now)
        if change != NONE:
            self.port.alarm(change, CHURN, agent.id, 0, 0)
        return outages.is_down(agent.id, now) != agent.down

    def release(self, agent: Agent, now: int, mappings: Int64s) -> None:
        """If the agent is active on one of these mappings, tell it to go on exploring."""
        if agent.active and is_among(mappings, agent.mapping):
            self.port.post(now, notice(now + 1, RELEASE, agent.id, 0, agent.mapping))

    def place(self, agent: int, now: int, mapping: int) -> None:
        """Have the agent become active on `mapping` in the next tick, unless it is down."""
        self.outbox.send_nowait(notice(now + 1, PLACEMENT, agent, 0, mapping))


def is_sent(message: Message) -> bool:
    """Does it travel, so that it is counted and logged and can meet a fault?

    Alarms and placements do not, and a question that has been SERVED has arrived already.
    """
    return message.kind == RELEASE or (message.sender != NONE and message.kind != SERVED)


def seeded_fields(setup: Setup) -> dict[str, Any]:
    """The fields of a world in which two runs of one scenario may differ, or that a run changes."""
    return {
        "space": setup.problem.space,
        "network": setup.network.fresh(),
        "faulty": setup.population.faulty_table,
        "ties": derive(setup.seed, "ties", 32),
    }


def world_fields(
    setup: Setup, level: int, watched: NDArray[np.int64], outbox: MessageSink, journal: Journal
) -> dict[str, Any]:
    """The fields of a new world."""
    world: dict[str, Any] = seeded_fields(setup) | {
        "rules": setup.rules,
        "outbox": outbox,
        "journal": journal,
        "tally": Tally(),
        "level": level,
        "watched": table(watched, np.int64),
        "dropped": np.zeros(len(DROP_REASONS), np.int64).data,
        "busy_until": np.zeros(setup.agents if setup.network.service_time else 0).data,
    }
    return world | {"port": WorldPort(*(world[each.name[1:]] for each in fields(WorldPort)))}
