"""Values such as -999 or "?" that may stand for missing ones."""

import numpy as np
import pandas as pd

from trynext.analyses.audit.case import Case, Evidence, floats_of
from trynext.analyses.audit.stand_ins import stand_in
from trynext.data.schema import holds_numbers
from trynext.display.words import count, listing

_WORDS = frozenset({"?", "-", "--", "n/a", "na", "nan", "null", "missing", "unknown", "-999"})


def check(case: Case) -> Evidence:
    if case.given.frame is None:
        return Evidence()
    columns = {name: case.frame[name] for name in case.open_columns}
    numbers = {name: _number(column) for name, column in columns.items() if holds_numbers(column)}
    words = {name: _word(column) for name, column in columns.items() if case.kinds[name] == "category"}
    found = [f'{text} in "{name}"' for name, text in (words | numbers).items() if text]
    unknown = ~case.has_target
    if unknown.any():
        found.insert(0, f"{case.given.target.values[unknown][0]:g} ({count(int(unknown.sum()), 'row')}) in the target")
    if not found:
        return Evidence(remark="None.")
    remark = f"These may stand for missing values: {listing(found, 8)}. If so, name them with --missing."
    if unknown.any():
        real = case.problem.at(np.flatnonzero(case.has_target))
        return Evidence(doubt=remark, alternative=("Without the rows that have that target", real))
    # A word is just one more category, but a number is taken for a measurement.
    return Evidence(doubt=remark) if any(numbers.values()) else Evidence(remark=remark)


def _number(column: pd.Series) -> str:
    values = floats_of(column)
    value = stand_in(values)
    return "" if value is None else f"{value:.10g} ({count(int((values == value).sum()), 'row')})"


def _word(column: pd.Series) -> str:
    uses = column.dropna().astype(str).value_counts()
    uses = uses[uses.index.str.strip().str.lower().isin(_WORDS)]
    return f'"{uses.index[0]}" ({count(int(uses.iloc[0]), "row")})' if len(uses) else ""
