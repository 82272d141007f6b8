"""The log's format: its version, and the one type of each field."""

from typing import Any

FORMAT = 2

Record = dict[str, Any]

FIELDS: dict[str, type] = {
    "event": str,
    "time": float,
    "agent": int,
    "peer": int,
    "mapping": int,
    "message": str,
    "question": int,
    "passed": bool,
    "reason": str,
    "label": str,
    "group": int,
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
    "scorings": int,
    "significant": bool,
    "verdict": str,
    "note": str,
    "fingerprint": str,
}

_BLANKS = {str: "", float: -1.0, int: -1, bool: False}

# polars takes its columns from the first hundred records, so an early one shows them all.
FIELDS_RECORD = {name: _BLANKS[kind] for name, kind in FIELDS.items()} | {
    "event": "fields",
    "time": 0.0,
}
