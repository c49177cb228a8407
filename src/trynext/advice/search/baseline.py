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
from trynext.problem.metrics.objective import Pinball
from trynext.problem.metrics.scoring import companions, metric_for
from trynext.problem.metrics.standard import MeanLoss, Metric
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import LEVEL
from trynext.problem.stats.intervals import Measurement
from trynext.problem.stats.selection_bias import selection_bias

# The confidence level of the test for signal. It is above a step's, since the models were picked from many.
_SURE = 0.98
# By chance alone, a model can remove about min(0.5, 6 / sqrt(rows)) of the baseline's error.
_MOST_BY_CHANCE = 0.5
_CHANCE_SCALE = 6
# Signal that shows only in the ranking of the rows must also remove this share of the baseline's error.
_AHEAD = 0.05


def trivial_baseline(problem: Problem) -> Outcome:
    """Always the most common class, or the mean; for absolute error, the median; for a quantile, that quantile."""
    if problem.task == "classification":
        trial = Trial(DummyClassifier())
    elif isinstance(problem.metric.objective, Pinball):
        trial = Trial(DummyRegressor(strategy="quantile", quantile=problem.metric.objective.quantile))
    else:
        trial = Trial(DummyRegressor(strategy="median" if problem.metric.counts_absolute_error else "mean"))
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
    return replace(outcome.measurement, scores=scores, noise=noise, bounds=metric.bounds)


def has_signal(baseline: Outcome, outcomes: Sequence[Outcome], level: float = _SURE) -> bool:
    """Whether the best of these beats the baseline by more than its selection bias."""
    if not baseline.ok:
        return True
    problem, metric = baseline.problem, baseline.problem.metric
    gains = [outcome.over(baseline) for outcome in outcomes]
    # Guessing can beat a constant on precision, recall and their kin, so those are judged by ranking instead.
    if metric.rewards_guessing:
        gains = _in_ranking(baseline, outcomes) or gains
    counts = np.bincount(problem.target.values) if problem.task == "classification" else None
    rows = problem.rows if counts is None else 2 * (problem.rows - counts.max())
    # With few or uneven folds no gain reaches `level`, so one that is far beyond chance needs only the usual level.
    beyond_chance = min(_MOST_BY_CHANCE, _CHANCE_SCALE / np.sqrt(rows))
    obvious = np.inf if metric.best is None else beyond_chance * (metric.best - baseline.score)
    # A few extreme targets make every score noisy, but a test of the ranking still shows the signal.
    ahead = max(outcome.over(baseline).value for outcome in outcomes) > _AHEAD * baseline.shortfall
    return _any_clear(gains, level, obvious) or (ahead and follows_the_target(baseline, outcomes, level))


def follows_the_target(baseline: Outcome, outcomes: Sequence[Outcome], level: float = _SURE) -> bool:
    """Whether the best of these ranks new rows better than chance, allowing for selection bias."""
    return _any_clear(_in_ranking(baseline, outcomes), level)


def _in_ranking(baseline: Outcome, outcomes: Sequence[Outcome]) -> list[Measurement]:
    """Each one's gain in ROC AUC, or for a quantity in rank correlation, where its predictions allow that."""
    problem = baseline.problem
    metric = _RANK_CORRELATION if problem.task == "regression" else metric_for("roc_auc", problem.target)
    pairs = [(rescored(outcome, metric), rescored(baseline.on(outcome.fits), metric)) for outcome in outcomes]
    return [ranked - chance for ranked, chance in pairs if ranked and chance]


def _any_clear(gains: Sequence[Measurement], level: float, obvious: float = np.inf) -> bool:
    gains = [gain for gain in gains if gain.value > 0]
    return any(
        gain.estimate(level=LEVEL if gain.value > obvious else level).low > bias
        for gain, bias in zip(gains, selection_bias(gains), strict=True)
    )


def _rank_loss(truth: np.ndarray, prediction: Prediction) -> np.ndarray:
    """A loss for each row, whose mean is about minus Spearman's rank correlation."""
    true, predicted = (rankdata(each) / (len(each) + 1) - 0.5 for each in (truth, prediction.values))
    return -12 * true * predicted


_RANK_CORRELATION = MeanLoss("rank_correlation", "rank correlation", 1.0, _rank_loss)


def score_table(outcomes: dict[str, Outcome], start: Outcome) -> pd.DataFrame:
    """The usual scores, with a column for each outcome. Losses are shown as they are usually read: lower is better.

    One that ran on only some folds is put on the footing of `start`, by `on_all_folds`.
    """
    problem, rows = start.problem, []
    outcomes = {name: outcome for name, outcome in outcomes.items() if outcome.ok}
    for metric in {metric.name: metric for metric in (problem.metric, *companions(problem.target))}.values():
        found = [_score_beside(start, each, metric) for each in outcomes.values()]
        rows.append([metric.plain_label, *map(metric.shown, found)])
    return pd.DataFrame(rows, columns=["score", *outcomes])


def _score_beside(start: Outcome, outcome: Outcome, metric: Metric) -> float:
    def score(each: Outcome) -> float:
        found = each.measurement if metric.name == each.problem.metric.name else rescored(each, metric)
        return found.value if found else np.nan

    if len(outcome.fits) == len(start.fits):
        return score(outcome)
    return on_all_folds(score(outcome), score(start.on(outcome.fits)), score(start), metric.best)


def on_all_folds(score: float, part: float, whole: float, best: float | None) -> float:
    """A `score` from some folds, for all. The start model scores `part` on those folds, and `whole` on all.

    The model is taken to leave the same share of the start model's error on the other folds: a ratio estimator.
    Adding `whole - part` instead would give a precise model all of the start model's noise.
    """
    share = 1 if best is None or part == best else (best - score) / (best - part)
    return score + share * (whole - part)
