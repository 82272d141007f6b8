"""What a caller may ask of a run beyond its scenario, and opening and closing what that needs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sds_actors.agents.event_kinds import LEVELS, SAMPLES
from sds_actors.assembly import Setup
from sds_actors.errors import NO_MEMORY, InputError
from sds_actors.monitor.monitor import Monitor
from sds_actors.monitor.sampler import OnSample
from sds_actors.monitor.searching.observers import observers
from sds_actors.result import Interrupted, LogFailed, Result
from sds_actors.scenario import Scenario
from sds_actors.scenario.settings import show
from sds_actors.scenario.values import choose

if TYPE_CHECKING:
    from sds_actors.log.log_writer import Log


class Options(NamedTuple):
    log: Any  # a path, a logger or None
    level: int  # of the log
    force: bool
    on_sample: OnSample | None
    watched: NDArray[np.int64]  # sorted
    settles: bool = False  # does the run go on to equilibrium after its halt?
    is_live: bool = False  # may its scenario change while it runs?
    retried: tuple[type[Exception], ...] = ()  # errors after which the same log goes on

    @classmethod
    def checked(
        cls,
        log: Any = None,
        log_level: str = "changes",
        force: bool = False,
        on_sample: OnSample | None = None,
        watch: ArrayLike = (),
    ) -> Self:
        """From the arguments of `simulate`. Raises InputError before any file is touched."""
        if on_sample is not None and not callable(on_sample):
            raise InputError(
                f"on_sample is {on_sample!r}, but it is a function that takes a Sample."
            )
        level = LEVELS.index(option("log_level", log_level, LEVELS))
        return cls(log, SAMPLES if log is None else level, force, on_sample, _watched(watch))


def checked_scenario(scenario: object) -> Scenario:
    if not isinstance(scenario, Scenario):
        raise InputError(
            f"The scenario is a {type(scenario).__name__}. "
            "Make one with Scenario(...) or Scenario.load(path)."
        )
    return scenario


def option(name: str, value: str, options: tuple[str, ...]) -> str:
    """The one of `options` that the argument `name` spells."""
    try:
        return choose(value, options)
    except ValueError as error:
        raise InputError(f"{name} is {value!r}, but {error}") from None


def _watched(watch: ArrayLike) -> NDArray[np.int64]:
    with suppress(ValueError):  # a ragged list
        mappings = np.asarray(watch)
        if not mappings.size or (mappings.ndim == 1 and mappings.dtype.kind in "iu"):
            return np.sort(mappings.astype(np.int64), axis=None)
    raise InputError(
        f"watch is {show(watch)}, but it is a list of mappings as the log numbers them, "
        "such as [0, 29]."
    )


@contextmanager
def monitoring(setup: Setup, options: Options) -> Iterator[Monitor]:
    """A run's monitor, with its log open. The log and the problem's files are closed afterwards."""
    log: Log | None = None
    if options.log is not None:
        from sds_actors.log import log_writer

        log = log_writer.Log(
            options.log, setup, options.level, force=options.force, is_live=options.is_live
        )
    monitor: Monitor | None = None
    try:
        with closing(setup.problem):
            monitor = Monitor(
                setup,
                log,
                options.on_sample,
                observers(setup),
                options.watched,
                settles=options.settles,
            )
            yield monitor
    except Exception as error:
        if log and not isinstance(error, options.retried):
            log.write_error(error, monitor.time if monitor else 0.0)
        if isinstance(error, MemoryError):
            raise MemoryError(NO_MEMORY) from error
        raise
    finally:
        if log:
            log.close()


def outcome(result: Result, monitor: Monitor) -> Result:
    """The result of a run whose log is closed. If it was cut short, an error that holds it."""
    if monitor.log and monitor.log.failure:
        cause = monitor.log.failure.strerror or monitor.log.failure
        raise LogFailed(f"The log is incomplete, because writing it failed: {cause}.", result)
    if monitor.interrupted:
        raise Interrupted(result)
    return result
