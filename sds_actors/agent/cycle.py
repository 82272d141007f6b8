"""One agent's state and every transition of it.

    RESTING --beat--> DIFFUSING --hint or timeout--> test --> RELATING --hint or timeout--> RESTING

A phase that asks nobody passes at once. A question is answered in any phase. Each phase has a
new number, and a hint or alarm that bears an old one has no effect.

Both engines run these methods, so they keep to what numba compiles: numbers, tuples and calls.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from sds_actors.agent.refinements import count_recruit, look_both_ways, near
from sds_actors.agent.world import CONTEXT_FREE, NO_RELATE, World
from sds_actors.core.fates import ARRIVES, LATE
from sds_actors.core.fields import POINTER, Float32, Int8, Int16, Int32, UInt64
from sds_actors.core.happenings import (
    ACTIVATE,
    CRASH,
    CRASHED,
    DEACTIVATE,
    FAILED,
    MESSAGES,
    RECOVER,
    RECRUIT,
    RELATED,
    RELEASED,
    TEST,
    VARIED,
)
from sds_actors.core.letters import (
    BEAT,
    CHURN,
    HINT,
    LOCKSTEP_TICKS,
    NONE,
    QUESTION,
    RELATE_QUESTION,
    RELEASE,
    ROUND_TRIP,
    TIMEOUT,
    Letter,
)

RESTING, DIFFUSING, RELATING = range(3)


@dataclass(slots=True, eq=False, repr=False)
class Agent:
    world: Annotated[World, POINTER]
    random: Callable[[], float]  # the next draw of this agent's own stream
    stream: UInt64
    id: Int32
    period: Float32  # the mean time between its beats
    active: bool
    mapping: int  # NONE until the start, unless it starts active
    beat: float = 0.0  # the next beat falls in the tick after this moment
    asked_at: int = 0
    number: Int32 = 0
    given: Int16 = 0  # recruits to its mapping so far
    phase: Int8 = RESTING
    waiting: Int8 = 0  # unanswered questions
    crowded: bool = False
    fresh: bool = False  # the mapping was drawn, and is not yet tested
    down: bool = False

    def start(self) -> None:
        rules = self.world.rules
        if self.active:
            self.activate(0)
        else:
            self.explore()
        if rules.lockstep:
            self.beat = LOCKSTEP_TICKS - ROUND_TRIP - 0.5  # so that tests fall on whole times
        elif rules.periodic:
            self.beat = int(self.random() * self.period * rules.gaps[0]) + 0.5
        else:
            self.beat = self.gap()
        self.rest(0)
        if self.world.network.outages.happen:
            self.churn(0)

    def receive(self, letter: Letter) -> None:
        now, kind, _, sender, number, _, first, second = letter
        if kind < HINT:  # these come in any phase, and end none
            if kind == CHURN:
                self.churn(now)
            elif kind == RELEASE:
                self.world.deliver(letter)
                self.on_release(now, first)
            else:
                self.world.deliver(letter)
                self.answer(now, kind, sender, number, first, second)
        elif number == self.number:
            if kind == BEAT:
                self.on_beat(now)
            elif kind == HINT:
                self.world.deliver(letter)
                self.waiting -= 1
                self.on_hint(now, sender, first, second)
            else:
                self.world.time_out(letter)
                self.waiting -= 1
                self.on_timeout(now)
            if not self.waiting:
                self.finish_phase(now)
        elif kind == HINT:
            self.world.drop(letter, LATE)

    def on_beat(self, now: int) -> None:
        if self.phase == DIFFUSING:  # lock-step's signal to test
            self.waiting -= 1
            return
        self.beat = max(self.beat + self.gap(), now)
        self.phase = DIFFUSING
        self.diffuse(now)
        if self.world.rules.lockstep and not self.waiting:  # wait for those who asked
            self.waiting = 1
            self.alarm(now + ROUND_TRIP, BEAT)

    def finish_phase(self, now: int) -> None:
        if self.phase == DIFFUSING:
            self.phase = RELATING
            self.number += 1
            self.conclude(now, self.test())
            if self.active:
                self.relate(now)
        if not self.waiting:
            self.rest(now)

    # The three phases

    def diffuse(self, now: int) -> None:
        if not self.active:
            if not self.ask(now):
                self.explore()
        elif self.world.rules.folded:
            self.ask(now)

    def test(self) -> bool:
        rules, space = self.world.rules, self.world.space
        if rules.two_way and self.fresh:
            passed = look_both_ways(self)
        else:
            passed = space.passes(self.mapping, self.offset())
        left = rules.tests - 1
        while left and passed != rules.any_passes:
            passed = space.passes(self.mapping, self.offset())
            left -= 1
        return passed

    def relate(self, now: int) -> None:
        rules = self.world.rules
        if rules.relate != NO_RELATE and not rules.folded:
            self.ask(now)

    # Questions and hints

    def ask(self, now: int) -> bool:
        """Ask a random peer for a hint. False if there is nobody to ask."""
        peer = self.peer(now)
        if peer == NONE:
            return False
        world, me = self.world, self.id
        # The asker draws both legs, so answering uses no draws and questions commute.
        there, fate = world.network.route(me, peer, now, self.random())
        back, fate_back = world.network.route(peer, me, there, self.random())
        kind = RELATE_QUESTION if self.active else QUESTION
        world.send(now, (there, kind, peer, me, self.number, fate, back, fate_back))
        self.waiting += 1
        # A timeout that the hint will beat need wake nobody.
        if fate != ARRIVES or fate_back != ARRIVES or back > now + world.rules.timeout:
            self.alarm(now + world.rules.timeout, TIMEOUT)
        return True

    def answer(self, now: int, kind: int, asker: int, number: int, back: int, fate: int) -> None:
        mapping = self.mapping if self.active else NONE
        crowded = 0
        if len(self.world.rules.steps) and self.active and kind == QUESTION:
            crowded = count_recruit(self, now)
        self.world.send(now, (back, HINT, asker, self.id, number, fate, mapping, crowded))

    def on_hint(self, now: int, peer: int, mapping: int, crowded: int) -> None:
        """`mapping` is the peer's, or NONE if it was inactive."""
        rules = self.world.rules
        if self.active:
            if mapping != NONE and (rules.relate == CONTEXT_FREE or mapping == self.mapping):
                self.deactivate(now, RELATED)
                if rules.folded:
                    self.explore()
        elif self.phase == DIFFUSING:
            if mapping == NONE:
                self.explore()
            else:
                self.adopt(now, peer, near(self, mapping) if crowded else mapping)

    def on_timeout(self, now: int) -> None:
        if self.phase == DIFFUSING and not self.active and not self.world.rules.stay:
            self.explore()

    def on_release(self, now: int, mapping: int) -> None:
        if self.active and self.mapping == mapping:
            self.deactivate(now, RELEASED)
            self.explore()

    # Random choices

    def peer(self, now: int) -> int:
        return self.world.network.peers.pick(self.id, now, self.random())

    def offset(self) -> int:
        return int(self.random() * self.world.rules.offsets)

    def gap(self) -> float:
        gaps = self.world.rules.gaps
        return self.period * gaps[int(self.random() * len(gaps))]

    # Changes of state

    def explore(self) -> None:
        self.mapping = self.world.space.draw(self.random())
        self.fresh = True
        self.world.tally.draws += 1

    def adopt(self, now: int, peer: int, mapping: int) -> None:
        self.mapping = mapping
        self.fresh = False
        self.world.note(now, self.id, RECRUIT, peer, mapping, 0)

    def conclude(self, now: int, passed: bool) -> None:
        world = self.world
        self.fresh = False
        world.tally.cycles += 1
        world.journal.stamp((now, self.id, self.mapping, passed))
        if world.level == MESSAGES:
            world.note(now, self.id, TEST, NONE, self.mapping, 1 if passed else 0)
        if passed != self.active:
            if passed:
                self.activate(now)
            else:
                self.deactivate(now, FAILED)

    def activate(self, now: int) -> None:
        self.active = True
        self.given = 0
        self.world.note(now, self.id, ACTIVATE, NONE, self.mapping, 0)
        self.world.watch(now, self.mapping)

    def deactivate(self, now: int, cause: int = VARIED) -> None:
        self.active = False
        self.world.note(now, self.id, DEACTIVATE, NONE, self.mapping, cause)

    def rest(self, now: int) -> None:
        self.phase = RESTING
        self.number += 1
        while self.beat < now - 1:  # beats that fell during the wait are skipped
            self.beat += self.gap()
        self.alarm(int(self.beat) + 1, BEAT)

    def alarm(self, tick: int, kind: int) -> None:
        self.world.outbox.send_nowait((tick, kind, self.id, self.id, self.number, ARRIVES, 0, 0))

    def churn(self, now: int) -> None:
        """Crash or return, as the network's outages have it."""
        outages = self.world.network.outages
        if outages.is_down(self.id, now) != self.down:
            self.down = not self.down
            self.world.note(now, self.id, CRASH if self.down else RECOVER, NONE, NONE, 0)
            if self.down:
                self.number += 1
                self.waiting = 0
                if self.active:
                    self.deactivate(now, CRASHED)
            else:
                self.explore()
                self.rest(now)
        change = outages.next_change(self.id, now)
        if change != NONE:
            self.alarm(change, CHURN)
