"""How well a topology connected the agents during a run. Faults play no part."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sds_actors.errors import InputError
from sds_actors.network.contacts import FOREVER, Ints, Meetings
from sds_actors.network.grid import InRange, Places
from sds_actors.network.movement import MEAN_LEG, Mobile
from sds_actors.network.peers import Contacts, Everyone, Neighbours
from sds_actors.network.recorded import Recorded
from sds_actors.network.topology import Wiring, wire
from sds_actors.scenario import Scenario
from sds_actors.scenario.network_settings import Moving, PositionFile
from sds_actors.scenario.timing import Timing

# The most that an estimate for movement looks at:
_MOMENTS, _PLACES, _LEGS, _PAIRS = 200, 200_000, 200_000, 1_000_000
_FEWEST_ENDS = 20  # of contacts, for their length to mean anything
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly between 0 and 1


class Connectivity(NamedTuple):
    """Means over the agents and the run."""

    peers: float
    alone: float  # the share of the time
    contact: float | None = None  # how long one lasts
    gap: float | None = None  # from the end of a pair's contact to its next
    absent: float | None = None  # the share of the time, if recorded agents ever are; part of alone

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Self:
        return cls._make(map(record.get, cls._fields))

    def rounded(self, digits: int) -> Self:
        known = {name: each for name, each in self._asdict().items() if each is not None}
        return self._replace(**{name: float(f"{each:.{digits}g}") for name, each in known.items()})


def records(wiring: Wiring, timing: Timing, now: int, is_logged: bool) -> Iterator[dict[str, Any]]:
    """The run's record of it, if there is one.

    For movement the estimate is slow, so `of_movement` makes it when somebody asks. But a log must
    do without the input files, so for recorded movement it gets the record.
    """
    match peers := wiring.peers:
        case Everyone():
            had = Connectivity(wiring.agents - 1, wiring.agents == 1)
        case Neighbours():
            degrees = np.diff(peers.first)
            had = Connectivity(degrees.mean(), (degrees == 0).mean())
        case Contacts() if wiring.meetings:
            had = _of_trace(peers, wiring.meetings, max(now, 1), timing.per_unit)
        case Recorded() if is_logged:
            had = _estimate(peers, now, timing.per_unit)
        case _:
            return
    yield {"event": "connectivity", "time": now / timing.per_unit, **_fields(had)}


@lru_cache(16)  # a study asks the same for each of a cell's runs
def _fields(had: Connectivity) -> dict[str, float]:
    return {name: each for name, each in had.rounded(9)._asdict().items() if each is not None}


def _of_trace(contacts: Contacts, meetings: Meetings, ticks: int, per_unit: int) -> Connectivity:
    """Exact, over some whole rounds of the trace and the start of one more."""
    rounds, rest = divmod(ticks, contacts.period)

    def covered(starts: Ints, ends: Ints) -> float:
        lengths = (ends - starts).astype(float)
        return float((rounds * lengths + np.clip(rest - starts, 0, lengths)).sum())

    starts, agent_ticks = np.asarray(contacts.starts), (len(contacts.first) - 1) * ticks
    ends, is_alone = np.roll(starts, -1), np.diff(contacts.rows.first) == 0
    ends[ends == 0] = contacts.period  # an agent's last stretch
    together = covered(meetings.starts, meetings.ends)
    begun = rounds + (meetings.starts < rest)  # how often each contact has begun
    after_gap = np.maximum(begun - meetings.is_first, 0)  # a pair's very first follows no gap
    # One that lasts to the end of the trace goes on into the next round's first, with no gap.
    count = begun.sum() - after_gap[meetings.gaps == 0].sum()
    gaps = after_gap[meetings.gaps > 0].sum()
    return Connectivity(
        peers=2 * together / agent_ticks,
        alone=covered(starts[is_alone], ends[is_alone]) / agent_ticks,
        contact=together / count / per_unit if count else None,
        gap=(after_gap * meetings.gaps.astype(float)).sum() / gaps / per_unit if gaps else None,
    )


def of_movement(scenario: Scenario, time: float) -> Connectivity | None:
    """None unless agents move, and for recorded movement whose file is not at hand."""
    topology, timing = scenario.network.topology, Timing.of(scenario)
    if not isinstance(topology, Moving | PositionFile):
        return None
    try:
        moving = wire(topology, scenario.agents, scenario.seed or 0, timing).peers
    except InputError:
        return None
    assert isinstance(moving, InRange)
    return _estimate(moving, timing.tick(time), timing.per_unit)


def _estimate(moving: InRange, ticks: int, per_unit: int) -> Connectivity:
    """From who is in range at some moments, and how many of those have parted just after each.

    Lengths come from that rate of parting, so a run that is shorter than a gap does not cut it.
    """
    agents, (starts, step) = moving.agents, _moments(moving, ticks)
    places = moving.positions(np.column_stack([starts, starts + step]).ravel().tolist())
    left, bottom, right, top = moving.bounds()
    share = np.pi * moving.range**2 / max((right - left) * (top - bottom), moving.range**2)
    watched = int(np.clip(_PAIRS / len(starts) / (agents * min(share, 1)), 1, agents))
    near = alone = parted = absent = 0
    order = np.argsort(np.arange(agents) * _GOLDEN % 1)  # a file may number its agents by place
    for start, before, after in zip(starts.tolist(), places, places, strict=True):
        is_present, remains = moving.presence(start)[order], moving.presence(start + step)[order]
        absent += watched - int(is_present[:watched].sum())
        if moving.moment(start) >= moving.silent_from:
            alone += watched
            continue
        before, after = before[order], after[order]
        agent, peer = _pairs_in_range(moving, before, is_present, watched)
        apart = after[agent] - after[peer]
        if moving.wraps:
            apart -= apart.round()
        is_kept = ((apart**2).sum(1) <= moving.range**2) & remains[agent] & remains[peer]
        parted += int((~is_kept).sum())
        near, alone = near + len(agent), alone + watched - len(np.unique(agent))
    looks = watched * len(starts)
    had = Connectivity(near / looks, alone / looks)
    if parted >= _FEWEST_ENDS:
        contact = near / parted * step / per_unit
        had = had._replace(contact=contact, gap=contact * ((agents - 1) / had.peers - 1))
    # Nearly all may be absent, and then the share that is present must keep its digits too.
    return had.rounded(3)._replace(absent=round(absent / looks, 6) or None)


def _moments(moving: InRange, ticks: int) -> tuple[Ints, int]:
    """The ticks to look at, and how long after each to look again.

    That is the time to cover a twentieth of the range, or a twentieth of a usual visit if less.
    """
    speed = moving.mean_speed
    if isinstance(moving, Mobile):
        if not speed:
            return np.array([moving.shift]), 0
        ticks = int(min(ticks, _LEGS / moving.agents * MEAN_LEG / speed))  # turns are slow
    short = min(moving.range / 20 / speed, ticks / 2) if speed else 0
    if isinstance(moving, Recorded):
        visits = np.subtract(moving.leaves, moving.arrives)
        if len(visits := visits[(visits > 0) & (visits < FOREVER)]):
            short = min(short or ticks, float(np.median(visits)) / 20)
    step = max(int(short / moving.step), 1) * moving.step
    count = max(min(_MOMENTS, _PLACES // moving.agents, ticks // step), 1)
    if isinstance(moving, Mobile):
        return moving.shift + np.arange(count) * max(ticks // count, step), step
    # Even gaps could fall in step with a recording that repeats, so each gets an offset.
    offsets = np.arange(1, count + 1) * _GOLDEN % 1
    return moving.shift + ((np.arange(count) + offsets) * ticks / count).astype(np.int64), step


def _pairs_in_range(
    moving: InRange, places: Places, is_present: NDArray[np.bool_], watched: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each of the first `watched` agents, with each of its peers."""
    from scipy.spatial import KDTree

    box: Any = 1 if moving.wraps else None
    present = np.flatnonzero(is_present)
    places = places[present] % 1 if moving.wraps else places[present]
    some = KDTree(places[: present.searchsorted(watched)], boxsize=box)
    everyone = KDTree(places, boxsize=box)
    pairs = some.sparse_distance_matrix(everyone, moving.range, output_type="ndarray")
    pairs = pairs[pairs["i"] != pairs["j"]]
    return present[pairs["i"]], present[pairs["j"]]
