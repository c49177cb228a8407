"""The five anomaly detectors, fitted together, with their scores on one scale."""

from dataclasses import dataclass

import numpy as np
from sklearn.neighbors import NearestNeighbors

from trynext.tasks.anomalies.forest import IsolationTrees
from trynext.tasks.anomalies.gaussians import BoxCoxScaler, ScaledGaussian
from trynext.tasks.quantiles import SortedColumns, distinct_rows
from trynext.tasks.space import sample_rows


@dataclass
class Rarity:
    """How rare each value of a column is. It serves for categories and binary columns, which no Gaussian describes.

    `values` are sorted, and `shares` holds the share of the `rows` that has each.
    """

    values: np.ndarray
    shares: np.ndarray
    rows: int

    @classmethod
    def of(cls, column: np.ndarray) -> "Rarity":
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        return cls(values, counts / max(int(counts.sum()), 1), int(counts.sum()))

    def share(self, column: np.ndarray) -> np.ndarray:
        """0 for a value that was never seen."""
        at = np.searchsorted(self.values, column)
        return np.where(np.append(self.values, np.nan)[at] == column, np.append(self.shares, 0)[at], 0)

    def surprise(self, column: np.ndarray) -> np.ndarray:
        """log(a typical row's share / this value's share), which the detectors treat like a z-score.

        Where every value is rare, as with postal codes, none is strange. An unseen value counts as half a row.
        """
        if not self.rows:
            return np.zeros(len(column))
        ratio = (self.shares**2).sum() / np.maximum(self.share(column), 0.5 / self.rows)
        return np.where(np.isnan(column), 0, np.log(np.maximum(ratio, 1)))


METHODS = {
    "combined": "the combined detectors",
    "gaussian": "independent Gaussians",
    "multivariate": "a multivariate Gaussian",
    "multivariate_raw": "a multivariate Gaussian without transforms",
    "forest": "an isolation forest",
    "neighbors": "neighbor distances",
}
SINGLE = list(METHODS)[1:]
FIT_ROWS = 10_000
# Neighbors come from a sample. That is quicker, and a small tight group of anomalies then has too few members in the
# sample to look normal.
REFERENCE_ROWS = 2048
NEIGHBORS = 10
# A reference row nearer than this is the row itself.
SAME_ROW = 1e-5
# The quantile that lies one deviation above the median of a Gaussian.
ONE_SIGMA = 0.8413
# Floors on the spread of each kind of score. Without them, tiny differences among near-equal rows would score high.
MIN_DISTANCE_SPREAD = 0.25
# This floor is divided by sqrt(columns), because with few columns a forest isolates ordinary tails quickly too.
MIN_FOREST_SPREAD = 0.12
MIN_COMBINED_SPREAD = 0.5


@dataclass
class RobustScale:
    """Turns raw scores into robust z-scores: (score - median) / spread.

    Distances have long tails even in clean data, so they are first mapped to log(distance + offset).
    """

    median: float
    spread: float
    offset: float | None

    @classmethod
    def of(cls, raw: np.ndarray, least: float, distances: bool = False) -> "RobustScale":
        median, upper = np.quantile(raw, [0.5, ONE_SIGMA]).tolist()
        upper = max(upper, median + least)
        if not distances:
            return cls(median, upper - median, None)
        # An offset of at least 1 stops the log from magnifying differences among distances that are all near zero.
        offset = max(median, 1)
        return cls(float(np.log(median + offset)), float(np.log((upper + offset) / (median + offset))), offset)

    def apply(self, raw: np.ndarray) -> np.ndarray:
        return ((raw if self.offset is None else np.log(raw + self.offset)) - self.median) / self.spread

    def distance(self, sigmas: float) -> float:
        return float(np.exp(sigmas * self.spread + self.median) - (self.offset or 0))


@dataclass(frozen=True)
class ScaledRows:
    """Rows as the detectors see them.

    `plain` holds the standardized numbers, and `transformed` the same after Box-Cox transforms. `surprise` says how
    rare the value of each categorical column is.
    """

    plain: np.ndarray
    transformed: np.ndarray
    surprise: np.ndarray

    @property
    def points(self) -> np.ndarray:
        return np.hstack([self.plain, self.surprise]) if self.surprise.size else self.plain


