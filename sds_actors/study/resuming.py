"""Whether a folder's runs belong to a study. One that has only grown may build on them."""

from pathlib import Path
from typing import Any

from sds_actors.core.version import __version__
from sds_actors.errors import InputError
from sds_actors.simulation import simulate
from sds_actors.study.grid import Study
from sds_actors.study.plan import Cell
from sds_actors.study.store import Store, digests


def check_same_study(store: Store, folder: Path, study: Study, cells: list[Cell]) -> None:
    stored = store.description()
    if stored and (difference := _difference(store, stored, study, cells)):
        raise InputError(
            f"{folder} holds the runs of a different study: {difference}. Name a new folder."
        )


def _difference(
    store: Store, stored: dict[str, Any], study: Study, cells: list[Cell]
) -> str | None:
    if study.cell(cells[0].choice).seed not in (None, stored["seed"]):
        return f"its seed is {stored['seed']}"
    if study.replicates < stored["replicates"]:
        return f"it has {stored['replicates']} replicates"
    if "plateau" not in stored:
        return "release 0.1.0 judged its runs by other rules"
    if study.plateau != stored["plateau"]:
        return f"its sweep.plateau is {str(stored['plateau']).lower()}"
    planned = {cell.key: cell for cell in cells}
    for key, inputs in store.inputs().items():
        if key not in planned:
            return "its settings or grid values differ"
        cell = planned[key]
        for name, _ in sorted(inputs.items() ^ digests(cell).items()):
            return f"{name} has changed"
        # Code cannot be compared, but what it does can.
        is_in_doubt = cell.has_objects or stored["version"] != __version__
        if is_in_doubt and not _repeats(store, study, cell):
            return "a stored run no longer repeats, so Python objects or sds-actors have changed"
    return None


def _repeats(store: Store, study: Study, cell: Cell) -> bool:
    row = next((row for row in store.rows(cell.key) if row.fingerprint), None)
    if row is None:
        return True
    result = simulate(study.cell(cell.choice).replace({"seed": row.seed}), engine=cell.engine)
    return result.fingerprint == row.fingerprint
