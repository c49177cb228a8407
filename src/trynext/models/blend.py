"""A weighted average of models."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from trynext.data.frames import Features
from trynext.docstrings import with_parameters_of
from trynext.models.labels import sorted_probabilities
from trynext.pipelines.routing import fit_arguments


class _Blend(MetaEstimatorMixin, BaseEstimator):
    """Unlike scikit-learn's voting estimators, it gets weights and groups into members that are pipelines."""

    def __init__(self, members: Sequence[tuple[float, Any]]) -> None:
        self.members = members

    def fit(self, X: Features, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        y = column_or_1d(y, warn=True)
        self.members_ = [
            clone(member).fit(X, y, **fit_arguments(member, sample_weight, groups)) for _, member in self.members
        ]
        return self

    def _average(self, output: Callable[[Any], np.ndarray]) -> np.ndarray:
        check_is_fitted(self)
        return np.average(list(map(output, self.members_)), axis=0, weights=[weight for weight, _ in self.members])

    @property
    def n_features_in_(self) -> int:
        return self.members_[0].n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.members_[0].feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = [get_tags(member).input_tags for _, member in self.members]
        tags.input_tags.sparse = all(each.sparse for each in inputs)
        tags.input_tags.allow_nan = all(each.allow_nan for each in inputs)
        return tags


class BlendRegressor(RegressorMixin, _Blend):
    """A weighted average of several models' predictions.

    Parameters
    ----------
    members : list of (float, estimator)
        Each model with its weight. The fitted copies are kept as `members_`.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.dummy import DummyRegressor
    >>> from trynext.models import BlendRegressor
    >>> BlendRegressor([(3, LinearRegression()), (1, DummyRegressor())]).fit([[0], [1]], [0, 8]).predict([[1]])
    array([7.])
    """

    def predict(self, X: Features) -> np.ndarray:
        return self._average(lambda member: member.predict(X))


@with_parameters_of(BlendRegressor)
class BlendClassifier(ClassifierMixin, _Blend):
    """A weighted average of several classifiers' probabilities.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.dummy import DummyClassifier
    >>> from trynext.models import BlendClassifier
    >>> blend = BlendClassifier([(3, GaussianNB()), (1, DummyClassifier())])
    >>> blend.fit([[0], [1]], ["no", "yes"]).predict_proba([[1]])
    array([[0.125, 0.875]])
    """

    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self.members_[0].classes_)

    def predict_proba(self, X: Features) -> np.ndarray:
        return self._average(lambda member: sorted_probabilities(member, X))

    def predict(self, X: Features) -> np.ndarray:
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]
