"""The base of estimators that change how another is fitted, and leave the predicting to it."""

from copy import deepcopy
from typing import Any

from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from trynext.data.frames import Features


class Delegating:
    """Marks an estimator that hands its final work to `estimator`, and so is the same kind of model."""

    estimator: Any


class AroundPipeline(Delegating):
    """Marks one whose `estimator` includes the transformers, so that a change of model is made inside it."""


class Reweighing(Delegating):
    """Marks one that changes the row weights, so its own `fit` takes them as `sample_weight` and passes them on."""


class Wrapper(Delegating, MetaEstimatorMixin, BaseEstimator):
    """A subclass takes `estimator`, and its `fit` sets `estimator_`."""

    estimator_: Any

    def predict(self, X: Features) -> Any:
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Features) -> Any:
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Features) -> Any:
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def score(self, X: Features, y: Any, sample_weight: Any = None) -> float:
        return (accuracy_score if is_classifier(self) else r2_score)(y, self.predict(X), sample_weight=sample_weight)

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        # A named model knows only once it is fitted whether it classifies.
        tags = deepcopy(get_tags(vars(self).get("estimator_", self.estimator)))
        tags.target_tags.multi_output = False
        return tags
