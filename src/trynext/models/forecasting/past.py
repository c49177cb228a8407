"""What is known of the target when a forecast is made. No lookup here reaches past the horizon."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from trynext.models.forecasting.history import History

RECENT_LAGS = 3
SEASONS = 4
# With no season to go by, means are over a week's and a month's worth of daily steps.
WINDOW = 7
# Times such as 0.1 and 0.3 are not exactly a whole number of steps apart.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Past:
    """The history as each of some rows may see it. `step` and `horizon` are in ticks, `season` in steps.

    A series with no value yet borrows the mean of all series, and failing that `default`.
    """

    history: History
    series: np.ndarray
    ticks: np.ndarray
    step: float
    horizon: float
    season: int | None
    default: np.ndarray
    _lags: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    def of_columns(self, columns: slice) -> "Past":
        history = replace(self.history, values=self.history.values[:, columns])
        return replace(self, history=history, default=self.default[columns])

    @property
    def first_lag(self) -> int:
        return max(1, math.ceil(self.horizon / self.step - _ROUNDING))

    @property
    def season_lag(self) -> int:
        """The nearest whole number of seasons that is at least the horizon."""
        return math.ceil(self.first_lag / self.season) * self.season if self.season else self.first_lag

    @property
    def window(self) -> int:
        return self.season or max(WINDOW, self.first_lag)

    @property
    def reach(self) -> int:
        """No lookup goes back more steps than this, and no mean is of more values."""
        return self.season_lag + (SEASONS + 1) * self.window

    @cached_property
    def _until(self) -> np.ndarray:
        return np.minimum(self.ticks - self.horizon * (1 - _ROUNDING), np.nextafter(self.ticks, -np.inf))

    @cached_property
    def _firsts(self) -> np.ndarray:
        return self.history.firsts(self.series)

    @cached_property
    def _ends(self) -> np.ndarray:
        return self.history.ends(self.series, self._until)

    @cached_property
    def known(self) -> np.ndarray:
        return self._ends > self._firsts

    @cached_property
    def last(self) -> np.ndarray:
        found, new = self.history.values.take(self._ends - 1, axis=0), ~self.known
        found[new] = self.default
        if new.any() and (self.history.series[-1] or self.series.any()):
            found[new] = self.pooled.last[new]
        return found

    @cached_property
    def pooled(self) -> "Past":
        return replace(self, history=self.history.pooled(), series=np.zeros_like(self.series))

    def lag(self, steps: int) -> np.ndarray:
        """The value this many steps back, or if that time is missing, the last one before it."""
        if steps not in self._lags:
            ends = self._ends_at(steps)
            self._lags[steps] = self._or_last(self.history.values.take(ends - 1, axis=0), ends)
        return self._lags[steps]

    def mean(self, count: int) -> np.ndarray:
        return self._or_last(self.history.mean(self._firsts, self._ends, count), self._ends)

    def _ends_at(self, steps: int) -> np.ndarray:
        """Each row's lag as a place in the history. Counting back finds it, unless times are missing on the way."""
        until, ticks = np.minimum(self.ticks - (steps - 0.5) * self.step, self._until), self.history.ticks
        ends = np.maximum(self._ends - (steps - self.first_lag), self._firsts)
        late = (ends > self._firsts) & (ticks.take(ends - 1) > until)
        early = (ends < self._ends) & (ticks.take(ends, mode="clip") <= until)
        if len(missed := np.flatnonzero(late | early)):
            ends[missed] = self.history.ends(self.series[missed], until[missed])
        return ends

    def _or_last(self, found: np.ndarray, ends: np.ndarray) -> np.ndarray:
        none = np.flatnonzero(ends == self._firsts)
        found[none] = self.last[none]
        return found

    def _seasonal_median(self, lag: int) -> np.ndarray:
        """The median over the four seasons, which one holiday does not move. `np.median` is ten times as slow."""
        a, b, c, d = (self.lag(lag + turn * (self.season or 1)) for turn in range(SEASONS))
        return (np.maximum(np.minimum(a, b), np.minimum(c, d)) + np.minimum(np.maximum(a, b), np.maximum(c, d))) / 2

    @cached_property
    def levels(self) -> dict[str, np.ndarray]:
        """Lags and rolling means, by name. They are in the target's units, so each can serve as a naive forecast."""
        first, window = self.first_lag, self.window
        found = {
            "last value": self.last,
            **{f"lag {lag}": self.lag(lag) for lag in range(first + 1, first + RECENT_LAGS)},
        }
        found |= {f"mean of {count}": self.mean(count) for count in (RECENT_LAGS, window, SEASONS * window)}
        if self.season:
            found |= {f"lag {lag}": self.lag(lag) for lag in (self.season_lag, self.season_lag + self.season)}
            found[f"median of {SEASONS} seasons"] = self._seasonal_median(self.season_lag)
        return found

    def changes(self, pooled: bool) -> dict[str, np.ndarray]:
        """Differences between earlier values; with `pooled`, also those of all series together."""
        first, window = self.first_lag, self.window
        found = {"last change": self.last - self.lag(first + 1), "trend": self.mean(window) - self.mean(2 * window)}
        if self.season:
            found["change on the season"] = self.last - self.lag(first + self.season)
            found["surprise"] = self.last - self._seasonal_median(first + self.season)
        if pooled:
            found |= {f"{name} of all series": values for name, values in self.pooled.changes(False).items()}
        return found
