"""The arguments that every command which reads a file shares."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Group, Parameter

from trynext.io.options import ReadOptions

File = Annotated[str, Parameter(help="A CSV, TSV, Excel, Parquet or JSON Lines file, or - for standard input.")]


@Parameter(name="*", group=Group("Reading the file", sort_key=90), negative_iterable=(), show_default=False)
@dataclass(frozen=True, kw_only=True)
class Reading(ReadOptions):
    """`ReadOptions` as command-line options."""
