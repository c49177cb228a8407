"""Turns a column into numbers, labels, times or texts. Every command reads cells through these functions.

`trynext.data.schema` decides which of them suits a column.
"""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, is_hashable

from trynext.data.arrow import arrow_text, sampled_places
from trynext.data.dates import DateOrder, learn_dates, parse_dates
from trynext.data.spellings import SECONDS_A_DAY, days_in, decoded, middle_of, numbers_in, text_of
from trynext.data.zones import OWN_CLOCK, offsets_of, utc_and_offsets, zone_of_text, zone_with
from trynext.errors import InputError

# A column of durations or lists may hold a few notes such as "pending".
READ_SHARE = 0.9
_PROBED_CELLS = 50
# Databases write 9999-12-31 for "no end yet", and 0001-01-01 for "no start".
NO_START_YEAR, NO_END_YEAR = 1, 9999
# In seconds, so that subtracting it does not force far dates into nanoseconds, where they overflow.
_EPOCH = pd.Timestamp(0).as_unit("s")
# How pandas writes a quarter and a week.
_QUARTER, _WEEK = r"^(\d{4})-?Q([1-4])$", r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$"


def to_numbers(column: pd.Series, *, coerce: bool = False) -> np.ndarray:
    """Floats, with NaN for missing values. Durations and times of day count days, and datetimes days since 1970.

    An interval is its middle. A cell that is not a number is an InputError, or NaN with `coerce`.
    The result may share the column's memory.
    """
    if column.dtype.kind == "c":
        raise InputError(f'"{column.name}" holds complex numbers. Give their real and imaginary parts as two columns.')
    if has_date_dtype(column):
        column = _datetimes(column).dt.tz_localize(None) - _EPOCH
    if column.dtype.kind == "m":
        column = column.dt.total_seconds() / SECONDS_A_DAY
    if column.dtype.kind in "biuf":
        is_nullable = not isinstance(column.dtype, np.dtype)
        return column.to_numpy(dtype=float, na_value=np.nan) if is_nullable else column.to_numpy(dtype=float)
    cells = column.to_numpy(dtype=object, na_value=np.nan)
    with suppress(TypeError, ValueError):
        return cells.astype(float)
    values = pd.to_numeric(to_texts(column).to_numpy(dtype=object), errors="coerce").astype(float)
    for read in (days_in, middle_of):
        spelled = read_cells(column, read, share=0)
        if spelled is not None and (found := np.isfinite(spelled).sum()) > np.isfinite(values).sum():
            # A fold or a few new rows may have a larger share of notes than READ_SHARE allows the whole column.
            if 2 * found >= column.count():
                return spelled
            values = spelled
    if not coerce:
        _refuse_unread(column, np.isnan(values), "numbers")
    return values


def read_cells(column: pd.Series, read: Callable[[str], float], share: float = READ_SHARE) -> np.ndarray | None:
    """What `read` makes of the text of each cell, or None unless it gives a number for `share` of those present."""
    # Most columns fail at once. If even one of these cells can be read, all cells decide.
    present = np.flatnonzero(~np.asarray(column.array.isna()))
    places = sampled_places(len(present), min(len(present), _PROBED_CELLS)).to_numpy()
    probe = np.asarray(column.array.take(present[places]), dtype=object)
    if all(math.isnan(read(text)) for text in set(map(text_of, probe))):
        return None
    codes, texts = to_texts(column).array.factorize()
    values = np.array([read(text) for text in texts], dtype=float)[codes]
    return values if np.isfinite(values).sum() >= share * len(present) else None


def unread_cells(column: pd.Series) -> np.ndarray:
    """Which cells of a column of quantities hold something else, such as "pending", and so count as missing."""
    return np.isnan(to_numbers(column, coerce=True)) & column.notna().to_numpy()


def to_vectors(column: pd.Series, width: int) -> np.ndarray:
    """A row of numbers for each cell, which is all NaN unless the cell is a list of `width` numbers."""
    rows = map(numbers_in, to_texts(column))
    return np.array([row if len(row) == width else [np.nan] * width for row in rows]).reshape(len(column), width)


def vector_width(column: pd.Series) -> int:
    """The length of the cells if they are lists of numbers that all have one length, as embeddings do. Otherwise 0."""
    widths = read_cells(column, lambda text: len(numbers_in(text)) or np.nan)
    return 0 if widths is None or np.nanmin(widths) < np.nanmax(widths) else int(np.nanmax(widths))


