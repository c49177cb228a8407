"""Gaussian models of complete numeric rows, and the transforms that make columns suit them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from trynext.tasks.quantiles import SortedColumns
from trynext.tasks.space import moments

POWERS = {1.0: "none", 0.5: "square root", 0.0: "log", 2.0: "square"}
# Skew is measured on quantiles (Kelly's measure). By moments, the anomalies themselves would look like skew, and the
# transform would hide them.
SKEW_QUANTILES = (0.05, 0.5, 0.95)
MIN_SKEW = 0.15
# The robust fit uses this share of the rows, those nearest its center, so up to a quarter can be anomalies.
KEPT_SHARE = 0.75
MAX_STEPS = 20
# Added to the covariance's diagonal, so that rounding errors in exactly dependent columns do not score as anomalies.
RIDGE = 1e-3
# The ridge also grows with (columns / rows)², as a covariance from few rows is mostly noise.
WIDE_RIDGE = 5
# If one value fills this share of a column, the robust fit may keep no other value, and would then flag all the others.
# Such a column gets 1 added to its variance.
SPIKE_SHARE = 0.6
# Standardized values are clipped here, so that their squares stay finite.
FARTHEST = 1e9


@dataclass
class BoxCoxScaler:
    """A Box-Cox power for each column, then standardization. Below `floor` a transform goes on as a straight line."""

    power: np.ndarray
    shift: np.ndarray
    floor: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, numbers: SortedColumns, transform: bool, robust: bool = True) -> "BoxCoxScaler":
        width = len(numbers.counts)
        scaler = cls(np.ones(width), np.zeros(width), np.ones(width), np.zeros(width), np.ones(width))
        if transform:
            scaler.power, scaler.shift, scaler.floor = _best_powers(numbers)
        # Every power keeps the order of the values.
        powered = scaler._powered(numbers.values.T)
        if robust:
            powered.clip(*SortedColumns(powered.T, numbers.counts).fences(), out=powered)
        scaler.mean, deviation = moments(powered)
        scaler.deviation = np.where(deviation > 0, deviation, 1)
        return scaler

    def apply(self, numbers: np.ndarray) -> np.ndarray:
        points = self._powered(numbers)
        points -= self.mean
        points /= self.deviation
        return points.clip(-FARTHEST, FARTHEST, out=points)

    def _powered(self, numbers: np.ndarray) -> np.ndarray:
        powered = numbers.copy(order="K")
        for j in np.flatnonzero(self.power != 1):
            power, floor, shifted = self.power[j], self.floor[j], numbers[:, j] + self.shift[j]
            line = np.minimum(shifted - floor, 0) * floor ** (power - 1)
            powered[:, j] = special.boxcox(np.maximum(shifted, floor), power) + line
        return powered


def _best_powers(numbers: SortedColumns) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column, the power that leaves the least skew, the shift that makes it positive, and its floor."""
    low, _, high = quantiles = np.array([numbers.quantile(share) for share in SKEW_QUANTILES])
    shift, powers = np.where(low > 0, 0, (high - low) / 10 - low), np.array(list(POWERS))
    with np.errstate(all="ignore"):
        first, middle, last = special.boxcox((quantiles + shift)[:, None], powers[:, None])
        skews = np.abs(first + last - 2 * middle) / (last - first)
    power = np.where(skews[0] >= MIN_SKEW, powers[np.nan_to_num(skews, nan=np.inf).argmin(axis=0)], 1)
    lowest = numbers.values[np.arange(len(shift)), (numbers.values > -shift[:, None]).argmax(axis=1)] + shift
    return power, shift, np.maximum(lowest, (low + shift) / 100)


@dataclass
class Gaussian:
    """A multivariate Gaussian of standardized points."""

    mean: np.ndarray
    precision: np.ndarray

    @classmethod
    def robust(cls, points: np.ndarray) -> "Gaussian":
        """Minimum covariance determinant, by C-steps: refit on the rows nearest the last fit until they settle."""
        rows, width = points.shape
        center = np.median(points, axis=0)
        spiked = (points == center).mean(axis=0) > SPIKE_SHARE
        ridge = np.diag(RIDGE + WIDE_RIDGE * (width / rows) ** 2 + spiked)
        # Starting from the median keeps one absurd row from swamping the first covariance.
        squares, kept = ((points - center) ** 2).sum(axis=1), np.zeros(rows, dtype=bool)
        for _ in range(MAX_STEPS):
            previous, kept = kept, squares <= np.quantile(squares, KEPT_SHARE, method="higher")
            if (kept == previous).all():
                break
            centered = points[kept]
            centered -= (mean := centered.mean(axis=0))
            model = cls(mean, np.linalg.inv(centered.T @ centered / kept.sum() + ridge))
            squares = model.squares(points)
        # The kept rows understate the spread. Rescale so that the median squared distance is the chi-squared median.
        median = np.median(squares)
        return cls(model.mean, model.precision * special.chdtri(width, 0.5) / median) if median else model

    def squares(self, points: np.ndarray) -> np.ndarray:
        """Squared Mahalanobis distances."""
        centered = points - self.mean
        return np.maximum(np.einsum("ij,ij->i", centered @ self.precision, centered), 0)

    def surprises(self, points: np.ndarray) -> np.ndarray:
        """Each value's distance, in deviations, from what the rest of its row predicts."""
        return (points - self.mean) @ self.precision / np.sqrt(np.diag(self.precision))

    def completed(self, points: np.ndarray) -> np.ndarray:
        """Fill each missing value with its mean given the rest of the row, so that it never makes a row strange."""
        missing = np.isnan(points)
        incomplete = np.flatnonzero(missing.any(axis=1))
        if not len(incomplete):
            return points
        centered = np.where(missing, 0, points - self.mean)
        patterns, which, counts = np.unique(missing[incomplete], axis=0, return_inverse=True, return_counts=True)
        for absent, rows in zip(
            patterns, np.split(incomplete[which.ravel().argsort()], counts.cumsum()[:-1]), strict=True
        ):
            known_part = self.precision[absent] @ centered[rows].T
            centered[np.ix_(rows, absent)] = -np.linalg.solve(self.precision[np.ix_(absent, absent)], known_part).T
        return np.where(missing, centered + self.mean, points)


@dataclass
class ScaledGaussian:
    """Columns on one scale, and the multivariate Gaussian that they follow there."""

    scaler: BoxCoxScaler
    gaussian: Gaussian

    @classmethod
    def of(cls, scaler: BoxCoxScaler, numbers: np.ndarray) -> "ScaledGaussian":
        points = np.ascontiguousarray(scaler.apply(numbers))
        if not points.shape[1]:
            return cls(scaler, Gaussian(np.zeros(0), np.eye(0)))
        complete = ~np.isnan(points).any(axis=1)
        if not complete.all():
            # Filling with column means would weaken every correlation, so a first fit predicts the missing values.
            enough = complete.sum() > 10 * points.shape[1]
            points = Gaussian.robust(points[complete] if enough else np.nan_to_num(points)).completed(points)
        return cls(scaler, Gaussian.robust(points))

    def place(self, numbers: np.ndarray) -> np.ndarray:
        return self.gaussian.completed(self.scaler.apply(numbers))
