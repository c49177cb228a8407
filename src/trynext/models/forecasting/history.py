"""The known targets of each series, looked up by time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class History:
    """One row of `values` for each series and tick, sorted by both. Series are numbered from 0."""

    series: np.ndarray
    ticks: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, series: np.ndarray, ticks: np.ndarray, values: np.ndarray) -> "History":
        """Rows that share a series and a tick count as their mean."""
        order = np.lexsort((ticks, series))
        series, ticks = series[order], ticks[order]
        starts = np.flatnonzero((np.diff(series, prepend=-1) != 0) | (np.diff(ticks, prepend=-np.inf) != 0))
        sizes = np.diff(starts, append=len(order))
        return cls(series[starts], ticks[starts], np.add.reduceat(values[order], starts) / sizes[:, None])

    def updated(self, newer: "History") -> "History":
        """Both histories; where both know a moment, the newer one."""
        series, ticks, values = (
            np.concatenate([getattr(each, part) for each in (newer, self)]) for part in ("series", "ticks", "values")
        )
        first = ~pd.DataFrame({"series": series, "ticks": ticks}).duplicated().to_numpy()
        return History.of(series[first], ticks[first], values[first])

    def since(self, tick: float, spare: int) -> "History":
        """All after `tick`, and each series' last `spare` values before it."""
        old = self.ticks <= tick
        ends = np.searchsorted(self.series, self.series) + np.bincount(self.series, old)[self.series]
        kept = np.arange(len(old)) >= ends - spare
        return History(self.series[kept], self.ticks[kept], self.values[kept])

    def pooled(self) -> "History":
        """The mean of all series, as series 0."""
        return History.of(np.zeros_like(self.series), self.ticks, self.values)

    def latest(self, series: np.ndarray, until: np.ndarray, count: int = 1) -> np.ndarray:
        """The mean of each series' last `count` values at or before `until`; NaN where it has none."""
        stamps, keys = self._index
        ends = np.searchsorted(keys, series * (len(stamps) + 1) + np.searchsorted(stamps, until, side="right"))
        firsts = np.searchsorted(self.series, series)
        starts = np.maximum(firsts, ends - count)
        if count == 1:
            found = self.values[ends - 1]
        else:
            before = np.where((starts > firsts)[:, None], self._totals[starts - 1], 0)
            found = (self._totals[ends - 1] - before) / np.maximum(ends - starts, 1)[:, None]
        return np.where((ends > firsts)[:, None], found, np.nan)

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        stamps, ranks = np.unique(self.ticks, return_inverse=True)
        return stamps, self.series * (len(stamps) + 1) + ranks

    @cached_property
    def _totals(self) -> np.ndarray:
        # Within each series, or one series' later values would reach another's means through rounding.
        return pd.DataFrame(self.values).groupby(self.series).cumsum().to_numpy()
