"""What the learning curve and the validation curve share."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import check_cv

from trynext.display.charts import Line
from trynext.engine.run import required
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Outcome
from trynext.models.named import Named
from trynext.models.structure import Estimator, split
from trynext.problem.options import Options
from trynext.problem.problem import Problem
from trynext.tables.frames import Features

_USUAL_SCORES = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}


def set_up_curve(
    model: Model, X: Features, y: Any, shuffle: bool, **options: Unpack[Options]
) -> tuple[Estimator, Problem]:
    """As in scikit-learn, an estimator is scored by its own `score`, and without `shuffle` rows keep their order."""
    if options.get("scoring") is None and not isinstance(model, str | Named | None):
        own = getattr(type(split(model)[1]), "score", None)
        options["scoring"] = _USUAL_SCORES.get(own, own_score if own else None)
    estimator, problem = set_up(model, X, y, **options)
    if not shuffle and not problem.own_folds and problem.groups is None and problem.clock is None:
        problem = problem.refolded(
            check_cv(options.get("cv"), problem.target.labels, classifier=problem.task == "classification")
        )
    return estimator, replace(problem, shuffle_subsets=shuffle)


def own_score(estimator: Estimator, X: Features, y: Any, **weights: Any) -> float:
    return estimator.score(X, y, **weights)


def report_failures(outcomes: Sequence[Outcome], labels: Sequence[Any], error_score: Any) -> None:
    failed = [(label, outcome) for label, outcome in zip(labels, outcomes, strict=True) if not outcome.ok]
    if failed and (error_score == "raise" or all(fit.error for outcome in outcomes for fit in outcome.fits.values())):
        required(failed[0][1])
    if failed:
        reasons = "; ".join(f"at {label!r}, {outcome.error}" for label, outcome in failed)
        warnings.warn(f"Some fits failed and have no score: {reasons}", FitFailedWarning, stacklevel=3)


def by_fold(outcomes: Sequence[Outcome], side: str, missing: float = np.nan) -> np.ndarray:
    """The train or test scores, with a row for each outcome and a column for each fold."""
    return np.array(
        [[missing if fit.error else getattr(fit, side).score for fit in outcome.fits.values()] for outcome in outcomes]
    )


def lines(x: Any, outcomes: Sequence[Outcome]) -> list[Line]:
    bounds = np.array(
        [(outcome.estimate.low, outcome.estimate.high) if outcome.ok else (np.nan, np.nan) for outcome in outcomes]
    )
    return [
        Line(x, by_fold(outcomes, "test").mean(axis=1), "new rows", *bounds.T),
        Line(x, by_fold(outcomes, "train").mean(axis=1), "training rows"),
    ]
