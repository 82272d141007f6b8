"""What a worker does: some replicates of one cell, each reduced to a row."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from numbers import Real
from typing import NamedTuple

import numpy as np

from sds_actors.agents.mistakes import explained
from sds_actors.core.digest import source_digest
from sds_actors.core.version import __version__
from sds_actors.engines.trial import CYCLES
from sds_actors.errors import InputError
from sds_actors.readers.graphs import from_networkx
from sds_actors.result import Result, Trace
from sds_actors.scenario import Scenario
from sds_actors.scenario.network_settings import Networkx
from sds_actors.scenario.problem_settings import CustomProblem
from sds_actors.scenario.settings import show
from sds_actors.scenario.swarm_settings import Reseed
from sds_actors.simulation import Replicate, Replicates
from sds_actors.study.goal import Goal, at_every_tick
from sds_actors.study.inputs import Contents, Input, locate
from sds_actors.study.mean_curves import pack
from sds_actors.study.measures import COLUMNS, Observation, OwnMeasures, Row
from sds_actors.study.payload import Payload, Proof, has_users_code, prove
from sds_actors.study.splitting import split
from sds_actors.study.statistics import Floats
from sds_actors.study.terms import Course, Scouting, until
from sds_actors.truth import Truth, best_mappings, frame_at_halt, judged

SLICE = 0.5  # seconds, after which a worker hands in what it has
MAX_SCANNED = 1_000_000  # hypotheses of a custom problem
_SCOUTED = 4000  # the most samples that a run of the pilot hands in


# Taken on import, since a worker may outlive an upgrade of the files.
RELEASE = f"{__version__} (source {source_digest()[:8]})"


@dataclass(frozen=True)
class Job:
    """Some replicates of one cell, with all that a worker needs to run them."""

    key: str  # of the cell
    payload: Payload  # the scenario, and the measures by their names and digests
    problem: str  # the same for jobs that share their truth
    engine: str
    first_seed: int
    replicates: tuple[int, ...]
    inputs: tuple[Input, ...]
    contents: Contents = field(default_factory=dict, repr=False)
    plateau: bool = True  # is it to be measured?
    changes: tuple[float, ...] = ()  # the times at which the problem changes, within the limit
    events: tuple[float, ...] = ()  # from which waits count. Only a study with terms has any
    line: float | None = None  # of its terms. While there is none, the runs are the pilot's
    branch_at: float | None = None  # up to which each run is the scenario's own
    goal: Goal | None = None  # whose chance each replicate also estimates
    curved: int = 0  # replicates whose curves are kept
    may_fall_back: bool = False  # to plain Python, because `auto` chose the compiled engine
    trial_cycles: int = CYCLES  # how long a worker tries the user's code before its first run
    deaths: int = 0  # of workers, while it was under way

    def failed(self, replicate: int, why: str) -> Row:
        why = why[:1000].encode(errors="replace").decode()
        return Row(replicate, self.first_seed + replicate, "error", {}, {}, error=why)


class Report(NamedTuple):
    """What a worker hands in."""

    rows: list[Row]  # for the first of the replicates; none if the worker lacks the input files
    proof: Proof | None = None  # for the caller to check, if a user's code has travelled


# A worker tries each cell once, unless what it is sent changes.
_proofs: dict[tuple[str, str, int], Proof | None] = {}


def work(job: Job) -> Report:
    """Make runs for about a `SLICE` of time. A run that raises becomes an error row."""
    paths = {each.setting: locate(each, job.contents) for each in job.inputs}
    if None in paths.values():
        return Report([])
    scenario, measures = job.payload.open(job.problem)
    scenario = scenario.replace(paths) if paths else scenario
    if isinstance(topology := scenario.network.topology, Networkx):
        ready = from_networkx(topology.graph, topology.directed, topology.attributes)
        scenario = scenario.replace({"network.topology.graph": ready})
    proof = None
    if job.payload.has_travelled and has_users_code(scenario):
        tried = job.problem, job.key, hash(job.payload.pickled)
        proof = _proofs[tried] = _proofs.get(tried) or prove(scenario, job.engine, job.trial_cycles)
    kind = _PilotRuns if job.events and job.line is None else _RareRuns if job.goal else _Runs
    runs = kind(job, scenario, measures)
    rows, deadline = [], time.monotonic() + SLICE
    for replicate in job.replicates:
        try:
            rows.append(runs.row(replicate))
        except (Exception, SystemExit) as error:  # a user's own test may raise anything
            rows.append(job.failed(replicate, f"{type(error).__name__}: {explained(error)}"))
        if time.monotonic() > deadline:
            break
    job.payload.check_values(job.problem)
    is_unchanged = all(locate(each, {}) == paths[each.setting] for each in job.inputs)
    return Report(rows if is_unchanged else [], proof)


class _Runs:
    """Makes a job's runs, and reduces each to a row."""

    def __init__(self, job: Job, scenario: Scenario, measures: OwnMeasures) -> None:
        self._job, self._scenario, self._measures = job, scenario, measures
        # Verification that releases agents disperses clusters, so there is no plateau to measure.
        self._settles = job.plateau and not (scenario.verify and scenario.verify.release)

    @cached_property
    def _replicates(self) -> Replicates:
        """Made with the first row, since a scan of a user's problem may raise."""
        truth = _truth(self._job, self._scenario, len(self._job.changes))
        watch = truth.mappings if truth else ()
        return Replicates(self._scenario, watch=watch, settles=self._settles)

    def row(self, replicate: int) -> Row:
        job, seed = self._job, self._job.first_seed + replicate
        result, found, trace = self._run(self._replicates, seed)
        frame = frame_at_halt(result)
        if frame != len(job.changes):  # it halted before there was that to discover
            result = replace(result, discovery=None)
        is_right = judged(result, _truth(job, self._scenario, frame))
        if self._settles:
            run = Observation(result, is_right, found is not None, found)
        else:
            run = Observation(result, is_right, None, None)
        values, best = {name: column.take(run) for name, column in COLUMNS.items()}, []
        if job.line is not None:
            trace = result.trace  # without what came after the deadline
            course = self._course(trace)
            judgement, best = course.judged(job.line), [course.best]
            values |= judgement._asdict()
            result = replace(
                result,
                converged_at=judgement.converged_at,
                level=judgement.level,
                messages_to_converge=judgement.messages_to_converge,
            )
        point = result.winner and result.winner.point
        return Row(
            replicate=replicate,
            seed=seed,
            reason=result.reason,
            values=values,
            point=np.array(point).tobytes() if point else None,
            curve=pack(trace, *best) if replicate < job.curved else None,
            own={name: measured(name, each, result) for name, each in self._measures.items()},
        )

    def _run(self, replicates: Replicates, seed: int, reseeds: Sequence[Reseed] = ()) -> Replicate:
        if self._job.branch_at is not None:  # `seed` is only that of the future
            reseeds = [Reseed(time=self._job.branch_at, seed=seed)]
            seed = self._scenario.seed or 0
        try:
            return replicates.run(seed, self._job.engine, reseeds)
        except ArithmeticError:  # Python's numbers may go on where compiled ones cannot
            if not self._job.may_fall_back:
                raise
            return replicates.run(seed, "python", reseeds)

    def _course(self, trace: Trace) -> Course:
        job = self._job
        truths = [_truth(job, self._scenario, frame) for frame in range(len(job.changes) + 1)]
        return Course.of(trace, job.events, job.changes, truths)


