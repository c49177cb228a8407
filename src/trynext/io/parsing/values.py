"""Turns one examined column into pandas values, and says what was done to it."""

import re
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import is_number, is_text, spread
from trynext.data.dates import looks_like_date, to_dates
from trynext.data.zones import OWN_CLOCK, offsets_of, summer_time_doubt, zone_with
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

# Four digits before the time of day.
_FULL_YEAR = r"^[^:]*\d{4}"
# Words, or a limit in place of a measurement, such as "<5" or "100+".
_REMARK = re.compile(r"\D*|[<>≤≥~].*|.*\d\+")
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
        pairs = [f'"{word}" as "{chosen}"' for word, chosen in words.respelled.items()]
        shown = ", ".join(pairs[:3]) + f" and {len(pairs) - 3:,} more" * (len(pairs) > 3)
        warnings.append(f"Spellings of one category are merged: {shown}. Pass {keyword('as_text')} to keep them apart.")
    return Converted(words.values, column, notes, warnings, unchanged=words.values.equals(text))


def _mixed(text: pa.Array) -> list[str]:
    """A model learns little from amounts or dates that it gets as words, so the user should hear of it."""
    cells = spread(text).drop_null().unique().to_pylist()
    words = sorted(cell for cell in cells if _REMARK.fullmatch(cell))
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
    text, order = inference.values, conventions.date_order(column.name, inference, column)
    dates, sample, warnings = to_dates(text, order), spread(text.drop_null()), []
    notes = {"dmy": ["The day comes first."], "mdy": ["The month comes first."], "ymd": []}[order]
    if {order, column.date_order} == {"dmy", "mdy"}:
        warnings.append("Day and month are the other way round from the rows read before. Check both.")
    if pc.match_substring_regex(sample, _FULL_YEAR).false_count:
        short = np.asarray(pc.invert(pc.match_substring_regex(text, _FULL_YEAR)).fill_null(False)) & ~np.isnat(dates)
        if short.any():
            years, given = pd.DatetimeIndex(dates[short]).year.to_numpy(), conventions.given.get("last_year")
            last = given or (conventions.last_year(column.name, years) if learn else column.last_year)
            meant, column = last - (last - years) % 100, replace(column, last_year=last)
            months = dates[short].astype("datetime64[M]")
            dates[short] = months + 12 * (meant - years) + (dates[short] - months)
            is_guess = learn and not given and (meant.min() < 1969 or meant.max() > date.today().year)
            said = f"Years of two digits are read as {meant.min()} to {meant.max()}."
            (warnings if is_guess else notes).append(f"{said} If they are not, pass {keyword('last_year')}.")
    if np.isnat(dates).sum() > text.null_count:
        days = amounts(text)
        serial = np.isnat(dates) & (days >= FIRST_SERIAL_DAY) & (days < LAST_SERIAL_DAY)
        dates[serial] = SERIAL_ZERO + np.round(days[serial] * 86_400).astype("timedelta64[s]")
        warnings += ["Numbers among the dates are read as a spreadsheet's count of days."] * bool(serial.any())
    has_offsets = not np.isnat(offsets_of(sample)).all()
    zone = zone_with(dates, offsets_of(text)) if learn and has_offsets else column.zone
    if has_offsets and not learn and (doubt := summer_time_doubt(zone, dates, offsets_of(text))):
        warnings.append(doubt)
    # Dates that read the same in any order say nothing against the order known so far.
    column = replace(column, date_order=column.date_order or order if order == "ymd" else order, zone=zone)
    if zone == OWN_CLOCK:
        return Converted(text, column, ["No one time zone has these offsets, so they are kept as written."])
    times = pa.array(dates, pa.timestamp("us", "UTC" if has_offsets else None), from_pandas=True)
    return Converted(_in_zone(times, zone), column, notes + [f"The time zone is {zone}."] * bool(zone), warnings)


def _in_zone(times: pa.Array, zone: str) -> pa.Array:
    """The same instants in `zone`, or in UTC if it is empty. Times without a zone are local times there."""
    if zone == OWN_CLOCK:
        return times
    if zone and not times.type.tz:
        return pa.array(times.to_pandas().dt.tz_localize(zone, ambiguous=True, nonexistent="shift_forward"))
    return times.cast(pa.timestamp("us", zone or None))
