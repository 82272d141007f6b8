"""A log as the player reads it: the agents' events in columns, as many as fit in a page."""

import base64
import zlib
from typing import NamedTuple

import numpy as np
import orjson
import polars as pl
from scipy.spatial import KDTree

from sds_actors.agents.messages import NONE
from sds_actors.log.schema import EVENTS
from sds_actors.replaying.run_log import RunLog
from sds_actors.scenario.timing import Timing
from sds_actors.view.charts.style import thinned, time_unit
from sds_actors.view.player.colours import factions, loans
from sds_actors.view.player.marks import marks_of
from sds_actors.view.player.positions import Ints
from sds_actors.view.player.stage import stage_of
from sds_actors.view.run_view import Run
from sds_actors.view.words import number, plain, point, shortened

AGENTS = 5000
CHANGES, MESSAGES = 350_000, 200_000  # events at each level
LINK_CHANGES = 300_000
BYTES = 3_000_000  # compressed; the page spells three bytes with four
_FEWEST = 12  # agents: rather than show fewer, the story ends early
_LONGEST_NAME = 80

_SPLITS = ["partition", "heal"]

_event, _rank, _time = map(pl.col, ("event", "rank", "time"))


class Excerpt(NamedTuple):
    """Every event of some agents, up to a time."""

    agents: Ints  # in random order
    end: float
    events: pl.DataFrame


def packed(run: Run) -> str | None:
    """The story as compressed JSON in base 64, if the log has the agents' events."""
    if (log := run.log) is None or not log.has("changes"):
        return None
    drawn = np.random.default_rng(0).permutation(run.scenario.agents or 0)[:AGENTS]
    room = 1.0  # the share of each limit that is used
    while True:
        changes = _excerpt(log, "changes", drawn, run.result.time, int(CHANGES * room))
        messages = _excerpt(log, "messages", changes.agents, changes.end, int(MESSAGES * room))
        story = _story(run, log, changes, messages, int(LINK_CHANGES * room))
        data = zlib.compress(orjson.dumps(story, option=orjson.OPT_SERIALIZE_NUMPY), 4)
        if len(data) <= BYTES or room < 0.01:
            return base64.b64encode(data).decode()
        room *= 0.85 * BYTES / len(data)


def _excerpt(log: RunLog, level: str, agents: Ints, end: float, room: int) -> Excerpt:
    """As many of the first `agents` as fit in `room` with all their events of this level."""
    levels = {name: event.level for name, event in EVENTS.items() if event.level != "samples"}
    levels |= dict.fromkeys([*_SPLITS, *(log.header.extras.keys() - EVENTS.keys())], "changes")
    wanted = _event.is_in([name for name, own in levels.items() if own == level])
    # An event's rank is that of its first party among `agents`. It is kept while that agent is.
    ranks = [
        pl.col(party).replace_strict(agents, np.arange(len(agents)), default=None)
        for party in (["agent", "peer"] if level == "messages" else ["agent"])
    ]
    rank = pl.min_horizontal(*ranks, pl.when(_event.is_in(_SPLITS)).then(0))
    count, rows, kept = len(agents), 0, pl.DataFrame()
    for batch in log.batches(*levels) if log.has(level) else ():
        ranked = batch.with_row_index("row", rows).filter(wanted).with_columns(rank=rank)
        kept = pl.concat([kept, ranked.filter(_rank < count, _time <= end)], how="diagonal")
        rows += len(batch)
        if len(kept) > room:
            count = min(count, max(kept["rank"].sort()[room], _FEWEST))
            kept = kept.filter(_rank < count)
        if len(kept) > room:
            end = kept.select(_time.filter(_time < kept["time"][room]).max()).item() or 0.0
            kept = kept.filter(_time <= end)
    return Excerpt(agents[:count], end, kept)


