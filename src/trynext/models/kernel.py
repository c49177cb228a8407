"""Kernel ridge regression on a learned distance. On small tables it often beats boosting, and errs on other rows."""

from typing import Any, Self

import numpy as np
from scipy.special import logit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils import gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from trynext.models import laplace
from trynext.models.distance import LearnedDistance
from trynext.models.penalty import penalty_setting
from trynext.models.routing import checked_weights

# Up to this many rows the fit is exact. Beyond, every row is still fitted, through a fixed number of centers.
EXACT_ROWS = 4_500
CENTERS = 1_500
_BLOCK_ROWS = 1_000
_SHARPNESS = np.geomspace(1, 60, 12)


class _AdaptiveKernel(BaseEstimator):
    def __init__(self, mix: bool = False, random_state: int = 0) -> None:
        self.mix = mix
        self.random_state = random_state

    def _fit(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns some of the rows, and for each what a fit to the others predicts."""
        weights = weights / weights.mean()
        self.offset_ = np.average(targets, axis=0, weights=weights)
        targets = (targets - self.offset_).astype(np.float32)
        self.distance_ = LearnedDistance(self.mix, self.random_state)
        rows, left_out = self.distance_.learn(X, targets, weights)
        used = weights > 0
        mapped, targets, weights = self.distance_.mapped(X[used]).astype(np.float32), targets[used], weights[used]
        if len(mapped) <= EXACT_ROWS:
            self.centers_ = mapped
            self.dual_ = laplace.solve(laplace.kernel(mapped, mapped), targets, self.distance_.penalty_ / weights)
        else:
            self.centers_ = mapped[np.random.default_rng(self.random_state).choice(len(mapped), CENTERS, replace=False)]
            self.dual_ = self._through_centers(mapped, targets, weights)
        return rows, left_out + self.offset_

    def _through_centers(self, mapped: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        gram = self.distance_.penalty_ * laplace.kernel(*[self.centers_.astype(float)] * 2)
        moments = np.zeros((len(gram), targets.shape[1]))
        for block in gen_batches(len(mapped), _BLOCK_ROWS):
            roots = np.sqrt(weights[block, None])
            kernel = laplace.kernel(mapped[block], self.centers_) * roots
            gram += kernel.T @ kernel
            moments += kernel.T @ (targets[block] * roots)
        # Centers can coincide, which would make the system singular.
        return laplace.solve(gram, moments, np.full(len(gram), 1e-5))

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        mapped = self.distance_.mapped(validate_data(self, X, dtype=float, reset=False))
        blocks, centers = gen_batches(len(mapped), _BLOCK_ROWS), self.centers_.astype(float)
        return np.vstack([laplace.kernel(mapped[block], centers) @ self.dual_ for block in blocks]) + self.offset_


class AdaptiveKernelRegressor(RegressorMixin, _AdaptiveKernel):
    """For standardized columns. It sets its own penalty; `mix` is that of `LearnedDistance`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        self.spread_ = float(np.std(y)) or 1.0
        self._fit(X, y[:, None] / self.spread_, checked_weights(sample_weight, len(X)))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(X)[:, 0] * self.spread_


class AdaptiveKernelClassifier(ClassifierMixin, _AdaptiveKernel):
    """Fits a 0/1 column for each class, and turns the outputs into probabilities by a softmax fitted out of sample."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights, binary = checked_weights(sample_weight, len(X)), len(self.classes_) == 2
        rows, outputs = self._fit(X, (codes[:, None] == np.arange(binary, len(self.classes_))).astype(float), weights)
        self.sharpness_, self.shift_ = (self._line if binary else _sharpness)(outputs, codes[rows], weights[rows])
        return self

    def _line(self, outputs: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
        if np.ptp(codes):
            line = LogisticRegression(**penalty_setting(0.01)).fit(
                outputs.astype(float), codes, weights / weights.mean()
            )
            if line.coef_[0, 0] > 1:
                return float(line.coef_[0, 0]), float(line.intercept_[0])
        # A left-out row pulls the fit away from its own label, so with no signal the slope comes out negative.
        share = np.clip(self.offset_[0], 1e-6, 1 - 1e-6)
        return 1.0, float(logit(share) - share)

    def predict_proba(self, X: Any) -> np.ndarray:
        logits = self._outputs(X) * self.sharpness_ + self.shift_
        return softmax(np.hstack([np.zeros_like(logits), logits]) if len(self.classes_) == 2 else logits, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]


def _sharpness(outputs: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    rows = np.arange(len(codes))
    fits = [weights @ np.log(softmax(each * outputs, axis=1)[rows, codes] + 1e-9) for each in _SHARPNESS]
    return float(_SHARPNESS[np.argmax(fits)]), 0.0
