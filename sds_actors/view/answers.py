"""A sweep's answers in words, for the terminal and the report alike.

A smaller cluster is reached sooner, so a sentence that gives a time to converge gives its level.
"""

import math
import re
from typing import TYPE_CHECKING, Any

from sds_actors.result import FINISHED
from sds_actors.scenario.swarm_settings import REACHED, Halt
from sds_actors.study.measures import Kind, Measure, named
from sds_actors.view.outcome import criterion
from sds_actors.view.words import counted, number, percent

if TYPE_CHECKING:
    from sds_actors.study import Sweep

Cell = dict[str, Any]  # a row of one of the sweep's tables

_BY_VERIFICATION = [reason for reason in FINISHED if reason != "converged"]


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def amount(measure: Measure, value: float) -> str:
    """A value of a measure, without its unit."""
    if measure.is_share:
        return percent(value, 0 if measure.kind is Kind.SHARE else 1)
    return figure(value)


def needs_level(measure: Measure) -> bool:
    """Is it taken at the moment of converging, and so depends on the level that was reached?"""
    return measure.bound is not None


def spoken(value: object) -> str:
    """A grid value, shorter: `{ kind = "ring", degree = 4 }` becomes `ring, degree 4`."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return f"{value:,.10g}"
    if value.startswith(("{", "[{")):
        return re.sub(r'^\[?\{ | \}\]?$|\bkind = |"| =', "", value)
    return value


def is_timed(sweep: "Sweep") -> bool:
    """Are all runs meant to go on to their time limit, so that converging is no question?"""
    return _halt_setting(sweep, "rule") == {"time"} and not sweep.summary["converged"].sum()


def meaning_of_converged(sweep: "Sweep") -> str:
    """What "converged" means in this study, whatever its halting rule."""
    rules = _halt_setting(sweep, "rule")
    if is_timed(sweep):
        return "Every run goes on to halt.max_time, so none is said to converge."
    if sweep.runs["reason"].is_in(_BY_VERIFICATION).any():
        return "A run counts as converged if it met its halting rule, or verification ended it."
    if len(rules) != 1 or None in rules:
        return "A run has converged if it met the halting rule of its cell."
    if rules == {"equilibrium"}:
        return (
            "A run has converged if the swarm reached equilibrium. Its level is the share of the "
            "swarm at which the winner settled, and its time to converge is when the winner first "
            f"had {percent(REACHED)} of that."
        )
    thresholds, holds = (_halt_setting(sweep, name) - {None} for name in ("threshold", "hold"))
    threshold = _span([percent(each) for each in sorted(thresholds)]) or "halt.threshold"
    hold = _span([number(each) for each in sorted(holds)]) or "halt.hold"
    return f"In this study, a run has converged if {criterion(rules.pop(), threshold, hold)}."


def late_start(sweep: "Sweep") -> str:
    """What must be said where times are held up by `halt.after`; else an empty string."""
    times = sorted(_halt_setting(sweep, "after") - {None})
    if not any(times) or is_timed(sweep):
        return ""
    return (
        f"Convergence counts only from time {_span([number(each) for each in times])} on, so no "
        "time to converge is shorter. That is halt.after: by default, the last scheduled event."
    )


def _halt_setting(sweep: "Sweep", key: str) -> set[Any]:
    """The values that a setting of `[halt]` has in the runs, with None for one that is unknown."""
    if "halt" in sweep.runs.columns:  # the whole table varies
        return {None}
    stated = sweep.scenario.get("halt", {}).get(key, Halt.model_fields[key].default)
    if f"halt.{key}" not in sweep.runs.columns:
        return {stated}
    return {stated if each is None else each for each in sweep.runs[f"halt.{key}"].unique()}


def _span(values: list[str]) -> str:
    return f"{values[0]} to {values[-1]} (by cell)" if len(set(values)) > 1 else "".join(values[:1])


def precision_notes(sweep: "Sweep") -> list[str]:
    """What the study asked for, and which cells fell short."""
    if "precision" not in sweep.questions:
        return []
    reaches = " and ".join(f"{key} ±{each:g}" for key, each in sweep.questions["precision"].items())
    outcomes = sweep.cells["precision"].to_list()
    words = {
        "reached": f"reached the precision asked for, {reaches}",
        "capped": f"hit the cap of {sweep.replicates:,} replicates before reaching {reaches}",
        "unmeasured": f"stopped because too few runs have a value to reach {reaches}",
    }
    return [
        f"{outcomes.count(outcome):,} of {len(outcomes):,} cells {what}."
        for outcome, what in words.items()
        if outcome in outcomes
    ]


def boundary_measure(sweep: "Sweep") -> Measure:
    return sweep.measure(named(sweep.questions["boundary"]["of"], sweep.measures))


def sought(sweep: "Sweep") -> tuple[str, str]:
    """What crosses and what is crossed, such as "The share of runs that converged" and "50%"."""
    measure, at = boundary_measure(sweep), sweep.questions["boundary"]["at"]
    mark = percent(at, 2) if measure.is_share else f"{figure(at)} {measure.unit}".rstrip()
    return f"The {measure.label}", mark


def crossing(sweep: "Sweep", cell: Cell) -> str:
    """One row of the boundary's table."""
    asked, (subject, mark) = sweep.questions["boundary"], sought(sweep)
    start, end = sorted(asked["between"])
    stretch = f"{asked['setting']} from {spoken(start)} to {spoken(end)}"
    match cell["outcome"]:
        case None:
            return "The search has not finished."
        case "above" | "below" as side:
            return f"{subject} does not cross {mark}: it stays {side} it for {stretch}."
        case "several":
            return f"{subject} crosses {mark} more than once for {stretch}. Narrow the range."
        case "unmeasured":
            return f"{subject} is not known for every {stretch}. Narrow the range."
    if cell["value"] is None:
        where = "in the range"
        if cell["value_high"] is not None:
            where = f"below {spoken(cell['value_high'])}"
        elif cell["value_low"] is not None:
            where = f"above {spoken(cell['value_low'])}"
        return (
            f"After the cap of {cell['runs']:,} runs it is unclear whether {subject.lower()} "
            f"crosses {mark} at a {asked['setting']} {where}."
        )
    words = f"{found_crossing(sweep, cell)}, from {cell['runs']:,} runs"
    if cell["outcome"] == "capped":
        return f"{words}, the cap: the interval is wider than asked."
    return f"{words}."


