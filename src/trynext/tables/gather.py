"""Joins the batches of a file into one, holding as little of its text as it can."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trynext.tables import limits
from trynext.tables.arrays import is_number, is_text
from trynext.tables.batch import Batch, Request
from trynext.tables.gaps import values_in
from trynext.tables.interpret import expected
from trynext.tables.numbers import plain_numbers


def gather(name: str, batches: Iterator[Batch], request: Request) -> Batch:
    """One batch of all the rows. In a long file, columns of plain numbers are converted on the way."""
    first = next(batches)
    limits.check_size(name, len(first), len(first.columns), 0, first.share_read)
    second = list(islice(batches, 1))
    if not second:
        return first
    words = {key for key, column in expected(name, first, request).items() if column.kind not in ("number", "empty")}
    pieces: dict[str, _Pieces] = {}
    done, rows, size = [], 0, 0
    for batch in chain([first], second, batches):
        for key in dict.fromkeys([*pieces, *batch.columns]):
            if key not in pieces:
                pieces[key] = _Pieces(rows, plain=key not in words)
            size += pieces[key].add(batch.columns.pop(key) if key in batch.columns else pa.nulls(len(batch)))
        request.floats.clear()
        request.floats.update(key for key, each in pieces.items() if each.plain and each.mark == "point")
        done.append(batch)
        rows += len(batch)
        limits.check_size(name, rows, len(pieces), size, batch.share_read)
    marks = {key: each.mark for key, each in pieces.items() if each.mark}
    return replace(
        first,
        columns={key: pieces.pop(key).joined() for key in list(pieces)},
        lines=np.concatenate([batch.lines for batch in done]),
        set_aside=[row for batch in done for row in batch.set_aside],
        notes=[note for batch in done for note in batch.notes],
        marks=marks,
    )


class _Pieces:
    """One column, which is `plain` for as long as all its text has been numbers with one decimal `mark`."""

    def __init__(self, gaps: int, plain: bool) -> None:
        self.arrays: list[pa.Array] = [pa.nulls(gaps)]
        self.plain = plain
        self.mark: str | None = None

    def add(self, column: pa.Array) -> int:
        """Keep the values, and return the bytes that they take."""
        if self.plain and is_text(column):
            numbers = plain_numbers(column) or plain_numbers(values_in(column))
            mark = next(iter(numbers.readings)) if numbers else None
            if numbers and (self.mark is None or mark in (None, self.mark)):
                column, self.mark = numbers.readings[mark], self.mark or mark
            else:
                self.plain = False
        self.arrays.append(column)
        return column.get_total_buffer_size()

    def joined(self) -> pa.Array:
        filled = [array for array in self.arrays if array.null_count < len(array)]
        kinds = {array.type for array in filled}
        if len(kinds) == 1 and not is_text(filled[0]):
            kind = kinds.pop()
        elif filled and all(map(is_number, filled)):
            kind = pa.float64()
        else:
            return pa.concat_arrays([self._text(array) for array in self.arrays])
        return pa.concat_arrays(
            [
                pc.cast(each, kind, safe=False) if each.null_count < len(each) else pa.nulls(len(each), kind)
                for each in self.arrays
            ]
        )

    def _text(self, array: pa.Array) -> pa.Array:
        text = pc.cast(array, pa.large_string())
        return pc.replace_substring(text, ".", ",") if self.mark == "comma" and is_number(array) else text
