"""Learns which directions in a table matter to the target."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from trynext.models.expansions import Splines
from trynext.models.relevance import target_columns
from trynext.problem.target import detect_task
from trynext.solvers.metric_learning import MetricLearner

# Standardized values beyond this are squeezed, so that one wild value does not set a row apart from all others.
_SOFT_LIMIT = 4.0
# A turn has the square of the columns to learn, and keeps this many directions.
MOST_COLUMNS_TO_MIX, MOST_DIRECTIONS = 300, 48
# The search reaches no more rows than this anyway.
LEARNING_ROWS = 16_000
_BLOCK_ROWS = 1_000


class LearnedDistance(TransformerMixin, BaseEstimator):
    """Stretch standardized columns so that close rows have like targets; with `mix`, also turn them.

    With `pieces`, each column may stretch more in some parts of its range than in others. `effort` multiplies
    the steps of the search. `smooth` says which kernel of `kernel_ridge` the distance is for.
    """

    def __init__(
        self, mix: bool = False, pieces: int = 0, effort: float = 1, smooth: bool = False, random_state: int = 0
    ) -> None:
        self.mix = mix
        self.pieces = pieces
        self.effort = effort
        self.smooth = smooth
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=float)
        targets = target_columns(y)
        if detect_task(y) == "classification":
            targets = np.column_stack([targets > 0, (targets <= 0).all(axis=1)]).astype(float)
        self.typical_ = np.sqrt(2 * self.learn(X, y, targets, np.ones(len(X))).var(axis=0).sum()) or 1
        return self

    def learn(self, X: np.ndarray, y: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`targets` is `y` as one standardized column, or as a 0/1 column for each class. Returns the mapped rows."""
        rng = np.random.default_rng(self.random_state)
        rows = np.sort(rng.permutation(len(X))[:LEARNING_ROWS])
        self.splines_ = Splines(self.pieces).fit(X[rows], y[rows]) if self.pieces else None
        sources = np.append(np.arange(X.shape[1]), self.splines_.columns_ if self.splines_ else []).astype(int)
        self.middle_ = X.mean(axis=0)
        columns = self._columns(X[rows])
        self.mean_ = columns.mean(axis=0)
        columns -= self.mean_
        stretching = MetricLearner(columns, sources, targets[rows], weights[rows], self.mix, self.smooth)
        stretching.descend(self.effort, rng)
        self.map_, self.penalty_ = stretching.map.astype(float), stretching.penalty
        if self.mix:
            # The widest directions hold nearly all of any distance, and a tree can cut along them.
            directions = np.linalg.eigh(self.map_.T @ (columns.T @ columns) @ self.map_)[1]
            self.map_ = self.map_ @ directions[:, ::-1][:, :MOST_DIRECTIONS]
        return columns @ self.map_ if len(rows) == len(X) else self.mapped(X)

    def transform(self, X: Any) -> np.ndarray:
        """Two typical rows end up one apart."""
        check_is_fitted(self)
        return self.mapped(validate_data(self, X, dtype=float, reset=False)) / self.typical_

    def mapped(self, X: np.ndarray) -> np.ndarray:
        blocks = gen_batches(len(X), _BLOCK_ROWS)
        return np.vstack([(self._columns(X[block]) - self.mean_) @ self.map_ for block in blocks])

    def _columns(self, X: np.ndarray) -> np.ndarray:
        squeezed = _SOFT_LIMIT * np.arcsinh((X - self.middle_) / _SOFT_LIMIT)
        return np.hstack([squeezed, self.splines_.added(X)]) if self.splines_ else squeezed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
