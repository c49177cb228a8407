"""Reads Parquet and JSON, whose columns come with names and types."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import is_number
from trynext.errors import InputError
from trynext.io import limits
from trynext.io.batch import ReadRequest, RowBatch
from trynext.io.names import header_names
from trynext.io.sources import Opened
from trynext.io.table import SetAside


def parquet_batches(file: Opened, request: ReadRequest) -> Iterator[RowBatch]:
    from pyarrow import parquet

    try:
        # Unbuffered, a whole row group is held at once, however large it is.
        reader = parquet.ParquetFile(file.stream, buffer_size=2**16, pre_buffer=False)
        total, width, done = reader.metadata.num_rows, max(1, reader.metadata.num_columns), 0
        limits.check_columns(file.name, width)
        dtypes = _pandas_types(reader.schema_arrow, request)
        for rows in reader.iter_batches(max(1000, request.block_bytes // (8 * width)), use_threads=False):
            lines = np.arange(done, done := done + len(rows)) + 1
            yield RowBatch(_flat(_with_pandas_types(pa.table(rows), dtypes)), lines, share_read=done / total)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Cannot read {file.name} as Parquet ({error}). Check that the file is whole.") from error


def _pandas_types(schema: pa.Schema, request: ReadRequest) -> dict[str, Any]:
    """The columns of periods and intervals, which pandas stores as counts since 1970 and as pairs of ends.

    A model that was trained on the counts or the ends gets those.
    """
    described = (schema.pandas_metadata or {}).get("columns", ())
    trained = {column.name for column in request.like.columns if column.kind != "number"} if request.like else None
    return {
        each["field_name"]: pd.api.types.pandas_dtype(each["numpy_type"])
        for each in described
        if str(each.get("numpy_type")).startswith(("period[", "interval["))
        and each.get("field_name") in schema.names
        and (trained is None or each["field_name"] in trained)
    }


def _with_pandas_types(table: pa.Table, dtypes: dict[str, Any]) -> pa.Table:
    """With each period as the time at which it starts, and each interval as its text, as in a CSV file."""
    for name, dtype in dtypes.items():
        column = pd.Series(dtype.__from_arrow__(table[name]))
        plain = column.dt.to_timestamp() if isinstance(dtype, pd.PeriodDtype) else column.astype("string")
        table = table.set_column(table.column_names.index(name), name, pa.array(plain))
    return table


def json_batches(name: str, blocks: Iterator[bytes], request: ReadRequest) -> Iterator[RowBatch]:
    first = next(blocks)
    if first.lstrip().startswith(b"["):
        yield _array(name, chain([first], blocks))
        return
    if request.whole and request.like is None and b"\n{" not in first:
        _check_not_wrapped(name, first)
    line = 1
    for block in chain([first], blocks):
        lines = np.arange(line, line := line + int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))))
        yield _uniform(block, lines) or _line_by_line(block, lines)


def _check_not_wrapped(name: str, text: bytes) -> None:
    """Refuse a table inside one object, as in {"data": [...]} or pandas' default. It would be read as one row."""
    try:
        parts = json.loads(text).values()
    except (ValueError, RecursionError):
        return
    lists = (part for part in parts if isinstance(part, list) and len(part) > 1)
    if all(isinstance(part, dict | list) for part in parts) or any(isinstance(each[0], dict) for each in lists):
        raise InputError(
            f"{name} is one JSON object with the table inside it. Save the list of rows alone, or one object on each "
            'line: in pandas, to_json(path, orient="records").'
        )


def _uniform(block: bytes, lines: np.ndarray) -> RowBatch | None:
    """Fast path, for a block with an object on every line and one type for each key."""
    from pyarrow import json as arrow_json

    def parse(text: bytes, as_text: Sequence[str] = ()) -> pa.Table:
        schema = pa.schema(dict.fromkeys(as_text, pa.string()))
        options = arrow_json.ReadOptions(use_threads=False, block_size=len(text) + 1)
        return arrow_json.read_json(pa.BufferReader(text), options, arrow_json.ParseOptions(explicit_schema=schema))

    if block.count(b"\n{") + block.startswith(b"{") == len(lines):
        with suppress(pa.ArrowInvalid):
            first = parse(block[: block.find(b"\n", 2**14) + 1 or None]).schema
            table = parse(block, [field.name for field in first if pa.types.is_timestamp(field.type)])
            columns = _flat(table.select(list(dict.fromkeys(first.names + table.column_names))))
            if len(table) == len(lines) and not any(map(_may_be_changed, columns.values())):
                return RowBatch(columns, lines)
    return None


