"""Where to cut a two-class model's scores, judged on rows that took no part in the choice."""

from dataclasses import replace

import numpy as np
from sklearn.base import clone

from trynext.analyses.errors.predictions import OutOfFold
from trynext.data.frames import take
from trynext.engine.trial import Outcome
from trynext.models.forecasting import forecasts
from trynext.models.thresholded import Thresholded
from trynext.pipelines.parts import Estimator, layers, with_wrapper
from trynext.problem.metrics.cost_sensitive import AtCut
from trynext.problem.metrics.standard import Metric, Scorer
from trynext.problem.metrics.thresholds import Ranked, best_threshold
from trynext.problem.prediction import Prediction
from trynext.problem.target import Target

# With a single split, its test rows take turns in this many parts.
PARTS = 5


def cut_scores(prediction: Prediction, positive: int) -> np.ndarray:
    """What a threshold applies to: the positive class's probability, or else its margin."""
    chances = prediction.probabilities
    return (prediction.ranking(positive) if chances is None else chances[:, positive]).astype(float)


def scale_of(prediction: Prediction) -> str:
    return "margin" if prediction.probabilities is None else "probability"


def ranked_of(tested: OutOfFold, scores: np.ndarray | None = None) -> Ranked:
    problem, rows = tested.problem, tested.rows
    scores = cut_scores(tested.prediction, int(problem.target.positive or 0)) if scores is None else scores
    X = take(problem.X, rows) if isinstance(problem.metric, Scorer) else None
    return Ranked(problem.target.at(rows), scores.astype(float), problem.weights_at(rows), X)


def can_cut(tested: OutOfFold) -> bool:
    return len(tested.problem.target.classes) == 2 and tested.beliefs is not None and bool(np.ptp(tested.truth))


def held_out_thresholds(tested: OutOfFold, goal: Metric) -> list[np.ndarray]:
    """For each fold, a threshold for each test row, chosen on the predictions for the fold's training rows.

    It is NaN where no training row has a prediction, as in the first of some folds in time.
    """
    problem, whole = tested.problem, ranked_of(tested)

    def chosen(rows: np.ndarray) -> float:
        ranked = whole.at(np.flatnonzero(np.isin(tested.rows, rows)))
        return best_threshold(goal, ranked) if 0 < ranked.hits.sum() < len(ranked.hits) else np.nan

    if len(problem.folds) > 1:
        return [np.full(len(fold.test), chosen(fold.train)) for fold in problem.folds]
    test, parts = problem.folds[0].test, problem.units(0) % PARTS
    return [np.array([chosen(test[parts != part]) for part in range(PARTS)])[parts]]


def decided(prediction: Prediction, thresholds: np.ndarray, positive: int) -> Prediction:
    """The same scores, decided at these thresholds. Where a threshold is NaN, the model's own decision stands."""
    moved = np.where(cut_scores(prediction, positive) >= thresholds, positive, 1 - positive)
    return replace(prediction, values=np.where(np.isnan(thresholds), prediction.values, moved))


def with_threshold(estimator: Estimator, target: Target, threshold: float) -> Estimator:
    """A copy that decides at this threshold, in place of any that it had."""
    settings = {"threshold": threshold, "positive": target.classes.tolist()[int(target.positive or 0)]}
    for prefix, layer in layers(estimator):
        if isinstance(layer, Thresholded):
            return clone(estimator).set_params(**{prefix + name: value for name, value in settings.items()})
    return with_wrapper(estimator, Thresholded, **settings)


def choice_of(estimator: Estimator, tested: OutOfFold) -> tuple[str, Estimator]:
    """The best threshold for the score, in words and as an estimator."""
    target, threshold = tested.problem.target, best_threshold(tested.problem.metric, ranked_of(tested))
    words = f'answer "{target.classes[target.positive]}" from a {scale_of(tested.prediction)} of {threshold}'
    return words, with_threshold(estimator, target, threshold)


def at_the_cut(outcome: Outcome) -> tuple[str, Estimator] | None:
    """A score for the top of a ranking assumes a cut, at which a model does not decide until it is told to."""
    tested = OutOfFold.of(outcome) if isinstance(outcome.problem.metric, AtCut) else None
    usable = tested is not None and can_cut(tested) and not forecasts(outcome.trial.estimator)
    return choice_of(outcome.trial.estimator, tested) if tested and usable else None
