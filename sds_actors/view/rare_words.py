"""A study's `rare` in words, which the terminal and the page share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from sds_actors.view.words import counted, number, percent

if TYPE_CHECKING:
    from sds_actors.study import Sweep


def rare_question(sweep: "Sweep") -> str:
    asked = sweep.questions["rare"]
    subject = "the best's share"
    if asked["mapping"] is not None:
        subject = f"the share of mapping {asked['mapping']}"
    elif sweep.summary["right"].is_null().all():
        subject = "the largest cluster's share"
    verb = "falls" if asked["rises_to"] is None else "rises"
    level, end = percent(asked[f"{verb}_to"], 4), number(sweep.deadline or 0)
    return f"The chance that {subject} {verb} to {level} by time {end}"


def rare_columns(cells: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Of some rows of `Sweep.rare`, by heading."""
    return {
        "chance": [_chance(cell) for cell in cells],
        "95% interval": [_interval(cell) for cell in cells],
        "runs": [f"{cell['runs']:,}" for cell in cells],
        "a run that gets there": [_example(cell) for cell in cells],
    }


def _chance(cell: dict[str, Any]) -> str:
    if cell["chance"] is None:
        return "no run got there" if cell["estimates"] else ""
    return f"{'roughly ' if cell['chance_low'] is None else ''}{cell['chance']:.2g}"


def _interval(cell: dict[str, Any]) -> str:
    if cell["chance_low"] is None:
        return "none"
    return f"{cell['chance_low']:.2g} to {cell['chance_high']:.2g}"


def _example(cell: dict[str, Any]) -> str:
    if cell["time"] is None:
        return ""
    return f"{cell['scenario'] or 'study.scenario(row)'}, at time {number(cell['time'])}"


def rare_notes(sweep: "Sweep") -> Iterator[str]:
    """Why a cell has no chance or no interval, and how the precision asked for was met."""
    assert sweep.rare is not None
    cells = sweep.rare.filter(sweep.rare["estimates"] > 0)
    if unreached := cells["chance"].null_count():
        yield (
            f"In {counted(unreached, 'cell')} no run got there, which does not show that none can. "
            "Raise sweep.rare.particles."
        )
    if skewed := cells["chance_low"].null_count() - unreached:
        yield (
            f"In {counted(skewed, 'cell')} the estimates are too few or too skewed for an "
            "interval, and the chance may be far higher than shown. Raise sweep.replicates or "
            "sweep.rare.particles, or go on with sweep.precision = { chance = 0.5 }."
        )
    if asked := sweep.questions.get("precision"):
        outcomes = sweep.summary["precision"].to_list()
        yield (
            f"{outcomes.count('reached'):,} of {len(outcomes):,} cells reached the precision asked "
            f"for, ±{percent(asked['chance'])} of the chance."
        )
