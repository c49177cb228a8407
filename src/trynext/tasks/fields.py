"""The columns that clusters, components and anomalies are found in, read as one number each.

`models.columns.Columns` prepares columns for prediction: it fills gaps, marks them and spreads dates over several
columns, and each of those would invent groups here. These fields keep their gaps and lead back to the user's units.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.data.dates import DateOrder, learn_dates, parse_dates
from trynext.data.frames import Features, as_frame
from trynext.data.schema import MIN_ROWS_FOR_ID, holds_numbers, kind_of
from trynext.display.words import count, listing, number
from trynext.errors import InputError, did_you_mean

MIN_ROWS = 3
# Past this width a sparse matrix is mostly zeros that distances cannot use, and a dense copy may not fit in memory.
MAX_SPARSE_COLUMNS = 1000
UNUSED = {"id": "an id", "text": "free text", "constant": "constant"}
UNSEEN = -1
GLANCE_ROWS = 200
ID_NAME = re.compile(r"(?i:(^|[\W_])id)$|[a-z](Id|ID)$")
EPOCH = pd.Timestamp("1970-01-01", tz="UTC")
DAY = pd.Timedelta(days=1)
# These numbers are written without a comma, since they may be years.
YEARS = (1800, 2100)


@dataclass
class Field:
    """One column. Dates are read as days, and a category as its position in `levels`, commonest first."""

    name: str
    kind: str
    levels: list[str] = field(default_factory=list)
    # For dates given as text. A few new rows may not show whether the day or the month comes first.
    order: DateOrder | None = None

    @property
    def axis(self) -> str:
        """The label of a chart's axis that holds values from `read`."""
        return self.name + {"date": " (days since 1970)", "category": " (commonest first)"}.get(self.kind, "")

    def read(self, column: pd.Series) -> np.ndarray:
        if self.kind == "category":
            return np.where(column.isna(), np.nan, pd.Index(self.levels).get_indexer(_as_text(column)))
        if self.kind == "date":
            dates = column if column.dtype.kind == "M" else parse_dates(column, self.order or _order(column) or "ymd")
            values = (pd.to_datetime(dates, utc=True) - EPOCH) / DAY
        else:
            values = pd.to_numeric(column, errors="coerce")
        unread = values.isna() & column.notna()
        if unread.any():
            raise InputError(
                f'"{self.name}" is read as {self.kind}s, but row {unread.argmax()} has '
                f'"{column[unread].iloc[0]}". Correct that value or leave it empty.'
            )
        return values.to_numpy(dtype=float, na_value=np.nan)

    def restore(self, values: np.ndarray) -> Any:
        """Values from `read` in the column's own type."""
        if self.kind == "category":
            return np.array([*self.levels, None], dtype=object)[np.nan_to_num(values, nan=UNSEEN).astype(int)]
        if self.kind == "date":
            return pd.to_datetime(np.round(values * DAY.total_seconds()), unit="s")
        return values

    def show(self, value: float) -> str:
        if self.kind == "number" and YEARS[0] <= value <= YEARS[1]:
            return f"{value:.0f}"
        if self.kind == "number" or np.isnan(value):
            return f"{value:,.0f}" if float(value).is_integer() and abs(value) < 1e15 else number(value)
        restored = self.restore(np.array([value]))[0]
        return str(restored.date() if self.kind == "date" else restored)


@dataclass
class Fields:
    """`header` names every column of the table, and `left_out` says why some are not in `used`."""

    header: list[str]
    used: list[Field]
    left_out: dict[str, str]

    @classmethod
    def of(cls, frame: pd.DataFrame, keep_constants: bool = False) -> "Fields":
        check_rows(len(frame))
        plain = _measurements(frame)
        kinds = {name: "number" if name in plain else _kind(frame[name]) for name in frame}
        left_out = {name: UNUSED[kind] for name, kind in kinds.items() if kind in UNUSED}
        if len(left_out) == len(kinds):
            found = listing(f'"{name}" is {why}' for name, why in left_out.items()) or "the table has none"
            raise InputError(f"No column can be used: {found}. Give a column of numbers, dates or categories.")
        if keep_constants:
            left_out = {n: why for n, why in left_out.items() if kinds[n] != "constant" or frame[n].isna().all()}
        used = [Field(n, "number") if n in plain else _field(frame[n], kinds[n]) for n in kinds if n not in left_out]
        return cls(list(kinds), used, left_out)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.used]

    @property
    def categorical(self) -> np.ndarray:
        return np.array([each.kind == "category" for each in self.used])

    def only(self, wanted: np.ndarray) -> "Fields":
        return Fields(self.header, [self.used[j] for j in np.flatnonzero(wanted)], self.left_out)

    def read(self, X: Features) -> np.ndarray:
        """One column for each field, with NaN in the gaps. Columns are found by name, or without names by position.

        The result may share its memory with `X`.
        """
        frame = dense_frame(X)
        if list(frame.columns) == [str(j) for j in range(frame.shape[1])] and not hasattr(X, "columns"):
            if frame.shape[1] != len(self.header):
                raise InputError(
                    f"These rows have {count(frame.shape[1], 'column')}, and the model was fitted on "
                    f"{len(self.header)}. Give a table with the same columns."
                )
            frame = frame.set_axis(self.header, axis=1)
        for name in self.names:
            if name not in frame:
                raise InputError(f'These rows have no column "{name}". {did_you_mean(name, frame.columns)}')
        if self.names != list(frame.columns):
            frame = frame[self.names]
        if all(each.kind == "number" for each in self.used) and all(map(_is_plain, frame.dtypes)):
            return frame.to_numpy(dtype=float)
        values = np.empty((len(frame), len(self.used)), order="F")
        for j, each in enumerate(self.used):
            values[:, j] = each.read(frame[each.name])
        return values

    def notes(self) -> list[str]:
        reasons: dict[str, list[str]] = {}
        for name, why in self.left_out.items():
            reasons.setdefault(why, []).append(name)
        return [f"Left out as {why}: {listing(names)}." for why, names in reasons.items()]


