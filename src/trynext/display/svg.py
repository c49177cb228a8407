"""Charts as SVG to be set inside a page, whose style sheet then chooses their colors and font."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import matplotlib
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from trynext.display.charts import Chart
from trynext.display.figures import draw
from trynext.display.palette import COLORS

_NAMES = {color.light: f"var(--tn-{name})" for name, color in COLORS.items()}
# Text is escaped inside SVG, so users' words can never match a pattern that starts at a tag.
_STYLED_TAG = re.compile(r'(<[^<>]* style=")([^"]*)')
_NOISE = re.compile(r'<style.*?</style>|<metadata>.*?</metadata>|(?<=<g) id="[^"]*"|(?<=>)\s*\n\s*(?=<)', re.DOTALL)
_COLOR_OR_FONT = re.compile(r"#[0-9a-f]{6}|font-family:[^;]*;?")


def inline_svgs(charts: Sequence[Chart]) -> list[tuple[str, dict[str, tuple[str, str]]]]:
    """Each chart's `<svg>` element and its legend."""
    found, drawing = [], None
    with _house_style():
        for number, chart in enumerate(charts):
            # This keeps its ids apart from those of other charts, also in other cells of a notebook.
            matplotlib.rcParams["svg.hashsalt"] = f"{number} {chart.caption!a}"
            drawing = draw(chart, over=drawing)
            legend = {label: (_NAMES[color], swatch) for label, (color, swatch) in drawing.legend.items()}
            found.append((_element(drawing.figure), legend))
    return found


def _element(figure: Figure) -> str:
    text = io.StringIO()
    figure.patch.set_visible(False)
    # Writing SVG leaves a figure at 72 dots an inch, which would coarsen a picture drawn on it later.
    figure.set_dpi(100)
    FigureCanvasSVG(figure).print_svg(text, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    svg = _NOISE.sub("", text.getvalue()[text.getvalue().index("<svg") :])
    return _STYLED_TAG.sub(lambda tag: tag[1] + _themed(tag[2]), svg)


@lru_cache
def _themed(style: str) -> str:
    return _COLOR_OR_FONT.sub(lambda found: _NAMES.get(found[0], found[0]) if found[0][0] == "#" else "", style)


@contextmanager
def _house_style() -> Iterator[None]:
    """A report looks the same whatever matplotlib style its caller uses, and leaves that style as it was."""
    keys = (key for key in matplotlib.rcParamsDefault if not key.startswith(("backend", "interactive")))
    changed = {
        key: matplotlib.rcParamsDefault[key]
        for key in keys
        if matplotlib.rcParams[key] != matplotlib.rcParamsDefault[key]
    }
    settings: dict[Any, Any] = changed | {"svg.fonttype": "none", "axes.titley": 1.0}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        # The browser draws the text, with fonts that matplotlib need not have.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield
