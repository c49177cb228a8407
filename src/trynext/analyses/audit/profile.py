"""A short look at the data: the target's balance, and each column's spread and gaps."""

import numpy as np
import pandas as pd

from trynext.analyses.audit.case import Case, codes_of, floats_of
from trynext.data.convert import to_texts
from trynext.data.schema import Kind, holds_numbers
from trynext.display.blocks import Block, Section, Table, Text
from trynext.display.charts import Bars, Chart, Histogram
from trynext.display.words import column_value, count, percent
from trynext.problem.target import Target

_COLUMNS_SHOWN = 60
_CLASSES_SHOWN = 12


def profile_section(case: Case) -> Section:
    blocks: list[Block] = [_target_chart(case.given.target)]
    if case.given.frame is None:
        X = case.given.X
        blocks.append(Text(f"X is sparse: {percent(X.nnz / (X.shape[0] * X.shape[1]))} of its cells are not zero."))
        return Section("The data", blocks, report_only=True)
    shown = case.frame.iloc[:, :_COLUMNS_SHOWN]
    rows = [
        (
            str(name),
            case.kinds.get(name, Kind.CONSTANT),
            column.isna().mean(),
            codes_of(column).max() + 1,
            _spread(column),
        )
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
        low, middle, high = (column_value(value) for value in np.nanquantile(values, [0, 0.5, 1]))
        return f"from {low} to {high}, median {middle}"
    shares = to_texts(present).value_counts(normalize=True).head(2)
    return ", ".join(f"{value[:30]} {percent(share)}" for value, share in shares.items())
