"""Cuts rows that have dates into windows of time, so that each fold is scored on rows later than those it learned."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from trynext.errors import InputError
from trynext.tables.dates import DATE_SHARE
from trynext.tasks.map_reduce.design import times
from trynext.tasks.map_reduce.partitions import Batch, Partitions, Plan
from trynext.tasks.timing import cuts

# Each batch stands for its times by this many of their quantiles.
QUANTILES = 500


def in_windows(partitions: Partitions, required: bool) -> Partitions:
    """The same rows with folds in time, by the first of the plan's `time_columns` that can give two or more.

    It takes a pass, which reads only those columns and the target from files.
    """
    plan, schema = partitions.plan, partitions.schema
    if not plan.time_columns:
        return partitions
    narrow = replace(partitions, schema=schema and pa.schema(map(schema.field, [*plan.time_columns, plan.target])))
    sketches = narrow.sum(_sketched)
    for name in plan.time_columns:
        values, weights = np.hstack([sketch[name] for sketch in sketches])
        known = np.isfinite(values)
        # A date that many rows lack, such as that of a cancellation, is an outcome and not the time of the row.
        if required or weights[known].sum() >= DATE_SHARE * weights.sum():
            starts = cuts(values[known], weights[known], np.arange(1, plan.folds + 1) / (plan.folds + 1))
            if len(starts) > 1:
                plan = replace(plan, time=name, starts=tuple(starts), folds=len(starts))
                break
    if required and plan.time is None:
        raise InputError(
            f'"{plan.time_columns[0]}" cannot be cut into three windows of time. It must hold dates, numbers or text '
            "such as 2024-01-31, with three or more common values. Choose another column with --time."
        )
    return replace(partitions, plan=plan, passes=narrow.passes)


def _sketched(batch: Batch, plan: Plan) -> list[dict[Any, np.ndarray]]:
    """For each column, a row of evenly spaced values in order, and a row of how many rows each stands for."""
    rows = len(batch.frame)
    kept = np.linspace(0, rows - 1, min(rows, QUANTILES)).round().astype(int)
    weights = np.full(len(kept), rows / max(len(kept), 1))
    return [{name: np.array([np.sort(times(batch.frame[name]))[kept], weights]) for name in plan.time_columns}]
