"""Outliers by the interquartile rule: values far beyond the quartiles."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trynext.analyses.finding import Finding
from trynext.display.words import column_value, count, listing, percent
from trynext.models.trimming import FAR_OUT, MAX_SHARE, OUTSIDE, beyond, fences, numbers_of
from trynext.problem.dataset import Dataset
from trynext.problem.predicted_rows import PredictedRows

# Any long tail has far-out rows. They are a finding only if they hold this share of the squared error...
HEAVY_SHARE = 0.5
# ...or if this many lie beyond a gap that is `GAP` times as wide as the span of all the other values.
MIN_APART = 3
GAP = 2.0


@dataclass(frozen=True)
class Outliers:
    """`table` has a row for each column, or the target, that has values past the fences."""

    table: pd.DataFrame
    finding: Finding | None


def find_outliers(data: Dataset, predicted: PredictedRows | None, in_columns: bool = True) -> Outliers:
    """Without `in_columns`, only outliers in the target can be a finding."""
    numbers = numbers_of(data.X if data.frame is None else data.frame)
    numbers = numbers.loc[:, ~numbers.columns.isin(list(data.roles.values()))]
    names, values = list(numbers.columns), numbers.to_numpy(dtype=float, na_value=np.nan)
    matters = [in_columns] * len(names)
    if data.task == "regression":
        names, matters = [data.target.name, *names], [True, *matters]
        values = np.column_stack([data.target.values, values])
    low, high = fences(values, OUTSIDE)
    out, far = (values < low) | (values > high), beyond(values, FAR_OUT)
    table = pd.DataFrame({"column": names, "low": low, "high": high, "rows": out.sum(0), "far_out": far.sum(0)})
    if predicted is not None and predicted.errors.any():
        table["share"] = (
            (predicted.errors * predicted.weights) @ out[predicted.rows] / (predicted.errors @ predicted.weights)
        )
    table = table[table["rows"] > 0].sort_values(["far_out", "rows"], ascending=False, ignore_index=True)
    few = np.flatnonzero(far.any(axis=0) & (far.mean(axis=0) <= MAX_SHARE) & np.array(matters, dtype=bool))
    extreme = {at: rows for at in few if (rows := _extreme_rows(values[:, at], far[:, at], predicted)).any()}
    if not extreme:
        return Outliers(table, None)
    rows, first = np.any(list(extreme.values()), axis=0), next(iter(extreme))
    example = values[extreme[first], first]
    furthest = example[np.abs(example - high[first]).argmax()]
    summary = (
        f"{listing(str(names[at]) for at in extreme)}: far-out values in {count(int(rows.sum()), 'row')}, such as "
        f"{column_value(furthest)} where the fences of the interquartile rule are "
        f"{column_value(low[first])} and {column_value(high[first])}."
    )
    if share := _squared_share(rows, predicted):
        summary += f" These rows hold {percent(share)} of the squared error."
    columns = [names[at] for at in extreme if at or data.task != "regression"]
    return Outliers(table, Finding("outliers", f"In {summary}", columns, data.positions[rows].tolist()))


def _squared_share(rows: np.ndarray, predicted: PredictedRows | None) -> float:
    if predicted is None or predicted.data.task != "regression" or not predicted.errors.any():
        return 0.0
    return predicted.mean(predicted.errors**2 * rows[predicted.rows]) / predicted.mean(predicted.errors**2)


def _extreme_rows(values: np.ndarray, far: np.ndarray, predicted: PredictedRows | None) -> np.ndarray:
    """The far-out rows of one column that are worth a finding."""
    if _squared_share(far, predicted) >= HEAVY_SHARE:
        return far
    finite = np.isfinite(values)
    distances = np.where(finite, np.abs(values - np.median(values[finite])), 0)
    ordered = np.sort(distances)[-far.sum() - 1 :]
    gaps = np.flatnonzero(np.diff(ordered) > GAP * 2 * ordered[:-1])
    apart = distances > (ordered[gaps[0]] if len(gaps) else np.inf)
    return apart & (apart.sum() >= MIN_APART)
