"""Reads dates in their usual spellings. Times with an offset become UTC, without a zone."""

import re
from contextlib import suppress
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import arrow_text, spread
from trynext.errors import InputError

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]

# A column of dates may hold a few notes such as "pending".
DATE_SHARE = 0.9
# This many values, spread down a column, are enough to tell that it holds no dates.
PROBE = 50
# One date in this many may be a typo.
DATES_A_TYPO = 20

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATES = (
    r"\d{4}[-/.年] ?\d\d?[-/.月] ?\d\d?[日.]?",
    r"\d\d?[-/.] ?\d\d?[-/.] ?\d{4}",
    # With a two-digit year, dots and hyphens need two digits in each part, since 1.2.24 may be a version number.
    r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",
    rf"{_DAY}[-/. ]*{_MONTH}[-/, ]*(?:\d{{4}}|\d\d)",
    rf"{_MONTH}[-/ ]{_DAY}[-/, ]+\d{{4}}",
    rf"\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?",
    rf"{_MONTH}[-, ]+\d{{4}}|(?:19|20)\d\d-\d\d",
)
_PATTERN = (
    rf"(?i)^\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>{'|'.join(_DATES)})"
    r"(?:(?:[t ,]+| at )(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r"[^\w+-]?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<east>\d\d):?(?P<east_minute>\d\d)?)?)?\s*$"
)
_PLAIN_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%Y %b %d", "%b %Y", "%Y %m")
_ORDERED_FORMATS: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
_STAMP = "datetime64[us]"


def learn_dates(values: pd.Series, order: DateOrder | None = None) -> DateOrder | None:
    """The order of day, month and year in a series of text, or None if it does not hold dates.

    `order` settles a series that reads well both ways. Without it, such a series is an InputError.
    """
    text = arrow_text(values)
    orders = date_orders(text)
    if len(orders) > 1 and order is None:
        raise ambiguous(values.name, text, "Convert the column with pandas.to_datetime(..., dayfirst=True or False).")
    return order if order in orders else next(iter(orders), None)


def parse_dates(values: pd.Series, order: DateOrder) -> pd.Series:
    """A series of text as datetimes, with NaT for what is no date."""
    return pd.Series(to_dates(arrow_text(values), order), index=values.index, name=values.name)


def ambiguous(name: object, text: pa.Array, way_out: str) -> InputError:
    text = spread(text.drop_null())
    example = text[int(np.argmax(to_dates(text, "dmy") > to_dates(text, "mdy")))]
    return InputError(f'The dates in "{name}", such as {example}, could be day first or month first. {way_out}')


def date_orders(text: pa.Array, typos: int = 0) -> list[DateOrder]:
    """The orders that read the most values: none if these are not dates, and two if they are ambiguous.

    Up to `typos` dates such as 25/1/2020 do not settle the order of many more that can be read both ways.
    """
    text = text.drop_null()
    probe = spread(text, PROBE)
    if not len(text) or pc.match_substring_regex(probe, _PATTERN).true_count < len(probe) / 2:
        return []
    if _iso(text) is not None:
        return ["ymd"]
    encoded = pc.dictionary_encode(text)
    dates = pc.struct_field(pc.extract_regex(encoded.dictionary, _PATTERN), "date").take(encoded.indices)
    written = pc.dictionary_encode(dates.drop_null())
    counts = np.bincount(written.indices.to_numpy())
    days = {order: _days(written.dictionary, order) for order in _ORDERED_FORMATS}
    read = {order: counts[~np.isnat(each)].sum() for order, each in days.items()}
    most = max(read.values())
    if most < DATE_SHARE * len(text):
        return []
    best = [order for order in days if read[order] == most]
    if len(best) == 3 and np.array_equal(days["dmy"], days["ymd"], equal_nan=True):
        return ["ymd"]
    # Break ties by custom: a two-digit year rarely comes first, and dates with dots are day first.
    best = [order for order in best if order != "ymd"] or best
    either_way = int(counts[(days["dmy"] < days["mdy"]) | (days["dmy"] > days["mdy"])].sum())
    if best != ["ymd"] and abs(read["dmy"] - read["mdy"]) <= min(typos, either_way // DATES_A_TYPO):
        best = ["dmy", "mdy"]
    dotted = pc.all(pc.match_substring(written.dictionary, ".")).as_py()
    return best[:1] if dotted else best


def to_dates(text: pa.Array, order: DateOrder) -> np.ndarray:
    """Text as datetime64 values, with NaT for what is no date."""
    if (dates := _iso(text)) is not None:
        return dates
    encoded = pc.dictionary_encode(text.fill_null(""))
    parts = pc.extract_regex(encoded.dictionary, _PATTERN)
    written = pc.dictionary_encode(pc.struct_field(parts, "date").fill_null(""))
    days = _days(written.dictionary, order)[written.indices.to_numpy()]
    return (days + np.round(_seconds(parts) * 1e6).astype("timedelta64[us]"))[encoded.indices.to_numpy()]


def looks_like_date(cell: str) -> bool:
    return re.match(_PATTERN, cell) is not None


def _iso(text: pa.Array) -> np.ndarray | None:
    """ISO 8601 text as datetimes, or None. A cast that fails is slow, so it is tried on a few values first."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            pc.cast(spread(text, PROBE), kind)
            return pc.cast(text, kind).to_numpy(zero_copy_only=False, writable=True)
    return None


def _days(written: pa.Array, order: DateOrder) -> np.ndarray:
    """Parse distinct dates, first simplified to numbers and three-letter months with spaces between."""
    parts = [_words(date) for date in written.to_pylist()]
    # pandas 2 parses only the years 1678 to 2261. The calendar repeats every 400 years, so 9999 is parsed as 2199.
    cycles = np.zeros(len(parts), int)
    for place, each in enumerate(parts):
        for at in (at for at, word in enumerate(each) if len(word) == 4):
            cycles[place], year = divmod(int(each[at]) - 1800, 400)
            each[at] = str(1800 + year)
    words = pd.Series(list(map(" ".join, parts)), dtype=object)
    days = np.full(len(words), "NaT", dtype=_STAMP)
    for spelling in (*_ORDERED_FORMATS[order], *_PLAIN_FORMATS):
        left = np.isnat(days)
        if left.any():
            days[left] = pd.to_datetime(words[left], format=spelling, errors="coerce").to_numpy(_STAMP)
    days += cycles * np.timedelta64(146_097, "D")
    # There is no year 0, which some databases write for a missing date.
    return np.where(days >= np.datetime64("0001-01-01"), days, np.datetime64("NaT", "us"))


def _words(date: str) -> list[str]:
    return [number or month for number, month in re.findall(r"(\d+)|([a-z]{3})[a-z]*", date.lower())]


def _seconds(parts: pa.Array) -> np.ndarray:
    """The time of day in each match of `_PATTERN`, as seconds after midnight UTC."""

    def part(name: str) -> np.ndarray:
        digits = pc.struct_field(parts, name).fill_null("")
        return pc.cast(pc.if_else(pc.equal(digits, ""), "0", digits), pa.float64()).to_numpy()

    def says(name: str, word: str) -> np.ndarray:
        return np.asarray(pc.equal(pc.ascii_lower(pc.struct_field(parts, name)), word).fill_null(False))

    hour, afternoon = part("hour"), says("half", "pm")
    hour = np.where(afternoon | says("half", "am"), hour % 12 + 12 * afternoon, hour)
    east = (part("east") * 60 + part("east_minute")) * np.where(says("sign", "-"), -1, 1)
    return (hour * 60 + part("minute") - east) * 60 + part("second")
