"""Turns one examined column into pandas values, and says what was done to it."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import is_number, is_text, spread
from trynext.data.dates import looks_like_date, to_dates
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
            return _date(inference, column, conventions)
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
    words = read_words(text, like.categories if like else None, like.keeps_na if like else None)
    notes = [f'"{word}" is read as "{chosen}".' for word, chosen in list(words.respelled.items())[:5]]
    if len(words.respelled) > len(notes):
        notes.append(f"So are {len(words.respelled) - len(notes):,} more spellings.")
    if words.has_na:
        notes.append(
            f'"NA" is a category; pass {keyword("missing", ["NA"])} if not.'
            if words.keeps_na
            else f'"NA" is a gap; pass {keyword("as_text")} to keep it.'
        )
    column = ColumnLayout(name, "text", categories=words.categories, keeps_na=words.keeps_na)
    warnings = [] if like else _mixed_styles(words.values)
    return Converted(words.values, column, notes, warnings, unchanged=words.values.equals(text))


def _mixed_styles(text: pa.Array) -> list[str]:
    """A model learns little from amounts or dates that it gets as words, so the user should hear of it."""
    cells = spread(text).drop_null().unique()
    for kind, test in (("dates", looks_like_date), ("numbers", looks_like_number)):
        if len(cells) > FEW_NUMBERS and all(test(cell.as_py()) for cell in cells):
            return [f"These look like {kind}, but not in one style or unit, so they are read as text."]
    return []


def _code(values: pa.Array, column: ColumnLayout, learn: bool) -> Converted:
    if learn:
        lengths = pc.min_max(pc.binary_length(values)).as_py()
        return Converted(values, replace(column, width=lengths["max"] * (lengths["min"] == lengths["max"])))
    values = pc.replace_substring_regex(values, r"^(\d+)\.0$", r"\1")
    return Converted(pc.if_else(pc.ascii_is_decimal(values), pc.utf8_lpad(values, column.width, "0"), values), column)


def _date(inference: Inference, column: ColumnLayout, conventions: Conventions) -> Converted:
    order = conventions.date_order(column.name, inference, column)
    dates = to_dates(inference.values, order)
    notes = {"dmy": ["The day comes first."], "mdy": ["The month comes first."], "ymd": []}[order]
    if np.isnat(dates).sum() > inference.values.null_count:
        days = amounts(inference.values)
        serial = np.isnat(dates) & (days >= FIRST_SERIAL_DAY) & (days < LAST_SERIAL_DAY)
        dates[serial] = SERIAL_ZERO + np.round(days[serial] * 86_400).astype("timedelta64[s]")
        notes += ["Numbers are read as a spreadsheet's count of days."] * bool(serial.any())
    # Dates that read the same in any order say nothing against the order known so far.
    remembered = column.date_order if order == "ymd" and column.date_order else order
    turned = {order, column.date_order} == {"dmy", "mdy"}
    warnings = ["Day and month are the other way round from the rows read before. Check both."] * turned
    return Converted(pa.array(dates, from_pandas=True), replace(column, date_order=remembered), notes, warnings)
