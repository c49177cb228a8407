"""What a column holds."""

import re
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_datetime64_any_dtype, is_numeric_dtype

from trynext.data.dates import learn_dates

Kind: TypeAlias = Literal["number", "category", "date", "text", "id", "constant"]

# Fewer rows can be all different by chance.
MIN_ROWS_FOR_ID = 20
UNIQUE_SHARE_FOR_ID = 0.95
# Phrases that repeat often are categories, however many words they have.
UNIQUE_SHARE_FOR_TEXT = 0.2
WORDS_FOR_TEXT = 2.5
_SAMPLE = 300
# Every spelling of a date has a four-digit year or two separate numbers.
_DATE_DIGITS = re.compile(r"\d{4}|\d\D+\d")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|no|nr|number)$|^id[\W_]|^unnamed: 0$)|[a-z](Id|ID)$")


def holds_numbers(column: pd.Series) -> bool:
    numeric = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
    return is_numeric_dtype(column.dtype) or (column.dtype == object and infer_dtype(column) in numeric)


def _factorized(column: pd.Series) -> tuple[np.ndarray, Any]:
    """A code for each row, -1 for a gap, and the array of values that the codes stand for."""
    # The array's own method builds no index, which on a small table is most of the work.
    return (column.map(str, na_action="ignore") if _is_mixed(column) else column).array.factorize()


def _is_mixed(column: pd.Series) -> bool:
    return column.dtype == object and not holds_numbers(column) and infer_dtype(column) != "string"


def kind_of(column: pd.Series) -> Kind:
    numeric, (codes, levels) = holds_numbers(column), _factorized(column)
    present, distinct = int((codes >= 0).sum()), len(levels)
    if distinct + (present < len(column)) <= 1:
        return "constant"
    if is_datetime64_any_dtype(column.dtype):
        return "date"
    unique = present >= MIN_ROWS_FOR_ID and distinct >= UNIQUE_SHARE_FOR_ID * present
    if numeric:
        return "id" if unique and _numbers_rows(column.dropna()) else "number"
    sample = [str(level) for level in np.asarray(levels)[:: max(1, distinct // _SAMPLE)].tolist()]
    if 2 * sum(map(bool, map(_DATE_DIGITS.search, sample))) >= len(sample) and learn_dates(column.dropna(), "mdy"):
        return "date"
    many = distinct > min(100, UNIQUE_SHARE_FOR_TEXT * present) and distinct > min(30, present / 2)
    if many and sum(len(level.split()) for level in sample) >= WORDS_FOR_TEXT * len(sample):
        return "text"
    return "id" if unique else "category"


def _numbers_rows(values: pd.Series) -> bool:
    """Whole numbers that are named like an id, or that count the rows one by one."""
    numbers = values.to_numpy(dtype=float)
    if not np.isfinite(numbers).all() or (numbers != np.round(numbers)).any():
        return False
    return bool(_ID_NAME.search(str(values.name))) or bool(np.ptp(numbers) == len(numbers) - 1)
