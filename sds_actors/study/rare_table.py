"""The answer to `sweep.rare`: each cell's chance, and the scenario of a run that gets there."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from sds_actors.errors import InputError
from sds_actors.scenario.nested_tables import Table, overlay
from sds_actors.study import splitting
from sds_actors.study.inputs import value_at
from sds_actors.study.measures import Row
from sds_actors.study.spec import Study, with_none
from sds_actors.study.splitting import Splitting
from sds_actors.study.statistics import STOPPED_TAIL, TAIL, Estimate
from sds_actors.study.store import Point, Store

EXAMPLES = "rare-{}.toml"  # by the cell's number


class Answer(NamedTuple):
    point: Point
    chance: Estimate
    estimates: list[Splitting]
    example: Splitting | None  # the first whose run gets there

    @property
    def file(self) -> str:
        return EXAMPLES.format(self.point.place + 1)

    @property
    def runs(self) -> int:
        return sum(each.runs for each in self.estimates)


def estimates_in(rows: Iterable[Row]) -> list[Splitting]:
    return [Splitting.unpacked(row.splitting) for row in rows if row.splitting]


def answers(store: Store) -> Iterator[Answer]:
    tail = STOPPED_TAIL if store.study["precision"] else TAIL
    for point in store.points():
        found = estimates_in(store.rows(point.key, point.replicates))
        chance = splitting.estimate([each.chance for each in found], tail)
        yield Answer(point, chance, found, next((each for each in found if each.chance), None))


def scenario_of(store: Store, answer: Answer) -> Table | None:
    """The example's, with paths from the sweep's folder. None if a file cannot hold it."""
    if not (answer.example and store.terms):
        return None
    with suppress(InputError):  # it has Python objects
        base = with_none(store.study["saved"])
        sweep = base.pop("sweep")
        study = Study(base, sweep.get("grid"), 1, cases=sweep.get("cases"))
        table = study.table(next(islice(study.choices(), answer.point.place, None)))
        for each in sweep["origin"]["inputs"]:
            if value_at(table, each["setting"]) == each["file"]:
                table = overlay(table, {each["setting"]: each.get("path", each["file"])})
        run = {"seed": answer.example.seed, "reseeds": answer.example.reseeds}
        ending = {"halt.rule": "time", "halt.max_time": store.terms.deadline}
        return _without_none(overlay(table, run | ending))
    return None


def _without_none(table: Table) -> Table:
    return {
        key: _without_none(each) if isinstance(each, dict) else each
        for key, each in table.items()
        if each is not None
    }
