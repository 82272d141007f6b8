"""What a run found, as the records that end its log and make up its result."""

from collections.abc import Iterable

from sds_actors.assembly import Setup
from sds_actors.events.schema import Record
from sds_actors.monitor.verification import Scored

MATCHES = 10  # besides ties with the best
TIES = 100


def placed(event: str, time: float, scored: Scored, setup: Setup) -> Record:
    return {
        "event": event,
        "time": time,
        "mapping": scored.mapping,
        "share": scored.size / setup.agents,
        "score": scored.score,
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
