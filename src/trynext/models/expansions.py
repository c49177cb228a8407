"""Transformers that keep every column and add some that let a simple model bend."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import RidgeCV
from sklearn.utils.validation import check_is_fitted, validate_data

from trynext.models.relevance import relevance, target_columns


class Expansion(TransformerMixin, BaseEstimator, ABC):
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class Splines(Expansion):
    """Add a ramp between each pair of neighboring quantiles of a column: a piecewise linear curve, flat at the ends.

    It adds at most `limit` ramps, for the strongest columns among the first `columns`.
    """

    def __init__(self, pieces: int = 6, limit: int = 150, columns: int | None = None) -> None:
        self.columns = columns
        self.pieces = pieces
        self.limit = limit

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        ramps: list[tuple[int, float, float]] = []
        for column in np.argsort(-relevance(X[:, : self.columns], y), kind="stable"):
            # A column that is mostly one value, such as zero, has its knots placed among the other values.
            values, counts = np.unique(X[:, column], return_counts=True)
            spread = np.repeat(values, np.minimum(counts, max(1, len(X) // (2 * self.pieces))))
            knots = np.unique(np.quantile(spread, np.linspace(0, 1, self.pieces + 1), method="nearest"))
            if len(knots) > 2 and len(ramps) + len(knots) - 1 <= self.limit:
                ramps += [(column, low, high) for low, high in pairwise(knots)]
        columns, self.lows_, self.highs_ = np.array(ramps).reshape(-1, 3).T
        self.columns_ = columns.astype(int)

    def added(self, X: np.ndarray) -> np.ndarray:
        return np.clip((X[:, self.columns_] - self.lows_) / (self.highs_ - self.lows_), 0, 1)


class LinearScore(Expansion):
    """Add the weighted sum of the columns that best predicts the target, so that a tree can split along a slant."""

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        self.spread_ = np.maximum(X.std(axis=0), 1e-12)
        self.line_ = RidgeCV(len(X) * np.logspace(-3, 1, 5)).fit(X / self.spread_, target_columns(y))

    def added(self, X: np.ndarray) -> np.ndarray:
        return self.line_.predict(X / self.spread_).reshape(len(X), -1)
