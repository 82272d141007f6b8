"""The layer of a stack that runs phases written as coroutines, and answers calls.

The agent stays the state machine of `cycle.py`. While its coroutine waits, the phase is paused.
Each wait has a negative number, which its question, hint and timeout carry, so those go to the
coroutine and all others to the hooks. A call is a question, and a reply a hint, whose purpose is
the kind that the stack has given to the call's name.

What must stay true:

- An agent has one coroutine at most, and that belongs to the phase in hand. So entering another
  phase, as a crash, a placement or a decision does, ends it.
- A coroutine that waits has a timeout coming.

Only the Python engines run this.
"""

from collections.abc import Awaitable, Callable, Coroutine
from inspect import isawaitable
from traceback import walk_tb
from typing import Any, ClassVar, NamedTuple, NoReturn, TypeVar

from sds_actors.agents.messages import (
    DIFFUSING,
    HINT,
    LOCKSTEP_TICKS,
    NONE,
    OWN,
    RELATING,
    ROUND_TRIP,
    TESTING,
    TIMEOUT,
    Message,
)
from sds_actors.agents.mistakes import place
from sds_actors.agents.traits import PHASE_HOOKS
from sds_actors.agents.variant import (
    FLOOD,
    Variant,
    checked_peer,
    declared,
    like,
    refuse,
    ticks_of,
)
from sds_actors.agents.waits import Begun, Gathering, Hint, Wait, end
from sds_actors.errors import InputError

_PHASES = dict(zip(PHASE_HOOKS, (DIFFUSING, TESTING, RELATING), strict=True))
MOST_AT_ONCE = 100_000  # waits of one agent in one tick
_EVENT_LOOPS = ("trio", "asyncio", "anyio")

_Made = TypeVar("_Made", Wait, Gathering)


class Call(NamedTuple):
    """The content of a call's message."""

    content: Any
    draw: float  # that routes the reply


class Listener(NamedTuple):
    """A variant that counts on seeing a phase's hints and timeouts."""

    cls: type
    role: int  # its bit of `roles`, or 0 if all agents have it


class Responder(NamedTuple):
    """A variant that declares a call."""

    role: int
    call: str
    on_call: Callable[..., Any]


class _Running:
    """A coroutine, from the start of its phase to its end."""

    __slots__ = ("began_at", "coroutine", "hook", "is_stepping", "made", "open", "owner")

    def __init__(self, coroutine: Coroutine[Any, Any, Any], owner: type, hook: str, now: int):
        self.coroutine, self.owner, self.hook, self.began_at = coroutine, owner, hook, now
        self.open: dict[int, Wait] = {}  # by number
        self.made: list[Wait | Gathering] = []  # and perhaps not awaited yet
        self.is_stepping = False

    def refuse(self, complaint: str) -> NoReturn:
        """Raise InputError, with the line at which it waits."""
        where, inner = "", self.coroutine
        while frame := getattr(inner, "cr_frame", None):
            if frame.f_globals["__name__"].partition(".")[0] not in _EVENT_LOOPS:
                where = f" In {place(frame.f_code, frame.f_lineno)}."
            inner = inner.cr_await  # type: ignore[attr-defined]
        raise InputError(f"{self.owner.__name__}.{self.hook} {complaint}{where}")


_FOREIGN = (
    "awaits something of an event loop's, but a swarm's time is virtual. "
    "Await only self.hint, self.call, self.gather and self.sleep."
)
_ENDLESS = (
    "has a loop that never lets time pass. A hint with nobody in range ends at once, and so does a "
    "wait with no await. Put `await self.sleep(...)` in the loop."
)


