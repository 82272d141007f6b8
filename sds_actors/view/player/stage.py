"""The story's part on the network: where the agents stand, and when each link is up."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from sds_actors.network.grid import InRange
from sds_actors.network.network import Network
from sds_actors.network.peers import Contacts, Everyone, Neighbours
from sds_actors.network.recorded import Recorded
from sds_actors.replaying.run_log import RunLog
from sds_actors.scenario.timing import Timing
from sds_actors.view.player import links
from sds_actors.view.player.positions import FEW, Arrangement, Ints, Places, lay_out
from sds_actors.view.words import duration, number

GRID = 2000  # places are whole numbers, in a square with this side
_MAX_KEPT, _MAX_WORKED_OUT = 200_000, 20_000_000  # positions
_MIN_FRAMES, _MAX_FRAMES, _FRAMES_PER_UNIT = 200, 10_000, 10


class LinkColumns(TypedDict):
    """A row for each change of a link. Agents go by their place among those shown."""

    gap: Ints  # ticks since the row above
    agent: Ints
    peer: Ints
    state: Ints


class Stage(TypedDict):
    frames: list[int]  # the ticks at which places are given; just 0 if nobody moves
    steps: Ints  # by frame, agent and axis: the way from the last frame's place, which packs well
    area: list[float]  # its width and height
    wraps: bool
    range: float | None  # of agents that move
    absences: list[list[int]]  # by agent, the ticks at which it goes and comes in turn; or empty
    links: LinkColumns
    linksImplied: bool  # is everyone linked to everyone, so that only cut links are given?
    linksUntil: int  # the first tick at which links are not known
    notes: list[str]


class Plan(NamedTuple):
    """What one kind of topology puts on the stage."""

    arrangement: Arrangement
    contacts: Iterable[links.ContactChange] | None  # None if they are not known
    notes: tuple[str, ...] = ()
    frames: Sequence[int] = (0,)
    range: float | None = None
    links_implied: bool = False
    absences: Sequence[list[int]] = ()


def stage_of(log: RunLog, shown: Ints, end: int, in_use: Ints, room: int) -> Stage:
    """The `shown` agents up to the tick `end`, with at most `room` changes of links.

    `in_use` are the pairs that the log has talking, which stand in for a graph that is not at hand.
    """
    faults = links.faults_of(log)
    plan = _plan(log, faults, shown, end, in_use)
    timeline, notes = links.Timeline([], 0), list(plan.notes)
    if plan.contacts is not None:
        timeline = links.timeline(plan.contacts, faults, end, room)
        notes += _limits(log, timeline, len(shown), end)
    places, area, scale = _on_grid(plan.arrangement)
    tick, agent, peer, state = np.array(timeline.changes, np.int64).reshape(-1, 4).T.copy()
    return Stage(
        frames=list(plan.frames),
        steps=np.diff(places.reshape(len(plan.frames), -1), axis=0, prepend=0),
        area=area,
        wraps=plan.arrangement.wraps,
        range=plan.range and plan.range * scale,
        absences=list(plan.absences),
        links=LinkColumns(
            gap=np.diff(tick, prepend=0),
            agent=shown.searchsorted(agent),
            peer=shown.searchsorted(peer),
            state=state,
        ),
        linksImplied=plan.links_implied,
        linksUntil=timeline.until,
        notes=notes,
    )


def _plan(log: RunLog, faults: Network, shown: Ints, end: int, in_use: Ints) -> Plan:
    kind, agents = log.scenario.network.topology.kind, log.scenario.agents or 0
    peers = links.peers_of(log)
    if isinstance(peers, InRange):
        return _plan_movement(peers, shown, end, Timing.of(log.scenario))
    pairs = links.pairs_of(peers) if isinstance(peers, Neighbours | Contacts) else in_use
    arrangement = lay_out(kind, pairs, agents, shown)
    if isinstance(peers, Contacts):
        return Plan(arrangement, links.traced_contacts(peers, shown, end))
    if isinstance(peers, Neighbours):
        return Plan(arrangement, links.fixed_contacts(pairs, shown))
    if isinstance(peers, Everyone):
        if len(shown) <= FEW or log.scenario.network.links:
            return Plan(arrangement, links.complete_contacts(shown))
        ever_cut = links.fixed_contacts(links.cut_pairs(faults), shown)
        return Plan(arrangement, ever_cut, links_implied=True)
    if kind in ("file", "networkx"):
        note = "The graph is not at hand, so the links are those that the log has in use."
        return Plan(arrangement, links.fixed_contacts(in_use, shown), (note,))
    note = (
        f"The table of {kind} is not at hand, so links are not drawn, and agents stand near those "
        "that they talked to. If it is a file, name its folder with --inputs."
    )
    return Plan(arrangement, None, (note,))


def _plan_movement(moving: InRange, shown: Ints, end: int, timing: Timing) -> Plan:
    wanted = max(_MIN_FRAMES, _FRAMES_PER_UNIT * end // timing.per_unit)
    affordable = min(_MAX_KEPT // len(shown), _MAX_WORKED_OUT // moving.agents, _MAX_FRAMES)
    ticks = np.linspace(0, end, min(end, wanted, affordable) + 1).round().astype(np.int64).tolist()
    places = np.array([everyone[shown] for everyone in moving.positions(ticks)])

    notes = []
    ways = np.diff(places, axis=0)
    if moving.wraps:
        ways -= ways.round()
    # Not the longest, since agents jump where a recording repeats.
    if end and np.quantile(np.linalg.norm(ways, axis=-1), 0.95) > moving.range / 2:
        notes.append(
            f"Positions are drawn every {duration(ticks[1] / timing.per_unit)} units of time. "
            "Paths run straight between them, and a briefer contact may be missed."
        )
    low, high = _area(moving, places)
    if (places < low).any() or (places > high).any():
        notes.append("A few positions lie far from all others, and are drawn at the edge.")
    inside, (width, height) = places.clip(low, high) - low, (high - low).tolist()
    inside[..., 1] = height - inside[..., 1]  # as on a map, y runs up
    arrangement = Arrangement(inside, (width, height), moving.wraps)
    contacts = links.moving_contacts(moving, shown, links.Paths(ticks, places))
    absences = _absences(moving, shown, ticks)
    return Plan(arrangement, contacts, tuple(notes), ticks, moving.range, absences=absences)


def _absences(moving: InRange, shown: Ints, ticks: list[int]) -> list[list[int]]:
    """The frames tell who has gone or come since the last one, and `moving` tells when."""

    def turn(agent: int, arrives: bool, since: range) -> int:
        def has_turned(tick: int) -> bool:
            return moving.is_present(agent, moving.moment(tick)) == arrives

        return since.start + bisect_left(since, True, key=has_turned)

    turns: list[list[int]] = [[] for _ in shown]
    was_present, previous = np.ones(len(shown), np.bool_), -1
    for tick in ticks:
        is_present, since = moving.presence(tick)[shown], range(previous + 1, tick + 1)
        for place in np.flatnonzero(is_present != was_present):
            turns[place].append(turn(int(shown[place]), is_present[place], since))
        was_present, previous = is_present, tick
    return turns if any(turns) else []


def _area(moving: InRange, places: Places) -> tuple[Places, Places]:
    """The least and greatest x and y to draw. A stray fix must not shrink the rest to a dot."""
    if not isinstance(moving, Recorded):
        return np.zeros(2), np.ones(2)
    points = places.reshape(-1, 2)
    usual_low, usual_high = np.quantile(points, [0.02, 0.98], axis=0)
    size = max((usual_high - usual_low).max(), moving.range)
    low = np.maximum(points.min(axis=0), usual_low - size)
    high = np.minimum(points.max(axis=0), usual_high + size)
    return low - size / 50, high + size / 50  # so that agents in a line have an area too


def _limits(log: RunLog, timeline: links.Timeline, shown: int, end: int) -> list[str]:
    """What the drawn links leave out."""
    if timeline.until == 0:
        return ["The swarm has too many links to draw."]
    notes = []
    if timeline.until <= end:
        until = number(timeline.until / Timing.of(log.scenario).per_unit)
        notes.append(f"Links are drawn until time {until}, since no more fit.")
    if timeline.changes and shown < (log.scenario.agents or 0):
        notes.append("Only the links within the sample are drawn.")
    if log.header.network and log.header.network.directed:
        notes.append("Links are drawn without their direction.")
    return notes


def _on_grid(arrangement: Arrangement) -> tuple[Ints, list[float], float]:
    """The places on the grid, the area that they take up there, and the factor that scaled them."""
    places, area = arrangement.places, arrangement.area
    if area is None:
        points = places.reshape(-1, 2)
        places, area = places - points.min(axis=0), np.ptp(points, axis=0).tolist()
    scale = GRID / (max(area) or 1)
    return (places * scale).round().astype(np.int64), [side * scale for side in area], scale
