"""A sweep's cells, arranged for drawing: one setting across, one as colours, the rest as panels."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from sds_actors.errors import InputError
from sds_actors.scenario.settings import show
from sds_actors.scenario.values import spelling
from sds_actors.study import Sweep
from sds_actors.study.cell_labels import CASE, VARIANT, Label
from sds_actors.study.measures import Measure, named
from sds_actors.view import answers
from sds_actors.view.charts.style import MARKERS, Flags, Floats

Choice = dict[str, Label | list[Label]]  # for each of some settings, a value or a batch of them
MOST_LOOKS = len(MARKERS)  # of lines that colour and shape can tell apart

# Ends the name of a column that `Cells.summary` adds. With its spaces, no measure can have it.
AT_LEAST = " at least"


class Estimates(NamedTuple):
    """One column of several cells, with its intervals. NaN stands for what is not known."""

    value: Floats
    low: Floats
    high: Floats
    at_least: Floats  # of a median with censored runs: the least that it can be

    @classmethod
    def of(cls, cells: pl.DataFrame, name: str) -> "Estimates":
        return cls(*(numbers(cells, name + end) for end in ("", "_low", "_high", AT_LEAST)))

    @property
    def is_censored(self) -> Flags:
        """Where so many runs were cut off that there is no median."""
        return np.isnan(self.value) & np.isfinite(self.at_least)

    @property
    def is_partly_censored(self) -> Flags:
        return np.isfinite(self.value) & np.isfinite(self.at_least)

    @property
    def places(self) -> Floats:
        """Where each is drawn."""
        return np.where(np.isnan(self.value), self.at_least, self.value)


class Cells:
    """What goes where in a sweep's figures. The arguments are those of `figures`.

    `across` is the setting on the x axis. If that axis has a measure, `x_measure`, then `across`
    is the setting along which points are joined. Both it and `hue` may be None. `is_hue_asked`
    says whether `hue` is the caller's choice or what the study compares.
    """

    def __init__(
        self,
        sweep: Sweep,
        *,
        x: str | None = None,
        hue: str | None = None,
        panels: str | Sequence[str] = (),
        where: Mapping[str, object] | None = None,
    ) -> None:
        self.sweep = sweep
        self.grid = {
            name: sorted(values) if is_numeric(values) else values
            for name, values in (sweep.grid | _kept(sweep, where or {})).items()
        }
        measured = None
        if x is not None and x not in list(sweep.grid):
            measured, x = x, None
        panelled = list(panels) if isinstance(panels, list | tuple) else [panels]
        _check_roles(sweep, [("x", x), ("hue", hue), *(("panels", name) for name in panelled)])

        free = [name for name in self._by_detail() if name not in (x, hue, *panelled)]
        compared = compared_setting(sweep)
        if hue is None and compared in free and (x or measured or len(free) > 1):
            hue = free.pop(free.index(compared))  # so that what is compared shares its axes
        self.is_hue_asked = hue is not None
        if x is None and free and (not measured or is_numeric(self.grid[free[0]])):
            x = free.pop(0)
        if hue is None and free:
            hue = free.pop(0)
        self.across, self.hue = x, hue
        self.x_measure = None if measured is None else self.measure(measured, "x")

    def _by_detail(self) -> list[str]:
        """The settings that vary: numeric ones first, and then those with more values."""
        varied = [name for name, values in self.grid.items() if len(values) > 1]
        varied.sort(key=lambda name: (not is_numeric(self.grid[name]), -len(self.grid[name])))
        return varied or list(self.grid)[:1]

    def values(self, setting: str, panel: Choice) -> list[Label]:
        """Those of a setting that share a panel."""
        batch = panel.get(setting)
        return batch if isinstance(batch, list) else self.grid[setting]

    def is_batched(self, setting: str) -> bool:
        """Has it more names than a panel can tell apart? Numbers are told by their order."""
        return len(self.grid[setting]) > MOST_LOOKS and not is_numeric(self.grid[setting])

    def panels(self, *within: str | None) -> list[Choice]:
        """Each combination of the settings that vary, but for those `within` a panel.

        Any of those that `is_batched` gets a panel for each batch of its values.
        """
        choices: dict[str, Sequence[Label | list[Label]]] = {
            name: values for name, values in self.grid.items() if name not in within and values[1:]
        }
        for name in filter(self.is_batched, filter(None, within)):
            starts = range(0, len(self.grid[name]), MOST_LOOKS)
            choices[name] = [self.grid[name][start : start + MOST_LOOKS] for start in starts]
        return [dict(zip(choices, each, strict=True)) for each in product(*choices.values())]

    def kept(self, table: pl.DataFrame) -> pl.DataFrame:
        """The rows that `where` keeps, in the order of `across`."""
        for name, values in self.grid.items():
            table = table.filter(pl.col(name).is_in(values))
        if self.across and is_numeric(self.grid[self.across]):
            return table.sort(self.across, maintain_order=True)
        return table

    @cached_property
    def summary(self) -> pl.DataFrame:
        """The sweep's summary, with `AT_LEAST` for each median of a cell with censored runs."""
        sweep, least, lows = self.sweep, [], []
        for measure in map(sweep.measure, sweep.measures):
            if measure.bound and measure.column:
                median = pl.coalesce(measure.column.name, measure.bound).median()
                is_censored = pl.col("converged").not_().any()
                name = measure.name + AT_LEAST
                least.append(pl.when(is_censored).then(median).alias(name))
                # The interval's lower end is the safer bound, but few runs have no interval.
                low = pl.coalesce(f"{measure.name}_low", name)
                lows.append(pl.when(pl.col(name).is_not_null()).then(low).alias(name))
        keys = [*sweep.grid, *filter(None, [self.searched])]
        if not keys:
            return sweep.summary.hstack(sweep.runs.select(least)).with_columns(lows)
        by_cell = sweep.runs.group_by(keys).agg(least)
        joined = sweep.summary.join(by_cell, keys, "left", nulls_equal=True, maintain_order="left")
        return self.kept(joined.with_columns(lows))

    @property
    def searched(self) -> str | None:
        """The setting in which a boundary was sought. Its values' runs belong to no cell."""
        asked = self.sweep.questions.get("boundary")
        return asked["setting"] if asked else None

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each cell."""
        return self._of_cells(self.summary)

    @cached_property
    def runs(self) -> pl.DataFrame:
        """The cells' runs, but for those that failed."""
        return self.kept(self._of_cells(self.sweep.runs)).drop_nulls("time")

    def _of_cells(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.filter(pl.col(self.searched).is_null()) if self.searched else table

    @cached_property
    def measures(self) -> list[Measure]:
        """Those of which some cell has something to show."""
        is_timed = answers.is_timed(self.sweep)
        return [
            measure
            for measure in map(self.sweep.measure, self.sweep.measures)
            if not (is_timed and (measure.name == "converged" or measure.has_own_level))
            and np.isfinite(Estimates.of(self.table, measure.name).places).any()
        ]

    def measure(self, name: object, option: str) -> Measure:
        """The measure that an argument of `figures` names."""
        known = {measure.name: measure for measure in self.measures}
        found = named(spelling(name), self.sweep.measures) if isinstance(name, str) else None
        if found in known:
            return known[found]
        if found in self.sweep.measures:
            raise InputError(f"{option} names {found}, of which no cell has a value.")
        settings = f"varies {', '.join(self.sweep.grid) or 'nothing'} and " if option == "x" else ""
        raise InputError(
            f"{option} names {show(name)}, but the sweep {settings}measures "
            f"{', '.join(known) or 'nothing'}."
        )


def compared_setting(sweep: Sweep) -> str | None:
    """That of `compare`. Failing that, what has names for values: above all, cases or variants."""
    named = [name for name, values in sweep.grid.items() if values[1:] and not is_numeric(values)]
    foremost = [name for name in (VARIANT, CASE) if name in named]
    return sweep.questions.get("compare") or next(iter(foremost + named[::-1]), None)


def select(table: pl.DataFrame, choice: Choice) -> pl.DataFrame:
    for name, chosen in choice.items():
        table = table.filter(pl.col(name).is_in(chosen if isinstance(chosen, list) else [chosen]))
    return table


def numbers(table: pl.DataFrame, column: str | None) -> Floats:
    """With NaN for what is not known, as all of it is if there is no such column."""
    if column is None or column not in table.columns:
        return np.full(len(table), np.nan)
    return table[column].cast(pl.Float64).to_numpy()


def is_numeric(values: list[Label]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _check_roles(sweep: Sweep, roles: list[tuple[str, object]]) -> None:
    """Each option names a setting of the grid, and no two name the same."""
    taken: dict[str, str] = {}
    for option, name in roles:
        if name is not None:
            setting = _setting(sweep, name, option)
            if setting in taken:
                raise InputError(f"{taken[setting]} and {option} both name {setting}. Change one.")
            taken[setting] = option


def _setting(sweep: Sweep, name: object, option: str) -> str:
    if not isinstance(name, str) or name not in sweep.grid:
        known = ", ".join(sweep.grid) or "nothing"
        raise InputError(f"{option} names {show(name)}, but the sweep varies {known}.")
    return name


def _kept(sweep: Sweep, where: Mapping[str, object]) -> dict[str, list[Label]]:
    kept = {}
    for name, wanted in where.items():
        values = sweep.grid[_setting(sweep, name, "where")]
        chosen = wanted if isinstance(wanted, list | tuple) else [wanted]
        if not chosen or any(each not in values for each in chosen):
            raise InputError(f"where has {name} = {show(wanted)}, but it takes {show(values)}.")
        kept[name] = [value for value in values if value in chosen]
    return kept
