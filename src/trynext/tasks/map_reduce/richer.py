"""Tries whether a richer model removes any of a linear model's error. The curves alone cannot tell bias from noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trynext.engine.sums.linear import margins
from trynext.engine.sums.logistic import chances
from trynext.problem.estimate import Estimate
from trynext.problem.intervals import mean_of
from trynext.tasks.map_reduce.partitions import Subset
from trynext.tasks.map_reduce.survey import Survey, joined, labels_of

# With fewer sampled rows in the fold, the comparison says nothing.
MIN_TEST_ROWS = 50
# Each round grows a tree for each class, and this many trees take under a second.
ROUNDS, MAX_TREES = 100, 600
_SETTINGS = {"verbose": -1, "num_threads": 1, "max_bin": 63, "lambda_l2": 1.0, "deterministic": True}


@dataclass(frozen=True)
class Richer:
    """Boosted trees that started from the line and learned from `rows` rows removed this `share` of its error."""

    rows: int
    share: Estimate


def try_trees(survey: Survey, target: Any, fold: Subset, theta: np.ndarray, classes: list[Any]) -> Richer | None:
    """`theta` was fitted outside `fold`. So are the trees, and both are scored on its sample."""
    import lightgbm

    frame, cells = joined(survey.sample)
    test = fold.tests(cells)
    if test.sum() < MIN_TEST_ROWS:
        return None
    X = survey.design.matrix(frame)
    start, (codes, labels) = margins(X, theta), labels_of(frame[target])
    y = np.array([classes.index(label) for label in labels] if classes else labels, dtype=float)[codes]
    if classes:
        objective = (
            {"objective": "binary"} if len(classes) == 2 else {"objective": "multiclass", "num_class": len(classes)}
        )
        rows = lightgbm.Dataset(X[~test], y[~test], init_score=start[:, ~test].ravel())
    else:
        # LightGBM holds its target in single precision, which a large offset would swamp.
        objective, rows = {"objective": "l2"}, lightgbm.Dataset(X[~test], (y - start[0])[~test])
    trees = lightgbm.train(_SETTINGS | objective, rows, min(ROUNDS, MAX_TREES // len(theta)))
    added = np.asarray(trees.predict(X[test], raw_score=True)).reshape(test.sum(), -1).T
    before, after = (_losses(values, y[test], bool(classes)) for values in (start[:, test], start[:, test] + added))
    return Richer(int((~test).sum()), mean_of((before - after) / (before.mean() or 1)))


def _losses(values: np.ndarray, y: np.ndarray, classify: bool) -> np.ndarray:
    if not classify:
        return (values[0] - y) ** 2
    right = values[0] * y if len(values) == 1 else values[y.astype(int), np.arange(len(y))]
    return chances(values)[1] - right
