"""The part of a clustering that is saved, and that assigns rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trynext.data.frames import Features
from trynext.tasks.fields import Fields
from trynext.tasks.space import Space

# Distances held in memory at once.
BATCH_CELLS = 2**20


@dataclass
class PointEncoder:
    """Turns the values of all fields into points: it picks `columns`, holds them within `limits` and scales them."""

    columns: np.ndarray
    limits: np.ndarray
    space: Space

    def place(self, values: np.ndarray) -> np.ndarray:
        picked = values[:, self.columns]
        return self.space.place(np.clip(picked, *self.limits, out=picked))


@dataclass
class ClusterModel:
    """A row belongs to cluster `owners[i]`, where i is its nearest prototype, such as a k-means center."""

    fields: Fields
    encoder: PointEncoder
    prototypes: np.ndarray
    owners: np.ndarray

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.fields.columns, dtype=object)

    def predict(self, X: Features) -> np.ndarray:
        return self.owners[nearest(self.encoder.place(self.fields.read(X)), self.prototypes)]

    def annotate(self, frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"cluster": self.predict(frame)}, index=frame.index)


def nearest(points: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    """The nearest prototype by the coordinates that each row has. A row with none goes to the first."""
    found = np.zeros(len(points), dtype=int)
    size = max(1, BATCH_CELLS // len(prototypes))
    for start in range(0, len(points), size):
        batch = points[start : start + size]
        known = ~np.isnan(batch)
        lengths = (prototypes**2).sum(axis=1) if known.all() else known @ (prototypes**2).T
        found[start : start + size] = (lengths - 2 * np.where(known, batch, 0) @ prototypes.T).argmin(axis=1)
    return found
