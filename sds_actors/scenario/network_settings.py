"""The `[network]` table: who can reach whom, and what goes wrong."""

from collections.abc import Mapping
from itertools import pairwise
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import BeforeValidator, model_validator

from sds_actors.scenario.latency import Latency
from sds_actors.scenario.settings import Mistake, Settings, by_kind, respell
from sds_actors.scenario.values import (
    Duration,
    Encoding,
    Flag,
    Items,
    Name,
    Probability,
    Share,
    Time,
    choose,
    expect,
    number,
    one_of,
    to_path,
    whole,
)

MAX_AGENTS = 10_000_000
MAX_PARTITIONS = 1000
FORMATS = (
    *("table", "two-mode", "wide", "konect", "one", "adjacency-list", "sif", "matrix"),
    *("matrix-market", "pajek", "gml", "gexf", "graphml", "bonnmotion", "ns-2"),
)
FIRST_COLUMNS = "first-columns"  # the format of every table in 0.1.0, which only old logs have
SEPARATORS = "\t;|, "  # a space stands for any run of spaces and tabs
DATE_ORDERS = ("year-first", "day-first", "month-first")

Count = Annotated[int, whole(1, MAX_AGENTS)]
FileTime = Annotated[float, number(1e-9, 1e15, "a length of time above 0, in the file's unit")]


class Complete(Settings):
    kind: str = "complete"


class Ring(Settings):
    kind: str = "ring"
    degree: Count = 2


class Torus(Settings):
    kind: str = "torus"
    rows: Count | None = None


class RandomRegular(Settings):
    kind: str = "random"
    degree: Count = 4


class SmallWorld(Settings):
    kind: str = "small-world"
    degree: Count = 4
    rewire: Probability = 0.1


class ScaleFree(Settings):
    kind: str = "scale-free"
    attach: Count = 2


class Moving(Settings):
    kind: str = "mobile"
    range: Annotated[
        float, number(1e-6, 2, "a distance from 0.000001 to 2, in a square of side 1")
    ] = 0.1
    speed: Annotated[float, number(0, 100, "a distance in one unit of time, from 0 to 100")] = 0.02
    movement: Annotated[str, one_of("random-direction", "waypoint")] = "random-direction"
    edges: Annotated[str, one_of("wrap", "reflect")] | None = None

    @property
    def wraps(self) -> bool:
        return self.edges == "wrap" if self.edges else self.movement != "waypoint"


def _is_graph(value: object) -> bool:
    return hasattr(value, "is_multigraph") or hasattr(value, "neighbours")


def _is_data(value: object) -> bool:
    return bool(getattr(value, "shape", ()))


def _to_source(value: object) -> object:
    """A path, or from Python a data frame, an array or a sparse matrix."""
    return value if _is_data(value) else to_path(value)


class Networkx(Settings):
    kind: str = "networkx"
    graph: Annotated[Any, expect(_is_graph, "a networkx graph, given from Python")]
    directed: Flag | None = None
    attributes: Flag = True


def _is_separator(value: object) -> bool:
    return value in list(SEPARATORS)


Separator = Annotated[str, expect(_is_separator, r'one of ",", ";", "|", "\t" and " "')]


def _to_format(value: object) -> str:
    return FIRST_COLUMNS if value == FIRST_COLUMNS else choose(value, FORMATS)


def _to_stay(value: object) -> object:
    if isinstance(value, bool):
        return value
    if not isinstance(value, list | tuple):
        raise ValueError('it is true, false or a list of agents, such as ["base"].')
    return _Members(agents=tuple(value)).agents


class TableFile(Settings):
    """How to read a file or a data frame. What is left out is found, and then recorded."""

    kind: str
    file: Annotated[Any, BeforeValidator(_to_source)]
    format: Annotated[str, BeforeValidator(_to_format)] | None = None
    separator: Separator | None = None
    header: Flag | None = None
    columns: Items[Name] | None = None
    encoding: Encoding = "utf-8"
    old_log: Flag = False  # was it stored before 0.4.0? Then no later check or rule applies

    @model_validator(mode="after")
    def _has_a_present_format(self) -> Self:
        if self.format == FIRST_COLUMNS and not self.old_log:
            columns = [1, 2] if self.kind == "file" else [1, 2, 3]
            raise Mistake(
                "format",
                f'is "{FIRST_COLUMNS}", which only old logs have. Remove it. If the file then '
                f"gets a question about its columns, set columns = {columns}.",
            )
        return self


class GraphFile(TableFile):
    kind: str = "file"
    attributes: Flag = True
    directed: Flag | None = None
    zeros: Annotated[str, one_of("drop", "keep")] | None = None


