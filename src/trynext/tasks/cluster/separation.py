"""Tells a real gap between two groups of rows from a cut through one smooth cloud.

k-means cuts any cloud. Along the line between two of its centers, a smooth cloud is about as crowded half way as it
is at the ends, and two real clusters leave a valley.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial.distance import cdist

from trynext.tasks.cluster.partitions import Partition, means

# Rows are counted in windows along the line, on which the two groups sit at 0 and 1.
HALF_WINDOW = 0.15
WINDOWS = np.array([0, 0.3, 0.4, 0.5, 0.6, 0.7, 1])
EDGES = np.array([WINDOWS - HALF_WINDOW, WINDOWS + HALF_WINDOW])
# A group below both limits is a few stray rows, not a cluster.
MIN_ROWS = 3
MIN_SHARE = 0.005
# Enough bins for two peaks, and for twenty.
COLUMN_BINS = (6, 15, 50)
# With fewer rows for each coordinate, Fisher's discriminant finds a gap between any two groups.
FISHER_ROWS = 10
FISHER_RIDGE = 1e-3


@dataclass(frozen=True)
class Depth:
    """A valley holds at most `share` of the rows of the lower peak, and is `sigmas` standard errors below it.

    Groups too small for counting need an empty stretch that evenly spread rows would leave only with this `chance`.
    """

    share: float
    sigmas: float
    chance: float = 0.001

    def reached(self, peak: np.ndarray, valley: np.ndarray) -> np.ndarray:
        return (valley <= self.share * peak) & (peak - valley > self.sigmas * (peak + valley) ** 0.5)


# Proof by itself, though hundreds of pairs are tested. Two equal Gaussians reach it about 3.5 deviations apart.
CLEAR = Depth(0.5, 3.2)
# For many small cells along one line: k-means finds whatever gap chance has left, and one gap cuts the line.
DEEP = Depth(0.5, 4, 1e-6)
# No proof, but enough to tell overlapping clusters from the pieces of a bent cloud.
FAINT = Depth(0.8, 1)


@dataclass(frozen=True)
class Grain:
    """Coordinate i belongs to column `source[i]`, whose values come in jumps of `step[i]`."""

    source: np.ndarray
    step: np.ndarray

    def blur(self, direction: np.ndarray) -> float:
        """The noise that hides the gaps which any two columns leave along `direction` just by having few values.

        Two spikes blurred by half their distance have one peak. What survives is the agreement of many columns.
        """
        jumps = direction * self.step
        high, low = np.zeros((2, self.source[-1] + 1))
        np.maximum.at(high, self.source, jumps)
        np.minimum.at(low, self.source, jumps)
        return math.hypot(*np.sort(high - low)[-2:]) / 2


def has_valley(first: np.ndarray, second: np.ndarray, depth: Depth) -> bool:
    """Whether two groups of positions on a line, the lower first, have a valley between them."""
    first, second = np.sort(first), np.sort(second)
    start, end = ((each[(len(each) - 1) // 2] + each[len(each) // 2]) / 2 for each in (first, second))
    if end <= start:
        return False
    edges = start + EDGES * (end - start)
    below = first.searchsorted(edges) + second.searchsorted(edges)
    counts = (below[1] - below[0]).tolist()
    if depth.reached(min(counts[0], counts[-1]), min(counts[1:-1])):
        return True
    # Counting twice the smaller group keeps the sparse tail of a large one from passing as a gap.
    rows = 2 * min(len(first), len(second))
    empty = max(second[0] - first[-1], 0) / (second[-1] - first[0])
    return bool((1 - empty) ** (rows - 1) < depth.chance)


def strays(partition: Partition) -> np.ndarray:
    sizes = np.bincount(partition.labels)
    return sizes < min(max(MIN_ROWS, MIN_SHARE * int(sizes.sum())), int(sizes.max()))


def owners(points: np.ndarray, partition: Partition, grain: Grain, noise: np.ndarray, depth: Depth) -> np.ndarray:
    """The group of each center, once those with no valley between them are joined. `noise` is standard normal."""
    centers, labels = partition.centers, partition.labels
    members = [np.flatnonzero(labels == cell) for cell in range(len(centers))]
    squares = cdist(centers, points, "sqeuclidean")
    # Each row is measured against the center of the others. With many columns it would pull its own center to it.
    sizes = np.bincount(labels)[labels]
    squares[labels, np.arange(len(points))] *= (sizes / np.maximum(sizes - 1, 1)) ** 2
    apart, stray = cdist(centers, centers), strays(partition)
    solid = np.flatnonzero(~stray)
    groups = DisjointSet(range(len(centers)))
    for a, b in sorted(combinations(solid, 2), key=lambda pair: apart[pair]):
        if not groups.connected(a, b):
            line = (squares[a] - squares[b]) / 2 + noise * grain.blur(centers[b] - centers[a])
            if not has_valley(line[members[a]], line[members[b]], depth):
                groups.merge(a, b)
    for cell in np.flatnonzero(stray):
        groups.merge(cell, solid[apart[cell, solid].argmin()])
    return np.unique([groups[cell] for cell in range(len(centers))], return_inverse=True)[1]


@dataclass(frozen=True)
class Border:
    """The border of two clusters holds `crowding` times as many rows as the middle of the sparser one."""

    clusters: tuple[int, int]
    crowding: float


def busiest_border(placed: np.ndarray, points: np.ndarray, cells: np.ndarray, labels: np.ndarray) -> Border:
    """The most crowded border between clusters as they were finally cut. Each cluster is one or more `cells`.

    `placed` holds the rows as they were clustered, and `points` the same with their extreme values left where they are.
    Moved to one limit, those form a heap, and the thin tail before it would pass for a gap.
    """
    centers = means(placed, cells)
    members = [np.flatnonzero(cells == cell) for cell in range(len(centers))]
    solid = np.flatnonzero(~strays(Partition(centers, cells, 0)))
    busiest = Border((0, 1), 0.0)
    for a, b in combinations(solid, 2):
        low, high = sorted(int(labels[members[cell][0]]) for cell in (a, b))
        if low == high:
            continue
        first, second, direction = points[members[a]], points[members[b]], centers[b] - centers[a]
        crowding = _crowding(first @ direction, second @ direction)
        if crowding > busiest.crowding and len(first) + len(second) > FISHER_ROWS * len(direction):
            # A gap between long, slanted clusters shows along Fisher's discriminant, and not between their centers.
            within = np.vstack([placed[members[cell]] - centers[cell] for cell in (a, b)])
            scatter = within.T @ within
            ridge = FISHER_RIDGE * (scatter.trace() or 1) / len(scatter) * np.eye(len(scatter))
            direction = np.linalg.solve(scatter + ridge, direction)
            crowding = min(crowding, _crowding(first @ direction, second @ direction))
        if crowding > busiest.crowding:
            busiest = Border((low, high), crowding)
    return busiest


def _crowding(first: np.ndarray, second: np.ndarray) -> float:
    """For two groups of positions on a line, the lower first: the rows at their border, against those at a median."""
    line, start, end = np.sort(np.concatenate([first, second])), np.median(first), np.median(second)
    places = np.array([start, line[len(first) - 1 : len(first) + 1].mean(), end])
    near, border, far = (np.abs(line - places[:, None]) <= HALF_WINDOW * abs(end - start)).sum(axis=1)
    return float(border / max(min(near, far), 1))


def have_peaks(points: np.ndarray) -> np.ndarray:
    """Whether each column by itself has a valley. The more columns there are, the deeper that must be."""
    width, low = points.shape[1], points.min(axis=0)
    depth = Depth(CLEAR.share, np.sqrt(CLEAR.sigmas**2 + 2 * np.log(width * len(COLUMN_BINS))))
    spans = points.max(axis=0) - low
    shares, found = (points - low) / np.where(spans > 0, spans, 1), np.zeros(width, dtype=bool)
    for bins in COLUMN_BINS:
        places = np.minimum((shares * bins).astype(int), bins - 1) * width + np.arange(width)
        counts = np.bincount(places.ravel(order="K"), minlength=bins * width).reshape(bins, width)
        peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        found |= depth.reached(peaks, counts).any(axis=0)
    return found
