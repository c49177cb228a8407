"""Reads a whole file into memory."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, Unpack

import pandas as pd
import pyarrow as pa

from trynext.errors import InputError, did_you_mean
from trynext.io.batch import ReadRequest, gather
from trynext.io.formats.dialect import misread_advice
from trynext.io.formats.dispatch import batches
from trynext.io.images import is_folder, read_folder, with_full_paths, without_unreadable
from trynext.io.layout import Layout
from trynext.io.options import ReadKeywords, ReadOptions
from trynext.io.parsing.interpret import interpret
from trynext.io.parsing.numbers import STRAY_SHARE
from trynext.io.parsing.rows import TotalsFilter
from trynext.io.sources import Source, opened
from trynext.io.table import LoadedTable
from trynext.keywords import keyword


def read(source: Source, options: ReadOptions = ReadOptions(), like: Layout | None = None) -> LoadedTable:
    """Read a table of any supported format. With `like`, columns get the names and kinds that they had there."""
    if is_folder(source):
        return read_folder(source)
    request = ReadRequest(options, like, whole=True)
    with opened(source) as file:
        table = interpret(file.name, TotalsFilter(request).without(gather(file.name, batches(file, request))), request)
    # Arrow's pool holds on to freed memory, about twice the table's size. Give it back to the system.
    pa.default_memory_pool().release_unused()
    malformed = table.malformed
    # With many malformed rows, the file was probably misread, and the rest may be a biased sample.
    too_many = len(malformed) > max(2, STRAY_SHARE * (len(malformed) + len(table.frame)))
    if too_many and not table.layout.options.get("skip_unreadable"):
        way_out = misread_advice() if table.layout.separator else "Write one object for each row, on a line of its own."
        raise InputError(
            f"{len(malformed):,} rows of {table.name} are malformed. Line {malformed[0].line:,} {malformed[0].reason}. "
            f"{way_out} To go on without them, pass {keyword('skip_unreadable', True)}."
        )
    return with_full_paths(table, source)


def read_table(
    source: Source,
    *,
    like: Layout | Mapping[str, Any] | Source | None = None,
    images: str | Sequence[str] = (),
    **options: Unpack[ReadKeywords],
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet or JSON Lines file as the command line does.

    Whatever is not given is worked out from the file. Lines set aside, values lost or merged, and guesses are warnings.

    Parameters
    ----------
    source : str, path or open file
        The file, which may be compressed, or "-" for standard input. Paths of images in it count from its folder.
        A folder of images gives the columns `image` and, if it has a subfolder for each class, `label`.
    like : str, path, Layout or dict, optional
        The training file, or its layout. This file's columns then get the same names, types and categories.
    images : str or list of str, optional
        Columns of paths whose images must be readable. The other rows are set aside, and a warning names their files.
    sheet : str, optional
        The sheet of a workbook, by name or by number from 1. By default, the largest.
    header : bool, optional
        Whether the first row holds the names of the columns.
    skip_rows : int, optional
        The number of lines above the table.
    separator : str, optional
        The character between fields, or "tab" or "space".
    decimal : {"point", "comma"}, optional
        The decimal mark, which settles what 1.234 and 1,234 mean.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year, which settles what 01/02/2024 means.
    last_year : int, optional
        The latest year that two digits can mean, which settles what 1/31/55 means.
    encoding : str, optional
        The encoding of a text file, such as "cp1250".
    keep_totals : bool, default False
        Keep rows that add up other rows.
    skip_unreadable : bool, default False
        Go on without malformed rows and formulas that have no stored value, however many they are.
    as_text : str or list of str, optional
        Columns to keep exactly as they are written.
    missing : value or list of values, optional
        Further values that mean "missing", such as 9999.

    Returns
    -------
    DataFrame
        The table without titles, totals and notes, with numbers, dates and booleans parsed.

    Raises
    ------
    InputError
        If the file cannot be read, or can be read in two ways and nothing says which.

    Examples
    --------
    >>> import io, trynext
    >>> trynext.read_table(io.StringIO("item;price\\ntea;1,50 €\\ncake;12,25 €\\n"))
       item  price
    0   tea   1.50
    1  cake  12.25
    """
    known = [each.name for each in fields(ReadOptions)]
    for name in options.keys() - known:
        raise InputError(f'read_table has no option "{name}". {did_you_mean(name, known)}')
    reading = ReadOptions(**options)  # type: ignore[arg-type]  # It turns lists and single values into tuples.
    if isinstance(like, Mapping):
        like = Layout.from_dict(like)
    elif like is not None and not isinstance(like, Layout):
        like = read(like, reading).layout
    table = read(source, reading, like)
    table = without_unreadable(table, table.columns([images] if isinstance(images, str) else images, "images"))
    for text in table.warnings():
        warnings.warn(text, stacklevel=2)
    return table.frame
