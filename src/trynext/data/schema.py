"""Decides what each column is, for every command, and when a column is left out.

`trynext.data.convert` then reads the cells of each kind.
"""

import re
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from trynext.data.convert import to_numbers
from trynext.data.dates import learn_dates

# With fewer rows, all values can be different by chance.
MIN_ROWS_FOR_ID = 20
UNIQUE_SHARE_FOR_ID = 0.95
# Phrases that repeat often are categories, however many words they have.
UNIQUE_SHARE_FOR_TEXT = 0.2
MEAN_WORDS_FOR_TEXT = 2.5
# A `shop_id` with up to this many labels is a category like any other. With more, it names individuals.
MAX_LABELS_OF_PLAIN_CATEGORY = 30
_SAMPLED_VALUES = 300
_FIRST_ROWS = 200
# Every spelling of a date has a four-digit year or two separate numbers.
_DATE_DIGITS = re.compile(r"\d{4}|\d\D+\d")
# A name such as `shop_id` marks an id even if its values repeat. One such as `order_no` does only if they are unique.
_SURE_ID_NAME = re.compile(r"(?i:(^|[\W_])id)$|[a-z](Id|ID)$")
_LIKELY_ID_NAME = re.compile(r"(?i:(^|[\W_])(uuid|guid|key|index|no|nr|number)$|^id[\W_]|^unnamed: 0$)")


class Kind(StrEnum):
    """What a column holds. Saved models store the value as plain text, so compare with `==`, not `is`."""

    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    TEXT = "text"
    # Nearly every row has a value of its own, which only names the row.
    ID = "id"
    CONSTANT = "constant"


class LeftOut(StrEnum):
    """Why a column is not used. Each value completes the sentence "The column is ..."."""

    ID = "an id"
    TEXT = "free text"
    CONSTANT = "constant"


_LEFT_OUT = {Kind.ID: LeftOut.ID, Kind.TEXT: LeftOut.TEXT, Kind.CONSTANT: LeftOut.CONSTANT}


class ColumnSchema:
    """What one column is, how to read it, and whether to use it. Cells are scanned only if an answer needs them."""

    def __init__(self, column: pd.Series) -> None:
        self._column = column

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self._column)

    @cached_property
    def read_as(self) -> Kind:
        """NUMBER, CATEGORY, DATE or TEXT: the kind, except that an id or a constant is read as what its cells are."""
        if holds_numbers(self._column):
            return Kind.NUMBER
        if self._column.dtype.kind == "M":
            return Kind.DATE
        return self.kind if self.kind in (Kind.DATE, Kind.TEXT) else Kind.CATEGORY

    @property
    def left_out_of_prediction(self) -> LeftOut | None:
        """Numbers always stay: a numeric id may carry the order of the rows, and the audit says when it does harm."""
        if self.read_as in (Kind.NUMBER, Kind.TEXT):
            return None
        return _LEFT_OUT.get(self.kind)

    @property
    def left_out_of_distances(self) -> LeftOut | None:
        """For clusters, components and anomalies, which have no target to show that a column is noise.

        A `customer_id` that repeats can help a prediction, but it does not say how alike two rows are.
        """
        if self.kind not in (Kind.NUMBER, Kind.CATEGORY):
            return _LEFT_OUT.get(self.kind)
        present = self._column.dropna()
        distinct = len(_distinct(present))
        if distinct == 1:
            return LeftOut.CONSTANT
        named_id = _SURE_ID_NAME.search(str(present.name))
        if self.kind == Kind.NUMBER:
            values = to_numbers(present)
            return LeftOut.ID if named_id and (values == values.round()).all() else None
        never_repeats = distinct == len(present)
        return LeftOut.ID if never_repeats or (named_id and distinct > MAX_LABELS_OF_PLAIN_CATEGORY) else None


def kind_of(column: pd.Series) -> Kind:
    values, present = _distinct(column), int(column.count())
    distinct = len(values)
    # Being missing counts as one more value.
    if distinct + (present < len(column)) <= 1:
        return Kind.CONSTANT
    if column.dtype.kind == "M":
        return Kind.DATE
    unique = present >= MIN_ROWS_FOR_ID and distinct >= UNIQUE_SHARE_FOR_ID * present
    if holds_numbers(column):
        return Kind.ID if unique and _is_numeric_id(column.dropna()) else Kind.NUMBER
    sample = [str(value) for value in np.asarray(values)[:: max(1, distinct // _SAMPLED_VALUES)].tolist()]
    may_be_dates = sum(bool(_DATE_DIGITS.search(value)) for value in sample) >= len(sample) / 2
    if may_be_dates and learn_dates(column, "mdy"):
        return Kind.DATE
    varied = distinct > min(100, UNIQUE_SHARE_FOR_TEXT * present) and distinct > min(30, present / 2)
    if varied and sum(len(value.split()) for value in sample) >= MEAN_WORDS_FOR_TEXT * len(sample):
        return Kind.TEXT
    return Kind.ID if unique else Kind.CATEGORY


def holds_numbers(column: pd.Series) -> bool:
    """Whether the cells are numbers or booleans, whatever the column's kind."""
    numeric = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
    return is_numeric_dtype(column.dtype) or (column.dtype == object and infer_dtype(column) in numeric)


def obvious_numbers(frame: pd.DataFrame) -> set[str]:
    """The columns whose first rows prove that they are numbers and never left out. It saves scanning a wide table."""
    plain = [isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes]
    head = frame.head(_FIRST_ROWS).loc[:, plain]
    values = head.to_numpy(dtype=float)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    # An id is made of whole numbers, which are either unique or in a column named like an id.
    fractional = (np.floor(values) < values).any(axis=0)
    repeats = (np.diff(np.sort(np.where(np.isinf(values), np.nan, values), axis=0), axis=0) == 0).mean(axis=0) > 0.5
    named_id = np.array([bool(_SURE_ID_NAME.search(str(name))) for name in head], dtype=bool)
    return set(head.columns[varies & (fractional | (repeats & ~named_id))])


def _distinct(column: pd.Series) -> pd.api.extensions.ExtensionArray:
    """The different values that are not missing. Cells of mixed types, such as lists, count as their text."""
    if column.dtype == object and not holds_numbers(column) and infer_dtype(column) != "string":
        column = column.map(str, na_action="ignore")
    # Unlike the series' method, the array's builds no index, which on a small table is most of the work.
    return column.array.factorize()[1]


def _is_numeric_id(column: pd.Series) -> bool:
    """Whether unique numbers are whole, and either are named like an id or count the rows one by one."""
    values, name = to_numbers(column), str(column.name)
    if not np.isfinite(values).all() or (values != values.round()).any():
        return False
    return bool(_SURE_ID_NAME.search(name) or _LIKELY_ID_NAME.search(name) or np.ptp(values) == len(values) - 1)
