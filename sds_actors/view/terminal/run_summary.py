"""A result as plain lines for the terminal."""

from collections.abc import Iterator, Sequence

from sds_actors.result import Cluster, Result
from sds_actors.view import outcome
from sds_actors.view.outcome import where
from sds_actors.view.words import capitalised, is_named, number, percent, plain, score

_MOST_ENTRIES = 12  # of a list of clusters, matches or frames


def summary(result: Result, audit: Sequence[str] = ()) -> str:
    """What `run`, `search` and `replay` print. `audit` says whether the answer is the best."""
    paragraphs = (_ending(result), _findings(result, audit), _totals(result))
    return "\n\n".join("\n".join(filter(None, lines)) for lines in paragraphs)


def _ending(result: Result) -> Iterator[str | None]:
    yield from outcome.ending(result)
    yield result.note and plain(result.note)


def _findings(result: Result, audit: Sequence[str]) -> Iterator[str | None]:
    if result.scenario.verify:
        yield outcome.absence(result)
        yield from _matches(result)
    else:
        yield from _clusters(result)
    yield from audit
    if result.track:
        yield from _track(result)
    yield outcome.decisions(result)
    yield outcome.shares(result)
    yield outcome.faulty(result)


def _totals(result: Result) -> Iterator[str | None]:
    yield f"Activation {percent(result.activation)} after {result.cycles:,} cycles."
    messages = result.messages
    dropped = f"{messages.dropped:,} dropped"
    if reasons := [f"{count:,} {plain(reason)}" for reason, count in result.drops.items()]:
        dropped += f" ({', '.join(reasons)})"
    yield (
        f"Messages: {messages.sent:,} sent, {messages.delivered:,} delivered, {dropped}, "
        f"{messages.in_flight:,} in flight."
    )
    yield outcome.network_read(result)
    yield outcome.connectivity(result)
    facts = {
        "engine": result.engine,
        "agents": f"{result.scenario.agents:,}",
        "seed": result.seed,
        "fingerprint": result.fingerprint,
    }
    known = [f"{name} {plain(value)}" for name, value in facts.items() if value is not None]
    yield f"Run: {', '.join(known)}."


def _clusters(result: Result) -> Iterator[str]:
    yield "Clusters, largest first:" if result.clusters else "No cluster is large enough to report."
    yield from _first(
        [
            f"  {where(each, result)}: {percent(each.share)} of the swarm, "
            f"score {score(each.score)}{_excerpt(each)}"
            for each in result.clusters
        ]
    )
    if result.winner:
        yield f"{capitalised(outcome.winner_title(result))}: {_scored(result.winner, result)}."


def _matches(result: Result) -> Iterator[str]:
    title = capitalised(outcome.winner_title(result))
    if result.scenario.problem.kind == "video" and (found := outcome.best_frame(result)):
        frame, cluster = found
        yield f"{title}: frame {frame}, {_scored(cluster, result)}"
        return
    if not result.matches:
        return
    best, *others = result.matches
    yield f"{title}: {_scored(best, result)}{_excerpt(best)}"
    ties = [each for each in others if each.score == best.score]
    lesser = [each for each in others if each.score != best.score]
    for heading, group in (("Ties:", ties), ("Runners-up, which may be chance:", lesser)):
        if group:
            yield heading
            yield from _first([f"  {_scored(each, result)}{_excerpt(each)}" for each in group])
    if result.scorings:
        yield f"Mappings scored in full: {number(result.scorings)}."


def _track(result: Result) -> Iterator[str]:
    yield "Track, the best cluster of each frame:"
    yield from _first(
        [
            f"  frame {frame}: {_scored(best, result) if best else 'none'}"
            for frame, best in enumerate(result.track)
        ]
    )


def _scored(cluster: Cluster, result: Result) -> str:
    return f"{where(cluster, result)}, score {score(cluster.score)}"


def _excerpt(cluster: Cluster) -> str:
    """A further line with the text at a cluster's place, if the problem is a text."""
    if not cluster.found or is_named(cluster):
        return ""
    before, found, after = (
        plain(part.replace("\n", " ")) for part in (cluster.before, cluster.found, cluster.after)
    )
    return f"\n    {before}[{found}]{after}"


def _first(entries: Sequence[str]) -> Iterator[str]:
    yield from entries[:_MOST_ENTRIES]
    if len(entries) > _MOST_ENTRIES:
        yield f"  ... and {len(entries) - _MOST_ENTRIES:,} more; --json lists them."
