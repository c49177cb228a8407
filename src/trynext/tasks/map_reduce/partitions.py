"""The partitions of the source, each row's fold, and the pass that maps every partition and sums the results."""

import operator
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from trynext.data.convert import to_numbers
from trynext.data.dates import DateOrder
from trynext.data.schema import LeftOut
from trynext.display.progress import Advance
from trynext.errors import InputError, described
from trynext.io.layout import Layout
from trynext.io.table import LoadedTable
from trynext.keywords import keyword
from trynext.tasks.map_reduce.design import is_numeric, times
from trynext.tasks.map_reduce.files import MissingColumnError, RowGroups, as_pandas, listed
from trynext.tasks.timing import time_candidates

T = TypeVar("T")

# The learning curve's nested subsets, as shares of the training rows. A subset's depth is its index here.
SHARES = (1.0, 0.5, *(4.0**-power for power in range(1, 10)))
# A partition is turned into a matrix in slices of about this many numbers, which bounds a worker's memory.
SLICE_CELLS = 2**21
# Results are added this many at a time, so that no worker has to take in all of them.
FAN_IN = 8


@dataclass(frozen=True)
class Plan:
    """What each worker needs to know.

    `time_columns` may hold the time of each row. If one does, it is `time`, and `starts` has the start of each fold's
    window. The rows before the first window, and those without a time, are in fold -1, which is never tested.
    """

    target: Any
    columns: list[Any]
    numeric: list[Any]
    folds: int
    seed: int
    time_columns: tuple[Any, ...] = ()
    time: Any = None
    starts: tuple[float, ...] = ()
    # What the schema found among the columns of strings.
    date_orders: dict[Any, DateOrder] = field(default_factory=dict)
    left_out: dict[Any, LeftOut] = field(default_factory=dict)

    @property
    def read(self) -> list[Any]:
        return list(dict.fromkeys([*self.columns, *self.time_columns, self.target]))

    def subset(self, fold: int, depth: int = 0) -> "Subset":
        return Subset(fold, depth, in_time=bool(self.starts))

    def batch(self, whole: pd.DataFrame, key: tuple[int, int], share: float) -> "PartitionBatch":
        y = whole[self.target]
        present = (
            np.isfinite(to_numbers(y)) if is_numeric(y) else y.astype("string").str.strip().fillna("").to_numpy() != ""
        )
        frame, rng = whole if present.all() else whole[present], np.random.default_rng([self.seed, *key])
        depths = np.searchsorted(-np.array(SHARES[1:]), -rng.random(len(frame)))
        if self.starts:
            folds = np.searchsorted(self.starts, np.nan_to_num(times(frame[self.time]), nan=-np.inf), side="right") - 1
        else:
            folds = rng.integers(self.folds, size=len(frame))
        return PartitionBatch(
            frame, (folds * len(SHARES) + depths).astype(np.int16), len(whole) - len(frame), share, rng
        )


@dataclass(frozen=True)
class Subset:
    """The training rows of one fit, subsampled to `SHARES[depth]`.

    They are the rows outside `fold`, or those before it if `in_time`. With no fold they are all the rows.
    """

    fold: int | None = None
    depth: int = 0
    in_time: bool = False

    def holds(self, cells: np.ndarray) -> np.ndarray:
        folds, depths = np.divmod(cells, len(SHARES))
        return (folds < self.fold if self.in_time else folds != self.fold) & (depths >= self.depth)

    def tests(self, cells: np.ndarray) -> np.ndarray:
        return cells // len(SHARES) == self.fold


@dataclass(frozen=True)
class PartitionBatch:
    """The rows of one batch that have a target. The batch is about `share` of the whole source.

    `cells` encodes each row's fold and depth as fold * len(SHARES) + depth, and is the same on every pass. A row's
    depth is that of the smallest subset that holds it.
    """

    frame: pd.DataFrame
    cells: np.ndarray
    unlabelled: int
    share: float
    rng: np.random.Generator


def slices(rows: int, width: int) -> Iterator[slice]:
    size = SLICE_CELLS // (width + 1)
    return (slice(start, start + size) for start in range(0, rows, size))


