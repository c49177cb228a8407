"""Intervals for new rows, from a model that carries `IntervalBands`."""

import math
import warnings

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import bdtr

from trynext.analyses.intervals.bands import IntervalBands
from trynext.data.frames import Features, row_count
from trynext.display.words import count
from trynext.errors import InputError
from trynext.models.exposure import PerExposure
from trynext.models.forecasting import forecasters
from trynext.pipelines.parts import Estimator

# A forecast's recent errors are those of this many horizons.
RECENT_HORIZONS = 30
# Its intervals widen if they held for so few of those rows that chance would do it this rarely.
CHANCE = 0.01


def predict_interval(
    model: Estimator, X: Features, level: float = 0.9, *, exposure: ArrayLike | None = None
) -> pd.DataFrame:
    """Predict a quantity, with an interval that holds the truth in a share `level` of rows like the training rows.

    Parameters
    ----------
    model : estimator
        The `estimator` of `trynext.intervals` or `trynext.improve`, also after saving and loading.
    X : frame or array
        The rows to predict.
    level : float, default 0.9
        Between 0 and 1.
    exposure : array-like, optional
        Each row's exposure, for a model that was given it as values. Without it, such a model predicts for one unit.

    Returns
    -------
    DataFrame
        `prediction`, `prediction_low` and `prediction_high`, with the index of `X`. A warning says if a forecast is
        further ahead than the horizon at which its errors were measured.

    Raises
    ------
    InputError
        If the model carries no held-out errors, or too few for that level, or if it has been fitted again.

    Examples
    --------
    >>> import numpy as np, trynext
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 1))
    >>> model = trynext.intervals("linear", X, 10 * X[:, 0] + rng.normal(size=400), n_jobs=1).estimator
    >>> trynext.predict_interval(model, [[1.0]], 0.95).round().to_numpy()
    array([[10.,  8., 12.]])
    """
    bands = IntervalBands.of(model)
    if exposure is not None and not isinstance(model, PerExposure):
        raise InputError("This model was fitted without an exposure. Leave out exposure.")
    predictions = np.ravel(model.predict(X) if exposure is None else model.predict(X, exposure)).astype(float)
    table, beyond = interval_ends(model, X, bands, predictions, level, exposure)
    if beyond:
        warnings.warn(beyond_the_horizon(beyond), stacklevel=2)
    table.insert(0, "prediction", predictions)
    return table.set_axis(X.index) if isinstance(X, pd.DataFrame | pd.Series) else table


def interval_ends(
    model: Estimator,
    X: Features,
    bands: IntervalBands,
    predictions: np.ndarray,
    level: float,
    exposure: ArrayLike | None = None,
) -> tuple[pd.DataFrame, int]:
    """`prediction_low` and `prediction_high`, and how many rows are forecast beyond the horizon."""
    widened, beyond = _widening(model, X, bands, exposure)
    ends = bands.around(X, predictions, level, widened)
    if readers := [each for each in forecasters(model) if each.reads_targets]:
        reader = max(readers, key=lambda each: each.lead)
        ticks, truth = reader.known_targets(X)
        half = ends["prediction_high"].to_numpy() - predictions
        ratios = np.divide(np.abs(truth - predictions), half, out=np.full(len(half), np.nan), where=half > 0)
        ends = bands.around(X, predictions, level, widened * _after_misses(ticks, ratios, reader.lead, level))
    return ends, beyond


def _after_misses(ticks: np.ndarray, ratios: np.ndarray, lead: float, level: float) -> np.ndarray:
    """The factor on each row's width that would have held the recent rows, if their intervals clearly missed too often.

    `ratios` are errors over half-widths. Only rows at least `lead` earlier count, as no later target would be known.
    """
    known = np.flatnonzero(np.isfinite(ratios))
    known = known[np.argsort(ticks[known])]
    times, places = np.unique(ticks, return_inverse=True)
    starts, stops = (np.searchsorted(ticks[known], times - back * lead, "right") for back in (RECENT_HORIZONS + 1, 1))
    held, factors = np.append(0, np.cumsum(ratios[known] <= 1)), np.ones(len(times))
    for at in np.flatnonzero(bdtr(held[stops] - held[starts], stops - starts, level) < CHANCE):
        factors[at] = np.quantile(ratios[known[starts[at] : stops[at]]], level, method="higher")
    return factors[places]


def _widening(
    model: Estimator, X: Features, bands: IntervalBands, exposure: ArrayLike | None
) -> tuple[np.ndarray, int]:
    """The factor on each row's width, for its exposure or its distance ahead, and how many rows are beyond the horizon.

    At k horizons ahead the errors of k forecasts add up, so the factor is √k, as for a random walk. Many series do not
    wander, so it is capped by the error of the seasonal naive forecast that far ahead, over the error at one horizon.
    """
    if isinstance(model, PerExposure):
        return model.exposure_of(X, exposure) ** bands.exposure_power, 0
    readers = [each for each in forecasters(model) if each.reads_targets]
    if not readers or not bands.error:
        return np.ones(row_count(X)), 0
    reader = min(readers, key=lambda each: each.lead)
    horizons, factors = reader.horizons_ahead(X), np.ones(row_count(X))
    assert reader.history_
    targets = pd.Series(reader.history_.values[:, 0]).groupby(reader.history_.series)
    season = reader.season or 1

    def naive_error(ahead: float) -> float:
        """NaN if no series is that long."""
        changes = targets.diff(season * math.ceil(ahead * max(reader.horizon, 1) / season))
        return float(np.sqrt((changes**2).mean()))

    # The cap is measured at 2, 4, 8, ... horizons.
    doubled, first = 2 ** np.ceil(np.log2(horizons)), np.fmin(bands.error, naive_error(1)) or bands.error
    for ahead in np.unique(doubled[horizons > 1]):
        rows = doubled == ahead
        factors[rows] = np.fmin(np.sqrt(horizons[rows]), naive_error(ahead) / first).clip(min=1)
    return factors, int((horizons > 1).sum())


def beyond_the_horizon(rows: int) -> str:
    return (
        f"The intervals of {count(rows, 'row')} are further ahead than the horizon at which errors were measured. They "
        "are widened with the distance, but their coverage was not measured. Fit with a longer horizon to measure it."
    )
