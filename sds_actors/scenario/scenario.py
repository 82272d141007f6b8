"""The scenario: everything a user may ask for, checked and frozen."""

from collections.abc import Mapping
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ValidationError

from sds_actors.errors import InputError
from sds_actors.scenario.nested_tables import FILES, anchor_paths, overlay, read_table
from sds_actors.scenario.network_settings import MAX_AGENTS, Complete, NetworkSettings
from sds_actors.scenario.problem_settings import ProblemSettings, implied_kind
from sds_actors.scenario.settings import Settings, explain
from sds_actors.scenario.swarm_settings import (
    ClockSettings,
    Halt,
    ProtocolSettings,
    Reseed,
    Start,
    Starts,
    Verify,
)
from sds_actors.scenario.values import MAX_INTEGER, Items, whole
from sds_actors.scenario.variant_settings import Role


def _switch(value: object) -> object:
    """`verify = true` takes the defaults, and `false` turns it off."""
    return ({} if value else None) if isinstance(value, bool) else value


class Scenario(Settings):
    """One run's settings. Tables are given as dicts, as in the TOML file."""

    seed: Annotated[int, whole(0, MAX_INTEGER - 1)] | None = None
    agents: Annotated[int, whole(1, MAX_AGENTS)] | None = None
    problem: ProblemSettings
    start: Starts = Start()
    reseeds: Items[Reseed] = ()
    protocol: ProtocolSettings = ProtocolSettings()
    clock: ClockSettings = ClockSettings()
    network: NetworkSettings = NetworkSettings()
    halt: Halt = Halt()
    verify: Annotated[Verify | None, BeforeValidator(_switch)] = None

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise InputError(explain(error, _homes())) from None

    @classmethod
    def load(cls, path: str | Path, changes: Mapping[str, Any] | None = None) -> Self:
        """Read a TOML file, with `changes` by dotted name. Its paths are relative to the file."""
        return cls.read(Path(path), Path(path).absolute().parent, changes or {})

    @classmethod
    def read(cls, path: Path, folder: Path, changes: Mapping[str, Any]) -> Self:
        """As `load`, with the file's paths taken from `folder`, which may itself be relative."""
        table = anchor_paths(read_table(path), folder)
        if "sweep" in table:
            raise InputError(f"{path} has a [sweep] table, so it is a study. Run it with sweep.")
        try:
            return cls(**overlay(table, changes))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def replace(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy with `changes` by dotted name, such as `{"network.loss": 0.2}`.

        What was left out follows the changes: a new latency brings a new timeout.
        """
        return type(self)(**overlay(self.as_given(), changes))

    def as_given(self) -> dict[str, Any]:
        """The settings that make this scenario, without those that were left to their defaults."""
        table = given_settings(self)
        problem = table["problem"]
        if "kind" not in self.problem.model_fields_set and implied_kind(problem) == problem["kind"]:
            del problem["kind"]
        return table

    def to_dict(self, *, base_names: bool = False) -> dict[str, Any]:
        """Plain JSON values. A Python object appears as `{"python": its type's name}`."""
        table: dict[str, Any] = plain(self, base_names)
        return table


def files_of(scenario: Scenario) -> dict[str, Path]:
    """The settings that name an input file."""
    files = {}
    for name in FILES:
        with suppress(AttributeError):  # not every kind has the setting
            files[name] = attrgetter(name)(scenario)
    return {name: each for name, each in files.items() if isinstance(each, Path)}


def _homes() -> dict[str, str]:
    """Where each key belongs, for a message to those who put it in another table."""
    homes = {key: f"{key}, above the first [table]" for key in ("seed", "agents", "reseeds")}
    for table in ("protocol", "clock", "network", "halt"):
        keys = type(Scenario.model_fields[table].default).model_fields
        homes |= {key: f"{table}.{key}" for key in keys if key != "kind"}
    return homes


def given_settings(settings: Settings) -> dict[str, Any]:
    """What was not left to a default, as nested tables. A table always names its kind."""
    values = {
        key: each for key, each in settings if key in settings.model_fields_set or key == "kind"
    }
    return {
        key: given_settings(value) if isinstance(value, Settings) else value
        for key, value in values.items()
    }


def plain(value: object, base_names: bool = False) -> Any:
    """A setting, or a table of them, as JSON values."""
    match value:
        case None | bool() | int() | float() | str():
            return value
        case Complete():
            return value.kind
        case Role():
            return value.to_dict()
        case Settings():
            return {
                key: _describe(item)
                if key == "hypotheses" and item is not None
                else plain(item, base_names)
                for key, item in value.__dict__.items()
            }
        case tuple():
            return [plain(item, base_names) for item in value]
        case Path():
            shown = value.absolute().name if base_names else str(value)
            return shown.encode(errors="replace").decode()
    return _describe(value)


def _describe(value: object) -> dict[str, str]:
    return {"python": getattr(value, "__name__", type(value).__name__)}
