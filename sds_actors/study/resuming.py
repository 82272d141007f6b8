"""Which of a folder's runs a study may build on. It may ask anything of the same scenario."""

import sys
from pathlib import Path

from sds_actors.core.digest import digest
from sds_actors.errors import InputError
from sds_actors.simulation import simulate
from sds_actors.study.cell_labels import VARIANT
from sds_actors.study.jobs import RELEASE, measured
from sds_actors.study.plan import Cell, overlap
from sds_actors.study.spec import Study
from sds_actors.study.store import Description, Store, digests


class Resumption:
    """`description` is the study's own, as the store is about to have it."""

    def __init__(self, store: Store, folder: Path, study: Study, description: Description) -> None:
        self._store, self._folder, self._study = store, folder, study
        self._stored, self._new = store.study, description
        self._checked: set[str] = set()
        self._edited: set[str] = set()
        # The measures that could have changed without a new digest, by their names and digests.
        self._opaque = {
            description["measures"][name]: each
            for name, each in study.own_measures.items()
            if digest(each).undescribed
        }

    def check_study(self, cells: list[Cell]) -> None:
        """Refuse a folder that holds the runs of another scenario, seed or release."""
        stored, new = self._stored, self._new
        if not stored:
            return
        if not self._store.is_current:
            raise self._refusal(f"release {stored['version']} judged its runs by other rules")
        if new["shard"] and _part(new) != _part(stored):
            raise InputError(
                f"{self._folder} holds {_part(stored)}, not {_part(new)}. "
                "Give each part a folder of its own."
            )
        if new["seed"] != stored["seed"]:
            raise self._refusal(f"its seed is {stored['seed']}")
        if new["plateau"] != stored["plateau"]:
            raise self._refusal(f"its sweep.plateau is {str(stored['plateau']).lower()}")
        if not any(self._store.same_settings(cell.key) for cell in cells):
            varied = [*stored["varied"], *new["varied"], VARIANT]
            for name, value in stored["fixed"].items():
                is_varied = any(overlap(name, each) for each in varied)
                if new["fixed"].get(name, value) != value and not is_varied:
                    raise self._refusal(f"its settings or grid values differ, in {name}")
        for cell in cells:
            self.check_cell(cell)
        for name, recipe in new["measures"].items():
            if stored["measures"].get(name, recipe) != recipe:
                self._tell_of_edit(f"the measure {name}")

    def check_cell(self, cell: Cell) -> None:
        """Refuse the folder if it has this cell's settings with other inputs or other results."""
        if not self._stored or cell.key in self._checked:
            return
        self._checked.add(cell.key)
        alike = self._store.same_settings(cell.key)
        for key in [cell.key] if cell.key in alike else list(alike)[:1]:
            inputs, release = alike[key]
            if changed := inputs.items() ^ digests(cell).items():
                raise self._refusal(f"{min(changed)[0]} has changed")
            # An edited variant is a new one to try. An edited problem or graph is another study.
            if key != cell.key and any(name.startswith(VARIANT) for name, *_ in cell.code):
                self._tell_of_edit("a variant")
            elif (cell.code or self._opaque or release != RELEASE) and not self._repeats(key, cell):
                raise self._refusal(
                    "a stored run no longer repeats, so Python objects or sds-actors have changed"
                )
            elif key != cell.key:
                self._tell_of_edit("a Python object")

    def _repeats(self, key: str, cell: Cell) -> bool:
        """Code may also depend on what its digest cannot see, such as a file."""
        run = self._store.any_run(key)
        if run is None:
            return True
        seed, fingerprint, values = run
        scenario = self._study.cell(cell.choice, cell.value).replace({"seed": seed})
        result = simulate(scenario, engine="auto" if cell.may_fall_back else cell.engine)
        return result.fingerprint == fingerprint and all(
            measured(recipe, self._opaque[recipe], result) == values[recipe]
            for recipe in self._opaque.keys() & values.keys()
        )

    def _tell_of_edit(self, what: str) -> None:
        if what not in self._edited:
            self._edited.add(what)
            words = f"The code or data of {what} has changed, so its runs are made again."
            print(words, file=sys.stderr)

    def _refusal(self, why: str) -> InputError:
        return InputError(
            f"{self._folder} holds the runs of a different study: {why}. Name a new folder."
        )


def _part(description: Description) -> str:
    shard = description["shard"]
    return f"part {shard['number']}/{shard['count']}" if shard else "a whole sweep"
