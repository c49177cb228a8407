"""CPU time of `cluster`, `palette`, `reduce` and `anomalies` beside the usual scikit-learn code for each job."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.covariance import MinCovDet
from sklearn.datasets import load_sample_image
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import silhouette_score
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import trynext
from benchmarks.clusters import planted
from benchmarks.measure import cpu_seconds, show

# A name, the input, trynext's call and the peer's, if it has one. Both return a figure that shows what they found.
Job = tuple[str, np.ndarray, Callable, Callable | None]
# Inputs with fewer numbers than this are timed several times.
SMALL = 20_000


def by_silhouette(points: np.ndarray) -> int:
    """The usual way to choose k with scikit-learn, over the same range of k."""
    points = scale(points)
    fits = (KMeans(k, n_init=3, random_state=0).fit(points) for k in range(2, 21))
    return max(fits, key=lambda fit: silhouette_score(points, fit.labels_, sample_size=2000, random_state=0)).n_clusters


def cluster(rng: np.random.Generator) -> Iterator[Job]:
    points = planted(8, 10, np.full(8, 125_000), rng)
    for rows in (300, 2000, 50_000, 1_000_000):
        yield "choose k", points[:rows], lambda X: trynext.cluster(X).k, by_silhouette if rows < 1e6 else None
    for rows in (300, 200_000):
        yield (
            "k = 8",
            points[:rows],
            lambda X: trynext.cluster(X, 8).k,
            lambda X: KMeans(8, n_init=10, random_state=0).fit(scale(X)).n_clusters,
        )


def palette(rng: np.random.Generator) -> Iterator[Job]:
    yield (
        "16 colors: error",
        load_sample_image("china.jpg"),
        lambda photo: trynext.palette(photo).error,
        lambda photo: np.sqrt(KMeans(16, random_state=0).fit(photo.reshape(-1, 3).astype(float)).inertia_ / photo.size),
    )


def reduce(rng: np.random.Generator) -> Iterator[Job]:
    for rows, columns in ((500, 30), (5000, 800), (50_000, 200), (1_000_000, 30)):
        yield (
            "99%: components",
            rng.normal(size=(rows, 20)) @ rng.normal(size=(20, columns)),
            lambda X: trynext.reduce(X).n_components,
            lambda X: make_pipeline(StandardScaler(), PCA(0.99)).fit_transform(X).shape[1],
        )
    yield (
        "sparse, 50 components: variance",
        sparse.random_array((20_000, 5000), density=0.002, format="csr", random_state=rng),
        lambda X: trynext.reduce(X, n_components=50, scale=False).variance,
        lambda X: PCA(50, random_state=0).fit(X).explained_variance_ratio_.sum(),
    )


def strangest_by_forest(points: np.ndarray) -> int:
    return IsolationForest(random_state=0).fit(points).score_samples(points).argmin()


def strangest_by_three(points: np.ndarray) -> int:
    points = scale(points)
    MinCovDet(random_state=0).fit(points).mahalanobis(points)
    NearestNeighbors(n_neighbors=10).fit(points).kneighbors()
    return strangest_by_forest(points)


def anomalies(rng: np.random.Generator) -> Iterator[Job]:
    def strangest(points: np.ndarray) -> int:
        return trynext.anomalies(points).scores.argmax()

    points = rng.normal(size=(200_000, 10))
    points[7] = 6
    for rows in (500, 10_000, 200_000):
        yield "forest alone: strangest row", points[:rows], strangest, strangest_by_forest
    for rows in (500, 10_000):
        yield "forest, covariance and neighbors", points[:rows], strangest, strangest_by_three


def timed(name: str, X: np.ndarray, ours: Callable, theirs: Callable | None) -> dict[str, object]:
    repeats = 3 if X.size < SMALL else 1
    mine, found = cpu_seconds(partial(ours, X), repeats)
    its, other = cpu_seconds(partial(theirs, X), repeats) if theirs else (np.nan, np.nan)
    figures = {"trynext": found, "scikit-learn": other, "seconds": mine, "its seconds": its, "faster by": its / mine}
    return {"job": name, "size": " × ".join(f"{side:,}" for side in X.shape), **figures}


def main() -> None:
    parts = {part.__name__: part for part in (cluster, palette, reduce, anomalies)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name in [only] if only else parts:
        getattr(trynext, name)
        show({"call": name, **timed(*job)} for job in parts[name](np.random.default_rng(0)))


if __name__ == "__main__":
    main()
