"""The forecasts that need no model, which any model has to beat."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, indexable

from trynext.data.frames import Features
from trynext.docstrings import with_parameters_of
from trynext.models.forecasting.base import InTime
from trynext.models.forecasting.forecaster import Forecaster
from trynext.models.forecasting.past import Past
from trynext.problem.options import Task


@with_parameters_of(Forecaster)
class Naive(InTime):
    """Predict each series' last known value, or with `season` its value at the same point of the last known season.

    Parameters
    ----------
    task : {"regression", "classification"}, default "regression"
        Whether the target is a number or a class.

    Examples
    --------
    >>> from trynext.models import Naive
    >>> Naive(season=2).fit([[0]] * 4, [1, 5, 2, 6]).predict([[0]] * 2)
    array([2., 6.])
    """

    def __init__(
        self,
        *,
        time: Any = None,
        series: Sequence[Any] = (),
        step: float | str = 1,
        horizon: float = 1,
        season: int | None = None,
        task: Task = "regression",
    ) -> None:
        self.time = time
        self.series = series
        self.step = step
        self.horizon = horizon
        self.season = season
        self.task = task

    def fit(self, X: Features, y: Any, time: Any = None, series: Any = None) -> Self:
        self._start(indexable(X)[0], y, time, series)
        return self

    def __sklearn_tags__(self) -> Tags:
        """It reads nothing from X but the time and the series."""
        tags = super().__sklearn_tags__()
        tags.no_validation = (tags.classifier_tags or tags.regressor_tags).poor_score = True
        return tags

    def _classifies(self) -> bool:
        return self.task == "classification"

    def _forecast(self, X: Features, past: Past) -> np.ndarray:
        values = past.lag(past.season_lag) if self.season else past.last
        # A class that training never saw has no column.
        return np.where(values.any(axis=1, keepdims=True), values, self.default_) if self._classifies() else values
