"""The rows, wherever they are, and the one way to go over them: map each partition, and add up the results."""

import operator
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from trynext.display.progress import Advance
from trynext.errors import InputError
from trynext.tables.layout import Layout
from trynext.tables.table import Table
from trynext.tasks.map_reduce.design import is_numeric, numbers

T = TypeVar("T")

# The learning curve's subsets, as shares of the training rows. Each holds the next.
SHARES = (1.0, 0.5, *(4.0**-power for power in range(1, 10)))
# Files are cut at row groups into partitions of about this size, so that a worker needs little memory.
PARTITION_SIZE = "32MiB"
# A partition becomes a matrix this many numbers at a time.
SLICE_CELLS = 2**21
# Results are added this many at a time, so that no worker has to take in all of them.
FAN_IN = 8


@dataclass(frozen=True)
class Plan:
    """What each worker needs to know. A row's cell is its fold, and the last of `SHARES` whose subset holds it."""

    target: Any
    columns: list[Any]
    numeric: list[Any]
    folds: int
    seed: int

    def labelled(self, frame: pd.DataFrame) -> pd.DataFrame:
        y = frame[self.target]
        present = (
            np.isfinite(numbers(y))
            if is_numeric(y)
            else (y.notna() & (y.astype("string").str.strip() != "")).to_numpy(bool)
        )
        return frame if present.all() else frame[present]

    def cells(self, rows: int, partition: int) -> np.ndarray:
        """Each row's fold × the number of shares + its depth, the same on every pass."""
        rng = np.random.default_rng([self.seed, partition])
        depths = np.searchsorted(-np.array(SHARES[1:]), -rng.random(rows))
        return (rng.integers(self.folds, size=rows) * len(SHARES) + depths).astype(np.int16)


def slices(rows: int, width: int) -> Iterator[slice]:
    size = SLICE_CELLS // (width + 1)
    return (slice(start, start + size) for start in range(0, rows, size))


@dataclass
class Partitions:
    """Without a `client`, partitions are mapped on `n_jobs` threads of this machine."""

    name: str
    plan: Plan
    parts: list[Any]
    client: Any
    n_jobs: int | None
    advance: Advance
    passes: int = 0

    def sum(self, mapped: Callable[..., T], *arguments: Any) -> T:
        """One pass: the sum of `mapped(frame, partition, plan, *arguments)`, always added in the same order."""
        from dask import delayed

        shared = [delayed(each, traverse=False) for each in (self.plan, *arguments)]
        results = [delayed(mapped)(part, number, *shared) for number, part in enumerate(self.parts)]
        while len(results) > 1:
            results = [delayed(_added)(results[start : start + FAN_IN]) for start in range(0, len(results), FAN_IN)]
        try:
            if self.client:
                total = self.client.compute(results[0], sync=True)
            else:
                total = results[0].compute(scheduler="threads", num_workers=self.n_jobs)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"A pass over {self.name} failed with {type(error).__name__}: {_first_line(error)}. Check that every "
                "file is whole and has the same columns, and that each worker can read it and has memory for a partition."
            ) from error
        self.passes += 1
        self.advance()
        return total


def _added(results: Iterable[T]) -> T:
    return reduce(operator.add, results)


def opened(source: Any) -> tuple[str, Any]:
    """A name for the source, and the source as a Dask frame."""
    import dask.dataframe as dd

    if isinstance(source, dd.DataFrame):
        return "the Dask frame", source
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"map_reduce takes a Dask frame or a folder of Parquet files, not a {type(source).__name__}. For rows that "
            "fit in memory, use trynext.diagnose."
        )
    path = Path(source).expanduser().resolve()
    if not path.exists():
        raise InputError(f"There is no folder {source}. Give a folder of Parquet files.")
    try:
        frame = dd.read_parquet(path, blocksize=PARTITION_SIZE, split_row_groups="adaptive")
        if len(frame.columns):
            return path.name, frame
        cause = "it has none"
    except (ValueError, OSError, pa.ArrowException) as error:
        cause = _first_line(error.__cause__ or error)
    raise InputError(f"Cannot read {source} as Parquet files: {cause}. For other formats, use `trynext stream`.")


def planned(name: str, frame: Any, target: Any, drop: Iterable[Any], folds: int, seed: int) -> Plan:
    empty = pd.DataFrame({column: pd.Series(dtype=dtype) for column, dtype in frame.dtypes.items()})
    table = Table(name, empty, Layout(()))
    target, dropped = table.column(target), [table.column(each, "--drop") for each in drop]
    columns = [column for column in empty if column != target and column not in dropped]
    if not columns:
        raise InputError(f'{name} has no column to learn "{target}" from. Add one, or drop fewer.')
    return Plan(target, columns, [column for column in columns if is_numeric(empty[column])], folds, seed)


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
