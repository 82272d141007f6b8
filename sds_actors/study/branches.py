"""Branches: runs that are one up to some time, and then each go their own way.

A run is a pure function of its scenario, so a branch needs no snapshot. It is the same scenario
with one more reseed, run again from time 0.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from sds_actors.assembly import Setup
from sds_actors.errors import InputError
from sds_actors.scenario import Scenario
from sds_actors.scenario.swarm_settings import Reseed

# These decide only when a run is looked at and when it ends. Verification reads most of them too,
# and then releases agents, so beside it only the time limit is safe.
_HALTING = ("rule", "threshold", "hold", "after", "band", "min_cluster", "sample_every", "max_time")
FAULTS = ("network.partitions", "network.crashes", "network.cuts")
_HINTS = {
    "network.crashes": " Who goes down in a crash of a share depends on its place in the list, "
    "so list later crashes last.",
    "halt.after": " Its default follows the last scheduled event, so state it.",
}


def before(reseeds: Iterable[Reseed], time: float) -> tuple[Reseed, ...]:
    """Those that a branch at `time` keeps. A later one would give all its futures one stream."""
    return tuple(each for each in reseeds if each.time < time)


def trunk(scenario: Scenario, time: float) -> Scenario:
    """The scenario, ready for a branch at `time`."""
    return scenario.replace({"reseeds": before(scenario.reseeds, time)})


def branch(scenario: Scenario, time: float, seed: int) -> Scenario:
    """The scenario's own run up to `time`, and from there the future that `seed` gives."""
    reseeds = (*before(scenario.reseeds, time), Reseed(time=time, seed=seed))
    return scenario.replace({"reseeds": reseeds})


class Past:
    """Makes sure that all the cells of a study are one run until `time`.

    Every setting must agree as resolved, but for those that are known not to matter until then.
    """

    def __init__(self, time: float) -> None:
        self._time = time
        self._first: dict[str, object] | None = None

    def check(
        self, stated: Scenario, setup: Setup, settings: Mapping[str, object], end: float | None
    ) -> None:
        """`settings` are the cell's by dotted name, with digests for its files and objects.

        `end` is the latest deadline that it allows, if the pilot is yet to find one.
        """
        if stated.seed is None:
            raise InputError(
                "sweep.branch_at needs the seed of the run to branch. Give it one, or use --seed."
            )
        if self._time >= (end := end or setup.last_tick / setup.timing.per_unit):
            raise InputError(
                f"sweep.branch_at is {self._time:g}, but runs end at {end:g}, so they have no "
                "future. Lower it."
            )
        past = _until(setup.timing.tick(self._time), setup, settings)
        first = self._first = self._first or past
        for name in first | past:
            if first.get(name) != past.get(name):
                raise InputError(
                    f"sweep.branch_at is {self._time:g}, but the cells differ in {name} before "
                    "then, so they are not futures of one run. Vary only halt and what is "
                    f"scheduled from {self._time:g} on.{_HINTS.get(name, '')}"
                )


def _until(tick: int, setup: Setup, settings: Mapping[str, Any]) -> dict[str, object]:
    """What decides the run before this tick."""

    def is_past(time: float | None) -> bool:
        return time is not None and setup.timing.tick(time) < tick

    def so_far(place: int, fault: dict[str, Any]) -> str:
        known = {"end": fault["end"] if is_past(fault["end"]) else None}
        return json.dumps(fault | known | ({"place": place} if fault.get("share") else {}))

    free = {f"halt.{key}" for key in (["max_time"] if setup.scenario.verify else _HALTING)}
    past = {
        name: value
        for name, value in settings.items()
        if name not in free and name.partition(".")[0] != "start"
    }
    for name in FAULTS:
        faults = enumerate(settings[name])
        past[name] = sorted(so_far(*each) for each in faults if is_past(each[1]["start"]))
    past["problem.changes"] = [
        each for each in settings.get("problem.changes", ()) if is_past(each["time"])
    ]
    past["start"] = [
        (each.tick, each.mapping, each.agents.tobytes())
        for each in setup.placements
        if each.tick < tick
    ]
    return past
