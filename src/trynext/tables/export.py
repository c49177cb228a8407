"""Writes tables in which users' text stays text when a spreadsheet opens them."""

from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa

from trynext.errors import InputError
from trynext.output import atomic

# A spreadsheet runs a cell that starts with one of these signs. A signed number is harmless, and stays as it is.
FORMULA = r"\s*[=+\-@＝＋－＠]|[\t\r]"
SIGNED_NUMBER = r"[+-][\d.,]*(?:[eE][+-]?\d+)?%?"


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
        safe = pd.DataFrame({place: _inert(chunk.iloc[:, place]) for place in range(chunk.shape[1])}, copy=False)
        header = list(_inert(pd.Series(chunk.columns.map(str)))) if number == 0 else False
        safe.to_csv(stream, sep=separator, header=header, index=False, lineterminator="\n")
        stream.flush()


def _inert(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufmM":
        return column
    # A bare carriage return is written without quotes, and would start a new row.
    text = column.astype("string").str.replace("\r\n?", "\n", regex=True)
    active = text.str.match(f"(?:{FORMULA})", na=False) & ~text.str.fullmatch(SIGNED_NUMBER, na=False)
    return text.mask(active, "'" + text)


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
