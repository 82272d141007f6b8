"""A result as plain lines for the terminal."""

from collections.abc import Iterator

from sds_actors.result import Cluster, Result
from sds_actors.truth import Check
from sds_actors.view.words import (
    absence,
    checked,
    choice,
    connectivity,
    decisions,
    faulty,
    is_named,
    network_read,
    number,
    outcome,
    place,
    plain,
    score,
)

_ROWS = 12


def summary(result: Result, check: Check | None = None) -> str:
    return "\n".join(_lines(result, check))


def _lines(result: Result, check: Check | None) -> Iterator[str]:
    yield outcome(result)
    if result.note:
        yield plain(result.note)
    yield ""
    yield from _track(result) if result.track else ()
    yield from _matches(result) if result.scenario.verify else _clusters(result)
    if (winner := result.winner) and not result.scenario.verify:
        yield f"{choice(result).capitalize()}: {place(winner)}, score {score(winner.score)}."
    if check:
        yield checked(result, check)
    yield from filter(None, (decisions(result), faulty(result)))
    yield ""
    messages = result.messages
    reasons = ", ".join(f"{count:,} {plain(reason)}" for reason, count in result.drops.items())
    yield f"Activation {result.activation:.3f} after {result.cycles:,} cycles."
    yield (
        f"Messages: {messages.sent:,} sent, {messages.delivered:,} delivered, "
        f"{messages.dropped:,} dropped{f' ({reasons})' if reasons else ''}, "
        f"{messages.in_flight:,} in flight."
    )
    yield from filter(None, (network_read(result), connectivity(result)))
    facts = {
        "engine": result.engine,
        "agents": f"{result.scenario.agents:,}",
        "seed": result.seed,
        "fingerprint": result.fingerprint,
    }
    yield (
        "Run: "
        + ", ".join(f"{name} {plain(value)}" for name, value in facts.items() if value is not None)
        + "."
    )


def _shown(cluster: Cluster) -> Iterator[str]:
    if cluster.found and not is_named(cluster):
        before, found, after = (
            plain(part.replace("\n", " "))
            for part in (cluster.before, cluster.found, cluster.after)
        )
        yield f"    {before}[{found}]{after}"


def _some(entries: list[list[str]]) -> Iterator[str]:
    for entry in entries[:_ROWS]:
        yield from entry
    if len(entries) > _ROWS:
        yield f"  ... and {len(entries) - _ROWS:,} more; --json lists them."


def _clusters(result: Result) -> Iterator[str]:
    yield "Clusters, largest first:" if result.clusters else "No cluster is large enough to report."
    yield from _some(
        [
            [
                f"  {place(each)}: {each.share:.1%} of the swarm, score {score(each.score)}",
                *_shown(each),
            ]
            for each in result.clusters
        ]
    )


def _matches(result: Result) -> Iterator[str]:
    if sentence := absence(result):
        yield sentence
    if result.scenario.problem.kind == "video":
        if result.significant and any(result.track):
            seen = ((frame, each) for frame, each in enumerate(result.track) if each)
            frame, top = max(seen, key=lambda pair: pair[1].score)
            yield f"Best match: frame {frame}, {place(top)}, score {score(top.score)}"
        return
    if result.best is None:
        return
    best, *others = result.matches
    title = "Best found" if result.significant is False else "Best match"
    yield f"{title}: {place(best)}, score {score(best.score)}"
    yield from _shown(best)
    for title, is_tie in (("Ties:", True), ("Other matches:", False)):
        group = [each for each in others if (each.score == best.score) == is_tie]
        if group:
            yield title
            yield from _some(
                [[f"  {place(each)}, score {score(each.score)}", *_shown(each)] for each in group]
            )
    if result.scorings:
        yield f"Mappings scored in full: {number(result.scorings)}."


def _track(result: Result) -> Iterator[str]:
    yield "Track, the best cluster of each frame:"
    yield from _some(
        [
            [
                f"  frame {frame}: "
                + (f"{place(best)}, score {score(best.score)}" if best else "none")
            ]
            for frame, best in enumerate(result.track)
        ]
    )
