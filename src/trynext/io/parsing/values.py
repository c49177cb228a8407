"""Turns one examined column into pandas values, and says what was done to it."""

from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import is_number, is_text, spread
from trynext.data.dates import looks_like_date, to_dates, zone_of
from trynext.display.words import listing
from trynext.io.layout import ColumnLayout
from trynext.io.parsing.categories import read_words
from trynext.io.parsing.conventions import Conventions, distance, typical_size
from trynext.io.parsing.inference import FEW_NUMBERS, Inference
from trynext.io.parsing.numbers import amounts, looks_like_number
from trynext.keywords import keyword

# Spreadsheets store a date as the number of days since this one.
SERIAL_ZERO = np.datetime64("1899-12-30", "us")
# The numbers that are taken for such dates: the years 1927 to 2173.
FIRST_SERIAL_DAY = 10_000
LAST_SERIAL_DAY = 100_000

_TRUE, _FALSE = pa.array(["true", "yes", "y", "t", "1", "1.0"]), pa.array(["false", "no", "n", "f", "0", "0.0"])


@dataclass(frozen=True)
class Converted:
    """`values` has nulls where missing or unreadable. They are `unchanged` if they print as they were written."""

    values: pa.Array
    column: ColumnLayout
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unchanged: bool = False


def convert(name: str, inference: Inference, like: ColumnLayout | None, conventions: Conventions) -> Converted:
    values, column = inference.values, like or ColumnLayout(name, inference.kind)
    match inference.kind:
        case "number":
            return _number(name, inference, like, conventions)
        case "text":
            return _words(name, values, like)
        case "code":
            return _code(values, column, learn=like is None)
        case "date" if is_text(values):
            return _date(inference, column, conventions, learn=like is None)
        case "date":
            zone = column.zone if like else values.type.tz or ""
            return Converted(_in_zone(values, zone), replace(column, zone=zone), unchanged=True)
        case "duration" if is_text(values):
            # pandas would take a bare number for nanoseconds.
            text = values.to_pandas().mask(np.isfinite(amounts(values)))
            return Converted(pa.array(pd.to_timedelta(text, errors="coerce").dt.as_unit("us")), column)
        case "boolean" if is_text(values):
            lower = pc.ascii_lower(values)
            true = pc.is_in(lower, _TRUE)
            return Converted(pc.if_else(pc.or_(true, pc.is_in(lower, _FALSE)), true, None), column)
        case "verbatim":
            return Converted(pc.if_else(pc.equal(values, ""), None, values), column, unchanged=True)
        case "empty":
            return Converted(pa.nulls(len(values), pa.float64()), column)
    return Converted(values, column, unchanged=True)


def to_pandas(values: pa.Array) -> np.ndarray | pd.api.extensions.ExtensionArray:
    """Values of the type that pandas.read_csv would give, with NaN for gaps."""
    if is_text(values) and not pd.api.types.is_object_dtype((text := values.to_pandas()).dtype):
        return text.array
    if pa.types.is_timestamp(values.type) and values.type.tz:
        return values.to_pandas().array.copy()
    if is_number(values) and not values.null_count and (memory := values.buffers()[1]).is_mutable:
        # Arrow's own view is read-only, and a copy would double the memory.
        view = values.to_numpy()
        return np.frombuffer(memory, view.dtype, len(view), values.offset * view.itemsize)
    array = values.to_numpy(zero_copy_only=False, writable=True)
    if array.dtype == object:
        array[np.asarray(values.is_null())] = np.nan
    return array


def _number(name: str, inference: Inference, like: ColumnLayout | None, conventions: Conventions) -> Converted:
    mark, numbers = conventions.decimal(name, inference, like), inference.numbers
    values, unit = numbers.readings[mark], next(iter(numbers.units), "")
    notes, warnings = [], []
    if unit:
        notes.append(f"{unit} is dropped.")
    if unit == "%" and _has_bare_shares(inference.values, values):
        warnings.append("Some values have no percent sign, and are read as if they had: 0.5 is 0.5%, not 50%.")
    if len(numbers.readings) > 1 or mark == "comma":
        notes.append(f"The decimal mark is a {mark}.")
    if like is None:
        column = ColumnLayout(name, "number", mark, unit, typical_size(values))
        return Converted(values, column, notes, warnings, unchanged=numbers.as_written)
    if (unit == "%") != (like.unit == "%"):
        factor, size = 0.01 if unit == "%" else 100.0, typical_size(values)
        if distance(size * factor, like.size) < distance(size, like.size):
            values = pc.multiply(pc.cast(values, pa.float64()), factor)
            warnings.append(f"One file has percent signs and one has shares, so these are multiplied by {factor:g}.")
    elif others := [each for each in numbers.units if like.unit and each != like.unit]:
        warnings.append(f"Values in {others[0]} are read as if they were in {like.unit}, as the earlier ones were.")
    column = replace(like, decimal=mark or like.decimal)
    return Converted(values, column, notes, warnings, unchanged=numbers.as_written and not warnings)


def _has_bare_shares(text: pa.Array, values: pa.Array) -> bool:
    bare = np.asarray(values.filter(pc.invert(pc.match_substring(text, "%"))), dtype=float)
    return bool(((bare > 0) & (bare < 1)).any())


