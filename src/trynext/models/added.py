"""Passes on only what a user's function adds to a frame."""

from collections.abc import Callable
from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from trynext.data.frames import Features, as_frame, column_names
from trynext.pipelines.validation import check_dense, check_width, note_columns


class Added(TransformerMixin, BaseEstimator):
    """Return only the columns that `function` adds, for a pipeline that picks columns by name and would drop them.

    Parameters
    ----------
    function : callable
        Takes a frame, and returns it with more columns.

    Examples
    --------
    >>> import pandas as pd
    >>> from trynext.models import Added
    >>> Added(lambda X: X.assign(area=X.side**2)).fit_transform(pd.DataFrame({"side": [2, 3]})).to_dict("list")
    {'area': [4, 9]}
    """

    def __init__(self, function: Callable[[Features], Features]) -> None:
        self.function = function

    def fit(self, X: Features, y: Any = None) -> Self:
        check_dense(self, X)
        self.given_ = column_names(X)
        note_columns(self, self.given_)
        return self

    def transform(self, X: Features) -> Any:
        check_is_fitted(self)
        check_width(self, X)
        return as_frame(self.function(X.copy() if hasattr(X, "copy") else X)).drop(columns=self.given_, errors="ignore")

    def __sklearn_tags__(self) -> Tags:
        """What it accepts is up to the function."""
        tags = super().__sklearn_tags__()
        tags.no_validation = True
        tags.transformer_tags.preserves_dtype = []
        return tags
