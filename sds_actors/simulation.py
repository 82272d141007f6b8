"""The ways to run a scenario."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import ArrayLike

from sds_actors.agents.mistakes import explained
from sds_actors.assembly import Setup, assemble
from sds_actors.engines.choosing import choose_engine, may_fall_back
from sds_actors.engines.opening import Options, checked_scenario, monitoring, outcome
from sds_actors.engines.restarting import Restartable
from sds_actors.engines.running import follow_to_end, run
from sds_actors.errors import InputError
from sds_actors.halting.equilibrium_test import Equilibrium
from sds_actors.monitor.monitor import Monitor
from sds_actors.monitor.sampler import OnSample
from sds_actors.monitor.searching.search_settings import search_scenario
from sds_actors.network.topology import is_drawn
from sds_actors.result import Result, Trace
from sds_actors.scenario import Scenario
from sds_actors.scenario.swarm_settings import Reseed

if TYPE_CHECKING:
    from sds_actors.engines.compiled.compiled_swarm import Compiled


def simulate(
    scenario: Scenario,
    *,
    engine: str = "actors",
    log: Any = None,
    log_level: str = "changes",
    force: bool = False,
    on_sample: OnSample | None = None,
    watch: ArrayLike = (),
    threads: int | None = None,
) -> Result:
    """Run a scenario to its end.

    `log` is a path (gzipped if it ends in `.gz`) or a structlog logger; `force` overwrites a file.
    `on_sample` sees each `Sample`, and halts the run by returning true. `Result.discovery` is how
    long it took for an agent to be active on one of the mappings in `watch`.
    `threads` sets how many the compiled engine uses; by default, as many as pay.
    Ctrl-C completes the log and raises `Interrupted`, which holds the result so far.
    """
    options = Options.checked(log, log_level, force, on_sample, watch)
    return _simulate(scenario, engine, options, threads)[0]


class Replicate(NamedTuple):
    result: Result  # as `simulate` gives it
    equilibrium: Equilibrium | None  # where the swarm settled, if it did
    trace: Trace  # as far as the swarm went


class Replicates:
    """A study's runs of one scenario. What does not depend on the seed is made only once.

    With `settles`, under a rule that halts sooner, each swarm goes on until it is at equilibrium.
    With `keeps_all`, a trace has every cluster, down to one agent.
    """

    def __init__(
        self,
        scenario: Scenario,
        *,
        watch: ArrayLike = (),
        settles: bool = True,
        keeps_all: bool = False,
    ) -> None:
        self._scenario, self._keeps_all = scenario, keeps_all
        self._options = Options.checked(watch=watch)._replace(settles=settles)
        self._last: Setup | None = None
        self._spare: Compiled | None = None  # the swarm of the last run

    def run(self, seed: int, engine: str, reseeds: Sequence[Reseed] | None = None) -> Replicate:
        """On one thread. `engine` is what `choose_engine` gave, so the run is spared its checks.

        `reseeds` are added after the scenario's own, which makes the run a branch.
        """
        setup = self._setup(seed)
        if reseeds:
            every = {"reseeds": (*setup.scenario.reseeds, *reseeds)}
            setup = replace(setup, scenario=setup.scenario.model_copy(update=every))
        if engine == "compiled":
            with monitoring(setup, self._options) as monitor:
                swarm = self._compiled(setup)
                self._spare = None  # until the run has ended, since an error may spoil it
                result = follow_to_end(swarm, monitor, engine)
            self._spare = swarm
        else:
            result, monitor = run(setup, engine, self._options)
        trace = result.trace if monitor.time == result.time else monitor.sampler.trace()
        return Replicate(result, test.found if (test := monitor.judge.test) else None, trace)

    def _compiled(self, setup: Setup) -> "Compiled":
        if self._spare and self._spare.restart(setup):
            return self._spare
        from sds_actors.engines.compiled.compiled_swarm import whole_swarm

        return whole_swarm(setup, self._options.level, self._options.watched)

    def _setup(self, seed: int) -> Setup:
        if self._last and not is_drawn(self._scenario.network.topology):
            self._last = self._last.with_seed(seed)
        else:  # even the default timeout may depend on a random graph
            setup = assemble(self._scenario.model_copy(update={"seed": seed}), to_run=True)
            self._last, self._spare = replace(setup, keeps_all=self._keeps_all), None
        return self._last


async def simulate_async(
    scenario: Scenario,
    *,
    log: Any = None,
    log_level: str = "changes",
    force: bool = False,
    on_sample: OnSample | None = None,
    watch: ArrayLike = (),
) -> Result:
    """As `simulate`, on the actors, inside the caller's own trio run.

    Signals are left to the caller. If the run is cancelled or interrupted, its log is still whole.
    """
    options = Options.checked(log, log_level, force, on_sample, watch)
    setup = await assemble_in_trio(scenario, "simulate_async")
    from sds_actors.engines.actors.whole_run import run_on_actors

    with monitoring(setup, options) as monitor:
        result = await run_on_actors(monitor, options)
    return outcome(result, monitor)


async def assemble_in_trio(scenario: Scenario, caller: str) -> Setup:
    """The set-up of a run on the actors. A user's test may wait meanwhile."""
    from greenback import with_portal_run_sync

    from sds_actors.core.trio_runs import is_in_trio

    if not is_in_trio():
        raise InputError(
            f"{caller} needs trio. Under asyncio or in a notebook, call it in a function that you "
            "give to trio.run, or call simulate."
        )
    setup = await with_portal_run_sync(assemble, checked_scenario(scenario), to_run=True)
    choose_engine("actors", setup)
    return setup


def _simulate(
    scenario: Scenario, engine: str, options: Options, threads: int | None
) -> tuple[Result, Monitor]:
    setup = assemble(checked_scenario(scenario), to_run=True)
    if (chosen := choose_engine(engine, setup, level=options.level)) != "compiled":
        return run(setup, chosen, options)
    from sds_actors.engines.trust import unchanged

    is_free = may_fall_back(engine, setup)
    attempts = Restartable(options)
    try:
        with unchanged(setup, attempts.first if is_free else options) as watchful:
            return run(setup, "compiled", watchful, threads)
    except ArithmeticError as error:  # Python's numbers, or NumPy's, may go on from there
        if not (is_free and attempts.can_restart):
            raise
        words = f"Starting again in plain Python, which is slower. {explained(error)}"
        warnings.warn(words, stacklevel=3)
    return run(assemble(setup.scenario, to_run=True), "python", attempts.second())


def search(
    target: str | Path | Any,
    file: str | Path | Any,
    changes: Mapping[str, Any] | None = None,
    *,
    engine: str = "auto",
    log_level: str = "samples",
    **options: Any,
) -> Result:
    """Find the best match. `changes` are settings by dotted name; `options` go to `simulate`.

    A search's agents pass by chance millions of times, so by default its log leaves them out.
    """
    scenario = search_scenario(target, file, changes)
    return simulate(scenario, engine=engine, log_level=log_level, **options)
