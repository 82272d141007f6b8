"""Recorded movement: where each agent was, and when. Each such record is a fix."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from sds_actors.errors import InputError
from sds_actors.readers import headers
from sds_actors.readers.agent_labels import read_agents
from sds_actors.readers.graphs import MISSING, SETTINGS, Ids, Reals
from sds_actors.readers.text_tables import Table
from sds_actors.readers.times import read_numbers, read_times, time_cells
from sds_actors.scenario.network_settings import PositionFile

MAX_COORDINATE = 1e15
_EARTH = 6_371_008.8  # its mean radius, in metres
_WIDEST = 1_000_000  # metres from the centre, at which a flat map shortens distances by 1.2%


@dataclass(frozen=True)
class Fixes:
    """Sorted by agent and time. Every agent has some, and the earliest of all is at time 0."""

    agents: Ids
    times: Reals
    x: Reals
    y: Reals
    labels: tuple[str, ...]


def to_fixes(table: Table, places: list[int], settings: PositionFile) -> Fixes:
    """`places` are the columns of the time, the agent, x and y."""
    names = [table.header[place] for place in places[2:] if place < len(table.header)]
    if settings.degrees is None and any(map(headers.is_in_degrees, names)):
        table.ask(
            f"Are these degrees of longitude and latitude? Set {SETTINGS}.degrees = true, and "
            "give the range in metres. If they are lengths on a plane, set it to false."
        )
    is_lost = [table.column(place).str.to_lowercase().is_in(MISSING) for place in places[2:]]
    is_seen, names_of_agents = ~(is_lost[0] | is_lost[1]), table.column(places[1])
    if not is_seen.all():  # a tracker may lose sight of an agent
        is_never_seen = ~names_of_agents.is_in(names_of_agents.filter(is_seen).implode())
        problem = "an agent with no x and y in any row. Give it a position, or remove its rows."
        table.refuse_any(is_never_seen, problem, names_of_agents)
        table = table.where(is_seen)
    cells = time_cells(table, places[0])
    [times] = read_times(table, [cells], settings.dates)
    table.refuse_any(pl.Series(~np.isfinite(times)), "as the time of a fix. Correct it.", cells)
    limits = (360, 90) if settings.degrees else (MAX_COORDINATE, MAX_COORDINATE)
    x, y = (_coordinates(table, *each) for each in zip(places[2:], limits, strict=True))
    if settings.degrees:
        x, y = _in_metres(table, x, y)
    labels, [agents] = read_agents(table, places[1:2])
    rows = pl.DataFrame({"agent": agents, "time": times, "x": x, "y": y}).with_row_index("row")
    rows = rows.sort("agent", "time", maintain_order=True)
    agents, times, x, y = (rows[name].to_numpy() for name in ("agent", "time", "x", "y"))
    is_new = np.append(True, (np.diff(agents) != 0) | (np.diff(times) != 0))
    clashes = ~is_new[1:] & ((np.diff(x) != 0) | (np.diff(y) != 0))
    if clashes.any():
        earlier, later = rows["row"][int(clashes.argmax()) :][:2]
        table.refuse(
            later,
            f"but line {table.rows['line'][earlier]} has that agent elsewhere at the same time. "
            f"Keep one of them, give finer times, or check {SETTINGS}.columns.",
        )
    return Fixes(agents[is_new], times[is_new], x[is_new], y[is_new], labels)


def _coordinates(table: Table, place: int, limit: float) -> Reals:
    cells = table.column(place)
    numbers = read_numbers(table, cells, ",." if table.separator == ";" else ",")
    problem = f"but that coordinate is from {-limit:g} to {limit:g}. Check {SETTINGS}.columns."
    table.refuse_any(pl.Series(np.abs(numbers) > limit), problem, cells)
    return numbers


def _in_metres(table: Table, longitudes: Reals, latitudes: Reals) -> tuple[Reals, Reals]:
    """Metres east and north of the middle fix, on the plane that touches the Earth there."""
    longitude, latitude = np.radians(longitudes), np.radians(latitudes)
    east = longitude - np.quantile(longitude, 0.5, method="lower")
    middle = np.quantile(latitude, 0.5, method="lower")
    ahead = np.cos(latitude) * np.cos(east)
    height = np.sin(middle) * np.sin(latitude) + np.cos(middle) * ahead
    if (is_far := height < np.cos(_WIDEST / _EARTH)).any():
        table.refuse(
            int(is_far.argmax()),
            f"a fix more than {_WIDEST // 1000:,} km from the middle of the others. Remove it if "
            "it is an error. If not, give x and y on a map that suits the area.",
        )
    north = np.cos(middle) * np.sin(latitude) - np.sin(middle) * ahead
    return _EARTH * np.cos(latitude) * np.sin(east), _EARTH * north


def from_bonnmotion(source: str, text: str) -> Table:
    """BonnMotion gives each node a line of waypoints, each of which is `time x y`."""
    lines = pl.Series("cells", [text]).str.split("\n").explode().to_frame()
    cells = pl.col("cells")
    lines = lines.with_row_index("line", 1).filter(cells.str.contains(r"^\s*[^#\s]"))
    lines = lines.with_columns(cells.str.extract_all(r"\S+")).with_row_index("agent")
    if text.startswith("#3D") or (lines["cells"].list.len() % 3 != 0).any():
        raise InputError(f"{source} needs a time, x and y for each waypoint. Export it in 2D.")
    flat = lines.explode("cells")
    time, x, y = (cells.gather_every(3, offset) for offset in range(3))
    agent = pl.col("agent").gather_every(3).cast(pl.String)
    rows = flat.select(pl.col("line").gather_every(3), cells=pl.concat_list(time, agent, x, y))
    return Table(source, rows, header=("time", "agent", "x", "y"), has_header=True)
