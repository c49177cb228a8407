"""Which column says when each row happened, and where to cut the rows so that later ones test earlier ones."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from trynext.data.dates import DATE_SHARE

_TIME_NAME = re.compile(r"(?i:(^|[\W_])(date|time|datetime|timestamp|ts)($|[\W_])|_at$)|[a-z](Date|Time|At)$")
# A number named "time" is as likely to be a duration.
_STAMP_NAME = re.compile(r"time_?stamp|unix|^(ts|date)$", re.IGNORECASE)
_BIRTH_NAME = re.compile(r"birth|^dob$", re.IGNORECASE)


def has_time_name(name: Hashable) -> bool:
    return bool(_TIME_NAME.search(str(name)))


def time_candidates(dtypes: pd.Series) -> list[Hashable]:
    """The columns whose type or name suggests the time of a row, likeliest first. Their values are not checked."""
    found = [
        name
        for name, dtype in dtypes.items()
        if dtype.kind == "M"
        or (_STAMP_NAME.search(str(name)) if is_numeric_dtype(dtype) else dtype.kind != "m" and has_time_name(name))
    ]
    return sorted((name for name in found if not _BIRTH_NAME.search(str(name))), key=lambda n: not has_time_name(n))


def ordering_time(frame: pd.DataFrame, target: Hashable) -> Hashable:
    """The name of a time column by which the rows are sorted, or None."""
    for name in time_candidates(frame.dtypes):
        times = frame[name].dropna()
        mostly_known = len(times) >= DATE_SHARE * len(frame)
        if name != target and mostly_known and times.is_monotonic_increasing and times.nunique() > 1:
            return name
    return None


def cuts(times: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Weighted quantiles of `times` at these `shares`, to cut the rows at. Rows of one time stay on one side."""
    stamps, places = np.unique(times, return_inverse=True)
    if len(stamps) < 2:
        return np.empty(0)
    before = np.bincount(places, weights).cumsum()[:-1] / weights.sum()
    return np.unique([stamps[1 + np.abs(before - share).argmin()] for share in shares])
