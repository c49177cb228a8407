"""Writes tables in which users' text stays text when a spreadsheet opens them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trynext.errors import InputError
from trynext.output import atomic

# A spreadsheet runs a cell that starts with one of these signs. A signed number is harmless, and stays as it is.
FORMULA = r"^[\s\v\pZ]*[=+\-@＝＋－＠]|^[\t\r]"
SIGNED_NUMBER = r"^[+-][\d.,]*(?:[eE][+-]?\d+)?%?$"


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
    for number, chunk in enumerate(chunks):
        escaped = pd.DataFrame({place: _escaped(column) for place, (_, column) in enumerate(chunk.items())}, copy=False)
        escaped.columns = _escaped(pd.Series(chunk.columns.map(str), dtype=object))
        escaped.to_csv(stream, sep=separator, header=number == 0, index=False, lineterminator="\n")
        stream.flush()


def _escaped(column: pd.Series) -> Any:
    """The column's values, with an apostrophe before any text that a spreadsheet would run as a formula."""
    if column.dtype.kind in "biufmM":
        return column.array
    text = pa.array(column.astype("string"), pa.string(), from_pandas=True)
    # A bare carriage return may be written without quotes, and would start a new row.
    text = pc.replace_substring_regex(text, "\r\n?", "\n")
    is_formula = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, SIGNED_NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text).to_numpy(zero_copy_only=False)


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
