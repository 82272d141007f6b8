"""A sweep's answers in words, for the terminal and the report alike.

A smaller cluster is reached sooner, so a sentence that gives a time says what was reached: the line
of the study's terms or, under a halting rule, the cell's own level.
"""

import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from sds_actors.halting import RULES
from sds_actors.halting.rule import Rule
from sds_actors.result import FINISHED
from sds_actors.scenario.swarm_settings import Halt
from sds_actors.scenario.values import spelling
from sds_actors.study.cell_labels import name_of_cell
from sds_actors.study.comparisons import phrases_of
from sds_actors.study.measures import SAME_AS, STILL_MOVING, Kind, Measure, named
from sds_actors.study.statistics import FEWEST_PAIRS
from sds_actors.study.terms import MARGIN
from sds_actors.view.outcome import filled
from sds_actors.view.words import counted, listed, number, percent

if TYPE_CHECKING:
    from sds_actors.study import Sweep

Cell = dict[str, Any]  # a row of one of the sweep's tables

_BY_VERIFICATION = [reason for reason in FINISHED if reason != "converged"]
_NAMED = 3  # cells that a sentence lists


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def amount(measure: Measure, value: float) -> str:
    """A value of a measure, without its unit."""
    if measure.is_share:
        return percent(value, 0 if measure.kind is Kind.SHARE else 1)
    return figure(value)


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
    if sweep.terms:
        return False
    may_converge = (RULES.get(name, Rule).can_converge for name in _halt_setting(sweep, "rule"))
    return not (any(may_converge) or sweep.summary["converged"].sum())


def meaning_of_converged(sweep: "Sweep") -> str:
    """What "converged" means in this study, whatever judges its runs."""
    if terms := sweep.terms:
        words = (
            f"Every run lasts until {terms.at}, the deadline. Its time is how long the best takes "
            f"to hold {terms.share} of the swarm, the line, and {MARGIN:g} times any lesser cluster"
        )
        if any(_halt_setting(sweep, "after")):
            stated = sweep.scenario.get("halt", {}).get("after")
            words += f", from time {number(stated)} on" if stated else ""
            words += ", plus the time to regain that after each scheduled event"
        if stands_in(sweep):
            words += ". Where no best is known, the largest cluster stands for it"
        return f"{words}."
    rules = _halt_setting(sweep, "rule")
    if is_timed(sweep):
        return "Every run goes on to halt.max_time, so none is said to converge."
    if sweep.runs["reason"].is_in(_BY_VERIFICATION).any():
        return "A run counts as converged if it met its halting rule, or verification ended it."
    if len(rules) != 1 or None in rules:
        return "A run has converged if it met the halting rule of its cell."
    thresholds, holds = (_halt_setting(sweep, name) - {None} for name in ("threshold", "hold"))
    threshold = _span([percent(each) for each in sorted(thresholds)]) or "halt.threshold"
    hold = _span([number(each) for each in sorted(holds)]) or "halt.hold"
    rule = RULES[rules.pop()]
    met, began = (filled(sentence, threshold, hold) for sentence in (rule.met, rule.began_when))
    return f"In this study, a run has converged if {met}. It counts as converged {began}."


def stands_in(sweep: "Sweep") -> bool:
    """Under terms: has some cell equal options or an unknown best?"""
    summary = sweep.summary
    return bool(sweep.terms and (summary["right"].is_null() & summary["level"].is_not_null()).any())


def warnings(sweep: "Sweep") -> Iterator[str]:
    """Where the terms do not suit, and which cells are not what they seem."""
    if (time := sweep.questions.get("branch_at")) is not None:
        yield (
            f"Every run is the run with seed {sweep.seed} up to time {time:,.10g}, so all figures "
            "are about that one run's futures."
        )
    if sweep.pilot_note:
        yield sweep.pilot_note
    yield from _still_moving(sweep)
    cells = sweep.cells
    if failed := cells.filter((cells["errors"] == cells["runs"]) & (cells["runs"] > 0)).to_dicts():
        yield f"Every run failed{among(sweep, failed)}, so nothing is estimated or compared there."
    yield from _twins(sweep)


