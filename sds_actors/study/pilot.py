"""The pilot: a few runs of each cell, from which a study takes terms that suit it.

The line lies under the lowest cell that settles, so a cell in which nothing works cannot drag it
down. It also lies under that cell's dips, or a harmless event would often seem to have caused one.
The deadline suits the slowest cell that gets there.

A pilot run halts at equilibrium, since it only sets the terms. But a swarm that has settled on a
lesser match may yet leave it, so such a run is made again with no halting rule (`jobs.py`).
The pilot has seeds of its own, and depends on nothing but the study. So it is the same in every
shard.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sds_actors.core.randomness import derive
from sds_actors.study import measures
from sds_actors.study.jobs import Job
from sds_actors.study.plan import Cell, Planner
from sds_actors.study.spec import Study
from sds_actors.study.terms import LOWEST_LINE, Course, Scouting, Terms
from sds_actors.study.workers import Dispatcher, Pool

RUNS = 8  # of each cell
MOST_CELLS = 100  # a larger study pilots a sample
_UNDER = 0.8  # the line, as a part of the lowest level
_DIPS = 0.05  # the part of its time that a settled cluster may spend below the line
_AMPLE = 4  # the time given, in waits of the slowest cell. Three in four of its runs need one
_IF_NONE_ARRIVES = 1000  # the time given
_ROUND = (1, 1.5, 2, 3, 5, 7)  # it is one of these times 100, or times 1,000, and so on


class Piloted(NamedTuple):
    terms: Terms
    note: str | None = None  # why they may not suit
    is_blind: bool = False  # did every run fail? Such terms are not worth keeping


def pilot(
    planner: Planner,
    seed: int,
    job: Callable[[Cell, tuple[int, ...]], Job],
    pool: Pool,
    on_progress: Callable[[int, int], object] | None,
) -> Piloted:
    """Find the terms that the study does not state. `job` makes the job for some runs of a cell."""
    cells = {cell.key: cell for cell in planner.sample(MOST_CELLS)}
    runs, first_seed = tuple(range(min(RUNS, planner.study.replicates))), derive(seed, "pilot", 36)
    jobs = (replace(job(cell, runs), first_seed=first_seed) for cell in cells.values())
    found: dict[str, list[Scouting]] = {key: [] for key in cells}
    done, report = 0, on_progress or (lambda done, planned: None)
    report(done, len(cells) * len(runs))
    with closing(Dispatcher(pool, jobs).rows()) as arrivals:
        for rows in arrivals:
            for key, row in rows:
                found[key] += [row.scouting] if row.scouting else []
            done += len(rows)
            report(done, len(cells) * len(runs))

    study, scouted = planner.study, [each for each in found.values() if each]
    line = study.line or line_for(scouted)
    deadline = study.deadline or min(
        math.ceil(max(planner.last_event, study.branch_at or 0))
        + time_for(scouted, line, _asked_wait(study)),
        *(cell.longest for cell in planner.first),
    )
    return Piloted(Terms(float(deadline), line), _note(study, scouted), is_blind=not scouted)


def line_for(cells: Sequence[Sequence[Scouting]]) -> float:
    """The highest whole percentage that suits each cell, in its runs in which the best leads."""
    settled = [runs for runs in cells if sum(run.is_settled for run in runs) > len(runs) / 2]
    leading = [[run.course for run in runs if run.course.leads] for runs in settled or cells]
    lowest = min((_highest_line(courses) for courses in leading if courses), default=0)
    return max(math.floor(100 * lowest + 1e-9) / 100, LOWEST_LINE)


def _highest_line(courses: Sequence[Course]) -> float:
    """It need not suit every run, since the best may still be rising in one or two."""
    levels = [course.level for course in courses]
    dips = [np.quantile(course.at_end(course.best), _DIPS) for course in courses]
    return float(min(_UNDER * np.median(levels), np.quantile(dips, 0.25)))


def time_for(cells: Sequence[Sequence[Scouting]], line: float, asked: float = 0) -> float:
    """How long to go on after the last scheduled event. The wait `asked` must fit too."""
    judged = [[run.course.judged(line) for run in runs] for runs in cells]
    waits = [[run.converged_at for run in runs if run.converged_at is not None] for runs in judged]
    slow = [_AMPLE * float(np.quantile(each, 0.75)) for each in waits if each]
    needed = max(max(slow, default=_IF_NONE_ARRIVES), _AMPLE * asked)
    times = (step * 10**power for power in itertools.count(2) for step in _ROUND)
    return float(next(time for time in times if time >= needed))


def _asked_wait(study: Study) -> float:
    """The wait whose boundary the study seeks, if it seeks one."""
    asked = study.boundary
    return asked.at if asked and measures.named(asked.of, study.measures) == "median_time" else 0


def _note(study: Study, cells: Sequence[Sequence[Scouting]]) -> str | None:
    """Why the terms may not suit, in the words of the runs, but naming the study's settings."""
    runs = [run for each in cells for run in each]
    if not runs:
        return "Every run of the pilot failed, so these terms are arbitrary."
    if any(run.is_settled for run in runs):
        return None
    if study.line and any(run.course.judged(study.line).converged for run in runs):
        return None  # the deadline needs only waits, and not a level
    causes = Counter(run.note or "" for run in runs)
    cause = max(sorted(causes), key=causes.__getitem__)
    cause = cause.replace("halt.threshold", "sweep.line")  # a threshold would turn the terms off
    if study.deadline:  # it is the pilot's time limit
        cause = cause.replace("halt.max_time", "sweep.deadline")
    return f"No run of the pilot settled, so its deadline and line may not suit. {cause}".rstrip()
