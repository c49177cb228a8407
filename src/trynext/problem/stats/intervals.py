"""Honest intervals for scores and for paired gains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from trynext.problem.stats.estimate import LEVEL, Estimate

# Nadeau and Bengio widen the variance by folds × test rows ÷ training rows, because training sets overlap. That is
# a bound for the least stable learner. Most learners need this share of it.
OVERLAP_SHARE = 0.5
# Errors that are close in time move together, so a fold in time has few, long units.
UNITS_IN_TIME = 12
# A trend correlates almost fully, and would leave an interval without end.
MOST_PERSISTENCE = 0.8
_DRAWS = 2_000
# Two independent normal variables, as evenly spread points: a lattice by the golden ratio.
_SPREAD = ndtri(np.outer([1, (5**0.5 - 1) / 2 * _DRAWS], (np.arange(_DRAWS) + 0.5) / _DRAWS) % 1)
# Scores that differ by less than this share differ by rounding alone.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Measurement:
    """A score for each fold. `noise` has a row for each fold whose sum of squares is that score's variance.

    Measurements on the same folds share their resampling units, so subtracting one from another is paired.
    `overlap` is the ratio of test rows to training rows. `timed` folds follow each other in time.
    """

    scores: np.ndarray
    noise: np.ndarray
    overlap: float
    timed: bool = False

    @property
    def value(self) -> float:
        return float(self.scores.mean())

    def __sub__(self, other: "Measurement") -> "Measurement":
        gaps = self.scores - other.scores
        gaps = np.where(np.abs(gaps) <= ROUNDING * np.abs(self.scores), 0.0, gaps)
        return replace(self, scores=gaps, noise=self.noise - other.noise)

    def as_share_of(self, reference: "Measurement", best: float) -> "Measurement":
        """The same gain, with only the uncertainty of the share of the reference's error that it removes.

        This is the ratio estimator. A gain that is far larger in a far harder fold is no less sure for that.
        """
        errors = best - reference.scores
        share = self.value / errors.mean() if errors.mean() > 0 else 0.0
        scores = self.scores - share * (errors - errors.mean())
        return replace(self, scores=scores, noise=self.noise + share * reference.noise)

    def times(self, factor: float) -> "Measurement":
        return replace(self, scores=self.scores * factor, noise=self.noise * factor)

    def _persistence(self, units: int = 1) -> float:
        """The correlation between the scores of neighboring stretches of time, each this many units long."""
        # Folds with few timestamps or with groups have other units, which lie in no order.
        if not self.timed or self.noise[:, UNITS_IN_TIME:].any() or not self.noise.any():
            return 0.0
        by_unit = (self.scores - self.value)[:, None] + UNITS_IN_TIME * self.noise[:, :UNITS_IN_TIME]
        series = by_unit.reshape(-1, units).mean(axis=1)
        return float(np.clip(series[1:] @ series[:-1] / (series @ series or 1), 0, MOST_PERSISTENCE))

    def _variance(self) -> tuple[float, float]:
        """The variance of the mean and its degrees of freedom: from rows and from folds, in equal parts."""
        folds = len(self.scores)
        lasting = 1 + self._persistence()
        from_rows = lasting * float((self.noise**2).sum()) / folds**2
        if folds == 1:
            return from_rows, max(1, int(np.count_nonzero(self.noise)) - 1)
        from_folds = lasting * float(self.scores.var(ddof=1)) / folds
        widening = 1 + OVERLAP_SHARE * folds * min(self.overlap, 1)
        if not (from_rows and from_folds):
            return widening * (from_rows + from_folds), folds - 1
        total = from_rows + from_folds
        return widening * total / 2, 1 / (
            (from_folds / total) ** 2 / (folds - 1) + (from_rows / total) ** 2 / (10 * folds)
        )

    @property
    def error(self) -> float:
        """The standard error."""
        return self._variance()[0] ** 0.5

    def estimate(self, at_most: float | None = None, level: float = LEVEL) -> Estimate:
        """`at_most` is the best that a score can be. A gain has none."""
        variance, freedom = self._variance()
        # Calm and rough spells largely cancel in a gain. A score has them in full, and a short series holds few.
        lasting = 0.0 if at_most is None else max(self._persistence(), self._persistence(UNITS_IN_TIME // 4))
        half = float(stdtrit(freedom, (1 + level) / 2)) * (variance / (1 - lasting)) ** 0.5
        if self.timed and at_most == 0 and self.value < 0:
            # A calm spell shows both a small error and a small spread, so the interval is for the error's logarithm.
            factor = float(np.exp(np.arcsinh(half / -self.value)))
            return Estimate(self.value, self.value * factor, self.value / factor)
        high = self.value + half
        return Estimate(self.value, self.value - half, high if at_most is None else max(self.value, min(high, at_most)))


def gain_between(start: Measurement, step: Measurement, best: float | None, selection_bias: float = 0.0) -> Estimate:
    """The paired gain of `step` over `start`, less its `selection_bias`.

    An error cannot fall below zero, and one wild row can double it. So the interval is worked out for the logarithms
    of the two errors, whose noise is nearly symmetric.
    """
    gain = step - start
    before, after = (0.0, 0.0) if best is None else (best - start.value, best - step.value)
    if min(before, after, gain.error) <= 0:
        plain = gain.estimate()
        return Estimate(plain.value - selection_bias, plain.low - selection_bias, plain.high - selection_bias / 2)
    level, other = start.times(1 / before), step.times(1 / after)
    fall = other - level
    interval = fall.estimate()
    reach, owed = interval.high - interval.value, selection_bias / gain.error * fall.error
    together = np.clip((level.error**2 + fall.error**2 - other.error**2) / (2 * level.error * fall.error or 1), -1, 1)
    ends = []
    for share, shift in (((1 - LEVEL) / 2, owed), ((1 + LEVEL) / 2, owed / 2)):
        falls = np.log(before / after) - shift + _SPREAD[0] * reach / ndtri((1 + LEVEL) / 2)
        levels = before * np.exp(level.error * (together * _SPREAD[0] + (1 - together**2) ** 0.5 * _SPREAD[1]))
        ends.append(float(np.quantile(levels * -np.expm1(-falls), share)))
    return Estimate(
        gain.value - selection_bias,
        min(ends[0], gain.value - selection_bias),
        max(ends[1], gain.value - selection_bias),
    )


def mean_of(values: Sequence[float] | np.ndarray) -> Estimate:
    """The mean of independent values, such as one for each user."""
    values = np.asarray(values, dtype=float)
    return Measurement(values.mean(keepdims=True), ((values - values.mean()) / len(values))[None], 0).estimate()
