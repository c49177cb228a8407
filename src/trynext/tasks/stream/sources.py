"""Gives a file, a pipe or an iterator of frames as one sequence of chunks."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe

from trynext.data.frames import as_frame
from trynext.errors import InputError
from trynext.io.chunks import read_chunks
from trynext.io.layout import Layout
from trynext.io.options import ReadOptions
from trynext.io.table import LoadedTable

# The first chunk has at least this many rows, even from a slow source, since it decides the type of each column.
OPENING_ROWS = 50
# A frame is cut into chunks of this many rows, so that its encoded copy stays small.
CHUNK_ROWS = 65_536


def is_whole(source: Any) -> bool:
    """Whether the source is all there, as a file or a frame is and a pipe is not."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source) != "-" and Path(source).expanduser().is_file()
    return is_into_dataframe(source)


def chunks_of(source: Any, reading: ReadOptions, like: Layout | None) -> Iterator[LoadedTable]:
    """The `lines` of a chunk of frames are the positions of its rows among them all."""
    is_read = isinstance(source, str | os.PathLike) or hasattr(source, "read")
    chunks = read_chunks(source, reading, like) if is_read else _from_frames(source)
    chunks = _prefetched(chunks) if is_read and is_whole(source) else chunks
    opening: list[LoadedTable] = []
    for chunk in chunks:
        opening.append(chunk)
        if sum(len(each.frame) for each in opening) >= OPENING_ROWS:
            break
    if not opening:
        raise InputError("The source gave no rows. If it is an iterator, check that it has not been used up.")
    yield _joined(opening)
    opening.clear()
    yield from chunks


def _prefetched(chunks: Iterator[LoadedTable]) -> Iterator[LoadedTable]:
    """Parse the next chunk in a thread. Files only: a thread blocked on a pipe would stop the program from ending."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = reader.submit(next, chunks, None)
            yield chunk


def _from_frames(source: Any) -> Iterator[LoadedTable]:
    done = 0
    for each in source if isinstance(source, Iterable) and not is_into_dataframe(source) else [source]:
        if not is_into_dataframe(each):
            raise InputError(
                f"Cannot learn from a {type(each).__name__}. Give a path, an open file, or an iterator of pandas or "
                "polars frames that hold the target too."
            )
        frame = as_frame(each)
        if frame.columns.has_duplicates:
            raise InputError(
                f'Several columns are named "{frame.columns[frame.columns.duplicated()][0]}". Rename them.'
            )
        frame = frame.set_axis(pd.RangeIndex(done, done := done + len(frame)))
        for start in range(0, len(frame), CHUNK_ROWS):
            part = frame.iloc[start : start + CHUNK_ROWS]
            yield LoadedTable("the stream", part, Layout(()), lines=part.index.to_numpy())


def _joined(chunks: list[LoadedTable]) -> LoadedTable:
    if len(chunks) == 1:
        return chunks[0]
    # A column that is empty in one chunk must not decide the type of the joined column.
    frame = pd.concat([chunk.frame.dropna(axis=1, how="all") for chunk in chunks if len(chunk.frame)])
    return replace(
        chunks[-1],
        frame=frame.reindex(columns=list(dict.fromkeys(name for chunk in chunks for name in chunk.frame))),
        set_aside=[row for chunk in chunks for row in chunk.set_aside],
        notes=[note for chunk in chunks for note in chunk.notes],
        written={},
        lines=np.concatenate([chunk.lines for chunk in chunks]),
    )
