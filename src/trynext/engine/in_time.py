"""Gives a forecasting model what it would have in use: each row's time, and the targets older than its horizon."""

from datetime import timedelta
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from trynext.data.frames import Features
from trynext.errors import InputError
from trynext.models.forecasting import InTime, forecasters
from trynext.pipelines.parts import Estimator, parts, split
from trynext.problem.options import Options
from trynext.problem.problem import Problem

_ROUNDING = 1e-6


def horizon_for(model: Any, options: Options) -> Any:
    """The horizon that the user gave, or else that of their own forecasting model, which rivals must then match."""
    own = [part for part in parts(model) if isinstance(part, InTime)]
    if options.get("horizon") is not None or options.get("time") is None or not own:
        return options.get("horizon")
    for each in own:
        each.check_settings()
    shortest = min(own, key=lambda each: each.lead)
    return timedelta(seconds=shortest.lead) if isinstance(shortest.step, str) else shortest.lead


def time_arguments(final: Estimator, problem: Problem, rows: np.ndarray) -> dict[str, Any]:
    """The time and series of these rows, for a forecasting model that cannot read them from X."""
    if not isinstance(final, InTime) or problem.time_index is None:
        return {}
    arguments = {"time": problem.time_index.shown(problem.time_index.ticks[rows])} if final.time is None else {}
    return arguments | ({"series": problem.series[rows]} if problem.series is not None and not final.series else {})


def needs_times(estimator: Estimator, problem: Problem) -> bool:
    """Whether it has to be told each row's time or series, which no blend or wrapper passes on."""
    return bool(time_arguments(split(estimator)[1], problem, np.arange(1)))


def observe_targets(final: Estimator, problem: Problem) -> None:
    """Show a forecaster all targets. It uses only those at least a horizon older than the row that it forecasts.

    A test window is longer than the horizon, so in real use its early targets are known before its late rows are due.
    """
    if problem.time_index is None:
        return
    for model in forecasters(final):
        arguments = time_arguments(model, problem, np.arange(problem.rows))
        # Inside a blend or a wrapper it is not told the test rows' times, so it could use targets from their future.
        if arguments and model is not final:
            continue
        if model.lead < problem.time_index.horizon * (1 - _ROUNDING):
            raise InputError(
                f"its horizon={model.horizon} is shorter than the one that it is tested at, so it would see targets "
                "that are not yet known. Give both the same horizon"
            )
        model.observe(problem.X, problem.target.labels, **arguments)


def with_times(final: Estimator, problem: Problem, rows: np.ndarray) -> Estimator:
    """The fitted model, able to predict these rows from their X alone."""
    arguments = time_arguments(final, problem, rows)
    return _WithTimes(final, arguments) if arguments else final


class _WithTimes(BaseEstimator):
    """A fitted forecaster, with the times and series of the rows that it is about to predict."""

    def __init__(self, fitted: InTime, arguments: dict[str, Any]) -> None:
        self.fitted = fitted
        self.arguments = arguments

    @property
    def classes_(self) -> np.ndarray:
        return self.fitted.classes_

    def fit(self, X: Features, y: Any) -> "_WithTimes":
        """A pipeline, which a scorer is given, accepts only a last step that has this method."""
        return self

    def predict(self, X: Features) -> np.ndarray:
        return self.fitted.predict(X, **self.arguments)

    @available_if(lambda self: hasattr(self.fitted, "predict_proba"))
    def predict_proba(self, X: Features) -> np.ndarray:
        return self.fitted.predict_proba(X, **self.arguments)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.fitted)
