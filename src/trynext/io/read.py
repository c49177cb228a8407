"""Reads a whole file into memory."""

import warnings
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import pandas as pd
import pyarrow as pa

from trynext.errors import InputError, did_you_mean
from trynext.io.batch import Request, gather
from trynext.io.formats.dispatch import batches
from trynext.io.layout import Layout
from trynext.io.options import ReadOptions
from trynext.io.parsing.interpret import interpret
from trynext.io.parsing.rows import without_foot
from trynext.io.sources import Source, opened
from trynext.io.table import LoadedTable

# With more malformed rows than this, those that are left are no fair sample, and the file was probably misread.
MALFORMED_SHARE = 0.2


def read(source: Source, options: ReadOptions = ReadOptions(), like: Layout | None = None) -> LoadedTable:
    """Read a table of any supported format. With `like`, columns get the names and kinds that they had there."""
    request = Request(options, like, whole=True)
    with opened(source) as file:
        table = interpret(file.name, without_foot(gather(file.name, batches(file, request))), request)
    # Arrow keeps the memory that it has freed, about twice the table's size, where nothing else can use it.
    pa.default_memory_pool().release_unused()
    malformed = table.malformed
    if len(malformed) > max(2, MALFORMED_SHARE * (len(malformed) + len(table.frame))):
        way_out = (
            "Put quotes around values that hold the separator, or pass --separator or --skip-rows."
            if table.layout.separator
            else "Write one object for each row, on a line of its own."
        )
        raise InputError(
            f"{len(malformed):,} rows of {table.name} are malformed. Line {malformed[0].line:,} {malformed[0].reason}. "
            + way_out
        )
    return table


def read_table(
    source: Source, *, like: Layout | Mapping[str, Any] | Source | None = None, **options: Any
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet or JSON Lines file as the command line does.

    `options` are those of `ReadOptions`. `like` is the training file, or its layout, and makes this file read the same
    way. Malformed rows and values that could not be read are reported as warnings.
    """
    known = [each.name for each in fields(ReadOptions)]
    for name in options.keys() - known:
        raise InputError(f'read_table has no option "{name}". {did_you_mean(name, known)}')
    if isinstance(like, Mapping):
        like = Layout.from_dict(like)
    elif like is not None and not isinstance(like, Layout):
        like = read(like, ReadOptions(**options)).layout
    table = read(source, ReadOptions(**options), like)
    for text in table.warnings():
        warnings.warn(text, stacklevel=2)
    return table.frame
