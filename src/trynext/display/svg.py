"""Charts as SVG to be set inside a page, whose style sheet then chooses their colors and font.

matplotlib scales the axes and draws the marks. The words, the grid and clouds of dots are written here: it would load
fonts to measure text that only the browser sets, and spell out the style of each dot, at more cost than all the rest.
"""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from markupsafe import escape
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from trynext.display.charts import Chart
from trynext.display.drawing import FONT, ROW, WIDTH, Drawing, draw
from trynext.display.palette import COLORS
from trynext.display.scales import lines_in

_NAMES = {color.light: f"var(--tn-{name})" for name, color in COLORS.items()}
_NOISE = re.compile(r'<style.*?</style>|<metadata>.*?</metadata>|(?<=<g) id="[^"]*"|(?<=>)\s*\n\s*(?=<)', re.DOTALL)
_COLOR = re.compile(r"#[0-9a-f]{6}\b")
# The height of a digit, as a share of the font's size, and the space between the plot and a tick's label.
_DIGIT, _PAD = 0.76, 4


def inline_svgs(charts: Sequence[Chart]) -> list[tuple[str, dict[str, tuple[str, str]]]]:
    """Each chart's `<svg>` element and its legend."""
    found = []
    with matplotlib.rc_context(_house_style()):
        # Making axes costs as much as two charts, so all are drawn on one.
        sheet = Figure(frameon=False)
        axes = sheet.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        for number, chart in enumerate(charts):
            # This keeps its ids apart from those of other charts, also in other cells of a notebook.
            matplotlib.rcParams["svg.hashsalt"] = f"{number} {chart.caption!a}"
            drawing = draw(chart, _wiped(axes) if number else axes)
            legend = {label: (_NAMES[color], swatch) for label, (color, swatch) in drawing.painter.legend.items()}
            found.append((_element(sheet, axes, drawing), legend))
    return found


def _wiped(axes: Axes) -> Axes:
    """Undo all that one chart sets and the next may not. `Axes.clear` is as slow as making new axes."""
    for artist in [*axes.lines, *axes.collections, *axes.patches, *axes.images]:
        artist.remove()
    axes.relim()
    if "log" in (axes.get_xscale(), axes.get_yscale()):
        axes.set(xscale="linear", yscale="linear")
    axes.set(xlim=(0, 1), ylim=(0, 1), autoscale_on=True, aspect="auto")
    return axes


def _element(sheet: Figure, axes: Axes, drawing: Drawing) -> str:
    """The plot's top left corner is the origin, and the margins lie around it."""
    width, height = WIDTH - drawing.left - drawing.right, drawing.height
    sheet.set_size_inches(width / 72, height / 72)

    def placed(x: Any, y: Any) -> np.ndarray:
        shares = (axes.transScale + axes.transLimits).transform(np.column_stack(np.broadcast_arrays(x, y)))
        return (shares - (0, 1)) * (width, -height)

    xs, ys = placed(drawing.x.positions, 1)[:, 0], placed(1, drawing.y.positions)[:, 1]
    marks = _marks(sheet, axes, placed)
    grid = {"x": [f"M{x:.2f} 0V{height:g}" for x in xs], "y": [f"M0 {y:.2f}H{width:g}" for y in ys], "": []}
    under = _stroke("".join(grid[drawing.grid]), "line")
    over = _stroke(f"M0 {height:g}H{width:g}", "muted") * (drawing.grid == "y")
    over += "".join(_labels(drawing, xs, ys, width))
    for column, row, value, size in drawing.painter.values:
        x, y = placed(column, row)[0]
        over += _text(value, x, y, color="ink", size=size)
    box = f"{-drawing.left:g} {-drawing.top:g} {WIDTH} {drawing.top + height + drawing.bottom:g}"
    return f'<svg viewBox="{box}">{under}{marks}{over}</svg>'


def _marks(sheet: Figure, axes: Axes, placed: Callable[[Any, Any], np.ndarray]) -> str:
    clouds = []
    for line in axes.lines:
        if (line.get_marker(), line.get_linestyle()) == ("o", "None"):
            radius, style = line.get_markersize() / 2, f"fill: {line.get_color()}; fill-opacity: {line.get_alpha()}"
            points = placed(*line.get_data()).tolist()
            dots = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}"/>' for x, y in points)
            clouds.append(f'<g style="{style}">{dots}</g>')
            # An empty group keeps the cloud's place among the layers.
            line.set(data=([], []), gid=f"cloud{len(clouds) - 1}")
    text = io.StringIO()
    FigureCanvasSVG(sheet).print_svg(text, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    marks = text.getvalue().partition("<svg")[2].partition(">")[2].rpartition("</svg>")[0]
    marks = _NOISE.sub("", re.sub(r'<g id="cloud(\d+)"/>', lambda found: clouds[int(found[1])], marks))
    return _COLOR.sub(lambda color: _NAMES.get(color[0], color[0]), marks)


def _labels(drawing: Drawing, xs: np.ndarray, ys: np.ndarray, width: float) -> Iterator[str]:
    def middle(label: str) -> float:
        """How far the middle of a label lies below its top."""
        return (_DIGIT * FONT + ROW * (lines_in([label]) - 1)) / 2

    foot = drawing.height + _PAD
    for x, label in zip(xs, drawing.x.labels, strict=True):
        yield _text(label, x, foot, "end", turned=True) if drawing.x.turned else _text(label, x, foot + middle(label))
    for y, label in zip(ys, drawing.y.labels, strict=True):
        yield _text(label, -_PAD, y, "end")
    yield _text(drawing.x_label, width / 2, drawing.height + drawing.bottom - 2 * _PAD - middle(drawing.x_label))
    yield _text(drawing.y_label, 2 - drawing.left + middle(drawing.y_label), drawing.height / 2, turned=True)


def _text(
    text: str, x: float, y: float, anchor: str = "middle", turned: bool = False, color: str = "muted", size: int = FONT
) -> str:
    """Lines of text, whose middle in height is at the point."""
    lines, turn = text.splitlines(), f' transform="rotate(-90 {x:.2f} {y:.2f})"' * turned
    style = f"font-size: {size}px; text-anchor: {anchor}; fill: var(--tn-{color})"
    first = y + (_DIGIT * size - ROW * (len(lines) - 1)) / 2
    return "".join(
        f'<text x="{x:.2f}" y="{first + ROW * place:.2f}" style="{style}"{turn}>{escape(line)}</text>'
        for place, line in enumerate(lines)
    )


def _stroke(path: str, color: str) -> str:
    return f'<path d="{path}" style="stroke: var(--tn-{color}); stroke-width: 0.8"/>' if path else ""


def _house_style() -> dict[Any, Any]:
    """A report looks the same whatever matplotlib style its caller uses."""
    usual = matplotlib.rcParamsDefault
    keys = (key for key in usual if not key.startswith(("backend", "interactive")))
    return {key: usual[key] for key in keys if matplotlib.rcParams[key] != usual[key]} | {"axes.titley": 1.0}
