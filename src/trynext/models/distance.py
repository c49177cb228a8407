"""Learns which directions in a table matter to the target."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from trynext.models.base import NeedsTarget
from trynext.models.expansions import Splines
from trynext.models.relevance import target_columns
from trynext.problem.target import detect_task
from trynext.solvers.metric_learning import MetricLearner

# Standardized values beyond this are squeezed, so that one wild value does not set a row apart from all others.
_SOFT_LIMIT = 4.0
# Mixing learns a matrix of columns × columns, so wider tables are only rescaled.
MOST_COLUMNS_TO_MIX = 300
# After mixing, this many principal components are kept.
MOST_DIRECTIONS = 48
# The map is learned on a sample of this size, which is about as many rows as all its batches hold.
LEARNING_ROWS = 16_000
_BLOCK_ROWS = 1_000


class LearnedDistance(TransformerMixin, NeedsTarget):
    """Metric learning: rescale standardized columns so that rows that are close have similar targets.

    Parameters
    ----------
    mix : bool, default False
        Also learn combinations of the columns.
    pieces : int, default 0
        How many parts of a column's range may each have their own scale. 0 gives one scale.
    effort : float, default 1
        Multiplies the number of steps that learn the distance.
    smooth : bool, default False
        Use the Matérn 5/2 kernel, which suits a smooth target, in place of exp(−distance).
    random_state : int, default 0
        The seed.

    Examples
    --------
    >>> import numpy as np
    >>> from trynext.models import LearnedDistance
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> int(LearnedDistance().fit_transform(X, np.sin(2 * X[:, 1])).std(axis=0).argmax())
    1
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
        learner = MetricLearner(columns, sources, targets[rows], weights[rows], self.mix, self.smooth)
        learner.descend(self.effort, rng)
        self.map_, self.penalty_ = learner.map.astype(float), learner.penalty
        if self.mix:
            # The leading principal components account for nearly all of any distance.
            directions = np.linalg.eigh(self.map_.T @ (columns.T @ columns) @ self.map_)[1]
            self.map_ = self.map_ @ directions[:, ::-1][:, :MOST_DIRECTIONS]
        return columns @ self.map_ if len(rows) == len(X) else self.mapped(X)

    def transform(self, X: Any) -> np.ndarray:
        """The mapped rows, scaled so that the root mean square distance between training rows is 1."""
        check_is_fitted(self)
        return self.mapped(validate_data(self, X, dtype=float, reset=False)) / self.typical_

    def mapped(self, X: np.ndarray) -> np.ndarray:
        blocks = gen_batches(len(X), _BLOCK_ROWS)
        return np.vstack([(self._columns(X[block]) - self.mean_) @ self.map_ for block in blocks])

    def _columns(self, X: np.ndarray) -> np.ndarray:
        squeezed = _SOFT_LIMIT * np.arcsinh((X - self.middle_) / _SOFT_LIMIT)
        return np.hstack([squeezed, self.splines_.added(X)]) if self.splines_ else squeezed
