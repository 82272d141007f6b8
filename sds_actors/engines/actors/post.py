"""The post office. It owns virtual time, and hands each agent its mail tick by tick."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any

import outcome
import trio
from trio.lowlevel import Abort, Task, reschedule, wait_task_rescheduled

from sds_actors.core.letters import FATE, KIND, TICK, TO, Letter, is_message

_SLICE = 8000  # letters between two chances for the monitor to write the log or stop


class _Wake(outcome.Outcome[None]):
    """trio's own wake-up value serves only once, and making it anew is a tenth of a cycle."""

    def unwrap(self) -> None:
        return None

    peek = unwrap  # not in every version of outcome

    def send(self, gen: Any) -> Any:
        return gen.send(None)

    async def asend(self, agen: Any) -> Any:
        return await agen.asend(None)


_WAKE = _Wake()


def _abort(_: object) -> Abort:
    return Abort.SUCCEEDED


def _is_parked(task: Task) -> bool:
    """trio clears this whenever it wakes a task, as on cancellation."""
    return task.custom_sleep_data is not None


class Outbox(trio.abc.SendChannel[Letter]):
    """The channel from all agents to the post office. It never blocks."""

    def __init__(self) -> None:
        self.letters: list[Letter] = []
        self.send_nowait: Callable[[Letter], None] = self.letters.append

    async def send(self, value: Letter) -> None:
        await trio.lowlevel.checkpoint()
        self.send_nowait(value)

    async def aclose(self) -> None:
        await trio.lowlevel.checkpoint()


class Inbox(trio.abc.ReceiveChannel[list[Letter]]):
    """The channel to one agent: one tick's letters at a time, in the order to read them.

    Asking for more tells the post office that the agent has finished the tick. A memory channel
    cannot say that, and costs twice as much.
    """

    __slots__ = ("mail", "post", "task")
    task: Task

    def __init__(self, post: "PostOffice") -> None:
        self.post = post
        self.mail: list[Letter] | None = None

    async def receive(self) -> list[Letter]:
        post = self.post
        post.busy -= 1
        if not post.busy:
            post.hand_out()
        if self.mail is None:
            self.task.custom_sleep_data = True
            await wait_task_rescheduled(_abort)
        else:
            await trio.lowlevel.checkpoint()
        mail, self.mail = self.mail, None
        if mail is None:
            raise trio.EndOfChannel
        return mail

    async def aclose(self) -> None:
        self.close()
        await trio.lowlevel.checkpoint()

    def close(self) -> None:
        if _is_parked(self.task):
            reschedule(self.task)


class PostOffice:
    """It has no task of its own: the last agent to finish a tick starts the next."""

    def __init__(
        self,
        agents: int,
        outbox: Outbox,
        drop: Callable[[Letter, int], None],
        order: Callable[[Letter], Any],
    ) -> None:
        self.inboxes = [Inbox(self) for _ in range(agents)]
        self.busy = agents  # those that have not finished the tick
        self.now = 0  # the tick in hand, or the last one finished
        self._outgoing, self._drop, self._order = outbox.letters, drop, order
        self._calendar: dict[int, list[Letter]] = {}
        self._ticks: list[int] = []  # a heap of the calendar's keys
        self._until = self._budget = 0
        self._paused = trio.Event()

    async def advance(self, until: int) -> int:
        """Let time pass up to `until`, or for one slice. Returns the last tick finished."""
        self._until, self._budget, self._paused = until, _SLICE, trio.Event()
        if not self.busy:
            self.hand_out()
        await self._paused.wait()
        return self.now

    def hand_out(self) -> None:
        ticks, inboxes = self._ticks, self.inboxes
        self._file_outgoing()
        while not self.busy:
            if not ticks or ticks[0] > self._until:
                self.now = self._until
                return self._paused.set()
            if self._budget < 0 and ticks[0] > self.now:
                return self._paused.set()
            self.now = heappop(ticks)
            letters = self._calendar.pop(self.now)
            self._budget -= len(letters)
            woken, several = 0, []
            for letter in letters:
                if letter[FATE]:
                    self._drop(letter, letter[FATE])
                    continue
                inbox = inboxes[letter[TO]]
                if inbox.mail is None:
                    inbox.mail = [letter]
                    woken += 1
                    if inbox.task.custom_sleep_data:
                        reschedule(inbox.task, _WAKE)
                else:
                    inbox.mail.append(letter)
                    if len(inbox.mail) == 2:
                        several.append(inbox.mail)
            for mail in several:
                mail.sort(key=self._order)
            self.busy = woken

    def _file_outgoing(self) -> None:
        calendar = self._calendar
        for letter in self._outgoing:
            tick = letter[TICK]
            if tick in calendar:
                calendar[tick].append(letter)
            else:
                calendar[tick] = [letter]
                heappush(self._ticks, tick)
        self._outgoing.clear()

    def in_flight(self) -> int:
        piles = [self._outgoing, *self._calendar.values()]
        return sum(is_message(letter[KIND]) for pile in piles for letter in pile)
