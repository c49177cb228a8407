"""Metric learning: the linear map of the columns that gives kernel ridge regression the least leave-one-out loss.

The map scales each column and may then mix them. A column's log scale is its own part plus a part that it shares with
the other columns made from the same source.
"""

from collections.abc import Iterator
from math import ceil

import numpy as np

from trynext.solvers import kernel_ridge
from trynext.solvers.logistic import blocks, probabilities_of

# A batch is the neighborhoods of this many rows. In a random sample, rows would lie farther apart than in the table.
_NEIGHBORHOODS = 10
# Neighbors are found under the map learned so far, which is applied to the table this many times.
_MAPS = 6
# The first map puts two typical rows where the kernel has fallen to 0.6.
_FIRST_ROUGH_DISTANCE, _FIRST_SMOOTH_DISTANCE = 0.5, 2.0
_FIRST_PENALTY = 0.05
# Adam's learning rates.
_OWN_SCALE_RATE, _SHARED_SCALE_RATE, _PENALTY_RATE, _MIXING_RATE = 0.08, 0.14, 0.2, 0.03
_SLOPE_RATE, _SHIFT_RATE = 0.15, 0.2
# The first steps need only a rough direction, so the first batch has this share of the rows of the last.
_FIRST_BATCH = 0.4
# L2 penalties that pull the columns' own scales toward their mean, and the mixing matrix toward the identity.
_SCALE_SHRINKAGE, _MIXING_SHRINKAGE = 1.0, 60.0


def schedule(rows: int, effort: float) -> np.ndarray:
    """The rows of each step's batch. Batches and steps grow with the table, but a step costs its batch cubed."""
    largest, steps = min(max(rows // 10, 160), 400), round(effort * min(max(rows // 80, 14), 48))
    shares = np.minimum(1, _FIRST_BATCH + np.linspace(0, 1, steps, endpoint=False))
    return np.minimum(rows, largest * shares).astype(int)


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
        # For classes, logits = slope × leave-one-out predictions + shifts, and both are learned along with the map.
        self._classify = targets.shape[1] > 1
        self._log_slope = np.log([kernel_ridge.FIRST_SLOPE])
        self._shifts = np.log(np.maximum(offset, 1e-9)) - kernel_ridge.FIRST_SLOPE * offset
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
        learned = [(self._own, _OWN_SCALE_RATE), (self._shared, _SHARED_SCALE_RATE), (self._log_penalty, _PENALTY_RATE)]
        learned += [] if self._mixing is None else [(self._mixing, _MIXING_RATE)]
        learned += [(self._log_slope, _SLOPE_RATE), (self._shifts, _SHIFT_RATE)] if self._classify else []
        sizes = schedule(len(self._X), effort)
        moments = [np.zeros((2, *value.shape), value.dtype) for value, _ in learned]
        for step, rows in enumerate(self._batches(sizes, rng), 1):
            pace = min(1, 2 - 2 * step / (len(sizes) + 1)) / (1 - 0.8**step)
            for (value, rate), slope, (mean, square) in zip(learned, self._gradients(rows), moments, strict=True):
                mean += 0.2 * (slope - mean)
                square += 0.05 * (slope**2 - square)
                value -= rate * pace * mean / (np.sqrt(square / (1 - 0.95**step)) + 0.05)

    def _batches(self, sizes: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        # Rare classes have the most to teach, so neighborhoods form around them more often.
        probabilities = (
            np.linalg.norm(self._targets, axis=1).astype(float) + 1e-9 if self._classify else np.ones(len(self._X))
        )
        seeds = rng.choice(len(self._X), (len(sizes), _NEIGHBORHOODS), p=probabilities / probabilities.sum())
        for steps in blocks(len(sizes), ceil(len(sizes) / _MAPS) or 1):
            mapped = self._mapped(self._X * self._scale)
            # Half the squared distance from each seed to each row, less a constant for each seed.
            far = np.einsum("ij,ij->i", mapped, mapped) / 2 - mapped[seeds[steps].ravel()] @ mapped.T
            for size, from_seeds in zip(sizes[steps], far.reshape(-1, _NEIGHBORHOODS, len(mapped)), strict=True):
                each, drawn = size // _NEIGHBORHOODS, rng.choice(len(mapped), size, replace=False)
                is_near = np.zeros(len(mapped), dtype=bool)
                is_near[np.argpartition(from_seeds, each)[:, :each]] = True
                yield np.append(np.flatnonzero(is_near), drawn[~is_near[drawn]])[:size]

    def _mapped(self, scaled: np.ndarray) -> np.ndarray:
        return scaled if self._mixing is None else scaled @ self._mixing

    def _gradients(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The gradients of the loss by the own scales, the shared scales, the penalty, the mixing and the link."""
        scaled = self._X[rows] * self._scale
        mapped, penalties = self._mapped(scaled), self.penalty / self._weights[rows]
        distances = kernel_ridge.distances(mapped, mapped)
        kernel = kernel_ridge.kernel_at(distances.copy(), self._smooth)
        by_kernel, by_link = self._kernel_gradient(rows, kernel_ridge.inverse(kernel.copy(), penalties))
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
        yield from by_link

    def _kernel_gradient(self, rows: np.ndarray, inverse: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """−2 times the gradient of the loss by each entry of the kernel matrix, and its gradients by the link."""
        weights, dual, diagonal = self._weights[rows], inverse @ self._targets[rows], np.diag(inverse)[:, None]
        residuals, by_link = dual / diagonal, []
        if self._classify:
            slope, left_out = np.exp(self._log_slope), self._truth[rows] - residuals
            errors = probabilities_of((slope * left_out + self._shifts).T)[0].T - self._truth[rows]
            by_residual, by_link = (
                -errors * slope / 2,
                [slope * np.sum(weights @ (errors * left_out)), weights @ errors],
            )
        else:
            by_residual = residuals / (np.average(residuals[:, 0] ** 2, weights=weights) + 1e-12)
        by_dual = (by_residual * weights[:, None] / diagonal).astype(np.float32)
        solved, factors = inverse @ by_dual, 2 * (by_dual * residuals).sum(axis=1)
        # The gradient is solved · dualᵀ + dual · solvedᵀ − inverse · diag(factors) · inverse. Most factors are
        # positive, and their part of the last product has the form AᵀA, which takes half the time.
        is_positive = factors > 0
        root, others = inverse[is_positive] * np.sqrt(factors[is_positive, None]), inverse[~is_positive].T
        gradient = np.hstack([solved, dual, -factors[~is_positive] * others]) @ np.hstack([dual, solved, others]).T
        gradient -= root.T @ root
        return gradient, by_link
