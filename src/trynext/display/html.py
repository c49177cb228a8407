"""A page as HTML that needs no network and no script."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, get_args

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from trynext.display.blocks import Block, Lead, Page, Section, Text, charts_in, without_empty
from trynext.display.cells import FormattedColumn, bar_rows, columns_of, gain_places, rows_left_out, share_rows
from trynext.display.charts import Bars, Chart
from trynext.display.escape import printable
from trynext.display.palette import COLORS

# About this many characters of a table fit across a phone; a wider one is shown there row by row.
PHONE_WIDTH = 42
# A file with this many sections gets a table of contents. A notebook gets none: its cells would share the links.
LONG_PAGE = 4


def document(page: Page) -> str:
    """A whole file, which follows the reader's light or dark setting."""
    return _render(page, standalone=True)


def fragment(page: Page) -> str:
    """A piece for a notebook. Its styles reach nothing outside it, and it follows the notebook's theme."""
    return _render(page, standalone=False)


def _render(page: Page, standalone: bool) -> str:
    blocks, drawn = _with_details_last(_said_once(without_empty(page.blocks))), []
    # A page without plots does not wait for matplotlib.
    if charts := [chart for chart in charts_in(blocks) if not _only_bars(chart)]:
        from trynext.display.svg import inline_svgs

        drawn = [(Markup(svg), legend) for svg, legend in inline_svgs(charts)]
    opening = list(itertools.takewhile(lambda block: not isinstance(block, Section), blocks))
    titles = [block.title for block in blocks if isinstance(block, Section)]
    contents = titles if standalone and len(titles) >= LONG_PAGE else []
    parts = {"opening": opening, "contents": contents, "rest": blocks[len(opening) :]}
    return _environment().get_template("page.html").render(page=page, standalone=standalone, drawn=drawn, **parts)


def _only_bars(chart: Chart) -> bool:
    """Such a chart is set as rows of the page, where the browser wraps long labels and none has to be cut."""
    return len(chart.marks) == 1 and isinstance(chart.marks[0], Bars)


def _said_once(blocks: Sequence[Block]) -> list[Block]:
    """A chart goes without its caption if a block above it in the same section has those words."""
    kept, said = list(blocks), ""
    for place, block in enumerate(blocks):
        match block:
            case Section():
                kept[place] = replace(block, blocks=_said_once(block.blocks))
            case Chart(caption=text) if text in said:
                kept[place] = replace(block, caption="")
            case Chart(caption=text) | Lead(text=text) | Text(text=text):
                said += f"\n{text}"
    return kept


def _with_details_last(blocks: list[Block]) -> list[Block]:
    """Several folded sections go under one heading, at the end of the page."""
    details: list[Block] = []
    rest: list[Block] = []
    for block in blocks:
        (details if isinstance(block, Section) and block.folded else rest).append(block)
    return [*rest, Section("Details", details)] if len(details) > 1 else blocks


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("trynext.display"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    named = (bar_rows, columns_of, gain_places, rows_left_out, share_rows, *get_args(Block))
    environment.globals.update(
        {each.__name__: each for each in named}, colors=COLORS, runs=_runs, wide=_wide, only_bars=_only_bars
    )
    return environment


def _visible(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _runs(blocks: Sequence[Block]) -> list[tuple[type, list[Block]]]:
    """Neighboring blocks of one kind, so that charts can stand side by side."""
    return [(kind, list(run)) for kind, run in itertools.groupby(blocks, type)]


def _wide(columns: Sequence[FormattedColumn]) -> bool:
    """Whether the table is too wide for a phone even when its words wrap."""
    longest = [max(map(len, [*column.cells, *column.name.split(), ""])) for column in columns]
    needed = [size if column.numeric else min(size, 20) for size, column in zip(longest, columns, strict=True)]
    return sum(needed) + 2 * len(columns) > PHONE_WIDTH
