"""A study of a rare event as a report: each cell's chance, in a chart and a table."""

from typing import Any

from matplotlib.figure import Figure

from sds_actors.study import Sweep
from sds_actors.study.cell_labels import name_of_cell
from sds_actors.view import rare_words
from sds_actors.view.answers import spoken
from sds_actors.view.charts import style
from sds_actors.view.pages import page

_MOST_ROWS, _MOST_DRAWN = 400, 40


def rare_page(sweep: Sweep) -> str:
    assert sweep.rare is not None
    cells = sweep.rare.head(_MOST_ROWS).to_dicts()
    drawn = [cell for cell in cells if cell["chance"]]
    labels = {name: [spoken(cell[name]) for cell in cells] for name in sweep.grid}
    return page.render(
        "rare.html",
        title=rare_words.rare_question(sweep),
        sweep=sweep,
        notes=list(rare_words.rare_notes(sweep)),
        image=page.address(_chances(sweep, drawn)) if 1 < len(drawn) <= _MOST_DRAWN else None,
        columns=labels | rare_words.rare_columns(cells),
        shown=len(cells),
        source=sweep.folder.absolute().name,
        settings=page.settings_tables(
            {"questions": sweep.questions} | sweep.scenario | {"seed": sweep.seed}
        ),
    )


def _chances(sweep: Sweep, cells: list[dict[str, Any]]) -> Figure:
    figure, axes = style.chart(style.WIDE, 0.9 + 0.25 * len(cells))
    for place, cell in enumerate(cells):
        if has_interval := cell["chance_low"] is not None:
            axes.hlines(place, cell["chance_low"], cell["chance_high"], style.BLUE)
        filling = style.BLUE if has_interval else style.PAPER
        axes.plot(cell["chance"], place, "o", ms=4, color=style.BLUE, markerfacecolor=filling)
    names = (name_of_cell({name: cell[name] for name in sweep.grid}) for cell in cells)
    axes.set_yticks(range(len(cells)), [style.label(name) for name in names])
    axes.set(xscale="log", xlabel="chance", ylim=(len(cells) - 0.5, -0.5))
    axes.grid(axis="x", color=style.PALE)
    return figure
