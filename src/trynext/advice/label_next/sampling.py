"""Chooses a batch: the rows that a committee of copies of the model is least sure of, and a random share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from trynext.data.frames import Features
from trynext.engine.fitting import describe, isolated
from trynext.engine.predicting import predict
from trynext.engine.preparing import private, recording
from trynext.engine.run import required, run
from trynext.engine.trial import Trial
from trynext.errors import InputError
from trynext.introspection.families import family_of
from trynext.pipelines.parts import Estimator, core
from trynext.problem.folds import Fold
from trynext.problem.problem import Problem

# Each copy leaves out another fifth of the rows. Together they rank rows even for a model with no probabilities.
COMMITTEE = 5
# A classifier of these families grades its own doubt as well as a committee does, so one fit is enough.
_GRADED = ("linear", "boosting")
# One row in this many is drawn at random, which can find what the model is sure of and wrong about.
RANDOM_EVERY = 20


def committees(problem: Problem, estimator: Estimator, folds: Sequence[Fold]) -> list[list[Estimator]]:
    """For each fold, copies fitted on its training rows. One that fails, as for lack of a rare class, is left out."""
    rng, subsets = np.random.default_rng(problem.seed), []
    alone = problem.task == "classification" and getattr(family_of(estimator), "name", None) in _GRADED
    for fold in folds:
        rows = rng.permutation(fold.train)
        # Dealt out in the order of the target, so that every copy gets its share of each class.
        rows = rows[np.argsort(problem.target.values[rows], kind="stable")]
        kept = [rows] if alone else [np.delete(rows, np.s_[each::COMMITTEE]) for each in range(COMMITTEE)]
        subsets += [Fold(np.sort(each), fold.test) for each in kept]
    (outcome,) = run(replace(problem, folds=tuple(subsets)), [Trial(estimator, keep=True)], "Ranking rows").values()
    found = []
    for members in np.arange(len(subsets)).reshape(len(folds), -1).tolist():
        fitted = [outcome.fits[each].fitted for each in members if not outcome.fits[each].error]
        if not fitted:
            required(outcome.on(members))
        found.append(fitted)
    return found


def least_sure_first(problem: Problem, committee: Sequence[Estimator], X: Features) -> np.ndarray:
    """Positions in `X`: by the margin between the two likeliest classes, or by the variance of a predicted number."""
    try:
        with isolated(), recording():
            outputs = np.stack([_outputs(problem, fitted, private(X)) for fitted in committee], axis=1)
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"The model cannot predict the pool ({describe(error)}). Give it columns like those of the labelled rows."
        ) from error
    if problem.task == "regression":
        sureness = -outputs.var(axis=1)[:, 0]
    else:
        top = np.sort(outputs.mean(axis=1), axis=1)
        sureness = top[:, -1] - top[:, -2]
    # Ties are broken at random, since a file is often sorted.
    order = np.lexsort((np.random.default_rng(problem.seed).random(len(sureness)), sureness))
    # Rows with the same outputs from every copy are one row to the model, so repeats go last. Single precision hides
    # the rounding that depends on a row's place in the matrix.
    repeats = pd.DataFrame(outputs[order].reshape(len(order), -1).astype(np.float32)).duplicated().to_numpy()
    return order[np.argsort(repeats, kind="stable")]


def _outputs(problem: Problem, fitted: Estimator, X: Features) -> np.ndarray:
    """A column for each class, of probabilities, or else decision values, or else votes; or one column of numbers."""
    classes = len(problem.target.classes)
    if classes > 2 and hasattr(fitted, "decision_function") and not hasattr(fitted, "predict_proba"):
        if getattr(core(fitted), "decision_function_shape", None) == "ovo":
            core(fitted).set_params(decision_function_shape="ovr")
        given = np.asarray(fitted.decision_function(X), dtype=float)
        given = np.column_stack([-given, given]) if given.ndim == 1 else given
        values = np.full((len(given), classes), given.min())
        values[:, problem.target.encode(fitted.classes_)] = given
        return values
    prediction = predict(fitted, X, problem)
    if problem.task == "regression":
        return prediction.values[:, None]
    if prediction.probabilities is not None:
        return prediction.probabilities
    if prediction.margins is not None:
        return np.column_stack([-prediction.margins, prediction.margins])
    return np.eye(classes)[prediction.values]


def batch(order: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The first rows of `order` with random ones spread among them, and which are the random ones."""
    at_random = np.arange(size) % RANDOM_EVERY == RANDOM_EVERY // 2 - 1
    rows = np.empty(size, dtype=int)
    # These are drawn first and from all rows, so that they are a fair sample of the pool.
    rows[at_random] = rng.choice(order, at_random.sum(), replace=False)
    rows[~at_random] = order[~np.isin(order, rows[at_random])][: (~at_random).sum()]
    return rows, at_random
