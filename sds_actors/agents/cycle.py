"""The standard agent: its state, and every transition of it.

With a task of its own that could wait, an agent's life would read like this:

    while True:
        await its_next_beat()
        if not active:                                  # DIFFUSING
            hint = await ask(a_random_peer)             # None after a timeout
            mapping = hint or a_fresh_mapping()
        active = passes(mapping, a_random_offset)       # TESTING
        if active and there_is_a_relate_rule:           # RELATING
            if await ask(a_random_peer) fires_the_rule:
                active = False

Compiled code cannot wait, so the agent is a state machine instead. `receive` takes one message,
does all that follows from it, and returns. Each `await` above is a message that it will get later.

    phase       message or event       what the agent does                   next phase
    ----------  ---------------------  ------------------------------------  ----------
    RESTING     BEAT                   `diffuse`, which may `ask`            DIFFUSING
    RESTING     BEAT, once decided     `advertise`                           RESTING
    any other   HINT                   `on_hint`; one question fewer         the same
    any other   TIMEOUT                `on_timeout` for each open question   the same
    any other   BEAT, while paused     ends the pause                        the same
    DIFFUSING   nothing to wait for    `before_test`, which may ask or pause TESTING
    TESTING     nothing to wait for    `test`, `advertise` and `relate`      RELATING
    RELATING    nothing to wait for    sets the alarm for its next beat      RESTING
    any         QUESTION               sends a HINT                          the same
    any         RELEASE                `on_release`                          the same
    any         PLACEMENT              becomes active on that mapping        RESTING
    any         CHURN                  goes down, or comes up again          RESTING

It has nothing to wait for when `waiting`, the count of its open questions, is 0 and it is not
paused. `proceed` checks that after each message, and may pass through several phases at once.

What must stay true:

- An agent that is up always has a beat or a timeout coming, whatever a variant does.
- Each phase has a new epoch, which its questions and alarms carry. Questions also carry a number,
  which changes once they are answered or have timed out. `World.admits` turns away a hint or alarm
  that is not awaited any more, so nothing ever needs cancelling.
- Every engine runs these methods, so they keep to what compiles: numbers, tuples and calls.
"""

from collections.abc import Callable
from dataclasses import dataclass

from sds_actors.agents.event_kinds import (
    ACTIVATE,
    CRASH,
    CRASHED,
    DEACTIVATE,
    FAILED,
    PLACED,
    RECOVER,
    RECRUIT,
    RELEASED,
    VARIED,
)
from sds_actors.agents.messages import (
    BEAT,
    CHURN,
    DIFFUSING,
    FIRST_BEAT,
    HINT,
    NONE,
    PLACEMENT,
    QUESTION,
    RELATING,
    RELEASE,
    RESTING,
    ROUND_TRIP,
    SERVED,
    TESTING,
    TIMEOUT,
    Message,
    decode,
)
from sds_actors.agents.port import Port, Rules, Space
from sds_actors.core.fields import Float32, Int8, Int16, Int32, Shared, noinline

EPOCHS_PER_CYCLE = 3  # it enters TESTING, RELATING and RESTING
LAST_NUMBER = 2**15 - 1  # of a question; the next is 0 again


