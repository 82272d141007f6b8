"""What a study measures of each run. `series.py` summarises those values over a cell's runs.

To add a measure, add a `Measure` to `RECORDED` below. The store, runs.csv, summary.csv, the
questions, the terminal and the pages all draw on that record. Describe it in docs/studies.md.

- `_under` has what differs for a study that has terms.
- The terminal shows it only if it has a `heading`.
- `Kind.MEDIAN` is for what a run spends until it converges, such as time. It takes every run that
  did not converge as censored, so it needs a `bound`. For any other number, use a mean.
- A new column changes the store's table, so folders of earlier sweeps take no more runs.
"""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from sds_actors.errors import InputError
from sds_actors.halting import rule_of
from sds_actors.halting.equilibrium_test import Equilibrium
from sds_actors.result import FINISHED, Result
from sds_actors.scenario.settings import show
from sds_actors.scenario.values import spelling, suggest
from sds_actors.study.terms import Scouting, Terms

HALTED = "time"  # the column with the time at which a run halted
DRIFT = "level_drift"

Value = bool | int | float | str | None
OwnMeasures = dict[str, Callable[[Result], object]]


class Observation(NamedTuple):
    """All that is known of one run, from which its measures are taken."""

    result: Result
    is_right: bool | None  # None if the best mappings are unknown, or all score alike
    is_settled: bool | None  # None if the sweep did not wait for the swarm to settle
    equilibrium: Equilibrium | None


class Kind(Enum):
    """How a cell's runs are summarised. The value says so in words."""

    SHARE = "the share of runs"
    FRACTION = "the mean of a share of the swarm"
    LEVEL = "the mean of a share of the swarm, which a rare run may miss by far"
    MEAN = "the mean"
    MEDIAN = "the median, with censored runs included"


_INTERVALS = {
    Kind.SHARE: "Clopper and Pearson",
    Kind.FRACTION: "Student, widened to Hall's on the skewed side",
    Kind.LEVEL: "Student, after adding one run at 0 for the lower end and one at 1 for the upper",
    Kind.MEAN: "Student, widened to Hall's on the skewed side",
    Kind.MEDIAN: "exact, from order statistics",
}


class Column(NamedTuple):
    """A column of runs.csv, and how a run gives its value."""

    name: str
    type: type
    take: Callable[[Observation], Value]


class Measure(NamedTuple):
    """Something that is estimated for each cell, with an interval."""

    name: str  # in summary.csv and in questions
    label: str  # for an axis or a heading
    meaning: str  # one sentence, for a caption
    kind: Kind
    column: Column | None = None  # None for a user's measure, whose function gives the value
    unit: str = ""  # "units of time" or "messages"; a share has none
    # Of a median: the column with the least that a censored run's value can be.
    bound: str | None = None
    predicted: str | None = None  # the column of summary.csv with theory's value
    needs: str | None = None  # "plateau" or "decisions", if not every study has it
    has_own_level: bool = False  # is it taken at a level that may differ between cells?
    may_be_set: bool = False  # is it a setting, in a cell where every run has the same value?
    may_be_flag: bool = False  # is it a share of the runs, in a cell where it is always 0 or 1?
    is_compared: bool = True
    heading: str | None = None  # in the terminal's table, which leaves out a measure with none
    brief: int | None = None  # of a share that is shown there without its interval: its decimals
    # For a comparison: what a higher value does, what a lower one does, and what is compared.
    phrases: tuple[str, str, str] | None = None
    ratio: str = ""  # of a median: a sentence with places for `subject`, `times` and `against`

    def value_in(self, row: "Row") -> Value:
        """For a censored run, the least that its value can be."""
        if self.column is None:
            return row.own.get(self.name)
        value = row.values.get(self.column.name)
        return row.values.get(self.bound) if value is None and self.bound else value

    @property
    def interval(self) -> str:
        """The method of its 95% interval."""
        return _INTERVALS[self.kind]

    @property
    def is_share(self) -> bool:
        """Does it lie between 0 and 1?"""
        return self.kind in (Kind.SHARE, Kind.FRACTION, Kind.LEVEL)