def _may_be_changed(column: pa.ChunkedArray) -> bool:
    """Arrow drops the offset of a time, and rounds a whole number that needs over 64 bits."""
    is_huge = pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= 2.0**63
    return is_huge or pa.types.is_timestamp(column.type)


def _line_by_line(block: bytes, lines: np.ndarray) -> RowBatch:
    objects, aside = {}, []
    for line, text in zip(lines.tolist(), block.decode().split("\n"), strict=False):
        value = None
        with suppress(ValueError, RecursionError):
            value = json.loads(text.strip().removesuffix(","))
        if isinstance(value, dict):
            objects[line] = value
        elif text.startswith(("//", "#", "```")):
            aside.append(SetAside.of(line, "a comment", [text]))
        elif text.strip():
            aside.append(SetAside.of(line, "is not a JSON object", [text], malformed=True))
    return RowBatch(_from_objects(list(objects.values())), np.array(list(objects), dtype=int), aside)


def _array(name: str, blocks: Iterator[bytes]) -> RowBatch:
    text = bytearray()
    for block in blocks:
        text += block
        limits.check_unpacked(name, len(text))
    try:
        objects = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON ({error}). Mend it, or put one object on each line.") from error
    if not all(isinstance(each, dict) for each in objects):
        raise InputError(f"{name} is not a list of JSON objects. Write one object for each row.")
    return RowBatch(_from_objects(objects), np.arange(len(objects)) + 1)


def _from_objects(objects: Sequence[dict[str, Any]]) -> dict[str, pa.ChunkedArray]:
    rows = [dict(_leaves(each)) for each in objects]
    seen = dict.fromkeys(chain.from_iterable(rows))
    # A null in place of a nested object means that its fields are missing. It is not a column of its own.
    nested = {key.rpartition(".")[0] for key in seen if "." in key}
    keys = [key for key in seen if key not in nested or any(row.get(key) is not None for row in rows)]
    names = header_names([_text(key) or "" for key in keys])
    return {name: _column([row.get(key) for row in rows]) for name, key in zip(names, keys, strict=True)}


def _leaves(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, item in value.items():
        yield from _leaves(item, f"{prefix}{key}.") if isinstance(item, dict) else [(prefix + key, item)]


def _column(values: Sequence[Any]) -> pa.ChunkedArray:
    if {type(value) for value in values} - {type(None), int} == {float}:
        return pa.chunked_array([[value if value is None else float(value) for value in values]], pa.float64())
    return pa.chunked_array([list(map(_text, values))], pa.string())


def _text(value: Any) -> str | None:
    if value is None:
        return None
    value = value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
    text = value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
    # JSON can hold a lone surrogate, which UTF-8 cannot encode.
    return text.encode(errors="replace").decode()


def _flat(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Nested fields as columns with dotted names, without the index that pandas saves."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    columns = zip(header_names(table.column_names), table.columns, strict=True)
    return {name: _simple(each) for name, each in columns if not name.startswith("__index_level_")}


def _simple(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _simple(column.cast(kind.value_type))
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return pc.cast(column, pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
    if pa.types.is_duration(kind):
        return pc.cast(column, pa.duration("us"), safe=False)
    if pa.types.is_float16(kind):
        return pc.cast(column, pa.float64())
    if pa.types.is_decimal(kind) and kind.scale:
        # A direct cast does not always give the nearest float. Whole decimals may be long ids, and go on as text.
        return column.cast(pa.string()).cast(pa.float64())
    if is_number(column) or pa.types.is_boolean(kind):
        return column
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pc.cast(column, pa.string())
    return pa.chunked_array([list(map(_text, column.to_pylist()))], pa.string())
