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
SETTLED = 3e-4
MOST_ROUNDS = 25
# Misses below this share of the median one weigh alike, or a row that is hit exactly would weigh infinitely.
SMALL_MISS = 0.05


class ClassWeighted(Reweighing, Wrapper):
    """Gives `class_weight`, a dict or "balanced", to a classifier that has no such setting but takes row weights."""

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
    """Makes a least-squares model minimize the absolute error, or with `relative` the absolute percentage error.

    It is fitted again and again, each row weighted by one over its last miss.
    """

    def __init__(self, estimator: Any, relative: bool = False) -> None:
        self.estimator = estimator
        self.relative = relative

    def fit(self, X: Features, y: Any, sample_weight: Any = None, **arguments: Any) -> Self:
        y = column_or_1d(y, dtype=float, warn=True)
        stakes = checked_weights(sample_weight, len(y))
        if self.relative:
            sizes = np.abs(y)
            typical = np.average(sizes, weights=stakes) or 1.0
            stakes = stakes * typical / np.maximum(sizes, 1e-6 * typical)
        weights, least = stakes, np.inf
        for _ in range(MOST_ROUNDS):
            self.estimator_ = clone(self.estimator).fit(X, y, **fit_arguments(self.estimator, weights), **arguments)
            misses = np.abs(y - self.estimator_.predict(X))
            error = np.average(misses, weights=stakes)
            median = np.quantile(misses, 0.5, weights=stakes, method="inverted_cdf")
            if not median or error > least * (1 - SETTLED):
                break
            # With the median miss as the unit, the model's own penalty keeps about the strength that it had.
            weights, least = stakes * median / np.maximum(misses, SMALL_MISS * median), error
        return self
