"""Running means and variances. The moments of two sets of rows add up, with `+`, to those of their union.

Adding uses the pairwise update of Chan, Golub and LeVeque. Each part is centered on its own means, which keeps the
digits that a large offset would cancel in a plain sum of squares.
"""

import operator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

# A block of this many numbers stays in the processor's cache while it is centered and multiplied.
_BLOCK_CELLS = 2**16
_MIN_BLOCK_ROWS = 512


@dataclass(frozen=True)
class ColumnMoments:
    """For each column: its number of values, their mean, and the sum of their squared deviations from that mean."""

    counts: np.ndarray
    means: np.ndarray
    squares: np.ndarray

    @classmethod
    def empty(cls, width: int) -> "ColumnMoments":
        return cls(np.zeros(width), np.zeros(width), np.zeros(width))

    @classmethod
    def of(cls, values: np.ndarray) -> "ColumnMoments":
        """The moments of a matrix's columns, leaving out NaN."""
        counts, sums, missing = np.full(values.shape[1], len(values)), values.sum(axis=0), None
        if np.isnan(sums).any():
            missing = np.isnan(values)
            counts, sums = counts - missing.sum(axis=0), np.nansum(values, axis=0)
        means = sums / np.maximum(counts, 1)
        centered = values - means if missing is None else np.where(missing, 0, values - means)
        return cls(counts, means, np.einsum("ij,ij->j", centered, centered))

    def __add__(self, other: "ColumnMoments") -> "ColumnMoments":
        counts = self.counts + other.counts
        share, difference = other.counts / np.maximum(counts, 1), other.means - self.means
        between = difference**2 * self.counts * share
        return ColumnMoments(counts, self.means + share * difference, self.squares + other.squares + between)

    @cached_property
    def spreads(self) -> np.ndarray:
        """The standard deviation of each column, or 0 for one with no values."""
        return np.sqrt(self.squares / np.maximum(self.counts, 1))


@dataclass(frozen=True)
class Moments:
    """The rows' total weight, and the means and scatter matrix, Σ w (x − mean)(x − mean)ᵀ, of the columns and target.

    The target comes last. A constant column has exactly zero scatter.
    """

    weight: float
    means: np.ndarray
    scatter: np.ndarray

    @classmethod
    def empty(cls, width: int) -> "Moments":
        """The moments of no rows. `width` counts the target too."""
        return cls(0.0, np.zeros(width), np.zeros((width, width)))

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
        return reduce(operator.add, parts, cls.empty(width))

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
        weight, difference = self.weight + other.weight, other.means - self.means
        share = other.weight / weight
        between = np.outer(difference * (self.weight * share), difference)
        return Moments(weight, self.means + share * difference, self.scatter + other.scatter + between)

    def squared_error(self, line: np.ndarray) -> float:
        """The weighted sum of a line's squared errors on these rows. `line` holds the weights, then the intercept."""
        slopes = np.append(line[:-1], -1)
        return float(slopes @ self.scatter @ slopes + self.weight * (slopes @ self.means + line[-1]) ** 2)

    @cached_property
    def spreads(self) -> np.ndarray:
        """The standard deviation of each column."""
        return np.sqrt(np.diag(self.scatter)[:-1] / self.weight)
