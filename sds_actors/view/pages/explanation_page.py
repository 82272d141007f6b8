"""An explanation as a page: the chance along the run, above the player."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from sds_actors.study.turning import FRESH_FUTURES, FUTURES
from sds_actors.view.charts import style
from sds_actors.view.charts.run_charts import clusters
from sds_actors.view.pages import page
from sds_actors.view.pages.run_page import run_values

if TYPE_CHECKING:
    from sds_actors.view.explanation import Explanation


def explanation_page(explanation: "Explanation") -> str:
    run, turn = explanation.shown, explanation.turn
    charts = {"chance": _chance(explanation), "clusters": clusters(run, style.COLUMN)}
    for figure in charts.values():
        if figure and turn:
            figure.axes[0].axvspan(turn.start, turn.end, color=style.AMBER, alpha=0.35, lw=0)
    return page.render(
        "explanation.html",
        **run_values(run),
        explanation=explanation,
        futures=(FUTURES, FRESH_FUTURES),
        images=page.images({name: each for name, each in charts.items() if each}),
        source=None,
        settings=page.settings_tables(run.scenario.to_dict(base_names=True)),
    )


def _chance(explanation: "Explanation") -> Figure:
    figure, axes = style.chart(style.COLUMN)
    time, chance, low, high = explanation.curve.to_numpy().T
    axes.fill_between(time, low, high, color=style.SHADE, alpha=0.7, lw=0, label="95% interval")
    axes.plot(time, chance, color=style.INK, lw=1.6, marker="o", ms=3, label=explanation.subject)
    style.time_axis(axes, explanation.result.time, lockstep=explanation.shown.lockstep)
    style.share_axis(axes, "share of futures")
    style.legend(figure)
    return figure
