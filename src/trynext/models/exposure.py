"""A model of totals that are in proportion to each row's exposure, such as claims to the years insured."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import column_or_1d

from trynext.data.frames import Features, column_names, row_count, take
from trynext.errors import InputError
from trynext.pipelines.routing import checked_weights, fit_arguments
from trynext.pipelines.wrapper import AroundPipeline, Reweighing, Wrapper
from trynext.problem.exposure import checked_exposure, without_column
from trynext.problem.problem import arguments_at


class PerExposure(Reweighing, AroundPipeline, Wrapper):
    """Fit the target per unit of exposure, weighted by exposure, and predict that rate times each row's exposure.

    For Poisson regression this is the same as an offset of log(exposure).

    Parameters
    ----------
    estimator : estimator
        The model of the rate. A copy is fitted, and kept as `estimator_`.
    column : column name, optional
        The column of `X` that holds the exposure. Without one, give `exposure=` to `fit` and to `predict`, which
        otherwise predicts for one unit.
    as_feature : bool, default False
        Whether the model is given that column too.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.dummy import DummyRegressor
    >>> from trynext.models import PerExposure
    >>> policies = pd.DataFrame({"age": [30, 50], "years": [1, 3]})
    >>> PerExposure(DummyRegressor(), "years").fit(policies, [2, 0]).predict(policies)
    array([0.5, 1.5])
    """

    def __init__(self, estimator: Any, column: Any = None, as_feature: bool = False) -> None:
        self.estimator = estimator
        self.column = column
        self.as_feature = as_feature

    def fit(self, X: Features, y: Any, sample_weight: Any = None, exposure: Any = None, **arguments: Any) -> Self:
        y = column_or_1d(y, dtype=float, warn=True)
        if exposure is None and self.column is None:
            raise InputError("This model was made for an exposure given as values. Call fit(X, y, exposure=values).")
        exposure = self.exposure_of(X, exposure)
        rows = np.flatnonzero(exposure > 0)
        weights = fit_arguments(self.estimator, checked_weights(sample_weight, len(y)) * exposure)
        arguments = arguments_at(weights | arguments, rows, len(y))
        self.estimator_ = clone(self.estimator).fit(
            take(self._features(X), rows), y[rows] / exposure[rows], **arguments
        )
        return self

    def predict(self, X: Features, exposure: Any = None) -> np.ndarray:
        """The total for each row. It is NaN where the exposure is missing."""
        exposure = self.exposure_of(X, exposure)
        return super().predict(self._features(X)) * exposure

    def exposure_of(self, X: Features, given: Any = None) -> np.ndarray:
        """Each row's exposure: the values `given`, or else the column's, or else one unit."""
        if given is None and self.column is None:
            return np.ones(row_count(X))
        if given is None and self.column not in column_names(X):
            raise InputError(f'The model needs each row\'s exposure, in a column "{self.column}". Add that column.')
        return checked_exposure(X[self.column] if given is None else given)

    def _features(self, X: Features) -> Features:
        return X if self.column is None or self.as_feature else without_column(X, self.column)

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_ + (self.column is not None and not self.as_feature)

    @property
    def feature_names_in_(self) -> np.ndarray:
        names = self.estimator_.feature_names_in_
        return names if self.column is None or self.as_feature else np.append(names, self.column)
