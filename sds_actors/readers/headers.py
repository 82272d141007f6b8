"""The names that headers usually give to agents, times and positions."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product

Row = tuple[str, ...]

_DIRECTIONS = (
    "source target, from to, src dst, src dest, src tgt, src trg, source destination, source dest, "
    "origin destination, origin dest, sender receiver, sender recipient, ego alter, start end, "
    "tail head, parent child, caller callee, follower followee, citing cited"
)
_AGENTS = (
    "agent robot node nodeid vertex person user actor participant individual device vehicle "
    "animal tag track id name protein gene"
)
_SUFFIXES = [("a", "b"), ("1", "2"), ("i", "j"), ("u", "v"), ("x", "y"), ("0", "1")]
_PAIRS = [
    *(
        (form.format(a), form.format(b))
        for form in ("{}", "{}id", "{}node", "{}nodeid", "{}name", "{}label", "node{}", "id{}")
        for a, b in map(str.split, _DIRECTIONS.split(","))
    ),
    *(
        (form.format(agent, a), form.format(agent, b))
        for form in ("{}{}", "{}{}id")
        for agent in [*_AGENTS.split(), "v", "n", "p"]
        for a, b in _SUFFIXES
    ),
    *((a, b) for a, b in _SUFFIXES if a.isalpha()),
]
_TIMES = "time t timestamp ts times timesec seconds timestep contacttime unixtime datetime date"


def _with_time(words: str) -> str:
    """Such as start, start_time and time_start."""
    pairs = product(words.split(), ["", *_TIMES.split()])
    return " ".join(f"{word}{time} {time}{word}" for word, time in pairs)


_STARTS = f"{_with_time('start begin')} starts onset firstseen timein from t1 t0"
_ENDS = f"{_with_time('end stop finish')} ends timeout terminus until lastseen to t2"
# Further names, which trackpy, SUMO and Movebank give the agent of a fix.
_MOVERS = "particle trajectory individuallocalidentifier taglocalidentifier"
_SECONDS = ("", "s", "sec", "secs", "seconds")
_LONGITUDES = ("longitude", "lon", "lng", "long", "locationlong")
_LATITUDES = ("latitude", "lat", "locationlat")
_UNIT = r"\([^()]*\)|\[[^\[\]]*\]"
_AXIS_THEN_LABEL = re.compile(r"(?i)(?P<axis>[xyz])(?:[-_. ]|(?=\d))(?P<label>.+)")
_LABEL_THEN_AXIS = re.compile(r"(?i)(?P<label>.+?)(?:[-_. ]|(?<=\d))(?P<axis>[xyz])")


def agent_pairs(header: Row) -> list[tuple[int, int]]:
    """The columns of the two agents. `from` and `to` may be times, so they bring any rival."""
    places = _places(header)
    pairs = [(a, b) for a, b in _PAIRS if a in places and b in places]
    if len(places.keys() - {"", "weight", "latency", "loss", *_TIMES.split()}) > 2:
        # Beside other columns, start and end are times, and x and y are a position.
        pairs = [pair for pair in pairs if pair not in (("start", "end"), ("x", "y"))]
    wanted = 2 if pairs[:1] == [("from", "to")] else 1
    return [(places[a], places[b]) for a, b in pairs[:wanted]]


def contact_times(header: Row, agents: Sequence[int] = ()) -> dict[str, int]:
    """The columns of a contact's `time`, `end` and `duration`, for those that the header has."""
    places = {name: place for name, place in _places(header).items() if place not in agents}
    has_end = not places.keys().isdisjoint(_ENDS.split())
    durations = [name for name in places if re.search("duration|^dur$|^(contact)?length$", name)]
    return _first_of(
        places,
        time=(f"{_STARTS} {_TIMES}" if has_end else f"{_TIMES} {_STARTS}").split(),
        end=_ENDS.split(),
        duration=durations,
    )


def fix_columns(header: Row) -> dict[str, int]:
    """The columns of a fix's `time`, `agent`, `x`, `y` and `z`, for those that the header has."""

    def coordinate(axis: str) -> list[str]:
        forms = "{} pos{} {}pos position{} {}position {}coord {}m {}cm person{} vehicle{}"
        return [form.format(axis) for form in forms.split()]

    return _first_of(
        _places(header),
        time=[*_TIMES.split(), "step", "frame", "tick", "timesteptime"],
        agent=[name + suffix for name in f"{_AGENTS} {_MOVERS}".split() for suffix in ("id", "")],
        x=[*coordinate("x"), "easting", *_LONGITUDES],
        y=[*coordinate("y"), "northing", *_LATITUDES],
        z=coordinate("z"),
    )


def paired_columns(header: Row) -> dict[str, dict[str, int]]:
    """For each label that has an x and a y, as in `x1,y1` or `ant_x,ant_y`, its columns by axis."""
    found: dict[str, dict[str, int]] = {}
    for place, name in enumerate(header):
        name = re.sub(_UNIT, "", name).strip()
        if match := _LABEL_THEN_AXIS.fullmatch(name) or _AXIS_THEN_LABEL.fullmatch(name):
            axes = found.setdefault(match["label"], {})
            if axes.setdefault(match["axis"].lower(), place) != place:
                return {}
    return {label: axes for label, axes in found.items() if axes.keys() >= {"x", "y"}}


def date_column(header: Row) -> int | None:
    return _first_of(_places(header), date=("date", "day")).get("date")


def is_longitude(name: str) -> bool:
    return _plain(name) in _LONGITUDES


def is_latitude(name: str) -> bool:
    return _plain(name) in _LATITUDES


def has_own_unit(duration: str, time: str) -> bool:
    """Whether a duration's name has a unit that the time's lacks, as `duration (min)` has."""
    unit = re.sub(r".*(duration|dur|length)|[\W_]", "", duration.casefold())
    return unit not in _SECONDS and not re.sub(r"[\W_]", "", time.casefold()).endswith(unit)


def only_counts(header: Row) -> bool:
    """Whether the names say nothing, as pandas' `0,1,2`, R's `V1,V2,V3` and `a,b,c` do."""
    names = [_plain(name) for name in header if name]
    stems = {name[:-1] for name in names[:9]}
    lasts = "".join(name[-1:] for name in names[:9])
    return len(stems) == 1 and (lasts in "0123456789" or lasts in "abcdefghi")


def find_columns(header: Row, columns: Iterable[str | int]) -> list[int]:
    """Where the user's columns are, counted from 0. Empty unless each is there exactly once."""
    found = [places_of(header, column) for column in columns]
    return [places[0] for places in found] if all(len(each) == 1 for each in found) else []


def places_of(header: Row, column: str | int) -> list[int]:
    """Each place that a name, or a number from 1, may mean."""
    if isinstance(column, int):
        return [column - 1] if column > 0 else []
    alike = [place for place, name in enumerate(header) if _plain(name) == _plain(column)]
    return [place for place in alike if header[place] == column] or alike


def _first_of(places: dict[str, int], **roles: Sequence[str]) -> dict[str, int]:
    """For each role, the place of the first of its names that the header has."""
    found = {role: [places[n] for n in names if n in places] for role, names in roles.items()}
    return {role: each[0] for role, each in found.items() if each}


def _plain(name: str) -> str:
    """`Node_A`, `node a` and `Node A (id)` are one name."""
    return re.sub(rf"{_UNIT}|[\W_]", "", name.casefold())


def _places(header: Row) -> dict[str, int]:
    """The place of each name that occurs once."""
    names = [_plain(name) for name in header]
    counts = Counter(names)
    return {name: place for place, name in enumerate(names) if counts[name] == 1}
