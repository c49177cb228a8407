"""A page as HTML that needs no network and no script."""

import itertools
from collections.abc import Sequence
from functools import cache
from typing import Any, get_args

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from trynext.display.blocks import Block, Page, charts_in
from trynext.display.cells import FormattedColumn, columns_of, rows_left_out, share_rows
from trynext.display.escape import printable
from trynext.display.palette import COLORS

# About this many characters of a table fit across a phone; a wider one is shown there row by row.
PHONE_WIDTH = 46


def document(page: Page) -> str:
    """A whole file, which follows the reader's light or dark setting."""
    return _render(page, standalone=True)


def fragment(page: Page) -> str:
    """A piece for a notebook. Its styles reach nothing outside it, and it follows the notebook's theme."""
    return _render(page, standalone=False)


def _render(page: Page, standalone: bool) -> str:
    drawn = []
    # A page without charts does not wait for matplotlib.
    if charts := list(charts_in(page.blocks)):
        from trynext.display.svg import inline_svgs

        drawn = [(Markup(svg), legend) for svg, legend in inline_svgs(charts)]
    return _environment().get_template("page.html").render(page=page, standalone=standalone, drawn=drawn)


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
    environment.globals.update(
        colors=COLORS, columns_of=columns_of, rows_left_out=rows_left_out, share_rows=share_rows, runs=_runs, wide=_wide
    )
    environment.globals.update({kind.__name__: kind for kind in get_args(Block)})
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
