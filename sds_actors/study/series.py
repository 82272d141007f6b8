"""A cell's runs as one series for each measure, and how each kind of measure is summarised."""

import math
from array import array
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sds_actors.study import statistics
from sds_actors.study.measures import DRIFT, HALTED, Kind, Measure, Row
from sds_actors.study.statistics import Censored, Estimate, Floats


class Series(NamedTuple):
    """One measure of a cell's runs, by replicate. NaN stands where a run has no value."""

    kind: Kind
    values: Floats  # for a censored run, the least that its value can be
    converged: NDArray[np.bool_]

    def at(self, replicates: NDArray[np.intp]) -> "Series":
        return Series(self.kind, self.values[replicates], self.converged[replicates])

    def known(self) -> "Series":
        """Only the runs that have a value."""
        return self.at(np.flatnonzero(~np.isnan(self.values)))

    def bounds(self) -> Censored:
        return Censored(self.values, np.where(self.converged, self.values, math.inf))

    def estimate(self, is_stopped: bool = False) -> Estimate:
        """`is_stopped`: did the intervals decide how many runs there are?"""
        known = self.known()
        if not len(known.values):
            return Estimate()
        tail = statistics.STOPPED_TAIL if is_stopped else statistics.TAIL
        match self.kind:
            case Kind.SHARE:
                return statistics.share(float(known.values.sum()), len(known.values))
            case Kind.MEDIAN:
                return statistics.median(known.bounds(), tail)
            case Kind.FRACTION:
                return statistics.mean_of_shares(known.values, tail)
            case Kind.LEVEL:
                return statistics.mean_with_strays(known.values, (0, 1), tail)
            case Kind.MEAN:
                return statistics.mean(known.values, tail)

    def scores(self, level: float) -> Floats:
        """For each run a number, whose mean is above 0 if the measure is above `level`."""
        kind, values, converged = self.known()
        if kind is not Kind.MEDIAN:
            return values - level
        if (values[~converged] < level).any():  # cut off too soon to tell
            return values[:0]
        return np.where(~converged | (values > level), 0.5, -0.5)


def series_of(rows: Iterable[Row], measures: Mapping[str, Measure]) -> dict[str, Series]:
    """The series of a cell's runs for each of `measures`, and for `HALTED` and `DRIFT`."""
    columns = {name: array("d") for name in (*measures, HALTED, DRIFT)}
    for row in rows:
        for name, column in columns.items():
            value = measures[name].value_in(row) if name in measures else row.values.get(name)
            column.append(math.nan if value is None else float(value))
    converged = np.array(columns["converged"]) == 1
    series = {
        name: Series(Kind.MEAN, np.array(columns[name]), converged) for name in (HALTED, DRIFT)
    }
    for name, measure in measures.items():
        values = np.array(columns[name])
        series[name] = Series(_kind(measure, values[~np.isnan(values)]), values, converged)
    return series


def _kind(measure: Measure, values: Floats) -> Kind:
    """How to summarise a cell in which the measure has these values."""
    if measure.may_be_flag and np.isin(values, (0, 1)).all():
        return Kind.SHARE
    if measure.may_be_set and len(np.unique(values)) == 1:
        return Kind.FRACTION
    return measure.kind
