"""A folder of Parquet files as partitions that a worker reads a batch at a time, however large the row groups are."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import dataset, parquet

from trynext.errors import InputError

# Row groups of one file are joined until they have this many rows, so that a task is worth its overhead.
PARTITION_ROWS = 250_000
# Rows are read this many numbers at a time.
BATCH_CELLS = 2**21


class MissingColumnError(Exception):
    """A file lacks a column. The arguments are the path and the column, which the client turns into a message."""


@dataclass(frozen=True)
class RowGroups:
    """Some row groups of a file. `keys` are the columns that its folders' names give, as in year=2024."""

    path: str
    groups: list[int]
    keys: dict[str, str | None]

    def frames(self, schema: pa.Schema) -> Iterator[pd.DataFrame]:
        stored = pa.schema(field for field in schema if field.name not in self.keys)
        try:
            with parquet.ParquetFile(self.path, buffer_size=2**18, pre_buffer=False) as file:
                if missing := set(stored.names) - set(file.schema_arrow.names):
                    raise MissingColumnError(self.path, min(missing))
                for batch in file.iter_batches(
                    BATCH_CELLS // len(schema), self.groups, stored.names, use_threads=False
                ):
                    keys = {name: value for name, value in self.keys.items() if name in schema.names}
                    yield as_pandas(pa.table(batch).cast(stored, safe=False)).assign(**keys)
        except (OSError, pa.ArrowException) as error:
            raise InputError(
                f"Cannot read {self.path} ({error}). Check that it is whole, and that every worker has it at this path."
            ) from error


def listed(path: Path) -> tuple[pa.Schema, list[RowGroups], int]:
    """The columns that the files have between them, the partitions, and the number of rows. Only footers are read."""
    try:
        fragments = sorted(dataset.dataset(path, partitioning="hive").get_fragments(), key=lambda each: each.path)
        if not fragments:
            raise FileNotFoundError("it has none")
        schema = pa.unify_schemas([_plain(each.physical_schema) for each in fragments], promote_options="permissive")
    except (OSError, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0].rstrip(".?")
        raise InputError(
            f"Cannot read {path} as Parquet files: {cause}. For other formats, use `trynext stream`."
        ) from error
    parts = [part for fragment in fragments for part in _parts(fragment)]
    for name in dict.fromkeys(name for part in parts for name in part.keys if name not in schema.names):
        schema = schema.append(pa.field(name, pa.string()))
    return schema, parts, sum(fragment.metadata.num_rows for fragment in fragments)


def _parts(fragment: dataset.ParquetFileFragment) -> list[RowGroups]:
    named = sorted(dataset.get_partition_keys(fragment.partition_expression).items())
    keys = {
        name: None if key is None else str(key) for name, key in named if name not in fragment.physical_schema.names
    }
    parts, rows = [], PARTITION_ROWS
    for group in (group for group in fragment.row_groups if group.num_rows):
        if rows >= PARTITION_ROWS:
            parts.append(RowGroups(fragment.path, [], keys))
            rows = 0
        parts[-1].groups.append(group.id)
        rows += group.num_rows
    return parts


def as_pandas(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(
        date_as_object=False, use_threads=False, split_blocks=True, types_mapper={pa.bool_(): pd.BooleanDtype()}.get
    )


def _plain(schema: pa.Schema) -> pa.Schema:
    """The schema without pandas's saved index, and in types that do not depend on which library wrote the file."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return pa.schema((field.name, _plain_type(field.type)) for field in schema if field.name not in index)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return pa.string()
    return pa.float64() if pa.types.is_decimal(kind) else kind
