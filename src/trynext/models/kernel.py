"""Kernel ridge regression on a learned distance, with boosted trees fitted to its residuals."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from trynext.docstrings import with_parameters_of
from trynext.errors import NEEDS_LIGHTGBM, InputError
from trynext.models.distance import MOST_COLUMNS_TO_MIX, LearnedDistance
from trynext.pipelines.boosting import boosting, has_lightgbm
from trynext.pipelines.routing import checked_weights
from trynext.solvers.kernel_ridge import LocalKernelRidge, SoftmaxCalibration

# With more classes than this the trees are left out, since boosting grows one for each class in every round.
MANY_CLASSES = 8


class _AdaptiveKernel(BaseEstimator):
    """The kernel fits smooth and slanted shapes, and the trees fit the sudden steps that it blurs.

    Kernel ridge gives leave-one-out predictions in closed form, so the trees learn from out-of-sample residuals.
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
        self.link_ = SoftmaxCalibration(offset).fit(left_out, targets, weights) if targets.shape[1] > 1 else None
        self.offset_ = offset
        self.trees_ = None
        if self.trees and targets.shape[1] <= MANY_CLASSES and np.ptp(targets, axis=0).all():
            # The scores are the trees' starting point, never a column. As a column they would leak the target: among
            # equal rows, the one with the highest target has the lowest leave-one-out prediction.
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


@with_parameters_of(LearnedDistance)
class AdaptiveKernelRegressor(RegressorMixin, _AdaptiveKernel):
    """Kernel ridge regression on a learned distance, with boosted trees fitted to its residuals.

    It needs standardized columns, and chooses its own penalty.

    Parameters
    ----------
    pieces : int, default 8
        How many parts of a column's range may each have their own scale. 0 gives one scale.
    trees : int, default 80
        The number of boosted trees, which need LightGBM. 0 leaves them out.

    Examples
    --------
    >>> import numpy as np
    >>> from trynext.models import AdaptiveKernelRegressor
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> AdaptiveKernelRegressor(trees=0).fit(X, X[:, 0] ** 2).predict([[1, 0]]).round()
    array([1.])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        self.middle_, self.spread_ = float(np.mean(y)), float(np.std(y)) or 1.0
        y = (y - self.middle_) / self.spread_
        self._fit(X, y, y[:, None], sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)[:, 0] * self.spread_ + self.middle_


@with_parameters_of(AdaptiveKernelRegressor)
class AdaptiveKernelClassifier(ClassifierMixin, _AdaptiveKernel):
    """`AdaptiveKernelRegressor` on a 0/1 column for each class, with probabilities calibrated on left-out rows.

    Examples
    --------
    >>> import numpy as np
    >>> from trynext.models import AdaptiveKernelClassifier
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> AdaptiveKernelClassifier(trees=0).fit(X, abs(X[:, 0]) > 1).predict([[-2, 0], [0, 0], [2, 0]]).tolist()
    [True, False, True]
    """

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
