"""Fits a model on only the latest rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import column_or_1d, indexable

from trynext.data.frames import Features, as_frame, row_count
from trynext.errors import InputError
from trynext.models.base import fitted_to_rows
from trynext.pipelines.wrapper import AroundPipeline, Wrapper
from trynext.problem.time_index import ticks_of


class LatestRows(AroundPipeline, Wrapper):
    """Fit a model on only the latest rows, for data whose older rows mislead.

    Rows with no time are left out. A class that the latest rows lack keeps its older rows, so that it can still be
    predicted.

    Parameters
    ----------
    estimator : estimator
        The model to fit. A copy is fitted, and kept as `estimator_`.
    time : column name, optional
        The column of times. By default, the rows are taken to be in order.
    share : float, default 0.5
        The share of the rows to fit on.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from trynext.models import LatestRows
    >>> LatestRows(DummyRegressor()).fit([[0]] * 5, [1, 1, 9, 9, 9]).predict([[0]])
    array([9.])
    """

    def __init__(self, estimator: Any, *, time: Any = None, share: float = 0.5) -> None:
        self.estimator = estimator
        self.time = time
        self.share = share

    def fit(self, X: Features, y: Any, **arguments: Any) -> Self:
        if not 0 < self.share <= 1:
            raise InputError(f"share is {self.share}. Give the share of the rows to fit on, such as 0.5.")
        X, y = indexable(X, column_or_1d(y, warn=True))
        if not len(y):
            raise ValueError("There are no rows to fit.")
        ticks = np.arange(row_count(X)) if self.time is None else ticks_of(as_frame(X)[self.time])[0]
        latest = ticks >= np.nanquantile(ticks, 1 - self.share, method="lower")
        if is_classifier(self.estimator):
            latest |= ~np.isin(y, y[latest])
        self.estimator_ = fitted_to_rows(self.estimator, X, y, np.flatnonzero(latest), arguments)
        return self
