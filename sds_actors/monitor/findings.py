"""What a run found, as the records that end its log and make up its result."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from sds_actors.assembly import Setup
from sds_actors.log.schema import Record

MATCHES = 10  # besides ties with the best
TIES = 100


class Scored(NamedTuple):
    mapping: int
    size: int  # of its cluster; 0 if it was reached by climbing
    score: float


class Findings:
    """The clusters at the halt, and what observers add to them."""

    def __init__(self, clusters: Iterable[tuple[int, int]], setup: Setup, may_score: bool) -> None:
        self.setup = setup
        unscored = (Scored(mapping, size, math.nan) for mapping, size in clusters)
        self.clusters = score_all(clusters, setup) if may_score else list(unscored)
        self.track: list[Record] = []  # already in the log
        self.facts: Record = {}  # further fields of the halt record
        self.matches = best_matches(self.clusters, setup) if may_score else []

    def rank(self, others: Iterable[Scored]) -> None:
        """Choose the matches from the clusters and `others`."""
        self.matches = best_matches([*others, *self.clusters], self.setup)

    @property
    def best(self) -> Scored | None:
        return self.matches[0] if self.matches else None

    def records(self, time: float) -> list[Record]:
        return [
            *(placed("cluster", time, scored, self.setup) for scored in self.clusters),
            *(placed("match", time, scored, self.setup) for scored in self.matches),
        ]


def placed(event: str, time: float, scored: Scored, setup: Setup) -> Record:
    return {
        "event": event,
        "time": time,
        "mapping": scored.mapping,
        "share": scored.size / setup.population.honest,
        **({} if math.isnan(scored.score) else {"score": scored.score}),
        **setup.problem.describe(scored.mapping),
    }


def score_all(clusters: Iterable[tuple[int, int]], setup: Setup) -> list[Scored]:
    return [Scored(mapping, size, setup.problem.score(mapping)) for mapping, size in clusters]


def best_matches(candidates: Iterable[Scored], setup: Setup) -> list[Scored]:
    """Best first: the ties for the top score, then the best of the rest, each place once."""
    latest = {scored.mapping: scored for scored in candidates}.values()
    ranked = sorted(latest, key=lambda scored: (-scored.score, -scored.size, scored.mapping))
    matches = [scored for scored in ranked[:TIES] if scored.score == ranked[0].score]
    room = len(matches) + MATCHES
    for scored in ranked[len(matches) :]:
        if len(matches) == room:
            break
        if not any(setup.problem.overlap(scored.mapping, kept.mapping) for kept in matches):
            matches.append(scored)
    return matches
