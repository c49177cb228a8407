"""The columns that clusters, components and anomalies are found in, read as one number each.

`trynext.models.Columns` is no use for this. It imputes missing values, marks them and spreads a date over several
columns, and each of those would invent groups. Fields keep missing values, and convert back to the user's units.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.data.convert import (
    SECONDS_A_DAY,
    date_order_of,
    from_seconds,
    has_date_dtype,
    positions_in,
    to_labels,
    to_numbers,
    to_times,
)
from trynext.data.dates import DateOrder
from trynext.data.frames import Features, as_frame
from trynext.data.schema import ColumnSchema, Kind, LeftOut, obvious_numbers
from trynext.display.words import column_value, count, listing
from trynext.errors import InputError, did_you_mean
from trynext.tasks.patterns import Patterns

MIN_ROWS = 3
# Past this width a sparse matrix is mostly zeros that distances cannot use, and a dense copy may not fit in memory.
MAX_SPARSE_COLUMNS = 1000
# The code of a category that the training rows did not have.
UNSEEN = -1


@dataclass
class Field:
    """One column. Dates are read as days, and a category as its position in `levels`, commonest first."""

    name: str
    kind: Kind
    levels: list[str] = field(default_factory=list)
    # For dates given as text. A few new rows may not show whether the day or the month comes first.
    order: DateOrder | None = None

    @classmethod
    def of(cls, column: pd.Series, schema: ColumnSchema) -> "Field":
        name = str(column.name)
        if schema.kind == Kind.DATE:
            return cls(name, Kind.DATE, order=None if has_date_dtype(column) else date_order_of(column))
        # Booleans are read as labels, so that they are shown as True and False and not as a mean.
        if schema.read_as == Kind.NUMBER and not pd.api.types.is_bool_dtype(column):
            return cls(name, Kind.NUMBER)
        codes, labels = to_labels(column.dropna(), strip=False)
        counts = pd.Series(labels[codes]).value_counts().sort_index()
        return cls(name, Kind.CATEGORY, counts.sort_values(ascending=False, kind="stable").index.tolist())

    @property
    def axis(self) -> str:
        """The label of a chart's axis that holds values from `read`."""
        return self.name + {Kind.DATE: " (days since 1970)", Kind.CATEGORY: " (commonest first)"}.get(self.kind, "")

    def read(self, column: pd.Series) -> np.ndarray:
        if self.kind == Kind.CATEGORY:
            codes, labels = to_labels(column, strip=False)
            return np.where(column.isna(), np.nan, positions_in(self.levels, labels)[codes])
        if self.kind == Kind.DATE:
            column = pd.to_datetime(to_times(column, self.order or date_order_of(column), coerce=False), utc=True)
        return to_numbers(column)

    def restore(self, values: np.ndarray) -> Any:
        """Values from `read` in the column's own type."""
        if self.kind == Kind.CATEGORY:
            return np.array([*self.levels, None], dtype=object)[np.nan_to_num(values, nan=UNSEEN).astype(int)]
        if self.kind == Kind.DATE:
            return from_seconds(np.round(values * SECONDS_A_DAY))
        return values

    def show(self, value: float) -> str:
        if self.kind == Kind.NUMBER or np.isnan(value):
            return column_value(value)
        restored = self.restore(np.array([value]))[0]
        return str(restored.date() if self.kind == Kind.DATE else restored)


@dataclass
class PatternField(Field):
    """One of the numbers that stand for a column of images."""

    patterns: Patterns = field(kw_only=True)


def _fields_of(column: pd.Series, schema: ColumnSchema) -> list[Field]:
    if schema.kind != Kind.IMAGE:
        return [Field.of(column, schema)]
    patterns = Patterns.of(column)
    return [PatternField(name, Kind.NUMBER, patterns=patterns) for name in patterns.names]


@dataclass
class Fields:
    """`header` names every column of the table, and `left_out` says why some are not in `used`."""

    header: list[str]
    used: list[Field]
    left_out: dict[str, LeftOut]

    @classmethod
    def of(cls, frame: pd.DataFrame, keep_constants: bool = False) -> "Fields":
        check_rows(len(frame))
        obvious = obvious_numbers(frame)
        schemas = {name: ColumnSchema(frame[name]) for name in frame if name not in obvious}
        left_out = {name: why for name, schema in schemas.items() if (why := schema.left_out_of_distances)}
        if len(left_out) == frame.shape[1]:
            found = listing(f'"{name}" is {why}' for name, why in left_out.items()) or "the table has none"
            raise InputError(f"No column can be used: {found}. Give a column of numbers, dates or categories.")
        if keep_constants:
            left_out = {
                name: why for name, why in left_out.items() if why != LeftOut.CONSTANT or frame[name].isna().all()
            }
        used = [
            each
            for name in frame
            if name not in left_out
            for each in ([Field(name, Kind.NUMBER)] if name in obvious else _fields_of(frame[name], schemas[name]))
        ]
        return cls(list(frame.columns), used, left_out)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.used]

    @property
    def sources(self) -> list[str]:
        """The table's column that each field comes from."""
        return [each.patterns.column if isinstance(each, PatternField) else each.name for each in self.used]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.sources))

    @property
    def images(self) -> dict[str, Patterns]:
        return {each.patterns.column: each.patterns for each in self.used if isinstance(each, PatternField)}

    @property
    def categorical(self) -> np.ndarray:
        return np.array([each.kind == Kind.CATEGORY for each in self.used])

    def only(self, wanted: np.ndarray) -> "Fields":
        return Fields(self.header, [self.used[j] for j in np.flatnonzero(wanted)], self.left_out)

    def read(self, X: Features) -> np.ndarray:
        """One column for each field, with NaN where missing. Columns are found by name, or an array's by position.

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
        for name in self.columns:
            if name not in frame:
                raise InputError(f'These rows have no column "{name}". {did_you_mean(name, frame.columns)}')
        if images := self.images:
            frame = pd.concat([frame, *(each.read(frame[name]) for name, each in images.items())], axis=1)
        if self.names != list(frame.columns):
            frame = frame[self.names]
        plain = all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes)
        if plain and all(each.kind == Kind.NUMBER for each in self.used):
            return frame.to_numpy(dtype=float)
        values = np.empty((len(frame), len(self.used)), order="F")
        for j, each in enumerate(self.used):
            values[:, j] = each.read(frame[each.name])
        return values

    def notes(self) -> list[str]:
        reasons: dict[str, list[str]] = {}
        for name, why in self.left_out.items():
            reasons.setdefault(why, []).append(name)
        notes = [f"Left out as {why}: {listing(names)}." for why, names in reasons.items()]
        return notes + [f'The patterns of "{name}" are the principal components of its pixels.' for name in self.images]


def check_rows(rows: int) -> None:
    if rows < MIN_ROWS:
        raise InputError(f"The table has {count(rows, 'row')}, which is too few. Give at least {MIN_ROWS}.")


def dense_frame(X: Features) -> pd.DataFrame:
    """`X` as a frame whose column names are distinct strings."""
    if sparse.issparse(X):
        if X.shape[1] > MAX_SPARSE_COLUMNS:
            raise InputError(
                f"A sparse matrix of {X.shape[1]:,} columns is past the limit of {MAX_SPARSE_COLUMNS:,}. "
                "Shrink it first with trynext.reduce(X, n_components=50).transform(X)."
            )
        X = X.toarray()
    frame = as_frame(X).rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError(f'Two columns are named "{frame.columns[frame.columns.duplicated()][0]}". Rename one.')
    return frame
