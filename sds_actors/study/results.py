"""What a sweep gives back, read from its folder alone."""

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sds_actors.study.labels import Label
from sds_actors.study.store import Store, reading
from sds_actors.study.tables import Table, runs_table, summary_table

if TYPE_CHECKING:
    import polars as pl

_CHUNK = 20_000  # rows that are Python objects at one time


@dataclass(frozen=True, eq=False)
class Sweep:
    folder: Path
    runs: "pl.DataFrame" = field(repr=False)  # a row for each run
    summary: "pl.DataFrame" = field(repr=False)  # a row for each cell, even one with no runs yet
    grid: dict[str, list[Label]]  # each setting's values, as the frames' columns hold them
    scenario: dict[str, Any] = field(repr=False)  # the table that the grid varies
    replicates: int
    seed: int
    engines: list[str]  # of the latest sweep into this folder
    digests: frozenset[str] = field(repr=False)  # of its input files

    @property
    def planned(self) -> int:
        return self.replicates * len(self.summary)

    @property
    def done(self) -> int:
        return int(self.summary["runs"].sum())

    @property
    def finished(self) -> bool:
        return self.done == self.planned

    @property
    def errors(self) -> int:
        return int(self.summary["errors"].sum())

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()


def load_sweep(folder: str | Path) -> Sweep:
    """The sweep in a folder, as far as it has got. It needs neither the study nor its inputs."""
    with reading(Path(folder)) as store:
        return read_sweep(store, Path(folder), runs_table(store), summary_table(store))


def read_sweep(store: Store, folder: Path, runs: Table, summary: Table) -> Sweep:
    study = store.description() or {}
    known = ("grid", "scenario", "replicates", "seed", "engines")
    digests = frozenset(each for files in store.inputs().values() for each in files.values())
    facts: list[Any] = [*(study[key] for key in known), digests]
    return Sweep(folder, _frame(runs), _frame(summary), *facts)


def _frame(table: Table) -> "pl.DataFrame":
    import polars as pl

    rows = iter(table.rows)
    chunks = [pl.DataFrame(schema=table.columns)]
    while chunk := list(islice(rows, _CHUNK)):
        chunks.append(pl.DataFrame(chunk, table.columns, orient="row"))
    return pl.concat(chunks, rechunk=True)
