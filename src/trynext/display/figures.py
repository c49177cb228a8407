"""Charts as matplotlib figures that stand alone, for the user to restyle or save."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from trynext.display.blocks import Page, charts_in
from trynext.display.charts import Chart
from trynext.display.drawing import FONT, WIDTH, draw
from trynext.display.palette import INK, LINE, MUTED, PAPER
from trynext.display.scales import wrapped

_SWATCHES: dict[str, dict[str, Any]] = {
    "solid": {"linestyle": "-"},
    "dashed": {"linestyle": "--"},
    "dotted": {"linestyle": ":"},
    "dot": {"linestyle": "", "marker": "o"},
    "area": {"linestyle": "", "marker": "s", "alpha": 0.5},
}


def figures(page: Page) -> dict[str, Figure]:
    """Every chart of the page by its title. A title that comes again is numbered."""
    found: dict[str, Figure] = {}
    for chart in charts_in(page.blocks):
        title, copies = chart.title, 1
        while title in found:
            copies += 1
            title = f"{chart.title} ({copies})"
        found[title] = figure(chart)
    return found


def figure(chart: Chart) -> Figure:
    whole = Figure(facecolor=PAPER, layout="constrained")
    axes = whole.add_subplot(facecolor="none", axisbelow=True)
    drawing = draw(chart, axes)
    legend = drawing.painter.legend
    height = drawing.top + drawing.height + drawing.bottom
    whole.set_size_inches(WIDTH / 72 + 1.2, height / 72 + 0.6 + 0.1 * len(legend))
    axes.set_title(wrapped(chart.title, 50, 2), color=INK, fontsize=FONT + 1, parse_math=False)
    axes.tick_params(length=0, pad=4, colors=MUTED, labelsize=FONT, grid_color=LINE)
    axes.spines[:].set(color=MUTED, visible=False)
    axes.spines["bottom"].set_visible(drawing.grid == "y")
    for name, axis, ticks, label in (
        ("x", axes.xaxis, drawing.x, drawing.x_label),
        ("y", axes.yaxis, drawing.y, drawing.y_label),
    ):
        axis.set_ticks(ticks.positions, ticks.labels, rotation=90 * ticks.turned, parse_math=False)
        axis.minorticks_off()
        axis.set_label_text(label, color=MUTED, fontsize=FONT, parse_math=False)
        axis.grid(drawing.grid == name)
    for x, y, text, size in drawing.painter.values:
        axes.text(x, y, text, ha="center", va="center", color=INK, fontsize=size)
    if legend:
        handles = [Line2D([], [], color=color, **_SWATCHES[swatch]) for color, swatch in legend.values()]
        labels = [wrapped(label, 30, 2) for label in legend]
        key = whole.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False, fontsize=FONT - 1)
        for each in key.get_texts():
            each.set(parse_math=False, color=INK)
    return whole
