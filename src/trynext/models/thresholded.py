"""A two-class model that decides at a threshold of your choice."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted

from trynext.data.frames import Features
from trynext.errors import InputError
from trynext.pipelines.wrapper import Wrapper


class Thresholded(Wrapper):
    """Predict the positive class where its probability is at least a threshold.

    Probabilities and margins are left as they are. Unlike scikit-learn's `FixedThresholdClassifier`, it passes row
    weights on without metadata routing.

    Parameters
    ----------
    estimator : estimator
        The model to fit. A copy is fitted, and kept as `estimator_`.
    threshold : float, default 0.5
        A probability, or for a model without probabilities a margin in favor of the positive class.
    positive : label, optional
        The positive class. By default, the second of the model's `classes_`.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from trynext.models import Thresholded
    >>> Thresholded(DummyClassifier(), threshold=0.2).fit([[0]] * 4, [0, 0, 0, 1]).predict([[0]]).tolist()
    [1]
    """

    def __init__(self, estimator: Any, threshold: float = 0.5, positive: Any = None) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.positive = positive

    def fit(self, X: Features, y: Any, **arguments: Any) -> Self:
        if type_of_target(y, input_name="y", raise_unknown=True) != "binary":
            check_classification_targets(y)
            raise InputError("Only binary classification is supported: a threshold decides between two classes.")
        # A threshold just above 1 is allowed, since it means that no row is positive.
        if hasattr(self.estimator, "predict_proba") and not 0 <= round(self.threshold, 6) <= 1:
            raise InputError(f"The threshold is {self.threshold:g}, which is no probability. Give 0 to 1.")
        self.estimator_ = clone(self.estimator).fit(X, y, **arguments)
        classes = list(self.estimator_.classes_)
        if self.positive is not None and self.positive not in classes:
            raise InputError(f'The positive class "{self.positive}" is not among the labels. Name one of them.')
        self.side_ = len(classes) - 1 if self.positive is None else classes.index(self.positive)
        return self

    def predict(self, X: Features) -> np.ndarray:
        check_is_fitted(self)
        if hasattr(self.estimator_, "predict_proba"):
            scores = self.estimator_.predict_proba(X)[:, self.side_]
        else:
            scores = np.ravel(self.estimator_.decision_function(X)) * (1 if self.side_ else -1)
        return np.asarray(self.classes_)[np.where(scores.astype(float) >= self.threshold, self.side_, self.side_ - 1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if tags.classifier_tags:
            tags.classifier_tags.multi_class = False
        return tags
