"""k-means and Ward's hierarchy on complete points."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances


@dataclass(frozen=True)
class Partition:
    """Every center has rows. `inertia` is the sum of squared distances from rows to their centers."""

    centers: np.ndarray
    labels: np.ndarray
    inertia: float


def restarted(points: np.ndarray, k: int, restarts: int, seed: int, weights: np.ndarray | None = None) -> Partition:
    """The best of several runs of k-means from k-means++ starts."""
    return _fit(KMeans(k, n_init=restarts, random_state=seed), points, weights)


def refined(points: np.ndarray, centers: np.ndarray) -> Partition:
    """k-means from these centers."""
    return _fit(KMeans(len(centers), init=centers, n_init=1, random_state=0), points, None)


def ward_tree(points: np.ndarray) -> np.ndarray:
    # A matrix product finds the distances of wide rows many times faster than SciPy's loop does.
    return hierarchy.linkage(squareform(euclidean_distances(points), checks=False), "ward")


def cut(tree: np.ndarray, k: int) -> np.ndarray:
    """Exactly k clusters. Cutting by the order of the merges, not their height, settles ties."""
    order = np.arange(len(tree), dtype=float)
    return hierarchy.fcluster(tree, len(tree) - k, "monocrit", monocrit=order) - 1


def means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])


def sweep(points: np.ndarray, max_k: int, restarts: int = 0, seed: int = 0) -> list[Partition]:
    """k-means for k = 1 to `max_k`. One start is Ward's cut, which finds small clusters that random starts miss."""
    tree = ward_tree(points)
    partitions = []
    for k in range(1, max_k + 1):
        runs = [refined(points, means(points, cut(tree, min(k, len(points)))))]
        if restarts and k > 1:
            runs.append(restarted(points, k, restarts, seed + k))
        partitions.append(min(runs, key=lambda run: run.inertia))
    return partitions


def _fit(model: KMeans, points: np.ndarray, weights: np.ndarray | None) -> Partition:
    with warnings.catch_warnings():
        # It warns when there are fewer distinct points than centers. The idle centers are dropped below.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(points, sample_weight=weights)
    used = np.bincount(model.labels_, minlength=model.n_clusters) > 0
    return Partition(model.cluster_centers_[used], (np.cumsum(used) - 1)[model.labels_], float(model.inertia_))
