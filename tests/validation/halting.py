"""The rule `equilibrium` on swarms whose right verdict is known, and beside much longer runs."""

from collections import Counter
from typing import NamedTuple

import networkx as nx
import numpy as np

from sds_actors import Scenario, simulate
from tests.validation.figures import marked, repeated

RUNS = 40
TIMED_RUNS = 150
LONGER = 6  # a long run lasts this many times as long as the rule let it


def swarm(agents, size, scores, background=0.1, **changes):
    """Mapping 0 is a best one. `a__b=1` sets `a.b`."""
    problem = {"size": size, "scores": scores, "background": background}
    settings = {name.replace("__", "."): value for name, value in changes.items()}
    return Scenario(agents=agents, problem=problem).replace(settings)


RING = {"network__topology": {"kind": "ring", "degree": 4}}
STAR = {"network__topology": nx.star_graph(79)}
ROBOTS = {"network__topology": {"kind": "mobile", "range": 0.1, "speed": 0.03}}
LOCKSTEP = {"clock__kind": "lockstep"}
STRAGGLERS = {"clock__stragglers": 0.3, "clock__slowdown": 20}
CHURN = {"network__churn": {"up": 0.7, "spell": 20}}
SENSITIVE = {"protocol__relate": "context-sensitive"}
STAY = {"protocol__on_timeout": "stay"}
OPTIONS = [0.85, 0.75, 0.65, 0.55]

NOTHING_TO_FIND = {
    "all score 0.3, N 20": swarm(20, 100, [0.3], 0.3),
    "all score 0.8, N 30": swarm(30, 300, [0.8], 0.8),
    "all score 0.95, N 15": swarm(15, 40, [0.95], 0.95),
    "3 options of 0.6": swarm(80, 3, [0.6], 0.6),
    "all score 0.7, lock-step": swarm(80, 300, [0.7], 0.7, **LOCKSTEP),
    "all score 0.8, ring": swarm(80, 300, [0.8], 0.8, **RING),
    "all score 0.6, star": swarm(80, 300, [0.6], 0.6, **STAR),
    "all score 0.7, stragglers": swarm(80, 300, [0.7], 0.7, **STRAGGLERS),
    "all score 0.7, churn": swarm(80, 300, [0.7], 0.7, **CHURN),
    "all score 0.7, loss 0.7, `stay`": swarm(80, 300, [0.7], 0.7, network__loss=0.7, **STAY),
    "8 options of 0.8, context-sensitive": swarm(80, 8, [0.8], 0.8, **SENSITIVE),
    "a match of 0.4, too weak": swarm(80, 300, [0.4]),
    "a match of 0.7, too weak for loss 0.5": swarm(80, 300, [0.7], network__loss=0.5),
    "4 options, every message lost": swarm(80, 4, OPTIONS, network__loss=1),
}
A_BEST_MATCH = {
    "0.85, N 15": swarm(15, 60, [0.85]),
    "0.85": swarm(150, 600, [0.85]),
    "0.85, lock-step": swarm(150, 600, [0.85], **LOCKSTEP),
    "0.85, periodic clocks": swarm(150, 600, [0.85], clock__kind="periodic"),
    "0.85, N 3,000, S 30,000": swarm(3000, 30_000, [0.85]),
    "0.62, near the weakest": swarm(300, 600, [0.62]),
    "0.95 on a background of 0.7": swarm(150, 600, [0.95], 0.7),
    "0.85, stragglers": swarm(150, 600, [0.85], **STRAGGLERS),
    "0.85, churn": swarm(150, 600, [0.85], **CHURN),
    "0.85, loss 0.35": swarm(150, 600, [0.85], network__loss=0.35),
    "0.85, loss 0.6, `stay`": swarm(150, 600, [0.85], network__loss=0.6, **STAY),
    "0.995, latency 30": swarm(150, 150, [0.995], network__latency=30),
    "0.85, ring": swarm(150, 600, [0.85], **RING),
    "0.85, star": swarm(80, 300, [0.85], **STAR),
    "0.85, context-free": swarm(150, 600, [0.85], protocol__relate="context-free"),
    "4 options": swarm(80, 4, OPTIONS),
    "4 options, loss 0.3": swarm(80, 4, OPTIONS, network__loss=0.3),
    "4 options, moving agents": swarm(80, 4, OPTIONS, **ROBOTS),
    "3 that tie at 0.85": swarm(150, 600, [0.85] * 3),
    "10 that tie at 1, context-sensitive": swarm(150, 600, [1] * 10, **SENSITIVE),
    "0.9 and 0.7, context-sensitive": swarm(150, 600, [0.9, 0.7], **SENSITIVE),
    "0.9 and 0.8": swarm(150, 600, [0.9, 0.8]),
    "0.9 and 0.8, ring": swarm(150, 600, [0.9, 0.8], **RING),
}
# The swarm really rests on a lesser match for a long time, and the rule cannot see past that.
LASTING_RIVALS = {
    "0.9 and 0.89, the only options": swarm(80, 2, [0.9, 0.89]),
    "0.9 and 0.89 among 600": swarm(150, 600, [0.9, 0.89]),
    "0.9 and five of 0.8 among 5,000": swarm(80, 5000, [0.9] + [0.8] * 5),
}
TIMED = [
    "0.85",
    "0.85, N 15",
    "0.85, lock-step",
    "0.62, near the weakest",
    "0.95 on a background of 0.7",
    "0.85, stragglers",
    "0.85, churn",
    "0.85, loss 0.35",
    "0.85, loss 0.6, `stay`",
    "0.995, latency 30",
    "0.85, ring",
    "0.85, context-free",
    "4 options",
]
EARLY = {
    "0.9 and 0.8": A_BEST_MATCH["0.9 and 0.8"],
    "4 options, moving agents": A_BEST_MATCH["4 options, moving agents"],
    "0.9 and 0.89, the only options": LASTING_RIVALS["0.9 and 0.89, the only options"],
    "0.9, in two halves that never meet": swarm(
        100, 2000, [0.9], network__partitions=[{"start": 0}]
    ),
    "0.56, barely above the weakest": swarm(300, 600, [0.56]),
    "0.9, N 5": swarm(5, 20, [0.9]),
}


