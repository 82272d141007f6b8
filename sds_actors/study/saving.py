"""The study as its folder keeps it: a TOML file that `Study.load` reads back.

Its table `[sweep.origin]` names the inputs and the code, each with a digest. Neither is copied, and
code is never imported on a folder's word.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral, Real
from pathlib import Path

import numpy as np
import tomli_w

from sds_actors.agents.traits import name_of
from sds_actors.agents.variant import Variant
from sds_actors.core.outputs import STUDY_FILE
from sds_actors.core.version import __version__
from sds_actors.errors import InputError
from sds_actors.scenario.nested_tables import Table, overlay
from sds_actors.scenario.scenario import given_settings
from sds_actors.scenario.settings import Settings
from sds_actors.scenario.variant_settings import Role
from sds_actors.study import rare_table
from sds_actors.study.inputs import value_at
from sds_actors.study.plan import Planner
from sds_actors.study.spec import PYTHON
from sds_actors.study.store import FORMAT, Store
from sds_actors.study.sweep_tables import whole_file
from sds_actors.study.terms import Terms

_HEADER = """\
# The study that this folder holds. Each sweep writes this file anew.
# To resume or extend it: sds-actors sweep FOLDER

"""
_EXAMPLE_HEADER = """\
# A run that gets there. Each sweep writes this file anew.
# To watch it: sds-actors run FILE --log run.jsonl, and sds-actors report run.jsonl --out run.html

"""


def as_saved(
    planner: Planner, seed: int, terms: Terms | None, measures: Mapping[str, str], folder: Path
) -> Table:
    """`terms` are those to keep, if any. `measures` has the digest of each of the user's."""
    study = planner.study
    base, inputs = study.table(), {}
    for cell in planner.first:
        for each in cell.inputs:
            file = value_at(study.table(cell.choice), each.setting)
            # An absolute path would tell a colleague nothing but where the author keeps things.
            if file == value_at(study.table(), each.setting) and Path(str(file)).is_absolute():
                file = Path(str(file)).name
                base = overlay(base, {each.setting: file})
            entry = {"setting": each.setting, "file": str(file), "digest": each.digest}
            inputs[each.setting, str(file)] = entry | _way_to(Path(each.path), folder)
    code = dict.fromkeys(each for cell in planner.first for each in cell.code)
    code |= dict.fromkeys(("measures", name, digest) for name, digest in measures.items())
    sweep = {
        "replicates": study.replicates,
        "deadline": terms.deadline if terms else study.deadline,
        "line": terms.line if terms else study.stated_line,
        "plateau": study.plateau,
        "compare": study.compare,
        "precision": study.precision or None,
        "boundary": study.boundary,
        "branch_at": study.branch_at,
        "rare": study.rare,
        "cases": study.cases or None,
        "grid": study.grid or None,
        "origin": {
            "release": __version__,
            "format": study.origin.format if study.origin else FORMAT,
            "inputs": list(inputs.values()),
            "code": [dict(zip(("setting", "name", "digest"), each, strict=True)) for each in code],
        },
    }
    sweep = {key: each for key, each in sweep.items() if each is not None}
    return _plain_table(base | {"seed": seed, "sweep": sweep})


def moved(saved: Table, old: Path, new: Path) -> Table:
    """`saved` as the folder `new` would have it."""
    inputs = [
        {key: each for key, each in entry.items() if key != "path"}
        | (_way_to(old.resolve() / entry["path"], new) if "path" in entry else {})
        for entry in saved["sweep"]["origin"]["inputs"]
    ]
    return overlay(saved, {"sweep.origin.inputs": inputs})


def save(saved: Table, folder: Path) -> None:
    with whole_file(folder / STUDY_FILE) as file:
        file.write(_HEADER + tomli_w.dumps(saved))


def save_examples(store: Store) -> None:
    """Write the scenarios that rare.csv names, in place of those of an earlier sweep."""
    for path in store.folder.glob(rare_table.EXAMPLES.format("*")):
        if path.is_file() and path.read_bytes().startswith(_EXAMPLE_HEADER.encode()):
            path.unlink()
    is_answered = store.study["rare"] and not store.study["shard"]
    for answer in rare_table.answers(store) if is_answered else ():
        if table := rare_table.scenario_of(store, answer):
            path = store.folder / answer.file
            if path.exists():
                raise InputError(f"{path} is a file that no sweep wrote. Move it, and sweep again.")
            with whole_file(path) as file:
                file.write(_EXAMPLE_HEADER + tomli_w.dumps(table))


def _way_to(file: Path, folder: Path) -> dict[str, str]:
    """The relative `path`, unless there is none, or it would spell out the user's home folder."""
    file, folder = file.resolve(), folder.resolve()
    with suppress(ValueError, RuntimeError):  # on another drive, or there is no home
        home = Path.home().resolve()
        if folder.is_relative_to(home) or not file.is_relative_to(home):
            return {"path": Path(os.path.relpath(file, folder)).as_posix()}
    return {}


def _plain_table(table: Mapping[str, object]) -> Table:
    """A problem's own hypotheses may be millions, and are no use without its code."""
    return {
        str(key): {PYTHON: type(each).__name__} if key == "hypotheses" else _plain(each)
        for key, each in table.items()
    }


def _plain(value: object) -> object:
    """What TOML can hold. Anything else becomes `{ python = "its name" }`."""
    match value:
        case bool() | np.bool_():
            return bool(value)
        case Integral():
            return int(value)
        case Real():
            return float(value)
        case str() | Path():
            return str(value).encode(errors="replace").decode()
        case Settings():
            return _plain_table(given_settings(value))
        case Role():
            return _plain_table(value.to_dict())
        case type() if issubclass(value, Variant):
            return name_of(value)
        case Mapping():
            return _plain_table(value)
        case list() | tuple():
            return [_plain(each) for each in value]
        case None:
            return {PYTHON: "None"}
    return {PYTHON: getattr(value, "__name__", type(value).__name__)}
