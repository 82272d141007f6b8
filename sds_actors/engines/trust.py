"""Whether compiled code of a user's can be trusted to do what it does in plain Python.

The compiler refuses what it knows to differ from Python. What it does not know is caught here, by
observing: before the code's first run, both engines make the same trial, and must end it alike.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sds_actors.agents.mistakes import explained
from sds_actors.assembly import Setup
from sds_actors.core.digest import Digest, digest
from sds_actors.engines.comparing import difference_at_halt, first_difference
from sds_actors.engines.compiled.compiled_swarm import program, program_shape
from sds_actors.engines.compiled.layout import Shape
from sds_actors.engines.compiled.program_digest import has_users_code, program_digest
from sds_actors.engines.failed_trial import repair, where_they_part
from sds_actors.engines.opening import Options
from sds_actors.engines.trial import Ending, Trial, cycles_after, trials_of
from sds_actors.errors import CannotCompile, InputError
from sds_actors.result import Sample
from sds_actors.scenario.problem_settings import CustomProblem

_MOST_TRIALS = 10  # of one program; after those, new data gets a trial, but new settings do not
_QUICK = 0.001  # seconds; a look at the model that takes no longer is made at every sample


class ModelDigests(NamedTuple):
    """Digests of all that a user's compiled code depends on."""

    program: str
    data: str  # the problem's
    settings: str  # the starting values of the variants' fields
    undescribed: tuple[str, ...]


_passed: dict[str, dict[ModelDigests, bool]] = {}  # by program: did each model pass its trial?


def model_of(setup: Setup, shape: Shape) -> ModelDigests:
    """The model as it is now, which is read anew at each call."""
    code, problem = program_digest(shape), setup.scenario.problem
    held: tuple[object, ...] = ()
    if isinstance(problem, CustomProblem):
        held = problem.test, problem.cost, problem.draw, problem.hypotheses, problem.bounds
    data = digest(*held, entries=())
    settings = digest(setup.population.fields, setup.population.arrays)
    return ModelDigests(code.value, data.value, settings.value, code.undescribed)


def check_compiled(setup: Setup, level: int, must_be_kept: bool = False) -> None:
    """Compile the run's program, and give it a trial unless it has had one. Raises CannotCompile.

    With `must_be_kept`, a program that every run would have to compile again is refused too.
    """
    shape = program_shape(setup, level)
    program(setup, level)
    if not has_users_code(shape):
        return
    model = model_of(setup, shape)
    if model.undescribed and must_be_kept:
        raise CannotCompile(
            f"Every run would compile the code again, since nothing shows when "
            f"{model.undescribed[0]} has changed. Make it a plain function, a number or an array."
        )
    tried = {} if model.undescribed else _passed.setdefault(model.program, {})
    if tried.get(model):
        return
    # One failure makes all of a program's settings suspect, so each gets a full trial.
    data = [each.data for each in list(tried)] if all(tried.values()) else []
    if len(data) >= _MOST_TRIALS and model.data in data:
        return
    verdict = _verdict(setup, level, cycles_after(len(data)))
    tried[model] = not verdict  # a failure is tried again, since no digest shows some repairs
    if verdict:
        raise CannotCompile(verdict)


def _verdict(setup: Setup, level: int, cycles: int) -> str | None:
    """How the engines differ in a trial, in words, or None if they agree."""
    code = program_digest(program_shape(setup, level))
    for trial in trials_of(setup, "compiled", cycles, level):
        plain = trial.ending("python", may_stop_early=True)
        trial = trial.until(plain.time)
        compiled = trial.ending("compiled")
        if isinstance(compiled.error, CannotCompile):  # as when a number outgrows its 64 bits
            raise compiled.error
        if difference := _difference(trial, plain, compiled, code):
            return f"Compiled, this code differs from Python. {difference} {repair(code)}"
        if not plain.error:
            break
    return None


def _difference(trial: Trial, plain: Ending, compiled: Ending, code: Digest) -> str | None:
    """If both engines fail they agree, and the real run will show the error if it meets it."""
    if plain.result and compiled.result:
        one, other = plain.result, compiled.result
        is_alike = (one.fingerprint, one.messages) == (other.fingerprint, other.messages)
        if is_alike and not difference_at_halt(one, other):
            return None
        if difference := first_difference(trial.result, "python"):
            return where_they_part(trial, difference, code)
        return "One trial differed and the next did not. Keep no state between calls."
    if plain.error and compiled.error:
        return None
    engine, error = ("python", plain.error) if plain.error else ("compiled", compiled.error)
    assert error is not None
    raised = f"{type(error).__name__}: {explained(error).removesuffix('.')}"
    return f"In a trial, only the {engine} engine raised {raised}."


@contextmanager
def unchanged(setup: Setup, options: Options) -> Iterator[Options]:
    """Raise if the user's code or data is changed during a compiled run, which would not notice.

    Give the run the options that this yields. They look after each call of `on_sample`, which
    might undo a change before the end. With large data, looks take a tenth of the time at most.
    """
    shape = program_shape(setup, options.level)
    if not has_users_code(shape):
        yield options
        return
    before, on_sample, next_look = model_of(setup, shape), options.on_sample, 0.0

    def look() -> None:
        if model_of(setup, shape) != before:
            raise InputError(
                "The problem, or a global that the code reads, was changed during a compiled run. "
                'Compiled code keeps the values that it began with. Use engine="python".'
            )

    def sample_and_look(sample: Sample) -> object:
        nonlocal next_look
        assert on_sample is not None
        answer, start = on_sample(sample), time.monotonic()
        if start >= next_look:
            began = time.thread_time()
            look()
            cost = time.thread_time() - began
            next_look = start + 10 * cost if cost > _QUICK else 0.0
        return answer

    yield options._replace(on_sample=sample_and_look) if on_sample else options
    look()
