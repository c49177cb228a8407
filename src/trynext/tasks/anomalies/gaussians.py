"""Gaussian models of complete numeric rows, and the transforms that make columns suit them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from trynext.tasks.space import fences

POWERS = {1.0: "none", 0.5: "square root", 0.0: "log", 2.0: "square"}
# Skew is read from these quantiles, so that the anomalies themselves do not call for a transform that hides them.
SKEW_QUANTILES = (0.05, 0.5, 0.95)
MIN_SKEW = 0.15
# The robust fit uses this share of the rows, those nearest its center, so up to a quarter can be anomalies.
KEPT_SHARE = 0.75
MAX_STEPS = 20
# In variances of a standardized column. It keeps exactly dependent columns from making rounding errors strange.
RIDGE = 1e-3
# The ridge also grows with (columns / rows)², as a covariance from few rows is mostly noise.
WIDE_RIDGE = 5
# When one value holds this share of a column, the kept rows may hold no other, and all the rest would be flagged.
SPIKE_SHARE = 0.6
# Infinities and absurd values are held at this many deviations, where squares stay finite.
FARTHEST = 1e9


@dataclass
class Scaler:
    """A Box-Cox power for each column, then standardization. Below `floor` a transform goes on as a straight line."""

    power: np.ndarray
    shift: np.ndarray
    floor: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, numbers: np.ndarray, transform: bool, robust: bool = True) -> "Scaler":
        width = numbers.shape[1]
        scaler = cls(np.ones(width), np.zeros(width), np.ones(width), np.zeros(width), np.ones(width))
        for j, column in enumerate(numbers.T):
            known = column[np.isfinite(column)]
            if transform:
                scaler.power[j], scaler.shift[j], scaler.floor[j] = _best_power(known)
            known = scaler._powered(known, j)
            known = np.clip(known, *fences(known[:, None])) if robust else known
            scaler.mean[j], scaler.deviation[j] = known.mean(), known.std() or 1
        return scaler

    def apply(self, numbers: np.ndarray) -> np.ndarray:
        powered = numbers.copy()
        for j in np.flatnonzero(self.power != 1).tolist():
            powered[:, j] = self._powered(numbers[:, j], j)
        return np.clip((powered - self.mean) / self.deviation, -FARTHEST, FARTHEST)

    def _powered(self, column: np.ndarray, j: int) -> np.ndarray:
        power, floor = self.power[j], self.floor[j]
        if power == 1:
            return column
        shifted = column + self.shift[j]
        return special.boxcox(np.maximum(shifted, floor), power) + np.minimum(shifted - floor, 0) * floor ** (power - 1)


def _best_power(column: np.ndarray) -> tuple[float, float, float]:
    """The power that leaves the least skew, the shift that makes the column positive, and its floor."""
    quantiles = np.quantile(column, SKEW_QUANTILES)
    low, _, high = quantiles
    if low == high:
        return 1, 0, 1
    shift = 0 if low > 0 else (high - low) / 10 - low

    def skew(power: float) -> float:
        first, middle, last = special.boxcox(quantiles + shift, power)
        return abs(first + last - 2 * middle) / (last - first)

    lowest = column[column + shift > 0].min() + shift
    return (1 if skew(1) < MIN_SKEW else min(POWERS, key=skew)), shift, max(lowest, (low + shift) / 100)


@dataclass
class Gaussian:
    """A multivariate Gaussian of standardized points."""

    mean: np.ndarray
    precision: np.ndarray

    @classmethod
    def robust(cls, points: np.ndarray) -> "Gaussian":
        """Refit on the rows nearest the last fit until they settle: the steps of minimum covariance determinant."""
        rows, width = points.shape
        spiked = [np.unique(column, return_counts=True)[1].max() > SPIKE_SHARE * rows for column in points.T]
        ridge = np.diag(RIDGE + WIDE_RIDGE * (width / rows) ** 2 + np.array(spiked))
        # Starting from the median keeps one absurd row from swamping the first covariance.
        model, kept = cls(np.median(points, axis=0), np.eye(width)), np.zeros(rows, dtype=bool)
        for _ in range(MAX_STEPS):
            squares = model.squares(points)
            previous, kept = kept, squares <= np.quantile(squares, KEPT_SHARE, method="higher")
            if (kept == previous).all():
                break
            mean = points[kept].mean(axis=0)
            centered = points[kept] - mean
            model = cls(mean, np.linalg.inv(centered.T @ centered / kept.sum() + ridge))
        # The nearest rows are less spread than all of them. Rescale so that the median row is a Gaussian's.
        median = np.median(model.squares(points))
        return cls(model.mean, model.precision * special.chdtri(width, 0.5) / median) if median else model

    def squares(self, points: np.ndarray) -> np.ndarray:
        """Squared Mahalanobis distances."""
        centered = points - self.mean
        return np.maximum(np.einsum("ij,ij->i", centered @ self.precision, centered), 0)

    def surprises(self, points: np.ndarray) -> np.ndarray:
        """Each value's distance, in deviations, from what the rest of its row predicts."""
        return (points - self.mean) @ self.precision / np.sqrt(np.diag(self.precision))

    def completed(self, points: np.ndarray) -> np.ndarray:
        """Each gap takes the value that the rest of its row predicts, so a gap is never what makes a row strange."""
        gaps = np.isnan(points)
        gappy = np.flatnonzero(gaps.any(axis=1))
        if not len(gappy):
            return points
        centered = np.where(gaps, 0, points - self.mean)
        patterns, which, counts = np.unique(gaps[gappy], axis=0, return_inverse=True, return_counts=True)
        for absent, rows in zip(patterns, np.split(gappy[which.ravel().argsort()], counts.cumsum()[:-1]), strict=True):
            pull = self.precision[absent] @ centered[rows].T
            centered[np.ix_(rows, absent)] = -np.linalg.solve(self.precision[np.ix_(absent, absent)], pull).T
        return np.where(gaps, centered + self.mean, points)


@dataclass
class Normals:
    """Columns on one scale, and the multivariate Gaussian that they follow there."""

    scaler: Scaler
    gaussian: Gaussian

    @classmethod
    def of(cls, scaler: Scaler, numbers: np.ndarray) -> "Normals":
        points = scaler.apply(numbers)
        if not points.shape[1]:
            return cls(scaler, Gaussian(np.zeros(0), np.eye(0)))
        complete = ~np.isnan(points).any(axis=1)
        if not complete.all():
            # Gaps filled with the mean would weaken every correlation, so a first fit predicts them.
            enough = complete.sum() > 10 * points.shape[1]
            points = Gaussian.robust(points[complete] if enough else np.nan_to_num(points)).completed(points)
        return cls(scaler, Gaussian.robust(points))

    def place(self, numbers: np.ndarray) -> np.ndarray:
        return self.gaussian.completed(self.scaler.apply(numbers))
