"""Quantiles and counts of all columns at once, from one sort."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# This share of the values at each end can be outliers without moving the fences.
TAIL_SHARE = 0.01


@dataclass(frozen=True)
class SortedColumns:
    """`values` has a row for each column: its `counts` finite values in order, and then NaN."""

    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray) -> "SortedColumns":
        values = np.array(table.T, order="C")
        finite = np.isfinite(values)
        values[~finite] = np.nan
        values.sort(axis=1)
        return cls(values, finite.sum(axis=1))

    def only(self, columns: np.ndarray) -> "SortedColumns":
        return self if columns.all() else SortedColumns(self.values[columns], self.counts[columns])

    @property
    def distinct(self) -> np.ndarray:
        return (self.values[:, 1:] > self.values[:, :-1]).sum(axis=1) + (self.counts > 0)

    def at(self, share: float, rounded: Callable[[np.ndarray], np.ndarray] = np.round) -> np.ndarray:
        """Each column's quantile, without interpolation. It is NaN for a column that has no values."""
        return self.values[np.arange(len(self.counts)), rounded(share * (self.counts - 1)).astype(int)]

    def quantile(self, share: float) -> np.ndarray:
        low, high = self.at(share, np.floor), self.at(share, np.ceil)
        return low + (high - low) * (share * (self.counts - 1) % 1)

    def fences(self) -> np.ndarray:
        """Limits to clip each column to: its 1st and 99th percentiles, each moved outward by the range between them.

        Without clipping, one mistyped value would set the column's scale, and squash every other row into a point.
        """
        low, high = self.at(TAIL_SHARE, np.ceil), self.at(1 - TAIL_SHARE, np.floor)
        limits = np.where(high > low, [2 * low - high, 2 * high - low], [self.at(0), self.at(1)])
        return np.where(self.counts > 0, limits, [[-np.inf], [np.inf]])


def distinct_rows(table: np.ndarray) -> np.ndarray:
    """The position of the first of each distinct row, in order. Comparing bytes is far quicker than `axis=0`."""
    # Adding zero turns -0.0 into 0.0.
    rows = np.add(np.nan_to_num(table, nan=np.inf), 0.0, order="C")
    return np.sort(np.unique(rows.view(f"V{rows.shape[1] * rows.itemsize}"), return_index=True)[1])
