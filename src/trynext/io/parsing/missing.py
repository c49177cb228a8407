"""The ways in which people write that a value is missing."""

from functools import lru_cache

import numpy as np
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


def probe(column: pa.Array) -> list[str]:
    """A few cells that are not null. They only rule out what nearly all cells would have to be."""
    cells = [cell for cell in column.take(_places(len(column))).to_pylist() if cell is not None]
    return cells if len(cells) >= 10 or not column.null_count else probe(column.drop_null())


@lru_cache(maxsize=16)
def _places(rows: int) -> pa.Array:
    # Evenly spaced places could all fall on a value that comes every fifth row.
    return pa.array(np.random.default_rng(0).choice(rows, min(rows, 20), replace=False), pa.int64())


def values_in(text: pa.Array) -> pa.Array:
    """The text without spaces around it, and null where it stands for a missing value."""
    text = pc.utf8_trim_whitespace(text)
    gaps = pc.is_in(text, _VALUE_GAPS)
    return pc.if_else(gaps, pa.scalar(None, text.type), text) if gaps.true_count else text
