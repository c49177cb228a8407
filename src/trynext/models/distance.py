"""Learns which directions in a table matter to the target."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from trynext.models import laplace
from trynext.models.relevance import target_columns

# The map is learned from this many rows, since its cost grows with the cube of them.
LEARNING_ROWS = 1_200
# Two typical rows end up this far apart, where exp(−distance) is smooth and nearly linear.
TYPICAL_DISTANCE = 1 / 6
_ROUNDS = 2
# Standardized values beyond this are squeezed, so that one wild value does not set a row apart from all others.
_SOFT_LIMIT = 4.0
# The square root is the method's own. Mixing columns has more freedom to overfit, so it takes a smaller step.
_POWER = {False: 0.5, True: 0.4}
_SAME_POINT = 1e-3


class LearnedDistance(TransformerMixin, BaseEstimator):
    """Stretch standardized columns by how much the target changes along them; with `mix`, also rotate them.

    Each round fits kernel ridge regression, averages the outer product of its gradients over the rows, and takes the
    map from that average. This is the recursive feature machine of Radhakrishnan, Beaglehole, Pandit and Belkin.
    """

    def __init__(self, mix: bool = False, random_state: int = 0) -> None:
        self.mix = mix
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=float)
        self.learn(X, target_columns(y), np.ones(len(X)))
        return self

    def learn(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit to centered targets. Returns the rows used, and for each what a fit to the others predicts."""
        rows = np.random.default_rng(self.random_state).permutation(np.flatnonzero(weights > 0))[:LEARNING_ROWS]
        self.mean_ = X.mean(axis=0)
        X, targets, weights = (
            self._squeezed(X[rows]).astype(np.float32),
            targets[rows].astype(np.float32),
            weights[rows],
        )
        self.map_ = _rescaled(X, np.eye(X.shape[1], dtype=np.float32))
        for done in range(_ROUNDS):
            mapped = X @ self.map_
            distances = laplace.distances(mapped, mapped)
            if done:
                dual = laplace.solve(np.exp(-distances), targets, self.penalty_ / weights)
            else:
                self.penalty_: float
                self.penalty_, dual, left_out = laplace.best_penalty(np.exp(-distances), targets, weights)
            self.map_ = _rescaled(X, self._next_map(mapped, distances, dual))
        return rows, left_out

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.mapped(validate_data(self, X, dtype=float, reset=False)) / TYPICAL_DISTANCE

    def mapped(self, X: np.ndarray) -> np.ndarray:
        return self._squeezed(X) @ self.map_

    def _squeezed(self, X: np.ndarray) -> np.ndarray:
        return _SOFT_LIMIT * np.arcsinh((X - self.mean_) / _SOFT_LIMIT)

    def _next_map(self, mapped: np.ndarray, distances: np.ndarray, dual: np.ndarray) -> np.ndarray:
        slopes = np.exp(-distances) / np.maximum(distances, _SAME_POINT)
        slopes *= distances > _SAME_POINT
        outer = np.zeros((len(self.map_),) * 2)
        for column in dual.T:
            gradients = (slopes @ (column[:, None] * mapped) - (slopes @ column)[:, None] * mapped) @ self.map_.T
            outer += gradients.T @ gradients
        if not outer.any():
            return self.map_
        sizes, directions = linalg.eigh(outer) if self.mix else (np.diag(outer), np.eye(len(outer)))
        return (directions * (np.maximum(sizes, 0) / sizes.max()) ** _POWER[self.mix]).astype(np.float32)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _rescaled(X: np.ndarray, linear_map: np.ndarray) -> np.ndarray:
    typical = np.sqrt(2 * (X @ linear_map).var(axis=0).sum())
    return linear_map * np.float32(TYPICAL_DISTANCE / (typical or 1))
