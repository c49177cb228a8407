"""Ridge regression from the means and the Gram matrix of the rows."""

import operator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dpocon

# A block of this many numbers stays in the processor's cache while it is centered and multiplied.
_BLOCK_CELLS = 2**16
_MIN_BLOCK_ROWS = 512


@dataclass(frozen=True)
class Moments:
    """Of the columns and, last, the target: the rows' weight, the means, and the Gram matrix about the means.

    Centering each part on its own means keeps the digits that a large offset would cancel. A constant column has
    exactly zero scatter.
    """

    weight: float
    means: np.ndarray
    scatter: np.ndarray

    @classmethod
    def of(
        cls, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None, rows: np.ndarray | None = None
    ) -> "Moments":
        """The moments of all rows, or of those in `rows`, without a copy of `X`."""
        rows = np.arange(len(X)) if rows is None else rows
        rows = rows if weights is None else rows[weights[rows] > 0]
        width = X.shape[1] + 1
        size = max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // width)
        blocks = (rows[start : start + size] for start in range(0, len(rows), size))
        parts = (cls._of_block(X[block], y[block], None if weights is None else weights[block]) for block in blocks)
        return reduce(operator.add, parts, cls(0.0, np.zeros(width), np.zeros((width, width))))

    @classmethod
    def _of_block(cls, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> "Moments":
        block = np.concatenate([X, y[:, None]], axis=1, dtype=float)
        first = block[0].copy()
        block -= first
        weight = float(len(block) if weights is None else weights.sum())
        shift = (np.ones(len(block)) if weights is None else weights) @ block / weight
        block -= shift
        if weights is not None:
            block *= np.sqrt(weights)[:, None]
        return cls(weight, first + shift, block.T @ block)

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight, apart = self.weight + other.weight, other.means - self.means
        share = other.weight / weight
        between = np.outer(apart * (self.weight * share), apart)
        return Moments(weight, self.means + share * apart, self.scatter + other.scatter + between)

    def squared_error(self, line: np.ndarray) -> float:
        """The weighted sum of a line's squared errors on these rows. `line` holds the weights, then the intercept."""
        slopes = np.append(line[:-1], -1)
        return float(slopes @ self.scatter @ slopes + self.weight * (slopes @ self.means + line[-1]) ** 2)

    @cached_property
    def spreads(self) -> np.ndarray:
        """The standard deviation of each column."""
        return np.sqrt(np.diag(self.scatter)[:-1] / self.weight)


@dataclass(frozen=True)
class Ridge:
    """The solved normal equations for the `varying` columns. `condition` says how much they magnify rounding."""

    moments: Moments
    varying: np.ndarray
    scales: np.ndarray
    factor: tuple[np.ndarray, bool]
    solution: np.ndarray
    condition: float

    @classmethod
    def solve(cls, moments: Moments, alpha: float, scales: np.ndarray | None = None) -> "Ridge":
        """Minimize the weighted sum of squared errors plus `alpha` × the squared weights of the columns ÷ `scales`.

        Raises `LinAlgError` if there is no single solution.
        """
        varying = np.flatnonzero(moments.spreads)
        if not len(varying):
            raise np.linalg.LinAlgError("no column varies")
        scales = np.ones(len(varying)) if scales is None else scales[varying]
        system = moments.scatter.take(varying, 0).take(varying, 1) / np.outer(scales, scales)
        system.flat[:: len(system) + 1] += alpha
        factor = cho_factor(system, check_finite=False)
        solution = cho_solve(factor, moments.scatter[varying, -1] / scales, check_finite=False)
        reciprocal, _ = dpocon(factor[0], np.abs(system).sum(axis=0).max())
        return cls(moments, varying, scales, factor, solution, 1 / reciprocal if reciprocal > 0 else np.inf)

    @cached_property
    def _inverse(self) -> np.ndarray:
        return cho_solve(self.factor, np.eye(len(self.solution)), check_finite=False)

    def line(self, without: np.ndarray | None = None) -> tuple[np.ndarray, float]:
        """Each column's weight, in its own units, and the intercept. `without` masks columns to fit without."""
        solution = self.solution
        gone = np.zeros(0, dtype=int) if without is None else np.flatnonzero(without[self.varying])
        if len(gone):
            # Holding some weights at zero moves the others along those columns of the inverse.
            inverse = self._inverse[:, gone]
            block, held = inverse[gone], solution[gone]
            solution = solution - inverse @ (held / block[0] if len(gone) == 1 else np.linalg.solve(block, held))
            solution[gone] = 0
        weights = np.zeros(len(self.moments.means) - 1)
        weights[self.varying] = solution / self.scales
        return weights, float(self.moments.means[-1] - self.moments.means[:-1] @ weights)
