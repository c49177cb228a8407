"""Transformers that keep every column and add some that let a simple model fit curves and slants."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.linear_model import RidgeCV
from sklearn.utils.validation import check_is_fitted, validate_data

from trynext.models.base import NeedsTarget
from trynext.models.relevance import relevance, target_columns


class Expansion(TransformerMixin, NeedsTarget, ABC):
    """The base of transformers that append the columns that `added` computes."""

    def fit(self, X: Any, y: Any) -> Self:
        self._learn(*validate_data(self, X, y, dtype=float))
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        return np.hstack([X, self.added(X)])

    @abstractmethod
    def _learn(self, X: np.ndarray, y: np.ndarray) -> None: ...

    @abstractmethod
    def added(self, X: np.ndarray) -> np.ndarray: ...


class Splines(Expansion):
    """Add linear splines: for each column, a ramp from 0 to 1 between each pair of neighboring quantiles.

    Parameters
    ----------
    pieces : int, default 6
        The number of ramps for one column.
    limit : int, default 150
        The most columns to add. Those most related to the target get their ramps first.
    columns : int, optional
        Use only this many of the first columns.

    Examples
    --------
    >>> from trynext.models import Splines
    >>> Splines(pieces=2).fit([[0], [1], [2], [3], [4]], [4.5, 1.5, 0.5, 1.5, 4.5]).transform([[3]])
    array([[3. , 1. , 0.5]])
    """

    def __init__(self, pieces: int = 6, limit: int = 150, columns: int | None = None) -> None:
        self.columns = columns
        self.pieces = pieces
        self.limit = limit

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        ramps: list[tuple[int, float, float]] = []
        shares = np.linspace(0, 1, self.pieces + 1)
        for column in np.argsort(-relevance(X[:, : self.columns], y), kind="stable"):
            # A column that is mostly one value, such as zero, has its knots placed among the other values.
            values, counts = np.unique(X[:, column], return_counts=True)
            spread = np.repeat(values, np.minimum(counts, max(1, len(X) // (2 * self.pieces))))
            knots = sorted(set(spread[np.round(shares * (len(spread) - 1)).astype(int)]))
            if len(knots) > 2 and len(ramps) + len(knots) - 1 <= self.limit:
                ramps += [(column, low, high) for low, high in pairwise(knots)]
        columns, self.lows_, self.highs_ = np.array(ramps).reshape(-1, 3).T
        self.columns_ = columns.astype(int)

    def added(self, X: np.ndarray) -> np.ndarray:
        return np.clip((X[:, self.columns_] - self.lows_) / (self.highs_ - self.lows_), 0, 1)


class LinearScore(Expansion):
    """Add a ridge regression's prediction as a column, so that a tree can split on a weighted sum of columns.

    Examples
    --------
    >>> from trynext.models import LinearScore
    >>> LinearScore().fit_transform([[0, 1], [1, 0], [2, 2]], [0.5, 1.5, 4.5]).shape
    (3, 3)
    """

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        self.spread_ = np.maximum(X.std(axis=0), 1e-12)
        self.line_ = RidgeCV(len(X) * np.logspace(-3, 1, 5)).fit(X / self.spread_, target_columns(y))

    def added(self, X: np.ndarray) -> np.ndarray:
        return self.line_.predict(X / self.spread_).reshape(len(X), -1)
