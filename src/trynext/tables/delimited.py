"""Reads CSV, TSV and their kin, a block at a time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
from pyarrow import csv

from trynext.errors import InputError
from trynext.tables import limits
from trynext.tables.batch import Batch, Request
from trynext.tables.dialect import Dialect, sniff
from trynext.tables.gaps import VALUE_GAPS
from trynext.tables.records import Records, fields, records
from trynext.tables.table import SetAside


def delimited_batches(name: str, blocks: Iterator[bytes], request: Request) -> Iterator[Batch]:
    skipped = request.options.skip_rows or 0
    text = _opening(blocks, skipped)
    if not text or text.isspace():
        raise InputError(f"{name} has only {skipped:,} lines or fewer. Give a smaller --skip-rows.")
    dialect = sniff(name, text, request, skipped + 1)
    line, rest = skipped + 1 + dialect.skip, b""
    yield replace(_empty(dialect), set_aside=dialect.set_aside, notes=dialect.notes)
    for block in chain([_after(text, dialect.skip)], blocks, [None]):
        found = records(rest + (block or b""), dialect.separator, final=block is None)
        if found.text:
            yield _batch(found, line, dialect, request.floats)
        line, rest = line + found.lines, found.rest
        limits.check_cell(name, line, len(rest))


def _opening(blocks: Iterator[bytes], skipped: int) -> bytes:
    """The first block, or from a slow pipe as many as hold a header and a row."""
    text = b""
    for block in blocks:
        text += block
        if re.search(rb"\S.*\n\s*\S", _after(text, skipped)):
            break
    return _after(text, skipped)


def _after(text: bytes, lines: int) -> bytes:
    return b"".join(text.split(b"\n", lines)[lines:]) if lines else text


def _empty(dialect: Dialect) -> Batch:
    columns = dict.fromkeys(dialect.names, pa.array([], pa.string()))
    return Batch(columns, np.arange(0), header=dialect.header, separator=dialect.separator)


def _batch(found: Records, line: int, dialect: Dialect, floats: set[str]) -> Batch:
    table = None
    if floats:
        with suppress(pa.ArrowInvalid):
            table, uneven = _parse(found, dialect, floats)
    if table is None or uneven:
        table, uneven = _parse(found, dialect, set())
    lines, width = found.starts + line, len(dialect.names)
    rows = {place: fields(text, dialect.separator) for place, text in uneven.items()}
    mended = {
        place: [*row, *[""] * width][:width]
        for place, row in rows.items()
        if len(row) >= dialect.least and not "".join(row[width:]).strip()
    }
    aside = [_left_out(lines[place], row, width) for place, row in rows.items() if place not in mended]
    lines = np.append(np.delete(lines, list(rows)), lines[list(mended)])
    if mended:
        extra = pa.table(list(map(list, zip(*mended.values(), strict=True))), schema=table.schema)
        order = np.argsort(lines)
        table, lines = pa.concat_tables([table, extra]).take(order), lines[order]
    arrays = (each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table.columns)
    columns = dict(zip(dialect.names, arrays, strict=True))
    return Batch(columns, lines, aside, header=dialect.header, separator=dialect.separator)


def _parse(found: Records, dialect: Dialect, floats: set[str]) -> tuple[pa.Table, dict[int, str]]:
    """The records with the right number of fields, and the text of the others by their place."""
    uneven = {}

    def note(row: csv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    table = csv.read_csv(
        pa.BufferReader(found.text),
        csv.ReadOptions(column_names=dialect.names, use_threads=False, block_size=len(found.text) + 1),
        csv.ParseOptions(
            delimiter=dialect.separator,
            newlines_in_values=len(found.starts) < found.lines,
            ignore_empty_lines=False,
            invalid_row_handler=note,
        ),
        csv.ConvertOptions(
            column_types={name: pa.float64() if name in floats else pa.string() for name in dialect.names},
            null_values=sorted(VALUE_GAPS),
            check_utf8=False,
        ),
    )
    return table, uneven


def _left_out(line: int, row: list[str], width: int) -> SetAside:
    if not "".join(row).strip():
        return SetAside.of(line, "empty", row)
    if row[0].startswith(("#", "```")):
        return SetAside.of(line, "a comment", row)
    return SetAside.of(
        line,
        f"has {len(row)} of {width} fields" if len(row) < width else f"has {len(row)} fields, not {width}",
        row,
        True,
    )
