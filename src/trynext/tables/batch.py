"""Rows as a format gives them, before their columns are interpreted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from trynext.tables.layout import Layout
from trynext.tables.options import ReadOptions
from trynext.tables.table import Note, SetAside


@dataclass(frozen=True)
class Request:
    """What a format is asked for. Without `whole`, rows are wanted as they come, in small batches."""

    options: ReadOptions
    like: Layout | None
    whole: bool
    # A block stays in the processor's cache through the several passes over it.
    block_bytes: ClassVar[int] = 2**22


@dataclass(frozen=True)
class Batch:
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
    has_foot: bool = False

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, name: str) -> pa.ChunkedArray:
        """JSON may leave a key out of a whole batch."""
        return self.columns[name] if name in self.columns else pa.chunked_array([pa.nulls(len(self), pa.string())])
