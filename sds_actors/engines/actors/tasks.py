"""The actor system: one trio task for each agent, one for the scheduler and one for the monitor.

    monitor --"run until"--> scheduler --inbox--> agent
    monitor <---"reached"--- scheduler <-outbox-- agent

`open_actors` starts the agents and the scheduler. `Actors.run_until` is the one way to let time
pass, and `Actors.follow` runs the monitor's task, which calls it. Between two calls every task is
parked, so the caller may read and change the swarm.

An agent ends one turn for its start and one for each delivery, and then waits on its inbox with no
checkpoint between. So an agent that has ended its turn is ready for the next delivery.
"""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from functools import partial

import trio
from trio.lowlevel import disable_ki_protection, enable_ki_protection

from sds_actors.agents.cycle import Agent
from sds_actors.agents.messages import Message
from sds_actors.assembly import Setup
from sds_actors.core.interrupts import rarer_collections
from sds_actors.core.trio_runs import plain_nursery
from sds_actors.engines.actors.channels import Inbox, Outbox
from sds_actors.engines.python_swarm import PythonSwarm, blaming
from sds_actors.engines.scheduler import Scheduler
from sds_actors.engines.world import World
from sds_actors.monitor.ending import result_of
from sds_actors.monitor.history import Ints
from sds_actors.monitor.monitor import Monitor
from sds_actors.result import Result

_LAST_SCORES = 5  # seconds that async scores get at the end of a run that was cut short


@enable_ki_protection
async def agent_task(agent: Agent, inbox: Inbox, outbox: Outbox, world: World) -> None:
    """Start, and then take one turn for each tick that brings messages.

    Whatever the agent sends meanwhile goes through its port into `outbox`.
    """
    with closing(inbox):
        _take_turn(agent, None, outbox, world)
        outbox.end_turn()
        async for messages in inbox:
            _take_turn(agent, messages, outbox, world)
            outbox.end_turn()


@disable_ki_protection  # Ctrl-C must get out of a user's endless loop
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


@disable_ki_protection  # or out of a user's endless score
def _interruptibly(function: Callable[[], Result]) -> Result:
    return function()


@enable_ki_protection
async def scheduler_task(
    scheduler: Scheduler,
    inboxes: list[Inbox],
    outbox: Outbox,
    orders: trio.MemoryReceiveChannel[int],
    reached: trio.MemorySendChannel[int],
) -> None:
    """For each tick in `orders`, play the rounds until then, and send how far it got.

    When the orders end it ends the inboxes, and so the agents' tasks.
    """
    with closing(outbox):
        sent = await outbox.receive()  # what the agents send as they start
        async for until in orders:
            sent += outbox.receive_nowait()  # and the monitor, between two orders
            for turns in scheduler.rounds(until, sent):
                outbox.begin_round(len(turns))
                for to, messages in turns.items():
                    inboxes[to].send_nowait(messages)
                sent += await outbox.receive()
            reached.send_nowait(scheduler.now)
    for inbox in inboxes:
        inbox.end()


async def monitor_task(
    monitor: Monitor, actors: "Actors", last_tick: float, is_done: Callable[[], bool]
) -> None:
    """Let time pass and look, until the run halts or the caller has what it waits for."""
    while not (monitor.reason or monitor.now >= last_tick or is_done()):
        await trio.lowlevel.checkpoint_if_cancelled()
        await actors.advance(monitor, last_tick)
        monitor.look(actors.swarm, monitor.now)


