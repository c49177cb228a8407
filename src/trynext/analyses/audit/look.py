"""A short look at the data: the target's balance, each column's spread and gaps, and placeholders."""

import numpy as np
import pandas as pd

from trynext.analyses.audit.case import Case, codes_of, floats_of
from trynext.display.blocks import Block, Section, Table, Text
from trynext.display.charts import Bars, Chart, Histogram
from trynext.display.words import count, listing, number, percent
from trynext.models.kinds import holds_numbers
from trynext.problem.target import Target

_NUMBER_PLACEHOLDERS = frozenset({-1, -9, *(sign * (10**digits - 1) for digits in range(2, 10) for sign in (1, -1))})
_TEXT_PLACEHOLDERS = frozenset({"?", "-", "--", "n/a", "na", "nan", "null", "missing", "unknown", "-999"})
# A placeholder is used more than once, and stands apart: this many times the usual step from the nearest real value.
MIN_USES = 3
MIN_STEPS_APART = 10
_COLUMNS_SHOWN = 60
_CLASSES_SHOWN = 12


def look(case: Case) -> Section:
    blocks: list[Block] = [_target_chart(case.given.target)]
    if case.given.frame is None:
        X = case.given.X
        blocks.append(Text(f"X is sparse: {percent(X.nnz / (X.shape[0] * X.shape[1]))} of its cells are not zero."))
        return Section("The data", blocks, report_only=True)
    odd = {name: found for name, column in case.frame.items() if (found := _placeholder(column))}
    if odd:
        found = listing((f'{text} in "{name}"' for name, text in odd.items()), 8)
        blocks.append(Text(f"These may stand for missing values: {found}. If so, name them with --missing.", "warn"))
    shown = case.frame.iloc[:, :_COLUMNS_SHOWN]
    rows = [
        (str(name), case.kinds.get(name, "constant"), column.isna().mean(), codes_of(column).max() + 1, _spread(column))
        for name, column in shown.items()
    ]
    caption = f"The first {_COLUMNS_SHOWN} columns" if shown.shape != case.frame.shape else ""
    table = pd.DataFrame(rows, columns=["column", "kind", "missing", "values", "spread"])
    blocks.append(Table(table, caption, {"missing": ".1%", "values": ","}, _COLUMNS_SHOWN))
    return Section("The data", blocks, report_only=True)


def _target_chart(target: Target) -> Chart:
    if target.task == "regression":
        counts, edges = np.histogram(target.values, bins=30)
        caption = f"It runs {_spread(pd.Series(target.values))}."
        return Chart("The target", caption, [Histogram(edges, counts)], target.name, "rows")
    counts = np.bincount(target.values)
    order = np.argsort(-counts, kind="stable")
    most, least = (f'"{target.classes[code]}" has {percent(counts[code] / counts.sum())}' for code in order[[0, -1]])
    shown = order[:_CLASSES_SHOWN]
    bars = Bars([str(label) for label in target.classes[shown]], counts[shown])
    return Chart(
        "The target", f"Of {count(len(counts), 'class', 'classes')}, {most} of the rows and {least}.", [bars], "rows"
    )


def _spread(column: pd.Series) -> str:
    present = column.dropna()
    if column.dtype.kind == "M" and len(present):
        return f"from {present.min():%Y-%m-%d} to {present.max():%Y-%m-%d}"
    if holds_numbers(column):
        values = floats_of(present)
        if not np.isfinite(values).any():
            return ""
        low, middle, high = (_short(value) for value in np.nanquantile(values, [0, 0.5, 1]))
        return f"from {low} to {high}, median {middle}"
    shares = present.astype(str).value_counts(normalize=True).head(2)
    return ", ".join(f"{value[:30]} {percent(share)}" for value, share in shares.items())


def _short(value: float) -> str:
    return f"{value:,.0f}" if value == round(value) and abs(value) < 1e15 else number(value)


def _placeholder(column: pd.Series) -> str | None:
    if column.dtype.kind == "M":
        return None
    if not holds_numbers(column):
        uses = column.dropna().astype(str).value_counts()
        uses = uses[uses.index.str.strip().str.lower().isin(_TEXT_PLACEHOLDERS)]
        return f'"{uses.index[0]}" ({count(int(uses.iloc[0]), "row")})' if len(uses) else None
    values = floats_of(column)
    levels, uses = np.unique(values[np.isfinite(values)], return_counts=True)
    for end, neighbor in ((0, 1), (-1, -2)) if len(levels) > 3 else ():
        apart = abs(levels[end] - levels[neighbor]) >= MIN_STEPS_APART * np.median(np.diff(levels))
        if levels[end] in _NUMBER_PLACEHOLDERS and uses[end] >= MIN_USES and apart:
            return f"{levels[end]:.0f} ({count(int(uses[end]), 'row')})"
    return None
