"""The actor system: one trio task for each agent, one for the scheduler and one for the monitor.

    monitor --"run until"--> scheduler --inbox--> agent
    monitor <---"reached"--- scheduler <-outbox-- agent

`open_actors` starts the agents and the scheduler. `Actors.run_until` is the one way to let time
pass, and `Actors.follow` runs the monitor's task, which calls it. Between two calls every task is
parked, so the caller may read and change the swarm.
"""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

import trio
from trio.lowlevel import disable_ki_protection, enable_ki_protection

from sds_actors.agents.cycle import Agent
from sds_actors.agents.messages import Message
from sds_actors.agents.mistakes import blame
from sds_actors.assembly import Setup
from sds_actors.core.interrupts import deferred_interrupt, rarer_collections
from sds_actors.core.trio_runs import plain_nursery
from sds_actors.engines.actors.channels import Inbox, Outbox
from sds_actors.engines.python_swarm import ActorSwarm
from sds_actors.engines.scheduler import Scheduler
from sds_actors.engines.world import World
from sds_actors.monitor.history import Ints
from sds_actors.monitor.monitor import Monitor

_Answer = TypeVar("_Answer")


@enable_ki_protection
async def agent_task(agent: Agent, inbox: Inbox, outbox: Outbox, world: World) -> None:
    """Start, and then take one turn for each tick that brings messages.

    Whatever the agent sends meanwhile goes through its port into `outbox`.
    """
    async with inbox:
        _take_turn(agent, None, outbox, world)
        outbox.end_turn()
        async for messages in inbox:
            _take_turn(agent, messages, outbox, world)
            outbox.end_turn()


@disable_ki_protection  # a second Ctrl-C must get out of a user's endless loop
def _take_turn(agent: Agent, messages: list[Message] | None, outbox: Outbox, world: World) -> None:
    """Read the messages, or with None start. Once one agent has failed, the others do nothing."""
    if outbox.has_failed:
        return
    try:
        if messages is None:
            world.start(agent)
            return
        for message in messages:
            if world.admits(agent, message):
                agent.receive(message)
    except BaseException:
        outbox.has_failed = True
        raise


async def monitor_task(
    monitor: Monitor, actors: "Actors", last_tick: float, is_done: Callable[[], bool]
) -> None:
    """Let time pass and look, until the run halts or the caller has what it waits for."""
    while not (monitor.reason or monitor.now >= last_tick or is_done()):
        reached = await actors.run_until(int(min(monitor.next_tick, last_tick)))
        monitor.look(actors.swarm, reached)
        actors.swarm.journal.tidy()


class Actors:
    """A running swarm's tasks. `open_actors` makes it."""

    def __init__(self, swarm: ActorSwarm, tests_wait: bool) -> None:
        self.swarm = swarm
        self.is_at_rest = True  # false within a tick, and for good once a tick has failed
        self._tests_wait = tests_wait
        self._orders, self._incoming_orders = trio.open_memory_channel[int](1)
        self._report_reached, self._reached = trio.open_memory_channel[int](1)
        self._scheduler = Scheduler(swarm.world, swarm.agents, swarm.outbox)
        self._failure: BaseException = trio.BrokenResourceError()
        # A cancellation from outside would stop the agents within a tick, and leave a swarm that
        # no scenario describes. So their tasks are shielded, and end only at `close`.
        self._scope = trio.CancelScope(shield=True)

    @enable_ki_protection
    async def run_until(self, tick: int) -> int:
        """Let time pass up to `tick`, or for one slice of work. Returns the last tick finished.

        An error in an agent's task is raised here. A cancellation waits for the slice to end,
        unless the problem's tests wait on something: then it abandons the tick.
        """
        await trio.lowlevel.checkpoint_if_cancelled()
        self.is_at_rest = False
        self._orders.send_nowait(tick)
        with trio.CancelScope(shield=not self._tests_wait):
            async for reached in self._reached:
                self.is_at_rest = True
                return reached
        raise self._failure

    @enable_ki_protection
    async def follow(
        self,
        monitor: Monitor,
        last_tick: float = math.inf,
        is_done: Callable[[], bool] = lambda: False,
    ) -> None:
        """Run the monitor's task until the run halts, or reaches `last_tick`, or `is_done`."""
        await trio.lowlevel.checkpoint_if_cancelled()  # even if there is nothing to wait for
        token = trio.lowlevel.current_trio_token()

        def interrupt() -> None:
            monitor.interrupt()
            if self._tests_wait:  # a test may wait for ever, so do not wait for the tick to end
                token.run_sync_soon(waiting.cancel)

        with trio.CancelScope() as waiting, deferred_interrupt(interrupt):
            async with plain_nursery() as nursery:
                task = self._task(monitor_task)
                nursery.start_soon(task, monitor, self, last_tick, is_done, name="monitor")
        if waiting.cancelled_caught and not monitor.reason:
            monitor.reason = "interrupted"
            self.abandon_tick(monitor)

    def abandon_tick(self, monitor: Monitor) -> None:
        """Bring the monitor up to a tick that will never be finished, so that the log can end."""
        monitor.now = self._scheduler.now
        monitor.write_rows(self.swarm)

    async def call(self, function: Callable[[], _Answer]) -> _Answer:
        """Call plain code that may use the problem's tests or scores, which may wait."""
        if not self._tests_wait:
            return function()
        from greenback import with_portal_run_sync

        return await with_portal_run_sync(function)

    @enable_ki_protection
    async def host(self) -> None:
        """The parent task of the agents and the scheduler."""
        scheduler, swarm, task = self._scheduler, self.swarm, self._task(agent_task)
        with self._scope, self._report_reached:
            try:
                async with plain_nursery() as nursery:
                    for agent, inbox in zip(swarm.agents, scheduler.inboxes, strict=True):
                        nursery.start_soon(
                            task, agent, inbox, swarm.outbox, swarm.world, name="agent"
                        )
                    channels = self._incoming_orders, self._report_reached
                    nursery.start_soon(scheduler.serve, *channels, name="scheduler")
            except (Exception, KeyboardInterrupt, SystemExit) as error:
                if where := blame(error):
                    error.add_note(where)
                self._failure = error

    def close(self) -> None:
        """Have every task end."""
        self._orders.close()
        if not self.is_at_rest:
            self._scope.cancel()

    def _task(self, function: Callable[..., Awaitable[None]]) -> Callable[..., Awaitable[None]]:
        """The rules are plain functions. greenback lets them wait for an async test."""
        if not self._tests_wait:
            return function
        from greenback import with_portal_run

        return partial(with_portal_run, function)


@asynccontextmanager
@enable_ki_protection
async def open_actors(setup: Setup, level: int, watched: Ints) -> AsyncIterator[Actors]:
    """Start a swarm's tasks. However the block is left, they have all ended afterwards."""
    with rarer_collections(40 * setup.agents):
        actors = Actors(ActorSwarm(setup, level, watched), setup.problem.is_async)
        async with plain_nursery() as nursery:
            nursery.start_soon(actors.host, name="swarm")
            try:
                yield actors
            finally:
                actors.close()
