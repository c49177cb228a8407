"""Gives any model the target's lags, rolling means and differences."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, get_tags, indexable

from trynext.data.frames import Features, as_frame, take
from trynext.errors import InputError
from trynext.models.forecasting.base import InTime
from trynext.models.forecasting.past import SEASONS, Past
from trynext.pipelines.parts import Estimator, split
from trynext.pipelines.routing import checked_weights, fit_arguments
from trynext.pipelines.wrapper import AroundPipeline, Reweighing
from trynext.problem.problem import arguments_at

# A relative change is divided by the level plus this share of the long-run mean, in case the level is near zero.
SCALE_FLOOR = 0.25
# Rows with no past are left out of the fit, unless fewer than this many would remain.
MIN_ROWS = 5


class Forecaster(AroundPipeline, Reweighing, InTime):
    """Fit a model on its own columns and on lags, rolling means and differences of the target.

    If the time and the series are not columns of X, pass `time=` and `series=` to `fit`, `observe` and `predict`.

    Parameters
    ----------
    estimator : estimator
        The model or pipeline to fit.
    time : column name, optional
        The column of times. By default a date index, or else the order of the rows.
    series : list of column names, optional
        The columns that say which series a row belongs to.
    step : float or str, default 1
        The usual gap between times: a number, or for dates a length such as "1D".
    horizon : float, default 1
        How many steps ahead to forecast. No target newer than that is read.
    season : int, optional
        The steps in one season, such as 7 for a week of days.
    predicts : {"level", "change", "relative change"}, default "level"
        What the model learns: the target, or its change from the lag or mean that predicts best alone (`anchor_`). A
        model of the change can follow a level that it never saw in training.
    compare : list of column names, optional
        Numeric columns that the model also sees relative to their own past, such as a day's warmth against recent
        weeks.
    lags : bool, default True
        If False, the model gets no added columns.
    recent : float, default 1
        Fit on only this share of the rows, the latest.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> from trynext.models import Forecaster
    >>> X, y = np.zeros((40, 1)), 2.0 * np.arange(40)
    >>> Forecaster(Ridge(), predicts="change").fit(X, y).predict(X[:2]).round()
    array([80., 82.])
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        time: Any = None,
        series: Sequence[Any] = (),
        step: float | str = 1,
        horizon: float = 1,
        season: int | None = None,
        predicts: Literal["level", "change", "relative change"] = "level",
        compare: Sequence[Any] = (),
        lags: bool = True,
        recent: float = 1.0,
    ) -> None:
        self.estimator = estimator
        self.time = time
        self.series = series
        self.step = step
        self.horizon = horizon
        self.season = season
        self.predicts = predicts
        self.compare = compare
        self.lags = lags
        self.recent = recent

    def fit(
        self, X: Features, y: Any, sample_weight: Any = None, time: Any = None, series: Any = None, **arguments: Any
    ) -> Self:
        allowed = ("level",) if self._classifies() else ("level", "change", "relative change")
        if self.predicts not in allowed:
            raise InputError(f'predicts must be one of {allowed} for this model, not "{self.predicts}".')
        if not 0 < self.recent <= 1:
            raise InputError(f"recent is {self.recent}. Give the share of the rows to fit on, such as 0.5.")
        (X,) = indexable(X)
        past, values = self._start(X, y, time, series)
        own = past.of_columns(slice(values.shape[1]))
        rows = self._training_rows(own)
        self.pooled_ = len(self.names_) > 1
        errors = {name: np.abs(level - values).take(rows, axis=0).mean() for name, level in own.levels.items()}
        self.anchor_ = min(errors, key=errors.__getitem__)
        self.unit_ = float(np.abs(values).mean()) or 1.0
        extra, anchor, scale = self._features(X, own, past)
        extra = extra.T.take(rows, axis=1).T
        self.scaler_ = StandardScaler(copy=False).set_output(transform="default").fit(extra)
        wanted = self.classes_[values.argmax(axis=1)] if self._classifies() else ((values - anchor) / scale)[:, 0]
        if np.asarray(y).dtype == np.float32:
            # A network with float32 weights refuses a float64 target.
            wanted = wanted.astype(np.float32)
        steps, final = split(self.estimator)
        X, self.steps_ = take(X, rows), [clone(step) for _, step in steps]
        for step in self.steps_:
            X = (
                step.fit_transform(X, wanted[rows])
                if hasattr(step, "fit_transform")
                else step.fit(X, wanted[rows]).transform(X)
            )
        weights = None if sample_weight is None else checked_weights(sample_weight, len(values))[rows]
        if self.predicts == "relative change":
            # The same relative error is a larger absolute error at a higher level, so those rows weigh more.
            weights = (1 if weights is None else weights) * scale[rows, 0] / scale[rows].mean()
        arguments = fit_arguments(final, weights) | arguments_at(arguments, rows, len(values))
        self.final_ = clone(final)
        self.final_.fit(self._beside(X, extra), wanted[rows], **arguments)
        return self

    @property
    def reads_targets(self) -> bool:
        return self.lags or self.predicts != "level"

    def _training_rows(self, past: Past) -> np.ndarray:
        usable = past.ticks >= np.quantile(past.ticks, 1 - self.recent, method="lower")
        with_past = usable & past.known
        return np.flatnonzero(with_past if self.lags and with_past.sum() >= MIN_ROWS else usable)

    def _features(self, X: Features, own: Past, past: Past) -> tuple[np.ndarray, Any, Any]:
        """The added columns, and the anchor and scale that turn the model's output into the target."""
        parts, anchor, scale = self._of_target(own)
        if self.compare:
            now, before = self._compared(X), past.of_columns(slice(len(self.default_), None))
            parts += [now - before.last, now - before.mean(SEASONS * past.window)]
        # The result is in column-major order, which is quicker to fill and to standardize.
        return np.vstack([part.T for part in parts]).T, anchor, scale

    def _of_target(self, past: Past) -> tuple[list[np.ndarray], Any, Any]:
        levels, changes = dict(past.levels), past.changes(self.pooled_)
        if self.predicts == "level":
            return [*levels.values(), *changes.values()], 0.0, 1.0
        anchor = levels.pop(self.anchor_)
        scale: np.ndarray | float = 1.0
        level = anchor
        if self.predicts == "relative change":
            usual = np.abs(past.mean(SEASONS * past.window))
            scale = np.abs(anchor) + SCALE_FLOOR * np.maximum(usual, self.unit_ / 100)
            # Relative to all series, or a lasting collapse looks like a holiday and the model expects a rebound.
            level = anchor / np.maximum(np.abs(past.pooled.mean(SEASONS * past.window)), self.unit_ / 100)
        differences = [*(each - anchor for each in levels.values()), *changes.values()]
        return [*(each / scale for each in differences), level], anchor, scale

    def _beside(self, X: Features, extra: np.ndarray) -> Features:
        if not self.lags:
            return X
        extra = self.scaler_.transform(extra)
        if sparse.issparse(X):
            return sparse.hstack([X, extra], format="csr")
        if hasattr(X, "columns"):
            added = pd.DataFrame(extra, columns=[f"past_{j}" for j in range(extra.shape[1])], copy=False)
            return pd.concat([as_frame(X).rename(columns=str), added], axis=1)
        return np.hstack([X, extra])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags

    def _classifies(self) -> bool:
        return is_classifier(self.estimator)

    def _forecast(self, X: Features, past: Past) -> np.ndarray:
        extra, anchor, scale = self._features(X, past.of_columns(slice(len(self.default_))), past)
        for step in self.steps_:
            X = step.transform(X)
        X = self._beside(X, extra)
        if not self._classifies():
            return anchor + scale * np.asarray(self.final_.predict(X), dtype=float).reshape(-1, 1)
        if not hasattr(self.final_, "predict_proba"):
            return self._values(np.asarray(self.final_.predict(X)))
        return self.final_.predict_proba(X) @ self._values(np.asarray(self.final_.classes_))
