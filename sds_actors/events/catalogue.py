"""Each event of the log: the lowest level that has it, and its fields besides `time`."""

from typing import NamedTuple


class Event(NamedTuple):
    level: str
    always: str = ""  # names of fields, with spaces between
    sometimes: str = ""


_COUNTS = "cycles sent delivered dropped in_flight"
_PLACE = "character line column page row record base strand before found after"

EVENTS = {
    "sample": Event("samples", f"activation largest_cluster up {_COUNTS}"),
    "leader": Event("samples", "mapping share"),
    "verify": Event("samples", "mapping share score"),
    "node": Event("samples", "agent label"),
    "partition": Event("samples"),
    "heal": Event("samples"),
    "change": Event("samples"),
    "frame": Event("samples", "frame", "mapping share score row column"),
    "cluster": Event("samples", "mapping share score", _PLACE),
    "match": Event("samples", "mapping share score", _PLACE),
    "drops": Event("samples", "reason dropped"),
    "halt": Event(
        "samples",
        f"reason activation {_COUNTS} fingerprint",
        "mapping scorings significant verdict note",
    ),
    "activate": Event("changes", "agent mapping"),
    "deactivate": Event("changes", "agent mapping reason"),
    "recruit": Event("changes", "agent peer mapping"),
    "crash": Event("changes", "agent"),
    "recover": Event("changes", "agent"),
    "group": Event("changes", "agent group"),
    "test": Event("messages", "agent mapping passed"),
    "send": Event("messages", "peer message question", "agent mapping"),
    "deliver": Event("messages", "agent message question", "peer mapping"),
    "drop": Event("messages", "agent message question reason", "peer mapping"),
    "timeout": Event("messages", "agent question"),
}


def fields_of(*events: str) -> set[str]:
    named = (f"{EVENTS[event].always} {EVENTS[event].sometimes}" for event in events)
    return {"event", "time", *" ".join(named).split()}
