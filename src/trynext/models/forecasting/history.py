"""The known targets of each series, looked up by time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class History:
    """One row of `values` for each series and tick, sorted by both. Series are numbered from 0."""

    series: np.ndarray
    ticks: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, series: np.ndarray, ticks: np.ndarray, values: np.ndarray) -> "History":
        """Rows that share a series and a tick count as their mean."""
        order, starts = _distinct(series, ticks)
        first, values = order[starts], values.take(order, axis=0)
        if len(starts) < len(order):
            values = np.add.reduceat(values, starts) / np.diff(starts, append=len(order))[:, None]
        return cls(series[first], ticks[first], values)

    def updated(self, newer: "History") -> "History":
        """Both histories; where both have a series and tick, the newer value counts."""
        series, ticks, values = (
            np.concatenate([getattr(each, part) for each in (newer, self)]) for part in ("series", "ticks", "values")
        )
        order, starts = _distinct(series, ticks)
        first = order[starts]
        return History(series[first], ticks[first], values.take(first, axis=0))

    def since(self, tick: float, spare: int) -> "History":
        """All after `tick`, and each series' last `spare` values before it."""
        old = self.ticks <= tick
        ends = self.firsts(self.series) + np.bincount(self.series, old)[self.series]
        kept = np.arange(len(old)) >= ends - spare
        return History(self.series[kept], self.ticks[kept], self.values[kept])

    def pooled(self) -> "History":
        """The mean of all series, as series 0."""
        return History.of(np.zeros_like(self.series), self.ticks, self.values)

    def firsts(self, series: np.ndarray) -> np.ndarray:
        """Where each series starts."""
        return np.searchsorted(self.series, series)

    def ends(self, series: np.ndarray, until: np.ndarray) -> np.ndarray:
        """The place after each series' last value at or before `until`. Where it has none, that is its start."""
        if self.series[-1] == 0:
            return np.searchsorted(self.ticks, until, side="right") * (series == 0) + len(self.ticks) * (series > 0)
        stamps, keys = self._index
        return np.searchsorted(keys, series * (len(stamps) + 1) + np.searchsorted(stamps, until, side="right"))

    def mean(self, firsts: np.ndarray, ends: np.ndarray, count: int) -> np.ndarray:
        """The mean of up to `count` values before each end. It means nothing where an end is at its series' start."""
        starts = np.maximum(firsts, ends - count)
        before = self._totals.take(starts - 1, axis=0)
        before[starts == firsts] = 0
        return (self._totals.take(ends - 1, axis=0) - before) / np.maximum(ends - starts, 1)[:, None]

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        stamps, ranks = np.unique(self.ticks, return_inverse=True)
        return stamps, self.series * (len(stamps) + 1) + ranks

    @cached_property
    def _totals(self) -> np.ndarray:
        # Within each series, or one series' later values would reach another's means through rounding.
        parts = np.split(self.values, np.flatnonzero(np.diff(self.series)) + 1)
        return np.concatenate([part.cumsum(axis=0) for part in parts])


def _distinct(series: np.ndarray, ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stable order by series and tick, and where in that order each distinct pair of them starts."""
    order = np.lexsort((ticks, series))
    new = (np.diff(series[order], prepend=-1) != 0) | (np.diff(ticks[order], prepend=-np.inf) != 0)
    return order, np.flatnonzero(new)
