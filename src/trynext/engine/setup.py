"""From what the user passed to an estimator and a problem."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias, Unpack

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from trynext.data.convert import unread_cells
from trynext.data.frames import Features, row_count
from trynext.data.schema import holds_numbers
from trynext.display.words import count, listing, percent
from trynext.engine.exposure import hide_exposure
from trynext.engine.fitting import describe
from trynext.engine.in_time import horizon_for
from trynext.errors import InputError
from trynext.introspection.boosters import Params, copyable, with_encoded_labels, with_stopping_rows
from trynext.introspection.losses import fitted_for
from trynext.introspection.trained import is_fitted
from trynext.keywords import keyword
from trynext.models.columns import Columns, left_out_by
from trynext.models.exposure import PerExposure
from trynext.models.named import FIRST_MODEL, Named
from trynext.models.stopping import EarlyStopping
from trynext.pipelines.parts import Estimator, core, parts, seeded, split, with_final
from trynext.pipelines.routing import by_owner, takes_weights
from trynext.problem.options import Options, Task
from trynext.problem.problem import Problem, arguments_at

Model: TypeAlias = Any


def set_up(model: Model, X: Features, y: Any, **options: Unpack[Options]) -> tuple[Estimator, Problem]:
    """The estimator is a seeded copy: the user's own is never fitted or changed."""
    model = model() if inspect.isfunction(model) and not inspect.signature(model).parameters else model
    model = Named(model or FIRST_MODEL) if model is None or isinstance(model, str) else model
    if isinstance(model, PerExposure):
        if options.get("exposure") is None and model.column is None:
            raise InputError(f"The model is one of a rate. Give each row's exposure with {keyword('exposure')}.")
        options["exposure"] = model.column if options.get("exposure") is None else options["exposure"]
        model = model.estimator
    options["task"] = options.get("task") or task_of(model)
    options["horizon"] = horizon_for(copy_of(model), options)
    problem = hide_exposure(model, Problem.of(X, y, **options))
    estimator = _as_given(model, problem)
    given = by_owner(estimator, arguments_at(_checked(options.get("params")), problem.positions, row_count(X)))
    estimator, params = _self_contained(estimator, problem, given)
    notes = problem.notes
    if is_fitted(core(model)) and not is_fitted(core(estimator)):
        notes += ("The model was already fitted. A copy with its settings was fitted afresh on each fold instead.",)
    if stopping := next((part for part in parts(estimator) if isinstance(part, EarlyStopping)), None):
        notes += (f"Early stopping watches {percent(stopping.share)} of each fit's training rows, and no other rows.",)
    if problem.weights is not None and not takes_weights(estimator):
        sampled = any(hasattr(part, "fit_resample") for part in parts(estimator))
        who = "A pipeline that resamples its rows" if sampled else type(core(estimator)).__name__
        notes += (f"{who} takes no weights, so they count in its score but not in its fit.",)
    return estimator, replace(problem, params=params, notes=notes + left_out_notes(estimator, problem))


def left_out_notes(estimator: Estimator, problem: Problem) -> tuple[str, ...]:
    """A sentence for each reason why a first step of `Columns`, as in a named model, leaves columns or cells out."""
    first = next((step for _, step in split(estimator)[0]), None)
    if not isinstance(first, Columns) or problem.frame is None:
        return ()
    names: dict[str, list[str]] = {}
    for name, why in left_out_by(first, problem.frame).items():
        names.setdefault(why, []).append(f'"{name}"')
    notes = [f"Left out as {why}: {listing(each)}." for why, each in names.items()]
    for name, column in problem.frame.select_dtypes(exclude="number").items():
        if name not in first.ignore and holds_numbers(column) and len(cells := column[unread_cells(column)]):
            example = f'such as "{str(cells.iloc[0])[:40]}"'
            notes.append(f'Read as missing among the quantities in "{name}": {count(len(cells), "value")}, {example}.')
    return tuple(notes)


def task_of(model: Model) -> Task | None:
    if not hasattr(model, "__sklearn_tags__"):
        return None
    try:
        return "classification" if is_classifier(model) else "regression" if is_regressor(model) else None
    except (AttributeError, TypeError):
        return None


