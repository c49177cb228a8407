"""A column of images as a few numbers: its principal components, and how much of each picture they miss."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from trynext.data.images import Album, ImageReader, name_unreadable, paths_in
from trynext.models.pixels import pixel_values

MAX_PATTERNS = 20
# With fewer pictures for each, components would fit the very pictures that are odd, and leave them no residual.
PICTURES_A_PATTERN = 10
_ROUNDING = 1e-9


def unreadable_notes(images: pd.DataFrame) -> list[str]:
    unreadable = Album(paths_in(images)).unreadable
    return [f"Images that cannot be read count as missing: {name_unreadable(unreadable)}."] if unreadable else []


@dataclass
class Patterns(ImageReader):
    """`directions` has a row for each principal component of the pixels about their `mean`."""

    column: str
    mean: np.ndarray
    directions: np.ndarray

    @classmethod
    def of(cls, column: pd.Series) -> "Patterns":
        values = pixel_values(column, coerce=True)
        values = values[~np.isnan(values[:, 0])]
        mean = values.sum(axis=0) / max(1, len(values))
        if len(values) < 2:
            return cls(str(column.name), mean, np.empty((0, len(mean))))
        wanted = int(np.clip(len(values) // PICTURES_A_PATTERN, 1, MAX_PATTERNS))
        _, sizes, directions = randomized_svd(values - mean, wanted, random_state=0)
        return cls(str(column.name), mean, directions[sizes > _ROUNDING])

    @property
    def names(self) -> list[str]:
        patterns = [f"{self.column} pattern {place + 1}" for place in range(len(self.directions))]
        return [*patterns, f"{self.column} detail beyond the patterns"]

    def read(self, column: pd.Series) -> pd.DataFrame:
        """A column for each of `names`. A row whose picture is missing or unreadable is NaN."""
        self.check_access()
        centered = pixel_values(column, coerce=True) - self.mean
        scores = centered @ self.directions.T
        residual = np.linalg.norm(centered - scores @ self.directions, axis=1)
        return pd.DataFrame(np.column_stack([scores, residual.round(9)]), column.index, self.names)
