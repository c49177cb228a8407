"""Metric learning: the linear map of the columns that gives kernel ridge regression the least leave-one-out loss.

The map scales each column and may then mix them. A column's log scale is its own part plus a part that it shares with
the other columns made from the same source.
"""

from collections.abc import Iterator
from math import ceil

import numpy as np

from trynext.solvers import kernel_ridge
from trynext.solvers.kernel_ridge import SoftmaxCalibration

# A batch is the neighborhoods of this many rows. In a random sample, rows would lie farther apart than in the table.
_NEIGHBORHOODS = 10
# Neighbors are found under the map learned so far, which is applied to the table this many times.
_MAPS = 6
# The first map puts two typical rows where the kernel has fallen to 0.6.
_FIRST_ROUGH_DISTANCE, _FIRST_SMOOTH_DISTANCE = 0.5, 2.0
_FIRST_PENALTY = 0.05
# Adam's learning rates.
_OWN_SCALE_RATE, _SHARED_SCALE_RATE, _PENALTY_RATE, _MIXING_RATE = 0.08, 0.14, 0.2, 0.03
# L2 penalties that pull the columns' own scales toward their mean, and the mixing matrix toward the identity.
_SCALE_SHRINKAGE, _MIXING_SHRINKAGE = 1.0, 60.0


def schedule(rows: int, effort: float) -> tuple[int, int]:
    """The rows of a batch, and the number of steps. Both grow with the table, but a step costs its batch cubed."""
    batch, steps = min(max(rows // 10, 160), 400), min(max(rows // 80, 14), 48)
    return min(rows, batch), round(effort * steps)


class MetricLearner:
    """Gradient descent on the leave-one-out loss of batches: squared error, or log loss if `targets` are 0/1 columns.

    `X` is centered. Columns that were made from the same one have the same number in `sources`.
    """

    def __init__(
        self, X: np.ndarray, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, mix: bool, smooth: bool
    ) -> None:
        self._smooth = smooth
        self._X, self._sources, self._truth, self._weights = X.astype(np.float32), sources, targets, weights
        offset, width = np.average(targets, axis=0, weights=weights), X.shape[1]
        self._targets = (targets - offset).astype(np.float32)
        self._calibration = SoftmaxCalibration(offset) if targets.shape[1] > 1 else None
        distance = _FIRST_SMOOTH_DISTANCE if smooth else _FIRST_ROUGH_DISTANCE
        first = np.log(distance / (np.sqrt(2 * X.var(axis=0).sum()) or 1))
        self._own, self._shared = np.zeros(width), np.full(sources.max() + 1, first)
        self._log_penalty = np.log([_FIRST_PENALTY])
        self._mixing = np.eye(width, dtype=np.float32) if mix else None

    @property
    def penalty(self) -> float:
        return float(np.exp(self._log_penalty[0]))

    @property
    def map(self) -> np.ndarray:
        return np.diag(self._scale) if self._mixing is None else self._scale[:, None] * self._mixing

    @property
    def _scale(self) -> np.ndarray:
        return np.exp(self._own + self._shared[self._sources]).astype(np.float32)

    def descend(self, effort: float, rng: np.random.Generator) -> None:
        """Adam, with β₁ = 0.8 and β₂ = 0.95. The rates fall to zero over the second half of the steps."""
        rates = (_OWN_SCALE_RATE, _SHARED_SCALE_RATE, _PENALTY_RATE, _MIXING_RATE)
        size, steps = schedule(len(self._X), effort)
        values = [each for each in (self._own, self._shared, self._log_penalty, self._mixing) if each is not None]
        moments = [np.zeros((2, *each.shape), each.dtype) for each in values]
        for step, rows in enumerate(self._batches(size, steps, rng), 1):
            pace = min(1, 2 - 2 * step / (steps + 1)) / (1 - 0.8**step)
            for value, slope, (mean, square), rate in zip(values, self._gradients(rows), moments, rates, strict=False):
                mean += 0.2 * (slope - mean)
                square += 0.05 * (slope**2 - square)
                value -= rate * pace * mean / (np.sqrt(square / (1 - 0.95**step)) + 0.05)

    def _batches(self, size: int, steps: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        # Rare classes have the most to teach, so neighborhoods form around them more often.
        probabilities = (
            np.linalg.norm(self._targets, axis=1).astype(float) + 1e-9 if self._calibration else np.ones(len(self._X))
        )
        seeds = rng.choice(len(self._X), (steps, _NEIGHBORHOODS), p=probabilities / probabilities.sum())
        each = size // _NEIGHBORHOODS
        for step in range(steps):
            if step % ceil(steps / _MAPS) == 0:
                mapped = self._mapped(self._X * self._scale)
                half_squares = np.einsum("ij,ij->i", mapped, mapped) / 2
            near = np.unique(np.argpartition(half_squares - mapped[seeds[step]] @ mapped.T, each)[:, :each])
            others = np.setdiff1d(rng.choice(len(mapped), size, replace=False), near, assume_unique=True)
            yield np.append(near, others)[:size]

    def _mapped(self, scaled: np.ndarray) -> np.ndarray:
        return scaled if self._mixing is None else scaled @ self._mixing

    def _gradients(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The gradients of the loss by the own scales, the shared scales, the penalty and the mixing matrix."""
        scaled = self._X[rows] * self._scale
        mapped, penalties = self._mapped(scaled), self.penalty / self._weights[rows]
        distances = kernel_ridge.distances(mapped, mapped)
        kernel = kernel_ridge.kernel_at(distances.copy(), self._smooth)
        by_kernel = self._kernel_gradient(rows, kernel_ridge.inverse_factor(kernel.copy(), penalties))
        by_penalty = -np.diag(by_kernel) @ penalties / 2
        by_kernel *= kernel_ridge.kernel_decay(kernel, distances, self._smooth)
        by_mapped = by_kernel.sum(axis=1)[:, None] * mapped - by_kernel @ mapped
        by_scale = ((by_mapped if self._mixing is None else by_mapped @ self._mixing.T) * scaled).sum(axis=0)
        share = len(rows) / len(self._X)
        yield by_scale + _SCALE_SHRINKAGE * share * (self._own - self._own.mean())
        yield np.bincount(self._sources, by_scale)
        yield by_penalty
        if self._mixing is not None:
            yield scaled.T @ by_mapped + _MIXING_SHRINKAGE * share * (
                self._mixing - np.eye(len(self._mixing), dtype=np.float32)
            )

    def _kernel_gradient(self, rows: np.ndarray, factor: np.ndarray) -> np.ndarray:
        """−2 times the gradient of the leave-one-out loss by each entry of the kernel matrix."""
        inverse, targets, weights = factor.T @ factor, self._targets[rows], self._weights[rows]
        dual, diagonal = inverse @ targets, np.diag(inverse)[:, None]
        residuals = dual / diagonal
        if self._calibration:
            probabilities = self._calibration.improve(targets - residuals, self._truth[rows], weights, steps=1)
            by_residual = (self._truth[rows] - probabilities) * self._calibration.slope / 2
        else:
            by_residual = residuals / (np.average(residuals[:, 0] ** 2, weights=weights) + 1e-12)
        by_dual = (by_residual * weights[:, None] / diagonal).astype(np.float32)
        half = inverse @ by_dual @ dual.T
        return half + half.T - (inverse * (2 * (by_dual * residuals).sum(axis=1))) @ inverse
