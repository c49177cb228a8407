"""Whether outliers harm an estimator, and what training without them gains."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from trynext.engine.run import run
from trynext.engine.trial import Outcome, Trial
from trynext.introspection.families import family_of
from trynext.models.forecasting import forecasts
from trynext.models.trimming import FAR_OUT, OUTSIDE, WithoutOutliers, outlying
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem

# Leaving out a larger share of the rows than this is more than trimming.
MAX_LEFT_OUT = 0.3


def minds_outliers(estimator: Estimator) -> bool:
    """Trees split on order alone, so an extreme value in a column does them no harm."""
    family = family_of(estimator)
    return family is None or family.needs_scaling or family.name == "bayes"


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
