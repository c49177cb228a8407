"""Confidence intervals for cross-validated scores and for paired gains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from trynext.problem.stats.estimate import LEVEL, Estimate

# Training sets overlap, so Nadeau and Bengio widen the variance by folds × test rows ÷ training rows. That is an upper
# bound, reached by the least stable learners. Most need only this share of it.
OVERLAP_SHARE = 0.5
# Errors that are close in time are correlated, so a fold in time is resampled in a few long blocks.
UNITS_IN_TIME = 12
# A trend has an autocorrelation near 1, which would make the interval endless.
MAX_AUTOCORRELATION = 0.8
_DRAWS = 2_000
# Quasi-random draws of two independent normal variables (a Fibonacci lattice), so that intervals need no seed.
_NORMALS = ndtri(np.outer([1, (5**0.5 - 1) / 2 * _DRAWS], (np.arange(_DRAWS) + 0.5) / _DRAWS) % 1)
# Scores that differ by less than this share differ by rounding alone.
ROUNDING = 1e-12
UNBOUNDED = (-np.inf, np.inf)


@dataclass(frozen=True)
class Measurement:
    """A score for each fold. `noise` has a row for each fold whose sum of squares is that score's variance.

    Measurements on the same folds share their resampling units, so subtracting one from another is paired.
    `overlap` is the ratio of test rows to training rows. `timed` folds follow each other in time. `bounds` are the
    least and the most that the value can be, which no interval passes.
    """

    scores: np.ndarray
    noise: np.ndarray
    overlap: float
    timed: bool = False
    bounds: tuple[float, float] = UNBOUNDED

    @property
    def value(self) -> float:
        return float(self.scores.mean())

    def __sub__(self, other: "Measurement") -> "Measurement":
        gaps = self.scores - other.scores
        gaps = np.where(np.abs(gaps) <= ROUNDING * np.abs(self.scores), 0.0, gaps)
        bounds = self.bounds[0] - other.bounds[1], self.bounds[1] - other.bounds[0]
        return replace(self, scores=gaps, noise=self.noise - other.noise, bounds=bounds)

    def as_share_of(self, reference: "Measurement", best: float) -> "Measurement":
        """The same gain, with the uncertainty of a ratio estimator: the share of the reference's error removed.

        A gain that is ten times as large in a fold with ten times the error is then steady, not noisy.
        """
        errors = best - reference.scores
        share = self.value / errors.mean() if errors.mean() > 0 else 0.0
        scores = self.scores - share * (errors - errors.mean())
        return replace(self, scores=scores, noise=self.noise + share * reference.noise)

    def times(self, factor: float) -> "Measurement":
        return replace(self, scores=self.scores * factor, noise=self.noise * factor, bounds=UNBOUNDED)

    def within_bounds(self, value: float, low: float, high: float) -> Estimate:
        return Estimate(value, min(max(low, self.bounds[0]), value), max(min(high, self.bounds[1]), value))

    def _autocorrelation(self, units: int = 1) -> float:
        """The lag-1 autocorrelation of the score over blocks of time, each this many units long."""
        # Folds with few timestamps or with groups have other units, which lie in no order.
        if not self.timed or self.noise[:, UNITS_IN_TIME:].any() or not self.noise.any():
            return 0.0
        by_unit = (self.scores - self.value)[:, None] + UNITS_IN_TIME * self.noise[:, :UNITS_IN_TIME]
        series = by_unit.reshape(-1, units).mean(axis=1)
        return float(np.clip(series[1:] @ series[:-1] / (series @ series or 1), 0, MAX_AUTOCORRELATION))

    def _variance(self) -> tuple[float, float]:
        """The variance of the mean score, and its degrees of freedom (Welch-Satterthwaite).

        It is the average of two estimates: from the noise of the rows, and from the spread between the folds.
        """
        folds = len(self.scores)
        inflation = 1 + self._autocorrelation()
        from_rows = inflation * float((self.noise**2).sum()) / folds**2
        if folds == 1:
            return from_rows, max(1, int(np.count_nonzero(self.noise)) - 1)
        from_folds = inflation * float(self.scores.var(ddof=1)) / folds
        widening = 1 + OVERLAP_SHARE * folds * min(self.overlap, 1)
        if not (from_rows and from_folds):
            return widening * (from_rows + from_folds), folds - 1
        total = from_rows + from_folds
        freedom = 1 / ((from_folds / total) ** 2 / (folds - 1) + (from_rows / total) ** 2 / (10 * folds))
        return widening * total / 2, freedom

    @property
    def error(self) -> float:
        """The standard error."""
        return self._variance()[0] ** 0.5

    def estimate(self, at_most: float | None = None, level: float = LEVEL) -> Estimate:
        """`at_most` is the best that a score can be. A gain has none."""
        variance, freedom = self._variance()
        # Easy and hard periods cancel in a paired gain, but not in a score, so a score's interval is widened for them.
        autocorrelation = (
            0.0 if at_most is None else max(self._autocorrelation(), self._autocorrelation(UNITS_IN_TIME // 4))
        )
        half = float(stdtrit(freedom, (1 + level) / 2)) * (variance / (1 - autocorrelation)) ** 0.5
        if self.timed and at_most == 0 and self.value < 0:
            # In time, the spread of an error grows with its size, so the interval is for its logarithm.
            factor = float(np.exp(np.arcsinh(half / -self.value)))
            return Estimate(self.value, self.value * factor, self.value / factor)
        high = self.value + half
        return self.within_bounds(self.value, self.value - half, high if at_most is None else min(high, at_most))


def gain_between(start: Measurement, step: Measurement, best: float | None, selection_bias: float = 0.0) -> Estimate:
    """The paired gain of `step` over `start`, less its `selection_bias`.

    An error cannot fall below zero, and one wild row can double it. So the interval is worked out for the logarithms
    of the two errors, whose noise is nearly symmetric.
    """
    gain = step - start
    value = gain.value - selection_bias
    before, after = (0.0, 0.0) if best is None else (best - start.value, best - step.value)
    if min(before, after, gain.error) <= 0:
        plain = gain.estimate()
        return gain.within_bounds(value, plain.low - selection_bias, plain.high - selection_bias / 2)
    # gain = before × (1 − exp(−fall)), where fall = log(before / after). The ends are quantiles of that product over
    # correlated normal draws of log(before) and fall. The upper end gives up only half of the selection bias.
    level, other = start.times(1 / before), step.times(1 / after)
    fall = other - level
    interval = fall.estimate()
    half_width, bias = interval.high - interval.value, selection_bias / gain.error * fall.error
    correlation = np.clip(
        (level.error**2 + fall.error**2 - other.error**2) / (2 * level.error * fall.error or 1), -1, 1
    )
    ends = []
    for share, shift in (((1 - LEVEL) / 2, bias), ((1 + LEVEL) / 2, bias / 2)):
        falls = np.log(before / after) - shift + _NORMALS[0] * half_width / ndtri((1 + LEVEL) / 2)
        levels = before * np.exp(level.error * (correlation * _NORMALS[0] + (1 - correlation**2) ** 0.5 * _NORMALS[1]))
        ends.append(float(np.quantile(levels * -np.expm1(-falls), share)))
    return gain.within_bounds(value, *ends)


def mean_of(values: Sequence[float] | np.ndarray) -> Estimate:
    """The mean of independent values, such as one for each user."""
    values = np.asarray(values, dtype=float)
    return Measurement(values.mean(keepdims=True), ((values - values.mean()) / len(values))[None], 0).estimate()