TIME_UNIT = "units of time"


def _of_decisions(name: str, label: str, meaning: str, unit: str = "") -> Measure:
    """The mean of a field of `Result.decisions`: a time, or else a share of the swarm."""

    def take(run: Observation) -> float | None:
        return getattr(run.result.decisions, name, None)

    return Measure(
        name,
        label,
        meaning,
        Kind.MEAN if unit else Kind.FRACTION,
        Column(name, float, take),
        unit,
        needs="decisions",
        may_be_flag=not unit,
        heading=None if name in ("first_decision", "last_decision") else name,
    )


def _winner(run: Observation) -> int | None:
    """In a box the winner is a point, which has columns of its own."""
    winner = run.result.winner
    return winner.index if winner and not winner.point else None


def _level(run: Observation) -> float | None:
    """The winner's settled share or, under a rule that waits for a threshold, that threshold."""
    result = run.result
    return rule_of(result.scenario).level(result) if result.reason == "converged" else None


def _earliest(run: Observation) -> float | None:
    """For a censored run, the earliest time to converge that a longer run could have given."""
    return run.result._earliest


def _fewest_messages(run: Observation) -> int | None:
    time, trace = _earliest(run), run.result.trace
    if time is None:
        return None
    return int(trace.sent[trace.time.searchsorted(time, "right") - 1])


# In the order of runs.csv. A plain column is recorded, but not summarised.
RECORDED: tuple[Column | Measure, ...] = (
    Column(HALTED, float, lambda run: run.result.time),
    Measure(
        "converged",
        "share of runs that converged",
        "The share of runs that met their halting rule, or that verification ended.",
        Kind.SHARE,
        Column("converged", bool, lambda run: run.result.reason in FINISHED),
        predicted="predicted_converged",
        heading="converged",
        phrases=("converges more often", "converges less often", "convergence"),
    ),
    Column("fingerprint", str, lambda run: run.result.fingerprint),
    Column("discovery", float, lambda run: run.result.discovery),
    Column("winner", int, _winner),
    Measure(
        "right",
        "share of runs that were right",
        "The share of runs that converged on a best mapping.",
        Kind.SHARE,
        Column("right", bool, lambda run: run.is_right),
        heading="right",
        phrases=("is right more often", "is right less often", "right answers"),
    ),
    Measure(
        "median_time",
        "median time to converge",
        "The median time at which the swarm converged.",
        Kind.MEDIAN,
        Column("converged_at", float, lambda run: run.result.converged_at),
        TIME_UNIT,
        bound="earliest_convergence",
        predicted="predicted_time",
        heading="median time",
        has_own_level=True,
        phrases=("is slower", "is faster", "time"),
        ratio="{subject} takes {times} times as long as {against}",
    ),
    Column("earliest_convergence", float, _earliest),
    Measure(
        "level",
        "level reached",
        "The mean share of the swarm that the times refer to, over the runs that converged.",
        Kind.LEVEL,
        Column("level", float, _level),
        may_be_set=True,
        heading="level",
        brief=0,
        phrases=("reaches a higher level", "reaches a lower level", "the level reached"),
    ),
    Column(DRIFT, float, lambda run: None),  # only a `Judgement` has it
    Measure(
        "settled",
        "share of runs that settled",
        "The share of runs in which the swarm reached equilibrium.",
        Kind.SHARE,
        Column("settled", bool, lambda run: run.is_settled),
        heading="settled",
        brief=0,
        needs="plateau",
        is_compared=False,
    ),
    Measure(
        "plateau",
        "settled activation",
        "The mean share of the swarm that is active at equilibrium, over the runs that settled.",
        Kind.FRACTION,
        Column("plateau", float, lambda run: run.equilibrium and run.equilibrium.activation),
        predicted="predicted_plateau",
        heading="plateau",
        brief=1,
        needs="plateau",
    ),
    Measure(
        "cluster",
        "settled largest cluster",
        "The mean share of the swarm on the winner at equilibrium, over the runs that settled.",
        Kind.FRACTION,
        Column("cluster", float, lambda run: run.equilibrium and run.equilibrium.level),
        predicted="predicted_cluster",
        needs="plateau",
        is_compared=False,
    ),
    Column("cycles", int, lambda run: run.result.cycles),
    Column("messages", int, lambda run: run.result.messages.sent),
    Measure(
        "messages_per_decision",
        "median messages to converge",
        "The median of a run's total: all the messages that were sent until the swarm converged.",
        Kind.MEDIAN,
        Column("messages_to_converge", int, lambda run: run.result.messages_to_converge),
        "messages",
        bound="fewest_messages",
        heading="messages",
        has_own_level=True,
        phrases=("needs more messages", "needs fewer messages", "messages"),
        ratio="{subject} needs {times} times as many messages as {against}",
    ),
    Column("fewest_messages", int, _fewest_messages),
    Column("dropped", int, lambda run: run.result.messages.dropped),
    _of_decisions(
        "decided",
        "share of agents that decided",
        "The mean share of agents that had decided by the halt.",
    ),
    _of_decisions(
        "decided_rightly",
        "share that decided rightly",
        "The mean share of agents that had decided on a best mapping.",
    ),
    _of_decisions(
        "agreement",
        "agreement among the decided",
        "Of the agents that had decided, the mean share on the commonest mapping.",
    ),
    _of_decisions(
        "first_decision",
        "time of the first decision",
        "The mean time of a run's first decision.",
        TIME_UNIT,
    ),
    _of_decisions(
        "median_decision",
        "time of the median decision",
        "The mean time by which half of a run's decisions were made.",
        TIME_UNIT,
    ),
    _of_decisions(
        "last_decision",
        "time of the last decision",
        "The mean time of a run's last decision.",
        TIME_UNIT,
    ),
)
MEASURES = {each.name: each for each in RECORDED if isinstance(each, Measure)}
COLUMNS = {
    column.name: column
    for column in (each.column if isinstance(each, Measure) else each for each in RECORDED)
    if column
}
# The other columns of summary.csv.
COUNTS = ("runs", "errors", "censored")
SAME_AS, STILL_MOVING = "same_as", "still_moving"
PREDICTIONS = (
    "predicted_plateau",
    "predicted_cluster",
    "weakest_match",
    "first_hit",
    "predicted_converged",
    "predicted_time",
)


