"""What a term is made of: quantities read from a table, groups of rows, and the two shapes that a term can have.

A term is linear in its `values`: its column is `basis @ values`, where the basis has a column for each knot or cell.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from trynext.data.convert import positions_in, to_labels, to_numbers, to_times
from trynext.data.dates import DateOrder

_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
# A value beyond this counts as missing, since its products would overflow.
_LARGEST = 1e40
DATE_PARTS = {"year": "year", "month": "month", "weekday": "day_of_week", "hour": "hour"}


class Reader:
    """Reads quantities and groups from a frame, each only once, since many terms share them."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self._read: dict[Any, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, part: "Quantity | Grouping | Ramp") -> np.ndarray:
        if part not in self._read:
            values = part.read(self)
            self._read[part] = (
                np.where(np.abs(values) > _LARGEST, np.nan, values) if values.dtype.kind == "f" else values
            )
        return self._read[part]


def name_of(column: Any) -> str:
    return column if isinstance(column, str) else f"x{column}"


@dataclass(eq=False)
class Number:
    """A column of numbers or of durations in days, or one of the `DATE_PARTS` of a column of dates."""

    column: Any
    part: str | None = None
    order: DateOrder = "ymd"
    zone: str | None = None
    is_duration: bool = False

    @property
    def columns(self) -> tuple[Any, ...]:
        return (self.column,)

    def read(self, reader: Reader) -> np.ndarray:
        cells = reader.frame[self.column]
        if self.part is None:
            return to_numbers(cells)
        times = to_times(cells, self.order, self.zone).dt
        # The year has a fraction, so that one curve of it can follow a trend.
        return to_numbers(
            getattr(times, DATE_PARTS[self.part]) + ((times.day_of_year - 1) / 366 if self.part == "year" else 0)
        )

    def __str__(self) -> str:
        return f"the {self.part} of {name_of(self.column)}" if self.part else name_of(self.column)


@dataclass(eq=False)
class Levels:
    """Groups rows by a category. A level that is not listed has the code -1."""

    column: Any
    labels: list[str]

    @property
    def columns(self) -> tuple[Any, ...]:
        return (self.column,)

    def __len__(self) -> int:
        return len(self.labels)

    def read(self, reader: Reader) -> np.ndarray:
        codes, labels = to_labels(reader.frame[self.column])
        return positions_in(self.labels, labels)[codes]

    def __str__(self) -> str:
        return name_of(self.column)


@dataclass(eq=False)
class Bands:
    """Groups rows by a number. Each edge starts a band. A missing value is in a last band, or else has the code -1."""

    of: "Quantity"
    edges: list[float]
    has_missing: bool = False

    @property
    def columns(self) -> tuple[Any, ...]:
        return self.of.columns

    def __len__(self) -> int:
        return len(self.edges) + 1 + self.has_missing

    def read(self, reader: Reader) -> np.ndarray:
        missing = len(self) - 1 if self.has_missing else -1
        return np.where(np.isnan(reader[self.of]), missing, np.searchsorted(self.edges, reader[self.of], "right"))

    def __str__(self) -> str:
        return str(self.of)


@dataclass(eq=False)
class Aggregate:
    """For each level of a category, the mean of a number in the training rows, or without one their share."""

    by: Levels
    of: Number | None
    values: list[float]

    @property
    def columns(self) -> tuple[Any, ...]:
        return (*(self.of.columns if self.of else ()), self.by.column)

    def read(self, reader: Reader) -> np.ndarray:
        return np.append(self.values, np.nan)[reader[self.by]]

    def __str__(self) -> str:
        return f"mean {self.of} by {self.by}" if self.of else f"the frequency of {self.by}"


