"""Draws each kind of mark on a chart's axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb

from trynext.display.charts import Bars, Chart, Heatmap, Histogram, Line, Mark, Picture, Points, Regions, Rule
from trynext.display.palette import HIGHLIGHT, INK, MUTED, SERIES
from trynext.display.scales import Scale, finite
from trynext.display.thinning import thin_line, thin_points

# A line with more points than this reads better without a dot on each.
MOST_DOTS = 20
# A larger matrix has no room for its values.
MOST_VALUES = 10
# Shading is see-through, so that it suits a light page and a dark one, and text on it can be read.
DEEPEST_SHADE = 0.55


class Painter:
    """Draws the marks of one chart, and keeps the legend: for each label, its color and its kind of swatch."""

    def __init__(self, axes: Axes, chart: Chart) -> None:
        self.axes = axes
        placed = [mark for mark in chart.marks if isinstance(mark, Line | Points | Regions)]
        named_rules = [[mark.x] for mark in chart.marks if isinstance(mark, Rule) and isinstance(mark.x, str)]
        self.x = Scale([*(mark.x for mark in placed), *named_rules])
        self.y = Scale([mark.y for mark in placed])
        self.legend: dict[str, tuple[str, str]] = {}
        self._colors: dict[str, str] = {}
        self._points = sum(np.size(mark.x) for mark in placed if isinstance(mark, Points) and not mark.highlight)
        self._rules = 0

    def draw(self, mark: Mark) -> None:
        match mark:
            case Line():
                self._line(mark)
            case Points():
                self._scatter(mark)
            case Bars():
                self._bars(mark)
            case Histogram():
                color = self._color(mark.label, "area")
                self.axes.stairs(finite(mark.counts), finite(mark.edges), fill=True, color=color, alpha=0.6)
            case Heatmap():
                self._heatmap(mark)
            case Regions():
                self._regions(mark)
            case Rule():
                self._rule(mark)
            case Picture():
                self.axes.imshow(np.asarray(mark.pixels), cmap="gray")

    def _color(self, label: object, swatch: str, fixed: str | None = None) -> str:
        label = str(label)
        color = fixed or self._colors.setdefault(label, SERIES[len(self._colors) % len(SERIES)])
        if label and (label not in self.legend or self.legend[label][1] == "area"):
            self.legend[label] = color, swatch
        return color

    def _line(self, line: Line) -> None:
        x, y = self.x.place(line.x), self.y.place(line.y)
        color = self._color(line.label, "dashed" if line.dashed else "solid")
        kept = thin_line(y)
        if line.low is not None and line.high is not None:
            low, high = finite(line.low)[kept], finite(line.high)[kept]
            self.axes.fill_between(x[kept], low, high, color=color, alpha=0.18, linewidth=0)
        dotted = len(x) == 1 or (len(x) <= MOST_DOTS and not line.dashed)
        style = ("o" if dotted else "") + ("--" if line.dashed else "-")
        width = 1.7 if len(x) <= 10 * MOST_DOTS else 1
        self.axes.plot(x[kept], y[kept], style, color=color, linewidth=width, markersize=3.2, label=str(line.label))

    def _scatter(self, points: Points) -> None:
        x, y = self.x.place(points.x), self.y.place(points.y)
        color = self._color(points.label, "dot", HIGHLIGHT if points.highlight else None)
        among = len(x) if points.highlight else self._points
        kept = thin_points(x, y, among)
        size, alpha = (6.5 if among <= 10 else 4.5, 0.9) if points.highlight or among <= 100 else (3.2, 0.6)
        shape, layer = ("D", 3) if points.highlight else ("o", 1.8)
        (dots,) = self.axes.plot(x[kept], y[kept], shape, color=color, label=str(points.label))
        dots.set(markersize=size, alpha=alpha, markeredgewidth=0, zorder=layer)

    def _bars(self, bars: Bars) -> None:
        values = np.nan_to_num(finite(bars.values))
        starts = np.zeros(len(values)) if bars.starts is None else finite(bars.starts)
        boxes = [
            [(start, row - 0.32), (start + value, row - 0.32), (start + value, row + 0.32), (start, row + 0.32)]
            for row, (start, value) in enumerate(zip(starts, values, strict=True))
        ]
        colors = [SERIES[int(value < 0)] for value in values]
        self.axes.add_collection(PolyCollection(boxes, facecolors=colors, linewidths=0, alpha=0.85))
        if bars.low is not None and bars.high is not None:
            ends = zip(finite(bars.low), finite(bars.high), strict=True)
            whiskers = [[(low, row), (high, row)] for row, (low, high) in enumerate(ends) if not np.isnan(low + high)]
            self.axes.add_collection(LineCollection(whiskers, colors=INK, linewidths=1.1))
        if bars.starts is None:
            self.axes.axvline(0, color=MUTED, linewidth=0.8)
        self.axes.set_ylim(max(1, len(values)) - 0.5, -0.5)

    def _heatmap(self, heatmap: Heatmap) -> None:
        values = finite(heatmap.values)
        if not values.size:
            return
        known = np.nan_to_num(values)
        shades = np.empty((*values.shape, 4))
        shades[..., :3] = np.where(known[..., None] < 0, to_rgb(SERIES[1]), to_rgb(SERIES[0]))
        shades[..., 3] = DEEPEST_SHADE * np.abs(known) / (np.abs(known).max() or 1)
        self.axes.imshow(shades, aspect="auto", interpolation="none")
        if max(values.shape) <= MOST_VALUES:
            spec = "z,.0f" if np.array_equal(known, known.round()) or np.abs(known).max() >= 100 else "z.2f"
            size = 10 if values.shape[1] <= 5 else 8
            for row, column in np.argwhere(~np.isnan(values)):
                text = format(values[row, column], spec)
                self.axes.text(column, row, text, ha="center", va="center", color=INK, fontsize=size)

    def _regions(self, regions: Regions) -> None:
        x, y, values = self.x.place(regions.x), self.y.place(regions.y), finite(regions.values)
        if min(values.shape) < 2 or np.isnan(values).all():
            return
        if len(regions.labels):
            for index, label in enumerate(regions.labels):
                self._shade(x, y, values == index, (0.5, 1.5), self._color(label, "area"), 0.2)
            return
        low, high = np.nanmin(values), np.nanmax(values)
        # Layers pile up, so the shade deepens with the quantity.
        for level in np.linspace(low, high, 8)[1:-1] if high > low else ():
            self._shade(x, y, values, (level, high), SERIES[0], 0.1)
        self.legend[f"darker: from {low:,.4g} up to {high:,.4g}"] = SERIES[0], "area"

    def _shade(
        self, x: np.ndarray, y: np.ndarray, values: np.ndarray, between: Sequence[float], color: str, alpha: float
    ) -> None:
        self.axes.contourf(x, y, values.astype(float), levels=between, colors=[color], alpha=alpha, zorder=0.4)

    def _rule(self, rule: Rule) -> None:
        color, swatch = [(MUTED, "dashed"), (INK, "dotted"), (HIGHLIGHT, "dotted")][self._rules % 3]
        color, swatch = self.legend.get(rule.label, (color, swatch))
        self._rules += bool(rule.label) and rule.label not in self.legend
        self._color(rule.label, swatch, color)
        style: dict[str, Any] = {"color": color, "linestyle": ":" if swatch == "dotted" else "--", "linewidth": 1.1}
        if rule.x is not None:
            self.axes.axvline(self.x.place([rule.x])[0], **style)
        if rule.y is not None:
            self.axes.axhline(finite([rule.y])[0], **style)
