"""What a column holds."""

import re
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_datetime64_any_dtype, is_numeric_dtype

from trynext.tables.dates import learn_dates

Kind: TypeAlias = Literal["number", "category", "date", "text", "id", "constant"]

# Fewer rows can be all different by chance.
MIN_ROWS_FOR_ID = 20
UNIQUE_SHARE_FOR_ID = 0.95
# Phrases that repeat often are categories, however many words they have.
UNIQUE_SHARE_FOR_TEXT = 0.2
WORDS_FOR_TEXT = 2.5
_SAMPLE = 300
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|no|nr|number)$|^id[\W_]|^unnamed: 0$)|[a-z](Id|ID)$")


def holds_numbers(column: pd.Series) -> bool:
    numeric = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
    return is_numeric_dtype(column.dtype) or (column.dtype == object and infer_dtype(column) in numeric)


def kind_of(column: pd.Series) -> Kind:
    present = column.dropna()
    if column.dtype == object and not holds_numbers(column):
        present = present.map(str)
    distinct = present.nunique()
    if distinct + (len(present) < len(column)) <= 1:
        return "constant"
    if is_datetime64_any_dtype(column.dtype):
        return "date"
    unique = len(present) >= MIN_ROWS_FOR_ID and distinct >= UNIQUE_SHARE_FOR_ID * len(present)
    if holds_numbers(column):
        return "id" if unique and _numbers_rows(present) else "number"
    sample = present.iloc[:: max(1, len(present) // _SAMPLE)].astype(str)
    if sample.str.contains(r"\d").any() and learn_dates(present, "mdy"):
        return "date"
    many = distinct > min(100, UNIQUE_SHARE_FOR_TEXT * len(present)) and distinct > min(30, len(present) / 2)
    if many and sample.str.count(r"\S+").mean() >= WORDS_FOR_TEXT:
        return "text"
    return "id" if unique else "category"


def _numbers_rows(values: pd.Series) -> bool:
    """Whole numbers that are named like an id, or that count the rows one by one."""
    numbers = values.to_numpy(dtype=float)
    if not np.isfinite(numbers).all() or (numbers != np.round(numbers)).any():
        return False
    return bool(_ID_NAME.search(str(values.name))) or bool(np.ptp(numbers) == len(numbers) - 1)
