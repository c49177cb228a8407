"""Changes what a model minimizes by changing the weights of its rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from trynext.data.frames import Features
from trynext.pipelines.routing import checked_weights, fit_arguments
from trynext.pipelines.wrapper import Reweighing, Wrapper

# Reweighting ends when a round lowers the absolute error by less than this share.
MIN_IMPROVEMENT = 3e-4
MOST_ROUNDS = 25
# A row's weight is 1 / its absolute residual, so residuals are floored at this share of the median one.
RESIDUAL_FLOOR = 0.05


class ClassWeighted(Reweighing, Wrapper):
    """Give class weights to a classifier that has no such setting but takes row weights.

    Parameters
    ----------
    estimator : estimator
        The model to fit. A copy is fitted, and kept as `estimator_`.
    class_weight : dict or "balanced", default "balanced"
        A weight for each label. "balanced" gives every class the same total weight.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from trynext.models import ClassWeighted
    >>> ClassWeighted(DummyClassifier()).fit([[0]] * 4, [0, 0, 0, 1]).predict_proba([[0]])
    array([[0.5, 0.5]])
    """

    def __init__(self, estimator: Any, class_weight: Any = "balanced") -> None:
        self.estimator = estimator
        self.class_weight = class_weight

    def fit(self, X: Features, y: Any, sample_weight: Any = None, **arguments: Any) -> Self:
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        weights = checked_weights(sample_weight, len(y))
        if self.class_weight == "balanced":
            codes = np.unique(y, return_inverse=True)[1]
            totals = np.bincount(codes, weights)
            by_row = totals.mean() / np.where(totals > 0, totals, np.inf)[codes]
        else:
            by_row = compute_sample_weight(self.class_weight, y)
        self.estimator_ = clone(self.estimator).fit(
            X, y, **fit_arguments(self.estimator, weights * by_row), **arguments
        )
        return self


class LeastAbsolute(Reweighing, Wrapper):
    """Make a least-squares model minimize the absolute error, by iteratively reweighted least squares.

    Parameters
    ----------
    estimator : estimator
        The model to fit. A copy is fitted, and kept as `estimator_`.
    relative : bool, default False
        Minimize the absolute percentage error instead.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from trynext.models import LeastAbsolute
    >>> LeastAbsolute(DummyRegressor()).fit([[0]] * 5, [1, 2, 3, 4, 100]).predict([[0]]).round()
    array([3.])
    """

    def __init__(self, estimator: Any, relative: bool = False) -> None:
        self.estimator = estimator
        self.relative = relative

    def fit(self, X: Features, y: Any, sample_weight: Any = None, **arguments: Any) -> Self:
        y = column_or_1d(y, dtype=float, warn=True)
        given = checked_weights(sample_weight, len(y))
        if self.relative:
            sizes = np.abs(y)
            typical = np.average(sizes, weights=given) or 1.0
            given = given * typical / np.maximum(sizes, 1e-6 * typical)
        self.estimator_ = least_pinball(self.estimator, X, y, given, 0.5, arguments)
        return self


def least_pinball(
    estimator: Any, X: Features, y: np.ndarray, given: np.ndarray, quantile: float, arguments: dict[str, Any]
) -> Any:
    """A copy of a least-squares model, fitted for this quantile. `given` are the rows' own weights."""
    weights, least = given, np.inf
    # The further out the quantile, the shorter each round's step.
    slowness = 0.5 / min(quantile, 1 - quantile)
    for _ in range(round(MOST_ROUNDS * slowness**0.5)):
        fitted = clone(estimator).fit(X, y, **fit_arguments(estimator, weights), **arguments)
        residuals = y - fitted.predict(X)
        sizes, tilted = np.abs(residuals), given * 2 * np.where(residuals > 0, quantile, 1 - quantile)
        error = tilted @ sizes
        median = np.quantile(sizes, 0.5, weights=given, method="inverted_cdf")
        if not median or error > least * (1 - MIN_IMPROVEMENT / slowness):
            break
        # With the median residual as the unit, the model's own penalty keeps about the strength that it had.
        weights, least = tilted * median / np.maximum(sizes, RESIDUAL_FLOOR * median), error
    return fitted
