"""The first pass: the moments of every fold and size, the target's values, and a sample. Ridge needs no other."""

import math
import operator
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from trynext.models.encoders import spelled
from trynext.problem.options import Task
from trynext.problem.target import detect_task
from trynext.solvers.moments import Moments
from trynext.tasks.map_reduce.design import Design, is_numeric, numbers
from trynext.tasks.map_reduce.partitions import Batch, Plan, Subset, slices

# Values of the target are counted up to this many. More are not classes.
MAX_CLASSES = 100
# The sample on which a richer model is tried has up to this many rows and this many numbers.
SAMPLE_ROWS, SAMPLE_CELLS = 20_000, 2_000_000
# The task is told from the target's values, in their proportions, as if there were this many rows.
_TASK_ROWS = 100_000


@dataclass(frozen=True)
class Survey:
    """`values` counts the rows with each value of the target, and is None if there are too many values."""

    design: Design
    cells: dict[int, Moments]
    values: Counter[Any] | None
    unlabelled: int
    sample: list[tuple[pd.DataFrame, np.ndarray]]

    @classmethod
    def of(cls, batch: Batch, plan: Plan) -> "Survey":
        frame, cells, target = batch.frame, batch.cells, batch.frame[plan.target]
        design = Design.of(frame[plan.columns], plan.numeric)
        y = numbers(target) if is_numeric(target) else np.zeros(len(frame))
        sums: dict[int, Moments] = {}
        for rows in slices(len(frame), len(design.features)):
            X, order = np.ascontiguousarray(design.matrix(frame.iloc[rows])), np.argsort(cells[rows], kind="stable")
            groups = np.split(order, np.flatnonzero(np.diff(cells[rows][order])) + 1)
            sums = _merged(sums, {int(cells[rows][group[0]]): Moments.of(X, y[rows], rows=group) for group in groups})
        quota = math.ceil(batch.share * min(SAMPLE_ROWS, SAMPLE_CELLS / len(plan.columns)))
        chosen = batch.rng.choice(len(frame), min(quota, len(frame)), replace=False)
        return cls(design, sums, counted(target), batch.unlabelled, [(frame.take(chosen), cells[chosen])])

    def __add__(self, other: "Survey") -> "Survey":
        design = self.design + other.design
        cells = _merged(design.adopt(self.cells, self.design), design.adopt(other.cells, other.design))
        values = added_counts(self.values, other.values)
        return Survey(design, cells, values, self.unlabelled + other.unlabelled, self.sample + other.sample)

    @property
    def rows(self) -> int:
        return round(sum(moments.weight for moments in self.cells.values()))

    def training(self, subset: Subset) -> Moments:
        return self._total(subset.holds(np.array(list(self.cells))))

    def testing(self, subset: Subset) -> Moments:
        return self._total(subset.tests(np.array(list(self.cells))))

    def _total(self, chosen: np.ndarray) -> Moments:
        width = len(self.design.features) + 1
        parts = (moments for moments, wanted in zip(self.cells.values(), chosen, strict=True) if wanted)
        return reduce(operator.add, parts, Moments(0.0, np.zeros(width), np.zeros((width, width))))


def joined(pieces: list[tuple[pd.DataFrame, np.ndarray]]) -> tuple[pd.DataFrame, np.ndarray]:
    """Rows from many batches, and their cells."""
    frames, cells = zip(*(piece for piece in pieces if len(piece[1])), strict=True)
    return pd.concat(frames), np.concatenate(cells)


def labels_of(target: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Codes, and the label for each: numbers and booleans as they are, and anything else as text."""
    if is_numeric(target):
        codes, labels = pd.factorize(target)
        return codes, labels.tolist()
    codes, spellings = spelled(target)
    return codes, spellings.tolist()


def counted(target: pd.Series) -> Counter[Any] | None:
    # A glance at the top saves hashing every value of a quantity.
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
