"""One run on an engine that has been chosen, from its set-up to its result."""

from contextlib import ExitStack, closing
from typing import Protocol

from sds_actors.assembly import Setup
from sds_actors.core.interrupts import deferred_interrupt, rarer_collections
from sds_actors.engines.opening import Options, monitoring, outcome
from sds_actors.monitor.ending import result_of
from sds_actors.monitor.engine_view import Swarm
from sds_actors.monitor.monitor import Monitor
from sds_actors.result import Result


class Looped(Swarm, Protocol):
    """A swarm whose engine is one loop, with no tasks."""

    def start(self) -> None:
        """Have every agent do what it does at time 0."""

    def follow(self, monitor: Monitor) -> None:
        """Let time pass until the monitor has a reason to halt."""


def run(
    setup: Setup, engine: str, options: Options, threads: int | None = 1
) -> tuple[Result, Monitor]:
    """`engine` is "actors", "python" or "compiled". A set-up serves one run."""
    if engine == "actors":
        from sds_actors.engines.actors.whole_run import run_blocking

        return run_blocking(setup, options)
    with ExitStack() as stack:
        swarm: Looped
        if engine == "compiled":
            from sds_actors.engines.compiled.threads import compiled_swarm

            swarm = compiled_swarm(setup, options.level, options.watched, threads)
        else:
            from sds_actors.engines.plain_loop import PlainLoop

            stack.enter_context(rarer_collections(40 * setup.agents))
            swarm = stack.enter_context(closing(PlainLoop(setup, options.level, options.watched)))
        with monitoring(setup, options) as monitor, deferred_interrupt(monitor.interrupt):
            result = follow_to_end(swarm, monitor, engine)
    return outcome(result, monitor), monitor


def follow_to_end(swarm: Looped, monitor: Monitor, engine: str) -> Result:
    swarm.start()
    swarm.follow(monitor)
    result = result_of(monitor, swarm, engine)
    if monitor.go_on():
        swarm.follow(monitor)
    return result
