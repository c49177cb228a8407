"""Asks a fitted estimator for its predictions, and scores them."""

from typing import Any

import numpy as np

from trynext.engine.trial import Scored
from trynext.models.families import FAMILIES
from trynext.models.structure import Estimator, is_familiar, split
from trynext.problem.metrics import Metric, Scorer
from trynext.problem.prediction import Prediction
from trynext.problem.problem import UNITS, Problem
from trynext.tables.frames import Features, take

# These predict their most probable class, so one pass over the rows gives both.
_MOST_PROBABLE = ("neighbors", "forest", "tree", "boosting", "network", "kernel", "blend")


def predict(fitted: Estimator, X: Features, problem: Problem) -> Prediction:
    if problem.task == "regression":
        values = np.asarray(fitted.predict(X), dtype=float).ravel()
        if not np.isfinite(values).all():
            raise ValueError("the model predicted NaN or infinity")
        return Prediction(values)
    target = problem.target
    known = target.encode(getattr(fitted, "classes_", target.classes))
    probabilities = margins = None
    if hasattr(fitted, "predict_proba"):
        given = np.asarray(fitted.predict_proba(X))
        if not np.isfinite(given).all():
            raise ValueError("the model predicted NaN for a probability")
        # A training fold may lack a rare class. The other classes must stay in their own columns.
        probabilities = np.zeros((len(given), len(target.classes)), dtype=np.result_type(given, np.float32))
        probabilities[:, known] = given
    final = type(split(fitted)[1])
    family = FAMILIES.get(final.__name__)
    if probabilities is not None and family and family.name in _MOST_PROBABLE and is_familiar(final):
        return Prediction(probabilities.argmax(axis=1), probabilities)
    if len(target.classes) == len(known) == 2 and hasattr(fitted, "decision_function"):
        margins = np.asarray(fitted.decision_function(X), dtype=float).ravel() * (1 if known[1] == 1 else -1)
    values = target.encode(fitted.predict(X))
    if (values < 0).any():
        raise ValueError("the model predicted a label that is not in the target")
    return Prediction(values, probabilities, margins)


def scored(
    problem: Problem,
    rows: np.ndarray,
    prediction: Prediction,
    units: np.ndarray | None = None,
    metric: Metric | None = None,
) -> Scored:
    """Score predictions by a metric that needs no estimator. With `units`, also work out the score's noise."""
    metric = metric or problem.metric
    arguments = problem.target.values[rows], prediction, problem.weights_at(rows)
    noise = None if units is None else np.bincount(units, metric.influence(*arguments), UNITS)
    return Scored(rows, _finite(metric.rate(*arguments)), prediction, noise)


def scored_by_scorer(
    problem: Problem, scorer: Scorer, fitted: Estimator, rows: np.ndarray, units: np.ndarray | None
) -> Scored:
    def call(chosen: np.ndarray) -> float:
        weights = {} if problem.weights is None else {"sample_weight": problem.weights[chosen]}
        return _finite(scorer.call(fitted, take(problem.X, chosen), problem.target.labels[chosen], **weights))

    score, noise = call(rows), np.zeros(UNITS)
    if units is not None and len(problem.folds) == 1:
        # With no other fold to show the spread, bootstrap this one's units.
        rng = np.random.default_rng(problem.seed)
        draws = (rng.poisson(1, UNITS)[units] for _ in range(UNITS))
        noise = (
            np.nan_to_num([call(np.repeat(rows, times)) - score if times.any() else 0 for times in draws]) / UNITS**0.5
        )
    prediction = predict(fitted, take(problem.X, rows), problem) if hasattr(fitted, "predict") else None
    return Scored(rows, score, prediction, noise)


def _finite(score: Any) -> float:
    if not np.isfinite(score):
        raise ValueError(f"the score is {score}")
    return float(score)
