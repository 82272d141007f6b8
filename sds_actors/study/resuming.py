"""Which of a folder's runs a study may build on. It may ask anything of the same scenario."""

import sys
from collections.abc import Callable
from dataclasses import replace

from sds_actors.core.digest import digest
from sds_actors.errors import InputError
from sds_actors.study.cell_labels import VARIANT
from sds_actors.study.jobs import RELEASE, Job, repeated
from sds_actors.study.plan import Cell, overlap
from sds_actors.study.spec import Study
from sds_actors.study.store import Description, Store, digests
from sds_actors.study.terms import Terms


class Resumption:
    """`description` is the study's own, as the store is about to have it."""

    def __init__(
        self,
        store: Store,
        study: Study,
        description: Description,
        job: Callable[[Cell, tuple[int, ...]], Job],
    ) -> None:
        self._store, self._folder, self._job = store, store.folder, job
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
        if new["shard"] and _part(new) != _part(stored):
            raise InputError(
                f"{self._folder} holds {_part(stored)}, not {_part(new)}. "
                "Give each part a folder of its own."
            )
        if new["seed"] != stored["seed"]:
            raise self._refusal(f"its seed is {stored['seed']}")
        if new["plateau"] != stored["plateau"]:
            raise self._refusal(f"its sweep.plateau is {str(stored['plateau']).lower()}")
        if stored["terms"] and not stored["terms"]["is_blind"]:
            self._check_terms(stored["terms"], new["terms"])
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

    def _check_terms(self, kept: Description, new: Description) -> None:
        for name in Terms._fields:
            if new[name] != kept[name]:
                raise self._refusal(f"its {name} is {kept[name]:g}")
        if kept["last_event"] < new["last_event"] >= kept["deadline"]:
            raise self._refusal(
                f"its deadline is {kept['deadline']:g}, and a new cell has an event at "
                f"{new['last_event']:g}"
            )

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
        opaque = {recipe: each for recipe, each in self._opaque.items() if recipe in values}
        row = repeated(replace(self._job(cell, (0,)), first_seed=seed, plateau=False), opaque)
        is_same = all(value == values[recipe] for recipe, value in row.own.items())
        return is_same and row.values["fingerprint"] == fingerprint

    def _tell_of_edit(self, what: str) -> None:
        if what not in self._edited:
            self._edited.add(what)
            words = f"The code or data of {what} has changed, so its runs are made again."
            print(words, file=sys.stderr)

    def _refusal(self, why: str) -> InputError:
        return _refusal(self._store, why)


def check_judging(store: Store, has_terms: bool) -> None:
    """Refuse a folder whose runs were judged in another way, before any pilot is made for it."""
    if store.study and not store.is_current:
        raise _refusal(store, f"release {store.study['version']} judged its runs by other rules")
    if store.study and has_terms != bool(store.terms):
        judge = "halting rule judges" if has_terms else "deadline and line judge"
        raise _refusal(store, f"its {judge} them")


def _refusal(store: Store, why: str) -> InputError:
    return InputError(
        f"{store.folder} holds the runs of a different study: {why}. Name a new folder."
    )


def _part(description: Description) -> str:
    shard = description["shard"]
    return f"part {shard['number']}/{shard['count']}" if shard else "a whole sweep"
