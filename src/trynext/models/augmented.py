"""Synthetic data: a model that also learns from distorted copies of its training rows."""

import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import column_or_1d, indexable

from trynext.data.frames import Features, copied, row_count, stacked
from trynext.errors import InputError
from trynext.pipelines.routing import fit_arguments
from trynext.pipelines.wrapper import Reweighing, Wrapper
from trynext.problem.problem import arguments_at

_GENERATORS = ("rng", "generator", "random_state", "seed")


class Augmented(Reweighing, Wrapper):
    """Fit a model to its rows and to distorted copies of them. Rows to predict are never distorted.

    Parameters
    ----------
    estimator : estimator
        The model to fit. A copy is fitted, and kept as `estimator_`.
    augment : callable, optional
        `augment(X)` returns `X` distorted, row for row; `augment(X, y)` returns any number of new rows as `(X, y)`. An
        argument named `rng` is given a seeded NumPy generator, and one named `random_state` or `seed` a number.
    copies : int, default 1
        How many times `augment` is called.
    random_state : int, default 0
        The seed.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from trynext.models import Augmented
    >>> model = Augmented(GaussianNB(), lambda X, rng: X + rng.normal(0, 0.1, X.shape), copies=2)
    >>> model.fit(np.array([[0.0], [1.0]]), [0, 1]).estimator_.class_count_
    array([3., 3.])
    """

    def __init__(
        self, estimator: Any, augment: Callable[..., Any] | None = None, copies: int = 1, random_state: int = 0
    ) -> None:
        self.estimator = estimator
        self.augment = augment
        self.copies = copies
        self.random_state = random_state

    def fit(self, X: Features, y: Any, sample_weight: Any = None, **arguments: Any) -> Self:
        X, y = indexable(X, column_or_1d(y, warn=True))
        rng, rows, labels = np.random.default_rng(self.random_state), X, [y]
        for _ in range(self.copies if self.augment else 0):
            new_rows, new_labels = self._distorted(X, y, rng)
            rows = stacked(rows, new_rows)
            labels.append(new_labels)
        if sample_weight is not None:
            given = np.asarray(sample_weight, dtype=float)
            sample_weight = np.concatenate(
                [given if np.array_equal(each, y) else np.full(len(each), given.mean()) for each in labels]
            )
        origins = np.concatenate([np.arange(len(each)) % len(y) for each in labels])
        arguments = fit_arguments(self.estimator, sample_weight) | arguments_at(arguments, origins, len(y))
        self.estimator_ = clone(self.estimator).fit(rows, np.concatenate(labels), **arguments)
        return self

    def _distorted(self, X: Features, y: np.ndarray, rng: np.random.Generator) -> tuple[Features, np.ndarray]:
        assert self.augment
        names = list(inspect.signature(self.augment).parameters.values())[1:]
        seed = int(rng.integers(2**31))
        random = {
            each.name: rng if each.name in _GENERATORS[:2] else seed for each in names if each.name in _GENERATORS
        }
        takes_y = any(each.name == "y" or each.default is each.empty for each in names[:1] if each.name not in random)
        given = self.augment(copied(X), *([y.copy()] if takes_y else []), **random)
        rows, labels = given if isinstance(given, tuple) and len(given) == 2 else (given, y)
        if rows is None or isinstance(rows, str) or row_count(rows) != len(labels):
            raise InputError(
                "The augment function is given all training rows at once. It must return as many rows, or (X, y)"
            )
        if isinstance(X, pd.DataFrame) and isinstance(rows, pd.DataFrame | pd.Series):
            if isinstance(rows, pd.Series) or set(rows.columns) != set(X.columns):
                raise InputError("The augment function changed which columns there are. Return the same ones.")
            if labels is y and _reordered(rows.index, X.index):
                raise InputError(
                    "The augment function changed the order of the rows, which parts them from their labels. "
                    "Keep the order, or return (X, y)."
                )
        return rows, np.asarray(labels)


def _reordered(index: pd.Index, before: pd.Index) -> bool:
    """Whether these are the same rows in another order. A default index may be a new frame's, so it does not count."""
    return not (index.equals(before) or index.equals(pd.RangeIndex(len(index)))) and bool(index.isin(before).all())
