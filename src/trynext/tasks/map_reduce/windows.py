"""Cuts rows that have dates into windows of time, so that each fold is scored on rows later than those it learned."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from trynext.data.dates import DATE_SHARE
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.options import Task
from trynext.tasks.map_reduce.design import times
from trynext.tasks.map_reduce.partitions import PartitionBatch, Partitions, Plan
from trynext.tasks.map_reduce.survey import added_counts, counted, labels_of, task_of
from trynext.tasks.timing import cuts

# Each batch summarizes its times by this many quantiles.
QUANTILES = 500
# The windows that are scored hold at least this share of the rows.
LEAST_TESTED = 0.1


@dataclass(frozen=True)
class Sketch:
    """A summary of the candidate time columns, from which the windows are chosen.

    `times` holds each batch's quantiles, with a column for each candidate, and `weights` the number of rows that each
    quantile stands for. Unless the target has too many values, `values` counts them and `firsts` has each one's
    earliest time.
    """

    times: list[np.ndarray]
    weights: list[np.ndarray]
    values: Counter[Any] | None
    firsts: list[pd.DataFrame]

    @classmethod
    def of(cls, batch: PartitionBatch, plan: Plan) -> "Sketch":
        rows, target = len(batch.frame), batch.frame[plan.target]
        stamps = np.column_stack([times(batch.frame[name]) for name in plan.time_columns])
        kept = np.linspace(0, rows - 1, min(rows, QUANTILES)).round().astype(int)
        firsts = []
        if values := counted(target):
            codes, labels = labels_of(target)
            firsts = [pd.DataFrame(np.nan_to_num(stamps, nan=-np.inf)).groupby(codes).min().set_axis(labels)]
        return cls([np.sort(stamps, axis=0)[kept]], [np.full(len(kept), rows / max(len(kept), 1))], values, firsts)

    def __add__(self, other: "Sketch") -> "Sketch":
        values = added_counts(self.values, other.values)
        return Sketch(self.times + other.times, self.weights + other.weights, values, self.firsts + other.firsts)


def in_windows(partitions: Partitions, task: Task | None, required: bool) -> Partitions:
    """The same rows with folds in time, by the first of the plan's `time_columns` that can give two or more.

    It takes a pass, which reads only those columns and the target from files.
    """
    plan = partitions.plan
    if not plan.time_columns:
        return partitions
    narrow = partitions.reading([*plan.time_columns, plan.target])
    sketch = narrow.sum(Sketch.of)
    weights, complete = np.concatenate(sketch.weights), np.full(len(plan.time_columns), -np.inf)
    if sketch.values and task_of(sketch.values, plan, task) == "classification":
        # A fit that has never seen a class gives it no probability, so scoring starts once all have appeared.
        complete = pd.concat(sketch.firsts).groupby(level=0).min().max().to_numpy()
    for name, stamps, after in zip(plan.time_columns, np.vstack(sketch.times).T, complete, strict=True):
        known = np.isfinite(stamps)
        # A date that many rows lack, such as that of a cancellation, is an outcome and not the time of the row.
        if known.any() and (required or weights[known].sum() >= DATE_SHARE * weights.sum()):
            starts = _starts(stamps[known], weights[known], after, plan.folds)
            if len(starts) > 1:
                plan = replace(plan, time=name, starts=tuple(starts), folds=len(starts))
                break
    if required and plan.time is None:
        raise InputError(
            f'"{plan.time_columns[0]}" cannot be cut into three windows of time. It must hold dates, numbers or text '
            "such as 2024-01-31, with three or more common values, and no class may first appear near its end. "
            f"Choose another column with {keyword('time')}."
        )
    return replace(partitions, plan=plan, passes=narrow.passes)


def _starts(stamps: np.ndarray, weights: np.ndarray, after: float, folds: int) -> np.ndarray:
    """Where windows of about equal weight start, all later than `after`."""
    first = max(1 / (folds + 1), weights[stamps <= after].sum() / weights.sum())
    if first > 1 - LEAST_TESTED:
        return np.empty(0)
    starts = cuts(stamps, weights, np.linspace(first, 1, folds, endpoint=False))
    return starts[starts > after]
