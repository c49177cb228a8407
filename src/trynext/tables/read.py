"""Reads a whole file into memory."""

from pathlib import Path
from typing import Any

import pandas as pd

from trynext.tables.layout import Column, Layout
from trynext.tables.options import ReadOptions
from trynext.tables.table import Table


def read(source: Any, options: ReadOptions = ReadOptions(), like: Layout | None = None) -> Table:
    if str(source).endswith(".parquet"):
        frame = pd.read_parquet(source)
    else:
        semicolons = ";" in pd.read_csv(source, nrows=0).columns[0]
        frame = pd.read_csv(source, sep=";" if semicolons else ",", skipinitialspace=True, na_values="?")
    columns = (Column(name, "number" if each.dtype.kind in "if" else "text") for name, each in frame.items())
    return Table(Path(source).name, frame, Layout(tuple(columns)))


def read_table(source: Any, **options: Any) -> pd.DataFrame:
    return read(source, ReadOptions(**options)).frame