def to_labels(column: pd.Series, *, strip: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """A code for each row, and the text of each code. Several codes may have the same text.

    1, 1.0 and "1" all become "1", since one missing value turns a column of whole numbers into floats. A missing
    value becomes the empty text. `strip` removes the spaces around each label.
    """
    codes, values = to_hashable(column).array.factorize()
    labels = [
        str(int(value) if isinstance(value, float) and value.is_integer() else value)
        for value in np.asarray(values, dtype=object).tolist()
    ]
    if (codes < 0).any():
        codes = np.where(codes < 0, len(labels), codes)
        labels.append("")
    return codes, np.array([label.strip() for label in labels] if strip else labels, dtype=object)


def positions_in(levels: Sequence[str] | np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The position of each label among the levels, or -1."""
    places = {spell(level): place for spell in (decoded, str) for place, level in enumerate(levels)}
    return np.array([places.get(label, places.get(decoded(label), -1)) for label in labels], dtype=int)


def has_date_dtype(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


def learn_order(column: pd.Series, if_ambiguous: DateOrder | None = None) -> DateOrder | None:
    """As `date_order_of`, but None if the column does not hold dates."""
    return "ymd" if has_date_dtype(column) else learn_dates(_periods_as_dates(column), if_ambiguous)


def date_order_of(column: pd.Series, if_ambiguous: DateOrder | None = None) -> DateOrder:
    """The order of day, month and year to give `to_times`. Keep it: a few new rows may not show it.

    Dates that can be read both day first and month first are an InputError, unless `if_ambiguous` chooses.
    """
    return learn_order(column, if_ambiguous) or "ymd"


def zone_of(column: pd.Series, order: DateOrder = "ymd") -> str:
    """The time zone to give `to_times`, or OWN_CLOCK. Keep it: new rows may come from another zone."""
    if not has_date_dtype(column):
        return zone_of_text(arrow_text(column), order)
    times = _datetimes(column)
    if times.dt.tz is None:
        return OWN_CLOCK
    # zoneinfo calls a zone's name `key`, and pytz calls it `zone`. Fixed offsets and dateutil's zones have none.
    if name := getattr(times.dt.tz, "key", None) or getattr(times.dt.tz, "zone", None):
        return str(name)
    return zone_with(*utc_and_offsets(times))


def to_times(column: pd.Series, order: DateOrder, zone: str | None = None, *, coerce: bool = True) -> pd.Series:
    """Datetimes, with a period as its start. A cell that is not a date is NaT, or else an InputError.

    With a `zone`, they are the times that its clocks showed; a time without a zone is taken to be that already.
    Without one, datetimes keep their own zone, and text with an offset becomes UTC.
    """
    if has_date_dtype(column):
        times = _datetimes(column)
        return times if zone is None or times.dt.tz is None else _on_clocks_of(zone, times)
    times = parse_dates(_periods_as_dates(column), order)
    if not coerce:
        _refuse_unread(column, times.isna().to_numpy(), "dates")
    if zone is None or (no_offset := np.isnat(offsets := offsets_of(arrow_text(column)))).all():
        return times
    return times.where(
        no_offset, times + offsets if zone == OWN_CLOCK else _on_clocks_of(zone, times.dt.tz_localize("UTC"))
    )


def from_seconds(seconds: np.ndarray) -> pd.DatetimeIndex:
    """Seconds since 1970 as datetimes. They count microseconds, since nanoseconds end in the year 2262."""
    return pd.DatetimeIndex(np.round(np.asarray(seconds, dtype=float) * 1e6).astype("datetime64[us]"))


def _on_clocks_of(zone: str, times: pd.Series) -> pd.Series:
    # East of UTC, the end of 9999-12-31 is in a year that Python's datetimes do not have.
    far = times.dt.tz_convert(None).dt.year >= NO_END_YEAR
    near = times.mask(far)
    local = (near if zone == OWN_CLOCK else near.dt.tz_convert(zone)).dt.tz_localize(None)
    return local.mask(far, times.dt.tz_convert(None))


def _datetimes(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, pd.ArrowDtype):
        return pa.array(column).to_pandas(date_as_object=False).set_axis(column.index).rename(column.name)
    return column


def _periods_as_dates(column: pd.Series) -> pd.Series:
    """Years such as 2023, quarters such as "2023Q2" and weeks, respelled as the dates on which they start."""
    if column.dtype.kind in "iuf":
        return column.map("{:.0f}-01-01".format, na_action="ignore")
    first = (str(cell) for cell in column.dropna().head(_PROBED_CELLS).tolist())
    if not any(re.match(f"{_QUARTER}|{_WEEK}", cell) for cell in first):
        return column
    text = column.astype("string").str.replace(_WEEK, r"\1", regex=True)
    return text.str.replace(_QUARTER, lambda found: f"{found[1]}-{3 * int(found[2]) - 2:02}-01", regex=True)


def to_texts(column: pd.Series) -> pd.Series:
    """A string for each row, which is empty for a missing value."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.fillna("")
    cells = zip(column.to_numpy(dtype=object), column.isna().to_numpy(), strict=True)
    return pd.Series(["" if missing else text_of(cell) for cell, missing in cells], column.index, dtype=object)


def to_plain(column: pd.Series) -> pd.Series:
    """The column in an everyday dtype: a duration as days, a period as its start, and lists or records as text."""
    if column.dtype.kind in "cm":
        return pd.Series(to_numbers(column), column.index, name=column.name)
    return _datetimes(column) if has_date_dtype(column) else to_hashable(column)


def to_hashable(column: pd.Series) -> pd.Series:
    """The column with lists and records as their text, so that its values can be counted and compared."""
    if isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_nested(column.dtype.pyarrow_dtype):
        column = pd.Series(column.tolist(), column.index, dtype=object, name=column.name)
    if column.dtype == object and infer_dtype(column).startswith(("mixed", "unknown")):
        return column.map(lambda cell: cell if is_hashable(cell) else text_of(cell))
    return column


def _refuse_unread(column: pd.Series, missing: np.ndarray, expected: str) -> None:
    if (unread := missing & column.notna().to_numpy()).any():
        row = int(unread.argmax())
        raise InputError(
            f'"{column.name}" is read as {expected}, but row {row} has "{column.iloc[row]}". '
            "Correct that value or leave it empty."
        )
