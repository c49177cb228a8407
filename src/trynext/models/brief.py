"""A fit whose limit on iterations is meant to be reached."""

import warnings
from typing import Any, Self

from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from trynext.data.frames import Features
from trynext.pipelines.wrapper import Wrapper


class Brief(Wrapper):
    """Fit a model with no warning that it stopped at `max_iter`. For a network, stopping there regularizes it.

    Parameters
    ----------
    estimator : estimator
        The model to fit. A copy is fitted, and kept as `estimator_`.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from trynext.models import Brief
    >>> Brief(LogisticRegression(max_iter=1)).fit([[0], [1], [5]], [0, 0, 1]).estimator_.n_iter_.tolist()
    [1]
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Features, y: Any, **arguments: Any) -> Self:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.estimator_ = clone(self.estimator).fit(X, y, **arguments)
        return self
