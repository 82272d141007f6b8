"""A run's result from its events alone."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import polars as pl

from sds_actors.core.clusters import cluster_size
from sds_actors.log.schema import Record
from sds_actors.monitor.findings import MATCHES
from sds_actors.replaying.event_frames import SCHEMA, Batch
from sds_actors.replaying.header import Header
from sds_actors.result import Messages, Result, Shares, Trace

_TRACE = ("time", "activation", "largest_cluster", "sent")
_ENDING = ("cluster", "match", "decisions", "connectivity", "drops", "halt")
_UNSAMPLED = dict.fromkeys(("cycles", *Messages._fields), 0) | {"time": 0.0, "activation": 0.0}


def result_of(header: Header, batches: Iterable[Batch]) -> Result:
    """The result, in one pass over the log. Only the trace takes memory that grows with it.

    A whole log ends with the very records from which the run made its result. For one that was
    cut off, such records are made up from its last whole sample.
    """
    pieces = [np.zeros((0, len(_TRACE)))]
    leaders = [SCHEMA.to_frame().select(Shares._fields)]
    kept: defaultdict[str, list[Record]] = defaultdict(list)
    recent = SCHEMA.to_frame()  # the last two samples, each followed by its leaders
    for common, rich in batches:
        pieces.append(rich.filter(event="sample").select(_TRACE).to_numpy())
        leaders.append(rich.filter(event="leader").select(Shares._fields))
        is_watched = pl.col("event").is_in(["sample", "leader"])
        recent = pl.concat([recent, rich.filter(is_watched).select(recent.columns)])
        recent = _from_sample(recent, 2)
        if len(changes := common.filter(event="change")["index"]):
            kept["verify"] = []  # scores hold only until the space changes
            rich = rich.filter((pl.col("event") != "verify") | (pl.col("index") > changes[-1]))
        for record in _records(
            rich.filter(pl.col("event").is_in(["frame", "verify", "error", *_ENDING]))
        ):
            kept[record["event"]].append(record)
    trace = np.concatenate(pieces)
    if kept["halt"]:
        ending = [each for event in _ENDING for each in kept[event]]
    else:
        if _lacks_leaders(recent, header):
            recent, trace = recent[:-1], trace[:-1]
        ending = _cut_ending(_records(_from_sample(recent, 1)), kept["verify"], header.width)
        for error in kept["error"]:
            ending[-1]["note"] = error["note"]
    time, activation, largest, sent = np.ascontiguousarray(trace.T)
    shares = Shares(*(column.to_numpy() for column in pl.concat(leaders)))
    return Result.of(
        header.scenario,
        Trace(time, activation, largest, sent.astype(np.int64), shares),
        kept["frame"] + ending,
        network=header.network,
        faulty=(header.scenario.agents or 0) - header.honest,
        shares=header.shares,
    )


def _records(frame: pl.DataFrame) -> list[Record]:
    """The rows as the log had them, without the fields that they lack."""
    rows = frame.iter_rows(named=True)
    return [{key: value for key, value in row.items() if value is not None} for row in rows]


def _from_sample(recent: pl.DataFrame, count: int) -> pl.DataFrame:
    """The last `count` samples, and what follows each."""
    starts = (recent["event"] == "sample").arg_true().tail(count)
    return recent[starts[0] :] if len(starts) else recent.clear()


def _lacks_leaders(recent: pl.DataFrame, header: Header) -> bool:
    """Did the cut fall between the last sample and its leaders?"""
    if recent.is_empty() or recent["event"][-1] != "sample":
        return False
    agents = header.honest
    largest: int = round(recent["largest_cluster"][-1] * agents)
    return largest >= cluster_size(header.scenario.halt.min_cluster, agents)


def _cut_ending(last: list[Record], verified: list[Record], width: int) -> list[Record]:
    """The run as of its last sample. Only verified mappings have a score."""
    scores = {each["mapping"]: each["score"] for each in verified}
    verified = sorted(verified, key=lambda each: (-each["score"], -each["share"]))

    def placed(event: str, record: Record) -> Record:
        mapping = record["mapping"]
        place = {"row": mapping // width, "column": mapping % width} if width else {}
        return record | place | {"event": event, "score": scores.get(mapping, math.nan)}

    sample, *leaders = last or [_UNSAMPLED]
    return [
        *(placed("cluster", each) for each in leaders),
        *(placed("match", each) for each in verified[: 1 + MATCHES]),
        sample | {"event": "halt", "reason": "incomplete"},
    ]
