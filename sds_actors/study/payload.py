"""Bringing a cell's model to a worker, and making sure that the worker has that very model.

A worker that imported the user's code from disk would miss whatever this process has changed in
it, and might find a later edit. So there are three safeguards, each for what the last one misses:

1. The user's modules travel in the payload, as this process has them.
2. A module that cannot travel is imported after all. So the worker compares each function and
   value that the code reads with the caller's, and each library's version.
3. Code may also depend on a file or on the machine. So the worker makes a trial, and its runs
   count only once the caller has ended the same trial alike.

The worker makes its trial first, so that code which kills its process kills only a worker.
"""

import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from copy import copy
from functools import lru_cache
from inspect import isfunction, ismodule
from typing import NamedTuple

import cloudpickle
import numpy as np

from sds_actors.assembly import assemble
from sds_actors.core.code import home, instructions
from sds_actors.core.digest import PLAIN, Digest, digest
from sds_actors.engines.trial import Ending, Trial, trials_of
from sds_actors.errors import InputError
from sds_actors.scenario import Scenario
from sds_actors.scenario.problem_settings import CustomProblem
from sds_actors.study.measures import OwnMeasures

Unpacked = tuple[Scenario, OwnMeasures]
_DATA = (*PLAIN - {type(None)}, list, tuple, dict, set, frozenset, np.ndarray, np.number)
_RESUMES = "The finished runs are stored, and the same sweep resumes."


class Payload:
    """A scenario and its measures. Any executor can carry them, even with lambdas inside."""

    def __init__(self, scenario: Scenario, measures: OwnMeasures) -> None:
        self._contents: Unpacked | None = scenario, measures
        self.pickled = b""
        self._values: dict[str, str] = {}
        self._libraries: dict[str, str] = {}

    @property
    def has_travelled(self) -> bool:
        return self._contents is None

    def pack(self) -> None:
        """Make it ready to be pickled. Raises InputError if something in it cannot be."""
        if self._contents and not self.pickled:
            reached = _reached(*self._contents)
            self.pickled = _pickled(self._contents, reached)
            self._values, self._libraries = _values(reached), reached.libraries

    def open(self, sweep: str = "") -> Unpacked:
        """The scenario and its measures. A worker keeps them for other jobs of the same `sweep`."""
        # Unpickling a class where it was made would cut its methods off from their globals.
        return self._contents or _unpickled(self.pickled, sweep).contents

    def check_values(self, sweep: str) -> None:
        """In a worker, after some runs: raise InputError if they read other values than the caller.

        What the code itself changes as it runs, such as a count of calls or a cache, may differ.
        """
        if self._contents or not (self._values or self._libraries):
            return
        contents, before = _unpickled(self.pickled, sweep)
        reached = _reached(*contents)
        for package, library in self._libraries.items():
            if (other := reached.libraries.get(package, library)) != library:
                raise InputError(
                    f"Your code uses {library}, but a worker has {other}. Install the same on "
                    f"every worker and restart it. {_RESUMES}"
                )
        after = _values(reached)
        _changing.update(name for name, value in before.items() if after.get(name) != value)
        for name, value in self._values.items():
            if before.get(name, value) != value and name not in _changing:
                raise InputError(
                    f"A worker has another {name} than this process, because it imported the "
                    "module from disk. Save the change in the file and restart any workers of "
                    "your own, or make it an attribute of the problem or a field of the variant. "
                    f"{_RESUMES}"
                )

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_contents": None}


class _Arrival(NamedTuple):
    contents: Unpacked
    values: dict[str, str]  # as they were before any run


_changing: set[str] = set()  # the names whose values this worker has seen its runs change


@lru_cache(4)  # so that what the code loads on its first call serves the next job too
def _unpickled(pickled: bytes, sweep: str) -> _Arrival:
    contents: Unpacked = pickle.loads(pickled)
    return _Arrival(contents, _values(_reached(*contents)))


def _reached(scenario: Scenario, measures: OwnMeasures) -> Digest:
    problem, roles = scenario.problem, scenario.protocol.variant or ()
    given = [*vars(problem).values(), *problem.tests] if isinstance(problem, CustomProblem) else []
    return digest(*given, *(role.kind for role in roles), *measures.values())


