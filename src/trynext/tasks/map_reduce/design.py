"""How a frame's columns become a matrix. Each partition finds its own design, and designs merge."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from trynext.errors import InputError
from trynext.models.encoders import spelled
from trynext.solvers.moments import Moments

# Each partition sends a Gram matrix for every fold and size: at this width, about 100 MB of them.
MAX_FEATURES = 500


class Feature(NamedTuple):
    """A column as a number, a flag for its gaps, or a flag for one of its levels."""

    column: Any
    kind: Literal["number", "gap", "level"]
    level: str = ""

    @property
    def name(self) -> str:
        return str(self.column) if self.kind == "number" else f"{self.column} is {self.level or 'missing'}"


@dataclass(frozen=True)
class Design:
    """`fills` gives each numeric column's number of values, and their mean, which stands in for its gaps."""

    columns: list[Any]
    features: list[Feature]
    fills: dict[Any, tuple[int, float]]

    @classmethod
    def of(cls, frame: pd.DataFrame, numeric: list[Any]) -> "Design":
        features, fills = [], {}
        for name, column in frame.items():
            if name not in numeric:
                features += [Feature(name, "level", level) for level in spelled(column)[1][: MAX_FEATURES + 1]]
                continue
            values = numbers(column)
            if not np.isfinite(total := values.sum()):
                values = values[np.isfinite(values)]
                total = values.sum()
            features += [Feature(name, "number")] + [Feature(name, "gap")] * (len(values) < len(column))
            fills[name] = len(values), float(total / max(len(values), 1))
        return cls._ordered(list(frame.columns), features, fills)

    @classmethod
    def _ordered(cls, columns: list[Any], features: list[Feature], fills: dict[Any, tuple[int, float]]) -> "Design":
        places = {name: place for place, name in enumerate(columns)}
        features = sorted(set(features), key=lambda each: (places[each.column], each.kind == "gap", each.level))
        if len(features) > MAX_FEATURES:
            widths = pd.Series([each.column for each in features]).value_counts()
            cause = (
                f'"{widths.index[0]}" has too many different values'
                if widths.iloc[0] > 2
                else "There are too many columns"
            )
            raise InputError(
                f"{cause}: map-reduce takes {MAX_FEATURES} numbers and categories in all. Leave some out with --drop, "
                "or use `trynext stream`, which takes any number, and text."
            )
        return cls(columns, features, fills)

    def __add__(self, other: "Design") -> "Design":
        fills = {}
        for name, (count, mean) in self.fills.items():
            more, theirs = other.fills[name]
            fills[name] = count + more, mean + (theirs - mean) * (more / max(count + more, 1))
        return self._ordered(self.columns, [*self.features, *other.features], fills)

    def matrix(self, frame: pd.DataFrame) -> np.ndarray:
        """A level that the design does not have sets no flag."""
        X = np.zeros((len(frame), len(self.features)), order="F")
        places = {feature: place for place, feature in enumerate(self.features)}
        for name in self.columns:
            if name in self.fills:
                values = numbers(frame[name])
                if (gaps := ~np.isfinite(values)).any():
                    values = np.where(gaps, self.fills[name][1], values)
                    if Feature(name, "gap") in places:
                        X[:, places[Feature(name, "gap")]] = gaps
                X[:, places[Feature(name, "number")]] = values
            else:
                codes, levels = spelled(frame[name])
                found = np.array([places.get(Feature(name, "level", level), -1) for level in levels], dtype=int)[codes]
                X[np.flatnonzero(found >= 0), found[found >= 0]] = 1
        return X

    def adopt(self, sums: dict[Any, Moments], old: "Design") -> dict[Any, Moments]:
        """What moments taken under an `old` design would have been under this one, which includes it.

        A flag that the old design lacked was zero in every row. Another fill adds a multiple of a flag to its column.
        """
        if old.features == self.features and all(each.kind != "gap" for each in self.features):
            return sums
        width, places = len(self.features) + 1, {feature: place for place, feature in enumerate(self.features)}
        kept = [*(places[feature] for feature in old.features), width - 1]
        gappy = [each.column for each in old.features if each.kind == "gap"]
        filled, flags = ([places[Feature(name, kind)] for name in gappy] for kind in ("number", "gap"))
        shifts = np.array([self.fills[name][1] - old.fills[name][1] for name in gappy])
        adopted = {}
        for key, moments in sums.items():
            means, scatter = np.zeros(width), np.zeros((width, width))
            means[kept], scatter[np.ix_(kept, kept)] = moments.means, moments.scatter
            means[filled] += shifts * means[flags]
            scatter[filled] += shifts[:, None] * scatter[flags]
            scatter[:, filled] += shifts * scatter[:, flags]
            adopted[key] = Moments(moments.weight, means, scatter)
        return adopted


def is_numeric(column: pd.Series) -> bool:
    return is_numeric_dtype(column.dtype) or column.dtype.kind in "Mm"


def numbers(column: pd.Series) -> np.ndarray:
    """Dates count days since 1970, and lengths of time count days."""
    if column.dtype.kind == "M":
        column = column.dt.tz_localize(None) - pd.Timestamp(0)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds() / 86_400
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.to_numpy(dtype=float)
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f'"{column.name}" holds numbers in some rows and not in others ({error}). Correct it.'
        ) from error


def times(column: pd.Series) -> np.ndarray:
    """Numbers in order of time. Of text only ISO dates are read, since each batch must read them in the same way."""
    if not is_numeric(column):
        column = pd.to_datetime(column.astype("string"), format="ISO8601", errors="coerce", utc=True)
    return numbers(column)
