"""Reads a file of any size, or a pipe, in bounded memory."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from trynext.io.batch import ReadRequest
from trynext.io.formats.dispatch import batches
from trynext.io.images import is_folder, read_folder, with_full_paths
from trynext.io.layout import Layout
from trynext.io.options import ReadOptions
from trynext.io.parsing.interpret import interpret
from trynext.io.parsing.rows import TotalsFilter
from trynext.io.sources import Source, opened
from trynext.io.table import LoadedTable, Note


def read_chunks(
    source: Source, options: ReadOptions = ReadOptions(), like: Layout | None = None, rows: int = 65_536
) -> Iterator[LoadedTable]:
    """The table in chunks of at most `rows` rows, each indexed by the positions of its rows in the whole.

    The first few megabytes settle the columns and their kinds. A file is cut in the same places on every run, and a
    pipe gives what has arrived. A chunk lists the lines set aside since the one before, and may have no rows.
    """
    if is_folder(source):
        yield from _cut(read_folder(source), rows)
        return
    request, done, reported = ReadRequest(options, like, whole=False), 0, list[str]()
    totals = TotalsFilter(request)
    with opened(source) as file:
        for batch in map(totals.without, batches(file, request)):
            late = []
            if done and request.like:
                late = [name for name in batch.columns if name not in (*request.like.names, *reported)]
                reported += late
                batch = replace(batch, columns={name: batch.column(name) for name in request.like.names})
            table = interpret(file.name, batch, request, first=not done)
            if late:
                notes = (Note(name, f"It first appears after row {done:,}, and is not used.", True) for name in late)
                table = replace(table, notes=(*table.notes, *notes))
            totals.add(table.frame)
            request = replace(request, like=table.layout)
            table.frame.index = pd.RangeIndex(done, done := done + len(batch))
            yield from _cut(with_full_paths(table, source), rows)


def _cut(table: LoadedTable, rows: int) -> Iterator[LoadedTable]:
    lines = table.lines
    if len(lines) <= rows:
        yield table
        return
    chunk_of = np.searchsorted(lines[rows::rows], [row.line for row in table.set_aside])
    for number, start in enumerate(range(0, len(lines), rows)):
        yield replace(
            table,
            frame=table.frame.iloc[start : start + rows],
            set_aside=[table.set_aside[place] for place in np.flatnonzero(chunk_of == number).tolist()],
            notes=() if number else table.notes,
            written={name: text[start : start + rows] for name, text in table.written.items()},
            lines=lines[start : start + rows],
        )