class Awaiting(Variant):
    """It lies beneath the user's variants. docs/coroutines.md describes its public methods."""

    # Set on the stack's class.
    _listeners: ClassVar[dict[str, list[Listener]]]  # by hook
    _responders: ClassVar[dict[int, list[Responder]]]  # by kind, outermost first

    _running: "_Running | None" = None
    _asking: "Wait | None" = None  # while `ask` is called for it
    _last_number: "Any" = 0

    # What a coroutine uses

    @property
    def now(self) -> int:
        tick: int = self.woken_at  # type: ignore[attr-defined]  # `Guarded` keeps it
        return tick

    def hint(self, peer: int | None = None, timeout: float | None = None) -> Wait:
        chosen = None if peer is None else checked_peer(peer, self.rules.agents)
        return self._made(Wait("hint", self._timeout(timeout), chosen))

    def call(self, peer: int, name: str, content: Any = 0, timeout: float | None = None) -> Wait:
        kind, prototype = declared(self, "calls", name)
        chosen, ticks = checked_peer(peer, self.rules.agents), self._timeout(timeout)
        return self._made(Wait("call", ticks, chosen, kind, like(content, prototype)))

    def sleep(self, units: float) -> Wait:
        complaint = "sleep was given {}, but it takes a time from 0 to 100,000,000."
        return self._made(Wait("sleep", ticks_of(units, self.rules.per_unit, complaint)))

    def gather(self, *waits: Awaitable[Any]) -> Gathering:
        for each in waits:
            if not isawaitable(each):
                refuse("gather was given {}. Give it waits, with no await: gather(*waits).", each)
        return self._made(Gathering(waits))

    def _timeout(self, timeout: float | None) -> int:
        if timeout is None:
            return self.rules.timeout
        if self.rules.lockstep:
            refuse("timeout is {}, but lock-step has none. Leave it out.", timeout)
        complaint = "timeout is {}, but it is a time from 0 to 100,000,000."
        return ticks_of(timeout, self.rules.per_unit, complaint)

    def _made(self, wait: _Made) -> _Made:
        running = self._running
        if running is None or not running.is_stepping:
            raise InputError(
                f"self.{wait.what} can wait only in a diffuse, before_test or relate that is "
                "`async def`."
            )
        running.made.append(wait)
        if len(running.made) == MOST_AT_ONCE:
            running.refuse(_ENDLESS)
        return wait

    # `await super().diffuse()` may lead here

    def diffuse(self, now: int = NONE) -> None:
        super().diffuse(_given(now, "diffuse"))

    def before_test(self, now: int = NONE) -> None:
        super().before_test(_given(now, "before_test"))

    def relate(self, now: int = NONE) -> None:
        super().relate(_given(now, "relate"))

    # Running a coroutine

    def _begin(self, function: Callable[[Any], Any], owner: type, hook: str) -> None:
        """The stack calls this in the place of a hook that is a coroutine."""
        if self.has_decided:
            return
        if self._running or self.phase != _PHASES[hook]:
            raise InputError(
                f"{owner.__name__}.{hook} is a coroutine, which only its phase may begin. "
                f"From another such hook, write `await super().{hook}()`."
            )
        self._running = running = _Running(function(self), owner, hook, self.now)
        self.open_pauses += 1
        self._resume(running, None)

    def _resume(self, running: _Running, ended: Wait | None) -> None:
        """Let it go on until it has only waits that take time, or is over."""
        due = [ended]
        for each in due:  # which grows by each wait that is over at once
            if running is not self._running:
                break
            for wait in self._step(running, each):
                if not self._open(running, wait):
                    due.append(wait)
            if len(due) > MOST_AT_ONCE:  # the loop has caught the error that `_made` raised
                running.refuse(_ENDLESS)
        while running.made and running.made[-1].is_awaited:
            running.made.pop()

    def _step(self, running: _Running, ended: Wait | None) -> list[Wait]:
        """Let it go on to its next `await`. Gives the waits that it has begun."""
        running.is_stepping = True
        try:
            begun = running.coroutine.send(ended)
        except StopIteration:
            self._finish(running)
            return []
        except BaseException as error:
            self._running = None
            if _is_from_an_event_loop(error):
                complaint = f"{running.owner.__name__}.{running.hook} {_FOREIGN}"
                raise InputError(complaint).with_traceback(error.__traceback__) from None
            raise
        finally:
            running.is_stepping = False
        if self.has_decided:
            self.end_coroutine()
            return []
        if type(begun) is not Begun:
            try:
                running.refuse(_FOREIGN)
            finally:
                self.end_coroutine()  # in this task, since it may have entered a cancel scope
        return begun

    def _finish(self, running: _Running) -> None:
        self._running = None
        if not self.has_decided:  # or the phase is over already
            self.open_pauses -= 1
        for each in running.made:
            if not each.is_awaited:
                what = each.what
                running.refuse(f"never awaits its {what}. Write `await self.{what}(...)`.")

    def _open(self, running: _Running, wait: Wait) -> bool:
        """Send what it needs. False if it is over at once, because there is nobody to ask."""
        now = self.now
        if self.rules.lockstep and (wait.what == "sleep" or now != running.began_at):
            running.refuse(
                "waits longer than lock-step can, which allows one round trip in a phase and no "
                'sleep. Use self.gather for several questions, or clock.kind = "periodic".'
            )
        self._last_number -= 1
        if wait.what == "hint":
            self._check_listeners(running)
            self._asking = wait
            self.ask(now)  # so that a variant which overrides it has its say
            is_unsent, self._asking = self._asking is wait, None
            if is_unsent:
                return False
        elif wait.what == "call" and not self._send_call(wait):
            return False
        running.open[self._last_number] = wait
        self.port.alarm(now + wait.ticks, TIMEOUT, self.id, self.phase_epoch, self._last_number)
        return True

    def _check_listeners(self, running: _Running) -> None:
        for cls, role in self._listeners[running.hook]:
            if self._has(role) and not issubclass(cls, running.owner):
                running.refuse(
                    f"awaits a hint, which {cls.__name__} would then never see. Give them to "
                    "different agents, turn off the setting that brings that one, or write its "
                    "rule into the coroutine."
                )

    def _has(self, role: int) -> bool:
        return not role or bool(self.roles & role)  # type: ignore[attr-defined]

    def _send_call(self, wait: Wait) -> bool:
        if wait.peer is None or wait.peer == NONE:
            return False
        if self.port.is_flooded():
            refuse(FLOOD, "call")
        there, call = self.random(), Call(wait.content, self.random())
        epoch, number = self.phase_epoch, self._last_number
        self.port.ask(self.now, self.id, wait.peer, epoch, number, wait.kind, call, there)
        return True

    def end_coroutine(self) -> None:
        """Its `finally` runs. One that is running just now ends at its next `await`."""
        running = self._running
        if running and not running.is_stepping:
            running.is_stepping = True
            end(running.coroutine)
            self._running = None  # if it will not end, it must be able to wait when it is collected

    # Where it joins the state machine

    def tell(self, now: int, peer: int, message: str, content: Any = 0) -> None:
        if not self._is_dying():
            super().tell(now, peer, message, content)

    def _is_dying(self) -> bool:
        """Is this the `finally` of a coroutine that a crash has ended? That reaches nobody."""
        return self.down and self._running is not None

    def ask(self, now: int) -> bool:
        if self._is_dying():
            return False
        wait = self._asking
        if wait is None:
            return super().ask(now)
        peer = self.peer(now) if wait.peer is None else wait.peer
        if peer != NONE:
            self._asking = None
            self.send_question(now, peer, self._last_number)
        return peer != NONE

    def is_awaiting(self, message: Message) -> bool:
        if message.number >= 0:
            return super().is_awaiting(message)
        return self._running is not None and message.number in self._running.open

    def receive(self, message: Message) -> None:
        if message.number >= 0 or message.kind not in (HINT, TIMEOUT):
            return super().receive(message)
        running = self._running
        assert running is not None  # or `is_awaiting` would have turned it away
        wait = running.open.pop(message.number)
        if message.kind == HINT:
            content = message.content
            is_hint = wait.what == "hint"
            wait.result = (
                Hint(message.sender, content, bool(message.is_crowded)) if is_hint else content
            )
        elif wait.what != "sleep":
            self.port.note_timeout(message.tick, self.id, self.phase_epoch)
        self._resume(running, wait)
        return self.proceed(message.tick)

    def reply(self, now: int, question: Message) -> None:
        """A call goes to the outermost of the agent's variants that declares it, if any does."""
        if question.purpose < OWN:
            return super().reply(now, question)
        for role, name, on_call in self._responders[question.purpose]:
            if self._has(role):
                if self.answers(now, question.sender):
                    answer = on_call(self, now, question.sender, name, question.content.content)
                    self.port.answer(now, question, 0, answer, question.content.draw)
                break
        return None

    def enter(self, phase: int) -> None:
        if self._running:
            self.end_coroutine()
        super().enter(phase)
        if phase == TESTING and self.rules.lockstep and self.rules.per_unit > LOCKSTEP_TICKS:
            self.pause(self.now + ROUND_TRIP)  # all wait for those who ask before their test


def _is_from_an_event_loop(error: BaseException) -> bool:
    """Where no such loop is running, its `sleep` raises RuntimeError."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    is_within = any(module.partition(".")[0] in _EVENT_LOOPS for module in modules)
    return is_within and isinstance(error, RuntimeError)


def _given(now: int, hook: str) -> int:
    if now == NONE:
        raise InputError(f"The usual {hook} is no coroutine. Write `super().{hook}(self.now)`.")
    return now
