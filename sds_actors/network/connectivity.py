"""How well a topology connected the agents during a run. Faults play no part."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from sds_actors.network.contacts import Ints, Meetings
from sds_actors.network.movement import MEAN_LEG, positions, set_moving
from sds_actors.network.peers import Contacts, Everyone, Neighbours
from sds_actors.network.topology import Wiring
from sds_actors.scenario import Scenario
from sds_actors.scenario.network import Moving
from sds_actors.scenario.timing import Timing

# The most that an estimate for movement looks at:
_MOMENTS, _PLACES, _LEGS, _PAIRS = 200, 200_000, 200_000, 1_000_000
_FEWEST_ENDS = 20  # of contacts, for their length to mean anything


class Connectivity(NamedTuple):
    """Means over the agents and the run."""

    peers: float
    alone: float  # the share of the time
    contact: float | None = None  # its length,
    gap: float | None = None  # and the time until that pair's next

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Self:
        return cls._make(map(record.get, cls._fields))

    def rounded(self, digits: int) -> Self:
        known = {name: each for name, each in self._asdict().items() if each is not None}
        return self._replace(**{name: float(f"{each:.{digits}g}") for name, each in known.items()})


def records(wiring: Wiring, timing: Timing, now: int) -> Iterator[dict[str, Any]]:
    """The log's record. Movement has none: it is slow to measure, and the scenario tells it all."""
    match peers := wiring.peers:
        case Everyone():
            had = Connectivity(wiring.agents - 1, wiring.agents == 1)
        case Neighbours():
            degrees = np.diff(peers.first)
            had = Connectivity(degrees.mean(), (degrees == 0).mean())
        case Contacts() if wiring.meetings:
            had = _of_trace(peers, wiring.meetings, max(now, 1), timing.per_unit)
        case _:
            return
    known = {name: each for name, each in had.rounded(9)._asdict().items() if each is not None}
    yield {"event": "connectivity", "time": now / timing.per_unit, **known}


def _of_trace(contacts: Contacts, meetings: Meetings, ticks: int, per_unit: int) -> Connectivity:
    rounds, rest = divmod(ticks, contacts.period)

    def covered(starts: Ints, ends: Ints) -> float:
        lengths = (ends - starts).astype(float)
        return float((rounds * lengths + np.clip(rest - starts, 0, lengths)).sum())

    starts, whole = np.asarray(contacts.starts), (len(contacts.first) - 1) * ticks
    ends, is_alone = np.roll(starts, -1), np.diff(contacts.rows.first) == 0
    ends[ends == 0] = contacts.period  # an agent's last stretch
    together = covered(meetings.starts, meetings.ends)
    begun = rounds + (meetings.starts < rest)
    again = np.maximum(begun - meetings.is_first, 0)
    # One that lasts to the end of the trace goes on into the next round's first.
    count, gaps = begun.sum() - again[meetings.gaps == 0].sum(), again[meetings.gaps > 0].sum()
    return Connectivity(
        2 * together / whole,
        covered(starts[is_alone], ends[is_alone]) / whole,
        together / count / per_unit if count else None,
        (again * meetings.gaps.astype(float)).sum() / gaps / per_unit if gaps else None,
    )


def of_movement(scenario: Scenario, time: float) -> Connectivity | None:
    """Estimated from who is in range at some moments, and how many have parted just after each.

    Lengths come from that rate of parting, so a run that is shorter than a gap does not cut it.
    """
    if not isinstance(settings := scenario.network.topology, Moving):
        return None
    from scipy.spatial import KDTree

    agents, timing = scenario.agents or 1, Timing.of(scenario)
    mobile, ticks = set_moving(settings, agents, scenario.seed or 0, timing), timing.tick(time)
    step, moments = 0, 1
    if mobile.speed:
        ticks = int(min(ticks, _LEGS / agents * MEAN_LEG / mobile.speed))
        step = max(int(min(settings.range / 20 / mobile.speed, ticks / 2) / mobile.step), 1)
        step *= mobile.step
        moments = max(min(_MOMENTS, _PLACES // agents, ticks // step), 1)
    starts = mobile.shift + np.arange(moments) * max(ticks // moments, step)
    places = positions(mobile, np.column_stack([starts, starts + step]).ravel().tolist())
    crowd = agents * min(np.pi * mobile.range**2, 1)
    watched = int(np.clip(_PAIRS / moments / crowd, 1, agents))
    box: Any = 1 if mobile.wraps else None
    near = alone = parted = 0
    for before, after in zip(places, places, strict=True):
        some, everyone = (
            KDTree(each % 1 if box else each, boxsize=box) for each in (before[:watched], before)
        )
        pairs = some.sparse_distance_matrix(everyone, settings.range, output_type="ndarray")
        pairs = pairs[pairs["i"] != pairs["j"]]
        apart = after[pairs["i"]] - after[pairs["j"]]
        parted += int(
            (((apart - apart.round() * mobile.wraps) ** 2).sum(1) > mobile.range**2).sum()
        )
        near, alone = near + len(pairs), alone + watched - len(np.unique(pairs["i"]))
    had = Connectivity(near / watched / moments, alone / watched / moments)
    if parted >= _FEWEST_ENDS:
        contact = near / parted * step / timing.per_unit
        had = had._replace(contact=contact, gap=contact * ((agents - 1) / had.peers - 1))
    return had.rounded(3)
