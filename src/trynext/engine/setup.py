"""From what the user passed to an estimator and a problem."""

from dataclasses import replace
from typing import Any, TypeAlias, Unpack

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV

from trynext.engine.fitting import describe
from trynext.errors import InputError
from trynext.models.labels import EncodedLabels
from trynext.models.named import FIRST_MODEL, Named
from trynext.models.routing import by_owner, takes_weights
from trynext.models.structure import Estimator, core, seeded, split, with_final
from trynext.problem.options import Options, Task
from trynext.problem.problem import Problem, cut
from trynext.tables.frames import Features, row_count

Model: TypeAlias = Any


def set_up(model: Model, X: Features, y: Any, **options: Unpack[Options]) -> tuple[Estimator, Problem]:
    """The estimator is a seeded copy: the user's own is never fitted or changed."""
    model = Named(model or FIRST_MODEL) if model is None or isinstance(model, str) else model
    options["task"] = options.get("task") or task_of(model)
    problem = Problem.of(X, y, **options)
    estimator = resolve(model, problem)
    params = by_owner(estimator, cut(options.get("params") or {}, problem.positions, row_count(X)))
    notes = problem.notes
    if problem.weights is not None and not takes_weights(estimator):
        notes += (f"{type(core(estimator)).__name__} takes no weights, so they count in its score but not in its fit.",)
    return estimator, replace(problem, params=params, notes=notes)


def task_of(model: Model) -> Task | None:
    try:
        return "classification" if is_classifier(model) else "regression" if is_regressor(model) else None
    except (AttributeError, TypeError):
        return None


def resolve(model: Model, problem: Problem) -> Estimator:
    """A name or an estimator, as an unfitted estimator that suits the problem."""
    if isinstance(model, str | Named):
        estimator = (Named(model) if isinstance(model, str) else model).pipeline(problem.task, problem.X)
        if ignored := [column for role, column in problem.roles.items() if role in ("groups", "sample_weight")]:
            estimator.set_params(columns__ignore=ignored)
        if problem.metric.needs == "probabilities" and not hasattr(estimator, "predict_proba"):
            estimator = with_final(estimator, CalibratedClassifierCV(estimator[-1], cv=3, ensemble=False))
    else:
        estimator = _copy(model)
    classes = problem.target.classes
    numbered = classes.dtype.kind in "biuf" and np.array_equal(classes, np.arange(len(classes)))
    if len(classes) and type(core(estimator)).__module__.startswith("xgboost") and not (numbered and len(classes) == 2):
        estimator = with_final(estimator, EncodedLabels(split(estimator)[1]))
    return seeded(estimator, problem.seed)


def _copy(model: Model) -> Estimator:
    if isinstance(model, type):
        raise InputError(f"The model is the class {model.__name__}. Pass an instance of it: {model.__name__}().")
    if not hasattr(model, "fit"):
        raise InputError(
            f"The model is a {type(model).__name__}, which has no fit method. Pass an estimator, a pipeline or a name."
        )
    try:
        return clone(model)
    except Exception as error:
        raise InputError(
            f"The model cannot be copied ({describe(error)}). Derive it from sklearn.base.BaseEstimator, and have "
            "__init__ store each argument unchanged."
        ) from error
