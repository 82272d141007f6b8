"""A sweep's answers in words, for the terminal and the report alike."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sds_actors.study import Sweep

Cell = dict[str, Any]


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.5g}"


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


def crossing(sweep: "Sweep", cell: Cell) -> str:
    """One row of the boundary's table."""
    asked = sweep.questions["boundary"]
    start, end = sorted(asked["between"])
    measure, setting, level = asked["of"], asked["setting"], f"{asked['at']:g}"
    stretch = f"{setting} from {start:,.10g} to {end:,.10g}"
    low, high = cell["value_low"], cell["value_high"]
    match cell["outcome"]:
        case None:
            return "The search has not finished."
        case "above" | "below" as side:
            return f"{measure} does not cross {level}: it stays {side} it for {stretch}."
        case "several":
            return f"{measure} crosses {level} more than once for {stretch}. Narrow the range."
        case "unmeasured":
            return f"The runs do not give {measure} for every {stretch}. Narrow the range."
        case _ if cell["value"] is None:
            where = f" above {low:,.10g}" if low is not None else ""
            where = f" below {high:,.10g}" if high is not None else where
            return (
                f"After the cap of {cell['runs']:,} runs it is unclear whether {measure} crosses "
                f"{level} at a {setting}{where or ' in the range'}."
            )
    # No more digits than the interval supports.
    value = round(cell["value"], 1 - int(f"{high - low:e}".partition("e")[2]))
    words = (
        f"{measure} crosses {level} at {setting} = {value:,.10g} "
        f"({low:,.10g} to {high:,.10g}), from {cell['runs']:,} runs"
    )
    is_capped = cell["outcome"] == "capped"
    return words + (", the cap: the interval is wider than asked." if is_capped else ".")
