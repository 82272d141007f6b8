"""`open_swarm`, and the handle that it gives.

The handle keeps one scenario up to date, such that a plain run of it is the very run so far. An
intervention adds an entry to one of its lists. The halting rule is on only during `finish`, and
when the run ends, the scenario's `[halt]` is made to say so.
"""

import math
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from numbers import Real
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

import trio
from numpy.typing import ArrayLike
from trio.lowlevel import enable_ki_protection

from sds_actors.assembly import Setup
from sds_actors.assembly.placements import located, placements
from sds_actors.engines.actors.tasks import Actors, open_actors
from sds_actors.engines.opening import Options, monitoring, outcome
from sds_actors.errors import InputError
from sds_actors.halting.rule import TimeRule
from sds_actors.live import interventions
from sds_actors.live.interventions import Entries, agent_ids, link_ids
from sds_actors.log.intervention_event import intervention_record
from sds_actors.monitor.ending import columns_of
from sds_actors.monitor.monitor import Monitor
from sds_actors.monitor.sampler import OnSample, wants_to_stop
from sds_actors.monitor.searching.observers import with_tracker
from sds_actors.network.build import build_network
from sds_actors.problems.synthetic import Synthetic
from sds_actors.result import Result, Sample, agents_frame
from sds_actors.scenario import Scenario
from sds_actors.scenario.problem_settings import SyntheticProblem
from sds_actors.scenario.settings import Settings, show
from sds_actors.scenario.swarm_settings import Halt
from sds_actors.simulation import assemble_in_trio

if TYPE_CHECKING:
    import polars as pl

_Table = TypeVar("_Table", bound=Settings)
Agents = Iterable[int | str] | int | str
Links = Iterable[Iterable[int | str]]


@asynccontextmanager
async def open_swarm(
    scenario: Scenario,
    *,
    log: Any = None,
    log_level: str = "changes",
    force: bool = False,
    on_sample: OnSample | None = None,
    watch: ArrayLike = (),
) -> AsyncIterator["LiveSwarm"]:
    """Start a swarm of actors at time 0. The options are those of `simulate`.

    However the block is left, every task has ended and the log is closed. If that is before
    `finish`, the run has the reason `stopped`.
    """
    options = Options.checked(log, log_level, force, on_sample, watch)._replace(is_live=True)
    setup = await assemble_in_trio(scenario, "open_swarm")
    samples = _Samples(options.on_sample)
    with monitoring(setup, options._replace(on_sample=samples.see)) as monitor:
        async with open_actors(setup, options.level, options.watched) as actors:
            swarm = LiveSwarm(monitor, actors, samples)
            try:
                await actors.run_until(0)
                yield swarm
            finally:
                await swarm._close()
    if swarm.result and not monitor.interrupted:  # or it has been raised already
        outcome(swarm.result, monitor)


class _Samples:
    """Passes the monitor's samples to the user's `on_sample`, and to the condition of `until`."""

    def __init__(self, on_sample: OnSample | None) -> None:
        self.latest: Sample | None = None
        self.is_met = False  # by the latest
        self._on_sample = on_sample
        self._condition: OnSample | None = None
        self._error: Exception | None = None

    @property
    def should_pause(self) -> bool:
        return self.is_met or self._error is not None

    def wait_for(self, condition: OnSample | None) -> None:
        self._condition, self.is_met = condition, False

    def see(self, sample: Sample) -> bool:
        """An error waits for `raise_error`, so that the monitor can finish its look."""
        self.latest = sample
        try:
            if self._condition:
                self.is_met = wants_to_stop(self._condition(sample), "The condition")
            return bool(self._on_sample and wants_to_stop(self._on_sample(sample), "on_sample"))
        except Exception as error:
            self._error = error
            return False

    def raise_error(self) -> None:
        error, self._error = self._error, None
        if error:
            raise error

    def close(self) -> None:
        self._on_sample = self._condition = None


