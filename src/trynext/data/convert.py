"""Turns a column into numbers, labels, times or texts. Every command reads cells through these functions.

`trynext.data.schema` decides which of them suits a column.
"""

from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_hashable

from trynext.data.dates import DateOrder, learn_dates, parse_dates
from trynext.errors import InputError

SECONDS_A_DAY = 86_400
# In seconds, so that subtracting it does not force far dates into nanoseconds, where they overflow.
_EPOCH = pd.Timestamp(0).as_unit("s")


def to_numbers(column: pd.Series, *, coerce: bool = False) -> np.ndarray:
    """Floats, with NaN for missing values. Durations count days, and datetimes count days since 1970.

    A cell that is not a number is an InputError, or NaN with `coerce`. The result may share the column's memory.
    """
    if column.dtype.kind == "M":
        column = column.dt.tz_localize(None) - _EPOCH
    if column.dtype.kind == "m":
        column = column.dt.total_seconds() / SECONDS_A_DAY
    if column.dtype.kind in "biuf":
        is_nullable = not isinstance(column.dtype, np.dtype)
        return column.to_numpy(dtype=float, na_value=np.nan) if is_nullable else column.to_numpy(dtype=float)
    cells = column.to_numpy(dtype=object, na_value=np.nan)
    with suppress(TypeError, ValueError):
        return cells.astype(float)
    values = pd.to_numeric(cells, errors="coerce").astype(float)
    if not coerce:
        _refuse_unread(column, np.isnan(values), "numbers")
    return values


def to_labels(column: pd.Series, *, strip: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """A code for each row, and the text of each code. Several codes may have the same text.

    1, 1.0 and "1" all become "1", since one missing value turns a column of whole numbers into floats. A missing
    value becomes the empty text. `strip` removes the spaces around each label.
    """
    codes, values = column.array.factorize()
    labels = [
        str(int(value) if isinstance(value, float) and value.is_integer() else value)
        for value in np.asarray(values, dtype=object).tolist()
    ]
    if (codes < 0).any():
        codes = np.where(codes < 0, len(labels), codes)
        labels.append("")
    return codes, np.array([label.strip() for label in labels] if strip else labels, dtype=object)


def date_order_of(column: pd.Series, if_ambiguous: DateOrder | None = None) -> DateOrder:
    """The order of day, month and year to give `to_times`. Keep it: a few new rows may not show it.

    Dates that can be read both day first and month first are an InputError, unless `if_ambiguous` chooses.
    """
    return "ymd" if column.dtype.kind == "M" else learn_dates(column, if_ambiguous) or "ymd"


def to_times(column: pd.Series, order: DateOrder, *, coerce: bool = True) -> pd.Series:
    """Datetimes, in the column's own zone if it has one. A cell that is not a date is NaT, or else an InputError."""
    if column.dtype.kind == "M":
        return column
    times = parse_dates(column, order)
    if not coerce:
        _refuse_unread(column, times.isna().to_numpy(), "dates")
    return times


def to_texts(column: pd.Series) -> pd.Series:
    """A string for each row, which is empty for a missing value."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.fillna("")
    return pd.Series([str(cell) for cell in column.to_numpy(dtype=object, na_value="")], column.index, dtype=object)


def to_plain(column: pd.Series) -> pd.Series:
    """The column in an everyday dtype: a duration as days, a period as its start, and lists or records as text."""
    if column.dtype.kind == "c":
        raise InputError(f'"{column.name}" holds complex numbers. Give their real and imaginary parts as two columns.')
    if column.dtype.kind == "m":
        return pd.Series(to_numbers(column), column.index, name=column.name)
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype == object and infer_dtype(column).startswith("mixed"):
        return column.map(lambda cell: cell if is_hashable(cell) else str(cell))
    return column


def _refuse_unread(column: pd.Series, missing: np.ndarray, expected: str) -> None:
    if (unread := missing & column.notna().to_numpy()).any():
        row = int(unread.argmax())
        raise InputError(
            f'"{column.name}" is read as {expected}, but row {row} has "{column.iloc[row]}". '
            "Correct that value or leave it empty."
        )
