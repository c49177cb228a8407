"""Reads CSV, TSV and other delimited text, a block at a time."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain

import numpy as np
import pyarrow as pa
from pyarrow import csv

from trynext.errors import InputError
from trynext.io import limits
from trynext.io.batch import ReadRequest, RowBatch
from trynext.io.formats.dialect import Dialect, sniff
from trynext.io.formats.records import Records, fields, records
from trynext.io.table import SetAside
from trynext.keywords import keyword

# Arrow parses a block in pieces, one for each thread. A wide table needs larger pieces to have enough rows in each.
PIECE_BYTES = 2**20
PIECE_BYTES_PER_COLUMN = 2**13

# ARFF files (Weka, KEEL) describe the columns above the rows, in lines with commas that would pass for a header.
_ARFF = re.compile(rb"(?i)(?:\s*+%.*\n)*+\s*@relation\s")


def delimited_batches(name: str, blocks: Iterator[bytes], request: ReadRequest) -> Iterator[RowBatch]:
    skipped = request.options.skip_rows or 0
    text = _opening(blocks, skipped)
    if not text or text.isspace():
        raise InputError(f"{name} has only {skipped:,} lines or fewer. Give a smaller {keyword('skip_rows')}.")
    if request.options.skip_rows is None and _ARFF.match(text) and (data := re.search(rb"(?im)^@data *\n", text)):
        skipped, text = text.count(b"\n", 0, data.end()), text[data.end() :] or b"\n"
    dialect = sniff(name, text, request, skipped + 1)
    line, rest = skipped + 1 + dialect.skip, b""
    no_rows = dict.fromkeys(dialect.names, pa.chunked_array([], pa.string()))
    yield RowBatch(no_rows, np.arange(0), dialect.set_aside, dialect.notes, dialect.header, dialect.separator)
    for block in chain([_after(text, dialect.skip)], blocks, [None]):
        found = records(rest + (block or b""), dialect.separator, final=block is None)
        if found.text:
            yield _batch(found, line, dialect)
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


def _batch(found: Records, line: int, dialect: Dialect) -> RowBatch:
    table, uneven = _parse(found, dialect)
    lines, width = found.starts + line, len(dialect.names)
    rows = {place: fields(text, dialect.separator) for place, text in uneven.items()}
    mended = {
        place: [*row, *[""] * width][:width]
        for place, row in rows.items()
        if len(row) >= dialect.min_fields and not "".join(row[width:]).strip()
    }
    aside = [_left_out(lines[place], row, width) for place, row in rows.items() if place not in mended]
    lines = np.append(np.delete(lines, list(rows)), lines[list(mended)])
    if mended:
        extra = pa.table(list(map(list, zip(*mended.values(), strict=True))), schema=table.schema)
        order = np.argsort(lines)
        table, lines = pa.concat_tables([table, extra]).take(order), lines[order]
    columns = dict(zip(dialect.names, table.columns, strict=True))
    return RowBatch(columns, lines, aside, header=dialect.header, separator=dialect.separator)


def _parse(found: Records, dialect: Dialect) -> tuple[pa.Table, dict[int, str]]:
    """The records with the right number of fields, and the text of the others by their place."""
    uneven = {}

    def note(row: csv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    def parse(size: int, handler: Callable[[csv.InvalidRow], str] | None) -> pa.Table:
        # With threads, Arrow does not tell the handler the number of an invalid row.
        threads = handler is None and len(found.text) > size and limits.threads() > 1
        return csv.read_csv(
            pa.BufferReader(found.text),
            csv.ReadOptions(column_names=dialect.names, use_threads=threads, block_size=size),
            csv.ParseOptions(
                delimiter=dialect.separator,
                newlines_in_values=len(found.starts) < found.lines,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(dialect.names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    # This fails on an uneven row, or on one that is longer than a piece.
    with suppress(pa.ArrowInvalid):
        return parse(max(PIECE_BYTES, PIECE_BYTES_PER_COLUMN * len(dialect.names)), None), {}
    return parse(len(found.text) + 1, note), uneven


def _left_out(line: int, row: list[str], width: int) -> SetAside:
    if not "".join(row).strip():
        return SetAside.of(line, "empty", row)
    if row[0].startswith(("#", "```")):
        return SetAside.of(line, "a comment", row)
    reason = f"has {len(row)} of {width} fields" if len(row) < width else f"has {len(row)} fields, not {width}"
    return SetAside.of(line, reason, row, malformed=True)
