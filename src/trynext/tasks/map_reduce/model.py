"""The fitted linear models, which take frames like those that they were fitted on."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from trynext.data.frames import Features, with_columns
from trynext.errors import InputError
from trynext.solvers.logistic import margins, probabilities_of
from trynext.tasks.map_reduce.design import Design


class _Summed(BaseEstimator):
    """`coef_` and `intercept_` have scikit-learn's shapes, with a weight for each of the design's features."""

    design_: Design
    coef_: np.ndarray
    intercept_: Any

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.design_.columns, dtype=object)

    def fit(self, X: Features, y: Any) -> None:
        raise InputError("This model was fitted by map-reduce. To fit another, call trynext.map_reduce.")

    def _margins(self, X: Features) -> np.ndarray:
        frame = with_columns(X, self.design_.columns)
        return margins(self.design_.matrix(frame), np.column_stack([np.atleast_2d(self.coef_), self.intercept_]))


class SummedRegressor(RegressorMixin, _Summed):
    def predict(self, X: Features) -> np.ndarray:
        return self._margins(X)[0]


class SummedClassifier(ClassifierMixin, _Summed):
    classes_: np.ndarray

    def predict_proba(self, X: Features) -> np.ndarray:
        probabilities = probabilities_of(self._margins(X))[0]
        return (np.concatenate([1 - probabilities, probabilities]) if len(self.classes_) == 2 else probabilities).T

    def predict(self, X: Features) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def model_of(design: Design, theta: np.ndarray, classes: list[Any]) -> SummedClassifier | SummedRegressor:
    """`theta` has a row for each output, with the intercept last. `classes` is empty for regression."""
    model = SummedClassifier() if classes else SummedRegressor()
    model.design_ = design
    if isinstance(model, SummedClassifier):
        model.coef_, model.intercept_ = theta[:, :-1], theta[:, -1]
        model.classes_ = np.array(classes, dtype=object if isinstance(classes[0], str) else None)
    else:
        model.coef_, model.intercept_ = theta[0, :-1], float(theta[0, -1])
    return model
