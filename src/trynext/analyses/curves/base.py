"""What the learning curve and the validation curve share."""

import warnings
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from numbers import Real
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import check_cv
from sklearn.neighbors import KNeighborsClassifier

from trynext.analyses.audit import refuse_if_seen
from trynext.data.frames import Features
from trynext.display.charts import Line
from trynext.display.result import Result
from trynext.display.words import listing
from trynext.engine.fitting import raise_again
from trynext.engine.run import required
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Outcome
from trynext.errors import InputError
from trynext.models.named import Named
from trynext.pipelines.parts import Estimator, split
from trynext.problem.metrics.standard import Metric
from trynext.problem.options import Options
from trynext.problem.problem import Problem

_USUAL_SCORES = {ClassifierMixin.score: "accuracy", KNeighborsClassifier.score: "accuracy", RegressorMixin.score: "r2"}
_MOST_WARNINGS = 3


class Curve(Result):
    """`train` and `test` have a row for each of the `outcomes` and a column for each fold."""

    outcomes: Sequence[Outcome]
    error_score: float | Literal["raise"]

    @abstractmethod
    def __iter__(self) -> Iterator[np.ndarray]:
        """The arrays that scikit-learn's function of the same name returns."""

    def __getitem__(self, index: Any) -> Any:
        return tuple(iter(self))[index]

    @property
    def metric(self) -> Metric:
        return self.outcomes[0].problem.metric

    @property
    def train(self) -> np.ndarray:
        return self._scores("train")

    @property
    def test(self) -> np.ndarray:
        return self._scores("test")

    @property
    def scoring(self) -> str:
        return self.metric.name

    def _scores(self, side: Literal["train", "test"]) -> np.ndarray:
        return by_fold(self.outcomes, side, np.nan if self.error_score == "raise" else self.error_score)

    def _table(self, heading: str, points: Iterable[tuple[Any, Outcome]]) -> pd.DataFrame:
        # The R² of a constant prediction is 0 only up to rounding, and would be shown as -2.2e-16.
        scores = [
            (point, round(self.metric.shown(each.train_scores.mean()), 14), each.text())
            for point, each in points
            if each.ok
        ]
        return pd.DataFrame(scores, columns=[heading, "on training rows", "on new rows (90% interval)"])


def checked_model(model: Model, estimator: Model, error_score: Any) -> Model:
    """Whichever of `model` and `estimator`, scikit-learn's name for it, was given."""
    if model is not None and estimator is not None:
        raise TypeError("model and estimator are two names for one argument. Pass one of them.")
    if not (isinstance(error_score, Real) or error_score == "raise"):
        raise InputError(f'error_score must be a number or "raise", not {error_score!r}.')
    return estimator if model is None else model


def set_up_curve(
    model: Model, X: Features, y: Any, shuffle: bool, **options: Unpack[Options]
) -> tuple[Estimator, Problem]:
    """As in scikit-learn, an estimator is scored by its own `score`, and without `shuffle` rows keep their order."""
    if y is None:
        raise InputError("A named model needs a target. Pass y.")
    if options.get("scoring") is None and not isinstance(model, str | Named | None):
        own = getattr(type(split(model)[1]), "score", None)
        options["scoring"] = _USUAL_SCORES.get(own, own_score if own else None)
    estimator, problem = set_up(model, X, y, **options)
    if not shuffle and not problem.own_folds and problem.groups is None and problem.time_index is None:
        problem = problem.refolded(
            check_cv(options.get("cv"), problem.target.labels, classifier=problem.task == "classification")
        )
    return estimator, replace(problem, shuffle_subsets=shuffle)


def own_score(estimator: Estimator, X: Features, y: Any, **weights: Any) -> float:
    return estimator.score(X, y, **weights)


def report_failures(outcomes: Sequence[Outcome], labels: Sequence[Any], error_score: Any) -> None:
    """Raise or warn about failed fits, as `error_score` says. Refuse a model that has seen its test rows."""
    if scored := [outcome for outcome in outcomes if outcome.ok]:
        refuse_if_seen(max(scored, key=lambda each: (each.trial.size(each.problem, 0), each.score)))
    failed = [(label, outcome) for label, outcome in zip(labels, outcomes, strict=True) if not outcome.ok]
    if not failed:
        return
    errors = [fit.error is not None for outcome in outcomes for fit in outcome.fits.values()]
    if error_score == "raise":
        raise_again(failed[0][1])
    if error_score == "raise" or all(errors):
        required(failed[0][1])
    reasons = "; ".join(f"at {label!r}, {outcome.error}" for label, outcome in failed)
    message = f"{sum(errors)} fits failed out of a total of {len(errors)}, and have no score: {reasons}"
    warnings.warn(message, FitFailedWarning, stacklevel=3)


def notes_on(outcomes: Sequence[Outcome], labels: Sequence[str]) -> list[str]:
    """The problem's notes, each failure, and each warning with the points that gave it."""
    warned: dict[str, list[str]] = {}
    for label, outcome in zip(labels, outcomes, strict=True):
        for warning in outcome.warnings:
            warned.setdefault(warning, []).append(label)
    return [
        *outcomes[0].problem.notes,
        *(f"Failed at {label}: {each.error}" for label, each in zip(labels, outcomes, strict=True) if each.error),
        *(f"Warned at {listing(points)}: {warning}" for warning, points in list(warned.items())[:_MOST_WARNINGS]),
    ]


def by_fold(outcomes: Sequence[Outcome], side: Literal["train", "test"], missing: float = np.nan) -> np.ndarray:
    """The train or test scores, with a row for each outcome and a column for each fold."""
    return np.array(
        [[missing if fit.error else getattr(fit, side).score for fit in outcome.fits.values()] for outcome in outcomes]
    )


def lines(x: Any, outcomes: Sequence[Outcome]) -> list[Line]:
    shown = outcomes[0].problem.metric.shown
    bounds = np.array([astuple(shown(each.estimate))[1:] if each.ok else (np.nan, np.nan) for each in outcomes])
    return [
        Line(x, shown(by_fold(outcomes, "test").mean(axis=1)), "new rows", *bounds.T),
        Line(x, shown(by_fold(outcomes, "train").mean(axis=1)), "training rows"),
    ]
