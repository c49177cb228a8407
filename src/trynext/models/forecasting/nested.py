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

    The model is changed in place, and returned.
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
