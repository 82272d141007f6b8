"""The names that headers usually give to the two ends of an edge and to a time."""

import re
from collections import Counter
from collections.abc import Sequence

from sds_actors.inputs.rows import Row

_DIRECTIONS = (
    "source target, from to, src dst, src dest, src tgt, src trg, source destination, source dest, "
    "origin destination, origin dest, sender receiver, sender recipient, ego alter, start end, "
    "tail head, parent child, caller callee, follower followee, citing cited"
)
_THINGS = "node nodeid id vertex agent person user actor name participant individual protein gene"
_MARKS = [("a", "b"), ("1", "2"), ("i", "j"), ("u", "v"), ("x", "y"), ("0", "1")]
_ENDS = [
    *(
        (form.format(a), form.format(b))
        for form in ("{}", "{}id", "{}node", "{}nodeid", "{}name", "{}label", "node{}", "id{}")
        for a, b in map(str.split, _DIRECTIONS.split(","))
    ),
    *(
        (form.format(thing, a), form.format(thing, b))
        for form in ("{}{}", "{}{}id")
        for thing in [*_THINGS.split(), "v", "n", "p"]
        for a, b in _MARKS
    ),
    *((a, b) for a, b in _MARKS if a.isalpha()),
]
_TIMES = "time t timestamp ts times timesec seconds timestep contacttime unixtime datetime date"


def usual_places(header: Row, timed: bool) -> list[int] | None:
    """Where the header has (time,) a and b, if it calls them by usual names."""
    names = [_plain(name) for name in header]
    counts = Counter(names)
    once = {name: place for place, name in enumerate(names) if counts[name] == 1}
    ends = next(([once[a], once[b]] for a, b in _ENDS if a in once and b in once), None)
    if not timed or not ends:
        return ends
    return next(([once[time], *ends] for time in _TIMES.split() if time in once), None)


def chosen_places(header: Row, columns: Sequence[str | int]) -> list[int] | None:
    """Where the header has the user's columns, if it has each exactly once."""
    places = []
    for column in columns:
        if isinstance(column, int):
            found = [column - 1]
        else:
            found = [place for place, name in enumerate(header) if name == column] or [
                place for place, name in enumerate(header) if _plain(name) == _plain(column)
            ]
        if len(found) != 1:
            return None
        places += found
    return places


def _plain(name: str) -> str:
    """`Node_A`, `node a` and `Node A (id)` are one name."""
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", name.casefold())
