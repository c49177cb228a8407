"""PCA of dense and sparse points. A sparse matrix is centered implicitly, since centering it would make it dense."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

# A sparse matrix with at most this many rows or columns is decomposed through its dense Gram matrix, in seconds.
MAX_SQUARE = 3000
# A larger one is decomposed by Lanczos iteration, for each of these numbers of components until there are enough.
BATCHES = (32, 256)
# Iteration is also quicker when the Gram matrix is larger than this, and under this share of its components is wanted.
ITERATIVE_SIZE = 600
ITERATIVE_SHARE = 0.1
# The iteration's tolerance, which gives the axes to about eight digits.
TOLERANCE = 1e-8
# The components are dense. This many numbers take 200 MB.
MAX_CELLS = 25_000_000
# Variance below this share of the largest is rounding error.
NEGLIGIBLE = 1e-10


def principal(
    points: Any, mean: np.ndarray, total: float, share: float, n_components: int | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """`n_components` axes, or else the fewest that hold `share` of the `total` variance, as far as the limits allow.

    Returns a row for each axis, and the variances, which may also cover components that were not kept.
    """
    rows, width = points.shape

    def needed(variances: np.ndarray) -> int:
        return n_components or int(np.searchsorted(variances.cumsum() / total, share - NEGLIGIBLE)) + 1

    side = min(rows, width)
    few = n_components and side > ITERATIVE_SIZE and n_components < ITERATIVE_SHARE * side
    if sparse.issparse(points) and (side > MAX_SQUARE or few):
        gram, start = _operator(points, mean), np.random.default_rng(seed).uniform(-1, 1, side)
        for batch in [min(n_components, side - 1)] if n_components else BATCHES:
            variances, vectors = eigsh(gram, batch, which="LA", v0=start, tol=TOLERANCE)
            if needed(variances[::-1]) <= batch:
                break
    else:
        variances, vectors = np.linalg.eigh(_gram(points, mean) / rows)
    real = variances[::-1] > NEGLIGIBLE * variances[-1]
    variances, vectors = variances[::-1], vectors[:, ::-1]
    # Components with no variance can be returned only if the Gram matrix is that of the columns.
    available = len(variances) if n_components and width <= rows else real.sum()
    kept = min(needed(variances[real]), available)
    if sparse.issparse(points) and not n_components:
        kept = min(kept, max(1, MAX_CELLS // width))
    axes = vectors[:, :kept].T
    if width > rows:
        axes = (axes @ points - np.outer(axes.sum(axis=1), mean)) / np.sqrt(rows * variances[:kept, None])
    return axes * signs_of(axes), np.maximum(variances[: max(real.sum(), kept)], 0)


def _gram(points: Any, mean: np.ndarray) -> np.ndarray:
    """The centered Gram matrix of the columns, or of the rows if those are fewer."""
    rows, width = points.shape
    product = points.T @ points if width <= rows else points @ points.T
    product = product.toarray() if sparse.issparse(product) else product
    if width <= rows:
        return product - rows * np.outer(mean, mean)
    along = points @ mean
    return product - along - along[:, None] + mean @ mean


def _operator(points: Any, mean: np.ndarray) -> LinearOperator:
    """The Gram matrix divided by the number of rows, as an operator that never forms it."""
    rows, width = points.shape
    # Stored along its longer side, a matrix has fewer and longer runs of values to loop over.
    points = points.tocsc() if width <= rows else points.tocsr()
    flipped = points.T

    def forward(vector: np.ndarray) -> np.ndarray:
        return points @ vector - mean @ vector

    def back(vector: np.ndarray) -> np.ndarray:
        return (flipped @ vector - vector.sum() * mean) / rows

    first, second = (forward, back) if width <= rows else (back, forward)
    return LinearOperator((min(rows, width),) * 2, lambda vector: second(first(vector)), dtype=float)


def signs_of(axes: np.ndarray) -> np.ndarray:
    """An axis has no sign of its own. These make its largest weight positive, as scikit-learn does."""
    return np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1))