class _RareRuns(_Runs):
    """Each row is that of a plain run, with one estimate by splitting beside it."""

    @cached_property
    def _particles(self) -> Replicates:
        scenario = at_every_tick(self._scenario).replace({"reseeds": ()})
        return Replicates(scenario, settles=False, keeps_all=True)

    def row(self, replicate: int) -> Row:
        row, goal = super().row(replicate), self._job.goal
        assert goal

        def distances(seed: int, reseeds: Sequence[Reseed]) -> tuple[Floats, Floats]:
            trace = self._run(self._particles, seed, reseeds).trace
            is_of_best = goal.mapping is None
            shares = self._course(trace).best if is_of_best else trace.share(goal.mapping or 0)
            return trace.time, goal.distances(shares)

        found = split(distances, goal.particles, row.seed, self._scenario.reseeds)
        return row._replace(splitting=found.packed())


class _PilotRuns(_Runs):
    """Each halts at equilibrium, unless that is on a lesser match, which the best may yet beat."""

    @cached_property
    def _replicates(self) -> Replicates:
        return Replicates(self._scenario.replace({"halt.after": self._job.events[-1]}))

    @cached_property
    def _unhalted(self) -> Replicates:
        return Replicates(until(self._scenario, None), settles=False)

    def row(self, replicate: int) -> Row:
        seed = self._job.first_seed + replicate
        result, found, trace = self._run(self._replicates, seed)
        course = self._course(trace)
        if found and not course.leads:
            course = self._course(self._run(self._unhalted, seed).trace)
        scouting = Scouting(course.thinned(_SCOUTED), found is not None, result.note)
        return Row(replicate, seed, result.reason, {}, {}, scouting=scouting)


def repeated(job: Job, measures: OwnMeasures) -> Row:
    """The first of a job's runs, made in this process. What it raises is not caught."""
    scenario, _ = job.payload.open(job.problem)
    return _Runs(job, scenario, measures).row(job.replicates[0])


def measured(recipe: str, measure: Callable[[Result], object], result: Result) -> float | None:
    """A user's measure of a run, as the store keeps it. Raises InputError if it is no number."""
    try:
        value = measure(result)
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, Real | None):
            raise TypeError(f"it gave {show(value)}, not a number, true, false or None")
        if value is None or not math.isfinite(value):
            return None
    except Exception as error:
        name = recipe.partition(" ")[0]
        raise InputError(f"the measure {name} failed: {type(error).__name__}: {error}") from None
    return value if isinstance(value, int) and abs(value) < 2**53 else float(value)


@lru_cache(16)
def _truths(problem: str) -> dict[int, Truth | None]:
    """By frame. `scan` itself cannot remember later frames, or a problem of Python objects."""
    return {}


def _truth(job: Job, scenario: Scenario, frame: int) -> Truth | None:
    problem, known = scenario.problem, _truths(job.problem)
    if isinstance(problem, CustomProblem):
        if problem.hypotheses is None and problem.best is None:  # a box with no known optimum
            return None
        if problem.hypotheses is not None and len(problem.hypotheses) > MAX_SCANNED:
            return None
    if frame not in known:
        known[frame] = best_mappings(scenario, frame)
    return known[frame]


def work_as(release: str, job: Job) -> Report:
    """`work`, if this worker has the sweep's release. Otherwise a table would mix two models."""
    if release != RELEASE:
        raise InputError(
            f"A worker has sds-actors {RELEASE}, but this sweep has {release}. Install the same "
            "on every worker and restart it. The finished runs are stored, and the sweep resumes."
        )
    return work(job)
