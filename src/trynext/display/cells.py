"""A table's values as text, the same for every renderer."""

import datetime
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trynext.display.blocks import Shares, StepCards, Table
from trynext.display.charts import Bars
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


def bar_rows(bars: Bars) -> list[tuple[str, str, list[float]]]:
    """Each bar's label and value, and where it starts and ends on a scale from 0 to 1, then likewise its whisker."""
    values = np.asarray(bars.values)
    starts = np.zeros(len(values)) if bars.starts is None else np.asarray(bars.starts)
    whiskers = [] if bars.low is None or bars.high is None else [bars.low, bars.high]
    places = _on_one_scale(np.column_stack([starts, starts + values, *whiskers]).astype(float))
    largest = float(np.abs(np.nan_to_num(values, posinf=0, neginf=0)).max(initial=0))
    whole = values.dtype.kind in "iu"
    texts = [f"{each:,}" if whole else "" if np.isnan(each) else number(each, beside=largest) for each in values]
    return list(zip(map(str, bars.labels), texts, places, strict=True))


def gain_places(steps: StepCards) -> list[list[float]]:
    """For each step, where zero, its gain and the ends of its interval lie on a scale from 0 to 1."""
    gains = [[0, *card.gain] if card.gain else [np.nan] * 4 for card in steps.cards]
    return _on_one_scale(np.array(gains, dtype=float))


def _on_one_scale(table: np.ndarray) -> list[list[float]]:
    """Each row holds pairs of values. It ends at the first pair that cannot be drawn."""
    known = table[np.isfinite(table)]
    scaled = (table - known.min()) / (np.ptp(known) or 1) if len(known) else table
    return [row[: np.append(np.isfinite(row), False).argmin() // 2 * 2].tolist() for row in scaled]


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
