"""The channels between the scheduler and the agents.

A run spends about half of its time on waking tasks, so these do less than trio's memory channels.
The sender promises to send only while the receiver is waiting. So there is no buffer and no queue
of tasks, and a send is a single call of `trio.lowlevel.reschedule`. Every task that uses them must
be protected from Ctrl-C while it does, by `trio.lowlevel.enable_ki_protection`.
"""

from collections.abc import Awaitable, Callable
from typing import NoReturn

import trio
from outcome import Error, Value
from trio.lowlevel import (
    Abort,
    Task,
    current_task,
    reschedule,
    wait_task_rescheduled,
)

from sds_actors.agents.messages import Message


class Inbox(trio.abc.ReceiveChannel[list[Message]]):
    """A channel to one task. An agent's brings all of its messages of one tick, in order."""

    __slots__ = ("_abort", "_is_closed", "_is_ended", "_receiver")

    def __init__(self) -> None:
        self._receiver: Task | None = None  # the task that is parked on it
        self._is_ended = False  # by the sender
        self._is_closed = False  # by the receiver
        self._abort = self._forget_receiver  # bound once, and not for every wait

    # The sender's end

    @property
    def is_awaited(self) -> bool:
        return self._receiver is not None

    def send_nowait(self, messages: list[Message]) -> None:
        """Raises `trio.WouldBlock` unless a task is waiting."""
        receiver, self._receiver = self._receiver, None
        if receiver is None:
            raise trio.BrokenResourceError if self._is_closed else trio.WouldBlock
        reschedule(receiver, Value(messages))

    def end(self) -> None:
        """Nothing more will come, so the receiver's `async for` ends."""
        self._is_ended = True
        self._raise_in_receiver(StopAsyncIteration())

    # The receiver's end

    def __anext__(self) -> Awaitable[list[Message]]:  # type: ignore[override]
        """One step of `async for`. It is a plain method, which saves two coroutines a turn.

        Parking is the checkpoint: if the task is cancelled, trio calls `_abort` at once.
        """
        if self._receiver or self._is_ended or self._is_closed:
            return self._refuse()
        self._receiver = current_task()
        return wait_task_rescheduled(self._abort)

    async def receive(self) -> list[Message]:
        try:
            return await self.__anext__()
        except StopAsyncIteration:
            raise trio.EndOfChannel from None

    def close(self) -> None:
        """As `aclose`, whose checkpoint could put a cancellation in the place of a task's error."""
        self._is_closed = True
        self._raise_in_receiver(trio.ClosedResourceError())

    async def aclose(self) -> None:
        self.close()
        await trio.lowlevel.checkpoint()

    async def _refuse(self) -> NoReturn:
        if self._is_closed:
            raise trio.ClosedResourceError
        if self._receiver:
            raise trio.BusyResourceError("Another task is waiting on this inbox.")
        await trio.lowlevel.checkpoint()
        raise StopAsyncIteration

    def _forget_receiver(self, _raise_cancel: object) -> Abort:
        self._receiver = None
        return Abort.SUCCEEDED

    def _raise_in_receiver(self, error: Exception) -> None:
        receiver, self._receiver = self._receiver, None
        if receiver:
            reschedule(receiver, Error(error))


class Outbox(trio.abc.ReceiveChannel[list[Message]]):
    """The channel from all agents to the scheduler. It passes on a round's messages as one item.

    In a round, some agents each take one turn. They send during it, and then call `end_turn`.
    """

    def __init__(self, turns: int) -> None:
        """The first round, of so many turns, is the agents' start."""
        self._messages: list[Message] = []
        self.send_nowait: Callable[[Message], None] = self._messages.append
        self.has_failed = False  # has some turn ended in an error?
        self._turns, self._is_closed, self._to_scheduler = turns, False, Inbox()

    def begin_round(self, turns: int) -> None:
        self._turns = turns

    def end_turn(self) -> None:
        self._turns -= 1
        if not self._turns and self._to_scheduler.is_awaited:
            self._to_scheduler.send_nowait(self.receive_nowait())

    def receive_nowait(self) -> list[Message]:
        """All that has been sent. Raises `trio.WouldBlock` if the round is not over."""
        if self._is_closed:
            raise trio.ClosedResourceError
        if self._turns:
            raise trio.WouldBlock
        sent = self._messages.copy()
        self._messages.clear()
        return sent

    async def receive(self) -> list[Message]:
        """Wait for the round to end, and give all that has been sent."""
        # Half of the time trio runs this task after the agents that it has just woken. The round
        # is then over already, which saves a pass of trio's loop.
        await trio.lowlevel.checkpoint()
        return await self._to_scheduler.receive() if self._turns else self.receive_nowait()

    def close(self) -> None:
        self._is_closed = True
        self._to_scheduler.close()

    async def aclose(self) -> None:
        self.close()
        await trio.lowlevel.checkpoint()