class LiveSwarm:
    """A running swarm. Time passes only in `sleep`, `until` and `finish`.

    An intervention takes effect from the next tick, also for messages in flight. Agents go by id
    or by label. Every misuse raises `InputError`, and changes nothing.
    """

    def __init__(self, monitor: Monitor, actors: Actors, samples: _Samples) -> None:
        self._monitor, self._actors, self._samples = monitor, actors, samples
        self._given = monitor.setup.scenario
        self._wait: trio.CancelScope | None = None  # while a task waits for time to pass
        self._wait_ended = trio.Event()
        self._is_closed = False
        self._last_intervention = 0.0  # the time from which it holds
        monitor.switch_halting(actors.swarm, False)

    @property
    def result(self) -> Result | None:
        """Once the run is over."""
        return self._actors.result

    # The present

    @property
    def time(self) -> float:
        return self._monitor.time

    @property
    def sample(self) -> Sample:
        """The swarm as it is now. While time passes, its latest sample."""
        if self._samples.latest and (self._wait or self._is_closed):
            return self._samples.latest
        return self._monitor.present(self._actors.swarm)

    @property
    def agents(self) -> "pl.DataFrame":
        """A row for each agent, as in `Result.agents`."""
        return agents_frame(columns_of(self._setup, self._actors.swarm))

    # Letting time pass

    async def sleep(self, units: float) -> None:
        """Let so much virtual time pass, or what is left before the time limit."""
        self._check("sleep")
        if not (isinstance(units, Real) and 0 <= float(units) < math.inf):
            raise InputError(f"sleep was given {show(units)}, but it takes a time of 0 or more.")
        ticks = self._setup.timing.span(float(units), "The time to sleep")
        await self._step(until=self._now + ticks)

    async def until(self, condition: Callable[[Sample], object]) -> Sample | None:
        """Go on to the next sample that meets `condition`, and give it. None at the time limit."""
        self._check("until", may_have_halted=True)
        if not callable(condition):
            raise InputError(f"until was given {show(condition)}, but it takes a function.")
        self._samples.wait_for(condition)
        try:
            await self._step()
            return self._samples.latest if self._samples.is_met else None
        finally:
            self._samples.wait_for(None)

    async def finish(self) -> Result:
        """Go on until the halting rule or the time limit stops the run, and give its result."""
        self._check("finish", may_have_halted=True)
        if not self._monitor.reason:
            if self._setup.scenario is not self._given or self.time:
                after = max(self._given.halt.after or 0, self._last_intervention, self.time)
                self._amend("finish", "halt", self._stated_halt(after=after))
            self._monitor.switch_halting(self._actors.swarm, True)
        await self._follow()
        return outcome(await self._conclude(), self._monitor)

    # Interventions

    def crash(self, agents: Agents) -> None:
        """Take these agents down, until `recover`."""
        self._check("crash")
        ids = agent_ids(self._setup, agents)
        self._intervene("crash", "network.crashes", partial(interventions.crashed, agents=ids))
        self._actors.swarm.check_outages(self._now + 1, ids)

    def recover(self, agents: Agents) -> None:
        """End the crash of these agents, whether it was scheduled or not."""
        self._check("recover")
        ids = agent_ids(self._setup, agents)
        self._intervene("recover", "network.crashes", partial(interventions.recovered, agents=ids))
        self._actors.swarm.check_outages(self._now + 1, ids)

    def partition(self, groups: object = 2) -> None:
        """Split the swarm, until `heal`: into so many groups, by shares, or by lists of agents."""
        self._check("partition")
        entries = partial(interventions.partitioned, groups=groups)
        self._intervene("partition", "network.partitions", entries)

    def heal(self) -> None:
        """End the partition that is in force."""
        self._check("heal")
        self._intervene("heal", "network.partitions", interventions.healed)

    def cut(self, links: Links) -> None:
        """Have each of these pairs drop its messages both ways, until `restore`."""
        self._check("cut")
        ids = link_ids(self._setup, links)
        self._intervene("cut", "network.cuts", partial(interventions.cut, links=ids))

    def restore(self, links: Links) -> None:
        """End the cut of these links."""
        self._check("restore")
        ids = link_ids(self._setup, links)
        self._intervene("restore", "network.cuts", partial(interventions.restored, links=ids))

    def place(self, agents: Agents, mapping: object) -> None:
        """Make these agents active on `mapping`, except any that is down or has decided."""
        self._check("place")
        setup, ids = self._setup, agent_ids(self._setup, agents)
        groups = self._checked("start", interventions.placed(setup, self._next_time, ids, mapping))
        located(setup.problem, groups[-1].mapping, "place")
        placed = _with(setup.scenario, "start", groups)
        later = placements(placed, setup.problem, setup.wiring, setup.seed, setup.timing)
        self._amend("place", "start", groups, placements=later)
        self._last_intervention = self._next_time

    def change(self, scores: Iterable[float]) -> None:
        """Give a synthetic problem these scores."""
        self._check("change")
        settings, problem = self._setup.scenario.problem, self._setup.problem
        if not (isinstance(settings, SyntheticProblem) and isinstance(problem, Synthetic)):
            raise InputError(f"change is for a synthetic problem, but this is {settings.kind}.")
        new = {"time": self.time, "scores": scores}  # a change comes at the end of its tick
        changes = self._checked("problem.changes", [*settings.changes, new])
        problem.add_change(changes[-1])
        self._amend("change", "problem.changes", changes)

    def reseed(self, seed: int) -> None:
        """Have every agent draw from a new stream of random numbers."""
        self._check("reseed")
        new = {"time": self.time, "seed": seed}
        reseeds = self._checked("reseeds", [*self._setup.scenario.reseeds, new])
        self._amend("reseed", "reseeds", reseeds)

    # How they work

    @property
    def _setup(self) -> Setup:
        return self._monitor.setup

    @property
    def _now(self) -> int:
        """Tick 0 is over when the swarm opens, though the monitor looks only in the first wait."""
        return max(self._monitor.now, 0)

    @property
    def _next_time(self) -> float:
        return (self._now + 1) / self._setup.timing.per_unit

    def _check(self, call: str, *, may_have_halted: bool = False) -> None:
        if self._wait:
            raise InputError(
                f"{call} was called while a task waits in sleep, until or finish. "
                "One task at a time may step the swarm or change it."
            )
        if self._is_closed or not self._actors.is_at_rest:
            raise InputError(f"{call} was called after the run had ended.")
        if self._monitor.reason and not may_have_halted:
            raise InputError(
                f"{call} was called after the run had ended ({self._monitor.reason}) at time "
                f"{self.time:g}. Call finish for its result, or raise halt.max_time."
            )

    async def _step(self, until: float = math.inf) -> None:
        """Let time pass with the halting rule off."""
        if self._monitor.judge.halts and not self._monitor.reason:  # a finish was cancelled
            self._monitor.switch_halting(self._actors.swarm, False)
        await self._follow(until)

    @enable_ki_protection
    async def _follow(self, until: float = math.inf) -> None:
        self._wait, self._wait_ended = trio.CancelScope(), trio.Event()
        try:
            with self._wait:
                await self._actors.follow(self._monitor, until, lambda: self._samples.should_pause)
        except KeyboardInterrupt:
            self._monitor.interrupt()
        except Exception as error:
            if self._monitor.log:  # the block may catch it, and the log must still say so
                self._monitor.log.write_error(error, self.time)
            raise
        finally:
            self._wait = None
            self._wait_ended.set()
        self._samples.raise_error()
        if self._is_closed:
            raise InputError(
                "The swarm's block ended while this task was waiting for it. Start the task in a "
                "nursery inside the block, so that the block waits for it."
            )
        if self._monitor.interrupted:
            outcome(await self._conclude(), self._monitor)

    def _intervene(
        self, call: str, setting: str, entries: Callable[[Setup, float], Entries]
    ) -> None:
        """Give one of the network's lists new entries."""
        setup, time = self._setup, self._next_time
        checked = self._checked(setting, entries(setup, time))
        settings = _with(setup.scenario, setting, checked).network
        network = build_network(settings, setup.wiring, setup.seed, setup.timing)
        self._amend(call, setting, checked, network=network)
        self._actors.swarm.use_faults(network)
        self._last_intervention = time

    def _checked(self, setting: str, entries: Entries) -> tuple[Any, ...]:
        """The entries as a scenario would hold them. Raises InputError as a scenario would."""
        checked: tuple[Any, ...] = attrgetter(setting)(self._given.replace({setting: entries}))
        return checked

    def _amend(
        self, call: str, setting: str, value: Halt | tuple[Settings, ...], **parts: Any
    ) -> None:
        """Change one setting, with the `parts` of the set-up that it makes, and log that."""
        monitor, scenario = self._monitor, self._setup.scenario
        setup = replace(self._setup, scenario=_with(scenario, setting, value), **parts)
        if setting == "halt":
            setup = replace(setup, last_tick=setup.timing.tick(setup.scenario.halt.max_time or 0))
        observers = monitor.observers
        monitor.amend(setup, with_tracker(observers) if setup.problem.change_times else observers)
        if monitor.log:
            before = attrgetter(setting)(scenario)
            monitor.write(intervention_record(self.time, call, setting, before, value))

    def _stated_halt(self, **changes: object) -> Halt:
        """With these changes, and with the defaults stated that an intervention would move."""
        halt = self._setup.scenario.halt
        defaults = {"rule": halt.rule, "hold": halt.hold, "max_time": halt.max_time}
        return halt.model_copy(update=defaults | changes)

    @enable_ki_protection
    async def _conclude(self) -> Result:
        monitor, self._is_closed = self._monitor, True
        self._samples.close()
        end = float(math.floor(self.time) if self._setup.timing.lockstep else self.time)
        if monitor.reason in (None, "stopped", "interrupted"):
            if end:  # a scenario cannot end at 0
                self._end_with(self._stated_halt(rule=TimeRule.name, after=end, max_time=end))
        elif not monitor.judge.halts:  # it was stepped to its time limit
            self._end_with(self._stated_halt(after=end))
        try:
            return await self._actors.conclude(monitor)
        finally:
            if monitor.log:
                monitor.log.close()

    def _end_with(self, halt: Halt) -> None:
        """Give the scenario the `[halt]` under which it ends here, and not before."""
        self._amend("stop", "halt", halt)
        self._monitor.switch_halting(self._actors.swarm, True)

    @enable_ki_protection
    async def _close(self) -> None:
        """The block is being left, perhaps by a cancellation. End the log, if nothing has."""
        if self._is_closed:
            return
        self._is_closed = True
        if self._wait:  # that of a task which was started outside the block
            self._wait.cancel()
            with trio.CancelScope(shield=True):
                await self._wait_ended.wait()
        await self._conclude()


def _with(table: _Table, setting: str, value: object) -> _Table:
    """A copy in which a dotted setting has a value that is already checked."""
    key, _, rest = setting.partition(".")
    inner = _with(getattr(table, key), rest, value) if rest else value
    return table.model_copy(update={key: inner})