@dataclass
class Partitions:
    """The source, as parts to map over. Without a `client`, they are mapped on `n_jobs` threads of this machine.

    `parts` are a Dask frame's delayed partitions, or row groups of Parquet files. Only for files are `schema` and the
    number of `rows` known.
    """

    name: str
    plan: Plan
    parts: list[Any]
    schema: pa.Schema | None
    rows: int
    client: Any = None
    n_jobs: int | None = None
    advance: Advance | None = None
    passes: int = 0

    def reading(self, columns: list[Any]) -> "Partitions":
        """The same rows, with only these columns read from files."""
        return replace(self, schema=self.schema and pa.schema(map(self.schema.field, columns)))

    def sum(self, mapped: Callable[..., T], *arguments: Any) -> T:
        """One pass: the sum of `mapped(batch, plan, *arguments)`, always added in the same order."""
        from dask import delayed

        task = delayed(_Task(mapped, self.plan, arguments, self.schema, self.rows or len(self.parts)), traverse=False)
        results = [delayed(_Task.run)(task, part, number) for number, part in enumerate(self.parts)]
        while len(results) > 1:
            results = [delayed(_added)(results[start : start + FAN_IN]) for start in range(0, len(results), FAN_IN)]
        try:
            if self.client:
                total = self.client.compute(results[0], sync=True)
            else:
                total = results[0].compute(scheduler="threads", num_workers=self.n_jobs)
        except MissingColumnError as error:
            path, column = error.args
            raise InputError(
                f'{path} lacks "{column}", which others have. Leave it out with {keyword("drop", [column])}, and if '
                f"it holds dates, pass {keyword('time', False)} too."
            ) from error
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"A pass over {self.name} failed with {described(error)} Check that each worker has this version of "
                "trynext, and memory for a partition."
            ) from error
        self.passes += 1
        if self.advance:
            self.advance()
        return total


@dataclass(frozen=True)
class _Task:
    """`total` counts the rows of files, or the partitions of a Dask frame, whose lengths are not known."""

    mapped: Callable[..., Any]
    plan: Plan
    arguments: tuple[Any, ...]
    schema: pa.Schema | None
    total: int

    def run(self, part: RowGroups | pd.DataFrame, number: int) -> Any:
        frames = part.frames(self.schema) if isinstance(part, RowGroups) else [part]
        batches = (
            self.plan.batch(frame, (number, place), (1 if frame is part else len(frame)) / self.total)
            for place, frame in enumerate(frames)
        )
        return _added(self.mapped(batch, self.plan, *self.arguments) for batch in batches)


def _added(results: Iterable[T]) -> T:
    return reduce(operator.add, results)


def partitions_of(source: Any, target: Any, drop: Iterable[Any], time: Any, folds: int, seed: int) -> Partitions:
    if not isinstance(source, str | os.PathLike):
        import dask.dataframe as dd

        if not isinstance(source, dd.DataFrame):
            raise InputError(
                f"map_reduce takes a Dask frame or a folder of Parquet files, not a {type(source).__name__}. For rows "
                "that fit in memory, use trynext.diagnose."
            )
        plan = _planned("the Dask frame", source.dtypes, target, drop, time, folds, seed)
        return Partitions("the Dask frame", plan, source[plan.read].to_delayed(), None, 0)
    path = Path(source).expanduser().resolve()
    if not path.exists():
        raise InputError(f"There is no folder {source}. Give a folder of Parquet files.")
    schema, parts, rows = listed(path)
    if not rows:
        raise InputError(f"{source} has no rows. Check that it is the right folder.")
    plan = _planned(path.name, as_pandas(schema.empty_table()).dtypes, target, drop, time, folds, seed)
    return Partitions(path.name, plan, parts, schema, rows).reading(plan.read)


def _planned(name: str, dtypes: pd.Series, target: Any, drop: Iterable[Any], time: Any, folds: int, seed: int) -> Plan:
    table = LoadedTable(
        name, pd.DataFrame({column: pd.Series(dtype=dtype) for column, dtype in dtypes.items()}), Layout(())
    )
    target, dropped = table.column(target), [table.column(each, keyword("drop")) for each in drop]
    numeric = [column for column, values in table.frame.items() if is_numeric(values)]
    columns = [column for column in table.frame if column != target and column not in dropped]
    if not columns:
        raise InputError(f'{name} has no column to learn "{target}" from. Add one, or drop fewer.')
    named = time is not None and time is not False
    candidates = [table.column(time, keyword("time"))] if named else time_candidates(dtypes) if time is None else []
    if named and candidates == [target]:
        raise InputError(f'"{target}" is both the target and the time. Choose another column with {keyword("time")}.')
    return Plan(target, columns, numeric, folds, seed, tuple(each for each in candidates if each != target))
