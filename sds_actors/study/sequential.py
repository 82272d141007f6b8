"""Sequential designs: answering a study's questions for one cell, in rounds of runs.

Each round depends on the runs of earlier rounds alone. So neither the workers, nor a resumption,
nor other runs in the folder can change which runs count.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

from sds_actors.errors import InputError
from sds_actors.study import measures, splitting, statistics
from sds_actors.study.boundary import FIRST_RUNS, FIRST_VALUES, Search
from sds_actors.study.measures import Kind
from sds_actors.study.plan import Cell, Planner
from sds_actors.study.rare_table import estimates_in
from sds_actors.study.series import Series, series_of
from sds_actors.study.spec import Choice, Study
from sds_actors.study.store import Store

FIRST_ANALYSIS = 40  # runs; fewer could agree by chance, and stop a cell too soon
GROWTH = 1.2
_RARE = 0.05  # of the runs: too few with a measure to pursue it

Design = Iterator[list[tuple[Cell, range]]]  # for each round, the replicates that count by its end


def designs(planner: Planner, store: Store, share: Mapping[int, range] | None) -> Iterator[Design]:
    """One for each cell and question. A round must be stored before the next is asked for.

    `share` has the replicates of each cell, by its place, if only a part of the study is made.
    """
    study = planner.study
    for place, choice in enumerate(study.choices()):
        replicates = range(study.replicates) if share is None else share.get(place)
        if not replicates:
            continue
        if study.precision:
            yield _until_precise(planner, store, choice)
        elif study.is_replicated:
            yield iter([[(planner.cell(choice), replicates)]])
        if study.boundary:
            yield _find_boundary(planner, store, choice)


def first_runs(study: Study) -> int:
    """Of each cell, whatever they show."""
    as_it_stands = next(interim_sizes(study)) if study.is_replicated else 0
    return as_it_stands + (FIRST_VALUES * FIRST_RUNS if study.boundary else 0)


def interim_sizes(study: Study) -> Iterator[int]:
    """The numbers of runs after which a cell is analysed, and may stop."""
    runs = FIRST_ANALYSIS
    while study.precision and runs < study.replicates:
        yield runs
        runs = math.ceil(runs * GROWTH)
    yield study.replicates


def _until_precise(planner: Planner, store: Store, choice: Choice) -> Design:
    study, cell = planner.study, planner.cell(choice)
    for runs in interim_sizes(study):
        yield [(cell, range(runs))]
        if study.rare:
            found = estimates_in(store.rows(cell.key, range(runs)))
            outcome = _rare_precision([each.chance for each in found], *study.precision.values())
        else:
            outcome = precision(_read(study, store, cell, runs), study.precision)
        if outcome != "capped":
            break
    store.answer(cell.place, "precision", outcome)


def precision(series: Mapping[str, Series], reaches: Mapping[str, float]) -> str:
    """`capped` while more runs would help, and `unmeasured` if too few runs have a measure."""
    outcomes = set()
    for name, reach in reaches.items():
        each = series[measures.named(name, series)]
        value, low, high = each.estimate(is_stopped=True)
        if value is not None and low is not None and high is not None:
            outcomes.add("reached" if max(value - low, high - value) <= reach else "capped")
            continue
        known, needed = each.known(), 0.5 if each.kind is Kind.MEDIAN else _RARE
        count = int(known.converged.sum()) if each.kind is Kind.MEDIAN else len(known.values)
        most = statistics.share(count, len(each.values)).high or 0
        outcomes.add("unmeasured" if most < needed else "capped")
    return min(outcomes, key=["capped", "unmeasured", "reached"].index)


def _rare_precision(chances: list[float], reach: float) -> str:
    """As `precision`, but `reach` is a part of the chance."""
    value, low, high = splitting.estimate(chances, statistics.STOPPED_TAIL)
    if value is None:
        return "unmeasured"
    is_reached = low is not None and high and max(value - low, high - value) <= reach * value
    return "reached" if is_reached else "capped"


def _find_boundary(planner: Planner, store: Store, choice: Choice) -> Design:
    study, asked = planner.study, planner.study.boundary
    assert asked
    name = measures.named(asked.of, study.measures)
    start, end = sorted(asked.between)
    within, grain = asked.within or (end - start) / 100, _grain(planner, choice, start, end)
    if grain:
        start, end, within = int(start), int(end), max(within // grain, 1) * grain
    level = {Kind.SHARE: asked.at, Kind.MEDIAN: 0.5}.get(study.measures[name].kind)
    rounds = Search((start, end), within, study.replicates, grain, level).rounds()
    cells: dict[float, Cell] = {}
    wanted, scores = next(rounds), dict[float, statistics.Floats]()
    while True:
        cells |= {value: planner.cell(choice, value) for value in wanted if value not in cells}
        yield [(cells[value], range(runs)) for value, runs in wanted.items()]
        for value, runs in wanted.items():
            scores[value] = _read(study, store, cells[value], runs)[name].scores(asked.at)
        try:
            wanted = rounds.send(scores)
        except StopIteration as stop:
            store.answer(cells[start].place, "boundary", stop.value)
            return


def _grain(planner: Planner, choice: Choice, start: float, end: float) -> int:
    """`[0, 1]` may be losses or counts, and a ring's degree is even. Only the setting can say."""
    trials = {0: start + (end - start) / math.pi, 1: start + 1, 2: start + 2}
    for grain, value in trials.items() if start.is_integer() and end.is_integer() else ():
        with suppress(InputError):
            planner.cell(choice, value)
            return grain
    return 0


def _read(study: Study, store: Store, cell: Cell, runs: int) -> dict[str, Series]:
    return series_of(store.rows(cell.key, range(runs)), study.measures)
