"""k-means and Ward's hierarchy, on points without missing values."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

# A trial run stops when a step removes less than this share of the inertia. The final fit runs to convergence.
TOLERANCE = 1e-3
MAX_STEPS = 300
# A trial run holds a matrix of rows by centers. Above this size, scikit-learn's KMeans is used, which works in batches.
TRIAL_CELLS = 2**21
# Distances are computed for this many rows at a time, so that they fit in the processor's cache.
BLOCK_ROWS = 64


@dataclass(frozen=True)
class Partition:
    """Every center has rows. `inertia` is the sum of squared distances from rows to their centers."""

    centers: np.ndarray
    labels: np.ndarray
    inertia: float


def restarted(points: np.ndarray, k: int, restarts: int, seed: int) -> Partition:
    """The best of several trial runs of k-means from k-means++ starts."""
    run = _lloyd if len(points) * k <= TRIAL_CELLS else refined
    return tightest(run(points, start) for start in spread_starts(points, k, restarts, seed))


def refined(points: np.ndarray, centers: np.ndarray, weights: np.ndarray | None = None) -> Partition:
    """Run k-means from these centers to convergence."""
    # It warns when there are fewer distinct points than centers. The idle centers are dropped below.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = KMeans(len(centers), init=centers, n_init=1, random_state=0).fit(points, sample_weight=weights)
    used = np.bincount(model.labels_, minlength=len(centers)) > 0
    return Partition(model.cluster_centers_[used], (np.cumsum(used) - 1)[model.labels_], float(model.inertia_))


def tightest(runs: Iterable[Partition]) -> Partition:
    return min(runs, key=lambda run: run.inertia)


def spread_starts(
    points: np.ndarray, k: int, restarts: int, seed: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007) for all restarts at once: k centers for each.

    scikit-learn's version validates its input once for each center, which on a sample costs more than the arithmetic.
    """
    rng, each = np.random.default_rng(seed), np.arange(restarts)
    weights, lengths = np.ones(len(points)) if weights is None else weights, np.einsum("ij,ij->i", points, points)
    chosen, nearest = np.empty((restarts, k), dtype=int), np.full((restarts, len(points)), np.inf)
    for center in range(k):
        odds = np.cumsum(nearest * weights if center else np.broadcast_to(weights, nearest.shape), axis=1)
        draws = rng.random((restarts, 2 + int(np.log(k)) if center else 1)) * odds[:, -1:]
        tried = np.array([np.searchsorted(*pair) for pair in zip(odds, draws, strict=True)])
        squares = (-2 * points[tried.ravel()] @ points.T).reshape(*tried.shape, -1)
        squares += lengths
        squares += lengths[tried][..., None]
        best = (np.minimum(squares, nearest[:, None], out=squares) @ weights).argmin(axis=1)
        chosen[:, center], nearest = tried[each, best], np.maximum(squares[each, best], 0)
    return points[chosen]


def ward_tree(points: np.ndarray) -> np.ndarray:
    """Ward's linkage matrix. Distances come from matrix products, which for wide rows beat `pdist` many times over."""
    rows, lengths = len(points), np.einsum("ij,ij->i", points, points)
    distances, done = np.empty(rows * (rows - 1) // 2), 0
    for start in range(0, rows, BLOCK_ROWS):
        squares = -2 * points[start : start + BLOCK_ROWS] @ points[start:].T
        squares += lengths[start : start + BLOCK_ROWS, None]
        squares += lengths[start:]
        later = squares[np.arange(rows - start) > np.arange(len(squares))[:, None]]
        np.sqrt(np.maximum(later, 0, out=later), out=distances[done : (done := done + len(later))])
    return hierarchy.linkage(distances, "ward")


def cut(tree: np.ndarray, k: int) -> np.ndarray:
    """Exactly k clusters. Cutting by the order of the merges, not their height, settles ties."""
    order = np.arange(len(tree), dtype=float)
    return hierarchy.fcluster(tree, len(tree) - k, "monocrit", monocrit=order) - 1


def means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The center of each label that has rows."""
    members = np.zeros((labels.max() + 1, len(points)))
    members[labels, np.arange(len(points))] = 1
    sizes = np.bincount(labels)
    return (members @ points)[sizes > 0] / sizes[sizes > 0, None]


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The adjusted Rand index. scikit-learn's version takes fifty times as long, nearly all of it in validation."""
    groupings = (first * (second.max() + 1) + second, first, second)
    both, left, right = (float((sizes * (sizes - 1)).sum()) for sizes in map(np.bincount, groupings))
    if both == left == right:
        return 1.0
    chance = left * right / (len(first) * (len(first) - 1))
    return (both - chance) / ((left + right) / 2 - chance)


class KMeansPath:
    """k-means for k = 1 to `max_k`, each fitted when first asked for.

    One start is Ward's cut, which finds small clusters that random starts miss.
    """

    def __init__(self, points: np.ndarray, max_k: int, restarts: int = 0, seed: int = 0) -> None:
        self.points, self.max_k, self.tree = points, max_k, ward_tree(points)
        # The first k centers of a k-means++ start are themselves a k-means++ start for k.
        self.starts = list(spread_starts(points, max_k, restarts, seed) if restarts else ())
        self._fitted: dict[int, Partition] = {}

    def at(self, k: int) -> Partition:
        if k not in self._fitted:
            tried = [means(self.points, cut(self.tree, min(k, len(self.points)))), *(each[:k] for each in self.starts)]
            self._fitted[k] = tightest(_lloyd(self.points, each) for each in tried)
        return self._fitted[k]

    def __iter__(self) -> Iterator[Partition]:
        return map(self.at, range(1, self.max_k + 1))


def _lloyd(points: np.ndarray, centers: np.ndarray) -> Partition:
    """Lloyd's algorithm. Choosing k takes hundreds of runs, each shorter than the set-up of scikit-learn's KMeans."""
    total, inertia = np.einsum("ij,ij->", points, points), np.inf
    for _ in range(MAX_STEPS):
        squares = points @ (-2 * centers.T)
        squares += (centers**2).sum(axis=1)
        labels = squares.argmin(axis=1)
        centers, sizes = means(points, labels), np.bincount(labels)
        before, inertia = inertia, max(0, total - sizes[sizes > 0] @ (centers**2).sum(axis=1))
        if inertia >= (1 - TOLERANCE) * before:
            break
    return Partition(centers, (np.cumsum(sizes > 0) - 1)[labels], float(inertia))
