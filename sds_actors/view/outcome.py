"""How a run came out, in the sentences that the terminal and the pages share.

Only a run that converged has a winner, and only a search that found one has a match. No sentence
here gives those names to anything else.
"""

from typing import TYPE_CHECKING

from sds_actors.halting import rule_of
from sds_actors.scenario.problem_settings import VideoProblem
from sds_actors.scenario.timing import Timing
from sds_actors.view.words import axis_names, counted, duration, number, percent, place, plain

if TYPE_CHECKING:
    from sds_actors.result import Cluster, Result

_REASONS = {
    "verified": "a match was checked in full and is exact",
    "better-unlikely": "the swarm has drawn so many mappings that a better match is unlikely",
    "unsure": "under these settings a better match could have been missed",
    "time-limit": "it reached halt.max_time",
    "interrupted": "it was stopped early",
    "stopped": "the program that ran it asked it to stop",
    "incomplete": "the log ends before the run did",
}


def filled(sentence: str, threshold: str, hold: str) -> str:
    """One of a rule's sentences. Even with a threshold of 0, one agent is no cluster."""
    size = "at least two agents" if threshold == "0%" else f"at least {threshold} of the swarm"
    return sentence.format(threshold=threshold, hold=hold, size=size)


def _of_its_rule(sentence: str, result: "Result") -> str:
    halt = result.scenario.halt
    return filled(sentence, percent(halt.threshold or 0), number(halt.hold))


def _convergence(result: "Result") -> str | None:
    """When the swarm converged, and on what level. None if it did not, or the log does not say."""
    if result.converged_at is None or result.reason != "converged":
        return None
    when = _of_its_rule(rule_of(result.scenario).began_when, result)
    sentence = f"Converged at time {number(result.converged_at)}, {when}."
    if result.level is None:
        return sentence
    return f"{sentence} It settled at {percent(result.level)} of the swarm."


def ending(result: "Result") -> list[str]:
    """When the swarm converged, if it did, and then when and why the run halted."""
    convergence, after = _convergence(result), result.scenario.halt.after
    if convergence and after:
        convergence += f" Convergence counts only from time {number(after)} on (halt.after)."
    return list(filter(None, [convergence, _halting(result)]))


def _halting(result: "Result") -> str:
    """When and why the run halted."""
    if has_failed(result):
        return f"The run failed after time {number(result.time)}."
    if _has_video_ended(result):
        frames = counted(len(result.track), "frame")
        return f"Halted at time {number(result.time)}: the video ended, after {frames}."
    sentence = f"Halted at time {number(result.time)} ({plain(result.reason)})"
    why = _why_it_halted(result)
    return f"{sentence}: {why}." if why else f"{sentence}."


def has_failed(result: "Result") -> bool:
    """Did the run raise an error? The result of its log then has that as its note."""
    return result.reason == "incomplete" and result.note is not None


def _has_video_ended(result: "Result") -> bool:
    """A video's end is its run's time limit, unless the scenario sets an earlier one."""
    video = result.scenario.problem
    if result.reason != "time-limit" or not (result.frames and isinstance(video, VideoProblem)):
        return False
    tick = Timing.of(result.scenario).tick
    return tick(result.time) >= tick(result.frames * video.frame_time)


def _why_it_halted(result: "Result") -> str | None:
    rule = rule_of(result.scenario)
    if result.reason == "converged":
        return _of_its_rule(rule.met, result)
    if result.reason == "time-limit" and result.frames:
        seen = f"{len(result.track):,} of the video's {counted(result.frames, 'frame')}"
        return f"it reached halt.max_time, having begun {seen}"
    if result.reason == "time-limit" and rule.can_converge:
        return "it reached halt.max_time without converging"
    if result.reason == "better-unlikely" and result.verdict == "unsure":
        return "the swarm has made the draws that verify.patience allows"
    return _REASONS.get(result.reason)


def winner_title(result: "Result") -> str:
    """What to call `result.winner`."""
    if result.scenario.verify:
        return {"match": "best match", None: "best so far"}.get(result.verdict, "best found")
    if result.reason == "converged":
        return "winner"
    return rule_of(result.scenario).leader_title(result)


def where(cluster: "Cluster", result: "Result") -> str:
    """The place of one of a result's clusters."""
    return place(cluster, axis_names(result.scenario))


def best_frame(result: "Result") -> "tuple[int, Cluster] | None":
    """The frame of a video in which the target matched best, and where."""
    seen = [(frame, cluster) for frame, cluster in enumerate(result.track) if cluster]
    return max(seen, key=lambda pair: pair[1].score, default=None)


