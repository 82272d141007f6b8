"""What the agents' own events tell: who held which mapping, who recruited whom, how stale.

A *stay* is an unbroken time that an agent is active on one mapping, and begins with `activate`.
The recruitment tree joins each stay to its parent in two steps: from the stay back to the `recruit`
that gave the agent its mapping, and from that to the stay in which the recruiter sent its hint.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sds_actors.agents.messages import NONE, ROUND_TRIP
from sds_actors.problems.continuous import groups
from sds_actors.scenario import Scenario
from sds_actors.scenario.timing import Timing, delays

CHANGES = ("activate", "deactivate")

_event, _tick = pl.col("event"), pl.col("tick")
_held = pl.when(_event == "activate").then("mapping").otherwise(NONE)
IS_HINT = _event.is_in(["send", "deliver"]) & (pl.col("message") == "hint")


class Staleness(NamedTuple):
    """Of the delivered hints that named a mapping. With none, the other values are None."""

    hints: int
    mean_age: float | None
    max_age: float | None
    share_left: float | None


def holdings(
    batches: Iterable[pl.DataFrame], agents: int, times: Iterable[float]
) -> Iterator[NDArray[np.int64]]:
    """At each of the rising `times`, every agent's mapping, or NONE if it is inactive or faulty."""
    held = np.full(agents, NONE)
    is_faulty = np.zeros(agents, bool)

    def changes_in(batch: pl.DataFrame) -> pl.DataFrame:
        is_faulty[batch.filter(event="faulty")["agent"].to_numpy()] = True
        return batch.filter(_event.is_in(CHANGES)).select("time", "agent", held=_held)

    changes = map(changes_in, batches)
    waiting = next(changes, None)
    for time in times:
        while waiting is not None:
            due = waiting.filter(pl.col("time") <= time)
            latest = due.unique("agent", keep="last")
            held[latest["agent"].to_numpy()] = latest["held"].to_numpy()
            if len(waiting := waiting[len(due) :]):
                break
            waiting = next(changes, None)
        yield np.where(is_faulty, NONE, held)


def clusters(held: NDArray[np.int64], honest: int) -> pl.DataFrame:
    mappings, sizes = np.unique(held[held != NONE], return_counts=True)
    frame = pl.DataFrame({"mapping": mappings, "agents": sizes, "share": sizes / honest})
    return frame.sort("agents", descending=True, maintain_order=True)


def clusters_of_points(points: pl.Series, reach: NDArray[np.float64], honest: int) -> pl.DataFrame:
    held = points.explode().drop_nulls().to_numpy().reshape(-1, len(reach))
    rows = [
        (held[own].mean(axis=0).tolist(), len(own), len(own) / honest)
        for own in groups(held, reach)
    ]
    schema = pl.Schema({"point": pl.List(pl.Float64), "agents": pl.Int64(), "share": pl.Float64()})
    return pl.DataFrame(rows, schema, orient="row").sort("agents", descending=True)


def hints(events: pl.DataFrame, scenario: Scenario) -> pl.DataFrame:
    """`events` has the changes, and the hints sent and delivered."""
    timing = Timing.of(scenario)
    events = _in_ticks(events, timing)
    arrived = _with_sending(events.filter(IS_HINT, event="deliver"), events)
    states = events.filter(_event.is_in(CHANGES)).select("tick", peer="agent", held=_held)
    return _latest_before(arrived, "tick", states, ["peer"]).select(
        "time",
        "agent",
        "peer",
        "mapping",
        age=(_tick - pl.col("sent_at")) / timing.per_unit,
        left=pl.col("held").ne_missing(pl.col("mapping")),
    )


def staleness(hints: pl.DataFrame) -> Staleness:
    age = pl.col("age")
    summary = hints.select(pl.len(), age.mean(), age.max().alias("max"), pl.col("left").mean())
    return Staleness(*summary.row(0))


def recruitment_tree(
    events: pl.DataFrame, members: NDArray[np.int64], scenario: Scenario
) -> pl.DataFrame:
    """`events` has activations, recruitments, and any hints and failed tests, up to the time."""
    timing = Timing.of(scenario)
    events = _in_ticks(events, timing)
    stays = events.filter(event="activate").with_row_index("stay")
    recruits = _with_recruiter(events, stays, scenario, timing)
    stays = _with_parent(stays, recruits, events, scenario, timing)
    # Keep each member's present stay, and all that led to it.
    leaves = stays.filter(pl.col("agent").is_in(members.tolist())).unique("agent", keep="last")
    parents = stays["parent"].to_list()
    generation: dict[int, int] = {}
    for stay in leaves["stay"]:
        while stay is not None and stay not in generation:
            generation[stay], stay = 0, parents[stay]
    kept = sorted(generation)
    for stay in kept:  # a parent is always earlier
        if parents[stay] is not None:
            generation[stay] = generation[parents[stay]] + 1
    renumbered = {stay: row for row, stay in enumerate(kept)}
    return stays.filter(pl.col("stay").is_in(kept)).select(
        "time",
        "agent",
        "mapping",
        parent=pl.Series([renumbered.get(parents[stay]) for stay in kept], dtype=pl.Int64),
        generation=pl.Series([generation[stay] for stay in kept], dtype=pl.Int64),
        member=pl.col("stay").is_in(leaves["stay"].to_list()),
    )


