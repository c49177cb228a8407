"""Adversarial validation: whether a quick, cross-fitted model can tell two sets of rows apart."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from trynext.pipelines.boosting import boosting
from trynext.problem.metrics.standard import roc_auc

FOLDS = 3
_MAX_FITTED = 5_000
_MIN_FITTED = 10


def quick_model(matrix: Any, target: np.ndarray, weights: np.ndarray) -> Callable[[Any], np.ndarray]:
    """A ridge regression, and trees on what it leaves. `target` has one column or several."""
    if len(target) < _MIN_FITTED or not matrix.shape[1]:
        mean = np.average(target, axis=0, weights=weights) if len(target) else np.zeros(target.shape[1:])
        return lambda rows: np.broadcast_to(mean, (rows.shape[0], *target.shape[1:]))
    weights, scale = weights / weights.mean(), target.std() or 1
    is_sparse = sparse.issparse(matrix)
    filled = sparse.csr_matrix if is_sparse else np.nan_to_num
    line = Ridge(alpha=1.0 if is_sparse else matrix.shape[1]).fit(filled(matrix), target, weights)
    trees = (
        ExtraTreesRegressor(20, min_samples_leaf=2, max_features="sqrt" if is_sparse else 0.5, random_state=0)
        if target.ndim > 1 or is_sparse
        else boosting(False, n_estimators=30, learning_rate=0.15, num_leaves=8, max_bin=63, reg_lambda=10, n_jobs=1)
    )
    trees.fit(matrix, (target - line.predict(filled(matrix))) / scale, sample_weight=weights)
    return lambda rows: line.predict(filled(rows)) + scale * trees.predict(rows)


def fold_models(
    matrix: Any, target: np.ndarray, weights: np.ndarray, folds: np.ndarray, rng: np.random.Generator
) -> list[Callable[..., Any]]:
    """For each fold, a model of the other folds' rows that have weight."""
    order = rng.permutation(np.flatnonzero(weights))
    fitted = [order[folds[order] != fold][:_MAX_FITTED] for fold in range(FOLDS)]
    return [quick_model(matrix[rows], target[rows], weights[rows]) for rows in fitted]


def by_fold(models: list[Callable[..., Any]], matrix: Any, folds: np.ndarray) -> np.ndarray:
    pieces = [models[fold](matrix[folds == fold]) for fold in np.unique(folds)]
    return np.concatenate(pieces)[np.argsort(np.argsort(folds, kind="stable"))]


def tell_apart(
    matrix: Any, second: np.ndarray, weights: np.ndarray, folds: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float, np.ndarray]:
    """Out-of-fold margins that are higher for rows of the `second` set, their AUC, and each row's influence on it."""
    margins = by_fold(fold_models(matrix, 1.0 * second, weights, folds, rng), matrix, folds)
    ranks = np.unique(margins, return_inverse=True)[1]
    auc, up, down = roc_auc(np.bincount(ranks, weights * second), np.bincount(ranks, weights * ~second))
    return margins, auc, weights * np.where(second, up[ranks], down[ranks])
