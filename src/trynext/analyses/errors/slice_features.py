"""The things about a row that a rule can speak of: numbers, categories, parts of dates, and words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.analyses.errors.texts import Texts
from trynext.data.convert import SECONDS_A_DAY, date_order_of, to_hashable, to_numbers, to_times, zone_of
from trynext.data.schema import Kind, kind_of
from trynext.problem.dataset import Dataset

# A rule may name only this many levels of a category, and this many words or sparse columns: those most related to
# the error.
MAX_LEVELS = 31
MAX_SPARSE = 30
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

Operator: TypeAlias = Literal["<", "≥", "is", "is not"]


@dataclass(frozen=True, eq=False)
class SliceFeature:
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
            return pd.Timestamp(round(value * SECONDS_A_DAY), unit="s").isoformat(" ").removesuffix(" 00:00:00")
        return self.levels[int(value)] if self.levels else f"{value + 0.0:.15g}"


@dataclass(frozen=True)
class Condition:
    feature: SliceFeature
    test: Operator
    value: float

    def holds(self) -> np.ndarray:
        values = self.feature.values
        if self.test in ("<", "≥"):
            return values < self.value if self.test == "<" else values >= self.value
        equal = np.isnan(values) if math.isnan(self.value) else values == self.value
        return equal if self.test == "is" else ~equal

    def __str__(self) -> str:
        if self.feature.phrases:
            return self.feature.phrases[bool(self.value == 1) == (self.test == "is")]
        return f"{self.feature.name} {self.test} {self.feature.spelled(self.value)}"


def kinds_of(data: Dataset) -> dict[Any, Kind]:
    """The columns that a slice may name."""
    if data.frame is None:
        return {}
    once = ~data.frame.columns.duplicated(keep=False)
    kinds: dict[Any, Kind] = {
        name: Kind.NUMBER if dtype.kind == "f" else kind_of(data.frame[name])
        for name, dtype in data.frame.dtypes[once].items()
        if name not in data.hidden
    }
    # A lone column of strings is the text that the model reads, however short or repetitive.
    lone = len(data.columns) == 1
    return {
        name: Kind.TEXT if lone and kind == Kind.ID and data.frame[name].dtype.kind == "O" else kind
        for name, kind in kinds.items()
    }


def slice_features(
    data: Dataset, kinds: Mapping[Any, Kind], texts: Sequence[Texts], rows: np.ndarray, excess: np.ndarray
) -> Iterator[SliceFeature]:
    """`excess` is each row's error above the mean, and zero for the rows that the search must not see."""
    if data.frame is None:
        present = sparse.csc_matrix(data.X[rows] != 0)
        for index, values in _most_related(present, excess):
            yield SliceFeature(index, f"x{index}", values, phrases=(f"x{index} is 0", f"x{index} is not 0"))
        return
    for column, kind in kinds.items():
        name = column if isinstance(column, str) else f"x{column}"
        if kind == Kind.NUMBER:
            yield _number(column, name, data.frame[column], rows)
        elif kind == Kind.CATEGORY:
            yield _category(column, name, data.frame[column].take(rows), excess)
        elif kind == Kind.DATE:
            yield from _dates(column, name, data.frame[column].take(rows))
    for text in texts:
        yield SliceFeature(text.column, f"the length of {text.name}", text.lengths)
        for index, values in _most_related(text.present, excess):
            phrases = [f'{text.name} {verb} "{text.words[index]}"' for verb in ("lacks", "has")]
            yield SliceFeature(text.column, text.name, values, phrases=phrases)


def _most_related(present: Any, excess: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The columns of a 0/1 matrix with the largest z-score of excess error. Adding 10 rows discounts rare ones."""
    seen = present.T @ (excess != 0).astype(float)
    strength = np.abs(present.T @ excess) / np.sqrt(seen + 10)
    chosen = np.argsort(-strength, kind="stable")[:MAX_SPARSE]
    return zip(chosen.tolist(), present[:, chosen].T.toarray().astype(float), strict=True)


def _number(column: Any, name: str, series: pd.Series, rows: np.ndarray) -> SliceFeature:
    values = to_numbers(series)[rows]
    values[~np.isfinite(values)] = np.nan
    if ((values == 0) | (values == 1) | np.isnan(values)).all():
        return SliceFeature(column, name, values, ("False", "True") if series.dtype.kind == "b" else ("0", "1"))
    return SliceFeature(column, name, values)


def _category(column: Any, name: str, series: pd.Series, excess: np.ndarray) -> SliceFeature:
    codes, levels = pd.factorize(series.map(str, na_action="ignore") if series.dtype == object else to_hashable(series))
    sums, counts = (np.bincount(codes + 1, each, len(levels) + 1)[1:] for each in (excess, excess != 0))
    chosen = np.argsort(-np.abs(sums) / np.sqrt(counts + 10), kind="stable")[:MAX_LEVELS]
    # The other levels share the code -1, which no condition names.
    places = np.append(np.full(len(levels), -1.0), np.nan)
    places[chosen] = np.arange(len(chosen))
    return SliceFeature(column, name, places[codes], [str(levels[index]) for index in chosen])


def _dates(column: Any, name: str, series: pd.Series) -> Iterator[SliceFeature]:
    order = date_order_of(series, if_ambiguous="mdy")
    dates = to_times(series, order, zone_of(series, order))
    yield SliceFeature(column, name, to_numbers(dates), dated=True)
    for part, levels in (("weekday", _DAYS), ("month", ()), ("hour", ())):
        values = getattr(dates.dt, "day_of_week" if part == "weekday" else part).to_numpy(dtype=float, na_value=np.nan)
        yield SliceFeature(column, f"the {part} of {name}", values, levels)
