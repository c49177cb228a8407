"""Polynomial features that stay in proportion on wide tables."""

from math import comb
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from trynext.models.base import TakesSparse
from trynext.models.relevance import relevance

# Products are made for this many rows at a time, or a large table would hold them three times over.
_ROWS_AT_ONCE = 10_000


class Powers(TransformerMixin, TakesSparse):
    """Keep every column, and add standardized powers and products of the columns.

    Parameters
    ----------
    degree : int, default 2
        The highest degree.
    limit : int, default 300
        The most columns to add. If there would be more, only the columns most related to the target take part.

    Examples
    --------
    >>> from trynext.models import Powers
    >>> Powers().fit_transform([[1, 2], [3, 5]]).shape
    (2, 5)
    """

    def __init__(self, degree: int = 2, limit: int = 300) -> None:
        self.degree = degree
        self.limit = limit

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, accept_sparse="csr", dtype=float)
        used = X.shape[1]
        while used > 1 and comb(used + self.degree, self.degree) - used - 1 > self.limit:
            used = min(used - 1, self.limit)
        order = np.arange(used) if y is None or used == X.shape[1] else np.argsort(-relevance(X, y), kind="stable")
        self.columns_ = np.sort(order[:used])
        self.products_ = PolynomialFeatures((2, max(2, self.degree)), include_bias=False).fit(X[:, self.columns_])
        self.scaler_ = StandardScaler(with_mean=not sparse.issparse(X))
        for rows in gen_batches(X.shape[0], _ROWS_AT_ONCE):
            self.scaler_.partial_fit(self._products(X[rows]))
        return self

    def _products(self, X: Any) -> Any:
        return self.products_.transform(X[:, self.columns_])

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=float, reset=False)
        if self.degree < 2:
            return X
        if sparse.issparse(X):
            return sparse.hstack([X, self.scaler_.transform(self._products(X))], format="csr")
        both = np.empty((len(X), X.shape[1] + self.products_.n_output_features_))
        for rows in gen_batches(len(X), _ROWS_AT_ONCE):
            both[rows] = np.hstack([X[rows], self.scaler_.transform(self._products(X[rows]))])
        return both
