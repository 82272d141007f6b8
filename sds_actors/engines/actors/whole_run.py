"""A run of the actors from start to halt: inside the caller's trio run, or in one of its own."""

from contextlib import nullcontext, suppress

import trio
from trio.lowlevel import TrioToken, enable_ki_protection

from sds_actors.assembly import Setup
from sds_actors.core.interrupts import deferred_interrupt
from sds_actors.core.trio_runs import is_in_trio, run_trio
from sds_actors.engines.actors.tasks import open_actors
from sds_actors.engines.opening import Options, monitoring, outcome
from sds_actors.errors import InputError
from sds_actors.monitor.monitor import Monitor
from sds_actors.result import Result


@enable_ki_protection
async def run_on_actors(
    monitor: Monitor, options: Options, scope: trio.CancelScope | None = None
) -> Result:
    """It sets no signal handler. If it is cancelled or interrupted, it still ends the log.

    Cancelling `scope` ends the run sooner, but with a result.
    """
    async with open_actors(monitor.setup, options.level, options.watched) as actors:
        try:
            with scope or nullcontext():
                await actors.follow(monitor)
        except KeyboardInterrupt:
            if monitor.interrupted:  # it is the second
                raise
            monitor.interrupt()
        except trio.Cancelled:
            await actors.conclude(monitor)
            raise
        result = await actors.conclude(monitor)
        if monitor.go_on():
            await actors.follow(monitor)
    return result


def run_blocking(setup: Setup, options: Options) -> tuple[Result, Monitor]:
    if is_in_trio():
        raise InputError(
            "simulate was called inside trio. Use `await simulate_async(...)` there, "
            'or engine="python".'
        )
    scope, tokens = trio.CancelScope(), list[TrioToken]()

    async def main() -> Result:
        tokens.append(trio.lowlevel.current_trio_token())
        return await run_on_actors(monitor, options, scope)

    def interrupt() -> None:
        monitor.interrupt()
        for token in tokens:  # an async test may wait for ever, so do not wait for the next look
            with suppress(trio.RunFinishedError):
                token.run_sync_soon(scope.cancel)

    with monitoring(setup, options) as monitor, deferred_interrupt(interrupt):
        result = run_trio(main)
    return outcome(result, monitor), monitor
