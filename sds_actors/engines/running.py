"""One run on an engine that has been chosen, from its set-up to its result."""

from functools import partial

from sds_actors.assembly import Setup
from sds_actors.core.interrupts import deferred_interrupt
from sds_actors.engines.opening import Options, monitoring, outcome
from sds_actors.errors import InputError
from sds_actors.monitor.monitor import Monitor
from sds_actors.result import Result


def run(
    setup: Setup, engine: str, options: Options, threads: int | None = 1
) -> tuple[Result, Monitor]:
    """`engine` is "actors" or "compiled". A set-up serves one run."""
    if engine == "compiled":
        from sds_actors.engines.compiled.threads import compiled_swarm

        swarm = compiled_swarm(setup, options.level, options.watched, threads)
        with monitoring(setup, options) as monitor, deferred_interrupt(monitor.interrupt):
            swarm.start()
            swarm.follow(monitor)
            result = monitor.finish(swarm, "compiled")
            if monitor.go_on():
                swarm.follow(monitor)
    else:
        from sds_actors.core.trio_runs import is_in_trio, run_trio

        if is_in_trio():
            raise InputError(
                "simulate was called inside trio. Use `await simulate_async(...)` there."
            )
        with monitoring(setup, options) as monitor:
            result = run_trio(partial(run_on_actors, monitor, options))
    return outcome(result, monitor), monitor


async def run_on_actors(monitor: Monitor, options: Options) -> Result:
    from sds_actors.engines.actors.tasks import open_actors

    with deferred_interrupt(monitor.interrupt):
        async with open_actors(monitor.setup, options.level, options.watched) as actors:
            await actors.follow(monitor)
            result = await actors.call(partial(monitor.finish, actors.swarm, "actors"))
            if monitor.go_on():
                await actors.follow(monitor)
    return result
