"""Decides what a column of text holds: numbers, dates, booleans, codes or words."""

import re
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import is_text, probe
from trynext.data.dates import DateOrder, date_orders
from trynext.io.layout import ColumnLayout, Kind
from trynext.io.parsing.missing import is_gap, values_in
from trynext.io.parsing.numbers import (
    EXACT_DIGITS,
    STRAY_SHARE,
    NumberReadings,
    has_leading_zeros,
    looks_like_number,
    plain_numbers,
    read_numbers,
    would_round,
)

# So many odd cells are an accident in a column of any length.
FEW_TYPOS = 3
# A column with no more distinct numbers than this may be categories, such as 0, 1, 2 and "3+".
FEW_NUMBERS = 10
# A number or a date shows a digit within this many characters, however it is padded.
LONGEST_VALUE = 200

_OWN_KINDS: dict[int, Kind] = {
    pa.bool_().id: "boolean",
    pa.timestamp("us").id: "date",
    pa.duration("us").id: "duration",
}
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
        own = _OWN_KINDS.get(column.type.id, "number")
        if kind == own or (kind is None and not would_round(column)):
            return Inference(own, column, NumberReadings({None: column}, as_written=True))
        if (own, kind) == ("duration", "number"):
            return examine(name, pc.divide(pc.cast(column, pa.int64()), 1e6), like)
        column = pc.cast(column, pa.int8()) if (own, kind) == ("boolean", "number") else column
        column = pa.array(column.to_pandas().astype("string")) if own == "duration" else column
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
    return Inference(kind, values, numbers, date_orders(values, FEW_TYPOS) if kind == "date" else [])


def _as_numbers(numbers: NumberReadings) -> Inference:
    """For plain numbers, which are unambiguous. The text is dropped to free its memory."""
    return Inference("number", numbers.likeliest, numbers)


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
    if any(cell.lower() in ("true", "false") for cell in cells):
        strays = pc.is_in(pc.ascii_lower(present), pa.array(["true", "false"])).false_count
        return Inference("boolean", values) if _too_rare_for_a_category(strays, len(present)) else None
    if 4 * sum(map(looks_like_number, cells)) >= len(cells):
        digits = present.filter(pc.ascii_is_decimal(pc.ascii_ltrim(present, "-")))
        if _is_code(name, present, digits, gaps=len(digits) < len(values)):
            return Inference("code", values) if len(digits) == len(present) else None
        numbers = read_numbers(values)
        if _are_numbers(values, numbers):
            return Inference("number", values, numbers)
    orders = date_orders(values, FEW_TYPOS)
    return Inference("date", values, orders=orders) if orders else None


def _is_code(name: str, present: pa.Array, digits: pa.Array, gaps: bool) -> bool:
    """Whether reading the digits as a number would lose leading zeros, or the last digits of a long identifier."""
    if not len(digits) or pc.match_substring_regex(present, r"\d[.,]\d").true_count > STRAY_SHARE * len(present):
        return False
    longest = pc.max(pc.binary_length(pc.ascii_ltrim(digits, "-"))).as_py()
    unsigned = pc.starts_with(present, "-").true_count <= STRAY_SHARE * len(present)
    padded = unsigned and has_leading_zeros(digits) and not (longest == 2 and _PADDED_QUANTITY.search(name))
    return padded or longest > (EXACT_DIGITS if gaps else EXACT_DIGITS + 3)


def _too_rare_for_a_category(strays: int, present: int) -> bool:
    return strays <= max(present >= FEW_NUMBERS, present / 200)


def _are_numbers(values: pa.Array, numbers: NumberReadings) -> bool:
    if len(numbers.units) > 1:
        return False
    reading = numbers.likeliest
    strays, present = values.filter(reading.is_null()).drop_null(), len(values) - values.null_count
    if pc.count_distinct(reading).as_py() <= FEW_NUMBERS or len(strays) <= 1:
        return _too_rare_for_a_category(len(strays), present)
    # Whole numbers beside many values such as C536379 are identifiers.
    identifiers = pc.match_substring_regex(strays.unique(), r"^[\w/-]*\d[\w/-]*$").true_count
    return len(strays) <= STRAY_SHARE * present and (identifiers <= FEW_TYPOS or pa.types.is_floating(reading.type))
