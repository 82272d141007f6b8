"""How busy each agent was, and how long it stayed in each cluster."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from sds_actors.log.rows import QUESTION_NAMES
from sds_actors.scenario import Scenario

_event, _is_question = pl.col("event"), pl.col("message").is_in(list(QUESTION_NAMES.values()))
_COUNTED = {
    "tests": _event == "test",
    "sent": _event == "send",
    "received": _event == "deliver",
    "questions": (_event == "deliver") & _is_question,
    "answers": (_event == "send") & (pl.col("message") == "hint"),
    "overflow": (_event == "drop") & (pl.col("reason") == "overflow"),
    "timeouts": _event == "timeout",
}


def load(batches: Iterable[pl.DataFrame], scenario: Scenario, end: float) -> pl.DataFrame:
    """A row of counts for each agent, and the share of the time to `end` that it was `busy`."""
    agents, service = scenario.agents or 0, scenario.network.service
    counts = {name: np.zeros(agents, np.int64) for name in _COUNTED}
    for batch in batches:
        for name, wanted in _COUNTED.items():
            np.add.at(counts[name], batch.filter(wanted)["agent"].drop_nulls().to_numpy(), 1)
    frame = pl.DataFrame({"agent": np.arange(agents), **counts})
    busy = (pl.col("questions") * service.time / end).clip(0, 1) if service and end else pl.lit(0.0)
    return frame.with_columns(busy=busy)


def stays(events: pl.DataFrame, end: float) -> pl.DataFrame:
    """A row for each `activate` of an honest agent, ended by the `deactivate` that follows it.

    `events` has those two kinds, which alternate for each agent, and `faulty`.
    """
    honest = events.filter((_event != "faulty").all().over("agent"))
    following = honest.with_columns(
        end=pl.col("time").shift(-1).over("agent"), reason=pl.col("reason").shift(-1).over("agent")
    )
    return following.filter(event="activate").select(
        "agent",
        "mapping",
        start="time",
        end="end",
        length=(pl.col("end").fill_null(end) - pl.col("time")).round(9),
        reason="reason",
    )
