"""Rows as a format gives them, before their columns are interpreted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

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
    # Columns found to hold plain decimals, added to as reading goes on. Parsing them directly is twice as fast.
    floats: set[str] = field(default_factory=set)

    @property
    def block_bytes(self) -> int:
        return 2**24 if self.whole else 2**22


@dataclass(frozen=True)
class Batch:
    """Each column holds text, numbers, booleans or times. `lines` has each row's place in the file."""

    columns: dict[str, pa.Array]
    lines: np.ndarray
    set_aside: Sequence[SetAside] = ()
    notes: Sequence[Note] = ()
    # The cells of the header row, or None if the columns have no names.
    header: Sequence[str] | None = ()
    separator: str | None = None
    share_read: float | None = None
    # The decimal mark of each column that was text in the file and has been converted already, at least in part.
    marks: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: np.ndarray) -> "Batch":
        return replace(
            self, columns={name: each.take(rows) for name, each in self.columns.items()}, lines=self.lines[rows]
        )
