"""A result in words, for every kind of display."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sds_actors.result import Cluster, Result
    from sds_actors.truth import Check


def plain(text: object) -> str:
    """Users' text with its control characters spelt out, so that no display acts on them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def number(value: float) -> str:
    return f"{value:,.6f}".rstrip("0").rstrip(".")


def duration(time: float) -> str:
    """A predicted time, to no more figures than it deserves."""
    return number(float(f"{time:.3g}"))


def lifespan(time: float) -> str:
    if math.isinf(time):
        return "outlasts any run"
    return f"lasts {duration(time)} units of time on average"


def outcome(result: "Result") -> str:
    """Why the run halted, in one sentence."""
    halt = result.scenario.halt
    level, hold = f"{halt.threshold or 0:.1%}".replace(".0%", "%"), number(halt.hold)
    held = f"one mapping held at least {level} of the swarm for {hold} units of time"
    why = {
        "converged": {
            "activation": f"activation stayed at or above {level} for {hold} units of time",
            "stable": f"{held}, within a steady band",
            "summit": f"the largest cluster has not improved for {hold} units of time",
            "decided": f"the share of agents that have decided reached {level}",
        }.get(halt.rule or "", held),
        "verified": "a match was checked in full and is exact",
        "better-unlikely": "the swarm has drawn so many mappings that a better match is unlikely",
        "unsure": "under these settings a better match could have been missed",
        "time-limit": "it reached halt.max_time" + " without converging" * (halt.rule != "time"),
        "interrupted": "it was stopped early",
        "stopped": "the callback asked it to",
        "incomplete": "the log ends before the run did",
    }.get(result.reason)
    if (result.reason, result.verdict) == ("better-unlikely", "unsure"):
        why = "the swarm has made the draws that verify.patience allows"
    sentence = f"Halted at time {number(result.time)} ({plain(result.reason)})"
    return f"{sentence}: {why}." if why else f"{sentence}."


def choice(result: "Result") -> str:
    """What the winner is called. A run that did not converge has only a leader."""
    if result.scenario.verify:
        return "best match"
    if result.reason == "converged":
        return "winner"
    is_by_vote = (
        result.scenario.halt.rule == "decided" and result.decisions and result.decisions.decided
    )
    return "commonest decision at the halt" if is_by_vote else "largest cluster at the halt"


def decisions(result: "Result") -> str | None:
    """What the agents decided by themselves, if they can."""
    if (made := result.decisions) is None:
        return None
    if made.agreement is None:
        return "No agent has decided."
    right = "" if made.decided_rightly is None else f", {_share(made.decided_rightly)} rightly"
    first, median, last = (number(time or 0) for time in made[-3:])
    return (
        f"Of the honest agents that are up, {_share(made.decided)} have decided{right}. "
        f"Their agreement is {_share(made.agreement)}. "
        f"The first decided at time {first}, the median at {median} and the latest at {last}."
    )


def faulty(result: "Result") -> str | None:
    if not result.faulty:
        return None
    honest = (result.scenario.agents or 0) - result.faulty
    return f"Faulty agents: {result.faulty:,}. Activation and shares are of the other {honest:,}."


def _share(value: float) -> str:
    """Only all may show as 100%."""
    return f"{min(value, 0.999) if value < 1 else value:.1%}".replace(".0%", "%")


def checked(result: "Result", check: "Check") -> str:
    """What a scan of the whole space says of the winner."""
    if check.best is None:
        return "There is nothing to find: no mapping scores above the background."
    scan = "scan of the whole space finds"
    found = f"{place(check.best)}, score {score(check.best.score)}"
    if check.best.point:  # nothing was scanned: the problem names its best point
        verdict = "within" if check.is_right else "not within"
        return f"The swarm's answer is {verdict} problem.tolerance of problem.best: {found}."
    if result.winner is None:
        return f"A {scan} {found}."
    subject = f"The swarm's answer, {place(result.winner)},"
    if check.is_right:
        return f"{subject} is the best: a {scan} no higher score."
    return f"{subject} is not the best: a {scan} {found}."


def absence(result: "Result") -> str | None:
    """What a search that found no match may say, in one sentence."""
    if not result.scenario.verify or result.verdict == "match":
        return None
    is_video = result.scenario.problem.kind == "video"
    if result.verdict == "no-match":
        if is_video:
            return "No match: in no frame is the best better than chance."
        if result.best is None:
            return "No match: no mapping was good enough to gather a cluster."
        return "No match: the best is no better than chance in a space of this size."
    if result.verdict is None and result.best:  # a cut log does not judge what it found
        return None
    if result.reason != "time-limit":
        repair = "In Python, scan() scores every mapping."
    else:
        repair = f"Raise {'problem.frame_time' if is_video else 'halt.max_time'} to search longer."
    return (
        f"Unsure: nothing found is better than chance, but a match may have been missed. {repair}"
    )


def network_read(result: "Result") -> str | None:
    """What was read from the user's graph or trace, so that a misreading shows."""
    if (read := result.network) is None:
        return None
    agents, links = f"{read.agents:,} agents", f"{read.links:,} {'one-way ' * read.directed}links"
    if read.span is None:
        own = f", with their own {' and '.join(read.attributes)}" if read.attributes else ""
        return f"Network read: {agents} and {links}{own}."
    units = read.span / getattr(result.scenario.network.topology, "time_scale", 1)
    return (
        f"Network read: {agents}, {links} and {read.contacts:,} contacts. They span "
        f"{number(read.span)} of the file's time, or {number(units)} units."
    )


def connectivity(result: "Result") -> str | None:
    if result.scenario.network.topology.kind == "complete" or not (had := result.connectivity):
        return None
    words = (
        f"Connectivity: {duration(had.peers)} peers on average, alone {had.alone:.1%} of the time."
    )
    if had.contact is not None:
        gaps = "" if had.gap is None else f", and a pair's gaps {duration(had.gap)}"
        words += f" Contacts last {duration(had.contact)} units on average{gaps}."
    return words


def point(values: Sequence[float]) -> str:
    shown = [f"{value:.5g}" for value in values[:8]] + ["…"] * (len(values) > 8)
    return f"({', '.join(shown)})"


def is_named(cluster: "Cluster") -> bool:
    """Is `found` a hypothesis's name, and not a stretch of text?"""
    return bool(cluster.found) and cluster.line is None and cluster.record is None


def place(cluster: "Cluster") -> str:
    if cluster.point:
        return point(cluster.point)
    if is_named(cluster):
        return plain(cluster.found)
    if isinstance(cluster.mapping, tuple):
        page = f"page {cluster.page}, " if cluster.page else ""
        return "{}row {}, column {}".format(page, *cluster.mapping)
    if cluster.line is not None:
        return f"character {cluster.mapping} (line {cluster.line}, column {cluster.column})"
    if cluster.record is not None:
        strand = {"+": ", plus strand", "-": ", minus strand"}.get(cluster.strand or "", "")
        return f"base {cluster.mapping} of {plain(cluster.record) or 'an unnamed record'}{strand}"
    return f"mapping {cluster.mapping}"


def score(value: float) -> str:
    """Only an exact match may show as 1."""
    if math.isnan(value):
        return "unknown"
    return f"{min(value, 0.9999) if value < 1 else value:.4f}"
