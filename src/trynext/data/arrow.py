"""Type tests and samples for Arrow arrays."""

from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def is_number(column: pa.Array) -> bool:
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


def in_one_piece(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    if is_text(column) and column.get_total_buffer_size() >= 2**31:
        # The 32-bit offsets of `pa.string()` cannot address more than 2 GB.
        column = column.cast(pa.large_string())
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def arrow_text(column: pd.Series) -> pa.Array:
    return in_one_piece(pa.array(column.astype("string"), pa.large_string(), from_pandas=True))


def probe(column: pa.Array) -> list[str]:
    """A few cells that are not null. They can only rule out a kind that nearly all cells would have to be."""
    cells = [cell for cell in spread(column, 20).to_pylist() if cell is not None]
    return cells if len(cells) >= 10 or not column.null_count else probe(column.drop_null())


def spread(column: pa.Array, count: int = 100) -> pa.Array:
    """About `count` values from all over a column."""
    return column if len(column) <= 2 * count else column.take(sampled_places(len(column), count))


@lru_cache(maxsize=16)
def sampled_places(rows: int, count: int) -> pa.Array:
    # Evenly spaced places could all fall on a value that comes every fifth row.
    return pa.array(np.sort(np.random.default_rng(0).choice(rows, count, replace=False)))