def headline(result: "Result", *, is_missed: bool = False) -> str:
    """The answer, as the title of a page. `is_missed` says that a better one is known."""
    if has_failed(result):
        return f"The run failed after time {number(result.time)}"
    if result.reason == "incomplete":
        return f"The log ends at time {number(result.time)}, before the run did"
    winner, doubt = result.winner, ", which is not the best" if is_missed else ""
    if result.scenario.verify:
        return (
            f"A match at {where(winner, result)}{doubt}"
            if winner and doubt
            else _search_headline(result)
        )
    if result.reason == "converged":
        return (
            f"Converged on {where(winner, result)}{doubt}"
            if winner
            else "Converged, with no cluster"
        )
    if rule_of(result.scenario).can_converge:
        return f"Did not converge by time {number(result.time)}"
    if winner is None:
        return f"No cluster at time {number(result.time)}"
    return (
        f"At time {number(result.time)}, {percent(winner.share)} of the swarm holds "
        f"{where(winner, result)}{doubt}"
    )


def _search_headline(result: "Result") -> str:
    if result.verdict == "no-match":
        return "No match"
    if result.verdict == "match":
        if result.scenario.problem.kind == "video" and (best := best_frame(result)):
            kind = "Exact" if best[1].score == 1 else "Best"
            return f"{kind} match in frame {best[0]}, at {where(best[1], result)}"
        if result.best:
            kind = "Exact" if result.best.score == 1 else "Best"
            return f"{kind} match at {where(result.best, result)}"
    return "No match found, but one may have been missed"


def absence(result: "Result") -> str | None:
    """What a search that found no match can say. None for any other run."""
    if result.verdict in (None, "match"):  # a log that was cut off has no verdict
        return None
    is_video = result.scenario.problem.kind == "video"
    if result.verdict == "no-match":
        if is_video:
            return "No match: in no frame is the best better than chance."
        if result.best is None:
            return "No match: no mapping was good enough to gather a cluster."
        return "No match: the best is no better than chance in a space of this size."
    if result.reason in ("interrupted", "stopped"):
        repair = "Let it run to its end."
    elif result.reason != "time-limit":
        repair = "In Python, scan() scores every mapping."
    else:
        is_over = is_video and (_has_video_ended(result) or not result.frames)
        repair = f"Raise {'problem.frame_time' if is_over else 'halt.max_time'} to search longer."
    return f"Unsure: no match was found, but one may have been missed. {repair}"


def decisions(result: "Result") -> str | None:
    """What the agents decided by themselves, if they can."""
    made = result.decisions
    if made is None:
        return None
    if made.agreement is None:
        return "No agent has decided."
    right = "" if made.decided_rightly is None else f", {percent(made.decided_rightly)} rightly"
    first, median, last = (
        number(time or 0)
        for time in (made.first_decision, made.median_decision, made.last_decision)
    )
    return (
        f"Of the honest agents that are up, {percent(made.decided)} have decided{right}. "
        f"Their agreement is {percent(made.agreement)}. "
        f"The first decided at time {first}, the median at {median} and the latest at {last}."
    )


def faulty(result: "Result") -> str | None:
    if not result.faulty:
        return None
    honest = (result.scenario.agents or 0) - result.faulty
    return f"Faulty agents: {result.faulty:,}. Activation and shares are of the other {honest:,}."


def shares(result: "Result") -> str | None:
    """How many agents each share came to, since rounding matters in a small swarm."""
    sizes = [f"{plain(name)} {size:,}" for name, size in result.shares.items()]
    return f"Agents in each share: {', '.join(sizes)}." if sizes else None


def network_read(result: "Result") -> str | None:
    """What was read from the user's graph or trace, so that a misreading shows."""
    read = result.network
    if read is None:
        return None
    agents = f"{read.agents:,} agents"
    scale = getattr(result.scenario.network.topology, "time_scale", 1)
    if read.area is not None and read.span is not None:
        left, bottom, right, top = read.area
        return (
            f"Network read: {agents} and {read.fixes:,} fixes, in an area of "
            f"{duration(right - left)} by {duration(top - bottom)}. They span {number(read.span)} "
            f"of the file's time, or {number(read.span / scale)} units."
        )
    links = f"{read.links:,} {'one-way links' if read.directed else 'links'}"
    if read.span is None:
        own = f", with their own {' and '.join(read.attributes)}" if read.attributes else ""
        return f"Network read: {agents} and {links}{own}."
    units = read.span / scale
    return (
        f"Network read: {agents}, {links} and {read.contacts:,} contacts. They span "
        f"{number(read.span)} of the file's time, or {number(units)} units."
    )


def connectivity(result: "Result") -> str | None:
    """How well connected the agents were, unless everyone could talk to everyone."""
    if result.scenario.network.topology.kind == "complete" or not (had := result.connectivity):
        return None
    words = (
        f"Connectivity: {duration(had.peers)} peers on average, "
        f"alone {percent(had.alone)} of the time."
    )
    if had.absent is not None and had.absent < 1:
        words += (
            f" Agents were absent for {percent(had.absent)} of the time, and had "
            f"{duration(had.peers / (1 - had.absent))} peers while present."
        )
    if had.contact is not None:
        gaps = "" if had.gap is None else f", and a pair's gaps {duration(had.gap)}"
        words += f" Contacts last {duration(had.contact)} units on average{gaps}."
    return words
