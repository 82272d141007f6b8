"""`explain`: how the chance of a run's outcome changed along it, in a table and in words."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from sds_actors import truth
from sds_actors.errors import InputError
from sds_actors.replaying.run_log import RunLog
from sds_actors.result import Result
from sds_actors.scenario import Scenario
from sds_actors.simulation import simulate
from sds_actors.study.sweeping import OnProgress
from sds_actors.study.turning import Found, Outcome, Turn, follow
from sds_actors.study.workers import Runner
from sds_actors.view.intervention_marks import interventions
from sds_actors.view.run_view import Run
from sds_actors.view.words import counted, listed, number, percent, plain

_SLIGHT = 0.1  # a smaller change of the chance is not worth a word


def explain(
    run: RunLog | Scenario | Result | str | os.PathLike[str],
    outcome: Outcome | None = None,
    *,
    engine: str = "auto",
    workers: int | None = None,
    executor: "Runner | None" = None,
    on_progress: OnProgress | None = None,
) -> "Explanation":
    """When was this run decided? Give its log, its scenario with the seed, or its result.

    By default the outcome is that a best mapping leads at the time at which the run halted.
    `outcome` tells it from a `Result` instead, and each future then halts by the scenario's rule.
    The other arguments are those of `sweep`.
    """
    if outcome is not None and not callable(outcome):
        raise InputError("outcome is a function that takes a Result, and gives true or false.")
    given = RunLog(Path(run)) if isinstance(run, str | os.PathLike) else run
    folder = TemporaryDirectory()
    result, log = _repeated(given, Path(folder.name) / "run.jsonl")
    if not result.time:
        raise InputError("The run halted at time 0, so there is nothing to explain.")
    found = follow(result, outcome, engine, workers, executor, on_progress)
    return Explanation(result, log, found, outcome is None, folder)


def _repeated(run: object, spare: Path) -> tuple[Result, RunLog]:
    """The run made anew, and a log of its changes, which is written to `spare` if it has none."""
    if isinstance(run, RunLog):
        result = run.rerun()
        _check_repeats(run.result, result)
        if run.has("changes") and run.result.fingerprint:
            return result, run
        run = result
    if not isinstance(run, Scenario | Result):
        raise InputError(f"The run is a {type(run).__name__}. Give a log, a Scenario or a Result.")
    scenario = run if isinstance(run, Scenario) else run.scenario
    if scenario.seed is None:
        raise InputError("The scenario has no seed, so it is not one run. Give it the run's seed.")
    if isinstance(run, Result) and run.reason in ("stopped", "interrupted") and run.time:
        scenario = scenario.replace({"halt.max_time": run.time})
    result = simulate(scenario, engine="auto", log=spare)
    if isinstance(run, Result):
        _check_repeats(run, result)
    return result, RunLog(spare)


def _check_repeats(first: Result, again: Result) -> None:
    if first.fingerprint not in (None, again.fingerprint):
        raise InputError(
            f"The run does not repeat: its fingerprint was {first.fingerprint}, and is now "
            f"{again.fingerprint}. Use the release and the code that made it."
        )


class Explanation:
    """What `explain` found. As text, it is its `sentence`."""

    def __init__(
        self, result: Result, log: RunLog, found: Found, is_of_best: bool, folder: object
    ) -> None:
        self.result, self.log = result, log
        self.turn: Turn | None = found.turn
        self.runs, self.is_of_best = found.runs, is_of_best
        columns = dict.fromkeys(("time", "chance", "chance_low", "chance_high"), float)
        rows = [(time, *estimate) for time, estimate in found.curve.items()]
        self.curve = pl.DataFrame(rows, columns, orient="row")
        self.subject = "chance of being right" if is_of_best else "chance of the outcome"
        self._folder = folder  # which may hold the log, and goes when this does

    @cached_property
    def events(self) -> pl.DataFrame:
        """The log's events within the turn. Without one there are none."""
        start, end = self.turn[:2] if self.turn else (0, 0)
        within = pl.col("time").is_between(start, end, closed="right")
        return pl.concat(batch.filter(within) for batch in self.log.batches())

    @cached_property
    def sentence(self) -> str:
        chances, end = self.curve["chance"], number(self.result.time)
        first, last = percent(chances[0], 0), percent(chances[-1], 0)
        if self.turn:
            start, stop, before, after = self.turn
            words = (
                f"The {self.subject} {'rose' if after > before else 'fell'} from "
                f"{percent(before, 0)} to {percent(after, 0)} between {number(start)} and "
                f"{number(stop)}"
            )
            return " ".join([f"{words}{self._clusters(self.turn)}.", *self._scheduled(self.turn)])
        if np.ptp(chances.to_numpy()) < _SLIGHT:
            return (
                f"The run was never in much doubt: the {self.subject} was {first} at the start, "
                f"and stayed near {last} until time {end}."
            )
        farthest = max(chances, key=lambda each: abs(each - chances[-1]))
        detour = f", by way of {percent(farthest, 0)}," * (abs(farthest - chances[0]) >= _SLIGHT)
        return (
            f"The run drifted: the {self.subject} went from {first} at the start{detour} to {last} "
            f"at time {end}, with no clear step."
        )

    @cached_property
    def shown(self) -> Run:
        """The run, for the words and the page."""
        return Run(self.log)

    def report(self, out: str | Path, *, force: bool = False) -> None:
        """Write one self-contained page, with the curve above the player."""
        from sds_actors.view.pages.explanation_page import explanation_page
        from sds_actors.view.showing import save_page

        save_page(explanation_page(self), Path(out), self.log, force)

    def __str__(self) -> str:
        return self.sentence

    def __repr__(self) -> str:
        return f"<Explanation: {self.sentence}>"

    def _scheduled(self, turn: Turn) -> Iterator[str]:
        for kind, met in interventions(self.shown):
            for each in (each for both in met for each in both if each):
                if kind.name != "reseeded" and turn.start < each.time <= turn.end:
                    yield f"At {number(each.time)}, {each.sentence[0].lower()}{each.sentence[1:]}"

    def _clusters(self, turn: Turn) -> str:
        """What became of the best and of its main rival during the turn, as a clause."""
        run = self.shown
        if run.bounds is not None:  # in a box, each copy is a new point
            return ""
        check = truth.check(self.result)
        best = check.mappings if check else np.zeros(0, np.int64)
        names = {each: run.name(each) for each in run.ranking[:2]}
        if len(best):
            top = next((each for each in run.ranking if each in best), int(best[0]))
            rivals = [each for each in run.ranking if each not in best][:1]
            names = {top: f"the best match ({run.name(top)})"}
            names |= {each: f"a lesser match ({run.name(each)})" for each in rivals}
        before, after = (each.copy() for each in self.log.holdings(turn[:2]))
        clauses = []
        for mapping, name in names.items():
            had, has = int((before == mapping).sum()), int((after == mapping).sum())
            if has and not had and (finder := self._finder(mapping, turn)):
                clauses.append(f"agent {finder} found {name}")
            elif had != has:
                clauses.append(f"{name} went from {counted(had, 'agent')} to {has or 'none'}")
        return f", when {listed(clauses)}" if clauses else ""

    def _finder(self, mapping: int, turn: Turn) -> str | None:
        """The agent to whose discovery in the turn the cluster goes back, if there is one."""
        roots = self.log.recruitment_tree(mapping, turn.end).filter(generation=0)
        if not len(roots) or roots["time"][0] <= turn.start or any(self._scheduled(turn)):
            return None
        return plain(self.shown.labels.get(roots["agent"][0], roots["agent"][0]))
