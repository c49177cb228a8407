"""How related each column is to the target, for transformers, which are not told whether it is a class or a number."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin, f_classif, f_regression
from sklearn.utils.validation import check_is_fitted, validate_data

from trynext.models.base import NeedsTarget, TakesSparse
from trynext.problem.target import detect_task

MAX_TARGET_COLUMNS = 32


def relevance(X: Any, y: Any) -> np.ndarray:
    """Each column's F statistic, with zero for a constant column."""
    test = f_classif if detect_task(y) == "classification" else f_regression
    with warnings.catch_warnings(action="ignore"):
        return np.nan_to_num(test(X, np.asarray(y))[0])


def target_columns(y: Any) -> np.ndarray:
    """Standardized columns: one for a quantity or for two classes, else one for each common class."""
    if detect_task(y) == "regression":
        targets = np.asarray(y, dtype=float).reshape(-1, 1)
    else:
        codes, levels = pd.factorize(np.asarray(y).ravel(), sort=True)
        common = np.argsort(-np.bincount(codes), kind="stable")[: 1 if len(levels) == 2 else MAX_TARGET_COLUMNS]
        targets = (codes[:, None] == common).astype(float)
    return (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 1e-12)


class Strongest(SelectorMixin, NeedsTarget, TakesSparse):
    """Keep the columns that are most related to the target, by their F statistic.

    Parameters
    ----------
    k : int, default 10
        How many to keep. If there are fewer, all are kept.

    Examples
    --------
    >>> from trynext.models import Strongest
    >>> Strongest(1).fit([[5, 0], [1, 1], [2, 8], [4, 9]], ["a", "a", "b", "b"]).get_support().tolist()
    [False, True]
    """

    def __init__(self, k: int = 10) -> None:
        self.k = k

    def fit(self, X: Any, y: Any) -> Self:
        self.scores_ = relevance(*validate_data(self, X, y, accept_sparse="csr"))
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(len(self.scores_)), np.argsort(-self.scores_, kind="stable")[: self.k])
