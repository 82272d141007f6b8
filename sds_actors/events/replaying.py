"""A run's result from its events alone."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from sds_actors.events.header import Header
from sds_actors.monitor.findings import MATCHES
from sds_actors.result import Messages, Result, Trace

Record = dict[str, Any]

_TRACE = ("time", "activation", "largest_cluster")
_ENDING = ("cluster", "match", "drops", "halt")
_UNSAMPLED = dict.fromkeys(("cycles", *Messages._fields), 0) | {"time": 0.0, "activation": 0.0}


def result_of(header: Header, batches: Iterable[pl.DataFrame]) -> Result:
    """Only the trace grows with the log."""
    trace = [np.zeros((0, len(_TRACE)))]
    kept: defaultdict[str, list[Record]] = defaultdict(list)
    for batch in batches:
        trace.append(batch.filter(event="sample").select(_TRACE).to_numpy())
        watched = batch.filter(pl.col("event").is_in(["sample", "leader"]))
        if len(samples := (watched["event"] == "sample").arg_true()):
            kept["sample"], kept["leader"], watched = [], [], watched[samples[-1] :]
        rest = batch.filter(pl.col("event").is_in(["frame", "verify", "change", *_ENDING]))
        for row in pl.concat([watched, rest]).iter_rows(named=True):
            kept[row["event"]].append({key: row[key] for key in row if row[key] is not None})
            if row["event"] == "change":  # scores hold only until the space changes
                kept["verify"] = []
    ending = [each for event in _ENDING for each in kept[event]]
    records = kept["frame"] + (ending if kept["halt"] else _cut_ending(kept, header.width))
    return Result.of(header.scenario, Trace.of(*np.concatenate(trace).T), records)


def _cut_ending(kept: dict[str, list[Record]], width: int) -> list[Record]:
    """The run as of its last sample. Only verified mappings have a score."""
    scores = {each["mapping"]: each["score"] for each in kept["verify"]}
    verified = sorted(kept["verify"], key=lambda each: (-each["score"], -each["share"]))

    def placed(event: str, record: Record) -> Record:
        mapping = record["mapping"]
        place = {"row": mapping // width, "column": mapping % width} if width else {}
        return record | place | {"event": event, "score": scores.get(mapping, math.nan)}

    sample = kept["sample"][-1] if kept["sample"] else _UNSAMPLED
    return [
        *(placed("cluster", each) for each in kept["leader"]),
        *(placed("match", each) for each in verified[: 1 + MATCHES]),
        sample | {"event": "halt", "reason": "incomplete"},
    ]
