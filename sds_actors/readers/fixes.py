"""Recorded movement: where each agent was, and when. Each such record is a fix."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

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
    stays: NDArray[np.bool_]  # of each agent: is it there before its first fix and after its last?


def to_fixes(table: Table, places: list[int], settings: PositionFile) -> Fixes:
    """`places` are the columns of the time, the agent, x and y."""
    _check_degrees(table, places, settings)
    is_seen, names_of_agents = _is_seen(table, places, settings), table.column(places[1])
    if not is_seen.all():  # a tracker may lose sight of an agent
        is_never_seen = ~names_of_agents.is_in(names_of_agents.filter(is_seen).implode())
        problem = "an agent with no x and y in any visible row. Give it one, or remove its rows."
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
    rows = _one_at_a_time(table, rows, settings.range)
    if settings.stay is None and len(rows) == len(labels):
        table.ask(
            "Each agent has one fix, so none is there for any length of time. If they stand "
            f"still, set {SETTINGS}.stay = true. If not, column {places[1] + 1} is not the agent: "
            f"check {SETTINGS}.columns and format."
        )
    agents, times, x, y = (rows[name].to_numpy() for name in ("agent", "time", "x", "y"))
    return Fixes(agents, times, x, y, labels, _stays(table, labels, settings))


def _check_degrees(table: Table, places: list[int], settings: PositionFile) -> None:
    x, y = (table.header[place] if place < len(table.header) else "" for place in places[2:])
    is_swapped = headers.is_latitude(x) or headers.is_longitude(y)
    if settings.degrees is None and (
        is_swapped or headers.is_longitude(x) or headers.is_latitude(y)
    ):
        table.ask(
            f"Are these degrees of longitude and latitude? Set {SETTINGS}.degrees = true, and "
            "give the range in metres. If they are lengths on a plane, set it to false."
        )
    if settings.degrees and is_swapped and not settings.old_log:
        columns = [places[role] + 1 for role in (0, 1, 3, 2)]
        table.ask(f"The longitude is x, and comes first. Set {SETTINGS}.columns = {columns}.")


def _is_seen(table: Table, places: list[int], settings: PositionFile) -> pl.Series:
    """Which rows have an x and a y. Movebank marks those that are errors as not `visible`."""
    x, y = (table.column(place).str.to_lowercase() for place in places[2:])
    is_seen = ~(x.is_in(MISSING) | y.is_in(MISSING))
    if (visible := headers.find_columns(table.header, ["visible"])) and not settings.old_log:
        return is_seen & (table.column(visible[0]).str.to_lowercase() != "false")
    return is_seen


def _one_at_a_time(table: Table, rows: pl.DataFrame, reach: float) -> pl.DataFrame:
    """Sorted fixes. Those of one agent at one time, which a coarse clock gives, become their mean.

    It is no coarse clock if most of an agent's times have places that are out of each other's
    `reach`, or that come from different passes through the file's times.
    """
    rows = rows.sort("agent", "time", maintain_order=True)
    if (np.diff(rows["agent"]).astype(bool) | np.diff(rows["time"]).astype(bool)).all():
        return rows
    x, y, turn = pl.col("x"), pl.col("y"), pl.col("turn")
    rows = rows.with_columns(turn=pl.col("row").rank().over("agent"))
    spread = ((x.max() - x.min()) ** 2 + (y.max() - y.min()) ** 2).sqrt()
    is_scattered = turn.max() - turn.min() >= pl.len()
    moments = rows.group_by("agent", "time", maintain_order=True).agg(
        # Counted from the least, the mean of a row that is given twice is exactly its own.
        *(axis.min() + (axis - axis.min()).sort().mean() for axis in (x, y)),
        earlier=pl.col("row").first(),
        later=pl.col("row").filter((x != x.first()) | (y != y.first())).first(),
        clashes=(spread > reach) | ((spread > 0) & is_scattered),
    )
    clashes = moments.filter(pl.col("clashes") & (pl.col("clashes").mean().over("agent") > 0.5))
    if len(clashes):
        table.refuse(
            clashes["later"][0],
            f"but line {table.rows['line'][clashes['earlier'][0]]} has that agent elsewhere at the "
            "same time, and most of its times have such a pair. Keep one recording in the file, "
            f"give finer times, or check {SETTINGS}.columns.",
        )
    return moments


def _stays(table: Table, labels: tuple[str, ...], settings: PositionFile) -> NDArray[np.bool_]:
    if not isinstance(settings.stay, tuple):
        return np.full(len(labels), bool(settings.stay))
    names = list(map(str, settings.stay))
    if unknown := sorted(set(names) - set(labels)):
        raise InputError(
            f"{SETTINGS}.stay names {unknown[0]!r}, which is no agent of {table.source}. Use its "
            f"labels, such as {labels[0]!r}."
        )
    return np.isin(labels, names)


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
