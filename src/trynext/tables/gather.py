"""Joins the batches of a file into one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trynext.tables import limits
from trynext.tables.arrays import is_number
from trynext.tables.batch import Batch


def gather(name: str, batches: Iterator[Batch]) -> Batch:
    """Text stays text, since the last row can show that 1.50 or 007 above it was a code and no number."""
    done, names, rows, size = [], dict[str, None](), 0, 0
    for batch in batches:
        done.append(batch)
        names |= dict.fromkeys(batch.columns)
        rows += len(batch)
        size += sum(column.get_total_buffer_size() for column in batch.columns.values())
        limits.check_size(name, rows, len(names), size, batch.share_read)
    if len(done) == 1:
        return done[0]
    return replace(
        done[0],
        columns={key: _joined([batch.column(key) for batch in done]) for key in names},
        lines=np.concatenate([batch.lines for batch in done]),
        set_aside=[row for batch in done for row in batch.set_aside],
        notes=[note for batch in done for note in batch.notes],
    )


def _joined(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """In JSON, the type of a key can change from batch to batch."""
    filled = [each for each in columns if each.null_count < len(each)] or columns[:1]
    kind = filled[0].type
    if any(each.type != kind for each in filled):
        kind = pa.float64() if all(map(is_number, filled)) else pa.string()
    alike = (each if each.type == kind else pc.cast(each, kind, safe=False) for each in columns)
    return pa.chunked_array([piece for each in alike for piece in each.chunks], kind)
