"""Kernel ridge regression on a learned distance, with boosted trees that mend its errors."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from trynext.errors import NEEDS_LIGHTGBM, InputError
from trynext.models.boosting import boosting, has_lightgbm
from trynext.models.distance import MOST_COLUMNS_TO_MIX, LearnedDistance
from trynext.pipelines.routing import checked_weights
from trynext.solvers.kernel_ridge import LocalKernelRidge, SoftmaxCalibration

# Boosting grows a tree for each class in every round.
MANY_CLASSES = 8
_LINK_STEPS = 12


class _AdaptiveKernel(BaseEstimator):
    """The kernel follows smooth and slanted shapes, and trees the sudden steps that it blurs.

    A kernel fit gives each row's leave-one-out prediction at no cost, so the trees learn from honest errors.
    """

    def __init__(
        self, pieces: int = 8, trees: int = 80, effort: float = 1, smooth: bool = False, random_state: int = 0
    ) -> None:
        self.pieces = pieces
        self.trees = trees
        self.effort = effort
        self.smooth = smooth
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray, targets: np.ndarray, sample_weight: Any) -> None:
        if self.trees and not has_lightgbm():
            # scikit-learn's boosting cannot start from the kernel's scores.
            raise InputError(f"{NEEDS_LIGHTGBM} Or set trees=0 in {type(self).__name__}.")
        weights = checked_weights(sample_weight, len(X))
        X, y, targets, weights = (each[weights > 0] for each in (X, y, targets, weights))
        weights = weights / weights.mean()
        self.distance_ = LearnedDistance(
            X.shape[1] <= MOST_COLUMNS_TO_MIX, self.pieces, self.effort, self.smooth, self.random_state
        )
        mapped, offset = self.distance_.learn(X, y, targets, weights), np.average(targets, axis=0, weights=weights)
        self.cells_ = LocalKernelRidge(self.smooth, self.effort)
        left_out = self.cells_.fit(mapped, targets - offset, self.distance_.penalty_ / weights, self.random_state)
        self.link_, self.offset_ = SoftmaxCalibration(offset) if targets.shape[1] > 1 else None, offset
        if self.link_:
            self.link_.improve(left_out, targets, weights, _LINK_STEPS)
        self.trees_ = None
        if self.trees and targets.shape[1] <= MANY_CLASSES and np.ptp(targets, axis=0).all():
            # The scores are only where the trees start. As a column they would give the target away: among equal rows,
            # the one with the highest target has the lowest leave-one-out prediction.
            scores = self._from_kernel(left_out)
            self.trees_ = boosting(
                self.link_ is not None,
                n_estimators=self.trees,
                learning_rate=0.04,
                num_leaves=int(np.clip(len(X) // 300, 6, 48)),
                min_child_samples=10,
                reg_lambda=5,
                colsample_bytree=0.5,
                subsample=0.8,
                subsample_freq=1,
                n_jobs=1,
                random_state=self.random_state,
            ).fit(X, y, weights, init_score=scores.ravel("F"))

    def _from_kernel(self, outputs: np.ndarray) -> np.ndarray:
        """Scores as boosting has them: one column for a quantity or for two classes, else one for each class."""
        scores = self.link_(outputs) if self.link_ else outputs + self.offset_
        return np.diff(scores) if scores.shape[1] == 2 else scores

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        scores = self._from_kernel(self.cells_.predict(self.distance_.mapped(X)))
        if self.trees_ is not None:
            scores += self.trees_.predict(X, raw_score=True).reshape(scores.shape)
        return scores


class AdaptiveKernelRegressor(RegressorMixin, _AdaptiveKernel):
    """For standardized columns. It sets its own penalty. `LearnedDistance` explains its other settings."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        self.middle_, self.spread_ = float(np.mean(y)), float(np.std(y)) or 1.0
        y = (y - self.middle_) / self.spread_
        self._fit(X, y, y[:, None], sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)[:, 0] * self.spread_ + self.middle_


class AdaptiveKernelClassifier(ClassifierMixin, _AdaptiveKernel):
    """Fits a 0/1 column for each class, and turns the outputs into probabilities by a softmax fitted out of sample."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._fit(X, codes, np.eye(len(self.classes_))[codes], sample_weight)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        logits = self._scores(X)
        return softmax(np.hstack([np.zeros_like(logits), logits]) if len(self.classes_) == 2 else logits, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]
