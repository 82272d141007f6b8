"""`open_swarm`, and the handle that it gives.

The handle keeps one scenario up to date, such that a plain run of it is the very run so far. An
intervention adds an entry to one of its lists. While the caller steps the swarm, `halt.after` is
the time limit, so nothing converges; `finish` lowers it to the present.
"""

import math
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from numbers import Real
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import trio
from numpy.typing import ArrayLike

from sds_actors.assembly import Setup
from sds_actors.assembly.placements import Placement, located
from sds_actors.engines.actors.tasks import Actors, open_actors
from sds_actors.engines.opening import Options, monitoring, outcome
from sds_actors.errors import InputError
from sds_actors.live import interventions
from sds_actors.live.interventions import Entries, agent_ids, link_ids
from sds_actors.log.intervention_event import intervention_record
from sds_actors.monitor.monitor import Monitor, OnSample, wants_to_stop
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

_LAST_SCORES = 5  # seconds that async scores get at the end of a block that was left early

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
    usual = await assemble_in_trio(scenario, "open_swarm")
    halt = usual.scenario.halt
    setup = replace(
        usual, scenario=_with(usual.scenario, "halt", _stated(halt, after=halt.max_time))
    )
    with monitoring(setup, options) as monitor:
        async with open_actors(setup, options.level, options.watched) as actors:
            swarm = LiveSwarm(monitor, actors, usual.scenario)
            try:
                monitor.now = await actors.run_until(0)
                yield swarm
            finally:
                await swarm._close()
    if swarm.result and not monitor.interrupted:  # or it has been raised already
        outcome(swarm.result, monitor)


