"""Rows as a format gives them, before their columns are interpreted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import is_number
from trynext.io import limits
from trynext.io.layout import Layout
from trynext.io.options import ReadOptions
from trynext.io.table import Note, SetAside


@dataclass(frozen=True)
class ReadRequest:
    """How to read a file. `like` is the training file's layout. Unless `whole`, rows are streamed as they arrive."""

    options: ReadOptions
    like: Layout | None
    whole: bool
    # Small enough to stay in the CPU cache, since each block is scanned several times.
    block_bytes: ClassVar[int] = 2**22

    def given(self) -> dict[str, Any]:
        """The options that the user gave, for this file or else for the training file."""
        defaults = vars(ReadOptions())
        here = {key: value for key, value in vars(self.options).items() if value != defaults[key]}
        return {**(self.like.options if self.like else {}), **here}


@dataclass(frozen=True)
class RowBatch:
    """Each column holds text, numbers, booleans or times. `lines` has each row's place in the file."""

    columns: dict[str, pa.ChunkedArray]
    lines: np.ndarray
    set_aside: Sequence[SetAside] = ()
    notes: Sequence[Note] = ()
    # The cells of the header row, or None if the columns have no names.
    header: Sequence[str] | None = ()
    separator: str | None = None
    share_read: float | None = None
    # Whether this is a sheet or delimited text, below which people write totals and notes.
    may_have_footer: bool = False

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, name: str) -> pa.ChunkedArray:
        """The column, or nulls if it is absent: JSON may leave a key out of a whole batch."""
        return self.columns[name] if name in self.columns else pa.chunked_array([pa.nulls(len(self), pa.string())])


def gather(name: str, batches: Iterator[RowBatch]) -> RowBatch:
    """Join the batches, within the size limits. Text is parsed later: any row can show that a column holds codes."""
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
    """Concatenate a column's pieces in a common type. In JSON, the type of a key can change from batch to batch."""
    filled = [each for each in columns if each.null_count < len(each)] or columns[:1]
    kind = filled[0].type
    if any(each.type != kind for each in filled):
        kind = pa.float64() if all(map(is_number, filled)) else pa.string()
    alike = (each if each.type == kind else pc.cast(each, kind, safe=False) for each in columns)
    return pa.chunked_array([piece for each in alike for piece in each.chunks], kind)
