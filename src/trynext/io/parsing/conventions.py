"""Settles what one column cannot: whether 1.234 is over a thousand, and whether 01/02 is in February."""

import math
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import spread
from trynext.data.dates import DateOrder, ambiguous, to_dates
from trynext.errors import InputError
from trynext.io.batch import Batch, Request
from trynext.io.layout import Column
from trynext.io.parsing.inference import Finding


class Conventions:
    """Asks in turn the user, the file's other columns and the training file, and then refuses to guess."""

    def __init__(self, name: str, batch: Batch, findings: Iterable[Finding], request: Request) -> None:
        self.name, self.batch, self.options = name, batch, request.options
        self.marks: set[str] = set()
        self.orders: set[DateOrder] = set()
        for finding in findings:
            if len(finding.numbers.readings) == 1:
                self.marks.update(filter(None, finding.numbers.readings))
            if finding.orders in (["dmy"], ["mdy"]):
                self.orders.update(finding.orders)
        like = request.like
        trained = {column.decimal for column in like.columns if column.decimal} if like else set()
        self.same_style = like is not None and like.separator == batch.separator and self.marks <= trained
        if self.same_style:
            self.marks = trained
        self.year_first = (self.options.date_order or (like and like.options.get("date_order"))) == "ymd"

    def decimal(self, column: str, finding: Finding, like: Column | None) -> str | None:
        readings = finding.numbers.readings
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
        row = int(np.argmax(np.nan_to_num(point) != np.nan_to_num(comma)))
        example, separator, line = finding.values[row].as_py(), self.batch.separator, self.batch.lines[row]
        # Those who write a decimal comma save with semicolons, or now and then with tabs.
        # Beside 788 and 412, a point before three digits may well mark thousands.
        in_doubt = separator == ";" or "," in example or len(np.unique(point[(point == comma) & (point >= 100)])) > 1
        if separator in (",", None) or not in_doubt or {"$", "£"} & set(example):
            return "point"
        raise InputError(
            f'On line {line:,} of {self.name}, "{example}" in "{column}" could be {point[row]:.10g} or '
            f"{comma[row]:.10g}. Pass --decimal point for the first, or --decimal comma for the second."
        )

    def date_order(self, column: str, finding: Finding, like: Column | None) -> DateOrder:
        trained = like.date_order if like else None
        elsewhere = next(iter(self.orders)) if len(self.orders) == 1 else None
        if not finding.orders:
            return self.options.date_order or trained or "ymd"
        # A short year may also come first, though that is never assumed.
        if self.year_first and not np.isnat(to_dates(spread(finding.values.drop_null()), "ymd")).any():
            return "ymd"
        for order in (self.options.date_order, elsewhere, trained):
            if order in finding.orders:
                return order
        if len(finding.orders) == 1:
            return finding.orders[0]
        raise ambiguous(column, finding.values, f"Pass --date-order dmy or --date-order mdy to read {self.name}.")


def typical_size(numbers: pa.Array) -> float:
    """The median size of the numbers other than zero, to two digits."""
    values = numbers.to_numpy(zero_copy_only=False)
    sizes = np.abs(values[:: max(1, len(values) // 100)], dtype=float)
    sizes = np.sort(sizes[np.isfinite(sizes) & (sizes > 0)])
    return float(f"{sizes[len(sizes) // 2]:.2g}") if len(sizes) else 0.0


def distance(size: float, other: float) -> float:
    return abs(math.log(size / other)) if size and other else 0.0
