"""The log's format: its version, the one type of each field, and each event with its fields.

docs/events.md says what each means, and a test holds its tables to these. A new field that only
sometimes appears needs no new format. Logs of every earlier format must still open.
"""

from typing import Any, NamedTuple

FORMAT = 4

Record = dict[str, Any]  # one line of the log

FIELDS: dict[str, type] = {
    "event": str,
    "time": float,
    "agent": int,
    "peer": int,
    "mapping": int,
    "message": str,
    "question": int,
    "id": int,
    "passed": bool,
    "reason": str,
    "label": str,
    "setting": str,
    "kept": int,
    "entries": str,
    "group": int,
    "seed": int,
    "activation": float,
    "largest_cluster": float,
    "up": int,
    "cycles": int,
    "sent": int,
    "delivered": int,
    "dropped": int,
    "in_flight": int,
    "share": float,
    "score": float,
    "frame": int,
    "frames": int,
    "page": int,
    "character": int,
    "line": int,
    "column": int,
    "row": int,
    "record": str,
    "base": int,
    "strand": str,
    "before": str,
    "found": str,
    "after": str,
    "decided": float,
    "decided_rightly": float,
    "agreement": float,
    "first_decision": float,
    "median_decision": float,
    "last_decision": float,
    "peers": float,
    "alone": float,
    "absent": float,
    "contact": float,
    "gap": float,
    "converged_at": float,
    "settled_share": float,
    "messages_to_converge": int,
    "scorings": int,
    "significant": bool,
    "verdict": str,
    "note": str,
    "fingerprint": str,
}

# Python's logging keeps the name `message` for itself, so a user's logger gets that as `kind`.
LOGGER_NAMES = {"message": "kind"}


class Event(NamedTuple):
    """A kind of event, with the fields that it has besides `event` and `time`."""

    level: str  # the lowest level of log that has it
    always: tuple[str, ...] = ()
    sometimes: tuple[str, ...] = ()


_COUNTS = ("cycles", "sent", "delivered", "dropped", "in_flight")
_PLACE = (
    *("character", "line", "column", "page", "row"),
    *("record", "base", "strand", "before", "found", "after"),
)

EVENTS = {
    "sample": Event("samples", ("activation", "largest_cluster", "up", *_COUNTS)),
    "leader": Event("samples", ("mapping", "share"), sometimes=("found",)),
    "verify": Event("samples", ("mapping", "share", "score")),
    "node": Event("samples", ("agent", "label")),
    "partition": Event("samples"),
    "heal": Event("samples"),
    "change": Event("samples"),
    "reseed": Event("samples", ("seed",)),
    "intervention": Event("samples", ("label", "setting", "entries"), sometimes=("kept",)),
    "frame": Event("samples", ("frame",), sometimes=("mapping", "share", "score", "row", "column")),
    "cluster": Event("samples", ("mapping", "share"), sometimes=("score", *_PLACE)),
    "match": Event("samples", ("mapping", "share", "score"), sometimes=_PLACE),
    "decisions": Event(
        "samples",
        ("decided",),
        sometimes=(
            "decided_rightly",
            "agreement",
            "first_decision",
            "median_decision",
            "last_decision",
        ),
    ),
    "connectivity": Event("samples", ("peers", "alone"), sometimes=("contact", "gap", "absent")),
    "drops": Event("samples", ("reason", "dropped")),
    "halt": Event(
        "samples",
        ("reason", "activation", *_COUNTS, "fingerprint"),
        sometimes=(
            "mapping",
            "converged_at",
            "settled_share",
            "messages_to_converge",
            "frames",
            "scorings",
            "significant",
            "verdict",
            "note",
        ),
    ),
    "error": Event("samples", ("note",)),
    "role": Event("changes", ("agent", "label")),
    "faulty": Event("changes", ("agent",)),
    "activate": Event("changes", ("agent", "mapping")),
    "deactivate": Event("changes", ("agent", "mapping", "reason")),
    "recruit": Event("changes", ("agent", "mapping"), sometimes=("peer",)),
    "decide": Event("changes", ("agent", "mapping")),
    "crash": Event("changes", ("agent",)),
    "recover": Event("changes", ("agent",)),
    "group": Event("changes", ("agent", "group")),
    "test": Event("messages", ("agent", "mapping", "passed")),
    "send": Event(
        "messages", ("peer", "message", "question", "id"), sometimes=("agent", "mapping")
    ),
    "deliver": Event(
        "messages", ("agent", "message", "question", "id"), sometimes=("peer", "mapping")
    ),
    "drop": Event(
        "messages", ("agent", "message", "question", "id", "reason"), sometimes=("peer", "mapping")
    ),
    "timeout": Event("messages", ("agent", "question")),
}


def fields_of(*events: str) -> set[str]:
    """Every field that one of these built-in events may have."""
    own = (name for event in events for name in EVENTS[event].always + EVENTS[event].sometimes)
    return {"event", "time", *own}


Extras = dict[str, list[str]]  # by event: the fields that this run's variants or problem add


def extra_fields(extras: Extras) -> dict[str, type]:
    """A point is a list of numbers, and the others are one number each."""
    names = sorted({name for added in extras.values() for name in added} - FIELDS.keys())
    return {name: list if name == "point" else float for name in names}
