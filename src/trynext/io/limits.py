"""The most that is read into memory. Larger input is refused before it is read to the end."""

import sys

import pyarrow as pa

from trynext.errors import InputError

# A diagnosis holds several copies of the table, and 250 million numbers take 2 GB each time.
MAX_ROWS = 20_000_000
MAX_CELLS = 250_000_000
MAX_BYTES = 8 * 2**30
# More than a table with one column for each human gene has.
MAX_COLUMNS = 100_000
# More than the text of a long book.
MAX_CELL_BYTES = 10 * 2**20
MAX_ROW_BYTES = 64 * 2**20
# A workbook or a JSON array is unpacked whole, into Python objects several times its size.
MAX_UNPACKED_BYTES = 2**30
# Rows vary in length, so a count projected from the start of a file must pass a limit by this factor.
PROJECTION_MARGIN = 1.25

TOO_BIG_ADVICE = (
    "Use `trynext stream`, which reads a file of any size, or `trynext map-reduce`, which fits on Parquet files "
    "with Dask, or take a sample."
)


def check_size(name: str, rows: int, columns: int, size: int, share_read: float | None) -> None:
    """Refuse a table that has passed a limit, or clearly will, given the share of it that has been read."""
    scale = 1 / share_read if share_read else 1
    margin = min(scale, PROJECTION_MARGIN)
    for amount, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
        (size, MAX_BYTES, "bytes"),
    ):
        if amount * scale > limit * margin:
            has = f"about {float(f'{amount * scale:.3g}'):,.0f}" if share_read else f"at least {amount:,}"
            raise InputError(f"{name} has {has} {unit}, and the limit is {limit:,}. {TOO_BIG_ADVICE}")


def check_columns(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep fewer, or pass a sparse matrix from Python."
        )


def check_cell(name: str, line: int, size: int) -> None:
    if size > MAX_CELL_BYTES:
        raise InputError(
            f"{name} has a cell on line {line:,} that is over the limit of {MAX_CELL_BYTES // 2**20} MB. "
            "Shorten it, or look there for a quote that is never closed."
        )


def check_row(name: str, size: int) -> None:
    if size > MAX_ROW_BYTES:
        raise InputError(
            f"{name} has a line that is over the limit of {MAX_ROW_BYTES // 2**20} MB. Put each row on its own line."
        )


def check_unpacked(name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{name} unpacks to over {MAX_UNPACKED_BYTES // 2**30} GB, the limit for its format. Save it as CSV or "
            "Parquet, which `trynext stream` reads at any size."
        )


def threads() -> int:
    """How many threads to read with. One under a memory limit, where a failing thread kills the process silently."""
    if sys.platform != "win32":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            return 1
    return pa.cpu_count()


def out_of_memory(name: str) -> InputError:
    return InputError(f"{name} does not fit in this machine's memory. {TOO_BIG_ADVICE}")
