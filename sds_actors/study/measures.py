"""What a study measures of each run, and how a cell's runs are summarised.

A new column is a field of `jobs.Row` and an entry in `MEASURES`. Tables, questions, the terminal
and the report follow from that.
"""

import inspect
import math
from array import array
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sds_actors.errors import InputError
from sds_actors.result import Decisions, Result
from sds_actors.scenario.settings import show
from sds_actors.scenario.values import spelling, suggest
from sds_actors.study import statistics
from sds_actors.study.jobs import Row
from sds_actors.study.statistics import Estimate

Floats = NDArray[np.float64]


class Measure(NamedTuple):
    field: str  # of a row
    # share: of true flags. level: a mean between 0 and 1. mean: of any numbers.
    # part: of a swarm, which in a rare run goes wholly the other way, so it is bounded as a share.
    # median: of what a run has used by its halt, which for a censored run is only a lower bound.
    kind: str = "mean"
    is_compared: bool = True


MEASURES = {
    "converged": Measure("converged", "share"),
    "right": Measure("right", "share"),
    "median_time": Measure("time", "median"),
    "settled": Measure("settled", "share", is_compared=False),
    "plateau": Measure("plateau", "level"),
    "cluster": Measure("cluster", "level", is_compared=False),
    "messages_per_decision": Measure("messages", "median"),
}
PREDICTIONS = ["predicted_plateau", "predicted_cluster", "weakest_match", "first_hit"]
PREDICTIONS += ["predicted_converged", "predicted_time"]
# Where agents can decide, these are measured as a user's own are.
DECISIONS = {name: "mean" if name.endswith("_decision") else "part" for name in Decisions._fields}
COUNTS = ("runs", "errors", "censored")


class Series(NamedTuple):
    """One measure of a cell's runs, by replicate. NaN stands where a run has no value."""

    kind: str
    values: Floats
    converged: NDArray[np.bool_]

    def known(self) -> "Series":
        is_known = ~np.isnan(self.values)
        return Series(self.kind, self.values[is_known], self.converged[is_known])

    def estimate(self, is_stopped: bool = False) -> Estimate:
        """`is_stopped`: did the intervals decide how many runs there are?"""
        kind, values, converged = self.known()
        if not len(values):
            return Estimate()
        if kind in ("share", "part"):
            share = statistics.exact_share if is_stopped else statistics.share
            return share(float(values.sum()), len(values))
        tail = statistics.STOPPED_TAIL if is_stopped else statistics.TAIL
        if kind == "median":
            return statistics.median(values[converged].tolist(), values[~converged].tolist(), tail)
        if kind == "level":
            return statistics.mean(values.tolist(), tail)
        return skewed_mean(values, tail)

    def scores(self, level: float) -> Floats:
        """For each run a number, whose mean is above 0 if the measure is above `level`."""
        kind, values, converged = self.known()
        if kind != "median":
            return values - level
        if (values[~converged] < level).any():  # cut off too soon to tell
            return values[:0]
        return np.where(~converged | (values > level), 0.5, -0.5)


def read(rows: Iterable[Row], own: Collection[str]) -> dict[str, Series]:
    """Every measure of a cell's runs. One of the user's that is always 0 or 1 is a share."""
    columns = {name: array("d") for name in (*MEASURES, *own)}
    for row in rows:
        values = [getattr(row, each.field) for each in MEASURES.values()]
        values += map((row.own or {}).get, own)
        for column, value in zip(columns.values(), values, strict=True):
            column.append(math.nan if value is None else value)
    series, converged = {}, np.array(columns["converged"]) == 1
    for name, column in columns.items():
        numbers = np.array(column)
        if name in MEASURES:
            kind = MEASURES[name].kind
        else:
            is_flag = np.isin(numbers[~np.isnan(numbers)], (0, 1)).all()
            kind = DECISIONS.get(name, "share" if is_flag else "mean")
        series[name] = Series(kind, numbers, converged)
    return series


def skewed_mean(values: Floats, tail: float = statistics.TAIL) -> Estimate:
    """With Student's interval, widened to Hall's on the side to which the values are skewed."""
    from scipy.special import stdtrit

    count, mean = len(values), float(values.mean())
    if count < 2 or (not np.ptp(values) and 0.5**count > tail):  # a few may agree by chance
        return Estimate(mean)
    spread = float(values.std(ddof=1))
    skew = float((((values - mean) / spread) ** 3).mean()) if np.ptp(values) else 0.0
    student = np.array([1, -1]) * stdtrit(count - 1, 1 - tail) / math.sqrt(count)
    hall = student
    if abs(skew) > 1e-6:
        hall = 3 / skew * (np.cbrt(1 + skew * (student - skew / (6 * count))) - 1)
    ends = mean - spread * np.concatenate([student, hall])
    return Estimate(mean, float(ends.min()), float(ends.max()))


def own(measures: object, settings: Iterable[str]) -> dict[str, Callable[..., Any]]:
    """The user's measures, checked."""
    if not isinstance(measures, Mapping):
        raise InputError(f'measures is {show(measures)}, but it is a dict: {{"name": function}}.')
    taken = {*settings, *Row._fields, *MEASURES, *DECISIONS, *PREDICTIONS, *COUNTS}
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


def decisions() -> dict[str, Callable[..., Any]]:
    return {name: partial(_decision, name) for name in DECISIONS}


def _decision(name: str, result: Result) -> Any:
    return result.decisions and getattr(result.decisions, name)


def named(asked: str, own: Iterable[str]) -> str | None:
    """The measure that a question names, in any letter case."""
    return {spelling(name): name for name in (*MEASURES, *own)}.get(asked)


def check_asked(setting: str, name: str, own: Collection[str], plateau: bool) -> None:
    if not named(name, own):
        known = [*MEASURES, *own]
        repair = suggest(name, known) or f" The measures are {', '.join(known)}."
        raise InputError(f"{setting} names {show(name)}, which is not a measure.{repair}")
    if name in ("settled", "plateau", "cluster") and not plateau:
        raise InputError(f"{setting} names {name}, but sweep.plateau is false. Remove that.")


def check_level(setting: str, name: str, value: float) -> None:
    if name in MEASURES and MEASURES[name].kind in ("share", "level") and not 0 < value < 1:
        repair = f" For {value:g}%, write {value / 100:g}." if 1 < value < 100 else ""
        raise InputError(f"{setting} is {value:g}, but it lies between 0 and 1 for {name}.{repair}")
