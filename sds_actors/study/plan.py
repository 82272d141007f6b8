"""Checking every cell of a study before the first run, and noting what is known of each."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from sds_actors import theory
from sds_actors.assembly import assemble
from sds_actors.errors import InputError
from sds_actors.scenario import Scenario
from sds_actors.simulation import choose_engine
from sds_actors.study.grid import Choice, Study
from sds_actors.study.inputs import Input, inputs_of
from sds_actors.study.labels import Label


class Cell(NamedTuple):
    choice: Choice
    key: str  # a digest of its settings, by which the store knows it
    inputs: tuple[Input, ...]
    engine: str
    has_objects: bool  # Python objects, which the key knows by name alone
    has_random_graph: bool
    facts: str  # JSON: its grid values, derived settings and predictions


def plan(study: Study, engine: str) -> list[Cell]:
    cells = []
    for choice in study.choices():
        try:
            cells.append(_cell(study, choice, engine))
        except InputError as error:
            source = f"{study.file}: " if study.file else ""
            values = ", ".join(f"{key} = {each}" for key, each in study.labels_of(choice).items())
            where = f" (In the cell with {values[:300]}.)" if values else ""
            raise InputError(f"{source}{error}{where}") from None
    return cells


def _cell(study: Study, choice: Choice, engine: str) -> Cell:
    scenario = study.cell(choice)
    setup = assemble(scenario.model_copy(update={"seed": scenario.seed or 0}))
    with closing(setup.problem):
        prediction = theory.predict(setup)
    given, resolved = _settings(scenario), _settings(setup.scenario)
    plateau = prediction.plateau or (None, None)
    facts = {
        "values": study.labels_of(choice),
        "derived": {
            name: resolved[name]
            for name, value in given.items()
            if resolved.get(name, value) != value and name not in study.grid
        },
        "predictions": {
            "predicted_plateau": plateau[0],
            "predicted_cluster": plateau[1],
            "weakest_match": prediction.weakest_match,
            "first_hit": prediction.first_hit,
        },
    }
    # Cells may come to the same settings, as in lock-step with any latency, so values count too.
    values = {name: _as_text(label) for name, label in study.labels_of(choice).items()}
    identity = json.dumps([resolved, values], sort_keys=True)
    return Cell(
        choice=choice,
        key=hashlib.sha256(identity.encode()).hexdigest()[:32],
        inputs=inputs_of(scenario),
        engine=choose_engine(engine, setup, study.runs),
        has_objects=any(name.endswith(".python") for name in resolved),
        has_random_graph=scenario.network.topology.kind in ("random", "small-world", "scale-free"),
        facts=json.dumps(facts),
    )


def _settings(scenario: Scenario) -> dict[str, Any]:
    settings = dict(_dotted(scenario.to_dict(base_names=True), ""))
    del settings["seed"]
    return settings


def _dotted(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _as_text(label: Label) -> str:
    """The same text whether the column holds whole numbers, fractions or a mixture with text."""
    return (label if isinstance(label, str) else json.dumps(label)).removesuffix(".0")