def found_crossing(sweep: "Sweep", cell: Cell) -> str:
    """A crossing with its interval."""
    setting, (subject, mark) = sweep.questions["boundary"]["setting"], sought(sweep)
    interval = f"{spoken(cell['value_low'])} to {spoken(cell['value_high'])}"
    words = f"{subject} crosses {mark} at {setting} = {crossed_at(cell)} ({interval})"
    if needs_level(boundary_measure(sweep)):
        tried = sweep.summary.drop_nulls([setting, "level"]).to_dicts()
        own = [row for row in tried if all(row[name] == cell[name] for name in sweep.grid)]
        if nearest := min(own, key=lambda row: abs(row[setting] - cell["value"]), default=None):
            words += f", where the level is about {percent(nearest['level'], 0)}"
    return words


def crossed_at(cell: Cell) -> str:
    """With no more digits than its interval supports."""
    width = cell["value_high"] - cell["value_low"]
    return spoken(round(cell["value"], 1 - math.floor(math.log10(width or 1))))


def tally(sweep: "Sweep") -> str:
    """How many runs there are, and how many of them converged."""
    if is_timed(sweep):
        return f"{counted(sweep.done, 'run')} to the time limit."
    converged = sweep.done - sweep.errors - int(sweep.summary["censored"].sum())
    return f"Of {counted(sweep.done, 'run')}, {converged:,} converged."
