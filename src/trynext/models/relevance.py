"""A quick measure of how related each column is to the target."""

import warnings
from typing import Any

import numpy as np
from sklearn.feature_selection import f_classif, f_regression

from trynext.problem.target import detect_task


def relevance(X: Any, y: Any) -> np.ndarray:
    """Each column's F statistic, with zero for a constant column."""
    test = f_classif if detect_task(y) == "classification" else f_regression
    with warnings.catch_warnings(action="ignore"):
        return np.nan_to_num(test(X, np.asarray(y))[0])
