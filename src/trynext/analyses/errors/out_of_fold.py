"""A trial's out-of-fold predictions as `PredictedRows`, and the thresholds that they choose for its estimator."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from trynext.analyses.errors.thresholds import can_cut, cross_fitted_thresholds, ranked_of, scale_of, threshold_on
from trynext.engine.trial import Outcome
from trynext.models.forecasting import forecasts
from trynext.models.thresholded import Thresholded
from trynext.pipelines.parts import Estimator, layers, with_wrapper
from trynext.problem.folds import FOLDS, Fold
from trynext.problem.metrics.cost_sensitive import AtCut
from trynext.problem.metrics.standard import Metric
from trynext.problem.metrics.thresholds import best_threshold
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.problem import UNITS, Problem
from trynext.problem.target import Target


@dataclass(frozen=True, eq=False)
class OutOfFold(PredictedRows):
    """One prediction for each row that some fold tests."""

    data: Problem

    @classmethod
    def of(cls, outcome: Outcome | None) -> "OutOfFold | None":
        """None if the trial failed or made no predictions. A row that several folds test counts once."""
        if outcome is None or not outcome.ok or outcome.prediction is None:
            return None
        problem = outcome.problem
        rows, first = np.unique(outcome.rows, return_index=True)
        if problem.weights is not None:
            rows, first = rows[problem.weights[rows] > 0], first[problem.weights[rows] > 0]
        if problem.groups is not None:
            units = problem.groups[rows]
        elif problem.time_index is not None:
            units = np.concatenate([fold * UNITS + problem.units(fold) for fold in outcome.fits])[first]
        else:
            units = rows
        return cls(problem, rows, outcome.prediction.at(first), np.unique(units, return_inverse=True)[1])

    @property
    def problem(self) -> Problem:
        return self.data

    @property
    def splits(self) -> list[Fold]:
        """The problem's own folds. If it has only one, that fold's test rows are split further."""
        if len(self.data.folds) > 1:
            return list(self.data.folds)
        test, parts = self.data.folds[0].test, self.data.units(0) % FOLDS
        return [Fold(test[parts != part], test[parts == part]) for part in range(FOLDS)]


def held_out_thresholds(predicted: OutOfFold, goal: Metric) -> list[np.ndarray]:
    """For each fold, a threshold for each of its test rows that was chosen without that row."""
    folds = predicted.problem.folds
    if len(folds) == 1:
        return [cross_fitted_thresholds(predicted, goal)[folds[0].test]]
    return [np.full(len(fold.test), threshold_on(predicted, fold.train, goal)) for fold in folds]


def with_threshold(estimator: Estimator, target: Target, threshold: float) -> Estimator:
    """A copy that decides at this threshold, in place of any that it had."""
    settings = {"threshold": threshold, "positive": target.classes.tolist()[int(target.positive or 0)]}
    for prefix, layer in layers(estimator):
        if isinstance(layer, Thresholded):
            return clone(estimator).set_params(**{prefix + name: value for name, value in settings.items()})
    return with_wrapper(estimator, Thresholded, **settings)


def choice_of(estimator: Estimator, predicted: PredictedRows) -> tuple[str, Estimator]:
    """The best threshold for the score, in words and as an estimator."""
    target, threshold = predicted.data.target, best_threshold(predicted.data.metric, ranked_of(predicted))
    words = f'answer "{target.classes[target.positive]}" from a {scale_of(predicted.prediction)} of {threshold}'
    return words, with_threshold(estimator, target, threshold)


def at_the_cut(outcome: Outcome) -> tuple[str, Estimator] | None:
    """For a score such as precision in the top 10%, the model with the threshold that flags just those rows."""
    predicted = OutOfFold.of(outcome) if isinstance(outcome.problem.metric, AtCut) else None
    usable = predicted is not None and can_cut(predicted) and not forecasts(outcome.trial.estimator)
    return choice_of(outcome.trial.estimator, predicted) if predicted and usable else None
