"""The ways in which people write that a value is missing."""

import pyarrow as pa
import pyarrow.compute as pc

# These mean "missing" in any column. The exception is "NA" among other short codes, which is a category.
GAPS = (
    *("", "?", "NA", "N/A", "n/a", "N/a", "NaN", "nan", "-NaN", "-nan", "<NA>", "NaT"),
    *("NULL", "null", "<null>", "(null)", "\\N"),
    *("#N/A", "#NA", "#N/A N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
# These can be categories, but among numbers, dates or booleans they mean "missing".
_WORDS = ("na", "n.a.", "none", "nil", "missing", "-", "--", "---", "–", "—", ".", "..")
VALUE_GAPS = frozenset(
    form for word in (*GAPS, *_WORDS) for form in (word, word.lower(), word.upper(), word.capitalize())
)

_VALUE_GAPS = pa.array(sorted(VALUE_GAPS))
is_gap = VALUE_GAPS.__contains__


def values_in(text: pa.Array) -> pa.Array:
    """The text without spaces around it, and null where it stands for a missing value."""
    text = pc.utf8_trim_whitespace(text)
    gaps = pc.is_in(text, _VALUE_GAPS)
    return pc.if_else(gaps, pa.scalar(None, text.type), text) if gaps.true_count else text