def _still_moving(sweep: "Sweep") -> Iterator[str]:
    if not sweep.terms:
        return
    for verb in ("rising", "falling"):
        if moving := sweep.summary.filter(sweep.summary[STILL_MOVING] == verb).to_dicts():
            yield (
                f"The best's share is still {verb} at {sweep.terms.at}{among(sweep, moving)}. "
                "A later sweep.deadline may give another answer."
            )


def _twins(sweep: "Sweep") -> Iterator[str]:
    cells = sweep.cells
    twins = cells.drop_nulls(SAME_AS).partition_by(SAME_AS) if SAME_AS in cells.columns else []
    for same in twins[:_NAMED]:
        idle = [name for name in sweep.grid if same[name].n_unique() > 1]
        shared = name_of_cell({name: same[name][0] for name in sweep.grid if name not in idle})
        which = f" with {shared}" if shared else among(sweep, same.to_dicts())
        yield (
            f"The {len(same):,} cells{which} are one scenario, with the same runs: "
            f"{' or '.join(idle)} makes no difference there."
        )
    if len(twins) > _NAMED:
        yield f"summary.csv names all {len(twins):,} such sets of cells, under {SAME_AS}."


def among(sweep: "Sweep", rows: list[Cell]) -> str:
    """Such as " with agents = 10 and 20", for rows of one of the sweep's tables."""
    asked = sweep.questions.get("boundary")
    settings = [*sweep.grid, *([asked["setting"]] if asked else [])]
    cells = [{name: row[name] for name in settings if row.get(name) is not None} for row in rows]
    names = [name_of_cell(cell) for cell in cells[:_NAMED]]
    if not any(names):
        return ""
    more = [f"{len(rows) - _NAMED:,} more"] if len(rows) > _NAMED else []
    if len(settings) > 1:
        return f" with {'; '.join(names + more)}"
    values = [spoken(value) for cell in cells[1:_NAMED] for value in cell.values()]
    return f" with {listed([names[0], *values, *more])}"


def unclear_lines(sweep: "Sweep") -> Iterator[str]:
    """A line for the comparisons that show nothing clear, and one for those with too few pairs."""
    rows = [] if sweep.comparisons is None else sweep.comparisons.to_dicts()
    for start, has_pairs in (("No clear difference in", True), ("Too few pairs to compare", False)):
        parts = []
        for name in dict.fromkeys(row["measure"] for row in rows):
            own = [row for row in rows if row["measure"] == name]
            unclear = [row for row in own if row["verdict"] == "unclear"]
            unclear = [row for row in unclear if (row["pairs"] >= FEWEST_PAIRS) == has_pairs]
            where = ""
            if len(unclear) < len(own):
                where = f" in {len(unclear):,} of {len(own):,} cells"
                where = among(sweep, unclear) if len(sweep.grid) == 1 else where
            parts += [phrases_of(sweep.measure(name))[2] + where] if unclear else []
        if parts:
            yield f"{start} {'; '.join(parts)}."


def late_start(sweep: "Sweep") -> str:
    """What must be said where times are held up by `halt.after`; else an empty string."""
    times = sorted(_halt_setting(sweep, "after") - {None})
    if not any(times) or is_timed(sweep) or sweep.terms:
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
    shares = {spelling(name) for name in sweep.measures if sweep.measure(name).is_share}
    reaches = " and ".join(
        f"{key} ±{100 * each:g} percentage points" if key in shares else f"{key} ±{each:g}"
        for key, each in sweep.questions["precision"].items()
    )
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
    if boundary_measure(sweep).has_own_level:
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
    did = f"held {sweep.terms.share} at {sweep.terms.at}" if sweep.terms else "converged"
    failed = f" and {sweep.errors:,} failed" if sweep.errors else ""
    return f"Of {counted(sweep.done, 'run')}, {converged:,} {did}{failed}."
