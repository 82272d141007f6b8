"""Writing the log: to a file through structlog, or to the caller's own logger.

structlog's global configuration is neither read nor changed.
"""

import gzip
import io
import logging
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np
import orjson
import structlog
from numpy.typing import NDArray
from structlog.typing import EventDict

from sds_actors.agents.event_kinds import LEVELS
from sds_actors.agents.mistakes import explained
from sds_actors.assembly import Setup
from sds_actors.core.files import digest
from sds_actors.core.outputs import check_output
from sds_actors.errors import InputError
from sds_actors.log.content import content_fields
from sds_actors.log.rows import (
    MESSAGE_NAMES,
    QUESTION_NAMES,
    RowColumn,
    RowReader,
    Rows,
    in_order,
    planned_rows,
)
from sds_actors.log.schema import EVENTS, FORMAT, LOGGER_NAMES, Extras, Record

_BUFFER = 2**16
_BATCH = 2**14  # rows that become Python objects at once
_MAX_NAMED = 100  # hypotheses whose names the header lists
_LONGEST_ERROR = 2000  # letters
_PLACED = ("activate", "recruit", "decide")  # the agents' events that have a point in a box

Points = Callable[[NDArray[np.int64]], NDArray[np.float64]]  # in a box, each mapping's point


class KeywordLogger(Protocol):
    """Such as structlog's."""

    def info(self, **fields: object) -> object: ...


AnyLogger = KeywordLogger | logging.Logger | logging.LoggerAdapter[logging.Logger]


class Log:
    """One run's log. `destination` is a path, or a logger of the caller's.

    A failure to write raises nothing, so that the run keeps its result. It is kept in `failure`.
    """

    def __init__(
        self, destination: object, setup: Setup, level: int, *, force: bool, is_live: bool
    ) -> None:
        self.failure: OSError | None = None
        self._setup, self._level, self._files = setup, level, ExitStack()
        self._has_ended = False
        self._written = -1  # the tick up to which the planned rows are written
        self._planned, self._reader = planned_rows(setup, level), RowReader(setup)
        self._emit: Callable[[Record], object]
        if isinstance(destination, str | os.PathLike):
            header = _header(setup, level, "file")  # it may refuse, so before any file is touched
            self._emit = _file_emitter(self._open(Path(destination), force))
        elif hasattr(destination, "info"):
            header = _header(setup, level, "logger")
            self._emit = partial(tell_logger, destination)
        else:
            raise InputError(f"log is {destination!r}, but it is a path or a logger.")
        self.write(header | {"live": True} if is_live else header)

    def _open(self, path: Path, force: bool) -> BinaryIO:
        check_output(path, "log", force, self._setup.files)
        try:
            is_stream = path.exists() and not path.is_file()
            file = self._files.enter_context(
                path.open("wb" if force or is_stream else "xb", _BUFFER)
            )
        except OSError as error:
            raise InputError(
                f"The log {path} cannot be written: {error.strerror}. Choose another place."
            ) from None
        if path.suffix.lower() != ".gz":
            return file
        packed = gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0)
        return self._files.enter_context(io.BufferedWriter(packed, _BUFFER))

    def write(self, record: Record) -> None:
        self._write_all((record,))
        self._has_ended |= record["event"] in ("halt", "error")

    def write_error(self, error: Exception, time: float) -> None:
        """End the log of a run that raised `error`, unless it has ended already."""
        words = f"{type(error).__name__}: {explained(error)}"[:_LONGEST_ERROR]
        with suppress(Exception):  # the caller's logger may be what raised
            note = words.encode(errors="backslashreplace").decode()
            self.write({"event": "error", "time": max(time, 0.0), "note": note})

    def write_rows(self, rows: Rows, now: int, points: Points) -> None:
        """`rows` are all that agents noted up to and including the tick `now`."""
        self._written = now
        if due := self._planned[:, RowColumn.TICK].searchsorted(now, "right"):
            rows, self._planned = np.concatenate([self._planned[:due], rows]), self._planned[due:]
        if len(rows):
            rows = in_order(rows)
            for low in range(0, len(rows), _BATCH):
                batch = self._reader.records(rows[low : low + _BATCH])
                self._write_all(
                    _with_points(batch, points) if self._setup.problem.keeps_points else batch
                )

    def replan(self, setup: Setup) -> None:
        """A live swarm's schedule has changed."""
        planned = planned_rows(setup, self._level)
        self._planned = planned[planned[:, RowColumn.TICK] > self._written]

    def _write_all(self, batch: Iterable[Record]) -> None:
        # After a failure nothing more is written, so the log cannot pass for whole.
        if self.failure is None and not self._has_ended:
            try:
                emit = self._emit
                for record in batch:
                    emit(record)
            except OSError as error:
                self.failure = error

    def close(self) -> None:
        try:
            self._files.close()
        except OSError as error:
            self.failure = self.failure or error