@dataclass(eq=False)
class Arithmetic:
    left: "Quantity"
    operator: str
    right: "Quantity"

    @property
    def columns(self) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(self.left.columns + self.right.columns))

    def read(self, reader: Reader) -> np.ndarray:
        with np.errstate(all="ignore"):
            return _OPERATIONS[self.operator](reader[self.left], reader[self.right])

    def spelled(self, spell: Any) -> str:
        """With each column as `spell` writes it. Only the left side can be arithmetic itself."""
        needs_brackets = isinstance(self.left, Arithmetic) and self.left.operator in "+-" and self.operator in "*/"
        return f"{f'({spell(self.left)})' if needs_brackets else spell(self.left)} {self.operator} {spell(self.right)}"

    def __str__(self) -> str:
        return self.spelled(str)


Quantity: TypeAlias = Number | Aggregate | Arithmetic
Grouping: TypeAlias = Levels | Bands


@dataclass(eq=False)
class Ramp:
    """A number held between `low` and `high`, less `center`. A missing value gives 0."""

    of: Number
    low: float
    high: float
    center: float

    @property
    def columns(self) -> tuple[Any, ...]:
        return self.of.columns

    def read(self, reader: Reader) -> np.ndarray:
        return np.nan_to_num(np.clip(reader[self.of], self.low, self.high) - self.center)

    def __str__(self) -> str:
        side = {self.low: "above", self.high: "below"}.get(self.center)
        return f"({self.of} {side} {self.center:.12g})" if side else str(self.of)


class Basis(NamedTuple):
    """A sparse matrix: row i has `entries[:, i]` in the columns `places[:, i]`."""

    places: np.ndarray
    entries: np.ndarray
    width: int

    def times(self, values: Any) -> np.ndarray:
        return (np.asarray(values)[self.places] * self.entries).sum(axis=0)

    def dense(self) -> np.ndarray:
        matrix = np.zeros((self.places.shape[1], self.width))
        np.put_along_axis(matrix, self.places.T, self.entries.T, axis=1)
        return matrix


@dataclass(eq=False)
class PiecewiseLinear:
    """Straight lines between `values` at `knots`, level beyond the ends, and 0 where the quantity is missing."""

    of: Quantity
    knots: list[float]
    values: list[float] | None = None

    @property
    def columns(self) -> tuple[Any, ...]:
        return self.of.columns

    def basis(self, reader: Reader) -> Basis:
        width = len(self.knots)
        place = np.interp(reader[self.of], self.knots, np.arange(width))
        present = ~np.isnan(place)
        place = np.where(present, place, 0)
        left = np.minimum(place.astype(int), width - 2)
        return Basis(np.array([left, left + 1]), np.array([left + 1 - place, place - left]) * present, width)

    def __str__(self) -> str:
        return f"a curve of {self.of}"


@dataclass(eq=False)
class Product:
    """The product of some ramps, times a value for each cell of some groupings. It is 0 outside the cells."""

    ramps: list[Ramp]
    groups: list[Grouping]
    values: list[float] | None = None

    @property
    def columns(self) -> tuple[Any, ...]:
        parts: list[Ramp | Grouping] = [*self.ramps, *self.groups]
        return tuple(dict.fromkeys(column for part in parts for column in part.columns))

    def basis(self, reader: Reader) -> Basis:
        cells, entries = np.zeros(len(reader), dtype=int), np.ones(len(reader))
        for group in self.groups:
            cells, entries = cells * len(group) + np.maximum(reader[group], 0), entries * (reader[group] >= 0)
        for ramp in self.ramps:
            entries = entries * reader[ramp]
        return Basis(cells[None], entries[None], math.prod(map(len, self.groups)))

    def __str__(self) -> str:
        groups = [
            f"band of {each}" if isinstance(each, Bands) and len(each.edges) > 1 else str(each) for each in self.groups
        ]
        if not self.ramps:
            return f"a table of {' by '.join(groups)}"
        return " * ".join(map(str, self.ramps)) + "".join(f" with a slope by {each}" for each in groups)


Term: TypeAlias = PiecewiseLinear | Product


def rounded(values: Any, scale: float) -> list[float]:
    """To three digits of `scale`, so that the numbers that are used are short enough to read."""
    digits = 2 - math.floor(math.log10(scale)) if 0 < scale < math.inf else 0
    return [round(value, digits) + 0.0 for value in np.asarray(values, dtype=float).tolist()]