def check_rows(rows: int) -> None:
    if rows < MIN_ROWS:
        raise InputError(f"The table has {count(rows, 'row')}, which is too few. Give at least {MIN_ROWS}.")


def dense_frame(X: Features) -> pd.DataFrame:
    """`X` as a frame whose column names are distinct strings, and whose cells are plain values."""
    if sparse.issparse(X):
        if X.shape[1] > MAX_SPARSE_COLUMNS:
            raise InputError(
                f"A sparse matrix of {X.shape[1]:,} columns is past the limit of {MAX_SPARSE_COLUMNS:,}. "
                "Shrink it first with trynext.reduce(X, n_components=50).transform(X)."
            )
        X = X.toarray()
    if isinstance(X, np.ndarray) and X.ndim > 2:
        raise InputError(f"X has {X.ndim} dimensions. Give one row for each example: X.reshape(len(X), -1).")
    frame = as_frame(X).rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError(f'Two columns are named "{frame.columns[frame.columns.duplicated()][0]}". Rename one.')
    changed = {name: _plainer(frame[name]) for name, dtype in frame.dtypes.items() if dtype.kind in "cmO"}
    if changed:
        frame = frame.copy(deep=False)
        for name, column in changed.items():
            frame[name] = column
    return frame


def _plainer(column: pd.Series) -> pd.Series:
    """A duration as days, a period as its first moment, and lists or records as text."""
    if column.dtype.kind == "c":
        raise InputError(f'"{column.name}" holds complex numbers. Give their real and imaginary parts as two columns.')
    if column.dtype.kind == "m":
        return column / DAY
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed"):
        return column.map(lambda cell: cell if pd.api.types.is_hashable(cell) else str(cell))
    return column


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def _measurements(frame: pd.DataFrame) -> set[str]:
    """The columns whose first rows prove them to be neither constants nor ids, so that the rest need not be read."""
    head = frame.head(GLANCE_ROWS).loc[:, [_is_plain(dtype) for dtype in frame.dtypes]]
    values = head.to_numpy(dtype=float)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    fractional = (np.floor(values) < values).any(axis=0)
    # Row numbers never repeat, and any other id says so in its name.
    repeats = (np.diff(np.sort(np.where(np.isinf(values), np.nan, values), axis=0), axis=0) == 0).mean(axis=0) > 0.5
    unnamed = np.array([not ID_NAME.search(name) for name in head], dtype=bool)
    return set(head.columns[varies & (fractional | (repeats & unnamed))])


def _kind(column: pd.Series) -> str:
    """Stricter than `kind_of`: an id that repeats may help a prediction, but it says nothing about likeness."""
    kind = kind_of(column)
    if kind not in ("number", "category"):
        return kind
    present = column.dropna()
    if len(present) < len(column) and (present if kind == "number" else present.astype(str)).nunique() == 1:
        return "constant"
    if ID_NAME.search(str(column.name)) and (
        kind == "category" or present.astype(float).round().equals(present.astype(float))
    ):
        return "id"
    return "id" if kind == "category" and len(present) < MIN_ROWS_FOR_ID and present.astype(str).is_unique else kind


def _field(column: pd.Series, kind: str) -> Field:
    name = str(column.name)
    if kind == "date":
        return Field(name, kind, order=_order(column))
    if kind != "category" and holds_numbers(column) and not pd.api.types.is_bool_dtype(column):
        return Field(name, "number")
    counts = pd.Series(_as_text(column.dropna())).value_counts().sort_index()
    return Field(name, "category", counts.sort_values(ascending=False, kind="stable").index.tolist())


def _order(column: pd.Series) -> DateOrder | None:
    return None if column.dtype.kind == "M" else learn_dates(column.dropna())


def _as_text(column: pd.Series) -> np.ndarray:
    """A gap turns whole numbers into floats, and 1.0 must stay the category that 1 was."""
    codes, levels = pd.factorize(column)
    texts = [str(int(level) if isinstance(level, float) and level.is_integer() else level) for level in levels]
    return np.array([*texts, ""], dtype=object)[codes]
