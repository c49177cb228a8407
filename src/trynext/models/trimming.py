"""Tukey's rule for outliers, and a wrapper that trains without them."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import column_or_1d, indexable

from trynext.data.frames import Features, as_frame
from trynext.models.base import fitted_to_rows
from trynext.pipelines.wrapper import Wrapper

# Tukey's fences, in interquartile ranges beyond the quartiles: "outside" and "far out".
OUTSIDE, FAR_OUT = 1.5, 3.0
# A column with more of its rows past the fences has a long tail, and those rows are ordinary.
MAX_SHARE = 0.1


def numbers_of(X: Features) -> pd.DataFrame:
    """The numeric columns. Sparse ones are mostly zero, so they have no quartiles to go by."""
    if sparse.issparse(X):
        return pd.DataFrame(index=range(X.shape[0]))
    return as_frame(X).select_dtypes("number", exclude=["timedelta", "complex"])


def fences(values: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest ordinary value of each column. One whose quartiles are equal has no fences."""
    # np.nanquantile gives the same quartiles, but loops over the columns in Python.
    ordered = np.sort(np.where(np.isfinite(values), values, np.nan), axis=0)
    last, columns = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0), np.arange(values.shape[1])
    quartiles = []
    for place in (last / 4, last * 3 / 4):
        below, above = (ordered[side(place).astype(int), columns] for side in (np.floor, np.ceil))
        quartiles.append(below + (above - below) * (place % 1))
    low, high = quartiles
    margin = np.where(high > low, reach * (high - low), np.inf)
    return low - margin, high + margin


def beyond(values: np.ndarray, reach: float) -> np.ndarray:
    low, high = fences(values, reach)
    return (values < low) | (values > high)


def outlying(X: Features, y: Any, reach: float, columns: bool, target: bool) -> np.ndarray:
    """Which rows have a value past the fences, in a numeric column or in the target."""
    blocks = [np.empty((len(y), 0))]
    blocks += [numbers_of(X).to_numpy(dtype=float, na_value=np.nan)] if columns else []
    blocks += [np.asarray(y, dtype=float).reshape(-1, 1)] if target else []
    values = np.hstack(blocks)
    # Infinity is bad input, which the model should refuse, and not an outlier.
    out = beyond(values, reach) & np.isfinite(values)
    return out[:, out.mean(axis=0) <= MAX_SHARE].any(axis=1)


class WithoutOutliers(Wrapper):
    """Fit a model without the rows that lie beyond Tukey's fences. Every row still gets a prediction.

    Parameters
    ----------
    estimator : estimator
        The model to fit. A copy is fitted, and kept as `estimator_`.
    reach : float, default 1.5
        How many interquartile ranges beyond a quartile the fences stand.
    columns : bool, default True
        Look for outliers in the numeric columns.
    target : bool, default False
        Look for outliers in a numeric target.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from trynext.models import WithoutOutliers
    >>> WithoutOutliers(DummyRegressor(), target=True).fit([[0]] * 11, [1, 2] * 5 + [900]).predict([[0]])
    array([1.5])
    """

    def __init__(self, estimator: Any, reach: float = OUTSIDE, columns: bool = True, target: bool = False) -> None:
        self.estimator = estimator
        self.reach = reach
        self.columns = columns
        self.target = target

    def fit(self, X: Features, y: Any, **arguments: Any) -> Self:
        X, y = indexable(X, column_or_1d(y, warn=True))
        if not len(y):
            raise ValueError("There are no rows to fit.")
        out = pd.Series(outlying(X, y, self.reach, self.columns, self.target))
        # If most of a class is outlying, such values are typical of that class, and its rows are kept.
        out &= out.groupby(y if is_classifier(self.estimator) else np.zeros(len(y))).transform("mean") < 0.5
        self.estimator_ = fitted_to_rows(self.estimator, X, y, np.flatnonzero(~out), arguments)
        return self
