"""Finds the season: the lag at which a series comes back closest to itself."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import minimum_filter1d

from trynext.models.forecasting.history import History

# A season shows as a dip: values one season apart differ this much less than values half a season off from that.
MIN_DIP = 0.1
# A multiple of the season does about as well as the season, so it must do this much better to be chosen.
LONGER_BY = 0.05
# A week of days may replace the day. A year of weeks may not replace the week: it is too slow to follow a change.
MAX_MULTIPLE = 8
# Unless it leaves less than this share of the difference: then the short one was a ripple within the season.
FAR_BETTER = 0.5
MIN_SEASONS = 3
_CLEAR = 3.0
_MAX_STEPS = 20_000
_MAX_CELLS = 400_000


def season_of(history: History, step: float) -> int | None:
    """The season in steps, if there is a clear one."""
    grid = _grid(history, step)
    gaps, pairs = _squared_gaps(grid)
    lags = np.arange(2, min(grid.shape[1] // MIN_SEASONS, (grid.shape[1] - 2) * 2 // 5) + 1)
    # Neighboring values move together, so what counts as evidence is whole seasons more than pairs.
    needed = np.maximum(MIN_DIP, np.sqrt(np.maximum(_CLEAR**2, 2 * lags) / np.maximum(pairs[lags], 1)))

    def dips(at: np.ndarray) -> np.ndarray:
        # A trend tilts the curve, so the two sides count together.
        return gaps[at] < (1 - needed) * (gaps[at - lags // 2] + gaps[at + lags // 2]) / 2

    lowest = gaps[lags] <= minimum_filter1d(np.nan_to_num(gaps, nan=np.inf), 3)[lags]
    # A wandering series dips once by chance, but not again at twice the lag.
    lags = lags[lowest & dips(lags) & dips(2 * lags)]
    if not len(lags):
        return None
    short = lags <= MAX_MULTIPLE * lags[0]
    lags = lags[short | (gaps[lags] < FAR_BETTER * gaps[lags[short]].min())]
    best = lags[gaps[lags].argmin()]
    slack = LONGER_BY + _CLEAR / pairs[best] ** 0.5
    good = lags[gaps[lags] <= (1 + slack) * gaps[best] + 1e-9 * np.nanmax(gaps)]
    near = good[good < 1.5 * good[0]]
    return int(near[gaps[near].argmin()])


def _grid(history: History, step: float) -> np.ndarray:
    """The latest steps of the longest series, a row for each, less its mean and with NaN for gaps."""
    back = np.round((history.ticks.max() - history.ticks) / step).astype(np.int64)
    width = min(int(back.max()) + 1, _MAX_STEPS)
    places = np.argsort(np.argsort(-np.bincount(history.series), kind="stable"))[history.series]
    inside = (back < width) & (places < max(1, _MAX_CELLS // width))
    rows = np.unique(places[inside], return_inverse=True)[1]
    grid = np.full((rows.max(initial=0) + 1, width), np.nan)
    grid[rows, back[inside]] = history.values[inside, 0]
    return grid - np.nansum(grid, axis=1, keepdims=True) / np.maximum(np.isfinite(grid).sum(axis=1, keepdims=True), 1)


def _squared_gaps(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each lag, the mean squared difference between values that far apart, and how many pairs there are."""
    size = next_fast_len(2 * grid.shape[1])
    filled = np.nan_to_num(grid)
    values, squares, present = (rfft(part, size) for part in (filled, filled**2, np.isfinite(grid).astype(float)))
    spectra = (2 * (squares * present.conj()).real - 2 * np.abs(values) ** 2, np.abs(present) ** 2)
    total, pairs = (irfft(spectrum.sum(axis=0), size)[: grid.shape[1]] for spectrum in spectra)
    return np.where(pairs > 0.5, np.maximum(total, 0) / np.maximum(pairs, 0.5), np.nan), pairs
