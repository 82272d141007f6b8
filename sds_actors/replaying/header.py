"""The log's first record: the scenario, and the input files that it names."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import orjson

from sds_actors.agents.event_kinds import LEVELS
from sds_actors.agents.traits import name_of
from sds_actors.agents.variants import LIBRARY
from sds_actors.core.files import digest
from sds_actors.core.network_read import NetworkRead
from sds_actors.errors import InputError
from sds_actors.log.intervention_event import amend
from sds_actors.log.schema import FORMAT, Extras, Record
from sds_actors.replaying.lines import blocks, json_object, opening
from sds_actors.scenario import Scenario
from sds_actors.scenario.nested_tables import overlay
from sds_actors.scenario.scenario import files_of
from sds_actors.scenario.settings import show
from sds_actors.scenario.upgrade import upgraded
from sds_actors.scenario.values import MAX_INTEGER
from sds_actors.scenario.variant_settings import Role


@dataclass(frozen=True)
class Header:
    """What a log's `run` event says. docs/events.md has each field."""

    format: int
    level: str
    is_from_logger: bool  # so its file may hold an application's own lines and fields
    scenario: Scenario  # with its files in the folder of inputs, whether or not they are there
    digests: frozenset[tuple[str, str]]  # of each input, after its name
    mappings: int
    width: int
    rerunnable: bool
    network: NetworkRead | None
    honest: int  # agents
    shares: dict[str, int]
    extras: Extras
    names: list[str]  # of a custom problem's hypotheses, if they are few

    def check_inputs(self, table: str = "") -> None:
        """Raise unless the files that a table names, by default all, are the ones the run read."""
        for setting, path in files_of(self.scenario).items():
            if setting.startswith(table):
                if not path.exists():
                    raise InputError(
                        f"{setting} is {str(path)!r}, which is not there. Name the folder that "
                        "has it with --inputs (in Python, inputs=)."
                    )
                for file in self._parts(setting, path):
                    if (file.name, digest(file, setting)) not in self.digests:
                        raise InputError(
                            f"{setting} is {str(file)!r}, which is not the file that the run "
                            "read: its SHA-256 differs. Name the folder that has the original."
                        )

    def _parts(self, setting: str, path: Path) -> tuple[Path, ...]:
        """The files behind a setting: its own, or the frames in a video's folder."""
        if path.name == "..":
            raise InputError(f"{setting} is '..' in the log, which is outside the inputs' folder.")
        if setting == "problem.file" and self.scenario.problem.kind == "video" and path.is_dir():
            from sds_actors.readers.video import open_video

            frames = open_video(path).files
            others = {file.name for file in files_of(self.scenario).values()}
            if gone := {name for name, _ in self.digests} - others - {f.name for f in frames}:
                raise InputError(f"{path} lacks the frame {min(gone)!r}. Put it back.")
            return frames
        return (path,)


def read_header(path: Path, inputs: Path) -> Header:
    """Of the log at `path`. `inputs` is the folder in which its input files are taken to lie."""
    with closing(blocks(path)) as unread:
        record, line, rest = opening(path, unread)
        amendments = list(_interventions(chain([rest], unread))) if record.get("live") else []
    version = record["format"]
    if version > FORMAT:
        raise InputError(
            f"{path} has log format {version}, but this version reads formats up to {FORMAT}. "
            "Upgrade sds-actors."
        )
    try:
        for amendment in amendments:
            amend(record["scenario"], amendment)
        return _header(record, inputs)
    except InputError as error:
        raise InputError(f"{path} is damaged at line {line}: {error}") from None
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        raise InputError(
            f"{path} is damaged at line {line}: a field is missing or of the wrong type. "
            "Use an unedited copy."
        ) from None


def _interventions(unread: Iterable[bytes]) -> Iterator[Record]:
    """A damaged line is passed over here. Reading the events reports it."""
    marked = (block for block in unread if b'"intervention"' in block)
    for line in chain.from_iterable(map(bytes.splitlines, marked)):
        record = json_object(line) if b'"intervention"' in line else None
        if record and record.get("event") == "intervention":
            yield record


def _header(record: Record, inputs: Path) -> Header:
    """A record that makes no sense raises `InputError`, or whatever Python raises over it."""
    scenario, roles = _scenario(record, inputs)
    halt, mappings, width = scenario.halt, record["mappings"], record["width"]
    honest = record.get("honest", scenario.agents)
    least_width = 1 if scenario.problem.kind in ("image", "video") else 0
    if (
        None in (scenario.seed, scenario.agents, halt.rule, halt.threshold, halt.max_time)
        or record["detail"] not in LEVELS
        or not (type(mappings) is type(width) is type(honest) is int)
        or not (mappings > 0 and least_width <= width <= MAX_INTEGER)
        or not 0 < honest <= (scenario.agents or 0)
    ):
        raise ValueError
    names_objects = b'{"python":' in orjson.dumps(record["scenario"])
    return Header(
        format=record["format"],
        level=record["detail"],
        is_from_logger=record.get("destination") == "logger",
        scenario=scenario,
        digests=frozenset((str(each["name"]), str(each["sha256"])) for each in record["inputs"]),
        mappings=mappings,
        width=width,
        rerunnable=not names_objects and all(role.kind for role in roles),
        network=NetworkRead.of(record["network"]) if record.get("network") else None,
        honest=honest,
        shares={str(name): int(size) for name, size in record.get("shares", {}).items()},
        extras={event: list(map(str, added)) for event, added in record.get("extras", {}).items()},
        names=list(map(str, record.get("names", ()))),
    )


def _scenario(record: Record, inputs: Path) -> tuple[Scenario, list[Role]]:
    """The scenario, with its files in the folder `inputs`, and its variants.

    This takes the variants out of the record, since they may be at hand even if they are classes.
    """
    roles = _roles(record["scenario"]["protocol"].pop("variant"))
    table = _revive(record["scenario"], "")
    table["protocol"]["variant"] = roles
    table = upgraded(table, record["format"])
    problem = table["problem"]
    if problem["kind"] == "fasta" and any(e["name"] == problem["target"] for e in record["inputs"]):
        problem["target"] = Path(problem["target"])  # its name alone may look like a sequence
    files = files_of(Scenario(**table))
    for setting, file in files.items():
        if str(file) != file.name:
            raise InputError(f"{setting} is {show(str(file))}, but a log names no folders.")
    placed = {setting: inputs / file for setting, file in files.items()}
    return Scenario(**overlay(table, placed)), roles


def _roles(logged: Any) -> list[Role]:
    """Version 1 had at most one variant, and only its class's name."""
    if isinstance(logged, dict):
        name = name_of(type(logged["python"], (), {}))
        logged = [{"kind": logged if name in LIBRARY else name, "share": 1}]
    return [Role.logged(table) for table in logged or []]


class _Absent(type):
    """Stands in for a Python object that a log only names: function, class, graph or sequence."""

    is_multigraph = None

    def __len__(cls) -> int:
        return 1

    def __call__(cls, *_: object, **__: object) -> NoReturn:
        raise InputError(f"{cls.__name__} is a Python object that a log only names. Give it anew.")

    __getitem__ = __call__


def _revive(value: Any, key: str) -> Any:
    """A logged setting, with a stand-in that passes its checks for each `{"python": name}`."""
    if isinstance(value, list):
        return [_revive(item, key) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() != {"python"}:
        return {name: _revive(item, name) for name, item in value.items()}
    if key in ("file", "target"):
        return np.empty(0).view(type(value["python"], (np.ndarray,), {}))
    return _Absent(value["python"], (), {})
