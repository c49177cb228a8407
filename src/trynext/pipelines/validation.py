"""Input checks for estimators that take any kind of `X`, and so cannot use scikit-learn's, which make it an array."""

from typing import Any

import numpy as np
from scipy import sparse

from trynext.data.frames import Features


def note_columns(estimator: Any, names: list[Any]) -> None:
    """Set the attributes by which callers know what `fit` was given."""
    estimator.n_features_in_ = len(names)
    if all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.array(names, dtype=object)


def check_width(estimator: Any, X: Features) -> None:
    """Columns without names are known by their places, so there must be as many as in `fit`."""
    shape, expected = getattr(X, "shape", ()), estimator.n_features_in_
    if hasattr(X, "columns") or not shape:
        return
    if len(shape) == 1 and expected > 1:
        raise ValueError(f"X is one row or one column. Reshape your data to a table of {expected} columns.")
    if len(shape) > 1 and shape[1] != expected:
        raise ValueError(
            f"X has {shape[1]} features, but {type(estimator).__name__} is expecting {expected} features as input."
        )


def check_dense(estimator: Any, X: Features) -> None:
    if sparse.issparse(X):
        raise TypeError(f"{type(estimator).__name__} needs dense columns, not a sparse matrix.")
