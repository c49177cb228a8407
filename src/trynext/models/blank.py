"""Takes columns away from a model that may expect them to be there."""

from collections.abc import Sequence
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from trynext.data.frames import Features, as_frame, column_names
from trynext.models.base import FrameTransformer, TakesSparse
from trynext.pipelines.validation import check_width, note_columns


class Blank(FrameTransformer, TakesSparse):
    """Make some columns constant, so that they tell the model nothing while a pipeline that names them still runs.

    The output has the type and the columns of the training input, so new rows need not have the blanked columns.

    Parameters
    ----------
    columns : list
        The columns' names, or their positions in an array.

    Examples
    --------
    >>> import numpy as np
    >>> from trynext.models import Blank
    >>> Blank([0]).fit_transform(np.array([[1, 2], [3, 4]])).tolist()
    [[1, 2], [1, 4]]
    """

    def __init__(self, columns: Sequence[Any] = ()) -> None:
        self.columns = columns

    def fit(self, X: Features, y: Any = None) -> Self:
        self.order_ = column_names(X)
        note_columns(self, self.order_)
        frame = None if sparse.issparse(X) else as_frame(X)
        self.constants_ = [0 if frame is None else _typical(frame[name]) for name in self.columns]
        self.dtypes_ = {name: str(X[name].dtype) for name in self.columns} if isinstance(X, pd.DataFrame) else {}
        return self

    def transform(self, X: Features) -> Features:
        check_is_fitted(self)
        check_width(self, X)
        constants = dict(zip(self.columns, self.constants_, strict=True))
        if sparse.issparse(X):
            X = X.tocsr(copy=True)
            X.data[np.isin(X.indices, list(constants))] = 0
            X.eliminate_zeros()
            return X
        if isinstance(X, pd.DataFrame):
            X = X.reindex(columns=[name for name in self.order_ if name in constants or name in X.columns]).copy()
            for name, value in constants.items():
                one = pd.Series([value], dtype=_type_for(value, X[name].dtype, self.dtypes_.get(name)))
                X[name] = one.take(np.zeros(len(X), dtype=int)).set_axis(X.index)
            return X
        if hasattr(X, "columns"):
            frame = nw.from_native(X, eager_only=True)
            frame = frame.with_columns(
                nw.lit(value, frame.schema.get(name)).alias(name) for name, value in constants.items()
            )
            return frame.select(name for name in self.order_ if name in frame.columns).to_native()
        array = np.array(X, dtype=object if isinstance(X, list) else None)
        array.reshape(len(array), -1)[:, list(constants)] = list(constants.values())
        return array.tolist() if isinstance(X, list) else array


def _type_for(value: Any, dtype: Any, trained: str | None) -> Any:
    """The type that a blanked column had in training, since later steps may select or count columns by type."""
    if trained == "category":
        return dtype if value in getattr(dtype, "categories", ()) else "category"
    return dtype if str(dtype) == trained else None


def _typical(column: pd.Series) -> Any:
    """A value that the column really holds, so that it is valid for whatever reads the column."""
    present = pd.notna(column.array)
    value = column.iloc[int(present.argmax())] if present.any() else np.nan
    return value.item() if isinstance(value, np.generic) else value