def _with_recruiter(
    events: pl.DataFrame, stays: pl.DataFrame, scenario: Scenario, timing: Timing
) -> pl.DataFrame:
    """Each recruitment, with the stay during which the peer sent its hint."""
    latency = scenario.network.latency
    quickest = 1 if latency is None else int(delays(latency, timing.per_unit)[0])
    own = pl.col("latency").fill_null(0) if "latency" in events.columns else pl.lit(0.0)
    travel = quickest + (own * timing.per_unit).round().cast(pl.Int64)
    keys = ["tick", "agent", "peer"]
    arrived = _with_sending(events.filter(IS_HINT, event="deliver"), events)
    recruits = (
        events.filter(event="recruit")
        .join(arrived.select(*keys, "sent_at").unique(keys), on=keys, how="left")
        .with_columns(pl.col("sent_at").fill_null(_tick - travel))
    )
    # A near miss lands beside the recruiter's mapping.
    by = ["peer"] if scenario.protocol.near_miss else ["peer", "mapping"]
    theirs = stays.with_columns(peer="agent").select("tick", *by, parent="stay")
    return _latest_before(recruits, "sent_at", theirs, by)


def _with_parent(
    stays: pl.DataFrame,
    recruits: pl.DataFrame,
    events: pl.DataFrame,
    scenario: Scenario,
    timing: Timing,
) -> pl.DataFrame:
    """Each stay with its `parent`, if the agent came by its mapping through a recruitment.

    The last thing that happened to the agent before the stay decides. A recruitment passes on its
    recruiter's stay, and a test since then breaks the line. Under `on_timeout = "stay"` an agent
    may test one mapping again, so there the line goes on through its own earlier stay.
    """
    keeps_mapping = scenario.protocol.on_timeout == "stay"
    tested = stays if keeps_mapping else events.filter(_event.is_in(["activate", "test"]))
    sources = pl.concat(
        [
            tested.select(
                _tick + 1,
                "agent",
                parent="stay" if keeps_mapping else None,
                had="mapping",
                since="tick",
            ),
            recruits.select("tick", "agent", "parent", had="mapping", since="tick"),
        ],
        how="vertical_relaxed",
    )
    joined = _latest_before(stays.with_columns(after=_tick + 1), "after", sources, ["agent"])
    is_in_time = _tick - pl.col("since") <= _longest_test(scenario, timing)
    is_heir = (pl.col("had") == pl.col("mapping")) & (is_in_time | keeps_mapping)
    return joined.with_columns(parent=pl.when(is_heir).then("parent")).sort("stay")


def _longest_test(scenario: Scenario, timing: Timing) -> int:
    """The most ticks between taking a mapping and the outcome of its test."""
    protocol = scenario.protocol
    testing = int(delays(protocol.test_time, timing.per_unit)[-1]) if protocol.test_time else 0
    # A variant may still wait for other answers, and a comparative test asks a question.
    waits = bool(protocol.variant) + bool(getattr(scenario.problem, "cost", None))
    return testing + waits * (timing.tick(protocol.timeout) if protocol.timeout else ROUND_TRIP)


def _in_ticks(events: pl.DataFrame, timing: Timing) -> pl.DataFrame:
    return events.with_columns(tick=(pl.col("time") * timing.per_unit).round().cast(pl.Int64))


def _with_sending(arrived: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Each hint with the tick `sent_at`. It goes by the question, since older logs have no ids."""
    sent = events.filter(IS_HINT, event="send")
    sent = sent.select("tick", "question", agent="peer", peer="agent", sent_at="tick")
    return _latest_before(arrived, "tick", sent, ["agent", "peer", "question"])


def _latest_before(
    frame: pl.DataFrame, moment: str, others: pl.DataFrame, by: list[str]
) -> pl.DataFrame:
    """Join to each row the last of `others` from a tick before its `moment`."""
    return (
        frame.sort(moment, maintain_order=True)
        .join_asof(
            others.rename({"tick": "then"}).sort("then", maintain_order=True),
            left_on=moment,
            right_on="then",
            by=by,
            allow_exact_matches=False,
            check_sortedness=False,
        )
        .drop("then")
    )
