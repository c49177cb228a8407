"""How often intervals hold the truth, in all rows and in each slice."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import bdtr

from trynext.analyses.intervals.bands import LEVELS, IntervalBands
from trynext.display.blocks import Table
from trynext.display.words import count, listing

ALL_ROWS = "all rows"
MIN_SLICE_ROWS = 20
# A slice falls short if its coverage is this far below the level, and this unlikely by chance among all slices.
SHORTFALL, CHANCE = 0.03, 0.05


def held_out_coverage(bands: IntervalBands, level: float) -> pd.DataFrame:
    width = 2 * bands.quantile(level)
    rows = [
        (name, rows, float(np.interp(level, LEVELS, shares)), width * scale)
        for name, (rows, scale, shares) in bands.slices.items()
    ]
    return coverage_table(rows, level)


def coverage_table(slices: Iterable[tuple[str, int, float, float]], level: float) -> pd.DataFrame:
    """All rows first, then the slices that fall `short`, then the others from the least covered."""
    table = pd.DataFrame(list(slices), columns=["slice", "rows", "coverage", "width"])
    chance = bdtr((table["coverage"] * table["rows"]).round(), table["rows"], level)
    table["short"] = (table["coverage"] < level - SHORTFALL) & (chance < CHANCE / len(table))
    order = np.lexsort([table["coverage"], ~table["short"], table["slice"] != ALL_ROWS])
    return table.take(order).reset_index(drop=True)


def shortfalls(table: pd.DataFrame, level: float, whose: str) -> list[str]:
    """A warning, if any slice falls short."""
    if (short := table[table["short"]]).empty:
        return []
    where = listing((f"{row.slice} ({row.coverage:.0%} of {count(row.rows, 'row')})" for row in short.itertuples()), 4)
    return [f"Among {whose}, the {as_percent(level)} intervals hold the truth less often for: {where}."]


def shown(table: pd.DataFrame, caption: str, limit: int) -> Table:
    return Table(table.drop(columns="short"), caption, {"coverage": ".1%"}, limit)


def as_percent(level: float) -> str:
    return f"{100 * level:.6g}%"
