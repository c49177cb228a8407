"""Lets a classifier that needs the labels 0, 1, 2, … learn from any labels."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from trynext.data.frames import Features
from trynext.pipelines.routing import checked_weights, fit_arguments
from trynext.pipelines.wrapper import Delegating


class EncodedLabels(Delegating, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fit a classifier, such as XGBoost's, on the labels 0, 1, 2, …, and predict the original labels.

    Parameters
    ----------
    estimator : estimator
        The model to fit. A copy is fitted, and kept as `estimator_`.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from trynext.models import EncodedLabels
    >>> model = EncodedLabels(GaussianNB()).fit([[0], [1]], ["no", "yes"])
    >>> model.estimator_.classes_.tolist(), model.predict([[1]]).tolist()
    ([0, 1], ['yes'])
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Features, y: Any, sample_weight: Any = None, **arguments: Any) -> Self:
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if sample_weight is not None:
            arguments |= fit_arguments(self.estimator, checked_weights(sample_weight, len(y)))
        for name in [name for name in arguments if name.rpartition("__")[2] == "eval_set"]:
            arguments[name] = [(rows, np.searchsorted(self.classes_, labels)) for rows, labels in arguments[name]]
        self.estimator_ = clone(self.estimator).fit(X, codes, **arguments)
        return self

    def predict(self, X: Features) -> np.ndarray:
        check_is_fitted(self)
        return self.classes_[np.asarray(self.estimator_.predict(X), dtype=int).ravel()]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Features) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def sorted_probabilities(fitted: Any, X: Features) -> np.ndarray:
    """With a column for each class in sorted order. CatBoost keeps its classes in the order of its class weights."""
    return np.asarray(fitted.predict_proba(X))[:, np.argsort(fitted.classes_)]
