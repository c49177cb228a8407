"""Passes on only what a user's function adds to a frame."""

from collections.abc import Callable
from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin

from trynext.tables.frames import Features, as_frame, column_names


class Added(TransformerMixin, BaseEstimator):
    """The columns that `function` adds, for a pipeline that picks its columns by name and would drop them."""

    def __init__(self, function: Callable[[Features], Features]) -> None:
        self.function = function

    def fit(self, X: Features, y: Any = None) -> Self:
        self.given_ = column_names(X)
        return self

    def transform(self, X: Features) -> Any:
        return as_frame(self.function(X.copy() if hasattr(X, "copy") else X)).drop(columns=self.given_, errors="ignore")
