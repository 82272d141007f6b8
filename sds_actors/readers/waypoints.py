"""The formats that mobility generators write, as tables of time, agent, x and y."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from sds_actors.errors import InputError
from sds_actors.readers.fix_tables import OTHER_LAYOUTS, table_of_fixes
from sds_actors.readers.graphs import NUMBER, SETTINGS
from sds_actors.readers.text_tables import Table, quoted
from sds_actors.scenario.network_settings import PositionFile

_NUMBER = f"({NUMBER.pattern})"
_NODE = r"\$node_?\(([0-9]+)\)"
_PLACING = re.compile(rf"{_NODE} set ([XYZ])_ {_NUMBER}")
_ORDER = re.compile(rf'\$ns_? at {_NUMBER} "{_NODE} setdest {_NUMBER} {_NUMBER} {_NUMBER} ?"')
_NO_MOVEMENT = re.compile(r'$|(\$ns_? at \S+ ")?\$god_ |set god_ ')  # setdest's counts of hops


def from_bonnmotion(source: str, text: str, settings: PositionFile) -> Table:
    """BonnMotion gives each node a line of waypoints, each of which is `time x y`."""
    lines = pl.Series("cells", [text]).str.split("\n").explode().to_frame()
    cells = pl.col("cells")
    lines = lines.with_row_index("line", 1).filter(cells.str.contains(r"^\s*[^#\s]"))
    lines = lines.with_columns(cells.str.extract_all(r"\S+")).with_row_index("agent")
    if text.startswith("#3D") or (lines["cells"].list.len() % 3 != 0).any():
        raise InputError(f"{source} needs a time, x and y for each waypoint. Export it in 2D.")
    time, x, y = (cells.gather_every(3, offset) for offset in range(3))
    own = pl.col("line", "agent").gather_every(3)
    return table_of_fixes(source, lines.explode("cells").select(own, time=time, x=x, y=y))


class _Fix(NamedTuple):
    line: int
    time: float
    x: float
    y: float


class _Order(NamedTuple):
    """From `time` on, head for x and y at this speed."""

    line: int
    time: float
    x: float
    y: float
    speed: float


def from_ns2(source: str, text: str, settings: PositionFile) -> Table:
    """ns-2 places each node, and then sends it to one point after another with `setdest`.

    A node that stays is there from time 0, and any other from its first order.
    """
    starts, orders = _statements(source, text)
    if settings.stay is None and _some_enter_late(starts, orders):
        raise InputError(
            f"{source} has nodes that first appear after others have set off, as SUMO's vehicles "
            f"do. Set {SETTINGS}.stay = false if a node is there only from its first move to its "
            "last, or true if it waits before and after them."
        )
    is_always_there = settings.stay in (None, True)
    for node, own in orders.items():
        own.sort(key=lambda order: order.time)
        if own and (own[0].time < 0 or not is_always_there):
            starts[node] = starts[node]._replace(time=own[0].time)
    if "$god_" in text:
        _stop_when_time_is_up(starts, orders)
    rows = [(*fix, node) for node, start in starts.items() for fix in _path(start, orders[node])]
    return table_of_fixes(source, pl.DataFrame(rows, [*_Fix._fields, "agent"], orient="row"))


def _statements(source: str, text: str) -> tuple[dict[str, _Fix], dict[str, list[_Order]]]:
    """Where each node starts, and its orders. Heights are left out, since ns-2 has none."""
    places: defaultdict[str, dict[str, float]] = defaultdict(dict)
    orders: defaultdict[str, list[_Order]] = defaultdict(list)
    first_lines: dict[str, int] = {}
    for line, written in enumerate(text.split("\n"), 1):
        statement = " ".join(written.partition("#")[0].split()).rstrip("; ")
        if found := _ORDER.fullmatch(statement):
            time, node, x, y, speed = found.groups()
            orders[node].append(_Order(line, float(time), float(x), float(y), float(speed)))
        elif found := _PLACING.fullmatch(statement):
            node, axis, value = found.groups()
            places[node][axis] = float(value)
        elif _NO_MOVEMENT.match(statement):
            continue
        else:
            raise InputError(
                f"{source}, line {line}, has {quoted([statement])}, but ns-2 movement is read from "
                'lines like $node_(0) set X_ 1.5 and $ns_ at 2 "$node_(0) setdest 3 4 0.5". Put '
                f'"# " before a line that moves nobody. {OTHER_LAYOUTS}'
            )
        first_lines.setdefault(node, line)
    starts = {}
    for node, line in first_lines.items():
        if not places[node].keys() >= {"X", "Y"}:
            raise InputError(
                f"{source}, line {line}, has node {node}, which is never placed. Add the lines "
                f"$node_({node}) set X_ and $node_({node}) set Y_, each with its number."
            )
        starts[node] = _Fix(line, 0.0, places[node]["X"], places[node]["Y"])
    if not starts:
        raise InputError(f"{source} places no node. Check {SETTINGS}.file.")
    return starts, orders


def _some_enter_late(starts: dict[str, _Fix], orders: dict[str, list[_Order]]) -> bool:
    """SUMO places a vehicle when it departs, and at once sends it to where it is."""
    firsts = [(starts[node], own[0]) for node, own in orders.items() if own]
    earliest = min((order.time for _, order in firsts), default=0)
    top = min((order.line for _, order in firsts), default=0)
    return any(
        start.line > top and order.time > earliest and (order.x, order.y) == (start.x, start.y)
        for start, order in firsts
    )


def _stop_when_time_is_up(starts: dict[str, _Fix], orders: dict[str, list[_Order]]) -> None:
    """The `setdest` program, known by its `$god_` lines, gives an order at every arrival.

    So its time is up by the first arrival after its last order. A slow node may then have hours to
    go, through which all others would stand still.
    """
    last = max((own[-1].time for own in orders.values() if own), default=0)
    arrivals = [list(_path(start, orders[node]))[-1].time for node, start in starts.items()]
    end = min((time for time in arrivals if time > last), default=last)
    for own in filter(None, orders.values()):
        own.append(own[-1]._replace(time=end, speed=0))


def _path(at: _Fix, orders: list[_Order]) -> Iterator[_Fix]:
    """A node stops where it was sent, unless its next order comes first."""
    yield at
    ends = [*(order.time for order in orders), math.inf][1:]
    for order, end in zip(orders, ends, strict=True):
        yield (at := _Fix(order.line, order.time, at.x, at.y))
        way = math.hypot(order.x - at.x, order.y - at.y)
        if not way or order.speed <= 0:
            continue
        arrival = order.time + way / order.speed
        if arrival <= end:
            yield (at := _Fix(order.line, arrival, order.x, order.y))
        else:
            share = (end - order.time) * order.speed / way
            at = at._replace(x=at.x + (order.x - at.x) * share, y=at.y + (order.y - at.y) * share)


FROM_WAYPOINTS = {"bonnmotion": from_bonnmotion, "ns-2": from_ns2}
