"""Outliers by the interquartile rule, and the ways to train without them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trynext.analyses.errors.predictions import OutOfFold
from trynext.analyses.finding import Finding
from trynext.display.words import count, listing, number, percent
from trynext.engine.run import run
from trynext.engine.trial import Outcome, Trial
from trynext.introspection.families import family_of
from trynext.models.forecasting import forecasts
from trynext.models.trimming import FAR_OUT, MAX_SHARE, OUTSIDE, WithoutOutliers, beyond, fences, numbers_of, outlying
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem

# Any long tail has rows past the fences. They are a finding when they hold this share of the squared error, or when
# several lie apart from the rest, across a gap this many times as wide as all the other values span.
HEAVY_SHARE = 0.5
MIN_APART, GAP = 3, 2.0
# Leaving out more rows than this is no longer trimming.
MAX_LEFT_OUT = 0.3


@dataclass(frozen=True)
class Outliers:
    """`table` has a row for each column, or the target, that has values past the fences."""

    table: pd.DataFrame
    finding: Finding | None


def find_outliers(problem: Problem, estimator: Estimator, tested: OutOfFold | None) -> Outliers:
    numbers = numbers_of(problem.X)
    numbers = numbers.loc[:, ~numbers.columns.isin(list(problem.roles.values()))]
    names, values = list(numbers.columns), numbers.to_numpy(dtype=float, na_value=np.nan)
    family = family_of(estimator)
    # Trees go by order alone, so a wild value in a column does them no harm.
    matters = [family is None or family.needs_scaling or family.name == "bayes"] * len(names)
    if problem.task == "regression":
        names, matters = [problem.target.name, *names], [True, *matters]
        values = np.column_stack([problem.target.values, values])
    low, high = fences(values, OUTSIDE)
    out, far = (values < low) | (values > high), beyond(values, FAR_OUT)
    table = pd.DataFrame({"column": names, "low": low, "high": high, "rows": out.sum(0), "far_out": far.sum(0)})
    if tested is not None and tested.errors.any():
        table["share"] = (tested.errors * tested.weights) @ out[tested.rows] / (tested.errors @ tested.weights)
    table = table[table["rows"] > 0].sort_values(["far_out", "rows"], ascending=False, ignore_index=True)
    few = np.flatnonzero(far.any(axis=0) & (far.mean(axis=0) <= MAX_SHARE) & np.array(matters, dtype=bool))
    wild = {at: rows for at in few if (rows := _wild(values[:, at], far[:, at], tested)).any()}
    if not wild:
        return Outliers(table, None)
    rows, first = np.any(list(wild.values()), axis=0), next(iter(wild))
    example = values[wild[first], first]
    summary = (
        f"{listing(str(names[at]) for at in wild)}: far-out values in {count(int(rows.sum()), 'row')}, such as "
        f"{number(example[np.abs(example - high[first]).argmax()])} where the fences of the interquartile rule are "
        f"{number(low[first])} and {number(high[first])}."
    )
    if share := _squared_share(rows, tested):
        summary += f" These rows hold {percent(share)} of the squared error."
    columns = [names[at] for at in wild if at or problem.task != "regression"]
    return Outliers(table, Finding("outliers", f"In {summary}", columns, problem.positions[rows].tolist()))


def _squared_share(rows: np.ndarray, tested: OutOfFold | None) -> float:
    if tested is None or tested.problem.task != "regression" or not tested.errors.any():
        return 0.0
    return tested.mean(tested.errors**2 * rows[tested.rows]) / tested.mean(tested.errors**2)


def _wild(values: np.ndarray, far: np.ndarray, tested: OutOfFold | None) -> np.ndarray:
    """The far-out rows of one column that are worth a finding."""
    if _squared_share(far, tested) >= HEAVY_SHARE:
        return far
    finite = np.isfinite(values)
    distances = np.where(finite, np.abs(values - np.median(values[finite])), 0)
    ordered = np.sort(distances)[-far.sum() - 1 :]
    gaps = np.flatnonzero(np.diff(ordered) > GAP * 2 * ordered[:-1])
    apart = distances > (ordered[gaps[0]] if len(gaps) else np.inf)
    return apart & (apart.sum() >= MIN_APART)


def trimmings(
    problem: Problem, estimator: Estimator, reaches: Sequence[float] = (FAR_OUT, OUTSIDE)
) -> Iterator[tuple[str, int, Estimator]]:
    """Each distinct way to train without outliers: what it leaves out, about how many rows, and the estimator."""
    places = [(False, True, "the target")] * (problem.task == "regression") + [(True, False, "a column")]
    # A forecaster needs its history unbroken.
    for columns, target, place in [] if forecasts(estimator) else places:
        last = 0
        for reach in reaches:
            rows = int(outlying(problem.X, problem.target.values, reach, columns, target).sum())
            if last < rows <= MAX_LEFT_OUT * problem.rows:
                title = f"rows where {place} is over {reach:g} IQR out"
                yield title, rows, WithoutOutliers(estimator, reach, columns, target)
            last = rows


def trimmed_gains(outcome: Outcome) -> pd.DataFrame:
    """What each way of training without outliers does to the score. Test rows are never left out."""
    ways = {Trial(each): (title, rows) for title, rows, each in trimmings(outcome.problem, outcome.trial.estimator)}
    table = []
    for trial, trimmed in run(outcome.problem, list(ways), "Training without outliers").items():
        gain = trimmed.over(outcome).estimate() if trimmed.ok else None
        table.append((*ways[trial], *((gain.value, gain.low, gain.high) if gain else [np.nan] * 3), trimmed.error))
    return pd.DataFrame(table, columns=["left_out", "rows", "gain", "low", "high", "failure"])
