"""Two quick models, ridge and extra trees, with which the checks measure what can be learned from some columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import sparse
from scipy.stats import rankdata
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.tree import ExtraTreeRegressor
from sklearn.utils import check_array

from trynext.data.frames import Features
from trynext.display.words import percent
from trynext.models.columns import Columns
from trynext.problem.folds import Split
from trynext.problem.metrics.standard import roc_auc
from trynext.problem.target import Target

# A leak is a large effect, so a sample of this many rows shows it.
SAMPLE_ROWS = 2_000
# With fewer rows, even a perfect fit can be chance.
MIN_ROWS = 30
# By chance alone, held-out predictions explain less than CHANCE_ROWS / rows of the target's variance.
CHANCE_ROWS = 9
# Classes beyond this many are pooled, since each class costs one output column.
MAX_CLASSES = 30
_TREES = 12
_COLUMNS_A_SPLIT = 20
_FOLDS = 3


@dataclass(frozen=True, eq=False)
class Response:
    """The target of some rows as a matrix to regress on: one column for a number or two classes, or else one-hot."""

    values: np.ndarray
    scale: Literal["number", "rank", "binary", "classes"]

    @classmethod
    def of(cls, target: Target, rows: np.ndarray, ranked: bool = False) -> "Response":
        values = target.values[rows]
        if target.task == "regression":
            return cls((rankdata(values) if ranked else values)[:, None], "rank" if ranked else "number")
        if len(target.classes) == 2:
            return cls(values[:, None].astype(float), "binary")
        places = np.argsort(np.argsort(-np.bincount(values), kind="stable"))
        places = np.minimum(places[values], MAX_CLASSES)
        return cls(np.eye(places.max() + 1)[places], "classes")

    @property
    def centered(self) -> np.ndarray:
        return self.values - self.values.mean(axis=0)

    def unexplained(self, predicted: np.ndarray) -> float:
        """The share of the target's variance that these predictions leave: 1 - R²."""
        return float(np.square(self.values - predicted).sum() / max(np.square(self.centered).sum(), 1e-300))

    def error(self, predicted: np.ndarray) -> float:
        """0 for perfect predictions and 1 for useless ones, on the scale of R², ROC AUC or accuracy."""
        if self.scale == "binary":
            ranks, hit = np.unique(predicted[:, 0], return_inverse=True)[1], self.values[:, 0]
            return 2 * (1 - roc_auc(np.bincount(ranks, hit), np.bincount(ranks, 1 - hit))[0])
        if self.scale == "classes":
            return float((predicted.argmax(axis=1) != self.values.argmax(axis=1)).mean() / self._chance_error)
        return self.unexplained(predicted)

    @property
    def _chance_error(self) -> float:
        return 1 - self.values.mean(axis=0).max()

    def as_score(self, error: float) -> str:
        """An `error` as the score that users know, such as "AUC 0.998"."""
        if self.scale == "classes":
            return f"accuracy {percent(1 - error * self._chance_error)}"
        if self.scale == "binary":
            return f"AUC {1 - error / 2:.3f}"
        return f"R² {1 - error:.3f}" + (" on ranks" if self.scale == "rank" else "")


def sample(target: Target, rng: np.random.Generator, size: int = SAMPLE_ROWS) -> np.ndarray:
    """Up to `size` rows in random order, with the classes as nearly balanced as their sizes allow."""
    rows = rng.permutation(len(target.values))
    if target.task == "classification" and len(rows) > size:
        rows = rows[np.argsort(target.values[rows], kind="stable")]
        codes = target.values[rows]
        place = np.arange(len(rows)) - np.searchsorted(codes, codes)
        return rng.permutation(rows[np.argsort(place, kind="stable")[:size]])
    return rows[:size]


def design_matrix(X: Features) -> Any:
    if isinstance(X, pd.DataFrame) and (X.dtypes == "object").any():
        # Cells such as lists, which only the user's own model can read, count as their text.
        X = X.apply(lambda column: column.map(str, na_action="ignore") if infer_dtype(column) == "mixed" else column)
    return Columns().fit_transform(X) if X.shape[1] else np.zeros((X.shape[0], 1))


def grouped_splits(units: np.ndarray) -> list[Split]:
    """Folds that keep the rows of each unit together. Units must be numbered at random."""
    sides = units % _FOLDS
    return [(np.flatnonzero(sides != side), np.flatnonzero(sides == side)) for side in np.unique(sides)]


def out_of_fold(matrix: Any, targets: np.ndarray, splits: Sequence[Split] | None = None) -> list[np.ndarray]:
    """Out-of-fold predictions of ridge, of extra trees, and their mean. Rows that no split tests are NaN."""
    rows, width = matrix.shape
    splits = grouped_splits(np.arange(rows)) if splits is None else splits
    line, forest = ridge_out_of_fold(matrix, targets, splits), np.full(targets.shape, np.nan)
    for train, test in splits:
        trees = extra_trees(matrix[train], targets[train], _TREES, 2, max(_COLUMNS_A_SPLIT, int(width**0.5)))
        asked = check_array(matrix[test], "csr", dtype=np.float32)
        forest[test] = sum(tree.predict(asked, check_input=False).reshape(len(test), -1) for tree in trees) / _TREES
    return [line, forest, (line + forest) / 2]


def ridge_out_of_fold(matrix: Any, targets: np.ndarray, splits: Sequence[Split]) -> np.ndarray:
    model, predicted = Ridge(alpha=1.0 if sparse.issparse(matrix) else matrix.shape[1]), np.full(targets.shape, np.nan)
    for train, test in splits:
        predicted[test] = model.fit(matrix[train], targets[train]).predict(matrix[test]).reshape(len(test), -1)
    return predicted


def extra_trees(matrix: Any, targets: np.ndarray, count: int, leaf: int, columns: int) -> list[ExtraTreeRegressor]:
    """The trees of `ExtraTreesRegressor(random_state=0)`, without its overhead, which is large on so few rows."""
    matrix = check_array(matrix, "csc", dtype=np.float32, order="F")
    seeds = np.random.RandomState(0).randint(np.iinfo(np.int32).max, size=count)
    settings = {"min_samples_leaf": leaf, "max_features": min(matrix.shape[1], columns)}
    with config_context(skip_parameter_validation=True):
        return [
            ExtraTreeRegressor(**settings, random_state=seed).fit(matrix, targets, check_input=False) for seed in seeds
        ]
