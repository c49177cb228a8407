"""Gives the rows of an opened file in batches, whatever its format."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import pyarrow.compute as pc

from trynext.data.arrow import is_text
from trynext.errors import InputError
from trynext.io import limits
from trynext.io.batch import ReadRequest, RowBatch
from trynext.io.formats.decoding import UNICODE, Lines
from trynext.io.formats.delimited import delimited_batches
from trynext.io.formats.typed import json_batches, parquet_batches
from trynext.io.names import matches
from trynext.io.parsing.rows import without_blanks
from trynext.io.sources import Opened
from trynext.io.table import Note, SetAside
from trynext.keywords import keyword

_JSON = re.compile(rb'\s*((//|#|```).*\n\s*)*(\[\s*)?\{\s*("([^"\\\n]|\\.)*"\s*:|\})')


def batches(file: Opened, request: ReadRequest) -> Iterator[RowBatch]:
    """Batches whose columns have the names they had in training. The first one has rows."""
    aside: list[SetAside] = []
    notes: list[Note] = []
    started = False
    for batch in _of_format(file, request):
        _check(file.name, batch)
        aside, notes = [*aside, *batch.set_aside], [*notes, *batch.notes]
        if started := started or bool(len(batch) and batch.columns):
            yield replace(_renamed(batch, request), set_aside=aside, notes=notes)
            aside, notes = [], []
    if not started:
        first = next((f" Line {row.line:,} {row.reason}." for row in aside if row.malformed), "")
        raise InputError(f"{file.name} has no rows of data.{first} Check that it is the right file, and is whole.")


def _of_format(file: Opened, request: ReadRequest) -> Iterator[RowBatch]:
    if file.format in ("excel", "opendocument"):
        from trynext.io.formats.workbook import workbook_batches

        return map(without_blanks, workbook_batches(file, request))
    if request.options.sheet is not None and request.like is None:
        raise InputError(f"{file.name} is not a workbook, so it has no sheets. Leave out {keyword('sheet')}.")
    return parquet_batches(file, request) if file.format == "parquet" else _of_text(file, request)


def _of_text(file: Opened, request: ReadRequest) -> Iterator[RowBatch]:
    usual = request.like.options.get("encoding") if request.like else None
    lines = Lines(file.name, file.blocks(request.block_bytes, not request.whole), request.options.encoding, usual)
    blocks, opening = iter(lines), b""
    while not opening or opening.isspace():
        if (block := next(blocks, None)) is None:
            raise InputError(f"{file.name} is empty. Check that it is the right file, and is whole.")
        opening += block
    blocks = chain([opening], blocks)
    if re.match(rb"(?i)\s*<(!doctype|html|\?xml)", opening):
        raise InputError(f"{file.name} is a web page or XML, not a table. Save the table as CSV or .xlsx.")
    is_json, encoding = _JSON.match(opening), "utf_8"
    found = (json_batches if is_json else delimited_batches)(file.name, blocks, request)
    for batch in found if is_json else map(without_blanks, found):
        notes = list(batch.notes)
        if lines.encoding not in (None, encoding):
            encoding = str(lines.encoding)
            text = f"The text was read as {encoding}. If letters look wrong, pass {keyword('encoding')}."
            notes.append(Note("", text, warning=encoding not in UNICODE and not request.given().get("encoding")))
        yield replace(batch, notes=notes, share_read=file.share_read())


def _check(name: str, batch: RowBatch) -> None:
    limits.check_columns(name, len(batch.columns))
    for column in batch.columns.values():
        if is_text(column) and column.get_total_buffer_size() > limits.MAX_CELL_BYTES and len(column):
            sizes = pc.binary_length(column).fill_null(0).to_numpy()
            limits.check_cell(name, batch.lines[sizes.argmax()], sizes.max())


def _renamed(batch: RowBatch, request: ReadRequest) -> RowBatch:
    if request.like is None:
        return batch
    trained = {here: name for name, here in matches(request.like.names, batch.columns).items()}
    return replace(batch, columns={trained.get(name, name): column for name, column in batch.columns.items()})
