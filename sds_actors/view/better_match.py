"""Whether a run's answer is the best there is and, if it is not, what became of the best."""

import shlex
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sds_actors import truth
from sds_actors.core.clusters import cluster_size
from sds_actors.errors import InputError
from sds_actors.result import Cluster, Result
from sds_actors.scenario.problem_settings import VideoProblem
from sds_actors.view.outcome import where, winner_title
from sds_actors.view.words import number, percent, plain, score

if TYPE_CHECKING:
    from sds_actors.replaying.header import Header


class Audit(NamedTuple):
    """What is known of the best match, in the sentences that the terminal and the page share."""

    is_missed: bool  # is there a better match than the run's answer, or has it none?
    sentences: list[str]


def audit(result: Result, log: str | None = None, header: "Header | None" = None) -> Audit:
    """`log` is the name of the run's log, if it has one. A result that was read has a `header`."""
    if check := _scanned(result, header):
        sentences = [_verdict(result, check)]
        best = None if check.is_best else check.best
        mappings = check.mappings
    elif best := _better_cluster(result):
        assert result.winner
        sentences = [
            f"The {winner_title(result)}, {where(result.winner, result)}, is not the best: "
            f"another cluster is on {where(best, result)}, score {score(best.score)}."
        ]
        mappings = np.array([best.index])
    else:
        return Audit(False, [])
    if best and not result.scenario.verify:  # a search lets go of each cluster on purpose
        if not best.point:  # in a box a cluster's number says nothing of where it has been
            sentences.append(_fate(result, mappings))
        sentences.append(_how_to_explain(result, log, header))
    return Audit(best is not None, sentences)


def _scanned(result: Result, header: "Header | None") -> truth.Check | None:
    """The verdict of a scan, if that is cheap, possible and to the point."""
    kind = result.scenario.problem.kind
    if result.reason == "incomplete" or (header and kind == "custom"):  # whose code is not at hand
        return None
    if result.scenario.verify and (kind == "video" or result.verdict != "match"):
        return None
    with suppress(InputError):  # the inputs may be gone, or have been arrays
        if header:
            header.check_inputs("problem")
        return truth.check(result)
    return None


def _better_cluster(result: Result) -> Cluster | None:
    """Without a scan, only the clusters at the halt have scores to compare."""
    best, winner = result.best, result.winner
    return best if best and winner and not best.point and best.score > winner.score else None


def _verdict(result: Result, check: truth.Check) -> str:
    """What a scan of the whole space says of the winner, or of the leader if there is none."""
    if check.best is None:
        return "There is nothing to find: no mapping scores above the rest."
    best = f"{where(check.best, result)}, score {score(check.best.score)}"
    is_scanned = not check.best.point  # in a box, the problem names its best point
    if result.winner is None:
        if is_scanned:
            return f"A scan of the whole space finds {best}."
        return f"The best point, problem.best, is {best}."
    subject = f"The {winner_title(result)}"
    if not is_scanned:
        verdict = "within" if check.is_best else "not within"
        return f"{subject} is {verdict} problem.tolerance of problem.best: {best}."
    subject = f"{subject}, {where(result.winner, result)},"
    if check.is_best:
        return f"{subject} is the best: a scan of the whole space finds no higher score."
    return f"{subject} is not the best: a scan of the whole space finds {best}."


def _fate(result: Result, best: NDArray[np.int64]) -> str:
    """Whether the swarm ever held one of the `best` mappings while they were the best."""
    agents = (result.scenario.agents or 0) - result.faulty
    least = cluster_size(result.scenario.halt.min_cluster, agents) / agents
    samples, mappings, shares = result.trace.clusters()
    times, since = result.trace.time[samples], _last_change(result)
    is_held = np.isin(mappings, best) & (shares >= least)
    if since:  # the sample at that very time comes before the change
        is_held &= times > since
    times, shares = times[is_held], shares[is_held]
    if not len(times):
        after = f" after the space last changed, at time {number(since)}" if since else ""
        return f"The best was never among the leading clusters{after}."
    peak = f"{percent(shares.max())} of the swarm at time {number(times[shares.argmax()])}"
    if times[-1] < result.time:
        return (
            f"The swarm held the best and lost it: its cluster had {peak}, "
            f"and was last seen at time {number(times[-1])}."
        )
    left = shares[times == times[-1]].max()
    before = "" if left == shares.max() else f", down from {peak}"
    return f"The best still has {percent(left)} of the swarm{before}."


def _last_change(result: Result) -> float:
    """When the search space became what it was at the halt."""
    problem, changes = result.scenario.problem, truth.frame_at_halt(result)
    if isinstance(problem, VideoProblem):
        return changes * problem.frame_time
    times = sorted(change.time for change in getattr(problem, "changes", ()))
    return max(times[:changes], default=0.0)


def _how_to_explain(result: Result, log: str | None, header: "Header | None") -> str:
    start = "To see when that was decided,"
    can_rerun = header.rerunnable if header else result.scenario.problem.kind != "custom"
    if not can_rerun:
        return f"{start} call explain(scenario) in Python."
    if log is None:
        return f"{start} keep the run's log, and run: sds-actors explain LOG"
    return f"{start} run: sds-actors explain {plain(shlex.quote(log))}"
