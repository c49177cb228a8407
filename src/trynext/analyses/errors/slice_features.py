"""The things about a row that a rule can speak of: numbers, categories, parts of dates, and words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.analyses.errors.texts import Texts
from trynext.data.dates import learn_dates, parse_dates
from trynext.data.schema import Kind, kind_of
from trynext.problem.dataset import Dataset

# A rule may name only this many levels of a category, and this many words or sparse columns: those most related to
# the error.
MAX_LEVELS = 31
MAX_SPARSE = 30
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

Test: TypeAlias = Literal["<", "≥", "is", "is not"]


@dataclass(frozen=True, eq=False)
class Facet:
    """One value for each row: a number, or a position in `levels`. NaN is a missing value.

    A yes-or-no feature has `phrases`, the wording of no and of yes. A `dated` number counts days from 1970.
    """

    column: Any
    name: str
    values: np.ndarray
    levels: Sequence[str] = ()
    phrases: Sequence[str] = ()
    dated: bool = False

    @property
    def ordered(self) -> bool:
        return not (self.levels or self.phrases)

    def spelled(self, value: float) -> str:
        if math.isnan(value):
            return "missing"
        if self.dated:
            return pd.Timestamp(round(value * 86_400), unit="s").isoformat(" ").removesuffix(" 00:00:00")
        return self.levels[int(value)] if self.levels else f"{value + 0.0:.15g}"


@dataclass(frozen=True)
class Condition:
    facet: Facet
    test: Test
    value: float

    def holds(self) -> np.ndarray:
        values = self.facet.values
        if self.test in ("<", "≥"):
            return values < self.value if self.test == "<" else values >= self.value
        equal = np.isnan(values) if math.isnan(self.value) else values == self.value
        return equal if self.test == "is" else ~equal

    def __str__(self) -> str:
        if self.facet.phrases:
            return self.facet.phrases[bool(self.value == 1) == (self.test == "is")]
        return f"{self.facet.name} {self.test} {self.facet.spelled(self.value)}"


def kinds_of(data: Dataset) -> dict[Any, Kind]:
    """The columns that a slice may name."""
    if data.frame is None:
        return {}
    once = ~data.frame.columns.duplicated(keep=False)
    kinds: dict[Any, Kind] = {
        name: "number" if dtype.kind == "f" else kind_of(data.frame[name])
        for name, dtype in data.frame.dtypes[once].items()
        if name not in data.hidden
    }
    # A lone column of strings is the text that the model reads, however short or repetitive.
    lone = len(data.columns) == 1
    return {
        name: "text" if lone and kind == "id" and data.frame[name].dtype.kind == "O" else kind
        for name, kind in kinds.items()
    }


def facets_of(
    data: Dataset, kinds: Mapping[Any, Kind], texts: Sequence[Texts], rows: np.ndarray, excess: np.ndarray
) -> Iterator[Facet]:
    """`excess` is each row's error above the mean, and zero for the rows that the search must not see."""
    if data.frame is None:
        present = sparse.csc_matrix(data.X[rows] != 0)
        for index, values in _telling(present, excess):
            yield Facet(index, f"x{index}", values, phrases=(f"x{index} is 0", f"x{index} is not 0"))
        return
    for column, kind in kinds.items():
        name = column if isinstance(column, str) else f"x{column}"
        if kind == "number":
            yield _number(column, name, data.frame[column], rows)
        elif kind == "category":
            yield _category(column, name, data.frame[column].take(rows), excess)
        elif kind == "date":
            yield from _dates(column, name, data.frame[column].take(rows))
    for text in texts:
        yield Facet(text.column, f"the length of {text.name}", text.lengths)
        for index, values in _telling(text.present, excess):
            phrases = [f'{text.name} {verb} "{text.words[index]}"' for verb in ("lacks", "has")]
            yield Facet(text.column, text.name, values, phrases=phrases)


def _telling(present: Any, excess: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The columns of a 0/1 matrix with the largest z-score of excess error. Adding 10 rows discounts rare ones."""
    seen = present.T @ (excess != 0).astype(float)
    strength = np.abs(present.T @ excess) / np.sqrt(seen + 10)
    chosen = np.argsort(-strength, kind="stable")[:MAX_SPARSE]
    return zip(chosen.tolist(), present[:, chosen].T.toarray().astype(float), strict=True)


def _number(column: Any, name: str, series: pd.Series, rows: np.ndarray) -> Facet:
    values = series.to_numpy(dtype=float, na_value=np.nan)[rows]
    values[~np.isfinite(values)] = np.nan
    if ((values == 0) | (values == 1) | np.isnan(values)).all():
        return Facet(column, name, values, ("False", "True") if series.dtype.kind == "b" else ("0", "1"))
    return Facet(column, name, values)


def _category(column: Any, name: str, series: pd.Series, excess: np.ndarray) -> Facet:
    codes, levels = pd.factorize(series.map(str, na_action="ignore") if series.dtype == object else series)
    sums, counts = (np.bincount(codes + 1, each, len(levels) + 1)[1:] for each in (excess, excess != 0))
    chosen = np.argsort(-np.abs(sums) / np.sqrt(counts + 10), kind="stable")[:MAX_LEVELS]
    # The other levels share the code -1, which no condition names.
    places = np.append(np.full(len(levels), -1.0), np.nan)
    places[chosen] = np.arange(len(chosen))
    return Facet(column, name, places[codes], [str(levels[index]) for index in chosen])


def _dates(column: Any, name: str, series: pd.Series) -> Iterator[Facet]:
    dates = series if series.dtype.kind == "M" else parse_dates(series, learn_dates(series, "mdy") or "ymd")
    dates = dates.dt.tz_localize(None)
    days = (dates - pd.Timestamp(0).as_unit("s")).dt.total_seconds() / 86_400
    yield Facet(column, name, days.to_numpy(dtype=float, na_value=np.nan), dated=True)
    for part, levels in (("weekday", _DAYS), ("month", ()), ("hour", ())):
        values = getattr(dates.dt, "day_of_week" if part == "weekday" else part).to_numpy(dtype=float, na_value=np.nan)
        yield Facet(column, f"the {part} of {name}", values, levels)
