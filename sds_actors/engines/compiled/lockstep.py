"""A shorter schedule for standard agents in lock-step: two passes, and no calendar.

There every alarm is known beforehand, an agent has one message under way at most, and no beat
changes what an agent shows. So a question can be answered as soon as it is asked.
"""

from dataclasses import dataclass
from typing import Any

from sds_actors.assembly import Setup
from sds_actors.core.fields import Counts, seldom
from sds_actors.core.happenings import MESSAGES
from sds_actors.core.letters import (
    BEAT,
    FIRST_BEAT,
    HINT,
    LOCKSTEP_TICKS,
    QUESTION,
    TIMEOUT,
    Letter,
)
from sds_actors.engines.compiled.calendar import read, write
from sds_actors.engines.compiled.loop import Loop
from sds_actors.engines.compiled.memory import prefetch, resident

_BLOCK = 128  # agents whose peers are fetched together


def fits(setup: Setup, level: int) -> bool:
    """Does nothing happen in this run but beats, questions, hints and tests?"""
    is_standard = not (setup.cast.layers or any(setup.cast.refinements.values()))
    has_more = setup.network.outages.happen or setup.scenario.verify or setup.problem.change_times
    return setup.timing.lockstep and is_standard and not has_more and level < MESSAGES


@dataclass
class Trays:
    """One for each agent. It holds the agent's question, and then the answer."""

    stride: Any
    letters: Counts

    def send_nowait(self, letter: Letter) -> None:
        if letter.kind == QUESTION or letter.kind == HINT:
            asker = letter.sender if letter.kind == QUESTION else letter.to
            write(self.letters, asker * self.stride, letter)

    def letter(self, agent: int, kind: int) -> Letter:
        return read(self.letters, agent * self.stride, kind)


@dataclass(slots=True)
class Lockstep(Loop):
    def advance(self, until: int) -> None:
        agents, self.now = len(self.agents), max(self.now, 0)
        while self.now < until and self.may_go_on():
            for first in range(0, agents, _BLOCK):
                self.ask(self.now + FIRST_BEAT, first, min(first + _BLOCK, agents))
            self.now += LOCKSTEP_TICKS
            for index in range(agents):
                self.test(self.now, index)
            self.budget -= agents

    def ask(self, now: int, first: int, last: int) -> None:
        for index in range(first, last):
            agent = resident(self.agents, index, self)
            agent.receive(Letter(now, BEAT, index, index, agent.number, 0, 0, 0))
            prefetch(self.agents, self.outbox.letter(index, QUESTION).to)
        for index in range(first, last):
            question = self.outbox.letter(index, QUESTION)
            if question.tick > now:
                peer = resident(self.agents, question.to, self)
                if question.fate:
                    self.drop(question, question.fate)
                elif self.admits(peer, question):
                    peer.reply(question.tick, question)

    def test(self, now: int, index: int) -> None:
        agent, hint = resident(self.agents, index, self), self.outbox.letter(index, HINT)
        if hint.tick == now:
            if hint.fate:
                self.drop(hint, hint.fate)
            elif self.admits(agent, hint):
                agent.receive(hint)
                return
        kind = BEAT if agent.is_paused else TIMEOUT
        agent.receive(Letter(now, kind, index, index, agent.number, 0, 0, 0))

    @seldom
    def prepare(self, job: int) -> None:
        for index in range(len(self.agents)):
            self.start(resident(self.agents, index, self))
