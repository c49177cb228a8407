"""Charts as matplotlib figures.

Margins are worked out from the length of the labels, because matplotlib's layout engines draw each figure twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from trynext.display.blocks import Page, charts_in
from trynext.display.charts import Bars, Chart, Heatmap, Picture
from trynext.display.marks import Painter
from trynext.display.palette import INK, LINE, MUTED, PAPER
from trynext.display.scales import name_ticks, widest, wrapped

# Sizes are in points. At this width a phone shows the chart at about its own size, so its text can be read.
WIDTH, PLOT_HEIGHT = 350, 170
FONT, CHARACTER, ROW = 10, 5.9, 12.5
# Names down the side wrap at this many characters, which leaves over half of the width to the marks.
NAME_WIDTH = 24
MOST_NAMES = 40

_SWATCHES: dict[str, dict[str, Any]] = {
    "solid": {"linestyle": "-"},
    "dashed": {"linestyle": "--"},
    "dotted": {"linestyle": ":"},
    "dot": {"linestyle": "", "marker": "o"},
    "area": {"linestyle": "", "marker": "s", "alpha": 0.5},
}


@dataclass(frozen=True)
class Drawing:
    """A chart without its title and legend, which a web page sets better as text of its own."""

    figure: Figure
    legend: dict[str, tuple[str, str]]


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
    """The chart as a figure that stands alone, with its title and legend."""
    drawing = draw(chart)
    whole = drawing.figure
    whole.axes[0].set_title(wrapped(chart.title, 50, 2), color=INK, fontsize=FONT + 1, parse_math=False)
    if drawing.legend:
        handles = [Line2D([], [], color=color, **_SWATCHES[swatch]) for color, swatch in drawing.legend.values()]
        labels = [wrapped(label, 30, 2) for label in drawing.legend]
        legend = whole.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False, fontsize=FONT - 1)
        for text in legend.get_texts():
            text.set(parse_math=False, color=INK)
    whole.set_size_inches(whole.get_size_inches() + np.array([1.2, 0.6 + 0.1 * len(drawing.legend)]))
    whole.set_layout_engine("constrained")
    return whole


def draw(chart: Chart, over: Drawing | None = None) -> Drawing:
    """Draw the chart. `over` is a finished drawing whose axes to reuse, since creating axes takes half of the time."""
    sheet = over.figure if over else Figure(facecolor=PAPER)
    axes = _wiped(sheet.axes[0]) if over else _new_axes(sheet)
    painter = Painter(axes, chart)
    for mark in chart.marks:
        painter.draw(mark)
    if chart.log_x and not painter.x.words and axes.dataLim.x1 > 0:
        axes.set_xscale("log")
    if chart.log_y and not painter.y.words and axes.dataLim.y1 > 0:
        axes.set_yscale("log")
    axes.autoscale_view()
    _lay_out(sheet, axes, chart, painter)
    return Drawing(sheet, painter.legend)


def _new_axes(sheet: Figure) -> Axes:
    axes = sheet.add_subplot(facecolor="none", axisbelow=True)
    axes.tick_params(length=0, pad=4, colors=MUTED, labelsize=FONT, grid_color=LINE, left=False, bottom=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return axes


def _wiped(axes: Axes) -> Axes:
    """Reset the axes for the next chart. Unlike `Axes.clear` this keeps the ticks, which are slow to create."""
    for artist in [*axes.lines, *axes.collections, *axes.patches, *axes.images, *axes.texts]:
        artist.remove()
    axes.relim()
    axes.set(xscale="linear", yscale="linear", xlim=(0, 1), ylim=(0, 1), autoscale_on=True, aspect="auto")
    axes.set_axis_on()
    axes.grid(False)
    axes.tick_params("x", labelrotation=0)
    return axes


def _lay_out(sheet: Figure, axes: Axes, chart: Chart, painter: Painter) -> None:
    main = next((mark for mark in chart.marks if isinstance(mark, Bars | Heatmap | Picture)), None)
    axes.spines["bottom"].set(color=MUTED, visible=main is None)
    if isinstance(main, Picture):
        axes.set_axis_off()
        rows, columns = np.shape(main.pixels)[:2]
        return _resize(sheet, min(WIDTH * rows / columns, 1.5 * PLOT_HEIGHT), left=0, right=0, top=0, bottom=0)

    side, height = _side(axes, main, painter)
    y_label = wrapped(chart.y_label, int((height + 20) / CHARACTER), 2)
    left = 8 + CHARACTER * widest(side) + (ROW * _lines([y_label]) + 6 if y_label else 0)
    room = int((WIDTH - left) / CHARACTER)
    if isinstance(main, Heatmap):
        foot, foot_height = _column_names(axes, main.columns, room)
    else:
        foot = painter.x.label(axes.xaxis, room)
        foot_height = ROW * _lines(foot)
        axes.grid(True, axis="x" if main else "y")
    x_label = wrapped(chart.x_label, room, 2)
    axes.set_xlabel(x_label, color=MUTED, fontsize=FONT, parse_math=False, va="top")
    axes.set_ylabel(y_label, color=MUTED, fontsize=FONT, parse_math=False, va="top")
    right = 0 if isinstance(main, Heatmap) else 14
    # Left to itself, matplotlib measures every tick again to place the labels.
    axes.xaxis.set_label_coords(0.5, -(foot_height + 8) / height)
    axes.yaxis.set_label_coords((2 - left) / (WIDTH - left - right), 0.5)
    bottom = 8 + foot_height + (ROW * _lines([x_label]) + 3 if x_label else 0)
    return _resize(sheet, height, left=left, right=right, top=8, bottom=bottom)


def _side(axes: Axes, main: Bars | Heatmap | None, painter: Painter) -> tuple[list[str], float]:
    """Label the y axis. Returns the labels, and the height that the plot needs."""
    if main is None:
        return painter.y.label(axes.yaxis, NAME_WIDTH), PLOT_HEIGHT
    names = main.labels if isinstance(main, Bars) else main.rows
    labels = name_ticks(axes.yaxis, list(names), NAME_WIDTH if isinstance(main, Bars) else 16, MOST_NAMES)
    least = 2 * ROW if isinstance(main, Bars) else 0.7 * PLOT_HEIGHT
    return labels, max(least, len(labels) * (ROW * _lines(labels) + (7 if len(labels) <= 15 else 1)))


def _column_names(axes: Axes, names: Sequence[str], room: int) -> tuple[list[str], float]:
    """Names stay level if their words fit the columns, and are otherwise turned on end."""
    words = [word for name in names for word in str(name).split()]
    if (widest(words) + 1) * len(names) <= room:
        labels = name_ticks(axes.xaxis, list(names), room, most=room, lines=3)
        return labels, ROW * _lines(labels)
    most = min(len(names), room // 2)
    labels = name_ticks(axes.xaxis, list(names), 17 * most, most, lines=1)
    axes.tick_params("x", labelrotation=90)
    return labels, CHARACTER * widest(labels)


def _lines(labels: Sequence[str]) -> int:
    return max((label.count("\n") + 1 for label in labels), default=1)


def _resize(sheet: Figure, plot_height: float, *, left: float, right: float, top: float, bottom: float) -> None:
    height = plot_height + top + bottom
    sheet.set_size_inches(WIDTH / 72, height / 72)
    sheet.subplots_adjust(left / WIDTH, bottom / height, 1 - right / WIDTH, 1 - top / height)
