"""Trials fit the target per unit of exposure. This turns a user's model into one of that rate, and back."""

from dataclasses import replace
from typing import Any

from trynext.models.exposure import PerExposure
from trynext.pipelines.parts import Estimator, parts
from trynext.problem.dataset import checked_features
from trynext.problem.exposure import without_column
from trynext.problem.problem import Problem


def hide_exposure(model: Any, problem: Problem) -> Problem:
    """Take the exposure's column away, so that totals are in proportion to it, unless the model asks for it by name."""
    column = problem.roles.get("exposure")
    has_other_role = list(problem.roles.values()).count(column) > 1
    if column is None or has_other_role or any(isinstance(part, str) and part == column for part in parts(model)):
        return problem
    return replace(problem, X=checked_features(without_column(problem.X, column)))


def for_totals(estimator: Estimator, problem: Problem, fitted: Estimator = None) -> Estimator:
    """A trial's estimator as the user needs it: one that takes their `X` and `y`. `fitted` is its fitted copy."""
    if problem.exposure is None or estimator is None:
        return estimator if fitted is None else fitted
    column = problem.roles.get("exposure")
    wrapped = PerExposure(estimator, column, column in problem.columns)
    if fitted is not None:
        wrapped.estimator_ = fitted
    return wrapped