def _words(name: str, text: pa.Array, like: ColumnLayout | None) -> Converted:
    words, notes = read_words(text, like), []
    if words.has_na:
        notes.append(
            f'"NA" is a category; pass {keyword("missing", ["NA"])} if not.'
            if words.keeps_na
            else f'"NA" is a gap; pass {keyword("as_text")} to keep it.'
        )
    symbols = like is None or like.keeps_symbols
    column = ColumnLayout(name, "text", categories=words.categories, keeps_na=words.keeps_na, keeps_symbols=symbols)
    warnings = [] if like else _mixed(words.values)
    if words.respelled:
        shown = listing([f'"{word}" as "{chosen}"' for word, chosen in words.respelled.items()])
        warnings.append(f"Spellings of one category are merged: {shown}. Pass {keyword('as_text')} to keep them apart.")
    return Converted(words.values, column, notes, warnings, unchanged=words.values.equals(text))


def _mixed(text: pa.Array) -> list[str]:
    """A model learns little from amounts or dates that it gets as words, so the user should hear of it."""
    cells = spread(text).drop_null().unique().to_pylist()
    words = sorted(cell for cell in cells if not any(map(str.isdigit, cell)))
    for kind, test in (("dates", looks_like_date), ("numbers", looks_like_number)):
        if len(cells) - len(words) > max(FEW_NUMBERS, len(words)) and all(map(test, set(cells).difference(words))):
            if not words:
                return [f"These look like {kind}, but not in one style or unit, so they are read as text."]
            way_out = f"If the words stand for gaps, pass {keyword('missing', words[:3])}."
            return [f'These are {kind} mixed with words such as "{words[0]}", so they are read as text. {way_out}']
    return []


def _code(values: pa.Array, column: ColumnLayout, learn: bool) -> Converted:
    if learn:
        lengths = pc.min_max(pc.binary_length(values)).as_py()
        return Converted(values, replace(column, width=lengths["max"] * (lengths["min"] == lengths["max"])))
    values = pc.replace_substring_regex(values, r"^(\d+)\.0$", r"\1")
    return Converted(pc.if_else(pc.ascii_is_decimal(values), pc.utf8_lpad(values, column.width, "0"), values), column)


def _date(inference: Inference, column: ColumnLayout, conventions: Conventions, learn: bool) -> Converted:
    order = conventions.date_order(column.name, inference, column)
    dates = to_dates(inference.values, order)
    notes = {"dmy": ["The day comes first."], "mdy": ["The month comes first."], "ymd": []}[order]
    warnings = []
    if (short := _has_two_digit_year(inference.values) & ~np.isnat(dates)).any():
        written = pd.DatetimeIndex(dates[short])
        last = conventions.given.get("last_year") or (
            conventions.last_year(column.name, written.year) if learn else column.last_year
        )
        years = last - (last - written.year) % 100
        for shift in (years - written.year).unique():
            written = written.where(years - written.year != shift, written + pd.DateOffset(years=shift))
        dates[short], column = written, replace(column, last_year=last)
        text = f"Years of two digits are read as {years.min()} to {years.max()}. Pass {keyword('last_year')} if not."
        is_guess = years.min() < 1969 or years.max() > date.today().year
        (warnings if is_guess and learn and "last_year" not in conventions.given else notes).append(text)
    if np.isnat(dates).sum() > inference.values.null_count:
        days = amounts(inference.values)
        serial = np.isnat(dates) & (days >= FIRST_SERIAL_DAY) & (days < LAST_SERIAL_DAY)
        dates[serial] = SERIAL_ZERO + np.round(days[serial] * 86_400).astype("timedelta64[s]")
        notes += ["Numbers are read as a spreadsheet's count of days."] * bool(serial.any())
    # Dates that read the same in any order say nothing against the order known so far.
    remembered = column.date_order if order == "ymd" and column.date_order else order
    turned = {order, column.date_order} == {"dmy", "mdy"}
    warnings += ["Day and month are the other way round from the rows read before. Check both."] * turned
    own_zone = zone_of(inference.values, order) if learn or column.zone else None
    column = replace(column, date_order=remembered, zone=(own_zone or "") if learn else column.zone)
    notes += [f"The time zone is {column.zone}."] * bool(column.zone)
    times = pa.array(dates, pa.timestamp("us", own_zone), from_pandas=True)
    return Converted(_in_zone(times, column.zone), column, notes, warnings)


def _has_two_digit_year(text: pa.Array) -> np.ndarray:
    # The second search, of every cell, is saved where all of a hundred have four digits before the time of day.
    if not pc.match_substring_regex(spread(text), r"^[^:]*\d{4}|^\D*$").false_count:
        return np.zeros(len(text), bool)
    return ~np.asarray(pc.match_substring_regex(text, r"^[^:]*\d{4}").fill_null(True))


def _in_zone(times: pa.Array, zone: str) -> pa.Array:
    """The same instants in `zone`. Times that have no zone of their own are local times there."""
    if zone and not times.type.tz:
        return pa.array(times.to_pandas().dt.tz_localize(zone, ambiguous=True, nonexistent="shift_forward"))
    return times.cast(pa.timestamp("us", zone or None))
