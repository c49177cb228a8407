"""Evens out columns with long tails."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

_KNOTS = 200


class Ranks(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replace each value by its standardized rank. A column of two values stays as it is.

    Unlike `QuantileTransformer`, it gives equal values their middle rank, so that a common one is no outlier.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=float)
        self.knots_ = {}
        for index, column in enumerate(X.T):
            values, counts = np.unique(column, return_counts=True)
            if len(values) > 2:
                ranks = np.cumsum(counts) - counts / 2 - len(X) / 2
                kept = np.unique(np.linspace(0, len(values) - 1, _KNOTS).round().astype(int))
                self.knots_[index] = values[kept], ranks[kept] / np.sqrt(np.average(ranks**2, weights=counts))
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False, copy=True)
        for index, (values, ranks) in self.knots_.items():
            X[:, index] = np.interp(X[:, index], values, ranks)
        return X