@dataclass
class Detectors:
    """Everything is learned in `fit`, so a row's score never depends on the rows scored with it."""

    numeric: np.ndarray
    rarities: list[Rarity]
    plain: ScaledGaussian
    transformed: ScaledGaussian
    forest: IsolationTrees
    reference: np.ndarray
    sigmas: dict[str, RobustScale]

    @classmethod
    def fit(cls, values: np.ndarray, categorical: np.ndarray, method: str, transform: bool, seed: int) -> "Detectors":
        """Fit what `method` needs, and the Gaussians and reference rows, which explanations always use."""
        ordered, sample = SortedColumns.of(values), values[sample_rows(len(values), FIT_ROWS, seed)]
        numeric = ~categorical & (ordered.distinct > 2)
        numbers = ordered.only(numeric)
        plain = ScaledGaussian.of(BoxCoxScaler.of(numbers, transform=False), sample[:, numeric])
        # Without transforms this is the textbook model, on the plain mean and variance.
        scaler = BoxCoxScaler.of(numbers, transform, robust=transform)
        changed = not transform or (scaler.power != 1).any()
        transformed = ScaledGaussian.of(scaler, sample[:, numeric]) if changed else plain
        rarities = [Rarity.of(column) for column in values[:, ~numeric].T]
        detectors = cls(numeric, rarities, plain, transformed, IsolationTrees([], [], np.empty(0)), np.empty(0), {})
        points = detectors.place(sample).points
        if "forest" in _parts(method):
            detectors.forest = IsolationTrees.of(points, seed)
        reference = points[sample_rows(len(points), REFERENCE_ROWS, seed)]
        detectors.reference = reference[distinct_rows(reference)]
        detectors._calibrate(detectors.place(values[sample_rows(len(values), REFERENCE_ROWS, seed + 1)]), method)
        return detectors

    def place(self, values: np.ndarray) -> ScaledRows:
        numbers, surprise = values[:, self.numeric], values[:, ~self.numeric]
        for j, rarity in enumerate(self.rarities):
            surprise[:, j] = rarity.surprise(surprise[:, j])
        plain = self.plain.place(numbers)
        return ScaledRows(plain, plain if self.transformed is self.plain else self.transformed.place(numbers), surprise)

    def scores(self, values: np.ndarray, method: str = "combined") -> dict[str, np.ndarray]:
        """The robust z-scores of `method`, and of each detector that it combines."""
        placed = self.place(values)
        scores = {name: self.sigmas[name].apply(self.raw(placed, name)) for name in _parts(method)}
        if method == "combined":
            # Take the maximum: each detector misses some kind of anomaly, which a mean would hide.
            return {"combined": self.sigmas["combined"].apply(np.max(list(scores.values()), axis=0)), **scores}
        return scores

    def raw(self, placed: ScaledRows, name: str) -> np.ndarray:
        if name == "forest":
            return self.forest.scores(placed.points)
        if name == "neighbors":
            return self.neighbors(placed.points)[0].mean(axis=1)
        if name == "gaussian":
            squares = (placed.transformed**2).sum(axis=1)
        elif name == "multivariate":
            squares = self.transformed.gaussian.squares(placed.transformed)
        else:
            squares = self.plain.gaussian.squares(placed.plain)
        return np.sqrt(squares + (placed.surprise**2).sum(axis=1))

    def neighbors(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distances to the nearest reference rows other than the row itself, and their positions."""
        wanted = min(NEIGHBORS + 1, len(self.reference))
        distances, rows = NearestNeighbors(n_neighbors=wanted, algorithm="brute").fit(self.reference).kneighbors(points)
        if wanted == 1:
            return distances, rows
        itself = distances[:, :1] < SAME_ROW
        return np.where(itself, distances[:, 1:], distances[:, :-1]), np.where(itself, rows[:, 1:], rows[:, :-1])

    def log_density(self, distances: np.ndarray, name: str) -> np.ndarray:
        """The log of a Gaussian detector's density at these raw scores."""
        normals = self.plain if name == "multivariate_raw" else self.transformed
        peak = -np.log(np.sqrt(2 * np.pi) * normals.scaler.deviation).sum()
        if name != "gaussian":
            peak += np.linalg.slogdet(normals.gaussian.precision)[1] / 2
        return peak - distances**2 / 2

    def _calibrate(self, placed: ScaledRows, method: str) -> None:
        highest = np.full(len(placed.plain), -np.inf)
        forest_spread = MIN_FOREST_SPREAD / np.sqrt(len(self.numeric))
        for name in _parts(method):
            raw, distances = self.raw(placed, name), name != "forest"
            self.sigmas[name] = RobustScale.of(raw, MIN_DISTANCE_SPREAD if distances else forest_spread, distances)
            highest = np.maximum(highest, self.sigmas[name].apply(raw))
        if method == "combined":
            self.sigmas[method] = RobustScale.of(highest, MIN_COMBINED_SPREAD)


def _parts(method: str) -> list[str]:
    return SINGLE if method == "combined" else [method]
