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

# Rows are projected on the line between two groups, scaled so that the groups' medians are at 0 and 1. Density is the
# count of rows in windows around these points.
HALF_WINDOW = 0.15
WINDOWS = np.array([0, 0.3, 0.4, 0.5, 0.6, 0.7, 1])
EDGES = np.array([WINDOWS - HALF_WINDOW, WINDOWS + HALF_WINDOW])
# A cell with fewer rows than either limit holds stray rows, and is not a cluster.
MIN_ROWS = 3
MIN_SHARE = 0.005
# Each column's histogram is tried with these numbers of bins, to find anything from two peaks to twenty.
COLUMN_BINS = (6, 15, 50)
# Fisher's discriminant needs this many rows per dimension. With fewer, it finds a gap between any two groups.
FISHER_ROWS = 10
FISHER_RIDGE = 1e-3


@dataclass(frozen=True)
class ValleyDepth:
    """How deep a dip in density must be to count as a valley.

    It must hold at most `share` of the rows of the lower peak, and be `sigmas` Poisson standard errors below it. For
    groups too small for that test, an empty interval also counts, if uniform rows would leave one so wide with a
    probability under `chance`.
    """

    share: float
    sigmas: float
    chance: float = 0.001

    def reached(self, peak: np.ndarray, valley: np.ndarray) -> np.ndarray:
        return (valley <= self.share * peak) & (peak - valley > self.sigmas * (peak + valley) ** 0.5)


# Strict enough for testing hundreds of pairs. Two equal Gaussians reach it about 3.5 standard deviations apart.
CLEAR = ValleyDepth(0.5, 3.2)
# Stricter, for rows that lie along a line: there a single chance gap would split the data, and k-means finds it.
DEEP = ValleyDepth(0.5, 4, 1e-6)
# Too weak to show clusters, but enough to tell overlapping clusters from the pieces of one curved cloud.
FAINT = ValleyDepth(0.8, 1)


@dataclass(frozen=True)
class Discreteness:
    """How discrete each coordinate is: coordinate i comes from column `source[i]`, and moves in steps of `step[i]`."""

    source: np.ndarray
    step: np.ndarray

    def blur(self, direction: np.ndarray) -> float:
        """The standard deviation of the jitter that hides false gaps along `direction`.

        A discrete column has gaps between its values, which are not clusters. Jitter of half a step merges two such
        spikes into one peak. It is sized for the two coarsest columns, so only a gap on which more columns agree
        survives.
        """
        jumps = direction * self.step
        high, low = np.zeros((2, self.source[-1] + 1))
        np.maximum.at(high, self.source, jumps)
        np.minimum.at(low, self.source, jumps)
        return math.hypot(*np.sort(high - low)[-2:]) / 2


def has_valley(first: np.ndarray, second: np.ndarray, depth: ValleyDepth) -> bool:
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
    # The chance of the empty interval is computed for twice the smaller group's rows. Counting all rows would let the
    # sparse tail of a large group pass as a gap.
    rows = 2 * min(len(first), len(second))
    empty = max(second[0] - first[-1], 0) / (second[-1] - first[0])
    return bool((1 - empty) ** (rows - 1) < depth.chance)


def strays(partition: Partition) -> np.ndarray:
    sizes = np.bincount(partition.labels)
    return sizes < min(max(MIN_ROWS, MIN_SHARE * int(sizes.sum())), int(sizes.max()))


def join_cells(
    points: np.ndarray, partition: Partition, discreteness: Discreteness, noise: np.ndarray, depth: ValleyDepth
) -> np.ndarray:
    """Join the cells that have no valley between them, and return each cell's group. `noise` is standard normal."""
    centers, labels = partition.centers, partition.labels
    members = [np.flatnonzero(labels == cell) for cell in range(len(centers))]
    squares = cdist(centers, points, "sqeuclidean")
    # Use each row's distance to its center as it would be without that row. In many dimensions a row pulls its own
    # center close enough to fake a gap.
    sizes = np.bincount(labels)[labels]
    squares[labels, np.arange(len(points))] *= (sizes / np.maximum(sizes - 1, 1)) ** 2
    apart, stray = cdist(centers, centers), strays(partition)
    solid = np.flatnonzero(~stray)
    groups = DisjointSet(range(len(centers)))
    for a, b in sorted(combinations(solid, 2), key=lambda pair: apart[pair]):
        if not groups.connected(a, b):
            line = (squares[a] - squares[b]) / 2 + noise * discreteness.blur(centers[b] - centers[a])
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
    """The most crowded border between the final clusters. Each cluster is one or more `cells`.

    `placed` holds the rows as they were clustered, with extreme values clipped, and `points` the same rows unclipped.
    Density is measured on `points`, since clipping piles values up at the limit, which would look like a cluster.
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
    """The density at the border of two groups on a line (the lower first), over that at the sparser one's median."""
    line, start, end = np.sort(np.concatenate([first, second])), np.median(first), np.median(second)
    places = np.array([start, line[len(first) - 1 : len(first) + 1].mean(), end])
    near, border, far = (np.abs(line - places[:, None]) <= HALF_WINDOW * abs(end - start)).sum(axis=1)
    return float(border / max(min(near, far), 1))


def have_peaks(points: np.ndarray) -> np.ndarray:
    """Whether each column's histogram has a valley. The test is stricter with more columns, as in Bonferroni's."""
    width, low = points.shape[1], points.min(axis=0)
    depth = ValleyDepth(CLEAR.share, np.sqrt(CLEAR.sigmas**2 + 2 * np.log(width * len(COLUMN_BINS))))
    spans = points.max(axis=0) - low
    shares, found = (points - low) / np.where(spans > 0, spans, 1), np.zeros(width, dtype=bool)
    for bins in COLUMN_BINS:
        places = np.minimum((shares * bins).astype(int), bins - 1) * width + np.arange(width)
        counts = np.bincount(places.ravel(order="K"), minlength=bins * width).reshape(bins, width)
        peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        found |= depth.reached(peaks, counts).any(axis=0)
    return found
