"""Speed and memory of reading files, beside pandas.read_csv and pyarrow."""

import argparse
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.measure import cpu_seconds, show, whole_process
from trynext.io.chunks import read_chunks
from trynext.io.read import read

WORDS = np.array(["north", "south", "east", "west", "not known"])


def numbers(rows: int, columns: int) -> pa.Table:
    random = np.random.default_rng(0)
    return pa.table({f"x{place}": random.normal(size=rows).round(5) for place in range(columns)})


def mixed(rows: int) -> pa.Table:
    """Thirty columns: 18 of decimals, 6 of whole numbers, 5 of categories and one of dates."""
    random, table = np.random.default_rng(1), numbers(rows, 18)
    for place in range(6):
        table = table.append_column(f"n{place}", pa.array(random.integers(0, 10_000, rows)))
    for place in range(5):
        table = table.append_column(f"c{place}", pa.array(WORDS).take(random.integers(0, len(WORDS), rows)))
    return table.append_column("day", pa.array(np.datetime64("2020-01-01") + random.integers(0, 1000, rows)))


def with_commas(table: pa.Table) -> pa.Table:
    texts = [pc.replace_substring(pc.cast(column, pa.string()), ".", ",") for column in table.columns]
    return pa.table(texts, names=table.column_names)


def cases(rows: int) -> Iterator[tuple[str, Callable[[], pa.Table], dict[str, Any]]]:
    """Each file's name, its contents, and what pandas must be told to read it."""
    yield "1,000 x 30 mixed", lambda: mixed(1000), {"parse_dates": ["day"]}
    yield f"{rows:,} x 5 numbers", lambda: numbers(rows, 5), {}
    yield f"{rows:,} x 30 numbers", lambda: numbers(rows, 30), {}
    yield f"{rows:,} x 30 mixed", lambda: mixed(rows), {"parse_dates": ["day"]}
    yield f"{rows:,} x 5 decimal commas", lambda: with_commas(numbers(rows, 5)), {"sep": ";", "decimal": ","}


def bare_arrow(path: Path, told: dict[str, Any]) -> pd.DataFrame:
    """The parser that trynext uses, with none of its checks."""
    table = csv.read_csv(
        path,
        csv.ReadOptions(use_threads=False),
        csv.ParseOptions(delimiter=told.get("sep", ",")),
        csv.ConvertOptions(decimal_point=told.get("decimal", ".")),
    )
    return table.to_pandas(use_threads=False)


def count_rows(path: Path) -> int:
    return sum(len(chunk.frame) for chunk in read_chunks(path))


def peak(code: str) -> float:
    return whole_process([sys.executable, "-c", code])[1]


def measure(name: str, path: Path, told: dict[str, Any]) -> dict[str, Any]:
    clock, their_clock = (
        min(timeit.repeat(work, number=1, repeat=3))
        for work in (partial(read, path), partial(pd.read_csv, path, **told))
    )
    threads = pa.cpu_count()
    pa.set_cpu_count(1)
    ours, _ = cpu_seconds(lambda: len(read(path).frame), repeats=2)
    theirs, _ = cpu_seconds(lambda: len(pd.read_csv(path, **told)), repeats=2)
    arrow, _ = cpu_seconds(lambda: len(bare_arrow(path, told)), repeats=2)
    chunked, rows = cpu_seconds(partial(count_rows, path))
    pa.set_cpu_count(threads)
    return {
        "file": name,
        "MB": path.stat().st_size / 2**20,
        "read s": ours,
        "pandas s": theirs,
        "pyarrow s": arrow,
        "pandas / read": theirs / ours,
        "threads": threads,
        "read clock s": clock,
        "pandas clock s": their_clock,
        "read MB": peak(f"import trynext; trynext.read_table({str(path)!r})"),
        "pandas MB": peak(f"import pandas; pandas.read_csv({str(path)!r}, **{told})"),
        "chunks M rows/s": rows / chunked / 1e6,
        "chunks MB": peak(f"from trynext.io.chunks import read_chunks\nfor _ in read_chunks({str(path)!r}): pass"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    results = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, make, told in cases(parser.parse_args().rows):
            csv.write_csv(make(), path, csv.WriteOptions(delimiter=told.get("sep", ","), quoting_style="none"))
            results.append(measure(name, path, told))
    show(results)


if __name__ == "__main__":
    main()