class _Emitter(structlog.BoundLoggerBase):
    def emit(self, record: Record) -> None:
        # Passing the record whole is twice as fast as spreading it into keywords.
        line, _ = self._process_event("write", None, record)
        self._logger.write(*line)


def _file_emitter(file: BinaryIO) -> Callable[[Record], None]:
    def render(_logger: object, _method: str, record: EventDict) -> bytes:
        return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)

    return _Emitter(file, processors=[render], context={}).emit


def tell_logger(logger: AnyLogger, record: Record) -> None:
    fields = {LOGGER_NAMES.get(name, name): value for name, value in record.items()}
    if not isinstance(logger, logging.Logger | logging.LoggerAdapter):
        logger.info(**fields)
        return
    # An adapter puts its own `extra` in the place of the call's, so join the two here.
    text, extra = fields["event"], fields
    while isinstance(logger, logging.LoggerAdapter):
        text, options = logger.process(text, {"extra": dict(extra)})
        logger, extra = logger.logger, {**(options.get("extra") or {}), **extra}
    logger.info(text, extra=extra)


def _with_points(batch: Iterable[Record], points: Points) -> list[Record]:
    batch = list(batch)
    placed = [record for record in batch if record["event"] in _PLACED]
    found = points(np.array([record["mapping"] for record in placed], np.int64))
    for record, point in zip(placed, found.tolist(), strict=True):
        record["point"] = point
    return batch


def _header(setup: Setup, level: int, destination: str) -> Record:
    scenario = setup.scenario.to_dict(base_names=True)
    return {
        "event": "run",
        "time": 0.0,
        "format": FORMAT,
        "detail": LEVELS[level],
        "destination": destination,
        "scenario": scenario,
        "inputs": [
            {"name": file.name.encode(errors="replace").decode(), "sha256": digest(file)}
            for file in setup.files
        ],
        "mappings": setup.problem.size,
        "width": setup.problem.width,
        "names": _names(setup),
        "network": setup.read and setup.read.to_dict(),
        "honest": setup.population.honest,
        "shares": setup.shares,
        "extras": _extras(setup),
        "rerunnable": b'{"python":' not in orjson.dumps(scenario),
    }


def _names(setup: Setup) -> list[str]:
    """Of every hypothesis, if they are few. Events name only those that gather a cluster."""
    problem = setup.problem
    if problem.size > _MAX_NAMED or not problem.has_fixed_mappings:
        return []
    return [name for mapping in range(problem.size) for name in problem.label(mapping).values()]


def _extras(setup: Setup) -> Extras:
    stack = setup.population.actors
    built_in_messages = {*MESSAGE_NAMES.values(), *QUESTION_NAMES.values()}
    taken = {*EVENTS, "run", "fields"}.intersection(stack.events)
    taken |= built_in_messages.intersection(dict(stack.messages))
    if taken:
        raise InputError(
            f"A variant declares {min(taken)!r}, which the log has already. Rename it."
        )
    extras: Extras = {}
    content = {name for _, prototype in stack.messages for name in content_fields(prototype)}
    if content:
        extras |= dict.fromkeys(("send", "deliver", "drop"), sorted(content))
    if setup.problem.keeps_points:
        extras |= {event: ["point"] for event in (*_PLACED, "leader", "cluster", "match")}
    if setup.wiring.latency is not None:
        extras["recruit"] = [*extras.get("recruit", ()), "latency"]
    return extras | {event: ["agent", "value"] for event in stack.events}
