"""What is known of the target when a forecast is made. No lookup here reaches past the horizon."""

import math
from dataclasses import dataclass, replace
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
    def known(self) -> np.ndarray:
        return ~np.isnan(self.history.latest(self.series, self._until)[:, 0])

    @cached_property
    def last(self) -> np.ndarray:
        own = self.history.latest(self.series, self._until)
        if self.known.all():
            return own
        others = self.pooled.history.latest(self.pooled.series, self._until)
        return np.where(np.isnan(own), np.where(np.isnan(others), self.default, others), own)

    @cached_property
    def pooled(self) -> "Past":
        return replace(self, history=self.history.pooled(), series=np.zeros_like(self.series))

    def lag(self, steps: int) -> np.ndarray:
        """The value this many steps back, or the one before a gap there."""
        return self._or_last(np.minimum(self.ticks - (steps - 0.5) * self.step, self._until))

    def mean(self, count: int) -> np.ndarray:
        return self._or_last(self._until, count)

    def _or_last(self, until: np.ndarray, count: int = 1) -> np.ndarray:
        found = self.history.latest(self.series, until, count)
        return np.where(np.isnan(found), self.last, found)

    def _typical(self, lag: int) -> np.ndarray:
        """The median over seasons, which one holiday does not move."""
        return np.median([self.lag(lag + turn * (self.season or 1)) for turn in range(SEASONS)], axis=0)

    def levels(self) -> dict[str, np.ndarray]:
        """Values in the target's own units, each a forecast of a kind."""
        first, window = self.first_lag, self.window
        found = {
            "last value": self.last,
            **{f"lag {lag}": self.lag(lag) for lag in range(first + 1, first + RECENT_LAGS)},
        }
        found |= {f"mean of {count}": self.mean(count) for count in (RECENT_LAGS, window, SEASONS * window)}
        if self.season:
            found |= {f"lag {lag}": self.lag(lag) for lag in (self.season_lag, self.season_lag + self.season)}
            found[f"median of {SEASONS} seasons"] = self._typical(self.season_lag)
        return found

    def changes(self, pooled: bool) -> dict[str, np.ndarray]:
        """Differences between earlier values; with `pooled`, also those of all series together."""
        first, window = self.first_lag, self.window
        found = {"last change": self.last - self.lag(first + 1), "trend": self.mean(window) - self.mean(2 * window)}
        if self.season:
            found["change on the season"] = self.last - self.lag(first + self.season)
            found["surprise"] = self.last - self._typical(first + self.season)
        if pooled:
            found |= {f"{name} of all series": values for name, values in self.pooled.changes(False).items()}
        return found