class LiveSwarm:
    """A running swarm. Time passes only in `sleep`, `until` and `finish`.

    An intervention takes effect from the next tick, also for messages in flight. Agents go by id
    or by label. Every misuse raises `InputError`, and changes nothing.
    """

    def __init__(self, monitor: Monitor, actors: Actors, given: Scenario) -> None:
        self.result: Result | None = None  # once the run is over
        self._monitor, self._actors, self._given = monitor, actors, given
        self._on_sample, monitor.on_sample = monitor.on_sample, self._sampled
        self._condition: Callable[[Sample], object] | None = None
        self._latest: Sample | None = None
        self._is_met = self._is_waiting = self._is_closed = False
        self._error: Exception | None = None  # of a callback
        self._last_intervention = 0.0  # the time from which it holds
        self._is_untouched = True

    # The present

    @property
    def time(self) -> float:
        return self._monitor.time

    @property
    def sample(self) -> Sample:
        """The swarm as it is now. While time passes, its latest sample."""
        if self._latest and (self._is_waiting or self._is_closed):
            return self._latest
        return self._monitor.present(self._actors.swarm)

    @property
    def agents(self) -> "pl.DataFrame":
        """A row for each agent, as in `Result.agents`."""
        return agents_frame(self._monitor.columns(self._actors.swarm))

    # Letting time pass

    async def sleep(self, units: float) -> None:
        """Let so much virtual time pass, or what is left before the time limit."""
        self._check("sleep")
        if not (isinstance(units, Real) and 0 <= float(units) < math.inf):
            raise InputError(f"sleep was given {show(units)}, but it takes a time of 0 or more.")
        ticks = self._setup.timing.span(float(units), "The time to sleep")
        await self._step(until=self._monitor.now + ticks)

    async def until(self, condition: Callable[[Sample], object]) -> Sample | None:
        """Go on to the next sample that meets `condition`, and give it. None at the time limit."""
        self._check("until", may_have_halted=True)
        if not callable(condition):
            raise InputError(f"until was given {show(condition)}, but it takes a function.")
        self._condition, self._is_met = condition, False
        try:
            await self._step()
            return self._latest if self._is_met else None
        finally:
            self._condition, self._is_met = None, False

    async def finish(self) -> Result:
        """Go on until the halting rule or the time limit stops the run, and give its result."""
        self._check("finish", may_have_halted=True)
        if self._is_untouched:
            self._use_halt("finish", self._given.halt)
        elif not self._monitor.reason:
            after = max(self._given.halt.after or 0, self._last_intervention, self.time)
            self._use_halt("finish", self._stated_halt(after=after))
        await self._follow()
        return outcome(await self._conclude(), self._monitor)

    # Interventions

    def crash(self, agents: Agents) -> None:
        """Take these agents down, until `recover`."""
        self._check("crash")
        ids = agent_ids(self._setup, agents)
        self._intervene("crash", "network.crashes", partial(interventions.crashed, agents=ids))
        self._actors.swarm.check_outages(self._monitor.now + 1, ids)

    def recover(self, agents: Agents) -> None:
        """End the crash of these agents, whether it was scheduled or not."""
        self._check("recover")
        ids = agent_ids(self._setup, agents)
        self._intervene("recover", "network.crashes", partial(interventions.recovered, agents=ids))
        self._actors.swarm.check_outages(self._monitor.now + 1, ids)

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
        index = located(setup.problem, groups[-1].mapping, "place")
        self._amend("place", "start", groups)
        self._last_intervention = self._next_time
        placement = Placement(self._monitor.now + 1, np.array(ids, np.int64), index)
        self._monitor.add_placement(self._actors.swarm, placement)

    def change(self, scores: Iterable[float]) -> None:
        """Give a synthetic problem these scores."""
        self._check("change")
        settings, problem = self._setup.scenario.problem, self._setup.problem
        if not (isinstance(settings, SyntheticProblem) and isinstance(problem, Synthetic)):
            raise InputError(f"change is for a synthetic problem, but this is {settings.kind}.")
        new = {"time": self.time, "scores": scores}  # a change comes at the end of its tick
        changes = self._checked("problem.changes", [*settings.changes, new])
        self._amend("change", "problem.changes", changes)
        problem.add_change(changes[-1])
        self._monitor.observers = with_tracker(self._monitor.observers)
        self._monitor.add_change(self._actors.swarm)

    # How they work

    @property
    def _setup(self) -> Setup:
        return self._monitor.setup

    @property
    def _next_time(self) -> float:
        return (self._monitor.now + 1) / self._setup.timing.per_unit

    def _check(self, call: str, *, may_have_halted: bool = False) -> None:
        if self._is_waiting:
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
        halt = self._setup.scenario.halt
        if halt.after != halt.max_time and not self._monitor.reason:  # a finish was cancelled
            self._use_halt("step", self._stated_halt(after=halt.max_time))
        await self._follow(until)

    async def _follow(self, until: float = math.inf) -> None:
        self._is_waiting, self._is_untouched = True, False
        try:
            await self._actors.follow(self._monitor, until, self._should_pause)
        finally:
            self._is_waiting = False
        if self._monitor.interrupted:
            outcome(await self._conclude(), self._monitor)
        error, self._error = self._error, None
        if error:
            raise error

    def _should_pause(self) -> bool:
        return self._is_met or self._error is not None

    def _sampled(self, sample: Sample) -> bool:
        """The monitor's `on_sample`. An error waits until the monitor has finished its look."""
        self._latest = sample
        try:
            if self._condition:
                self._is_met = wants_to_stop(self._condition(sample), "The condition")
            return bool(self._on_sample and wants_to_stop(self._on_sample(sample), "on_sample"))
        except Exception as error:
            self._error = error
            return False

    def _intervene(
        self, call: str, setting: str, entries: Callable[[Setup, float], Entries]
    ) -> None:
        """Give one of the network's lists new entries."""
        setup, time = self._setup, self._next_time
        checked = self._checked(setting, entries(setup, time))
        settings = _with(setup.scenario, setting, checked).network
        network = build_network(settings, setup.wiring, setup.seed, setup.timing)
        self._monitor.setup = replace(setup, network=network)
        self._amend(call, setting, checked)
        self._actors.swarm.use_faults(network)
        self._last_intervention = time

    def _checked(self, setting: str, entries: Entries) -> tuple[Any, ...]:
        """The entries as a scenario would hold them. Raises InputError as a scenario would."""
        checked: tuple[Any, ...] = attrgetter(setting)(self._given.replace({setting: entries}))
        return checked

    def _amend(self, call: str, setting: str, value: Halt | tuple[Settings, ...]) -> None:
        """Change one setting of the scenario, and say so in the log."""
        monitor, before = self._monitor, attrgetter(setting)(self._setup.scenario)
        monitor.setup = replace(self._setup, scenario=_with(self._setup.scenario, setting, value))
        self._is_untouched = False
        if monitor.log:
            monitor.log.replan(monitor.setup)
            monitor.write(intervention_record(self.time, call, setting, before, value))

    def _stated_halt(self, **changes: float | None) -> Halt:
        return _stated(self._setup.scenario.halt, **changes)

    def _use_halt(self, call: str, halt: Halt) -> None:
        self._amend(call, "halt", halt)
        self._monitor.restart_rule(self._actors.swarm)

    async def _conclude(self) -> Result:
        monitor = self._monitor
        if monitor.reason in (None, "stopped", "interrupted"):
            monitor.reason = monitor.reason or "stopped"
            end = math.floor(self.time) if self._setup.timing.lockstep else self.time
            if end:  # a scenario cannot end at 0
                self._amend("stop", "halt", self._stated_halt(max_time=float(end)))
        self._condition = self._on_sample = None
        self._is_closed = True
        self.result = await self._actors.call(partial(monitor.finish, self._actors.swarm, "actors"))
        if monitor.log:
            monitor.log.close()
        return self.result

    async def _close(self) -> None:
        """The block is being left, perhaps by a cancellation. End the log, if nothing has."""
        if self._is_closed:
            return
        with trio.move_on_after(_LAST_SCORES, shield=True):
            if self._actors.is_at_rest:
                await self._conclude()
            else:
                # A tick was lost, and its error is on the way. A second one must not hide it.
                with suppress(Exception):
                    self._actors.abandon_tick(self._monitor)
                    await self._conclude()
        self._is_closed = True


def _stated(halt: Halt, **changes: float | None) -> Halt:
    """With these changes, and with the defaults stated that an intervention would move."""
    defaults = {"rule": halt.rule, "hold": halt.hold, "max_time": halt.max_time}
    return halt.model_copy(update=defaults | changes)


def _with(table: _Table, setting: str, value: object) -> _Table:
    """A copy in which a dotted setting has a value that is already checked."""
    key, _, rest = setting.partition(".")
    inner = _with(getattr(table, key), rest, value) if rest else value
    return table.model_copy(update={key: inner})
