"""A run's log, opened for reading."""

import math
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from functools import cached_property
from itertools import tee
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sds_actors.agents.event_kinds import LEVELS
from sds_actors.core.notebook import display
from sds_actors.errors import InputError
from sds_actors.log.schema import EVENTS, fields_of
from sds_actors.network.grid import InRange
from sds_actors.network.topology import wire
from sds_actors.replaying import activity, lineage
from sds_actors.replaying.event_frames import SCHEMA, Batch, batches, extra_schema
from sds_actors.replaying.header import read_header
from sds_actors.replaying.result_from_events import result_of
from sds_actors.result import Cluster, Result
from sds_actors.scenario.network_settings import Moving, PositionFile
from sds_actors.scenario.timing import Timing
from sds_actors.scenario.values import suggest

MAX_LOADED = 3_000_000  # events, of about 100 bytes each

_event = pl.col("event")


def replay(path: str | Path) -> Result:
    """A run's result from its log alone. If the log was cut off, the reason is `incomplete`."""
    return RunLog(path).result


class RunLog:
    """A log file. `inputs` is the folder with the run's input files, by default the log's own.

    Each question reads the file anew, a block at a time. Only `rerun` needs the inputs.
    """

    def __init__(self, path: str | Path, inputs: str | Path | None = None) -> None:
        self.path = Path(path)
        folder = self.path.parent if inputs is None else Path(inputs)
        self.header = read_header(self.path, folder)
        self.scenario = self.header.scenario
        self._schema = pl.Schema({**SCHEMA, **extra_schema(self.header)})
        self._kept: list[Batch] | None = None

    def __repr__(self) -> str:
        return f"RunLog({str(self.path)!r})"

    def _repr_html_(self) -> str:
        return display(self)

    @cached_property
    def result(self) -> Result:
        """The logged result. If the log was cut off, that of its last sample."""
        return result_of(self.header, self._batches())

    def has(self, level: str) -> bool:
        """Was it written at this level or a fuller one?"""
        return LEVELS.index(self.header.level) >= LEVELS.index(level)

    def batches(self, *names: str) -> Iterator[pl.DataFrame]:
        """The rows of `events()` in pieces, for a log too large to hold."""
        return self._pieces(_event.is_in(names) if names else pl.lit(True), *names)

    def loaded(self) -> "RunLog":
        """A copy that holds its events in memory, unless they are too many, to answer faster."""
        loaded, kept, count = copy(self), [], 0
        for batch in self._batches():
            kept.append(batch)
            count += len(batch.common) + 4 * len(batch.rich)  # a rich row is that much wider
            if count > MAX_LOADED:
                return self
        loaded._kept = kept
        return loaded

    def events(self, *names: str) -> pl.DataFrame:
        """All events, or the named ones with just their own fields."""
        for name in names:
            if name not in (known := [*dict.fromkeys([*EVENTS, *self.header.extras])]):
                repair = suggest(name, known) or f" The events are {', '.join(known)}."
                raise InputError(f"{name!r} is not an event.{repair}")
            self._need(EVENTS[name].level if name in EVENTS else "changes", f"The event {name}")
        return self._select(_event.is_in(names), *names) if names else self._select(pl.lit(True))

    def holdings(self, times: Iterable[float]) -> Iterator[NDArray[np.int64]]:
        """At each of the rising `times`, every agent's mapping; -1 if inactive or faulty."""
        self._need("changes", "The state of the agents")
        events = (batch.common for batch in self._batches())
        return lineage.holdings(events, self.scenario.agents or 0, times)

    def positions(self, times: Iterable[float]) -> Iterator[NDArray[np.float64]]:
        """At each of the `times`, every agent's x and y, which are NaN while it is absent.

        Recorded movement needs its file.
        """
        scenario, timing = self.scenario, Timing.of(self.scenario)
        if not isinstance(topology := scenario.network.topology, Moving | PositionFile):
            raise InputError(
                "Agents have positions in a mobile topology or with recorded movement, but "
                f"{self.path} has neither."
            )
        if isinstance(topology, PositionFile) and not isinstance(topology.file, Path):
            raise InputError(f"{self.path} only names the Python object that had its positions.")
        self.header.check_inputs("network")
        moving = wire(topology, scenario.agents, scenario.seed or 0, timing).peers
        assert isinstance(moving, InRange)
        ticks, again = tee(timing.tick(max(time, 0)) for time in times)
        return (
            np.where(moving.presence(tick)[:, None], places, np.nan)
            for tick, places in zip(ticks, moving.positions(again), strict=True)
        )

    def clusters(self, time: float | None = None) -> pl.DataFrame:
        """Every mapping with an active agent at `time`, by default the end, largest first.

        In a box, every cluster with its `point`.
        """
        time = self._moment(time)
        held = next(self.holdings([time]))
        if bounds := getattr(self.scenario.problem, "bounds", None):
            placed = self._select((_event == "activate") & (pl.col("time") <= time), "activate")
            latest = placed.unique("agent", keep="last").sort("agent")
            active = latest.filter(pl.col("agent").is_in(np.flatnonzero(held >= 0).tolist()))
            reach = np.ptp(bounds, axis=1) * (self.scenario.halt.radius or 1)
            return lineage.clusters_of_points(active["point"], reach, self.header.honest)
        return lineage.clusters(held, self.header.honest)

    def recruitment_tree(
        self, mapping: int | Cluster | None = None, time: float | None = None
    ) -> pl.DataFrame:
        """A cluster's members and all who led to them; by default the largest, at the end.

        A row is one activation. `parent` is the row of its recruiter, or null for a discoverer.
        """
        if getattr(self.scenario.problem, "bounds", None):
            raise InputError("In a box each copy is a new point, so there is no recruitment tree.")
        time = self._moment(time)
        held = next(self.holdings([time]))
        if mapping is None:
            mapping = next(iter(lineage.clusters(held, self.header.honest)["mapping"]), 0)
        elif isinstance(mapping, Cluster):
            mapping = mapping.index
        elif not isinstance(mapping, int | np.integer) or mapping < 0:
            raise InputError(f"mapping is {mapping!r}, but it is a Cluster or the log's number.")
        named = pl.col("mapping")
        wanted = _event.is_in(["activate", "recruit"]) | lineage.IS_HINT
        wanted = (wanted | ((_event == "test") & ~pl.col("passed"))) & named.is_not_null()
        # Unless these settings let a line of recruits run through other mappings, skip those.
        if not self.scenario.protocol.near_miss and self.scenario.protocol.on_timeout != "stay":
            wanted &= named == mapping
        events = self._select(wanted & (pl.col("time") <= time), "send", "recruit")
        return lineage.recruitment_tree(events, np.flatnonzero(held == mapping), self.scenario)

    def hints(self) -> pl.DataFrame:
        """Each delivered hint that named a mapping: its `age`, and if its sender had `left`."""
        self._need("messages", "The age of hints")
        wanted = (_event.is_in(lineage.CHANGES) | lineage.IS_HINT) & (pl.col("mapping") >= 0)
        return lineage.hints(self._select(wanted, "send"), self.scenario)

    def load(self) -> pl.DataFrame:
        """For each agent, the messages that it sent and received, and its share of the work."""
        self._need("messages", "Each agent's load")
        return activity.load(
            (batch.common for batch in self._batches()), self.scenario, self.result.time
        )

    def stays(self) -> pl.DataFrame:
        """Each unbroken spell that an honest agent was active on one mapping."""
        self._need("changes", "Agents' stays")
        events = self._select(_event.is_in([*lineage.CHANGES, "faulty"]), *lineage.CHANGES)
        return activity.stays(events, self.result.time)

    def staleness(self) -> lineage.Staleness:
        """A summary of `hints`."""
        return lineage.staleness(self.hints())

    def rerun(self, engine: str = "auto", changes: Mapping[str, object] | None = None) -> Result:
        """Run the logged scenario again, on the very same inputs and as far as the log goes.

        `changes` are by dotted name, as for `Scenario.replace`.
        """
        from sds_actors.simulation import simulate

        if not self.header.rerunnable:
            for role in self.scenario.protocol.variant or ():
                role.at_hand()
            raise InputError(
                f"{self.path} is not rerunnable: its scenario holds Python objects, which a log "
                "only names. Run the script that wrote it again."
            )
        self.header.check_inputs()
        logged, scenario = self.result, self.scenario.replace(changes or {})
        if logged.reason not in ("interrupted", "stopped", "incomplete"):
            return simulate(scenario, engine=engine)
        end = math.floor(logged.time) if scenario.clock.kind == "lockstep" else logged.time
        if not end:
            return simulate(scenario, engine=engine, on_sample=lambda _: True)
        return simulate(scenario.replace({"halt.max_time": end}), engine=engine)

    def _batches(self) -> Iterable[Batch]:
        return batches(self.path, self.header) if self._kept is None else self._kept

    def _select(self, wanted: pl.Expr, *events: str) -> pl.DataFrame:
        """The `wanted` rows, with the fields that these `events` have, or else with all."""
        return pl.concat(self._pieces(wanted, *events), rechunk=True)

    def _pieces(self, wanted: pl.Expr, *events: str) -> Iterator[pl.DataFrame]:
        added = (name for event in events for name in self.header.extras.get(event, ()))
        own = {*fields_of(*EVENTS.keys() & events), *added}
        columns = [name for name in self._schema if not events or name in own]
        parts = (batch.select(columns, wanted) for batch in self._batches())
        # Even a log with no events gives one frame, so that callers have the columns.
        yield next(parts, self._schema.to_frame().select(columns))
        yield from parts

    def _moment(self, time: float | None) -> float:
        end = self.result.time
        if time is not None and not (
            isinstance(time, int | float | np.integer) and 0 <= time <= end
        ):
            raise InputError(f"time is {time!r}, but {self.path} goes from 0 to {end:g}.")
        return end if time is None else time

    def _need(self, level: str, subject: str) -> None:
        if not self.has(level):
            raise InputError(
                f"{subject} needs log level {level}, but {self.path} has level "
                f"{self.header.level}. Run again with --log-level {level}."
            )
