"""Which figures a sweep has, by the names that `figures` gives them."""

from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from sds_actors.study.measures import Measure
from sds_actors.view.charts import boundary_charts, estimates, over_time, style
from sds_actors.view.charts.cells import Cells, Choice
from sds_actors.view.charts.heat_map import heat_map
from sds_actors.view.charts.panels import Draw

MOST_PANELS = 24
_CURVES = {"curves": "activation", "largest": "cluster", "best": "best"}  # and their columns


class Plot(NamedTuple):
    """A figure that has yet to be drawn, with any of its panels and at any width."""

    panels: list[Choice]
    draw: Draw

    def figure(self, width: float) -> Figure:
        """With all its panels, or with a title that says how many are left out."""
        sheet = self.draw(self.panels[:MOST_PANELS], width)
        figure = sheet.figure
        style.legend(figure, sheet.legend_title)
        if len(self.panels) > MOST_PANELS:
            words = f"The first {MOST_PANELS} of {len(self.panels):,} panels; where= picks others."
            figure.suptitle(words, fontsize=9.5, wrap=True)
        return figure

    def pieces(self, width: float) -> tuple[list[Figure], Figure | None]:
        """A figure for each panel, which a page can arrange, and the legend of them all."""
        sheets = [self.draw([panel], width) for panel in self.panels[:MOST_PANELS]]
        figures, legend = [sheet.figure for sheet in sheets], style.Chart((style.COLUMN, 0.1), 150)
        style.legend(legend, sheets[0].legend_title, of=figures)
        return figures, legend if legend.legends else None


def plots_of(cells: Cells, measure: Measure) -> dict[str, Plot]:
    """A measure's estimates, and its heat map if there are two settings to lay that over."""
    panels = cells.panels(cells.across, cells.hue)
    draw = estimates.by_measure if cells.x_measure else estimates.by_setting
    plots = {measure.name: Plot(panels, partial(draw, cells, measure))}
    if cells.across and cells.hue and not cells.x_measure:
        plots[f"{measure.name}_map"] = Plot(panels, partial(heat_map, cells, measure))
    return plots


def sweep_plots(cells: Cells) -> dict[str, Plot]:
    """With a measure across, only each of the other measures against it."""
    plots: dict[str, Plot] = {}
    for measure in cells.measures:
        if measure != cells.x_measure:
            plots |= plots_of(cells, measure)
    if cells.x_measure:
        return plots
    sweep, timelines = cells.sweep, cells.panels(over_time.line_setting(cells))
    if "median_time" in plots:
        plots["converged_by"] = Plot(timelines, over_time.converged_by(cells))
    if sweep.curves is not None and len(curves := cells.kept(sweep.curves)):
        for name, column in _CURVES.items():
            if curves[column].count():
                plots[name] = Plot(timelines, over_time.mean_curves(cells, curves, column))
    if sweep.boundary is not None:
        found = cells.kept(sweep.boundary)
        plots["searches"] = Plot(cells.panels(), partial(boundary_charts.searches, cells, found))
        if len(found) > 1 and found["value"].count():
            panels = cells.panels(cells.across, cells.hue)
            plots["boundary"] = Plot(panels, partial(boundary_charts.crossings, cells, found))
    return plots
