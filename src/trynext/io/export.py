"""Writes tables in which users' text stays text when a spreadsheet opens them."""

from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import in_one_piece
from trynext.errors import InputError
from trynext.output import atomic

# A spreadsheet runs a cell that starts with one of these signs. A signed number is harmless, and stays as it is.
FORMULA = r"^[\s\v\pZ]*[=+\-@＝＋－＠]|^[\t\r]"
SIGNED_NUMBER = r"^[+-][\d.,]*(?:[eE][+-]?\d+)?%?$"
# Between these sizes, Arrow and Python both write a number without an exponent.
PLAIN_SIZES = (1e-4, 1e9)
# The text of this many cells is held at once, but of no fewer rows than make each column's calls worth their cost.
BATCH_CELLS, BATCH_ROWS = 200_000, 1_000


def write_table(frames: pd.DataFrame | Iterable[pd.DataFrame], target: str | Path | TextIO) -> None:
    """Write a frame, or its chunks one by one, without the index.

    The format follows the file's ending: .parquet, .jsonl, .tsv, or else CSV. An open stream gets CSV.
    """
    chunks = [frames] if isinstance(frames, pd.DataFrame) else frames
    if not isinstance(target, str | Path):
        _write_delimited(chunks, target, ",")
        return
    suffix = Path(target).suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".json", ".gz", ".zip"):
        raise InputError(f"Cannot write a {suffix} file. End the name with .csv, .tsv, .jsonl or .parquet.")
    with atomic(Path(target)) as scratch:
        if suffix == ".parquet":
            _write_parquet(chunks, scratch)
            return
        with scratch.open("w", encoding="utf-8", newline="") as stream:
            if suffix == ".jsonl":
                for chunk in chunks:
                    chunk.to_json(stream, orient="records", lines=True, date_format="iso", double_precision=15)
            else:
                _write_delimited(chunks, stream, "\t" if suffix == ".tsv" else ",")


def _write_delimited(chunks: Iterable[pd.DataFrame], stream: TextIO, separator: str) -> None:
    """The text that `DataFrame.to_csv` gives, built with Arrow's string functions.

    `to_csv` takes 4.6 s for a million rows of ten columns, against 1.6 s here, which would be most of `predict`'s time.
    Arrow's own CSV writer is quicker still, but it quotes every text, and writes 2.0 as 2 so that it reads as whole.
    """
    for number, chunk in enumerate(chunks):
        if number == 0:
            names = _cells(pd.Series(chunk.columns.map(str), dtype=object), separator)
            stream.write(_lines([names[place : place + 1] for place in range(len(names))], separator))
        columns, size = [column for _, column in chunk.items()], max(BATCH_ROWS, BATCH_CELLS // max(1, chunk.shape[1]))
        for start in range(0, len(chunk), size):
            stream.write(_lines([_cells(each.iloc[start : start + size], separator) for each in columns], separator))
        stream.flush()


def _lines(cells: list[pa.Array], separator: str) -> str:
    # Alone on its line, an empty cell is quoted, or it would pass for a blank line.
    lines = pc.binary_join_element_wise(*cells, separator).to_pylist() if cells else []
    return "\n".join([*(line or '""' for line in lines), ""])


def _cells(column: pd.Series, separator: str) -> pa.Array:
    if column.dtype == np.float64:
        return _decimals(column.to_numpy())
    if column.dtype.kind in "iu":
        return _arrow(column)
    text = _arrow(column.astype("string"))
    if not pc.match_substring_regex(text, f'{FORMULA}|["\r\n{separator}]').true_count:
        return text
    text = text if column.dtype.kind in "bfmM" else _inert(text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, f'["\n{separator}]'), quoted, text)


def _arrow(values: pd.Series | np.ndarray) -> pa.Array:
    """As text in one piece, with nothing for a gap."""
    return in_one_piece(pc.cast(pa.array(values, from_pandas=True), pa.string()).fill_null(""))


def _decimals(values: np.ndarray) -> pa.Array:
    text, size = _arrow(values), np.abs(values)
    if (whole := values == np.floor(values)).any():
        text = pc.if_else(whole, pc.binary_join_element_wise(text, ".0", ""), text)
    if (far := (size >= PLAIN_SIZES[1]) | ((size > 0) & (size < PLAIN_SIZES[0]))).any():
        text = pc.replace_with_mask(text, far, pa.array(map(repr, values[far].tolist()), pa.string()))
    return text


def _inert(text: pa.Array) -> pa.Array:
    # A bare carriage return is written without quotes, and would start a new row.
    text = pc.replace_substring_regex(text, "\r\n?", "\n")
    active = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, SIGNED_NUMBER))
    return pc.if_else(active, pc.binary_join_element_wise("'", text, ""), text)


def _write_parquet(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    from pyarrow import parquet

    tables = (pa.Table.from_pandas(chunk.rename(columns=str), preserve_index=False) for chunk in chunks)
    first = next(tables, pa.table({}))
    with parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            try:
                writer.write_table(table.cast(first.schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise InputError(f"A column changes type part of the way down ({error}). Write a .csv file.") from error
