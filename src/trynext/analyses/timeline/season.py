"""Finds the season as a dip in the variogram: the mean squared difference between values, by the lag between them."""

from typing import Any

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import minimum_filter1d

from trynext.models.forecasting.history import History

# At the season, the variogram must be lower by this share than half a season to either side.
MIN_DIP = 0.1
# A multiple of the season does about as well as the season, so it must do this much better to be chosen.
LONGER_BY = 0.05
# The season is at most this many times the first dip: a week can replace a day, but a year cannot replace a week, as it
# would follow changes too slowly.
MAX_MULTIPLE = 8
# The exception is a shallow short dip, above this share of the variogram's mean. A longer dip below this share of the
# short one replaces it.
RIPPLE = 0.5
MIN_SEASONS = 3
_STANDARD_ERRORS = 3.0
_ROUNDING = 1e-9
_MAX_STEPS = 20_000
_MAX_CELLS = 400_000


def season_of(history: History, step: float, likely: int | None) -> int | None:
    """The season in steps, if there is a clear one. `likely` is the calendar's, which needs less evidence."""
    variogram, pairs = _variogram(_grid(history, step))
    if found := _clearest(variogram, pairs):
        return found
    if likely is None or 2 * likely > len(variogram):
        return None
    needed = max(MIN_DIP, _STANDARD_ERRORS / max(pairs[likely], 1) ** 0.5)
    return likely if variogram[likely] < (1 - needed) * _around(variogram, likely, likely) else None


def _around(variogram: np.ndarray, at: Any, season: Any) -> Any:
    """The mean of the variogram half a season to either side. Using both sides cancels the slope that a trend adds."""
    return (variogram[at - season // 2] + variogram[at + season // 2]) / 2


def _clearest(variogram: np.ndarray, pairs: np.ndarray) -> int | None:
    lags = np.arange(2, min(len(variogram) // MIN_SEASONS, (len(variogram) - 2) * 2 // 5) + 1)
    # Neighboring values are correlated, so the depth needed depends on the number of whole seasons, not only of pairs.
    needed = np.maximum(MIN_DIP, np.sqrt(np.maximum(_STANDARD_ERRORS**2, 2 * lags) / np.maximum(pairs[lags], 1)))

    def dips(at: np.ndarray) -> np.ndarray:
        return variogram[at] < (1 - needed) * _around(variogram, at, lags)

    lowest = variogram[lags] <= minimum_filter1d(np.nan_to_num(variogram, nan=np.inf), 3)[lags]
    # A random walk can dip once by chance, but not again at twice the lag.
    lags = lags[lowest & dips(lags) & dips(2 * lags)]
    if not len(lags):
        return None
    short = lags <= MAX_MULTIPLE * lags[0]
    left = variogram[lags[short]].min()
    ripple = left > RIPPLE * np.nanmean(variogram[1 : lags[short].max() + 1])
    lags = lags[short | (ripple & (variogram[lags] < RIPPLE * left))]
    best = lags[variogram[lags].argmin()]
    slack = LONGER_BY + _STANDARD_ERRORS / pairs[best] ** 0.5
    good = lags[variogram[lags] <= (1 + slack) * variogram[best] + 1e-9 * np.nanmax(variogram)]
    near = good[good < 1.5 * good[0]]
    return int(near[variogram[near].argmin()])


def _grid(history: History, step: float) -> np.ndarray:
    """The latest steps of the longest series, one series a row, with the linear trend removed and NaN where missing."""
    back = np.round((history.ticks.max() - history.ticks) / step).astype(np.int64)
    width = min(int(back.max()) + 1, _MAX_STEPS)
    places = np.argsort(np.argsort(-np.bincount(history.series), kind="stable"))[history.series]
    inside = (back < width) & (places < max(1, _MAX_CELLS // width))
    rows = np.unique(places[inside], return_inverse=True)[1]
    grid = np.full((rows.max(initial=0) + 1, width), np.nan)
    grid[rows, back[inside]] = history.values[inside, 0]
    grid, steps = _centered(grid), _centered(np.where(np.isfinite(grid), np.arange(width), np.nan))
    slopes = np.nansum(grid * steps, axis=1) / np.maximum(np.nansum(steps**2, axis=1), 1)
    rest = grid - slopes[:, None] * steps
    # A perfect line leaves only rounding errors, whose patterns must not count as a season.
    return np.where(np.abs(rest) < _ROUNDING * np.nanmax(np.abs(grid)), 0, rest)


def _centered(grid: np.ndarray) -> np.ndarray:
    return grid - np.nansum(grid, axis=1, keepdims=True) / np.maximum(np.isfinite(grid).sum(axis=1, keepdims=True), 1)


def _variogram(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each lag, the mean squared difference between values that far apart, and how many pairs there are."""
    size = next_fast_len(2 * grid.shape[1])
    filled = np.nan_to_num(grid)
    values, squares, present = (rfft(part, size) for part in (filled, filled**2, np.isfinite(grid).astype(float)))
    spectra = (2 * (squares * present.conj()).real - 2 * np.abs(values) ** 2, np.abs(present) ** 2)
    total, pairs = (irfft(spectrum.sum(axis=0), size)[: grid.shape[1]] for spectrum in spectra)
    return np.where(pairs > 0.5, np.maximum(total, 0) / np.maximum(pairs, 0.5), np.nan), pairs
