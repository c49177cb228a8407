"""Asks a fitted estimator for its predictions, and scores them."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from trynext.data.frames import Features, take
from trynext.engine.trial import Scored
from trynext.introspection.families import family_of_class
from trynext.pipelines.parts import Estimator, core, is_familiar, split
from trynext.problem.metrics.standard import Metric, Scorer
from trynext.problem.prediction import Prediction
from trynext.problem.problem import UNITS, Problem
from trynext.problem.stats.bootstrap import bootstrap_counts

# These predict their most probable class, so one pass over the rows gives both.
_MOST_PROBABLE = ("neighbors", "forest", "tree", "boosting", "network", "kernel", "blend", "bayes", "discriminant")
# With two classes, these predict by the sign of the margin.
_SIDE_OF_MARGIN = ("linear", "svm")


def ranks_by_class_margins(estimator: Estimator, problem: Problem) -> bool:
    """Whether a score of more than two classes ranks the rows by this estimator's decision function.

    scikit-learn's average precision prefers it to probabilities, which put the rows in another order.
    """
    if problem.metric.needs != "ranking" or len(problem.target.classes) <= 2:
        return False
    preferred = problem.metric.is_average_precision and problem.target.positive is None
    return hasattr(estimator, "decision_function") and (preferred or not hasattr(estimator, "predict_proba"))


def predict(fitted: Estimator, X: Features, problem: Problem, only_to_score: bool = False) -> Prediction:
    """With `only_to_score`, probabilities and margins are left out unless the problem's metric needs them."""
    if problem.task == "regression":
        return from_numbers(fitted.predict(X))
    target = problem.target
    if only_to_score and problem.metric.needs == "values":
        return Prediction(_classes(fitted, X, problem))
    known = target.encode(getattr(fitted, "classes_", target.classes))
    prediction = _classified(fitted, X, known, problem)
    if len(known) > 2 and ranks_by_class_margins(fitted, problem):
        return replace(prediction, class_margins=_class_margins(fitted, X, known, problem))
    return prediction


def _class_margins(fitted: Estimator, X: Features, known: np.ndarray, problem: Problem) -> np.ndarray | None:
    # In this shape, an SVM's decision function has a column for each pair of classes.
    if getattr(core(fitted), "decision_function_shape", None) == "ovo":
        return None
    given = np.asarray(fitted.decision_function(X), dtype=float)
    margins = np.full((len(given), len(problem.target.classes)), given.min())
    margins[:, known] = given
    return margins


def _classified(fitted: Estimator, X: Features, known: np.ndarray, problem: Problem) -> Prediction:
    target, final = problem.target, type(split(fitted)[1])
    family = family_of_class(final) if is_familiar(final) else None
    probabilities = margins = None
    if hasattr(fitted, "predict_proba"):
        most_probable = from_probabilities(np.asarray(fitted.predict_proba(X)), known, problem)
        if family and family.name in _MOST_PROBABLE:
            return most_probable
        probabilities = most_probable.probabilities
    if len(target.classes) == len(known) == 2 and hasattr(fitted, "decision_function"):
        margins = np.asarray(fitted.decision_function(X), dtype=float).ravel() * (1 if known[1] == 1 else -1)
        if family and family.name in _SIDE_OF_MARGIN and np.abs(margins).min() > 0:
            return Prediction((margins > 0).astype(int), probabilities, margins)
    return Prediction(_classes(fitted, X, problem), probabilities, margins)


def _classes(fitted: Estimator, X: Features, problem: Problem) -> np.ndarray:
    labels = np.asarray(fitted.predict(X))
    values = problem.target.encode(labels)
    # A regressor's 0.9 would be read as the class 0.
    if (values < 0).any() or (labels.dtype.kind == "f" and (labels % 1).any()):
        raise ValueError("the model predicted a label that is not in the target")
    return values


def from_numbers(outputs: Any) -> Prediction:
    values = np.asarray(outputs, dtype=float).ravel()
    if not np.isfinite(values).all():
        raise ValueError("the model predicted NaN or infinity")
    return Prediction(values)


def from_probabilities(given: np.ndarray, known: np.ndarray, problem: Problem) -> Prediction:
    """The most probable class. `known` are the positions of the classes that `given` has columns for."""
    if not np.isfinite(given).all():
        raise ValueError("the model predicted NaN for a probability")
    # A training fold may lack a rare class. The other classes must stay in their own columns.
    probabilities = np.zeros((len(problem.target.classes), len(given)), dtype=np.result_type(given, np.float32))
    probabilities[known] = given.T
    two = len(probabilities) == 2
    values = (probabilities[1] > probabilities[0]).astype(int) if two else probabilities.argmax(axis=0)
    return Prediction(values, probabilities.T)


def scored(
    problem: Problem,
    rows: np.ndarray,
    prediction: Prediction,
    units: np.ndarray | None = None,
    metric: Metric | None = None,
) -> Scored:
    """Score predictions by a metric that needs no estimator. With `units`, also work out the score's noise."""
    metric = (metric or problem.metric).at(rows)
    arguments = problem.target.values[rows], prediction, problem.weights_at(rows)
    if units is None:
        return Scored(rows, _finite(metric.rate(*arguments)), prediction)
    score, influence = metric.rate_and_influence(*arguments)
    return Scored(rows, _finite(score), prediction, np.bincount(units, influence, UNITS))


class ScorerFailed(Exception):
    """The user's scorer raised an exception, or gave no number, although the model can predict."""


def scored_by_scorer(
    problem: Problem, scorer: Scorer, fitted: Estimator, rows: np.ndarray, units: np.ndarray | None
) -> Scored:
    def call(chosen: np.ndarray) -> float:
        weights = {} if problem.weights is None else {"sample_weight": problem.weights[chosen]}
        return _finite(scorer.call(fitted, take(problem.X, chosen), problem.target.labels[chosen], **weights))

    try:
        score, noise = call(rows), np.zeros(UNITS)
    except MemoryError:
        raise
    except Exception as error:  # The user's scorer may raise anything.
        # The scorer calls the model. If the model is at fault, this raises the model's own error.
        if hasattr(fitted, "predict"):
            fitted.predict(take(problem.X, rows))
        raise ScorerFailed(f"{type(error).__name__}: {error}") from error
    if units is not None and len(problem.folds) == 1:
        # A single fold shows no spread, so bootstrap its units (the blocks of rows that are resampled together).
        counts = bootstrap_counts(units.max() + 1, UNITS, np.random.default_rng(problem.seed))
        draws = (times[units] for times in counts)
        for index, times in enumerate(draws):
            # A resample may be empty, or lack a rare class, and so have no score.
            with suppress(ValueError):
                noise[index] = (call(np.repeat(rows, times)) - score) / UNITS**0.5 if times.any() else 0
    # Nothing reads the predictions for training rows, which have no units.
    wanted = units is not None and hasattr(fitted, "predict")
    prediction = predict(fitted, take(problem.X, rows), problem) if wanted else None
    return Scored(rows, score, prediction, noise)


def _finite(score: Any) -> float:
    if not np.isfinite(score):
        raise ValueError(f"the score is {score}")
    return float(score)
