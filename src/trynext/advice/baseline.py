"""What can be scored without looking at the columns, and whether any model does better."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from trynext.engine.predicting import scored
from trynext.engine.run import run
from trynext.engine.trial import Outcome, Trial
from trynext.problem.estimate import LEVEL
from trynext.problem.intervals import Measurement, luck
from trynext.problem.metrics import FromConfusion, Metric
from trynext.problem.problem import Problem
from trynext.problem.scoring import companions, metric_for

# The finalists were picked from many on some of the same rows, so a sign of signal must be surer than a step's gain.
_SURE = 0.98
# Chance removes less of the baseline's error than the first share, and than the second over the root of the rows.
_GLARING, _CHANCE = 0.5, 6


def trivial_baseline(problem: Problem) -> Outcome:
    """Always the most common class, or the mean; for absolute error, the median."""
    if problem.task == "classification":
        trial = Trial(DummyClassifier())
    else:
        trial = Trial(DummyRegressor(strategy="median" if "absolute" in problem.metric.name else "mean"))
    return run(problem, [trial], "Scoring the baseline")[trial]


def rescored(outcome: Outcome, metric: Metric) -> Measurement | None:
    """The same predictions under another metric, if they allow it."""
    problem, tests = outcome.problem, {fold: fit.test for fold, fit in outcome.fits.items()}
    try:
        again = [
            scored(problem, test.rows, test.prediction, problem.units(fold), metric)
            for fold, test in tests.items()
            if test and test.prediction
        ]
    except ValueError:
        return None
    if len(again) < len(tests):
        return None
    return Measurement(
        np.array([each.score for each in again]), np.array([each.noise for each in again]), outcome.measurement.overlap
    )


def has_signal(baseline: Outcome, outcomes: Sequence[Outcome]) -> bool:
    """Whether the best of these beats the baseline by more than the luck of being the best."""
    if not baseline.ok:
        return True
    problem, metric = baseline.problem, baseline.problem.metric
    gains = [outcome.over(baseline) for outcome in outcomes]
    # Guessing can beat a constant on precision, recall and their kin, so those are judged by ranking instead.
    if isinstance(metric, FromConfusion) and "accuracy" not in metric.name and "matthews" not in metric.name:
        auc = metric_for("roc_auc", problem.target)
        chance, ranked = rescored(baseline, auc), [rescored(outcome, auc) for outcome in outcomes]
        gains = [each - chance for each in ranked if each and chance] or gains
    gains = [gain for gain in gains if gain.value > 0]
    counts = np.bincount(problem.target.values) if problem.task == "classification" else None
    rows = problem.rows if counts is None else 2 * (problem.rows - counts.max())
    # Few or uneven folds leave no gain that sure. One that is far beyond chance on this many rows need not be.
    beyond_chance = min(_GLARING, _CHANCE / np.sqrt(rows))
    glaring = np.inf if metric.best is None else beyond_chance * (metric.best - baseline.score)
    return any(
        gain.estimate(level=LEVEL if gain.value > glaring else _SURE).low > owed
        for gain, owed in zip(gains, luck(gains), strict=True)
    )


def score_table(outcomes: dict[str, Outcome]) -> pd.DataFrame:
    """The usual scores, with a column for each outcome. Losses are shown as they are usually read: lower is better."""
    problem, rows = next(iter(outcomes.values())).problem, []
    outcomes = {name: outcome for name, outcome in outcomes.items() if outcome.ok}
    for metric in {metric.name: metric for metric in (problem.metric, *companions(problem.target))}.values():
        found = [
            each.measurement if metric.name == problem.metric.name else rescored(each, metric)
            for each in outcomes.values()
        ]
        sign = -1 if metric.label.startswith("minus ") else 1
        rows.append(
            [metric.label.removeprefix("minus "), *(sign * each.value + 0.0 if each else np.nan for each in found)]
        )
    return pd.DataFrame(rows, columns=["score", *outcomes])