class Row(NamedTuple):
    """One run, as a worker hands it in and the store keeps it."""

    replicate: int
    seed: int
    reason: str  # "error" if the run failed
    values: Mapping[str, Value]  # by the names of `COLUMNS`; a failed run has none
    own: Mapping[str, float | None]  # the user's measures
    error: str | None = None
    curve: bytes | None = None  # its trace, packed
    point: bytes | None = None  # the winner's, in a box
    splitting: str | None = None  # under `sweep.rare` its estimate, packed
    scouting: Scouting | None = None  # all that a run of the pilot gives, which is never stored


def of_study(own: Iterable[str], decides: bool, terms: Terms | None = None) -> dict[str, Measure]:
    """The measures that a study has, given the user's own and whether its agents can decide."""
    built_in = {
        name: each for name, each in MEASURES.items() if decides or each.needs != "decisions"
    }
    judged = _under(terms) if terms else {}
    # The judged ones come first, and stand in for those of their names.
    return judged | built_in | judged | {name: _own_measure(name) for name in own}


def _under(terms: Terms) -> dict[str, Measure]:
    """The measures whose meaning the terms set, in words that name the terms."""
    at, line = f"at {terms.at}", terms.share
    changes: dict[str, dict[str, Any]] = {
        "right": {
            "label": f"share of runs in which the best leads {at}",
            "meaning": f"The share of runs in which a best mapping leads at time {terms.at}.",
            "heading": f"best leads {at}",
            "phrases": (
                f"has the best in the lead {at} more often",
                f"has the best in the lead {at} less often",
                f"how often the best leads {at}",
            ),
        },
        "level": {
            "label": f"share that the best holds {at}",
            "meaning": f"The best's share of the swarm at time {terms.at}, as a mean of all runs.",
            "heading": "it holds",
            "brief": None,
            "may_be_set": False,
            "phrases": (
                f"has more of the swarm on the best {at}",
                f"has less of the swarm on the best {at}",
                f"the share that the best holds {at}",
            ),
        },
        "converged": {
            "label": f"share of runs that hold {line} {at}",
            "meaning": f"The share of runs in which the best leads and holds {line} {at}.",
            "heading": f"holds {line}",
            "phrases": (
                f"holds {line} {at} more often",
                f"holds {line} {at} less often",
                f"how often it holds {line} {at}",
            ),
        },
        "median_time": {
            "label": f"median time to {line}",
            "meaning": f"The median time that the best takes to hold {line} of the swarm.",
            "heading": f"time to {line}",
            "has_own_level": False,
            "phrases": (f"is slower to {line}", f"is faster to {line}", f"the time to {line}"),
            "ratio": f"{MEASURES['median_time'].ratio} to reach {line}",
        },
        "messages_per_decision": {
            "label": f"median messages to {line}",
            "meaning": f"The median of a run's total: all messages sent in the wait for {line}.",
            "has_own_level": False,
            "phrases": ("needs more messages", "needs fewer messages", f"the messages to {line}"),
            "ratio": f"{MEASURES['messages_per_decision'].ratio} to reach {line}",
        },
        # Each run settles at a time of its own, and perhaps on a lesser match.
        "plateau": {"is_compared": False},
    }
    return {name: MEASURES[name]._replace(**each) for name, each in changes.items()}


