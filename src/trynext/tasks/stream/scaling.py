"""The mean and spread of each column, learned on the way."""

from dataclasses import dataclass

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
        known = (self.counts >= MIN_ROWS) & (self.spreads > _ROUNDING * np.abs(self.means))
        return np.where(known, WILD_DEVIATIONS * self.spreads, np.inf)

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

    @property
    def spreads(self) -> np.ndarray:
        return np.sqrt(self.squares / np.maximum(self.counts, 1))

    def standardize(self, values: np.ndarray, center: bool = True) -> np.ndarray:
        """A gap becomes 0, and so does a column that has not varied."""
        spreads = self.spreads
        scaled = values - self.means * center
        scaled *= 1 / np.where(spreads > _ROUNDING * np.abs(self.means), spreads, np.inf)
        if np.isnan(scaled.sum()):
            scaled[np.isnan(scaled)] = 0
        return scaled.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS, out=scaled) if center else scaled
