"""Charts as SVG to be set inside a page, whose style sheet then chooses their colors and font."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.backends.backend_svg import FigureCanvasSVG

from trynext.display.charts import Chart
from trynext.display.figures import draw
from trynext.display.palette import COLORS

_NAMES = {color.light: f"var(--tn-{name})" for name, color in COLORS.items()}
# Text is escaped inside SVG, so users' words can never match a pattern that starts at a tag.
_STYLED_TAG = re.compile(r'(<[^<>]* style=")([^"]*)')
_NOISE = re.compile(r'<style.*?</style>|<metadata>.*?</metadata>|(?<=<g) id="[^"]*"|(?<=>)\s*\n\s*(?=<)', re.DOTALL)
_COLOR_OR_FONT = re.compile(r"#[0-9a-f]{6}|font-family:[^;]*;?")


def inline_svg(chart: Chart, salt: str) -> tuple[str, dict[str, tuple[str, str]]]:
    """The chart's `<svg>` element and its legend. `salt` keeps its ids apart from those of other charts."""
    text = io.StringIO()
    with _house_style(salt):
        drawing = draw(chart)
        drawing.figure.patch.set_visible(False)
        FigureCanvasSVG(drawing.figure).print_svg(text, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    svg = _NOISE.sub("", text.getvalue()[text.getvalue().index("<svg") :])
    svg = _STYLED_TAG.sub(lambda tag: tag[1] + _COLOR_OR_FONT.sub(_themed, tag[2]), svg)
    return svg, {label: (_NAMES[color], swatch) for label, (color, swatch) in drawing.legend.items()}


def _themed(match: re.Match[str]) -> str:
    return _NAMES.get(match[0], match[0]) if match[0].startswith("#") else ""


@contextmanager
def _house_style(salt: str) -> Iterator[None]:
    """A report looks the same whatever matplotlib style its caller uses, and leaves that style as it was."""
    keys = (key for key in matplotlib.rcParamsDefault if not key.startswith(("backend", "interactive")))
    changed = {
        key: matplotlib.rcParamsDefault[key]
        for key in keys
        if matplotlib.rcParams[key] != matplotlib.rcParamsDefault[key]
    }
    settings: dict[Any, Any] = changed | {"svg.fonttype": "none", "svg.hashsalt": salt, "axes.titley": 1.0}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        # The browser draws the text, with fonts that matplotlib need not have.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield
