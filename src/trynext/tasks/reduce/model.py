"""The part of a reduction that is saved, and that takes rows to components and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from trynext.data.frames import Features, as_frame
from trynext.data.schema import Kind
from trynext.errors import InputError
from trynext.tasks.fields import Fields, check_rows, dense_frame
from trynext.tasks.space import Space


@dataclass
class TableScale:
    """Turns a table into standardized points, and back. A missing value counts as its column's mean.

    `constants` holds the value of each constant column, for restoring. `framed` says whether to restore to a frame.
    """

    space: Space
    constants: dict[str, Any]
    framed: bool

    @classmethod
    def of(cls, X: Features, scale: bool) -> "TableScale":
        frame = dense_frame(X)
        fields = Fields.of(frame)
        still = [frame[name].dropna().head(1) for name, why in fields.left_out.items() if why == "constant"]
        constants = {str(c.name): (c.tolist() if c.dtype.kind in "biuf" else [str(*c)])[0] for c in still if len(c)}
        framed = hasattr(X, "columns") or any(each.kind != Kind.NUMBER for each in fields.used)
        return cls(Space.of(fields, fields.read(frame), scale), constants, framed)

    @property
    def inputs(self) -> list[str]:
        return self.space.fields.columns

    @property
    def names(self) -> list[str]:
        return self.space.names

    def place(self, X: Features) -> np.ndarray:
        return self.space.place(self.space.fields.read(X), gap=0)

    def restore(self, points: np.ndarray) -> Any:
        fields = self.space.fields
        used = {
            each.name: each.restore(column)
            for each, column in zip(fields.used, self.space.values(points).T, strict=True)
        }
        columns = {name: used.get(name, self.constants.get(name, np.nan)) for name in fields.header}
        frame = pd.DataFrame(columns)
        return frame if self.framed else frame.to_numpy()


@dataclass
class SparseScale:
    """Sparse matrices, divided by each column's deviation and left uncentered so that zeros stay zeros."""

    deviation: np.ndarray

    @classmethod
    def of(cls, X: Any, scale: bool) -> "SparseScale":
        check_rows(X.shape[0])
        deviation = np.sqrt(mean_variance_axis(cls(np.ones(X.shape[1])).place(X), 0)[1])
        if not deviation.any():
            raise InputError("No column can be used: every column is constant. Give a matrix whose rows differ.")
        return cls(np.where(scale & (deviation > 0), deviation, 1))

    @property
    def inputs(self) -> list[str]:
        return [str(j) for j in range(len(self.deviation))]

    names = inputs

    def place(self, X: Features) -> Any:
        points = sparse.csr_array(X if sparse.issparse(X) else as_frame(X).to_numpy(), dtype=float)
        if points.shape[1] != len(self.deviation):
            raise InputError(
                f"These rows have {points.shape[1]:,} columns. Give the {len(self.deviation):,} of the fit."
            )
        if not np.isfinite(points.data).all():
            raise InputError("The sparse matrix holds missing or infinite values. Replace them, with 0 for instance.")
        return points @ sparse.diags_array(1 / self.deviation)

    def restore(self, points: np.ndarray) -> np.ndarray:
        return points * self.deviation


@dataclass
class ComponentModel:
    """Components are (points - mean) @ unmixing.T, and points are about components @ mixing + mean."""

    scale: TableScale | SparseScale
    mean: np.ndarray
    unmixing: np.ndarray
    mixing: np.ndarray
    prefix: str

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.scale.inputs, dtype=object)

    @property
    def names(self) -> list[str]:
        return [f"{self.prefix}{i + 1}" for i in range(len(self.mixing))]

    def project(self, points: Any) -> np.ndarray:
        components = points @ self.unmixing.T
        if self.mean.any():
            components -= self.mean @ self.unmixing.T
        return components

    def transform(self, X: Features) -> np.ndarray:
        return self.project(self.scale.place(X))

    def inverse_transform(self, Z: Features) -> Any:
        components = np.asarray(Z, dtype=float)
        if components.ndim != 2 or components.shape[1] != len(self.mixing):
            raise InputError(
                f"Z has shape {components.shape}. Give rows of {len(self.mixing)} components, as from transform."
            )
        return self.scale.restore(components @ self.mixing + self.mean)

    def annotate(self, frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(self.transform(frame), index=frame.index, columns=self.names)
