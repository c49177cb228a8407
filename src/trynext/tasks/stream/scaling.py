"""Standardizes a stream's columns by their running means and deviations, which outliers must not ruin."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trynext.solvers.moments import ColumnMoments

# Standardized values are clipped here, since one outlier would throw the weights a long way in one step.
MAX_DEVIATIONS = 10.0
# Values are clipped here before they are counted, since one typing error would inflate a deviation for good.
WILD_DEVIATIONS = 100.0
MIN_ROWS_TO_CLIP = 16
# A deviation this small, relative to the mean, is rounding error.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Scaling(ColumnMoments):
    @classmethod
    def empty(cls, width: int) -> "Scaling":
        return cls(np.zeros(width), np.zeros(width), np.zeros(width))

    def after(self, values: np.ndarray) -> "Scaling":
        """The scaling once these rows are counted too."""
        total = self + ColumnMoments.of(values)
        if (total.squares - self.squares > self._limits**2).any():
            total = self + ColumnMoments.of(self.tamed(values))
        return Scaling(total.counts, total.means, total.squares)

    def tamed(self, values: np.ndarray) -> np.ndarray:
        """The values with outliers clipped. If such values keep coming, the deviation soon grows to admit them."""
        return values.clip(self.means - self._limits, self.means + self._limits)

    @property
    def _limits(self) -> np.ndarray:
        return np.where((self.counts >= MIN_ROWS_TO_CLIP) & (self.factors > 0), WILD_DEVIATIONS * self.spreads, np.inf)

    @cached_property
    def factors(self) -> np.ndarray:
        """One over each standard deviation, or 0 for a column that has not varied."""
        return 1 / np.where(self.spreads > _ROUNDING * np.abs(self.means), self.spreads, np.inf)

    def standardize(self, values: np.ndarray, center: bool = True, out: np.ndarray | None = None) -> np.ndarray:
        """A missing value becomes 0, and so does a column that has not varied."""
        centered = values - self.means * center
        with np.errstate(over="ignore"):
            scaled = np.multiply(centered, self.factors, out=centered if out is None else out)
        if center:
            scaled.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS, out=scaled)
        if np.isnan(scaled.max(initial=0)):
            scaled[np.isnan(scaled)] = 0
        return scaled