def _values(reached: Digest) -> dict[str, str]:
    """A digest of each function and each piece of plain data that the code reads, by its name.

    Other objects are left out, since pickling may change their insides. So is None, which often
    stands for something that is yet to be loaded.
    """
    found = {}
    for name, value in reached.read.items():
        if isfunction(value) and value in reached.followed:
            found[name] = instructions(value.__code__).hex()
        elif isinstance(value, _DATA):
            data = digest(value, follows=lambda _: False)
            if not data.named:
                found[name] = data.value
    return found


def _pickled(contents: Unpacked, reached: Digest) -> bytes:
    """With as many of the user's modules inside as can travel."""
    homes = (home(code) for code in reached.followed)
    every = {name for name, file in homes if name in sys.modules and file.endswith(".py")}
    # A module that the code reads by its name travels whole, so one lock in it is too many.
    whole = {code.__name__ for code in reached.followed if ismodule(code)}
    for modules in (every, every - whole):
        with suppress(pickle.PicklingError, TypeError), _by_value(modules):
            return bytes(cloudpickle.dumps(contents))
    try:
        return bytes(cloudpickle.dumps(contents))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The scenario or a measure cannot be sent to a worker: {error}. "
            "Open files, locks and the like inside your functions."
        ) from None


@contextmanager
def _by_value(modules: Iterable[str]) -> Iterator[None]:
    with ExitStack() as stack:
        for name in set(modules) - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


class Proof(NamedTuple):
    """Which trial a worker made of a cell, and how that ended."""

    cycles: int
    number: int  # among the cell's trials
    time: float
    outcome: str


def has_users_code(scenario: Scenario) -> bool:
    has_variant = any(role.is_users for role in scenario.protocol.variant or ())
    return has_variant or isinstance(scenario.problem, CustomProblem)


def prove(scenario: Scenario, engine: str, cycles: int) -> Proof | None:
    """Make a cell's trial in a worker. One engine will do, since the caller has compared both."""
    proof = None
    for number, trial in enumerate(_trials(scenario, engine, cycles)):
        ending = trial.ending(engine, may_stop_early=True)
        proof = Proof(cycles, number, ending.time, _outcome(ending))
        if ending.result:
            break
    return proof


def check(proof: Proof, payload: Payload, engine: str) -> None:
    """Repeat a worker's trial in the caller. Raises InputError if it ends otherwise."""
    scenario, measures = payload.open()
    trial = _trials(scenario, engine, proof.cycles)[proof.number].until(proof.time)
    with _restored(_reached(scenario, measures)):
        outcome = _outcome(trial.ending(engine))
    if outcome != proof.outcome:
        names = [role.name for role in scenario.protocol.variant or () if role.is_users]
        names += ["the problem"] if isinstance(scenario.problem, CustomProblem) else []
        raise InputError(
            f"A worker runs {' or '.join(names)} differently: a trial gave {proof.outcome} there, "
            f"and {outcome} here. Check the files, installed packages and environment variables "
            f"that the code reads, and that it keeps no state between calls. {_RESUMES}"
        )


def _trials(scenario: Scenario, engine: str, cycles: int) -> list[Trial]:
    setup = assemble(scenario.model_copy(update={"seed": 0}))
    with closing(setup.problem):
        return trials_of(setup, engine, cycles)


def _outcome(ending: Ending) -> str:
    if ending.result:
        return f"the fingerprint {ending.result.fingerprint}"
    return type(ending.error).__name__


@contextmanager
def _restored(reached: Digest) -> Iterator[None]:
    """Afterwards, the code's globals and attributes are as they were, and its caches no fuller.

    Otherwise code that opens a file on its first call would no longer be fit to send, and code
    that fills a cache would pass for edited.
    """
    containers = [each for each in reached.read.values() if isinstance(each, list | dict | set)]
    copies = [copy(each) for each in containers]
    scopes = [vars(each) for each in reached.owners if hasattr(each, "__dict__")]
    scopes += [code.__globals__ for code in reached.followed if isfunction(code)]
    saved = [{key: scope[key] for key in scope.keys() & reached.mentioned} for scope in scopes]
    try:
        yield
    finally:
        for scope, before in zip(scopes, saved, strict=True):
            for key in (scope.keys() & reached.mentioned) - before.keys():
                del scope[key]
            scope.update(before)
        for container, earlier in zip(containers, copies, strict=True):
            if isinstance(container, list):
                container[:] = earlier
            elif len(container) != len(earlier):
                container.clear()
                container.update(earlier)
