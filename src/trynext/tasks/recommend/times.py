"""When each rating was given."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from trynext.data.dates import DATE_SHARE, learn_dates, parse_dates
from trynext.errors import InputError, did_you_mean
from trynext.keywords import keyword
from trynext.problem.time_index import ticks_of
from trynext.tasks.timing import has_time_name, time_candidates

# Numbers above this are taken for Unix times (it is a day in 1973), and not for durations.
LEAST_UNIX_TIME = 1e8


def times_of(
    frame: pd.DataFrame, columns: Mapping[str, Hashable], named: Hashable
) -> tuple[Hashable, np.ndarray | None]:
    """The time column and its values as numbers: the one `named`, none for False, or else the likeliest one."""
    if named is False:
        return None, None
    if named is not None:
        if named not in frame.columns:
            raise InputError(
                f'The ratings have no column "{named}". {did_you_mean(named, frame.columns)} '
                f"Choose one with {keyword('time')}."
            )
        return named, ticks_of(frame[named])[0]
    others = pd.DataFrame({name: _as_dates(frame[name]) for name in frame if name not in columns.values()})
    for name in dict.fromkeys([*time_candidates(others.dtypes), *(name for name in others if _is_unix(others[name]))]):
        column = others[name]
        if (column.dtype.kind == "M" or is_numeric_dtype(column)) and column.notna().mean() >= DATE_SHARE:
            times = ticks_of(column)[0]
            # A film's release date, or the day that a user joined, says nothing of when a rating was given.
            if all(_varies_within(times, frame[columns[role]]) for role in ("user", "item")):
                return name, times
    return None, None


def _as_dates(column: pd.Series) -> pd.Series:
    order = learn_dates(column) if column.dtype.kind == "O" else None
    return parse_dates(column, order) if order else column


def _is_unix(column: pd.Series) -> bool:
    named = has_time_name(column.name) or not isinstance(column.name, str)
    return named and is_numeric_dtype(column) and bool((column.dropna() > LEAST_UNIX_TIME).all())


def _varies_within(times: np.ndarray, ids: pd.Series) -> bool:
    groups = pd.Series(times).groupby(pd.factorize(ids)[0])
    return bool((groups.max() > groups.min()).any())
