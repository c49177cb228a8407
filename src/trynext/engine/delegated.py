"""Curves that scikit-learn computes, because their inputs are not one target and a classifier or a regressor."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.utils import get_tags
from sklearn.utils.multiclass import type_of_target

from trynext.data.frames import Features, row_count
from trynext.display.words import count
from trynext.engine.setup import Model, copy_of, task_of
from trynext.engine.trial import Fit, Outcome, Scored, Trial
from trynext.errors import InputError
from trynext.models.named import Named
from trynext.problem.dataset import MIN_ROWS
from trynext.problem.folds import FOLDS, Fold
from trynext.problem.metrics.standard import Scorer
from trynext.problem.problem import Problem
from trynext.problem.target import Target

_SHARED = ("scoring", "cv", "groups", "params", "n_jobs")
_FAILED = "the fit or its score failed"


def is_delegated(model: Model, X: Features, y: Any, options: Mapping[str, Any]) -> bool:
    if (
        isinstance(model, str | Named)
        or not hasattr(model, "fit")
        or not (hasattr(X, "shape") or isinstance(X, list | tuple))
    ):
        return False
    several_targets = sparse.issparse(y) or np.shape(y)[1:] not in ((), (1,))
    routed = get_config()["enable_metadata_routing"] and any(
        options.get(name) is not None for name in ("params", "groups")
    )
    unusual = y is None or several_targets or routed or row_count(X) < MIN_ROWS
    return unusual or get_tags(copy_of(model)).input_tags.pairwise or not (options.get("task") or task_of(model))


def delegate(
    curve: Callable[..., Any], model: Model, X: Features, y: Any, shuffle: bool, options: Mapping[str, Any], **own: Any
) -> Any:
    """Call scikit-learn's function, with shuffled folds if `shuffle` is on and the user gave no splits."""
    if others := [
        name for name, value in options.items() if value is not None and name not in (*_SHARED, "random_state")
    ]:
        raise InputError(
            f"{others[0]} needs one target and a classifier or a regressor. Leave it out: scikit-learn computes this "
            "curve, so only its own arguments apply."
        )
    shared = {name: options.get(name) for name in _SHARED}
    if shuffle and isinstance(shared["cv"], Integral | None):
        classes = is_classifier(model) and y is not None and type_of_target(y) in ("binary", "multiclass")
        splitter = GroupKFold if shared["groups"] is not None else StratifiedKFold if classes else KFold
        shared["cv"] = splitter(shared["cv"] or FOLDS, shuffle=True, random_state=options.get("random_state", 0))
    return curve(model, X, y, **shared, **own)


class _DelegatedProblem(Problem):
    """A placeholder for a problem that scikit-learn scored. Only its size and the score's name are known."""

    def describe(self) -> str:
        return f"{count(self.rows, 'row')} · {self.metric.heading} · {count(len(self.folds), 'fold')} · by scikit-learn"


def as_outcomes(X: Features, scoring: Any, trials: Sequence[Trial], *tables: np.ndarray) -> list[Outcome]:
    """From the train and test scores, and perhaps the two times, each with a row for each trial."""
    rows, folds = np.arange(row_count(X)), tables[0].shape[1]
    name = scoring if isinstance(scoring, str) else "score"
    metric = Scorer(name, name.replace("_", " "), 0.0 if name.startswith("neg_") else None, float)
    # Intervals need only the ratio of test rows to training rows, which is taken to be that of k folds.
    fold = Fold(rows, rows[: max(1, len(rows) // max(1, folds - 1))])
    target = Target("regression", rows, rows, np.empty(0))
    problem = _DelegatedProblem(X=X, target=target, metric=metric, positions=rows, folds=(fold,) * folds)
    # Without predictions, the spread of a single split is unknown.
    noise = np.zeros(1) if folds > 1 else np.full(1, np.nan)

    def fit(train: float, test: float, *seconds: Any) -> Fit:
        if np.isnan(test):
            return Fit(error=_FAILED)
        return Fit(Scored(fold.test, test, None, noise), Scored(fold.train, train, None), *seconds)

    return [
        Outcome(problem, trial, dict(enumerate(map(fit, *by_fold))))
        for trial, *by_fold in zip(trials, *tables, strict=True)
    ]
