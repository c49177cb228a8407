"""Reads numbers as people write them: 1,234.5 or 1.234,5, with a currency, a percent sign or a unit."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import probe
from trynext.io.parsing.missing import values_in

# A float holds this many digits exactly.
EXACT_DIGITS = 15
# Up to this share of a column's cells, or of a file's rows, may be typos and remarks. More are no accident.
STRAY_SHARE = 0.05

CURRENCY = (
    r"(?:US|[RACS]|NZ|HK)?\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|BRL|SEK|NOK|DKK|PLN|kr\.?|zł|Kč|Rs\.?"
)
MEASURE = (
    r"%|[kmμ]?g|lbs?|oz|[kcm]?m|mi|ft|m[lL]|km/h|mph|m2|sq ?ft|°[CF]?|kWh?|hp|[KMG]B|ms|sec|min|hrs?|years|months|days"
)
_WRITTEN = (
    rf"^(?P<open>\()?(?P<sign>[+-])? ?(?P<before>{CURRENCY})? *(?P<inner>[-(])?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>[eE][+-]?\d+)?"
    rf" ?(?P<after>{CURRENCY}|{MEASURE})?(?P<close>[-)])?$"
)
# A spreadsheet's accounting format shows zero as a dash beside the currency.
_NO_MONEY = rf"^({CURRENCY}) *-$|^- *({CURRENCY})$"
_STYLES = {
    "point": r"^(\d*|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?$",
    "comma": r"^(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?$",
}
MARKS = {"point": ".", "comma": ","}
_WHOLE = re.compile(r"-?\d+")
_PLAIN = {
    mark: re.compile(rf"(?!0\d+$)[+-]?(?:(?:\d++[{sign}]?|[{sign}]\d)\d*(?:[eE][+-]?\d+)?|(?i:inf|infinity))")
    for mark, sign in MARKS.items()
}
_LOOKALIKES = str.maketrans("−–’", "--'")


@dataclass(frozen=True)
class NumberReadings:
    """The best readings of a column, with nulls for cells that are not numbers.

    They are keyed by decimal mark: None where the mark makes no difference, and both where only the user can say.
    """

    readings: dict[str | None, pa.Array]
    units: tuple[str, ...] = ()
    # Whether the numbers can stand for the text in output: it was digits, with at most a decimal point.
    as_written: bool = False

    @property
    def likeliest(self) -> pa.Array:
        return min(self.readings.values(), key=lambda each: each.null_count)


def looks_like_number(cell: str) -> bool:
    cell = cell if cell.isascii() else _ascii_like(cell)
    return cell.removeprefix("-").replace(".", "", 1).isdecimal() or re.match(_WRITTEN, cell) is not None


def read_numbers(values: pa.Array) -> NumberReadings:
    """`values` is text, with nulls for missing values."""
    encoded = pc.dictionary_encode(values)
    distinct = encoded.dictionary
    if not pc.all(pc.string_is_ascii(distinct)).as_py():
        distinct = pa.array([_ascii_like(each) for each in distinct.to_pylist()], pa.string())
    parts = pc.extract_regex(pc.replace_substring_regex(distinct, _NO_MONEY, r"\10\2"), _WRITTEN)
    readings: dict[str | None, pa.Array] = {mark: _reading(parts, mark).take(encoded.indices) for mark in MARKS}
    units = pc.unique(pc.binary_join_element_wise(_part(parts, "before"), _part(parts, "after"), ""))
    point, comma = readings["point"], readings["comma"]
    if point.equals(comma):
        readings = {None: point}
    elif _settles(abs(point.null_count - comma.null_count), np.count_nonzero(in_doubt(point, comma))):
        readings = {"point": point} if point.null_count < comma.null_count else {"comma": comma}
    return NumberReadings(readings, tuple(filter(None, units.to_pylist())))


def in_doubt(point: pa.Array, comma: pa.Array) -> np.ndarray:
    """Which cells are a number with either decimal mark, but not the same number."""
    return np.asarray(
        pc.not_equal(*(pc.cast(each, pa.float64(), safe=False) for each in (point, comma))).fill_null(False)
    )


def _settles(clear: int | np.integer, doubtful: int | np.integer) -> bool:
    """Whether the cells that show the decimal mark are too many to be typos among those that do not, like 1,234."""
    return bool(clear > STRAY_SHARE * doubtful + (doubtful >= 10))


def plain_numbers(values: pa.Array, cells: list[str]) -> NumberReadings | None:
    """Fast path, for a column of bare digits whose decimal mark is unambiguous. None for any other.

    A cast is slow for each value that it fails on, so a few `cells` are tried first.
    """
    if not cells:
        return None
    if all(map(_WHOLE.fullmatch, cells)) and (whole := _cast(values, pa.int64())) is not None:
        # Arrow would read 0x1F as 31.
        return (
            None if would_round(whole) or has_leading_zeros(values) else NumberReadings({None: whole}, as_written=True)
        )
    for mark, sign in MARKS.items():
        if not all(map(_PLAIN[mark].fullmatch, cells)):
            continue
        numbers = _cast(values if mark == "point" else _marks_swapped(values), pa.float64())
        if numbers is not None and _shows_mark(sign, values, numbers, cells):
            return NumberReadings({mark: numbers}, as_written=mark == "point")
    return None


def would_round(column: pa.Array) -> bool:
    """Whether these are long identifiers with gaps, which a frame could hold only as floats."""
    has_gaps = pa.types.is_integer(column.type) and 0 < column.null_count < len(column)
    return has_gaps and max(map(abs, pc.min_max(column).as_py().values())) >= 10**EXACT_DIGITS


def has_leading_zeros(values: pa.Array) -> bool:
    starts = pc.starts_with(values, "0")
    return bool(starts.true_count) and pc.max(pc.binary_length(values.filter(starts))).as_py() > 1


def amounts(column: pa.Array) -> np.ndarray:
    """Text as floats by its likeliest reading, with NaN for what is no number."""
    values = values_in(column)
    numbers = plain_numbers(values, probe(values)) or read_numbers(values)
    return np.asarray(pc.cast(numbers.likeliest, pa.float64(), safe=False))


def _marks_swapped(text: pa.Array) -> pa.Array:
    """Commas for points and points for commas. On the bytes, this is ten times as fast as Arrow's replace."""
    valid, offsets, characters = text.buffers()
    swapped = pa.py_buffer(characters.to_pybytes().translate(bytes.maketrans(b",.", b".,")))
    return pa.Array.from_buffers(text.type, len(text), [valid, offsets, swapped], offset=text.offset)


