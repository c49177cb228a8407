"""What can be scored without looking at the columns, and whether any model does better."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.dummy import DummyClassifier, DummyRegressor

from trynext.engine.predicting import scored
from trynext.engine.run import run
from trynext.engine.trial import Outcome, Trial
from trynext.problem.metrics.scoring import companions, metric_for
from trynext.problem.metrics.standard import FromConfusion, MeanLoss, Metric
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import LEVEL
from trynext.problem.stats.intervals import Measurement
from trynext.problem.stats.selection_bias import selection_bias

# The finalists were picked from many on some of the same rows, so a sign of signal must be surer than a step's gain.
_SURE = 0.98
# Chance removes less of the baseline's error than the first share, and than the second over the root of the rows.
_GLARING, _CHANCE = 0.5, 6
# A model that clearly ranks the rows must also remove this share of the baseline's error.
_AHEAD = 0.05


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
    scores, noise = np.array([each.score for each in again]), np.array([each.noise for each in again])
    return replace(outcome.measurement, scores=scores, noise=noise)


def has_signal(baseline: Outcome, outcomes: Sequence[Outcome], level: float = _SURE) -> bool:
    """Whether the best of these beats the baseline by more than the luck of being the best."""
    if not baseline.ok:
        return True
    problem, metric = baseline.problem, baseline.problem.metric
    gains = [outcome.over(baseline) for outcome in outcomes]
    # Guessing can beat a constant on precision, recall and their kin, so those are judged by ranking instead.
    if isinstance(metric, FromConfusion) and "accuracy" not in metric.name and "matthews" not in metric.name:
        gains = _in_ranking(baseline, outcomes) or gains
    counts = np.bincount(problem.target.values) if problem.task == "classification" else None
    rows = problem.rows if counts is None else 2 * (problem.rows - counts.max())
    # Few or uneven folds leave no gain that sure. One that is far beyond chance on this many rows need not be.
    beyond_chance = min(_GLARING, _CHANCE / np.sqrt(rows))
    glaring = np.inf if metric.best is None else beyond_chance * (metric.best - baseline.score)
    # A few far-out targets leave every score unsure, while the order of the predictions is still plain to see.
    ahead = max(outcome.score for outcome in outcomes) - baseline.score > _AHEAD * baseline.shortfall
    return _any_clear(gains, level, glaring) or (ahead and follows_the_target(baseline, outcomes, level))


def follows_the_target(baseline: Outcome, outcomes: Sequence[Outcome], level: float = _SURE) -> bool:
    """Whether the best of these puts new rows in order, beyond the luck of being the best."""
    return _any_clear(_in_ranking(baseline, outcomes), level)


def _in_ranking(baseline: Outcome, outcomes: Sequence[Outcome]) -> list[Measurement]:
    """Each one's gain in ROC AUC, or for a quantity in rank correlation, where its predictions allow that."""
    problem = baseline.problem
    metric = _RANK_CORRELATION if problem.task == "regression" else metric_for("roc_auc", problem.target)
    chance, ranked = rescored(baseline, metric), [rescored(outcome, metric) for outcome in outcomes]
    return [each - chance for each in ranked if each and chance]


def _any_clear(gains: Sequence[Measurement], level: float, glaring: float = np.inf) -> bool:
    gains = [gain for gain in gains if gain.value > 0]
    return any(
        gain.estimate(level=LEVEL if gain.value > glaring else level).low > owed
        for gain, owed in zip(gains, selection_bias(gains), strict=True)
    )


def _discord(truth: np.ndarray, prediction: Prediction) -> np.ndarray:
    true, predicted = (rankdata(each) / (len(each) + 1) - 0.5 for each in (truth, prediction.values))
    return -12 * true * predicted


_RANK_CORRELATION = MeanLoss("rank_correlation", "rank correlation", 1.0, _discord)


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
