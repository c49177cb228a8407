"""Settles the decimal mark and the date order of a column whose own values, like 1.234 or 01/02, are ambiguous."""

import math
from collections.abc import Iterable
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import spread
from trynext.data.dates import DateOrder, ambiguous, to_dates
from trynext.errors import InputError
from trynext.io.batch import ReadRequest, RowBatch
from trynext.io.layout import ColumnLayout
from trynext.io.parsing.inference import FEW_TYPOS, Inference
from trynext.io.parsing.numbers import in_doubt
from trynext.keywords import keyword

# How far into the future a year of two digits is taken to reach.
YEARS_AHEAD = 20


class Conventions:
    """Decides from the user's options, the file's other columns and the training file. Raises if none can tell."""

    def __init__(self, name: str, batch: RowBatch, inferences: Iterable[Inference], request: ReadRequest) -> None:
        self.name, self.batch, self.options = name, batch, request.options
        self.marks: set[str] = set()
        self.orders: set[DateOrder] = set()
        for inference in inferences:
            if len(inference.numbers.readings) == 1:
                self.marks.update(filter(None, inference.numbers.readings))
            if inference.orders in (["dmy"], ["mdy"]):
                self.orders.update(inference.orders)
        like = request.like
        trained = {column.decimal for column in like.columns if column.decimal} if like else set()
        self.same_style = like is not None and like.separator == batch.separator and self.marks <= trained
        if self.same_style:
            self.marks = trained
        self.given = request.given()

    def decimal(self, column: str, inference: Inference, like: ColumnLayout | None) -> str | None:
        readings = inference.numbers.readings
        if len(readings) == 1:
            return next(iter(readings))
        if self.options.decimal:
            return self.options.decimal
        if like and like.decimal and self.same_style:
            return like.decimal
        if len(self.marks) == 1:
            return next(iter(self.marks))
        if like and like.size:
            return min(readings, key=lambda mark: distance(typical_size(readings[mark]), like.size))
        point, comma = (np.asarray(pc.cast(readings[mark], pa.float64(), safe=False)) for mark in ("point", "comma"))
        doubtful = in_doubt(readings["point"], readings["comma"])
        row = int(doubtful.argmax())
        example, separator, line = inference.values[row].as_py(), self.batch.separator, self.batch.lines[row]
        # Those who write a decimal comma save with semicolons, or now and then with tabs.
        # Beside 788 and 412, a point before three digits may well mark thousands.
        unusual = separator == ";" or "," in example or len(np.unique(point[(point == comma) & (point >= 100)])) > 1
        contradicted = readings["point"].null_count > readings["comma"].null_count + FEW_TYPOS
        usual = (separator in (",", None) or not unusual) and not contradicted
        if usual or not doubtful.any() or {"$", "£"} & set(example):
            return "point"
        raise InputError(
            f'On line {line:,} of {self.name}, "{example}" in "{column}" could be {point[row]:.10g} or '
            f"{comma[row]:.10g}. Pass {keyword('decimal', 'point')} for the first, "
            f"or {keyword('decimal', 'comma')} for the second."
        )

    def date_order(self, column: str, inference: Inference, like: ColumnLayout | None) -> DateOrder:
        trained = like.date_order if like else None
        elsewhere = next(iter(self.orders)) if len(self.orders) == 1 else None
        if not inference.orders:
            return self.options.date_order or trained or "ymd"
        # A two-digit year is read as coming first only if the user said so.
        if (
            self.given.get("date_order") == "ymd"
            and not np.isnat(to_dates(spread(inference.values.drop_null()), "ymd")).any()
        ):
            return "ymd"
        for order in (self.options.date_order, elsewhere, trained):
            if order in inference.orders:
                return order
        if len(inference.orders) == 1:
            return inference.orders[0]
        choices = " or ".join(keyword("date_order", order) for order in ("dmy", "mdy"))
        raise ambiguous(column, inference.values, f"Pass {choices} to read {self.name}.")

    def last_year(self, column: str, years: np.ndarray) -> int:
        """The latest year that two digits mean: the one in the near future that is furthest from any of `years`."""
        ends = date.today().year + np.arange(YEARS_AHEAD + 1)
        room = np.abs((np.unique(years)[:, None] - ends - 0.5 + 50) % 100 - 50).min(axis=0)
        if room.max() < 1:
            raise InputError(
                f'The years in "{column}" of {self.name} have two digits, so {ends[-1] % 100} could be {ends[-1]} or '
                f"{ends[-1] - 100}. Give the latest that they can mean, such as {keyword('last_year', int(ends[0]))}."
            )
        return int(ends[room.argmax()])


def typical_size(numbers: pa.Array) -> float:
    """The median size of the numbers other than zero, to two digits."""
    values = numbers.to_numpy(zero_copy_only=False)
    sizes = np.abs(values[:: max(1, len(values) // 100)], dtype=float)
    sizes = np.sort(sizes[np.isfinite(sizes) & (sizes > 0)])
    return float(f"{sizes[len(sizes) // 2]:.2g}") if len(sizes) else 0.0


def distance(size: float, other: float) -> float:
    """How far apart two magnitudes are on a log scale, or 0 if either is unknown."""
    return abs(math.log(size / other)) if size and other else 0.0