class Verdicts(NamedTuple):
    """How the runs of one swarm ended."""

    what: str
    counts: Counter
    agrees: bool

    HEADER = ("Swarm", "Converged falsely", "On a best match", "On a lesser one", "Not at all")

    def line(self):
        runs = self.counts.total()
        shares = (self.counts[each] / runs for each in ("false", "best", "lesser", "none"))
        return marked(self, (f"{round(100 * share, 1):g}%" for share in shares))


def _endings(scenario, has_match):
    def ending(result):
        if result.reason != "converged":
            return "none"
        if not has_match:
            return "false"
        return "best" if result.winner.score == max(scenario.problem.scores) else "lesser"

    return Counter(map(ending, repeated(scenario, RUNS)))


def _panel(swarms, full, right, each, overall):
    """A share `each` of every swarm's runs must end as `right`, and `overall` of all runs."""
    total = Counter()
    for what, scenario in swarms.items():
        counts = _endings(scenario, has_match=right == "best")
        total += counts
        yield Verdicts(what, counts, counts[right] >= each * RUNS)
    if full:
        yield Verdicts("**all**", total, total[right] >= overall * total.total())


def _some(swarms, names):
    return {name: swarms[name] for name in names}


def nothing_to_find(full):
    swarms = NOTHING_TO_FIND if full else _some(NOTHING_TO_FIND, ["all score 0.8, N 30"])
    return _panel(swarms, full, "none", each=0.9, overall=0.99)


def a_best_match(full):
    quick = ["0.85, N 15", "4 options, loss 0.3", "3 that tie at 0.85"]
    swarms = A_BEST_MATCH if full else _some(A_BEST_MATCH, quick)
    return _panel(swarms, full, "best", each=0.8, overall=0.95)


def lasting_rivals(full):
    for what, scenario in list(LASTING_RIVALS.items())[: None if full else 1]:
        counts = _endings(scenario, has_match=True)
        yield Verdicts(what, counts, counts["best"] > 0)


class Timing(NamedTuple):
    """The rule's figures, each beside that of long runs with the same seeds."""

    what: str
    times: tuple[float, float]
    levels: tuple[float, float]
    halt: float
    is_checked: bool

    HEADER = (
        "Swarm",
        "Median `converged_at`",
        "Of long runs",
        "Mean level",
        "Of long runs",
        "Median halt",
    )

    @property
    def agrees(self):
        (time, long_time), (level, long_level) = self.times, self.levels
        is_close = abs(time - long_time) <= max(0.05 * long_time, 1)  # a time falls on a sample
        return not self.is_checked or (is_close and abs(level - long_level) <= 0.01)

    def line(self):
        times = (f"{time:,g}" for time in self.times)
        return marked(self, [*times, *(f"{x:.3f}" for x in self.levels), f"{self.halt:,g}"])


def _long_run(result):
    """The time and level that follow from the later half of the same run, left to go on."""
    halt = {"rule": "time", "max_time": LONGER * result.time}
    trace = simulate(result.scenario.replace({"halt": halt}), engine="compiled").trace
    half = len(trace.time) // 2
    share = max((trace.share(0), trace.share(1)), key=lambda each: each[half:].mean())
    level = share[half:].mean()
    return trace.time[np.argmax(share >= 0.9 * level)], level


def _timings(swarms, is_checked):
    for what, scenario in swarms.items():
        results = [each for each in repeated(scenario, TIMED_RUNS) if each.reason == "converged"]
        times, levels = np.array([_long_run(each) for each in results]).T
        yield Timing(
            what,
            (np.median([each.converged_at for each in results]), np.median(times)),
            (np.mean([each.level for each in results]), np.mean(levels)),
            np.median([each.time for each in results]),
            is_checked,
        )


def beside_long_runs(full):
    return _timings(_some(A_BEST_MATCH, TIMED if full else ["0.85, N 15"]), is_checked=True)


def early_halts(full):
    """The rule's known misses. Their rows are checked only for being up to date."""
    return _timings(EARLY if full else _some(EARLY, ["0.9, N 5"]), is_checked=False)
