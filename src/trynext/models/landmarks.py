"""Lets a linear model or a tree act as a kernel model."""

import numpy as np
from sklearn.linear_model import RidgeCV

from trynext.models.distance import MOST_COLUMNS_TO_MIX, LearnedDistance
from trynext.models.expansions import Expansion
from trynext.models.relevance import target_columns
from trynext.solvers import kernel_ridge


class Landmarks(Expansion):
    """Add each row's kernel similarity to some training rows (Nyström features), under a `LearnedDistance`.

    It needs standardized columns.

    Parameters
    ----------
    limit : int, default 300
        The number of landmark rows, and so the most columns to add.
    random_state : int, default 0
        The seed.

    Examples
    --------
    >>> import numpy as np
    >>> from trynext.models import Landmarks
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> Landmarks(limit=5).fit_transform(X, X[:, 0] ** 2).shape
    (100, 7)
    """

    # Scaled by this, the added columns suit a linear model's default penalty.
    _GAIN = 4.0

    def __init__(self, limit: int = 300, random_state: int = 0) -> None:
        self.limit = limit
        self.random_state = random_state

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        mix = X.shape[1] <= MOST_COLUMNS_TO_MIX
        self.distance_ = LearnedDistance(mix, pieces=6, random_state=self.random_state).fit(X, y)
        rows = np.random.default_rng(self.random_state).permutation(len(X))[: self.limit]
        self.landmarks_ = self.distance_.transform(X[rows])
        # Whitening makes a linear model's penalty on these columns that of kernel ridge regression.
        sizes, directions = np.linalg.eigh(kernel_ridge.kernel(self.landmarks_, self.landmarks_).astype(float))
        kept = sizes > 1e-6 * sizes.max()
        self.whitening_ = self._GAIN * directions[:, kept] / np.sqrt(sizes[kept])

    def added(self, X: np.ndarray) -> np.ndarray:
        return kernel_ridge.kernel(self.distance_.transform(X), self.landmarks_) @ self.whitening_


class KernelScore(Expansion):
    """Add a kernel regression's prediction as a column, so that a tree can split on a smooth function of the columns.

    It is a ridge regression on the columns and their `Landmarks`, and needs standardized columns.

    Parameters
    ----------
    landmarks : int, default 200
        The number of landmark rows.
    random_state : int, default 0
        The seed.

    Examples
    --------
    >>> import numpy as np
    >>> from trynext.models import KernelScore
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> KernelScore().fit_transform(X, X[:, 0] ** 2).shape
    (100, 3)
    """

    def __init__(self, landmarks: int = 200, random_state: int = 0) -> None:
        self.landmarks = landmarks
        self.random_state = random_state

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        self.landmarks_ = Landmarks(self.landmarks, self.random_state).fit(X, y)
        self.line_ = RidgeCV(np.logspace(-1, 3, 5)).fit(self._widened(X), target_columns(y))

    def added(self, X: np.ndarray) -> np.ndarray:
        return self.line_.predict(self._widened(X)).reshape(len(X), -1)

    def _widened(self, X: np.ndarray) -> np.ndarray:
        return np.hstack([X, self.landmarks_.added(X)])
