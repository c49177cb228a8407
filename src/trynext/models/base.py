"""What several estimators share: their scikit-learn tags, the reading of a frame, and a fit to some of the rows."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from trynext.data.frames import Features, as_frame, take
from trynext.pipelines.validation import check_dense, check_width, note_columns
from trynext.problem.problem import arguments_at


class NeedsTarget(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class TakesSparse(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class FrameTransformer(TransformerMixin, BaseEstimator):
    """Takes columns of any type, with missing values, so scikit-learn's own checks of the input do not apply."""

    def _training_frame(self, X: Features) -> pd.DataFrame:
        check_dense(self, X)
        frame = as_frame(X)
        note_columns(self, frame.columns.tolist())
        return frame

    def _new_frame(self, X: Features) -> pd.DataFrame:
        check_is_fitted(self)
        check_width(self, X)
        return as_frame(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.no_validation = True
        return tags


class TextTransformer(TransformerMixin, BaseEstimator):
    """Takes a list of texts, and learns nothing from them."""

    def fit(self, X: Iterable[str], y: Any = None) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags


def fitted_to_rows(estimator: Any, X: Features, y: np.ndarray, rows: np.ndarray, arguments: dict[str, Any]) -> Any:
    """A fitted copy. Arguments that have a value for each row, such as weights, are cut to the same rows."""
    return clone(estimator).fit(take(X, rows), y[rows], **arguments_at(arguments, rows, len(y)))
