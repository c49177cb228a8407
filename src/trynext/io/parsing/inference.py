"""Decides what a column of text holds: numbers, dates, booleans, codes or words."""

import re
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import is_number, is_text, probe
from trynext.data.dates import DateOrder, date_orders
from trynext.io.layout import ColumnLayout, Kind
from trynext.io.parsing.missing import is_gap, values_in
from trynext.io.parsing.numbers import (
    EXACT_DIGITS,
    NumberReadings,
    has_leading_zeros,
    looks_like_number,
    plain_numbers,
    read_numbers,
    would_round,
)

# Up to this share of a column of numbers may be typos and remarks.
STRAY_SHARE = 0.05
# A few words such as "unknown" and "refused" may fill up to half of it.
FEW_WORDS = 3
# A column with no more distinct numbers than this may be categories, such as 0, 1, 2 and "3+".
FEW_NUMBERS = 10
# A number or a date shows a digit within this many characters, however it is padded.
LONGEST_VALUE = 200

_DIGIT = re.compile(r"\d")
_PADDED_QUANTITY = re.compile(r"(?i)(^|[\W_])(month|day|hour|hr|minute|second|week|age)s?($|[\W_])")


@dataclass(frozen=True)
class Inference:
    """What a column holds, with every reading that suits it. `values` has nulls for missing values."""

    kind: Kind
    values: pa.Array
    numbers: NumberReadings = field(default_factory=lambda: NumberReadings({}))
    orders: list[DateOrder] = field(default_factory=list)


def examine(name: str, column: pa.Array, like: ColumnLayout | None) -> Inference:
    """Infer the column's kind. With `like`, the kind is the one from training, and only its format is inferred."""
    kind = like.kind if like and like.kind != "empty" else None
    if not is_text(column):
        own: Kind = "number" if is_number(column) else "boolean" if pa.types.is_boolean(column.type) else "date"
        if kind == own or (kind is None and not would_round(column)):
            return Inference(own, column, NumberReadings({None: column}, as_written=True))
        column = pc.cast(column, pa.int8()) if (own, kind) == ("boolean", "number") else column
        column = pc.cast(column, pa.string())
    if kind in ("text", "verbatim"):
        return Inference(kind, column)
    cells = probe(column)
    if kind is None and _are_words(cells):
        return Inference("text", column)
    numeric = kind in (None, "number")
    if numeric and (numbers := plain_numbers(column, cells)):
        return _as_numbers(numbers)
    values = values_in(column)
    if numeric and (numbers := plain_numbers(values, probe(values))):
        return _as_numbers(numbers)
    if kind is None:
        inference = _infer(name, values)
        return inference or Inference("empty" if _all_gaps(column, values) else "text", column)
    numbers = read_numbers(values) if kind == "number" else NumberReadings({})
    return Inference(kind, values, numbers, date_orders(values) if kind == "date" else [])


def _as_numbers(numbers: NumberReadings) -> Inference:
    """For plain numbers, which are unambiguous. The text is dropped to free its memory."""
    return Inference("number", next(iter(numbers.readings.values())), numbers)


def _are_words(cells: list[str]) -> bool:
    """Fast path: most of a few cells are filled, and none could be a number, a date or a boolean."""
    filled = (cell for cell in cells if not is_gap(cell.strip()))
    return not any(map(_may_be_value, cells)) and 2 * len(list(filled)) > len(cells)


def _may_be_value(cell: str) -> bool:
    return cell.strip().lower() in ("true", "false") or _DIGIT.search(cell, 0, LONGEST_VALUE) is not None


def _all_gaps(column: pa.Array, values: pa.Array) -> bool:
    return values.null_count == len(values) and not pc.match_substring_regex(column, "(?i)none|nil").true_count


def _infer(name: str, values: pa.Array) -> Inference | None:
    present = values.drop_null()
    cells = probe(present)
    if not cells:
        return None
    if cells[0].lower() in ("true", "false"):
        is_boolean = pc.is_in(pc.ascii_lower(present), pa.array(["true", "false"]))
        return None if is_boolean.false_count else Inference("boolean", values)
    if not any(map(_may_be_value, cells)):
        return None
    if 4 * sum(map(looks_like_number, cells)) >= len(cells):
        if _is_code(name, present, values.null_count > 0):
            return Inference("code", values) if pc.utf8_is_digit(present).false_count == 0 else None
        numbers = read_numbers(values)
        if _are_numbers(values, numbers):
            return Inference("number", values, numbers)
    orders = date_orders(values)
    return Inference("date", values, orders=orders) if orders else None


def _is_code(name: str, present: pa.Array, gaps: bool) -> bool:
    """Whether reading the digits as a number would lose leading zeros, or the last digits of a long identifier."""
    digits = present.filter(pc.ascii_is_decimal(present))
    if not len(digits) or pc.match_substring_regex(present, r"^-|\d[.,]\d").true_count > STRAY_SHARE * len(present):
        return False
    longest = pc.max(pc.binary_length(digits)).as_py()
    padded = has_leading_zeros(digits) and not (longest == 2 and _PADDED_QUANTITY.search(name))
    return padded or longest > (EXACT_DIGITS if gaps else EXACT_DIGITS + 3)


def _are_numbers(values: pa.Array, numbers: NumberReadings) -> bool:
    if len(numbers.units) > 1:
        return False
    reading = next(iter(numbers.readings.values()))
    strays = values.filter(reading.is_null()).drop_null()
    if not len(strays):
        return True
    present, words = len(values) - values.null_count, pc.unique(strays)
    if len(strays) == 1 and present >= FEW_NUMBERS:
        return True
    if pc.count_distinct(reading).as_py() <= FEW_NUMBERS:
        # So few numbers may be categories. Other text counts as typos only if it is rarer than a category would be.
        return len(strays) <= present / 200
    with_digits = pc.match_substring_regex(words, r"\d").true_count
    if not with_digits and len(words) <= FEW_WORDS:
        return len(strays) <= present / 2
    # Whole numbers beside many values such as C536379 are identifiers.
    identifiers = (
        pa.types.is_integer(reading.type) and pc.match_substring_regex(words, r"^[\w/-]*\d[\w/-]*$").true_count
    )
    return len(strays) <= STRAY_SHARE * present and identifiers <= FEW_WORDS