def resolve(model: Model, problem: Problem) -> Estimator:
    """A name or an estimator, as an unfitted estimator that suits the problem."""
    return _self_contained(_as_given(model, problem), problem, {})[0]


def _checked(params: Any) -> Mapping[str, Any]:
    if params is not None and not isinstance(params, Mapping):
        raise InputError('params must be a dict of arguments for fit, such as {"model__sample_weight": weights}.')
    return params or {}


def _self_contained(estimator: Estimator, problem: Problem, params: Params) -> tuple[Estimator, Params]:
    """An estimator that needs only `X` and `y` to stop early and to read the labels, and the params still needed."""
    in_time_order = problem.time_index is not None and bool((np.diff(problem.time_index.ticks) >= 0).all())
    estimator, params = with_stopping_rows(estimator, params, not in_time_order, problem.seed)
    return seeded(with_encoded_labels(estimator, problem.target.classes), problem.seed), params


def _as_given(model: Model, problem: Problem) -> Estimator:
    estimator = Named(model) if isinstance(model, str) else copy_of(model)
    for named in [part for part in parts(estimator, frozen=False) if isinstance(part, Named)]:
        _configure_named(named, problem)
    if isinstance(estimator, Named):
        estimator = _for_the_score(estimator, problem, problem.X)
        if problem.metric.needs == "probabilities" and not hasattr(estimator, "predict_proba"):
            estimator = with_final(estimator, CalibratedClassifierCV(estimator[-1], cv=3, ensemble=False))
        return estimator
    # Replace a named last step by its estimator, so that remedies can change its settings. "bayes" stays, because it
    # picks its estimator from the columns that reach it.
    if isinstance(estimator, Pipeline) and isinstance(last := estimator[-1], Named) and last.name != "bayes":
        estimator.set_params(**{estimator.steps[-1][0]: _for_the_score(last, problem)})
    if get_tags(estimator).input_tags.pairwise:
        raise InputError(
            "The model takes a precomputed matrix of pairs of rows. Pass one that takes the rows themselves."
        )
    first = next((step for _, step in split(estimator)[0]), None)
    if hasattr(problem.X, "columns") and isinstance(first, CountVectorizer | HashingVectorizer):
        name = type(first).__name__
        column = repr(problem.columns[0]) if len(problem.columns) == 1 else "TEXT_COLUMN"
        raise InputError(
            f"The model starts with {name}, which takes a list of texts and not a table. "
            f"Start it with make_column_transformer(({name}(), {column})) from sklearn.compose."
        )
    return estimator


def _for_the_score(named: Named, problem: Problem, X: Features = None) -> Estimator:
    """A named model's pipeline, with the loss that the score counts, unless the user has set one."""
    pipeline, chosen = named.pipeline(problem.task, X), named.get_params().keys() & {"objective", "loss", "criterion"}
    return pipeline if chosen else fitted_for(pipeline, problem.metric.objective)


def _configure_named(named: Named, problem: Problem) -> None:
    """Give a named model the problem's task and hidden columns. Inside a wrapper it would not know them."""
    named.set_params(task=named.task or problem.task)
    if problem.hidden:
        own = named.pipeline(problem.task)[0].ignore
        named.set_params(ignore=(*([own] if isinstance(own, str) else own), *problem.hidden))


def copy_of(model: Model) -> Estimator:
    if isinstance(model, type):
        raise InputError(f"The model is the class {model.__name__}. Pass an instance of it: {model.__name__}().")
    if not hasattr(model, "fit"):
        raise InputError(
            f"The model is a {type(model).__name__}, which has no fit method. Pass an estimator, a pipeline or a name."
        )
    try:
        copy = clone(copyable(model))
        # Without tags it cannot be a step of a pipeline, which most remedies make it.
        get_tags(copy)
    except Exception as error:
        raise InputError(
            f"The model is not a scikit-learn estimator ({describe(error)}). Derive it from "
            "sklearn.base.BaseEstimator, and have __init__ store each argument unchanged."
        ) from error
    return copy
