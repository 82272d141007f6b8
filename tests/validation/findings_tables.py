"""The kinds of table in docs/results/findings.md. Each turns a sweep into lines of Markdown."""

from itertools import product

import polars as pl

from sds_actors.view.rare_words import rare_question

_FORMS = {"median_time": ".1f", "messages_per_decision": ",.0f", "median_decision": ".1f"}
_MOVING = {"rising": " ↑", "falling": " ↓"}


def table_row(*texts):
    return f"| {' | '.join(map(str, texts))} |"


def _laid_out(heading, frame, down, across, show):
    """The rows of `frame`, with the settings in the list `down` down, and one setting across."""
    cells = frame.rows_by_key([*down, across], named=True, include_key=True, unique=True)
    values = {name: frame[name].unique(maintain_order=True) for name in [*down, across]}
    yield f"{heading[0].upper()}{heading[1:]}{'' if across == 'case' else f', by `{across}`'}:\n"
    yield table_row(*("" if name == "case" else f"`{name}`" for name in down), *values[across])
    yield "|---" * (len(down) + len(values[across])) + "|"
    for row in product(*(values[name] for name in down)):
        yield table_row(*row, *(show(cells[*row, column]) for column in values[across]))
    yield ""


def _with_interval(cell, column, form):
    value, low, high = (cell[column + end] for end in ("", "_low", "_high"))
    if value is None:
        return "none"
    low = format(low, form).rstrip("%")
    if high is None:
        return f"{value:{form}} ({low} or more)"
    return f"{value:{form}} ({low} to {format(high, form).rstrip('%')})"


def estimate(cell, measure):
    if measure == "level":
        return f"{cell[measure]:.0%}{_MOVING.get(cell['still_moving'], '')}"
    return _with_interval(cell, measure, _FORMS.get(measure, ".0%"))


def beside_theory(cell, measure):
    predicted = cell["predicted_cluster"]
    return estimate(cell, measure) + ("" if predicted is None else f" [{100 * predicted:.0f}]")


def pivot(down, across, *measures, show=estimate, where=None):
    """A table for each measure, whose heading names the study's terms."""

    def lines(result):
        cells = result.summary.filter(**where) if where else result.summary
        for name in measures:
            heading = result.measure(name).label
            yield from _laid_out(
                heading, cells, down, across, lambda cell, name=name: show(cell, name)
            )

    return lines


def rare_chances(down, across):
    """The study's chances by splitting."""

    def show(cell):
        if cell["chance"] and cell["chance_low"] is None:
            return f"roughly {cell['chance']:.0e}"
        return _with_interval(cell, "chance", ".1e")

    return lambda result: _laid_out(rare_question(result), result.rare, down, across, show)


def time_ratios(down, across):
    """The study's comparisons of times."""

    def lines(result):
        ratios = result.comparisons.filter(measure="median_time")
        compared = result.measure("median_time").heading
        heading = f"{compared}, as a multiple of that with {ratios['against'][0]}"
        yield from _laid_out(
            heading, ratios, down, across, lambda row: _with_interval(row, "ratio", ".2f")
        )

    return lines


def message_rates(down, across):
    def lines(result):
        rate = (pl.col("messages") / pl.col("time") / pl.col("agents")).mean()
        rates = result.runs.group_by(*down, across, maintain_order=True).agg(rate=rate)
        heading = "Messages that an agent sends in a unit of time"
        yield from _laid_out(heading, rates, down, across, "{0[rate]:.2f}".format)

    return lines


def tipping_points(down, across, who):
    """A boundary of `right`, over the share of the agents that are `who`."""

    def point(row):
        if row["value"] is None:
            return {"below": "0%", "above": "never"}.get(row["outcome"], "unclear")
        return _with_interval(row, "value", ".0%")

    def lines(result):
        heading = (
            f"Share of {who} at which the best leads at {result.deadline:,g} in half of the runs"
        )
        yield from _laid_out(heading, result.boundary, down, across, point)

    return lines


def several(*tables):
    return lambda result: [line for table in tables for line in table(result)]