@dataclass(slots=True, eq=False, repr=False)
class Agent:
    """The hooks come first, then the steps that they use, then the machine that calls them."""

    port: Shared[Port]
    rules: Shared[Rules]
    space: Shared[Space]
    random: Callable[[], float]  # the next draw of this agent's own stream
    id: Int32
    period: Float32  # the mean time between its beats
    active: bool
    mapping: int
    # Compiled agents begin as zeros, so these must too.
    last_drawn: int = 0  # the mapping that it drew itself, or NONE once it has one from elsewhere
    beat: float = 0.0  # the next beat falls in the tick after this moment
    times_out_at: int = 0  # 0 until the open questions have their alarm
    phase_epoch: Int32 = 0  # rises by one with each phase
    waiting: Int32 = 0  # unanswered questions
    question_number: Int16 = 0  # of those questions, which share one timeout
    phase: Int8 = RESTING
    open_pauses: Int8 = 0  # the phase goes on while there is any
    has_decided: bool = False
    down: bool = False

    # The cycle

    def diffuse(self, now: int) -> None:
        """Called on each beat. An inactive agent asks a peer, or explores if it has none."""
        if not self.active and not self.ask(now):
            self.explore()

    def on_hint(self, now: int, peer: int, mapping: int, crowded: int) -> None:
        """Called when a question is answered. `mapping` is NONE if the peer was inactive."""
        if self.phase == DIFFUSING and not self.active:
            if mapping == NONE:
                self.explore()
            else:
                self.adopt(now, peer, mapping)

    def on_timeout(self, now: int) -> None:
        """Called for each question that got no answer in time."""
        if self.phase == DIFFUSING and not self.active and not self.rules.stay:
            self.explore()

    def before_test(self, now: int) -> None:
        """Called when diffusion has ended. The test waits for any question asked here."""

    def test(self) -> bool:
        """Whether the agent passes."""
        return self.passes(self.mapping, self.offset())

    def on_test(self, now: int, passed: bool) -> bool:
        """Called with each test's outcome. Returns whether it is active until its next test."""
        return passed

    def advertise(self, now: int) -> None:
        """Called after each test that it passes, and on each beat once it has decided."""

    def relate(self, now: int) -> None:
        """Called after each test that it passes. The agent rests once any question is over."""

    def answers(self, now: int, asker: int) -> bool:
        """Whether it answers this question. If not, the asker times out."""
        return True

    def shows(self, now: int, asker: int) -> int:
        """The mapping that it shows an asker, or NONE to answer as an inactive agent."""
        return self.mapping if self.active else NONE

    def is_crowded(self, now: int) -> bool:
        """Called for each agent that it may recruit. The answer is that one's `crowded`."""
        return False

    def on_release(self, now: int, mapping: int) -> None:
        """Called when verification sends the cluster on `mapping` exploring."""
        if self.active and self.mapping == mapping and not self.has_decided:
            self.deactivate(now, RELEASED)
            self.explore()

    # Its steps

    def ask(self, now: int) -> bool:
        """Ask a random peer for a hint. False if there is nobody to ask."""
        peer = self.peer(now)
        if peer == NONE:
            return False
        if self.waiting <= 0:
            self.question_number = (self.question_number + 1) & LAST_NUMBER
        self.send_question(now, peer, self.question_number)
        self.waiting += 1
        self.times_out_at = 0
        return True

    def peer(self, now: int) -> int:
        """A random peer, or NONE if it has none just now."""
        return self.port.draw_peer(self.id, now, self.random())

    def offset(self) -> int:
        """A random offset of the target, to test."""
        return int(self.random() * self.rules.offsets)

    def passes(self, mapping: int, offset: int) -> bool:
        """Whether the target's atom at this offset matches at `mapping`."""
        return self.space.passes(mapping, offset)

    def agrees(self, mapping: int) -> bool:
        """Whether `mapping` is in one cluster with its own."""
        return mapping == self.mapping

    def explore(self) -> None:
        """Move an inactive agent to a fresh mapping."""
        self.mapping = self.last_drawn = self.port.draw_mapping(self.random())

    def adopt(self, now: int, peer: int, mapping: int) -> None:
        """Move an inactive agent to the mapping that it has from `peer`."""
        self.mapping, self.last_drawn = mapping, NONE
        self.port.note(now, self.id, RECRUIT, peer, mapping, 0)

    def activate(self, now: int) -> None:
        """Called when an inactive agent has passed its test."""
        self.active = True
        self.port.note(now, self.id, ACTIVATE, NONE, self.mapping, 0)

    def deactivate(self, now: int, cause: int = VARIED) -> None:
        """Make an active agent inactive."""
        self.active = False
        self.port.note(now, self.id, DEACTIVATE, NONE, self.mapping, cause)

    # Starting and stopping

    @noinline
    def start(self) -> None:
        """Called once, at time 0."""
        self.last_drawn = NONE
        if self.active:
            self.activate(0)
        else:
            self.explore()
        if self.rules.lockstep:
            self.beat = FIRST_BEAT - 0.5
        elif self.rules.periodic:
            self.beat = int(self.random() * self.period * self.rules.gaps[0]) + 0.5
        else:
            self.beat = self.draw_gap()
        self.rest(0)

    @noinline
    def churn(self, now: int) -> None:
        """Called when it crashes or returns. Afterwards `down` says which."""
        self.down = not self.down
        self.port.note(now, self.id, CRASH if self.down else RECOVER, NONE, NONE, 0)
        if self.down:
            self.enter(RESTING)
            if self.active:
                self.deactivate(now, CRASHED)
            return
        if self.has_decided:
            self.activate(now)
        else:
            self.explore()
        self.rest(now)

    # From one phase to the next. No variant overrides these.

    def receive(self, message: Message) -> None:
        """Take one message that `World.admits` has let through."""
        now, kind = message.tick, message.kind
        if kind == BEAT:
            self.on_beat(now)
        elif kind == QUESTION or kind == SERVED:
            self.reply(now, message)
            return  # answering ends no phase
        elif kind == HINT:
            self.waiting -= 1
            self.on_hint(now, message.sender, decode(message.content, NONE), message.is_crowded)
        elif kind == TIMEOUT:
            self.give_up(now)
        elif kind == PLACEMENT:
            self.be_placed(now, decode(message.content, NONE))
        elif kind == RELEASE:
            self.on_release(now, decode(message.content, NONE))
        elif kind == CHURN:
            self.churn(now)
        else:
            self.receive_own(message)
        self.proceed(now)

    def receive_own(self, message: Message) -> None:
        """A stack of variants passes each of their messages and timers to the one it is for."""

    @noinline
    def be_placed(self, now: int, mapping: int) -> None:
        """Become active on `mapping`, as a group of `start` does, and give up the cycle in hand."""
        if self.has_decided:
            return
        if self.active:
            self.deactivate(now, PLACED)
        self.mapping, self.last_drawn = mapping, NONE
        self.activate(now)
        if self.phase != RESTING:
            self.rest(now)

    def on_beat(self, now: int) -> None:
        """Begin a cycle. The alarm that ends a pause is a BEAT too."""
        if self.open_pauses:
            self.open_pauses -= 1
            return
        beat = self.beat + self.draw_gap()
        self.beat = beat if beat > now else now
        if self.has_decided:
            self.advertise(now)
            self.rest(now)
            return
        self.phase = DIFFUSING
        self.diffuse(now)
        if self.rules.lockstep:
            self.keep_step(now)

    def send_question(self, now: int, peer: int, number: int) -> None:
        # The asker draws for both legs, so that answering leaves the peer's stream alone.
        there, back = self.random(), self.random()
        purpose = TESTING if self.phase == TESTING else RELATING if self.active else DIFFUSING
        self.port.ask(now, self.id, peer, self.phase_epoch, number, purpose, back, there)

    def is_awaiting(self, message: Message) -> bool:
        """Is this hint or timeout for a question that is still open?"""
        if message.epoch != self.phase_epoch:
            return False
        if message.kind == TIMEOUT:
            return message.tick == self.times_out_at
        return message.number == self.question_number and self.waiting > 0

    def reply(self, now: int, question: Message) -> None:
        """Answer a question. Its content routes the hint."""
        asker, purpose = question.sender, question.purpose
        if self.answers(now, asker):
            shown = self.mapping if purpose == TESTING else self.shows(now, asker)
            crowded = 1 if shown != NONE and purpose == DIFFUSING and self.is_crowded(now) else 0
            self.port.answer(now, question, crowded, shown, decode(question.content, 0.0))

    def give_up(self, now: int) -> None:
        """Time out the open questions, but not any that `on_timeout` asks anew."""
        unanswered, self.times_out_at = self.waiting, 0
        self.question_number = (self.question_number + 1) & LAST_NUMBER
        while unanswered > 0 and self.waiting > 0:
            unanswered -= 1
            self.waiting -= 1
            self.port.note_timeout(now, self.id, self.phase_epoch)
            self.on_timeout(now)

    def proceed(self, now: int) -> None:
        """End each phase that has nothing left to wait for."""
        if self.waiting <= 0:
            if self.phase == RESTING or self.open_pauses:
                return
            if self.phase == DIFFUSING:
                self.enter(TESTING)
                self.before_test(now)
            if self.phase == TESTING and self.waiting <= 0 and not self.open_pauses:
                self.conclude(now)
            if self.phase == RELATING and self.waiting <= 0 and not self.open_pauses:
                self.rest(now)
        if self.waiting > 0 and not self.times_out_at:
            self.times_out_at = now + self.rules.timeout
            self.port.alarm(self.times_out_at, TIMEOUT, self.id, self.phase_epoch, 0)

    def conclude(self, now: int) -> None:
        """Make the test, and act on its outcome."""
        self.enter(RELATING)
        passed = self.test()
        self.port.note_test(now, self.id, self.mapping, passed)
        is_active = self.on_test(now, passed)
        if is_active != self.active:
            if is_active:
                self.activate(now)
            else:
                self.deactivate(now, FAILED)
        if passed and self.active and not self.has_decided:
            self.advertise(now)
            self.relate(now)

    def rest(self, now: int) -> None:
        """End the cycle, and set the alarm for the next beat."""
        self.enter(RESTING)
        while self.beat < now - 1:  # beats that fell during the cycle are skipped
            self.beat += self.draw_gap()
        self.port.alarm(int(self.beat) + 1, BEAT, self.id, self.phase_epoch, 0)

    def enter(self, phase: int) -> None:
        """Begin a phase. Whatever was open in the last one no longer counts."""
        self.phase, self.open_pauses = phase, 0
        self.waiting = self.times_out_at = 0
        self.phase_epoch += 1

    def pause(self, until: int) -> None:
        """Keep the phase from ending before the tick `until`."""
        self.open_pauses += 1
        self.port.alarm(until, BEAT, self.id, self.phase_epoch, 0)

    def keep_step(self, now: int) -> None:
        """In lock-step, an agent that asked nobody waits for those who did."""
        if self.waiting <= 0:
            self.pause(now + ROUND_TRIP)

    def draw_gap(self) -> float:
        """The ticks from one beat to the next."""
        gaps = self.rules.gaps
        return self.period * gaps[int(self.random() * len(gaps))]
