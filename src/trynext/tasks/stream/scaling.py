"""The mean and spread of each column, learned on the way."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# One wild value would otherwise throw the weights a long way, in one step.
MAX_DEVIATIONS = 10.0
# A typing error would swamp a spread for good, so a value counts as if it were no farther off than this.
WILD_DEVIATIONS, MIN_ROWS = 100.0, 16
# A spread this small beside the mean is rounding.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Scaling:
    """For each column, its number of values, their mean, and the sum of their squares about it."""

    counts: np.ndarray
    means: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, width: int) -> "Scaling":
        return cls(np.zeros(width), np.zeros(width), np.zeros(width))

    def after(self, values: np.ndarray) -> "Scaling":
        grown = self._after(values)
        return self._after(self.tamed(values)) if (grown.squares - self.squares > self._reach**2).any() else grown

    def tamed(self, values: np.ndarray) -> np.ndarray:
        """With wild values drawn in. If they keep coming, the spread soon grows to take them."""
        return values.clip(self.means - self._reach, self.means + self._reach)

    @property
    def _reach(self) -> np.ndarray:
        return np.where((self.counts >= MIN_ROWS) & (self.factors > 0), WILD_DEVIATIONS * self.spreads, np.inf)

    def _after(self, values: np.ndarray) -> "Scaling":
        """Chan's update, which leaves out gaps."""
        counts, sums, gaps = np.full(values.shape[1], len(values)), values.sum(axis=0), None
        if np.isnan(sums).any():
            gaps = np.isnan(values)
            counts, sums = counts - gaps.sum(axis=0), np.nansum(values, axis=0)
        means = sums / np.maximum(counts, 1)
        centered = values - means if gaps is None else np.where(gaps, 0, values - means)
        total = self.counts + counts
        share, apart = counts / np.maximum(total, 1), means - self.means
        squares = self.squares + np.einsum("ij,ij->j", centered, centered) + apart**2 * self.counts * share
        return Scaling(total, self.means + share * apart, squares)

    @cached_property
    def spreads(self) -> np.ndarray:
        return np.sqrt(self.squares / np.maximum(self.counts, 1))

    @cached_property
    def factors(self) -> np.ndarray:
        """One over each spread, or 0 for a column that has not varied."""
        return 1 / np.where(self.spreads > _ROUNDING * np.abs(self.means), self.spreads, np.inf)

    def standardize(self, values: np.ndarray, center: bool = True, out: np.ndarray | None = None) -> np.ndarray:
        """A gap becomes 0, and so does a column that has not varied."""
        centered = values - self.means * center
        with np.errstate(over="ignore"):
            scaled = np.multiply(centered, self.factors, out=centered if out is None else out)
        if center:
            scaled.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS, out=scaled)
        if np.isnan(scaled.max(initial=0)):
            scaled[np.isnan(scaled)] = 0
        return scaled