def _story(
    run: Run, log: RunLog, changes: Excerpt, messages: Excerpt, link_room: int
) -> dict[str, object]:
    """What `story.js` reads. Agents, mappings and words go by their places in its lists."""
    timing, trace = Timing.of(run.scenario), run.result.trace
    events = pl.concat([changes.events, messages.events], how="diagonal").sort("row")
    shown = np.sort(changes.agents)
    agents = pl.concat([pl.Series(shown), events["agent"], events["peer"]]).drop_nulls()
    agents = agents.unique(maintain_order=True)  # the shown agents, then their peers
    mappings = events["mapping"].drop_nulls().unique().sort()
    if run.bounds is None:
        names, clusters = [_text(run.name(mapping)) for mapping in mappings], mappings
    else:
        names, clusters = _points(run, log, events, mappings)
    ticks = (events["time"].to_numpy() * timing.per_unit).round().astype(np.int64)
    texts = events.select("event", "message", detail=_detail(events), reason="reason")
    words = pl.concat(texts.get_columns()).drop_nulls().unique().sort()
    in_use = events.select("agent", "peer").drop_nulls().to_numpy()
    stage = stage_of(log, shown, timing.tick(changes.end), in_use, link_room)
    marks = marks_of(run, shown, changes.end)
    return {
        "stage": stage,
        "marks": marks,
        "notes": _omissions(run, changes, messages) + stage["notes"] + marks["notes"],
        "end": changes.end,
        "messagesUntil": messages.end if log.has("messages") else -1,
        "perUnit": timing.per_unit,
        "unit": time_unit(run.lockstep),
        "lockstep": run.lockstep,
        "curve": thinned(trace.time, trace.activation),
        "swarm": run.scenario.agents,
        "shown": len(shown),
        "followed": np.isin(shown, messages.agents),
        "agents": [_text(run.labels.get(agent, agent)) for agent in agents],
        "mappings": names,
        "clusters": [_text(run.name(mapping)) for mapping in run.ranking],
        "clusterOf": _places(clusters, pl.Series(run.ranking, dtype=pl.Int64)),
        "loans": [loan._asdict() for loan in loans(run)],
        "factions": [
            {"name": _text(name), "colour": colour, "agents": np.flatnonzero(np.isin(shown, ids))}
            for name, colour, ids in factions(run, log)
        ],
        "words": list(map(_text, words)),
        "columns": {
            "gap": np.diff(ticks, prepend=0),
            "agent": _places(events["agent"], agents),
            "peer": _places(events["peer"], agents),
            "mapping": _places(events["mapping"], mappings),
            "question": events["question"].fill_null(0).to_numpy(),
            "sentAbove": _rows_since_sending(events),
            **{column.name: _places(column, words) for column in texts},
        },
    }


def _omissions(run: Run, changes: Excerpt, messages: Excerpt) -> list[str]:
    """What the story leaves out of the log."""
    agents, shown, followed = run.scenario.agents or 0, len(changes.agents), len(messages.agents)
    notes = []
    if shown < agents:
        notes.append(f"The player shows a random sample of {shown:,} of {agents:,} agents.")
    if changes.end < run.result.time:
        notes.append(f"The player ends at time {number(changes.end)}, since no more events fit.")
    if followed < shown:
        notes.append(f"Messages and tests are those of a random sample of {followed:,} agents.")
    if messages.end < changes.end:
        notes.append(f"Messages and tests end at time {number(messages.end)}, since no more fit.")
    if run.bounds is not None:
        notes.append(
            "A point has the colour of the nearest cluster that was ever within its reach."
        )
    return notes


def _rows_since_sending(events: pl.DataFrame) -> Ints:
    """For each delivery or drop, how many rows above it the message was sent. Else 0."""
    is_send, row = _event == "send", pl.int_range(pl.len())
    keyed = events.with_columns(
        sender=pl.when(is_send).then("agent").otherwise("peer"),
        receiver=pl.when(is_send).then("peer").otherwise("agent"),
    )
    # Formats 1 and 2 have no ids. There, messages that are alike are taken to arrive in turn.
    alike = ["id", "sender", "receiver", "message", "question"]
    keyed = keyed.with_columns(row=row, turn=row.over(*alike, is_send))
    since = pl.col("row") - pl.col("row").min().over(*alike, "turn")
    is_message = pl.col("message").is_not_null()
    return keyed.select(pl.when(is_message).then(since).otherwise(0)).to_series().to_numpy()


def _detail(events: pl.DataFrame) -> pl.Expr:
    """Whatever else an event says, as text."""
    own = (name for name in events.columns if name.startswith(("content", "value")))
    said = (
        pl.format("{} {}", pl.lit(name.removeprefix("content_")), pl.col(name).cast(pl.String))
        for name in own
    )
    said = (each.str.strip_suffix(".0") for each in said)
    parts = pl.col("label", "group", "passed").cast(pl.String)
    return pl.concat_str(parts, *said, separator=", ", ignore_nulls=True)


def _points(
    run: Run, log: RunLog, events: pl.DataFrame, keys: pl.Series
) -> tuple[list[str], pl.Series]:
    """In a box, the name and cluster of each point. The log has those that were held or copied."""
    known = events.select("mapping", "point").drop_nulls().unique("mapping", maintain_order=True)
    held_at = known.select("mapping", "point").iter_rows()
    names = {mapping: point(values, run.axes) for mapping, values in held_at}
    leaders, clusters = log.events("leader"), {}
    if len(known) and len(leaders):
        reach = np.ptp(np.asarray(run.bounds), axis=1) * (run.scenario.halt.radius or 1)
        centres, held = (np.array(each["point"].to_list()) / reach for each in (leaders, known))
        _, nearest = KDTree(centres).query(held, p=np.inf, distance_upper_bound=1)
        numbers = np.append(leaders["mapping"], NONE)[nearest]
        clusters = dict(zip(known["mapping"], numbers.tolist(), strict=True))
    return (
        [names.get(key, "a point") for key in keys],
        pl.Series([clusters.get(key) for key in keys], dtype=pl.Int64),
    )


def _places(values: pl.Series, known: pl.Series) -> Ints:
    """Each value's place among the known ones, or NONE."""
    places = pl.int_range(len(known), eager=True)
    return values.replace_strict(known, places, default=NONE, return_dtype=pl.Int64).to_numpy()


def _text(value: object) -> str:
    return shortened(plain(value), _LONGEST_NAME)
