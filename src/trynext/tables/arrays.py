"""Questions asked of Arrow arrays."""

from functools import lru_cache

import numpy as np
import pyarrow as pa


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def is_number(column: pa.Array) -> bool:
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


def spread(column: pa.Array, count: int = 100) -> pa.Array:
    """About `count` values from all down a column."""
    return column if len(column) <= 2 * count else column.take(_places(len(column), count))


@lru_cache(maxsize=16)
def _places(rows: int, count: int) -> pa.Array:
    return pa.array(np.arange(0, rows, rows // count))
