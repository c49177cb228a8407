"""Finds the forecasting models inside pipelines, blends and wrappers."""

from collections.abc import Iterator
from typing import Any

from sklearn.pipeline import Pipeline

from trynext.data.frames import Features
from trynext.errors import InputError
from trynext.models.forecasting.base import InTime
from trynext.pipelines.parts import Estimator, parts

# Where a fitted wrapper keeps a model of the same target. One that transforms the target is left out on purpose.
_WRAPPED = ("estimator_", "best_estimator_")


def forecasts(estimator: Estimator) -> bool:
    """Whether any part of it reads the target's past."""
    return any(isinstance(part, InTime) for part in parts(estimator))


def forecasters(fitted: Estimator) -> Iterator[InTime]:
    if isinstance(fitted, InTime):
        yield fitted
        return
    inner = [fitted.steps[-1][1]] if isinstance(fitted, Pipeline) else getattr(fitted, "members_", [])
    for model in (*inner, *(getattr(fitted, name) for name in _WRAPPED if hasattr(fitted, name))):
        yield from forecasters(model)


def observe(model: Estimator, X: Features, y: Any, time: Any = None, series: Any = None) -> Estimator:
    """Give a fitted forecasting model the targets that have become known, without fitting it again.

    Parameters
    ----------
    model : estimator
        A fitted `Forecaster` or `Naive`, or a pipeline, blend or wrapper that holds one. It is changed in place.
    X : frame or array
        The new rows.
    y : array-like
        Their targets. Rows with none are passed over.
    time, series : array-like, optional
        Each row's time and series, if they are not columns of `X`.

    Returns
    -------
    estimator
        The same model.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> import trynext
    >>> model = trynext.Forecaster(Ridge(), predicts="change").fit([[0]] * 40, list(range(40)))
    >>> trynext.observe(model, [[0]], [40]).predict([[0]]).round()
    array([41.])
    """
    found = list(forecasters(model))
    if not found:
        raise InputError(
            f"This {type(model).__name__} holds no fitted forecasting model, so it has no use for history. "
            "Fit it first, or predict without history."
        )
    for each in found:
        each.observe(X, y, time, series)
    return model
