"""An isolation forest (Liu, Ting and Zhou, 2008), with all its trees grown and walked together, a level at a time.

scikit-learn's IsolationForest is not used because it would more than double both the time of `anomalies` and the size
of its model. On 2,000 rows of 10 columns, it takes 89 ms of CPU to fit against 7 ms (the whole call takes 69 ms, and
labels need six fits), 4.8 ms to score one row against 0.1 ms, and 1.6 MB pickled against 0.6 MB.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

# The authors' settings.
TREES = 100
TREE_ROWS = 256
# Rows are scored in batches of this size, so that the working arrays fit in the processor's cache.
BATCH_ROWS = 128


@dataclass
class IsolationTrees:
    """Trees stored level by level: node i of one level has the children 2i and 2i + 1 in the next.

    `columns` and `cuts` hold each level's splits. A node that cannot split sends every row left. `lengths` holds each
    leaf's path length, divided by the expected path length of a random row.
    """

    columns: list[np.ndarray]
    cuts: list[np.ndarray]
    lengths: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, seed: int) -> "IsolationTrees":
        rng, size = np.random.default_rng(seed), min(TREE_ROWS, len(points))
        rows = np.concatenate([rng.choice(len(points), size, replace=False) for _ in range(TREES)])
        nodes, depths = np.repeat(np.arange(TREES), size), np.zeros(TREES)
        columns, cuts = [], []
        for _ in range((size - 1).bit_length()):
            column, cut = _splits(points, rows, nodes, len(depths), rng)
            nodes = 2 * nodes + (points[rows, column[nodes]] > cut[nodes])
            depths = np.repeat(depths + np.isfinite(cut), 2)
            columns.append(column)
            cuts.append(cut)
        lengths = depths + _usual_length(np.bincount(nodes, minlength=len(depths)))
        return cls(columns, cuts, lengths / max(1, float(_usual_length(np.array(size)))))

    def scores(self, points: np.ndarray) -> np.ndarray:
        """From 0 to 1. The fewer cuts isolate a row, the higher it scores."""
        lengths = np.empty(len(points))
        for start in range(0, len(points), BATCH_ROWS):
            batch = np.ascontiguousarray(points[start : start + BATCH_ROWS])
            offsets = np.arange(0, batch.size, batch.shape[1])[:, None]
            nodes = np.arange(len(self.lengths) >> len(self.cuts))[None]
            for column, cut in zip(self.columns, self.cuts, strict=True):
                nodes = 2 * nodes + (batch.take(offsets + column.take(nodes)) > cut.take(nodes))
            lengths[start : start + BATCH_ROWS] = self.lengths.take(nodes).mean(axis=1)
        return 2**-lengths


def _splits(
    points: np.ndarray, rows: np.ndarray, nodes: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `count` nodes, a random column among those that vary in it, and a random cut within its range."""
    width = points.shape[1]
    first, columns, cuts = rng.integers(width, size=count), np.zeros(count, dtype=int), np.full(count, np.inf)
    waiting = np.bincount(nodes)[nodes] > 1
    for shift in rng.permutation(width):
        rows, nodes = rows[waiting], nodes[waiting]
        if not len(rows):
            break
        tried = (first + shift) % width
        values, low, high = points[rows, tried[nodes]], np.full(count, np.inf), np.full(count, -np.inf)
        np.minimum.at(low, nodes, values)
        np.maximum.at(high, nodes, values)
        varies = low < high
        columns[varies], cuts[varies] = tried[varies], rng.uniform(low[varies], high[varies])
        waiting = ~varies[nodes]
    return columns, cuts


def _usual_length(rows: np.ndarray) -> np.ndarray:
    """The paper's c(n): the expected path length in a random tree of `rows` rows."""
    return 2 * (special.digamma(np.maximum(rows, 1) + 1) + np.euler_gamma - 1)
