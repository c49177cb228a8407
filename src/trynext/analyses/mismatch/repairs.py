"""Changes to one column that undo what broke it. Each returns the rows in the type that they came in."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from trynext.analyses.histograms import labels_of
from trynext.analyses.mismatch.features import floats
from trynext.data.frames import Features, as_frame
from trynext.display.words import column_value, count, setting
from trynext.problem.time_index import ticks_of


def with_cells(X: Features, column: Any, cells: pd.Series) -> Features:
    """A copy of `X` with other cells in one column."""
    frame = as_frame(X).copy(deep=False)
    if isinstance(frame[column].dtype, pd.CategoricalDtype):
        levels = frame[column].cat.categories
        cells = cells.astype(pd.CategoricalDtype(levels) if cells.dropna().isin(levels).all() else "category")
    frame[column] = cells.reset_index(drop=True)
    if isinstance(X, pd.DataFrame | pd.Series):
        return (frame if X.ndim == 2 else frame[column]).set_axis(X.index)
    if isinstance(X, np.ndarray | list | tuple):
        table = frame.to_numpy().reshape(np.shape(X))
        return table if isinstance(X, np.ndarray) else table.tolist()
    native = nw.from_native(X, eager_only=True)
    values = cells.astype(object).where(cells.notna(), None).tolist()
    kind = nw.Float64 if cells.dtype.kind == "f" else native.schema[column]
    return native.with_columns(nw.new_series(column, values, kind, backend=native.implementation)).to_native()


@dataclass(frozen=True)
class Repair(ABC):
    column: Any

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def cells(self, frame: pd.DataFrame) -> pd.Series: ...

    def __call__(self, X: Features) -> Features:
        return with_cells(X, self.column, self.cells(as_frame(X)))


def applied(repairs: Iterable[Repair | None], X: Features) -> Features:
    for repair in filter(None, repairs):
        X = repair(X)
    return X


@dataclass(frozen=True)
class Rescale(Repair):
    """Undoes `value × factor + offset`: in all rows, in those `outside` a range, or in those from a time on.

    `since` is the time's column and its first tick.
    """

    factor: float
    offset: float = 0.0
    outside: tuple[float, float] | None = None
    since: tuple[Any, float] | None = None

    @property
    def title(self) -> str:
        name, some = f'"{self.column}"', " in those rows" if self.outside or self.since else ""
        verb, by = ("divide", self.factor) if abs(self.factor) > 1 else ("multiply", 1 / self.factor)
        if self.offset:
            size = _plain(abs(self.offset))
            words = f"subtract {size} from {name}" if self.offset > 0 else f"add {size} to {name}"
            words += f" and {verb} it by {_plain(by)}" if self.factor != 1 else ""
        else:
            words = f"{verb} {name} by {_plain(by)}"
        return words[0].upper() + words[1:] + some

    @property
    def fault(self) -> str:
        if self.offset:
            scaled = "what it was" if self.factor == 1 else f"{_plain(self.factor)} times what it was"
            return f"is {scaled} {'plus' if self.offset > 0 else 'minus'} {_plain(abs(self.offset))}"
        if self.factor < 0:
            return "has the opposite sign"
        return f"is {_plain(max(self.factor, 1 / self.factor))} times {'larger' if self.factor > 1 else 'smaller'}"

    def rows(self, frame: pd.DataFrame) -> np.ndarray:
        if self.outside:
            values = floats(frame[self.column])
            return (values < self.outside[0]) | (values > self.outside[1])
        return ticks_of(frame[self.since[0]])[0] >= self.since[1] if self.since else np.ones(len(frame), dtype=bool)

    def cells(self, frame: pd.DataFrame) -> pd.Series:
        values = floats(frame[self.column])
        restored = (values - self.offset) / self.factor
        # A model that reads whole numbers as codes would not know 2.9999999999999996 for 3.
        restored = np.where(np.isclose(restored, restored.round(), 1e-12, 0), restored.round(), restored)
        return pd.Series(np.where(self.rows(frame), restored, values))


@dataclass(frozen=True)
class Recode(Repair):
    """Gives new labels, by their text, the cells that they stand for."""

    old_cells: Mapping[str, Any]

    @property
    def title(self) -> str:
        new, old = next(iter(self.old_cells.items()))
        more = f", and {count(len(self.old_cells) - 1, 'more code')} likewise" if len(self.old_cells) > 1 else ""
        return f'Read "{new}" as "{old}" in "{self.column}"{more}'

    def cells(self, frame: pd.DataFrame) -> pd.Series:
        column = frame[self.column]
        return pd.Series([self.old_cells.get(*each) for each in zip(labels_of(column), column, strict=True)])


@dataclass(frozen=True)
class Fill(Repair):
    """Does without a column by giving it a typical `value`: in all rows, or `only` where it has that text."""

    value: Any
    only: str | None = None

    @property
    def title(self) -> str:
        value = column_value(self.value) if type(self.value) in (int, float) else f'"{self.value}"'
        where = "" if self.only is None else f' where it is "{self.only}"' if self.only else " where it is blank"
        return f'Do without "{self.column}"{where}: set it to {value}'

    def cells(self, frame: pd.DataFrame) -> pd.Series:
        column = frame[self.column]
        rows = np.ones(len(frame), dtype=bool) if self.only is None else labels_of(column) == self.only
        return pd.Series(np.where(rows, self.value, column.to_numpy(dtype=object, na_value=np.nan))).infer_objects()


def _plain(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else setting(float(value))
