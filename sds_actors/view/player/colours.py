"""Which colour the player gives to each cluster, and to each faction of faulty agents."""

from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

import polars as pl

from sds_actors.agents.messages import NONE
from sds_actors.replaying.run_log import RunLog
from sds_actors.scenario.variant_settings import labels
from sds_actors.view.charts.style import COLOURS
from sds_actors.view.run_view import Run

# For the clusters that the report's charts give no colour. They show on white and on black.
SPARE_COLOURS = (
    *("#8B5CF6", "#8FA31E", "#A0603C", "#E6399B", "#17C3B2"),
    *("#F08A8A", "#5A63F0", "#5BCB4F", "#B99BF2", "#C2A878"),
)


class Loan(NamedTuple):
    """From `time` on, a cluster has this colour, until it is lent to another."""

    time: float
    colour: str
    cluster: int  # its place in the run's ranking


class Faction(NamedTuple):
    """The faulty agents that have one variant of the scenario's list."""

    name: str
    colour: str
    agents: list[int]


def loans(run: Run) -> list[Loan]:
    """Colours, so that no two clusters that lead at one sample look alike.

    The first of the ranking keep those of the report's charts. Any other borrows the spare colour
    whose holder has not led for longest, from the sample before it leads.
    """
    lent = [Loan(0.0, colour, cluster) for cluster, colour in enumerate(COLOURS)]
    lent = lent[: len(run.ranking)]
    if run.leaders is None:
        return lent
    place_of = {mapping: place for place, mapping in enumerate(run.ranking)}
    free = list(SPARE_COLOURS)
    held: dict[int, str] = {}  # by cluster, with the latest to lead last
    samples = run.result.trace.time
    for time, mapping in run.leaders.select("time", "mapping").iter_rows():
        if (cluster := place_of[mapping]) < len(COLOURS):
            continue
        if cluster in held:
            held[cluster] = held.pop(cluster)
        else:
            held[cluster] = free.pop(0) if free else held.pop(next(iter(held)))
            before = samples[max(samples.searchsorted(time) - 1, 0)]
            lent.append(Loan(float(before), held[cluster], cluster))
    return lent


def factions(run: Run, log: RunLog) -> Iterator[Faction]:
    """A faction that stands for a cluster of the charts has its colour, if that is still free.

    The others get spare colours, from the end that clusters borrow last.
    """
    roles = run.scenario.protocol.variant or ()
    cast, faulty = log.events("role"), log.events("faulty")["agent"]
    unused, spare = dict(zip(run.ranking, COLOURS, strict=False)), cycle(reversed(SPARE_COLOURS))
    for role, label in zip(roles, labels(roles), strict=True):
        members = cast.filter(pl.col("label") == label)["agent"]
        # The log tells who is faulty, but not by which variant, and a user's may not be at hand.
        if members.is_empty() or not members.is_in(faulty.implode()).all():
            continue
        cause = dict(role.settings).get("mapping", NONE)
        if cause == NONE:
            yield Faction(label, next(spare), members.to_list())
        else:
            colour = unused.pop(run.index_given(cause), None) or next(spare)
            yield Faction(f"{label}, for {run.name_given(cause)}", colour, members.to_list())