def _shows_mark(sign: str, text: pa.Array, numbers: pa.Array, cells: list[str]) -> bool:
    """Whether `sign` must be the decimal mark. In 1.234 it could also separate thousands."""
    if 2 * sum(sign in cell and cell[-4:-3] != sign for cell in cells) > len(cells):
        return True
    place, size = pc.find_substring(text, sign).fill_null(-1).to_numpy(), np.abs(np.asarray(numbers))
    three_digits = (place >= 0) & (pc.binary_length(text).fill_null(0).to_numpy() - place == 4)
    doubtful = np.count_nonzero(three_digits & (size >= 1) & (size < 1000))
    return _settles(np.count_nonzero((place >= 0) | np.isinf(size)) - doubtful, doubtful)


def _cast(values: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        return pc.cast(values, kind)
    except pa.ArrowInvalid:
        return None


def _ascii_like(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).translate(_LOOKALIKES)


def _part(parts: pa.Array, name: str) -> pa.Array:
    return pc.cast(pc.struct_field(parts, name), pa.string()).fill_null("")


def _reading(parts: pa.Array, mark: str) -> pa.Array:
    digits = _part(parts, "digits")
    signs = pc.binary_join_element_wise(*(_part(parts, name) for name in ("open", "sign", "inner", "close")), "")
    # Accountants write a negative amount in brackets, or with the sign last.
    negative = pc.is_in(signs, pa.array(["-", "()"]))
    signed = pc.or_(negative, pc.is_in(signs, pa.array(["", "+"])))
    valid = pc.and_(pc.and_(parts.is_valid(), signed), pc.match_substring_regex(digits, _STYLES[mark]))
    digits = pc.replace_substring(pc.replace_substring_regex(digits, rf"[^\d{MARKS[mark]}]", ""), ",", ".")
    text = pc.binary_join_element_wise(pc.if_else(negative, "-", ""), digits, _part(parts, "power"), "")
    text = pc.if_else(valid, text, pa.scalar(None, pa.string()))
    whole = None if pc.match_substring_regex(text, "[.eE]").true_count else _cast(text, pa.int64())
    return pc.cast(text, pa.float64()) if whole is None else whole
