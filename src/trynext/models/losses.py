"""Wrappers that fit a regressor for a deviance or a quantile, where it has no such loss of its own."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.utils import Tags, indexable
from sklearn.utils.validation import column_or_1d

from trynext.data.frames import Features, take
from trynext.errors import InputError
from trynext.models.base import fitted_to_rows
from trynext.models.reweighted import least_pinball
from trynext.pipelines.routing import checked_weights, fit_arguments
from trynext.pipelines.wrapper import Reweighing, Wrapper
from trynext.problem.metrics.objective import FLOOR, tweedie_deviance

# Fisher scoring ends when a round changes the deviance by less than this share.
TOLERANCE = 1e-6
MOST_ROUNDS = 30
# One far-out value must not give an astronomical prediction, so the logarithm of one may lie only this far outside
# those of the training rows.
LOG_MARGIN = 3.0
# No round moves the logarithm of a training row's mean further than this, since a full step can overshoot.
LONGEST_STEP = 2.0


class _OfPositiveTargets(Wrapper):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


class LogLink(Reweighing, _OfPositiveTargets):
    """Make a least-squares model a Poisson, gamma or Tweedie regression with a log link, by Fisher scoring.

    Parameters
    ----------
    estimator : estimator
        The model of the mean's logarithm. A copy is fitted, and kept as `estimator_`.
    power : float, default 1
        1 for Poisson, 2 for gamma, and between them for amounts that are often zero.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from trynext.models import LogLink
    >>> LogLink(LinearRegression()).fit([[0], [1], [2]], [1, 2, 4]).predict([[3]]).round(2)
    array([8.])
    """

    def __init__(self, estimator: Any, power: float = 1.0) -> None:
        self.estimator = estimator
        self.power = power

    def fit(self, X: Features, y: Any, sample_weight: Any = None, **arguments: Any) -> Self:
        y = column_or_1d(y, dtype=float, warn=True)
        given = checked_weights(sample_weight, len(y))
        mean = np.average(y, weights=given)
        if not (np.isfinite(y).all() and mean > 0 and y.min() >= 0 and (self.power < 2 or y.min() > 0)):
            raise InputError("A log link needs finite targets above zero. With a power below 2, some may be zero.")
        logs, deviance = np.log((y + mean) / 2), np.inf
        for _ in range(MOST_ROUNDS):
            means = np.exp(logs)
            # With the target's mean as the unit, the model's penalty has the same strength in any currency.
            weights = fit_arguments(self.estimator, given * (means / mean) ** (2 - self.power))
            self.estimator_ = clone(self.estimator).fit(X, logs + y / means - 1, **weights, **arguments)
            logs += np.clip(self.estimator_.predict(X) - logs, -LONGEST_STEP, LONGEST_STEP)
            before, deviance = deviance, given @ tweedie_deviance(y, np.exp(logs), self.power)
            if abs(before - deviance) <= TOLERANCE * deviance:
                break
        self.limits_ = (float(logs.min() - LOG_MARGIN), float(logs.max() + LOG_MARGIN))
        return self

    def predict(self, X: Features) -> np.ndarray:
        return np.exp(np.clip(super().predict(X), *self.limits_))


class Floored(_OfPositiveTargets):
    """Keep predictions above zero, as a deviance needs: none is below a hundredth of the target's mean.

    Parameters
    ----------
    estimator : estimator
        The model to fit. A copy is fitted, and kept as `estimator_`.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from trynext.models import Floored
    >>> Floored(LinearRegression()).fit([[0], [1], [2]], [0, 1, 2]).predict([[-5]])
    array([0.01])
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Features, y: Any, **arguments: Any) -> Self:
        y = column_or_1d(y, dtype=float, warn=True)
        self.estimator_, self.floor_ = clone(self.estimator).fit(X, y, **arguments), FLOOR * float(y.mean())
        return self

    def predict(self, X: Features) -> np.ndarray:
        return np.maximum(super().predict(X), self.floor_)


class LeastPinball(Reweighing, Wrapper):
    """Make a least-squares model a quantile regression, by iteratively reweighted least squares.

    Parameters
    ----------
    estimator : estimator
        The model to fit. A copy is fitted, and kept as `estimator_`.
    quantile : float, default 0.5
        The share of the targets that should lie below their predictions.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from trynext.models import LeastPinball
    >>> LeastPinball(DummyRegressor(), 0.9).fit([[0]] * 101, range(101)).predict([[0]]).round(-1)
    array([90.])
    """

    def __init__(self, estimator: Any, quantile: float = 0.5) -> None:
        self.estimator = estimator
        self.quantile = quantile

    def fit(self, X: Features, y: Any, sample_weight: Any = None, **arguments: Any) -> Self:
        y = column_or_1d(y, dtype=float, warn=True)
        weights = checked_weights(sample_weight, len(y))
        self.estimator_ = least_pinball(self.estimator, X, y, weights, self.quantile, arguments)
        return self


class QuantileCalibrated(Reweighing, Wrapper):
    """Turn any regressor's predictions into a quantile, by a line that is fitted on a third of the rows, held out.

    Parameters
    ----------
    estimator : estimator
        The model to fit. A copy is fitted to all rows, and kept as `estimator_`.
    quantile : float, default 0.5
        The share of the targets that should lie below their predictions.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from trynext.models import QuantileCalibrated
    >>> QuantileCalibrated(DummyRegressor(), 0.9).fit([[0]] * 101, range(101)).predict([[0]]).round(-1)
    array([90.])
    """

    def __init__(self, estimator: Any, quantile: float = 0.5) -> None:
        self.estimator = estimator
        self.quantile = quantile

    def fit(self, X: Features, y: Any, sample_weight: Any = None, **arguments: Any) -> Self:
        X, y = indexable(X, column_or_1d(y, dtype=float, warn=True))
        weights = checked_weights(sample_weight, len(y))
        arguments |= fit_arguments(self.estimator, None if sample_weight is None else weights)
        self.estimator_ = clone(self.estimator).fit(X, y, **arguments)
        # A model fits its own rows too well for their residuals to show how far new rows lie from it.
        counted = np.flatnonzero(weights)
        held_out = counted[::3]
        rest = np.setdiff1d(counted, held_out) if len(counted) > 1 else counted
        partial = fitted_to_rows(self.estimator, X, y, rest, arguments)
        predicted = np.reshape(partial.predict(take(X, held_out)), (-1, 1))
        line = least_pinball(LinearRegression(), predicted, y[held_out], weights[held_out], self.quantile, {})
        self.slope_, self.shift_ = float(line.coef_[0]), float(line.intercept_)
        return self

    def predict(self, X: Features) -> np.ndarray:
        return super().predict(X) * self.slope_ + self.shift_
