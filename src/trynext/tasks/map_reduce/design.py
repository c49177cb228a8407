"""The design matrix of map-reduce. Each partition finds the features in its own rows, and the designs are merged."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from trynext.data.convert import has_date_dtype, to_labels, to_numbers, to_times
from trynext.data.dates import DateOrder
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.solvers.moments import Moments

# Each partition sends a Gram matrix for every fold and size: at this width, about 100 MB of them.
MAX_FEATURES = 500


class Feature(NamedTuple):
    """One column of the matrix: a number, a 0/1 flag for a missing number (a gap), or a 0/1 flag for a level."""

    column: Any
    kind: Literal["number", "gap", "level"]
    level: str = ""

    @property
    def name(self) -> str:
        return str(self.column) if self.kind == "number" else f"{self.column} is {self.level or 'missing'}"


@dataclass(frozen=True)
class Design:
    """`fills` has the count and mean of each numeric column, for mean imputation. The other columns are categories.

    `date_orders` names the columns of dates written as text, which are numeric too. Times with a zone count from
    midnight UTC if `in_utc`; a model file of format 1 counts from their own midnight.
    """

    columns: list[Any]
    features: list[Feature]
    fills: dict[Any, tuple[int, float]]
    date_orders: dict[Any, DateOrder]
    in_utc: bool = True

    @classmethod
    def of(cls, frame: pd.DataFrame, numeric: list[Any], date_orders: dict[Any, DateOrder]) -> "Design":
        features, fills = [], {}
        for name, column in frame.items():
            if name not in numeric and name not in date_orders:
                features += [Feature(name, "level", level) for level in to_labels(column)[1][: MAX_FEATURES + 1]]
                continue
            values = _numbers(column, date_orders.get(name))
            if not np.isfinite(total := values.sum()):
                values = values[np.isfinite(values)]
                total = values.sum()
            features += [Feature(name, "number")] + [Feature(name, "gap")] * (len(values) < len(column))
            fills[name] = len(values), float(total / max(len(values), 1))
        columns = list(frame.columns)
        return cls(columns, _in_order(features, columns), fills, date_orders)

    def __add__(self, other: "Design") -> "Design":
        fills = {}
        for name, (count, mean) in self.fills.items():
            more, theirs = other.fills[name]
            fills[name] = count + more, mean + (theirs - mean) * (more / max(count + more, 1))
        return Design(self.columns, _in_order(self.features + other.features, self.columns), fills, self.date_orders)

    def matrix(self, frame: pd.DataFrame) -> np.ndarray:
        """A level that the design does not have sets no flag."""
        X = np.zeros((len(frame), len(self.features)), order="F")
        places = {feature: place for place, feature in enumerate(self.features)}
        for name in self.columns:
            if name in self.fills:
                values = _numbers(frame[name], self.date_orders.get(name), self.in_utc)
                if (gaps := ~np.isfinite(values)).any():
                    values = np.where(gaps, self.fills[name][1], values)
                    if Feature(name, "gap") in places:
                        X[:, places[Feature(name, "gap")]] = gaps
                X[:, places[Feature(name, "number")]] = values
            else:
                codes, levels = to_labels(frame[name])
                found = np.array([places.get(Feature(name, "level", level), -1) for level in levels], dtype=int)[codes]
                X[np.flatnonzero(found >= 0), found[found >= 0]] = 1
        return X

    def adopt(self, sums: dict[Any, Moments], old: "Design") -> dict[Any, Moments]:
        """Convert moments computed with an `old` design to this one, which has all of its features and maybe more.

        A new flag was zero in all the old rows. A new imputed mean is the linear map x += (new − old mean) × gap flag.
        """
        if old.features == self.features and all(each.kind != "gap" for each in self.features):
            return sums
        width, places = len(self.features) + 1, {feature: place for place, feature in enumerate(self.features)}
        kept = [*(places[feature] for feature in old.features), width - 1]
        imputed = [each.column for each in old.features if each.kind == "gap"]
        filled, flags = ([places[Feature(name, kind)] for name in imputed] for kind in ("number", "gap"))
        shifts = np.array([self.fills[name][1] - old.fills[name][1] for name in imputed])
        adopted = {}
        for key, moments in sums.items():
            means, scatter = np.zeros(width), np.zeros((width, width))
            means[kept], scatter[np.ix_(kept, kept)] = moments.means, moments.scatter
            means[filled] += shifts * means[flags]
            scatter[filled] += shifts[:, None] * scatter[flags]
            scatter[:, filled] += shifts * scatter[:, flags]
            adopted[key] = Moments(moments.weight, means, scatter)
        return adopted


def _in_order(features: list[Feature], columns: list[Any]) -> list[Feature]:
    """The distinct features, in an order that does not depend on how the rows are partitioned."""
    places = {name: place for place, name in enumerate(columns)}
    features = sorted(set(features), key=lambda each: (places[each.column], each.kind == "gap", each.level))
    if len(features) > MAX_FEATURES:
        ((widest, width),) = Counter(each.column for each in features).most_common(1)
        cause = f'"{widest}" has too many different values' if width > 2 else "There are too many columns"
        raise InputError(
            f"{cause}: map-reduce takes {MAX_FEATURES} numbers and categories in all. Leave some out with "
            f"{keyword('drop')}, or use `trynext stream`, which takes any number, and text."
        )
    return features


def _numbers(column: pd.Series, order: DateOrder | None, in_utc: bool = True) -> np.ndarray:
    if order or has_date_dtype(column):
        column = to_times(column, order or "ymd", "UTC" if in_utc else None)
    return to_numbers(column)


def is_numeric(column: pd.Series) -> bool:
    """Whether the dtype alone shows that `to_numbers` can read the column. It is the same in every partition."""
    return is_numeric_dtype(column.dtype) or column.dtype.kind in "Mm"


def times(column: pd.Series) -> np.ndarray:
    """Numbers in order of time. Of text only ISO dates are read, since each batch must read them in the same way."""
    if not is_numeric(column):
        column = pd.to_datetime(column.astype("string"), format="ISO8601", errors="coerce", utc=True)
    return to_numbers(column)