class Recording(TableFile):
    """A table whose rows have times."""

    dates: Annotated[str, one_of(*DATE_ORDERS)] | None = None
    time_scale: FileTime = 20.0
    at_end: Annotated[str, one_of("repeat", "silence", "halt")] = "repeat"


class ContactFile(Recording):
    kind: str = "contacts"
    attributes: Flag = True
    contact_length: FileTime | None = None
    duration: Name | None = None


class PositionFile(Recording):
    kind: str = "positions"
    range: Annotated[float, number(1e-9, 1e15, "a distance above 0, in the file's unit")]
    degrees: Flag | None = None
    stay: Annotated[Any, BeforeValidator(_to_stay)] | None = None  # a flag, or those who do


Generated = Ring | Torus | RandomRegular | SmallWorld | ScaleFree
_Kinds = Complete | Generated | Moving | Networkx | GraphFile | ContactFile | PositionFile


def _expand(value: Any) -> Any:
    if _is_data(value):
        return {"kind": "file", "file": value}
    if _is_graph(value):
        return {"kind": "networkx", "graph": value}
    if isinstance(value, Mapping):
        table = respell(value)
        return {"kind": "file"} | table if "file" in table else table
    if isinstance(value, Settings):
        return value
    if isinstance(value, str | Path) and Path(value).suffix:
        raise ValueError(
            'a file goes in a table. Write { kind = "file", file = "..." } for a graph, '
            'kind = "contacts" for a contact trace, or kind = "positions" for recorded movement.'
        )
    return {"kind": choose(value, (kind.model_fields["kind"].default for kind in get_args(_Kinds)))}


Topology = Annotated[_Kinds, by_kind(*get_args(_Kinds), expand=_expand)]


class Spells(Settings):
    """Up for a share of the time, decided anew for each spell."""

    up: Share
    spell: Duration = 10.0


class _Period(Settings):
    start: Time
    end: Time | None = None

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise Mistake("end", f"is {self.end:g}, but it comes after start ({self.start:g}).")
        return self


def _to_groups(value: Any) -> Any:
    """A number of equal groups, the share of each, or the members of each."""
    if isinstance(value, Real) and not (isinstance(value, float) and 0 < value < 1):
        return whole(2, MAX_AGENTS).func(value)  # type: ignore[call-arg]
    groups = list(value) if isinstance(value, list | tuple) else []
    if groups and all(isinstance(group, float) and 0 < group < 1 for group in groups):
        if sum(groups) > 1 + 1e-9:
            raise ValueError("shares add up to 1 at most.")
        return tuple(groups)
    if groups and all(isinstance(group, list | tuple | range) and group for group in groups):
        return tuple(_Members(agents=group).agents for group in groups)
    raise ValueError("it is a number of groups, shares such as [0.3, 0.7], or lists of agents.")


class _Members(Settings):
    agents: Items[Name]


class Partition(_Period):
    groups: Annotated[Any, BeforeValidator(_to_groups)] = 2


class Crash(_Period):
    agents: Items[Name] | None = None
    share: Share | None = None

    @model_validator(mode="after")
    def _says_who(self) -> Self:
        if (self.agents is None) == (self.share is None):
            raise Mistake("agents", "lists who crashes, or share says how many. Give one of them.")
        return self


def _to_link(value: object) -> object:
    if not (isinstance(value, list | tuple) and len(value) == 2):
        raise ValueError("it is a pair of agents, as in links = [[3, 7], [3, 9]].")
    if str(value[0]) == str(value[1]):
        raise ValueError("a link joins two different agents.")
    return value


class Cut(_Period):
    links: Items[Annotated[tuple[Name, Name], BeforeValidator(_to_link)]]


class Service(Settings):
    """How long an agent takes over each question, and how many may wait meanwhile."""

    time: Duration
    queue: Annotated[int, whole(0, MAX_AGENTS)] | None = None


class NetworkSettings(Settings):
    topology: Topology = Complete()
    latency: Latency | None = None
    loss: Probability = 0.0
    links: Spells | None = None
    churn: Spells | None = None
    service: Service | None = None
    partitions: Items[Partition] = ()
    crashes: Items[Crash] = ()
    cuts: Items[Cut] = ()

    @model_validator(mode="after")
    def _partitions_take_turns(self) -> Self:
        if len(self.partitions) > MAX_PARTITIONS:
            raise Mistake("partitions", f"has more than the limit of {MAX_PARTITIONS:,} entries.")
        ordered = sorted(self.partitions, key=lambda partition: partition.start)
        for first, second in pairwise(ordered):
            if first.end is None or first.end > second.start:
                raise Mistake(
                    "partitions",
                    f"overlap: the one from {first.start:g} is still on at {second.start:g}. "
                    f"Give it end = {second.start:g} or less.",
                )
        return self
