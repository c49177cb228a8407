"""Rows as points for Euclidean distances: numbers are standardized, and categories are one-hot encoded."""

from dataclasses import dataclass

import numpy as np

from trynext.tasks.fields import UNSEEN, Fields

# Only this many of the commonest categories get a coordinate. A rarer one's would be almost always zero.
MAX_LEVELS = 30
# Dividing one-hot coordinates by this puts two different categories at distance 1.
LEVEL_SCALE = np.sqrt(2)
# Centering this many rows at a time spares a copy of the table.
BATCH_ROWS = 512
# A deviation this small, relative to the mean, may be only the mean's rounding error.
ROUNDING = 1e-8


@dataclass
class Space:
    """Coordinate i comes from field `source[i]`; for a category it is 1 where the code is `level[i]`."""

    fields: Fields
    source: np.ndarray
    level: np.ndarray
    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, fields: Fields, values: np.ndarray, scale: bool = True) -> "Space":
        widths = [min(len(each.levels), MAX_LEVELS) or 1 for each in fields.used]
        source = np.repeat(np.arange(len(widths)), widths)
        level = np.concatenate([np.arange(width) for width in widths])
        space = cls(fields, source, level, np.zeros(len(source)), np.ones(len(source)))
        space.center, deviation = moments(space._coordinates(values))
        if scale:
            # An image's patterns share one scale, or the faintest would count as much as the strongest.
            for name in fields.images:
                own = np.array(fields.sources, dtype=object)[source] == name
                deviation[own] = deviation[own].max()
            space.scale = np.where(space.one_hot, LEVEL_SCALE, np.where(deviation > 0, deviation, 1))
        return space

    @property
    def one_hot(self) -> np.ndarray:
        return self.fields.categorical[self.source]

    @property
    def names(self) -> list[str]:
        used = [self.fields.used[j] for j in self.source]
        return [f"{f.name}={f.levels[i]}" if f.levels else f.name for f, i in zip(used, self.level, strict=True)]

    def place(self, values: np.ndarray, gap: float = np.nan) -> np.ndarray:
        """The points for values from `Fields.read`, with `gap` for what is missing or infinite."""
        points = self._coordinates(values) - self.center
        points /= self.scale
        if not (known := np.isfinite(points)).all():
            points[~known] = gap
        return points

    def _coordinates(self, values: np.ndarray) -> np.ndarray:
        if not self.one_hot.any():
            return values
        points = values[:, self.source]
        codes = points[:, self.one_hot]
        points[:, self.one_hot] = np.where(np.isnan(codes), np.nan, codes == self.level[self.one_hot])
        return points

    def values(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `place`. A category becomes the level with the largest coordinate."""
        raw = points * self.scale + self.center
        values = raw[:, self.level == 0]
        for j in np.flatnonzero(self.fields.categorical):
            block = raw[:, self.source == j]
            values[:, j] = np.where(block.max(axis=1) >= 1 - block.sum(axis=1), block.argmax(axis=1), UNSEEN)
        return values


def moments(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of each column's finite values."""
    with np.errstate(invalid="ignore"):
        mean = points.mean(axis=0)
        batches = (points[start : start + BATCH_ROWS] - mean for start in range(0, len(points), BATCH_ROWS))
        deviation = np.sqrt(sum(np.einsum("ij,ij->j", batch, batch) for batch in batches) / len(points))
    # Take the slow way for columns with missing values, and for those that may be constant.
    for j in np.flatnonzero(~(deviation > ROUNDING * np.abs(mean))):
        known = points[np.isfinite(points[:, j]), j]
        mean[j], deviation[j] = (known.mean(), known.std() if np.ptp(known) else 0) if len(known) else (0, 0)
    return mean, deviation


def sample_rows(rows: int, limit: int, random_state: int) -> np.ndarray:
    """Positions of at most `limit` rows, in their own order."""
    if rows <= limit:
        return np.arange(rows)
    return np.sort(np.random.default_rng(random_state).choice(rows, limit, replace=False))
