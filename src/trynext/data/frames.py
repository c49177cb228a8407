"""One way to handle every kind of `X`: pandas, polars, NumPy, SciPy sparse, or a list."""

from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe, is_into_series
from scipy import sparse

from trynext.errors import InputError

Features: TypeAlias = Any


def row_count(X: Features) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take(X: Features, rows: np.ndarray) -> Features:
    """The rows at these positions, in the type that `X` came in."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.take(rows)
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if sparse.issparse(X):
        return (X if X.format in ("csr", "csc") else X.tocsr())[rows]
    if isinstance(X, np.ndarray):
        return X[rows]
    return nw.from_native(X, allow_series=True)[rows].to_native()


def as_frame(X: Features) -> pd.DataFrame:
    """Dense `X` as a pandas frame with a plain index. Unnamed columns are numbered; a list of texts is one column."""
    if isinstance(X, pd.DataFrame):
        return X if X.index.equals(pd.RangeIndex(len(X))) else X.reset_index(drop=True)
    if isinstance(X, pd.Series):
        return X.reset_index(drop=True).to_frame()
    if is_into_dataframe(X) or is_into_series(X):
        return as_frame(nw.from_native(X, allow_series=True).to_pandas())
    check_dimensions(X)
    return pd.DataFrame(X, copy=False).infer_objects()


def check_dimensions(X: Features) -> None:
    if len(shape := getattr(X, "shape", ())) > 2:
        raise InputError(
            f"X has {len(shape)} dimensions, with the shape {tuple(shape)}. Give one row for each example: "
            "X.reshape(len(X), -1)."
        )


def with_columns(X: Features, names: list[Any]) -> pd.DataFrame:
    """`X` as a frame that has these columns. An array of their number takes them in order."""
    frame = as_frame(X)
    if not hasattr(X, "columns") and frame.shape[1] == len(names):
        return frame.set_axis(pd.Index(names), axis=1)
    if missing := [f'"{name}"' for name in names if name not in frame]:
        raise InputError(f"The model needs the column {', '.join(missing)}, which these rows lack. Add it.")
    return frame


def column_names(X: Features) -> list[Any]:
    """Names where `X` has them, else positions."""
    if sparse.issparse(X):
        return list(range(X.shape[1]))
    return list(as_frame(take(X, np.arange(min(1, row_count(X))))).columns)


def stacked(first: Features, second: Features) -> Features:
    """The rows of one after those of the other, in the type of the first."""
    if sparse.issparse(first):
        return sparse.vstack([first, second], format="csr")
    if isinstance(first, list | tuple):
        return [*first, *second]
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])
    if isinstance(first, pd.Series):
        return pd.concat([first, pd.Series(second, name=first.name)], ignore_index=True)
    if isinstance(first, pd.DataFrame):
        categories = dict.fromkeys(first.select_dtypes("category").columns, "category")
        second = second if isinstance(second, pd.DataFrame) else pd.DataFrame(second, columns=first.columns)
        # Times of two zones would be joined as objects.
        zoned = first.select_dtypes("datetimetz").columns.intersection(second.select_dtypes("datetimetz").columns)
        second = second.astype(first.dtypes[zoned].to_dict()) if len(zoned) else second
        both = pd.concat([first, second], ignore_index=True)
        return both.astype(categories) if categories else both
    top, bottom = nw.from_native(first, eager_only=True), nw.from_native(second, eager_only=True)
    return nw.concat([top, bottom.select(nw.col(name).cast(kind) for name, kind in top.schema.items())]).to_native()


def copied(X: Features) -> Features:
    return X.copy(order="K") if isinstance(X, np.ndarray) else X.copy() if hasattr(X, "copy") else X
