"""Answering a study's questions for one cell, in rounds of runs.

Each round depends on the runs of earlier rounds alone. So neither the workers, nor a resumption,
nor other runs in the folder can change which runs count.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

from sds_actors.errors import InputError
from sds_actors.study import measures, statistics
from sds_actors.study.crossing import FIRST_RUNS, FIRST_VALUES, Search
from sds_actors.study.grid import Choice, Study
from sds_actors.study.measures import Series
from sds_actors.study.plan import Cell, Planner
from sds_actors.study.store import Store

FIRST_LOOK = 40  # fewer runs could agree by chance, and stop a cell with too narrow an interval
GROWTH = 1.2
_RARE = 0.05  # of the runs: too few with a measure to pursue it

Inquiry = Iterator[list[tuple[Cell, int]]]  # for each round, how many runs of which cells count


def inquiries(planner: Planner, store: Store) -> Iterator[Inquiry]:
    study = planner.study
    for choice in study.choices():
        if study.is_replicated:
            yield _replicate(planner, store, choice)
        if study.boundary:
            yield _find_boundary(planner, store, choice)


def first_runs(study: Study) -> int:
    """Of each cell, whatever they show."""
    return (
        study.is_replicated * next(looks(study)) + bool(study.boundary) * FIRST_VALUES * FIRST_RUNS
    )


def looks(study: Study) -> Iterator[int]:
    runs = FIRST_LOOK
    while study.precision and runs < study.replicates:
        yield runs
        runs = math.ceil(runs * GROWTH)
    yield study.replicates


def _replicate(planner: Planner, store: Store, choice: Choice) -> Inquiry:
    study, cell = planner.study, planner.cell(choice)
    for runs in looks(study):
        yield [(cell, runs)]
        if not study.precision:
            return
        outcome = precision(_read(study, store, cell, runs), study.precision)
        if outcome != "capped":
            break
    store.answer(cell.place, "precision", outcome)


def precision(series: Mapping[str, Series], reaches: Mapping[str, float]) -> str:
    """`capped` while more runs would help, and `unmeasured` if too few runs have a measure."""
    outcomes = set()
    for name, reach in reaches.items():
        each = series[measures.named(name, series) or name]
        value, low, high = each.estimate(is_stopped=True)
        if value is not None and low is not None and high is not None:
            outcomes.add("reached" if max(value - low, high - value) <= reach else "capped")
            continue
        known, needed = each.known(), 0.5 if each.kind == "median" else _RARE
        count = int(known.converged.sum()) if each.kind == "median" else len(known.values)
        most = statistics.share(count, len(each.values)).high or 0
        outcomes.add("unmeasured" if most < needed else "capped")
    return min(outcomes, key=["capped", "unmeasured", "reached"].index)


def _find_boundary(planner: Planner, store: Store, choice: Choice) -> Inquiry:
    study, asked = planner.study, planner.study.boundary
    assert asked
    name = measures.named(asked.of, study.measures) or asked.of
    start, end = sorted(asked.between)
    within, grain = asked.within or (end - start) / 100, _grain(planner, choice, start, end)
    if grain:
        start, end, within = int(start), int(end), max(within // grain, 1) * grain
    kind = measures.MEASURES[name].kind if name in measures.MEASURES else None
    level = {"share": asked.at, "median": 0.5}.get(kind or "")
    rounds = Search((start, end), within, study.replicates, grain, level).rounds()
    cells: dict[float, Cell] = {}
    wanted, scores = next(rounds), dict[float, measures.Floats]()
    while True:
        cells |= {value: planner.cell(choice, value) for value in wanted if value not in cells}
        yield [(cells[value], runs) for value, runs in wanted.items()]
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
    return measures.read(store.rows(cell.key, range(runs)), study.measures)