def _own_measure(name: str) -> Measure:
    meaning = f"The mean of your measure {name}."
    return Measure(name, name.replace("_", " "), meaning, Kind.MEAN, may_be_flag=True, heading=name)


def checked_own(measures: object, settings: Iterable[str]) -> OwnMeasures:
    """The user's measures, if each is a function whose name no table uses."""
    if not isinstance(measures, Mapping):
        raise InputError(f'measures is {show(measures)}, but it is a dict: {{"name": function}}.')
    taken = {*settings, *Row._fields, *COLUMNS, *MEASURES, *PREDICTIONS, *COUNTS}
    taken |= {*Terms._fields, SAME_AS, STILL_MOVING}
    taken |= {"precision", "limit", "agents"}  # the last is a column where it is derived
    for name, function in measures.items():
        if not (isinstance(name, str) and name.isidentifier()):
            raise InputError(f"measures has {show(name)}. Use letters, digits and _ in a name.")
        if spelling(name) in taken or name.endswith(("_low", "_high")):
            raise InputError(f"measures has {name!r}, a name that the tables use. Choose another.")
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise InputError(
                f"measures: {name} is {show(function)}, but it is a plain function of a Result."
            )
        taken.add(spelling(name))
    return dict(measures)


def named(asked: str, names: Collection[str]) -> str:
    """The measure that a question names, in any letter case."""
    return {spelling(name): name for name in names}.get(asked, asked)


def asked_for(setting: str, name: str, measures: Mapping[str, Measure], plateau: bool) -> Measure:
    """The measure that `setting` names, if the study has it."""
    measure = measures.get(named(name, measures))
    if measure is None:
        repair = suggest(name, list(measures)) or f" The measures are {', '.join(measures)}."
        raise InputError(f"{setting} names {show(name)}, which is not a measure.{repair}")
    if measure.needs == "plateau" and not plateau:
        raise InputError(f"{setting} names {name}, but sweep.plateau is false. Remove that.")
    return measure


def check_range(setting: str, measure: Measure, value: float) -> None:
    """Refuses a percentage where a share is meant."""
    if measure.is_share and not 0 < value < 1:
        repair = f" For {value:g}%, write {value / 100:g}." if 1 < value < 100 else ""
        raise InputError(
            f"{setting} is {value:g}, but it lies between 0 and 1 for {measure.name}.{repair}"
        )
