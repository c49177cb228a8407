"""Finds the linear map of the columns under which kernel ridge regression best predicts rows that it leaves out."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from trynext.solvers import matern
from trynext.solvers.softmax_calibration import SoftmaxCalibration

# A step costs the cube of its batch. Both grow with the table: for each, the rows that earn one more, and its limits.
_BATCH = (10, 160, 400)
_STEPS = (80, 14, 48)
# A batch is the neighborhoods of this many rows. They lie as close as in the whole table, unlike a random sample.
_NEIGHBORHOODS = 10
# They are looked for in a map that is renewed this many times.
_MAPS = 6
# At first, two typical rows are this far apart: where the rough kernel, or the smooth one, has fallen to 0.6.
_FIRST_DISTANCES, _FIRST_PENALTY = (0.5, 2.0), 0.05
# Adam's rates for a column's own stretch, the one it shares with others of its source, the penalty, and the turn.
_RATES = (0.08, 0.14, 0.2, 0.03)
# How firmly the columns' own stretches are held together, and the turn is held to none.
_FIRMNESS = (1.0, 60.0)


def schedule(rows: int, effort: float) -> tuple[int, int]:
    """The rows of a batch, and the number of steps."""
    batch, steps = (min(max(rows // each, least), most) for each, least, most in (_BATCH, _STEPS))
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
        self._link = SoftmaxCalibration(offset) if targets.shape[1] > 1 else None
        first = np.log(_FIRST_DISTANCES[smooth] / (np.sqrt(2 * X.var(axis=0).sum()) or 1))
        self._own, self._shared = np.zeros(width), np.full(sources.max() + 1, first)
        self._log_penalty = np.log([_FIRST_PENALTY])
        self._turn = np.eye(width, dtype=np.float32) if mix else None

    @property
    def penalty(self) -> float:
        return float(np.exp(self._log_penalty[0]))

    @property
    def map(self) -> np.ndarray:
        return np.diag(self._stretch) if self._turn is None else self._stretch[:, None] * self._turn

    @property
    def _stretch(self) -> np.ndarray:
        return np.exp(self._own + self._shared[self._sources]).astype(np.float32)

    def descend(self, effort: float, rng: np.random.Generator) -> None:
        size, steps = schedule(len(self._X), effort)
        values = [each for each in (self._own, self._shared, self._log_penalty, self._turn) if each is not None]
        moments = [np.zeros((2, *each.shape), each.dtype) for each in values]
        for step, rows in enumerate(self._batches(size, steps, rng), 1):
            pace = min(1, 2 - 2 * step / (steps + 1)) / (1 - 0.8**step)
            for value, slope, (mean, square), rate in zip(values, self._slopes(rows), moments, _RATES, strict=False):
                mean += 0.2 * (slope - mean)
                square += 0.05 * (slope**2 - square)
                value -= rate * pace * mean / (np.sqrt(square / (1 - 0.95**step)) + 0.05)

    def _batches(self, size: int, steps: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        # Rare classes have the most to teach, so neighborhoods form around them more often.
        chances = np.linalg.norm(self._targets, axis=1).astype(float) + 1e-9 if self._link else np.ones(len(self._X))
        seeds = rng.choice(len(self._X), (steps, _NEIGHBORHOODS), p=chances / chances.sum())
        each = size // _NEIGHBORHOODS
        for step in range(steps):
            if step % ceil(steps / _MAPS) == 0:
                mapped = self._mapped(self._X * self._stretch)
                half_squares = np.einsum("ij,ij->i", mapped, mapped) / 2
            near = np.unique(np.argpartition(half_squares - mapped[seeds[step]] @ mapped.T, each)[:, :each])
            others = np.setdiff1d(rng.choice(len(mapped), size, replace=False), near, assume_unique=True)
            yield np.append(near, others)[:size]

    def _mapped(self, stretched: np.ndarray) -> np.ndarray:
        return stretched if self._turn is None else stretched @ self._turn

    def _slopes(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Of the loss, by each of the values that are learned."""
        stretched = self._X[rows] * self._stretch
        mapped, penalties = self._mapped(stretched), self.penalty / self._weights[rows]
        distances = matern.distances(mapped, mapped)
        kernel = matern.at(distances.copy(), self._smooth)
        pulls = self._pulls(rows, matern.inverse_factor(kernel.copy(), penalties))
        by_penalty = -np.diag(pulls) @ penalties / 2
        pulls *= matern.falls(kernel, distances, self._smooth)
        by_mapped = pulls.sum(axis=1)[:, None] * mapped - pulls @ mapped
        by_stretch = ((by_mapped if self._turn is None else by_mapped @ self._turn.T) * stretched).sum(axis=0)
        together, straight = (each * len(rows) / len(self._X) for each in _FIRMNESS)
        yield by_stretch + together * (self._own - self._own.mean())
        yield np.bincount(self._sources, by_stretch)
        yield by_penalty
        if self._turn is not None:
            yield stretched.T @ by_mapped + straight * (self._turn - np.eye(len(self._turn), dtype=np.float32))

    def _pulls(self, rows: np.ndarray, factor: np.ndarray) -> np.ndarray:
        """How fast the loss falls as each entry of the kernel matrix rises, twice over."""
        inverse, targets, weights = factor.T @ factor, self._targets[rows], self._weights[rows]
        dual, diagonal = inverse @ targets, np.diag(inverse)[:, None]
        misses = dual / diagonal
        if self._link:
            chances = self._link.improve(targets - misses, self._truth[rows], weights, steps=1)
            by_miss = (self._truth[rows] - chances) * self._link.slope / 2
        else:
            by_miss = misses / (np.average(misses[:, 0] ** 2, weights=weights) + 1e-12)
        by_dual = (by_miss * weights[:, None] / diagonal).astype(np.float32)
        half = inverse @ by_dual @ dual.T
        return half + half.T - (inverse * (2 * (by_dual * misses).sum(axis=1))) @ inverse
