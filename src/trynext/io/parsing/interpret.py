"""Turns a batch of rows into a table."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import in_one_piece, is_number, is_text
from trynext.errors import InputError, did_you_mean
from trynext.io import limits
from trynext.io.batch import ReadRequest, RowBatch
from trynext.io.layout import ColumnLayout, Layout
from trynext.io.names import matches
from trynext.io.parsing.conventions import Conventions
from trynext.io.parsing.inference import Inference, examine
from trynext.io.parsing.values import Converted, convert, to_pandas
from trynext.io.table import LoadedTable, Note
from trynext.keywords import keyword

T = TypeVar("T")

# If at least this many values, and over half, are unreadable, the column is not the one that training had.
WRONG_KIND = 10
# From this many rows, the work on a column is worth handing to a thread.
THREADED_ROWS = 20_000


def interpret(name: str, batch: RowBatch, request: ReadRequest, first: bool = True) -> LoadedTable:
    """Parse every column. `batch` is emptied along the way, to save memory.

    A column whose values do not fit its kind in training is an error in the `first` batch, and a warning later.
    """
    likes = _expected(name, batch, request)
    missing = (*request.options.missing, *(request.like.options.get("missing", ()) if request.like else ()))
    written: dict[str, pa.Array] = {}

    def examined(key: str) -> Inference:
        source = in_one_piece(batch.columns.pop(key))
        inference = examine(key, _without(source, missing), likes.get(key))
        if missing or not inference.numbers.as_written:
            written[key] = source
        return inference

    def finished(key: str) -> tuple[Any, ColumnLayout, list[Note]]:
        inference, like = inferences.pop(key), likes[key] if key in likes and likes[key].kind != "empty" else None
        converted = convert(key, inference, like, conventions)
        notes = [Note(key, text) for text in converted.notes] + [Note(key, text, True) for text in converted.warnings]
        notes += _unreadable(name, batch, inference, converted, refuse=first and like is not None)
        values = _without(converted.values, missing) if is_number(converted.values) else converted.values
        if missing or not converted.unchanged:
            written.setdefault(key, inference.values)
        elif values.null_count and pa.types.is_integer(values.type):
            # The frame needs floats to hold gaps, which would write 7 back as 7.0.
            written[key] = values
        else:
            written.pop(key, None)
        return to_pandas(values), converted.column, notes

    inferences = _for_each(examined, list(batch.columns), len(batch))
    conventions = Conventions(name, batch, inferences.values(), request)
    blank = {key for key, each in inferences.items() if each.kind == "empty" and re.fullmatch(r"Unnamed: \d+", key)}
    done = _for_each(finished, [key for key in inferences if key in likes or key not in blank], len(batch))
    frame = pd.DataFrame({key: values for key, (values, _, _) in done.items()}, copy=False)
    columns = tuple(column for _, column, _ in done.values())
    notes = [*batch.notes, *(note for _, _, each in done.values() for note in each)]
    layout = Layout(columns, batch.header is not None, batch.separator, request.given())
    texts = {key: written[key] for key in done if key in written}
    return LoadedTable(name, frame, layout, batch.set_aside, notes, texts, batch.lines)


def _for_each(work: Callable[[str], T], keys: list[str], rows: int) -> dict[str, T]:
    if rows < THREADED_ROWS or limits.threads() == 1:
        return {key: work(key) for key in keys}
    with ThreadPoolExecutor(limits.threads()) as pool:
        return dict(zip(keys, pool.map(work, keys), strict=True))


def _expected(name: str, batch: RowBatch, request: ReadRequest) -> dict[str, ColumnLayout]:
    """The columns whose kind is settled, by training or by the user."""
    likes = {column.name: column for column in request.like.columns} if request.like else {}
    found = matches(request.options.as_text, [*batch.columns, *likes])
    for wanted in request.options.as_text:
        if wanted not in found:
            hint = did_you_mean(wanted, batch.columns)
            raise InputError(f'{name} has no column "{wanted}". {hint} Choose one with {keyword("as_text")}.')
    return likes | {key: ColumnLayout(key, "verbatim") for key in found.values()}


def _without(column: pa.Array, missing: tuple[str, ...]) -> pa.Array:
    """The column with gaps for the values that the user called missing."""
    if not missing or not (is_text(column) or is_number(column)):
        return column
    if is_text(column):
        gaps = pc.is_in(pc.utf8_trim_whitespace(column), pa.array(missing))
    else:
        gaps = pa.array(np.isin(np.asarray(column), pd.to_numeric(list(missing), errors="coerce")))
    return pc.if_else(gaps, None, column)


def _unreadable(name: str, batch: RowBatch, inference: Inference, converted: Converted, refuse: bool) -> list[Note]:
    count, key, kind = converted.values.null_count - inference.values.null_count, converted.column.name, inference.kind
    if kind not in ("number", "date", "duration", "boolean") or count <= 0:
        return []
    rows = np.flatnonzero(np.asarray(pc.and_(converted.values.is_null(), inference.values.is_valid())))
    shown = ", ".join(
        f'"{inference.values[row].as_py()[:40]}" on line {batch.lines[row]:,}' for row in rows[:3].tolist()
    )
    if refuse and count >= WRONG_KIND and 2 * count > len(batch):
        raise InputError(
            f'"{key}" held {kind}s in training, but in {name} it holds {shown}. Check that the columns are the same.'
        )
    amount = f"1 value is not a {kind} and is" if count == 1 else f"{count:,} values are not {kind}s and are"
    shown += ", …" if count > 3 else ""
    return [Note(key, f"{amount} read as missing: {shown}. Pass {keyword('as_text')} to keep words.", True)]
