"""Fits a model on only the latest rows."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import column_or_1d, indexable

from trynext.data.frames import Features, as_frame, row_count, take
from trynext.errors import InputError
from trynext.pipelines.wrapper import AroundPipeline, Wrapper
from trynext.problem.problem import cut
from trynext.problem.time_index import ticks_of


class LatestRows(AroundPipeline, Wrapper):
    """Fit `estimator` on the latest `share` of the rows, by the column `time`, or with none by their order.

    It suits data whose older rows mislead. Rows with no time are left out. A class that the latest rows lack keeps
    its older rows, so that it can still be predicted.
    """

    def __init__(self, estimator: Any, *, time: Any = None, share: float = 0.5) -> None:
        self.estimator = estimator
        self.time = time
        self.share = share

    def fit(self, X: Features, y: Any, **arguments: Any) -> "LatestRows":
        if not 0 < self.share <= 1:
            raise InputError(f"share is {self.share}. Give the share of the rows to fit on, such as 0.5.")
        X, y = indexable(X, column_or_1d(y, warn=True))
        if not len(y):
            raise ValueError("There are no rows to fit.")
        ticks = np.arange(row_count(X)) if self.time is None else ticks_of(as_frame(X)[self.time])[0]
        latest = ticks >= np.nanquantile(ticks, 1 - self.share, method="lower")
        if is_classifier(self.estimator):
            latest |= ~np.isin(y, y[latest])
        rows = np.flatnonzero(latest)
        self.estimator_ = clone(self.estimator).fit(take(X, rows), y[rows], **cut(arguments, rows, len(y)))
        return self
