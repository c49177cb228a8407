"""How strange a category is. Yes-or-no and constant columns count as categories: no Gaussian describes them."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Rarity:
    """The sorted `values` of one column, and the share of its `rows` that has each."""

    values: np.ndarray
    shares: np.ndarray
    rows: int

    @classmethod
    def of(cls, column: np.ndarray) -> "Rarity":
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        return cls(values, counts / max(int(counts.sum()), 1), int(counts.sum()))

    def share(self, column: np.ndarray) -> np.ndarray:
        """0 for a value that was never seen."""
        at = np.searchsorted(self.values, column)
        return np.where(np.append(self.values, np.nan)[at] == column, np.append(self.shares, 0)[at], 0)

    def surprise(self, column: np.ndarray) -> np.ndarray:
        """log(a typical row's share / this value's share), which the detectors treat like a z-score.

        Where every value is rare, as with postal codes, none is strange. An unseen value counts as half a row.
        """
        if not self.rows:
            return np.zeros(len(column))
        ratio = (self.shares**2).sum() / np.maximum(self.share(column), 0.5 / self.rows)
        return np.where(np.isnan(column), 0, np.log(np.maximum(ratio, 1)))
