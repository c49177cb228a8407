"""The model that a stream has learned so far, which takes frames like those it learned from."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from trynext.data.frames import Features, with_columns
from trynext.errors import InputError
from trynext.tasks.stream.encoding import Encoder
from trynext.tasks.stream.partial import PartialFitLearner
from trynext.tasks.stream.sgd import LinearModel


class _Streamed(BaseEstimator):
    encoder_: Encoder
    learned_: LinearModel | PartialFitLearner
    # Set only in a checkpoint: everything that is needed to go on learning.
    state_: Any = None

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(list(self.encoder_.kinds), dtype=object)

    def fit(self, X: Features, y: Any) -> None:
        raise InputError("This model was learned from a stream. To learn another, call trynext.stream.")

    def _guess(self, X: Features) -> np.ndarray:
        numbers, tokens, _ = self.encoder_.encode(with_columns(X, list(self.encoder_.kinds)))
        return self.learned_.guess(numbers, tokens)


class StreamRegressor(RegressorMixin, _Streamed):
    def predict(self, X: Features) -> np.ndarray:
        return self._guess(X)


class StreamClassifier(ClassifierMixin, _Streamed):
    """`classes_` are sorted, and `codes_` gives the place of each in the order that they first appeared."""

    classes_: np.ndarray
    codes_: np.ndarray

    def predict(self, X: Features) -> np.ndarray:
        return self.classes_[self._guess(X)[:, self.codes_].argmax(axis=1)]

    @available_if(lambda self: self.learned_.probabilistic)
    def predict_proba(self, X: Features) -> np.ndarray:
        return self._guess(X)[:, self.codes_]

    @available_if(lambda self: not self.learned_.probabilistic)
    def decision_function(self, X: Features) -> np.ndarray:
        shares = self._guess(X)[:, self.codes_]
        return shares[:, 1] - shares[:, 0] if shares.shape[1] == 2 else shares


def model_of(
    encoder: Encoder, learned: LinearModel | PartialFitLearner, classes: np.ndarray
) -> StreamClassifier | StreamRegressor:
    """`classes` are in the order of their codes, and empty for a quantity."""
    model = StreamClassifier() if len(classes) else StreamRegressor()
    model.encoder_, model.learned_ = encoder, learned
    if isinstance(model, StreamClassifier):
        model.codes_ = np.argsort(classes)
        model.classes_ = classes[model.codes_]
    return model
