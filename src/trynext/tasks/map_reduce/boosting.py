"""Measures a linear model's bias by how much error boosted trees remove. Curves alone cannot tell bias from noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trynext.pipelines.boosting import boosting, has_lightgbm
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.intervals import mean_of
from trynext.solvers.logistic import margins, one_hot, probabilities_of
from trynext.tasks.map_reduce.partitions import Plan, Subset
from trynext.tasks.map_reduce.survey import Survey, joined, labels_of

# With fewer sampled rows in the fold, the comparison says nothing.
MIN_TEST_ROWS = 50
ROUNDS = 100
# Each round grows a tree for each class. Rounds are cut to stay within this many trees, which take under a second.
MAX_TREES = 600
# A floor on p(1 - p). Without it, the Newton step for a confidently wrong row would be huge.
_LEAST_HESSIAN = 0.05
_SETTINGS = {"verbose": -1, "num_threads": 1, "max_bin": 63, "lambda_l2": 1.0, "deterministic": True}


@dataclass(frozen=True)
class BoostingGain:
    """The `share` of the linear model's error that boosted trees removed, and the `rows` that they learned from."""

    rows: int
    share: Estimate


def try_trees(survey: Survey, plan: Plan, fold: Subset, theta: np.ndarray, classes: list[Any]) -> BoostingGain | None:
    """Boost from the linear model `theta` on the sampled rows outside `fold`, and compare the two inside it."""
    frame, cells = joined(survey.sample)
    test = fold.tests(cells)
    if test.sum() < MIN_TEST_ROWS:
        return None
    X = survey.design.matrix(frame)
    start, (codes, labels) = margins(X, theta), labels_of(frame[plan.target])
    y = np.array([classes.index(label) for label in labels] if classes else labels, dtype=float)[codes]
    # Trees would use the time to memorize stretches of the past, which says nothing about later rows.
    X[:, [feature.column == plan.time for feature in survey.design.features]] = 0
    boost = _lightgbm_margins if has_lightgbm() else _newton_margins
    added = boost(X[~test], y[~test], start[:, ~test], bool(classes), X[test])
    before, after = (_losses(values, y[test], bool(classes)) for values in (start[:, test], start[:, test] + added))
    return BoostingGain(int((~test).sum()), mean_of((before - after) / (before.mean() or 1)))


def _lightgbm_margins(X: Any, y: np.ndarray, start: np.ndarray, classify: bool, new: Any) -> np.ndarray:
    """Boost from the raw scores `start`, and return what the trees add to the raw scores of the `new` rows."""
    import lightgbm

    if classify:
        objective = {"objective": "binary"} if len(start) == 1 else {"objective": "multiclass", "num_class": len(start)}
        rows = lightgbm.Dataset(X, y, init_score=start.ravel())
    else:
        # LightGBM holds its target in single precision, which a large offset would swamp.
        objective, rows = {"objective": "l2"}, lightgbm.Dataset(X, y - start[0])
    trees = lightgbm.train(_SETTINGS | objective, rows, min(ROUNDS, MAX_TREES // len(start)))
    return np.asarray(trees.predict(new, raw_score=True)).reshape(new.shape[0], -1).T


def _newton_margins(X: Any, y: np.ndarray, start: np.ndarray, classify: bool, new: Any) -> np.ndarray:
    """The same without LightGBM. scikit-learn's trees cannot start from margins, so they fit one Newton step."""
    residuals, hessians = y - start, np.ones_like(start)
    if classify:
        probabilities = probabilities_of(start)[0]
        residuals = one_hot(y, len(start)) - probabilities
        hessians = np.maximum(probabilities * (1 - probabilities), _LEAST_HESSIAN)
        if len(start) > 1:
            # All classes step at once, which overshoots. LightGBM damps its steps by the same factor.
            hessians *= len(start) / (len(start) - 1)
    trees = boosting(False, n_estimators=min(ROUNDS, MAX_TREES // len(start)), max_bin=63, reg_lambda=1, random_state=0)
    steps = zip(residuals / hessians, hessians, strict=True)
    return np.array([trees.fit(X, step, sample_weight=weights).predict(new) for step, weights in steps])


def _losses(values: np.ndarray, y: np.ndarray, classify: bool) -> np.ndarray:
    if not classify:
        return (values[0] - y) ** 2
    right = values[0] * y if len(values) == 1 else values[y.astype(int), np.arange(len(y))]
    return probabilities_of(values)[1] - right
