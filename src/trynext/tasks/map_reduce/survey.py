"""The first pass: the moments of every fold and size, the target's values, and a sample. Ridge needs no other."""

import math
import operator
from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from trynext.data.convert import date_order_of, to_labels, to_numbers
from trynext.data.schema import ColumnSchema, Kind, LeftOut
from trynext.problem.options import Task
from trynext.problem.target import detect_task
from trynext.solvers.moments import Moments
from trynext.tasks.map_reduce.design import MAX_FEATURES, Design, is_numeric
from trynext.tasks.map_reduce.partitions import SHARES, PartitionBatch, Partitions, Plan, Subset, slices

# A target with more different values than this cannot be classes, so they are not counted.
MAX_CLASSES = 100
# The sample on which a richer model is tried has up to this many rows and this many numbers.
SAMPLE_ROWS, SAMPLE_CELLS = 20_000, 2_000_000
# To detect the task, the target's counts are scaled down to about this many rows.
_TASK_ROWS = 100_000
# The schema sees this many rows of each batch that it samples.
_SCHEMA_ROWS = 2_000


def with_schema(partitions: Partitions) -> Partitions:
    """The same rows, with a plan that knows which columns of strings are dates, ids or free text.

    All workers must read a column alike, so this is decided once, from a sample of the first and last partitions.
    """
    plan = partitions.plan
    if not (names := [name for name in plan.columns if name not in plan.numeric]):
        return partitions
    ends = partitions.parts[:: max(1, len(partitions.parts) - 1)]
    sample = pd.concat(
        replace(partitions, parts=ends, advance=None).reading([*names, plan.target]).sum(_sampled, names)
    )
    left_out, date_orders, numeric = {}, {}, list(plan.numeric)
    for name, column in sample.items():
        found = ColumnSchema(column)
        if found.read_as == Kind.DATE:
            date_orders[name] = date_order_of(column)
        elif found.read_as == Kind.NUMBER and column.notna().any():
            numeric.append(name)
        # A column with few enough values to get a flag each is used as a category, since the sample may be small.
        elif found.kind in (Kind.ID, Kind.TEXT) and column.astype(str).nunique() > MAX_FEATURES:
            left_out[name] = found.left_out_of_prediction or LeftOut.TEXT
    # If no other column is left, these stay, and the design refuses them by name.
    columns = [name for name in plan.columns if name not in left_out] or plan.columns
    plan = replace(plan, columns=columns, numeric=numeric, date_orders=date_orders, left_out=left_out)
    return replace(partitions, plan=plan).reading(plan.read)


def _sampled(batch: PartitionBatch, plan: Plan, names: list[Any]) -> list[pd.DataFrame]:
    rows = batch.rng.choice(len(batch.frame), min(_SCHEMA_ROWS, len(batch.frame)), replace=False)
    return [batch.frame[names].take(rows).astype(object)]


@dataclass(frozen=True)
class Survey:
    """What one pass learns about the rows. The surveys of two sets of rows add up with `+`.

    `cells` has the moments of each pair of a fold and a subset size (see `PartitionBatch`). `values` counts
    the rows with each value of the target, and is None if there are too many values. With folds in time, `windows`
    has the same counts for the rows before the first window, and then for each window.
    """

    design: Design
    cells: dict[int, Moments]
    values: Counter[Any] | None
    windows: list[Counter[Any] | None]
    unlabelled: int
    sample: list[tuple[pd.DataFrame, np.ndarray]]

    @classmethod
    def of(cls, batch: PartitionBatch, plan: Plan) -> "Survey":
        frame, cells, target = batch.frame, batch.cells, batch.frame[plan.target]
        design = Design.of(frame[plan.columns], plan.numeric, plan.date_orders)
        y = to_numbers(target) if is_numeric(target) else np.zeros(len(frame))
        sums: dict[int, Moments] = {}
        for rows in slices(len(frame), len(design.features)):
            X, order = np.ascontiguousarray(design.matrix(frame.iloc[rows])), np.argsort(cells[rows], kind="stable")
            groups = np.split(order, np.flatnonzero(np.diff(cells[rows][order])) + 1)
            sums = _merged(sums, {int(cells[rows][group[0]]): Moments.of(X, y[rows], rows=group) for group in groups})
        quota = math.ceil(batch.share * min(SAMPLE_ROWS, SAMPLE_CELLS / len(plan.columns)))
        chosen = batch.rng.choice(len(frame), min(quota, len(frame)), replace=False)
        windows = [counted(target[cells // len(SHARES) == fold]) for fold in range(-1, plan.folds) if plan.starts]
        return cls(design, sums, counted(target), windows, batch.unlabelled, [(frame.take(chosen), cells[chosen])])

    def __add__(self, other: "Survey") -> "Survey":
        design = self.design + other.design
        cells = _merged(design.adopt(self.cells, self.design), design.adopt(other.cells, other.design))
        values = added_counts(self.values, other.values)
        windows = list(map(added_counts, self.windows, other.windows))
        return Survey(design, cells, values, windows, self.unlabelled + other.unlabelled, self.sample + other.sample)

    @property
    def rows(self) -> int:
        return round(sum(moments.weight for moments in self.cells.values()))

    def training(self, subset: Subset) -> Moments:
        return self._total(subset.holds(np.array(list(self.cells))))

    def testing(self, subset: Subset) -> Moments:
        return self._total(subset.tests(np.array(list(self.cells))))

    def _total(self, chosen: np.ndarray) -> Moments:
        parts = (moments for moments, wanted in zip(self.cells.values(), chosen, strict=True) if wanted)
        return reduce(operator.add, parts, Moments.empty(len(self.design.features) + 1))


def joined(pieces: list[tuple[pd.DataFrame, np.ndarray]]) -> tuple[pd.DataFrame, np.ndarray]:
    """Rows from many batches, and their cells."""
    frames, cells = zip(*(piece for piece in pieces if len(piece[1])), strict=True)
    return pd.concat(frames), np.concatenate(cells)


def labels_of(target: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Codes, and the label for each: numbers and booleans as they are, and anything else as text."""
    if is_numeric(target):
        codes, labels = pd.factorize(target)
        return codes, labels.tolist()
    codes, texts = to_labels(target)
    return codes, texts.tolist()


def counted(target: pd.Series) -> Counter[Any] | None:
    """The number of rows with each value, or None if there are too many values to be classes."""
    # The first rows usually show that a target is continuous, which saves hashing all of it.
    if target.iloc[: 10 * MAX_CLASSES].nunique() > MAX_CLASSES:
        return None
    codes, labels = labels_of(target)
    if len(labels) > MAX_CLASSES:
        return None
    return sum(
        (Counter({label: rows}) for label, rows in zip(labels, np.bincount(codes).tolist(), strict=True)), Counter()
    )


def added_counts(first: Counter[Any] | None, second: Counter[Any] | None) -> Counter[Any] | None:
    values = None if first is None or second is None else first + second
    return None if values is None or len(values) > MAX_CLASSES else values


def task_of(values: Counter[Any] | None, plan: Plan, given: Task | None) -> Task:
    if given or plan.target not in plan.numeric:
        return given or "classification"
    if not values:
        return "regression"
    repeats = np.ceil(np.array(list(values.values())) * min(1, _TASK_ROWS / values.total())).astype(int)
    return detect_task(np.repeat(list(values), repeats))


def _merged(first: dict[int, Moments], second: dict[int, Moments]) -> dict[int, Moments]:
    return first | {cell: first[cell] + moments if cell in first else moments for cell, moments in second.items()}
