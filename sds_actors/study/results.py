"""What a sweep gives back, read from its folder alone."""

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sds_actors.study.folder import reading
from sds_actors.study.labels import Label
from sds_actors.study.store import Store
from sds_actors.study.tables import Table, answer_tables, runs_table

if TYPE_CHECKING:
    import polars as pl

_CHUNK = 20_000  # rows that are Python objects at one time


@dataclass(frozen=True, eq=False)
class Sweep:
    """The frames are the folder's CSV files. Those that the study does not have are None."""

    folder: Path
    runs: "pl.DataFrame" = field(repr=False)  # a row for each run
    summary: "pl.DataFrame" = field(repr=False)  # a row for each cell, even one with no runs yet
    grid: dict[str, list[Label]]  # each setting's values, as the frames' columns hold them
    scenario: dict[str, Any] = field(repr=False)  # the table that the grid varies
    replicates: int
    seed: int
    engines: list[str]  # of the latest sweep into this folder
    digests: frozenset[str] = field(repr=False)  # of its input files
    questions: dict[str, Any] = field(repr=False)  # its precision, compare and boundary
    planned: int = field(repr=False)  # runs; with precision or a boundary, so far
    is_answered: bool = field(repr=False)  # has every cell with a stopping rule stopped?
    comparisons: "pl.DataFrame | None" = field(default=None, repr=False)
    boundary: "pl.DataFrame | None" = field(default=None, repr=False)
    curves: "pl.DataFrame | None" = field(default=None, repr=False)

    @property
    def done(self) -> int:
        return int(self.summary["runs"].sum())

    @property
    def finished(self) -> bool:
        return self.is_answered and self.done == self.planned

    @property
    def errors(self) -> int:
        return int(self.summary["errors"].sum())

    @property
    def measures(self) -> list[str]:
        """The summary's columns that have an interval."""
        return [name for name in self.summary.columns if f"{name}_low" in self.summary.columns]

    @property
    def cells(self) -> "pl.DataFrame":
        """The summary without the values that a search for a boundary tried."""
        asked = self.questions.get("boundary")
        summary = self.summary
        return summary.filter(summary[asked["setting"]].is_null()) if asked else summary

    def _repr_html_(self) -> str:
        answers = (each for each in (self.boundary, self.comparisons) if each is not None)
        return "".join(frame._repr_html_() for frame in (self.summary, *answers))


def load_sweep(folder: str | Path) -> Sweep:
    """The sweep in a folder, as far as it has got. It needs neither the study nor its inputs."""
    with reading(Path(folder)) as store:
        return read_sweep(store, Path(folder), answer_tables(store) | {"runs": runs_table(store)})


def read_sweep(store: Store, folder: Path, tables: dict[str, Table]) -> Sweep:
    study = store.study
    known = {key: study[key] for key in ("grid", "scenario", "replicates", "seed", "engines")}
    known |= {name: _frame(table) for name, table in tables.items()}
    stopped = [key for key in ("precision", "boundary") if study[key]]
    return Sweep(
        folder=folder,
        digests=store.digests(),
        questions={key: study[key] for key in ("precision", "compare", "boundary") if study[key]},
        planned=store.planned(),
        is_answered=all(len(store.answers(key)) == store.size for key in stopped),
        **known,
    )


def _frame(table: Table) -> "pl.DataFrame":
    import polars as pl

    rows = iter(table.rows)
    chunks = [pl.DataFrame(schema=table.columns)]
    while chunk := list(islice(rows, _CHUNK)):
        chunks.append(pl.DataFrame(chunk, table.columns, orient="row"))
    return pl.concat(chunks, rechunk=True)
