"""A table's values as text, the same for every renderer."""

import datetime
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trynext.display.blocks import Shares, Table
from trynext.display.escape import printable
from trynext.display.words import count, number

# A free-text value can run to pages; this much is enough to recognize it, and `to_dict` holds the rest.
LONGEST_CELL = 400
# Figures that their owner has already formatted, such as "+0.07 to +0.11", "6×" or "12 ms".
_FIGURE = re.compile(r"(?=.*\d)(?:[-+−±<>≈~\d.,%×()\s]|to|e|[mµ]?s)+")


@dataclass(frozen=True)
class FormattedColumn:
    name: str
    cells: list[str]
    numeric: bool

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.cells), default=0)


def columns_of(table: Table) -> list[FormattedColumn]:
    """The rows of `table` that are shown, column by column."""
    columns = []
    for name, values in table.frame.head(table.limit).items():
        cells = [_cell(value, table.formats.get(str(name))) for value in values]
        numeric = any(cells) and all(_FIGURE.fullmatch(cell) for cell in cells if cell)
        columns.append(FormattedColumn(printable(str(name)), cells, numeric))
    return columns


def rows_left_out(table: Table) -> str:
    more = len(table.frame) - table.limit
    return f"and {count(more, 'more row')}" if more > 0 else ""


def share_rows(shares: Shares) -> list[tuple[str, str, float, str]]:
    """Each part's label, value, length as a share of the longest bar, and note."""
    lengths = np.nan_to_num(np.asarray(shares.values, dtype=float), posinf=0).clip(min=0)
    lengths /= lengths.max(initial=0) or 1
    notes = [*shares.notes, *[""] * len(lengths)]
    whole = float(np.nansum(shares.values))
    values = ["" if np.isnan(value) else number(value, beside=whole) for value in map(float, shares.values)]
    return list(zip(map(str, shares.labels), values, lengths.tolist(), notes, strict=False))


def _cell(value: Any, spec: str | None) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        text = ", ".join(_cell(item, spec) for item in value)
    elif pd.isna(value) is True:
        text = ""
    elif isinstance(value, bool | np.bool_):
        text = "yes" if value else "no"
    elif spec and isinstance(value, int | float | np.number):
        text = format(value, spec)
    elif isinstance(value, float | np.floating):
        text = number(float(value))
    elif isinstance(value, datetime.datetime):
        text = value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    else:
        text = printable(" ".join(str(value).split()))
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…"
