"""A chart's marks on matplotlib's axes, and the words that go around them.

Margins are worked out from the length of the labels, because matplotlib's layout engines draw each figure twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes

from trynext.display.charts import Bars, Chart, Heatmap, Picture
from trynext.display.marks import Painter
from trynext.display.scales import Ticks, lines_in, named_across, named_down, widest, wrapped

# Sizes are in points. At this width a phone shows the chart at about its own size, so its text can be read.
WIDTH, PLOT_HEIGHT = 350, 170
FONT, CHARACTER, ROW = 10, 5.9, 12.5
# Names down the side wrap at this many characters, which leaves over half of the width to the marks.
NAME_WIDTH = 24
MOST_NAMES = 40


@dataclass(frozen=True)
class Drawing:
    """The plot is `height` high, with a margin on each side. `grid` names the axis whose ticks get lines."""

    painter: Painter
    height: float
    left: float = 0
    right: float = 0
    top: float = 0
    bottom: float = 0
    x: Ticks = field(default_factory=Ticks)
    y: Ticks = field(default_factory=Ticks)
    x_label: str = ""
    y_label: str = ""
    grid: str = ""


def draw(chart: Chart, axes: Axes) -> Drawing:
    painter = Painter(axes, chart)
    for mark in chart.marks:
        painter.draw(mark)
    if chart.log_x and not painter.x.words and axes.dataLim.x1 > 0:
        axes.set_xscale("log")
    if chart.log_y and not painter.y.words and axes.dataLim.y1 > 0:
        axes.set_yscale("log")
    axes.autoscale_view()
    main = next((mark for mark in chart.marks if isinstance(mark, Bars | Heatmap | Picture)), None)
    if isinstance(main, Picture):
        rows, columns = np.shape(main.pixels)[:2]
        return Drawing(painter, min(WIDTH * rows / columns, 1.5 * PLOT_HEIGHT))

    y, height = (painter.y.ticks(axes.yaxis, NAME_WIDTH), PLOT_HEIGHT) if main is None else _row_names(main)
    y_label = wrapped(chart.y_label, int((height + 20) / CHARACTER), 2)
    left = 8 + CHARACTER * widest(y.labels) + (ROW * lines_in([y_label]) + 6 if y_label else 0)
    room = int((WIDTH - left) / CHARACTER)
    x = _column_names(main.columns, room) if isinstance(main, Heatmap) else painter.x.ticks(axes.xaxis, room)
    x_label = wrapped(chart.x_label, room, 2)
    foot = CHARACTER * widest(x.labels) if x.turned else ROW * lines_in(x.labels)
    bottom = 8 + foot + (ROW * lines_in([x_label]) + 3 if x_label else 0)
    right, grid = (0, "") if isinstance(main, Heatmap) else (14, "x" if main else "y")
    return Drawing(painter, height, left, right, 8, bottom, x, y, x_label, y_label, grid)


def _row_names(main: Bars | Heatmap) -> tuple[Ticks, float]:
    """The names, and the height that the plot needs for them."""
    names, width, least = (
        (main.labels, NAME_WIDTH, 2 * ROW) if isinstance(main, Bars) else (main.rows, 16, 0.7 * PLOT_HEIGHT)
    )
    ticks = named_down(list(names), width, MOST_NAMES)
    rows = len(ticks.labels)
    return ticks, max(least, rows * (ROW * lines_in(ticks.labels) + (7 if rows <= 15 else 1)))


def _column_names(names: Sequence[str], room: int) -> Ticks:
    """Names stay level if their words fit the columns, and are otherwise turned on end."""
    words = [word for name in names for word in str(name).split()]
    if (widest(words) + 1) * len(names) <= room:
        return named_across(list(names), room, most=room, lines=3)
    return named_down(list(names), 16, room // 2, lines=1)._replace(turned=True)
