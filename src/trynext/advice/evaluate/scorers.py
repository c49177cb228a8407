"""Lets a scikit-learn scorer, which expects an estimator, score bare predictions."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from trynext.errors import InputError, described
from trynext.problem.metrics.standard import Metric, Rated, Scorer
from trynext.problem.prediction import Prediction

# The score's noise comes from leaving out each of this many blocks of rows in turn (the grouped jackknife).
_BLOCKS = 30


def on_predictions(metric: Metric, classes: np.ndarray) -> Metric:
    if isinstance(metric, Scorer):
        return ScorerOnPredictions(metric.name, metric.label, metric.best, metric, classes)
    return metric


@dataclass(frozen=True, eq=False)
class ScorerOnPredictions(Metric):
    """`scorer`, called on an estimator that only repeats the predictions. `classes` is empty for regression."""

    scorer: Scorer
    classes: np.ndarray

    def rate(self, truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None = None) -> float:
        weighted = {} if weights is None or (weights == 1).all() else {"sample_weight": weights}
        labels = self.classes[truth] if len(self.classes) else truth
        estimator = _RepeatingEstimator(prediction, self.classes)
        try:
            return float(self.scorer.call(estimator, np.arange(len(truth)), labels, **weighted))
        except Exception as error:  # The user's scorer may raise anything.
            raise InputError(
                f"The score cannot be worked out from these predictions: {described(error)} "
                "Use a scorer that reads only the targets and the predictions, as one from make_scorer does."
            ) from error

    def rate_and_influence(self, truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None = None) -> Rated:
        """Each block's influence is put on its first row, so that the sum of squares is the jackknife's variance."""
        score, influence = self.rate(truth, prediction, weights), np.zeros(len(truth))
        # Blocks of neighboring rows would differ in class if the rows are sorted, so rows are dealt at random.
        blocks = np.random.default_rng(0).permutation(len(truth)) % _BLOCKS
        for block, first in zip(*np.unique(blocks, return_index=True), strict=True):
            rest = np.flatnonzero(blocks != block)
            influence[first] = score - self.rate(
                truth[rest], prediction.at(rest), None if weights is None else weights[rest]
            )
        return score, np.nan_to_num(influence)


class _RepeatingEstimator(BaseEstimator):
    def __init__(self, prediction: Prediction, classes: np.ndarray) -> None:
        self.prediction, self.classes = prediction, classes
        self.classes_ = classes

    def predict(self, _: np.ndarray) -> np.ndarray:
        return self.classes[self.prediction.values] if len(self.classes) else self.prediction.values

    @available_if(lambda self: self.prediction.probabilities is not None)
    def predict_proba(self, _: np.ndarray) -> np.ndarray | None:
        return self.prediction.probabilities

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if len(self.classes) else "regressor"
        return tags
