"""A summary of the training columns, which is saved with a model so that `predict` can check new rows against it.

It holds no rows and no rare values: only shares, rounded quantiles, and the labels and words that many rows have.
"""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from trynext.data.convert import to_labels, to_numbers, to_plain, unread_cells, zone_of
from trynext.data.schema import ColumnSchema, Kind, LeftOut
from trynext.errors import InputError

VERSION = 1
SAMPLED_ROWS = 20_000
# A label or a word is kept only if this many rows have it, and this share of them.
COMMON_ROWS, COMMON_SHARE = 10, 0.005
MOST_WORDS = 30
LEVELS = np.linspace(0.05, 0.95, 10)
# The usual range leaves out this share of the values at each end, and at least this many, since extremes are rare.
TAIL_SHARE, TAIL_ROWS = 0.01, 3
MIN_NUMBERS = 20


@dataclass(frozen=True)
class ColumnProfile:
    """One training column. What does not apply to it, or would give away a rare value, is empty."""

    kind: str
    missing: float
    # For numbers: the quantiles at LEVELS, the usual range, and the usual range of the absolute values other than 0.
    quantiles: list[float] = field(default_factory=list)
    usual: list[float] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)
    # The share of the values that each common label has. For free text, that each common word is in.
    common: dict[str, float] = field(default_factory=dict)
    # Whether new rows are expected to have other values, as with a counter or an id.
    open_ended: bool = False
    # For datetimes: their time zone, or OWN_CLOCK.
    zone: str = ""

    @classmethod
    def of(cls, column: pd.Series, open_ended: bool) -> "ColumnProfile":
        if column.dtype.kind == "M":
            return cls(Kind.DATE, round(float(column.isna().mean()), 3), open_ended=True, zone=zone_of(column))
        schema, gaps = ColumnSchema(column), is_missing(column)
        missing, present = round(float(gaps.mean()), 3), column[~gaps]
        if schema.read_as in (Kind.DATE, Kind.IMAGE):
            return cls(schema.read_as, missing, open_ended=True)
        if schema.read_as == Kind.TEXT:
            words = present.astype(str).str.lower().str.findall(r"[^\W\d]+").map(lambda found: sorted(set(found)))
            common = _common(words.explode(), len(present))
            return cls(Kind.TEXT, missing, common=dict(list(common.items())[:MOST_WORDS]), open_ended=True)
        if schema.read_as == Kind.NUMBER:
            values, missing = finite_numbers(present), round(float((gaps | unread_cells(column)).mean()), 3)
            counts_up = bool((np.diff(values) >= 0).all() and (values == values.round()).all())
            open_ended = open_ended or counts_up or schema.left_out_of_distances == LeftOut.ID
            if len(values) < MIN_NUMBERS:
                return cls(Kind.NUMBER, missing)
            quantiles, usual = _rounded(np.quantile(values, LEVELS), values), _rounded(_usual(values), values)
            sizes = np.abs(values[values != 0])
            sizes_kept = [float(f"{size:.2g}") for size in _usual(sizes)] if len(sizes) >= MIN_NUMBERS else []
            return cls(Kind.NUMBER, missing, quantiles, usual, sizes_kept, open_ended=open_ended)
        if schema.kind == Kind.ID:
            return cls(Kind.ID, missing, open_ended=True)
        return cls(Kind.CATEGORY, missing, common=_common(labels_of(present), len(present)), open_ended=open_ended)


@dataclass(frozen=True)
class Profile:
    columns: Mapping[str, ColumnProfile]
    rows: int

    @classmethod
    def of(cls, frame: pd.DataFrame, open_ended: Collection[Any] = ()) -> "Profile":
        """In the `open_ended` columns, new rows may hold any values, and only their gaps are compared."""
        if len(frame) > SAMPLED_ROWS:
            frame = frame.take(np.sort(np.random.default_rng(0).choice(len(frame), SAMPLED_ROWS, replace=False)))
        columns = frame.items() if len(frame) else ()
        profiles = {str(name): ColumnProfile.of(to_plain(each), name in open_ended) for name, each in columns}
        return cls(profiles, len(frame))

    def to_dict(self) -> dict[str, Any]:
        return {"version": VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Profile":
        if stored["version"] > VERSION:
            raise InputError(f"This model's profile has version {stored['version']}. Upgrade trynext to read it.")
        return cls({name: ColumnProfile(**each) for name, each in stored["columns"].items()}, stored["rows"])


def is_missing(column: pd.Series) -> np.ndarray:
    """Gaps, and texts of nothing but spaces."""
    if column.dtype.kind != "O":
        return column.isna().to_numpy()
    return (labels_of(column) == "").to_numpy()


def labels_of(column: pd.Series) -> pd.Series:
    codes, labels = to_labels(column)
    return pd.Series(labels[codes], dtype=object)


def finite_numbers(column: pd.Series) -> np.ndarray:
    values = to_numbers(column, coerce=True)
    return values[np.isfinite(values)]


def _common(values: pd.Series, rows: int) -> dict[str, float]:
    counts = values.value_counts()
    return {
        str(value): round(n / rows, 4) for value, n in counts[counts >= max(COMMON_ROWS, COMMON_SHARE * rows)].items()
    }


def _usual(values: np.ndarray) -> np.ndarray:
    tail = max(TAIL_ROWS, int(TAIL_SHARE * len(values)))
    return np.sort(values)[[tail, -1 - tail]]


def _rounded(points: np.ndarray, values: np.ndarray) -> list[float]:
    """To between a tenth and a hundredth of the spread of `values`, so that no point is one person's exact value."""
    spread = np.ptp(np.quantile(values, [0.25, 0.75])) or np.ptp(_usual(values)) or abs(points[0]) or 1.0
    return [round(float(point), 1 - int(np.floor(np.log10(spread)))) for point in points]