class Actors:
    """A running swarm's tasks. `open_actors` makes it."""

    def __init__(self, setup: Setup, level: int, watched: Ints) -> None:
        self._outbox = Outbox(setup.agents)
        self.swarm = PythonSwarm(setup, level, watched, self._outbox)
        self.is_at_rest = True  # false within a tick, and for good once a tick has failed
        self.result: Result | None = None  # once it has concluded
        self._tests_wait = setup.problem.is_async
        self._orders, self._incoming_orders = trio.open_memory_channel[int](1)
        self._report_reached, self._reached = trio.open_memory_channel[int](1)
        self._scheduler = Scheduler(self.swarm.world, self.swarm.agents)
        self._failure: BaseException | None = None  # of a task, until it has been raised
        self._has_ended = trio.Event()
        # A cancellation from outside would stop the agents within a tick, and leave a swarm that
        # no scenario describes. So their tasks are shielded, and end only at `close`.
        self._scope = trio.CancelScope(shield=True)

    @enable_ki_protection
    async def run_until(self, tick: int) -> int:
        """Let time pass up to `tick`, or for one slice of work. Returns the last tick finished.

        An error in an agent's task is raised here. A cancellation waits for the slice to end,
        unless the problem's tests wait on something: then it abandons the tick.
        """
        self.is_at_rest = False
        self._orders.send_nowait(tick)
        with trio.CancelScope(shield=not self._tests_wait):
            async for reached in self._reached:
                self.is_at_rest = True
                return reached
        self._raise_failure()
        raise trio.BrokenResourceError

    @enable_ki_protection
    async def advance(self, monitor: Monitor, last_tick: float) -> None:
        """Go on to the monitor's next look. A Ctrl-C in here could lose a part of the log."""
        reached = await self.run_until(int(min(monitor.next_stop(self.swarm), last_tick)))
        monitor.reach(self.swarm, reached)
        self.swarm.journal.tidy()

    @enable_ki_protection
    async def follow(
        self,
        monitor: Monitor,
        last_tick: float = math.inf,
        is_done: Callable[[], bool] = lambda: False,
    ) -> None:
        """Run the monitor's task until the run halts, or reaches `last_tick`, or `is_done`."""
        await trio.lowlevel.checkpoint_if_cancelled()  # even if there is nothing to wait for
        async with plain_nursery() as nursery:
            task = self._task(monitor_task)
            nursery.start_soon(task, monitor, self, last_tick, is_done, name="monitor")

    @enable_ki_protection
    async def conclude(self, monitor: Monitor) -> Result:
        """End the log and set `result`, even if the caller is cancelled or a tick was lost.

        Where async scores do not come in time, the clusters are left without them.
        """
        is_cancelled = trio.current_effective_deadline() == -math.inf
        is_cut_short = is_cancelled or monitor.interrupted or not self.is_at_rest
        if not self.is_at_rest:
            await self._end_tasks()
            monitor.reach(self.swarm, self._scheduler.now)
        make = partial(result_of, monitor, self.swarm, "actors")
        try:
            if self._tests_wait:
                from greenback import with_portal_run_sync

                limit = _LAST_SCORES if is_cut_short else math.inf
                with trio.move_on_after(limit, shield=is_cut_short):
                    self.result = await with_portal_run_sync(make)
            else:
                self.result = _interruptibly(make)
        finally:
            self.result = self.result or make(may_score=False)
        return self.result

    @enable_ki_protection
    async def host(self) -> None:
        """The parent task of the agents and the scheduler."""
        swarm, outbox, task = self.swarm, self._outbox, self._task(agent_task)
        inboxes = [Inbox() for _ in swarm.agents]
        channels = inboxes, outbox, self._incoming_orders, self._report_reached
        try:
            with self._scope, self._report_reached, blaming():
                async with plain_nursery() as nursery:
                    for agent, inbox in zip(swarm.agents, inboxes, strict=True):
                        nursery.start_soon(task, agent, inbox, outbox, swarm.world, name="agent")
                    nursery.start_soon(scheduler_task, self._scheduler, *channels, name="scheduler")
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            self._failure = error
        finally:
            self._has_ended.set()

    @enable_ki_protection
    async def close(self) -> None:
        """Have every task end, and raise any error of theirs that nobody has been told of."""
        await self._end_tasks()
        self._raise_failure()

    async def _end_tasks(self) -> None:
        self._orders.close()
        if not self.is_at_rest:
            self._scope.cancel()
        with trio.CancelScope(shield=True):
            await self._has_ended.wait()

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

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
        actors = Actors(setup, level, watched)
        with closing(actors.swarm):
            async with plain_nursery() as nursery:
                nursery.start_soon(actors.host, name="swarm")
                try:
                    yield actors
                finally:
                    await actors.close()
