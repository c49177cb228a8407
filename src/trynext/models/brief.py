"""A fit whose limit on iterations is meant to be reached."""

import warnings
from typing import Any, Self

from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from trynext.data.frames import Features
from trynext.pipelines.wrapper import Wrapper


class Brief(Wrapper):
    """Fit `estimator` with no warning that it stopped at `max_iter`. For a network, stopping there regularizes it."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Features, y: Any, **arguments: Any) -> Self:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.estimator_ = clone(self.estimator).fit(X, y, **arguments)
        return self
