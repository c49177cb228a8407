"""Ridge regression under two of Matérn's kernels, in single precision.

The rough one, exp(−d) of the distance d, can follow a kink. The `smooth` one, (1 + d + d²/3) exp(−d), needs fewer
rows to follow a target that has none.
"""

import numpy as np
from scipy import linalg
from sklearn.utils import gen_batches

# With less on its diagonal, a kernel matrix of thousands of rows has no factor in single precision.
LEAST_PENALTY = 5e-4
# One fit takes up to this many rows; with more effort, twice as many.
EXACT_ROWS = 2_000
# Blocks of this many rows stay in the processor's cache.
_BLOCK_ROWS = 128
_SAME_POINT = 1e-3


def exact_rows(effort: float) -> int:
    return EXACT_ROWS * (2 if effort > 1 else 1)


def distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Squares are subtracted in double precision, since single would put copies of a row apart."""
    left, right = np.asarray(left, float), np.asarray(right, float)
    left = np.column_stack([-2 * left, (left**2).sum(axis=1), np.ones(len(left))])
    right = np.column_stack([right, np.ones(len(right)), (right**2).sum(axis=1)])
    squares = np.empty((len(left), len(right)), np.float32)
    for block in gen_batches(len(left), _BLOCK_ROWS):
        squares[block] = left[block] @ right.T
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def at(distances: np.ndarray, smooth: bool) -> np.ndarray:
    """The kernel at these distances, which it overwrites."""
    for block in gen_batches(len(distances), _BLOCK_ROWS):
        part = distances[block]
        part[:] = np.exp(-part) * (1 + part * (1 + part / 3)) if smooth else np.exp(-part)
    return distances


def falls(values: np.ndarray, distances: np.ndarray, smooth: bool) -> np.ndarray:
    """How fast the kernel, which has these `values`, falls as half the squared distance grows."""
    if smooth:
        return values * (1 + distances) / (3 + distances * (3 + distances))
    return values / np.maximum(distances, _SAME_POINT) * (distances > _SAME_POINT)


def kernel(left: np.ndarray, right: np.ndarray, smooth: bool = False) -> np.ndarray:
    return at(distances(left, right), smooth)


def inverse_factor(matrix: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The lower triangle F for which FᵀF is the inverse of `matrix` with the penalties added. Overwrites `matrix`."""
    matrix.flat[:: len(matrix) + 1] += penalties + LEAST_PENALTY
    factor = linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.lapack.strtri(factor, lower=1, overwrite_c=1)[0]


def ridge(rows: np.ndarray, targets: np.ndarray, penalties: np.ndarray, smooth: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each row's coefficients, and what a fit to all other rows predicts for it."""
    factor = inverse_factor(kernel(rows, rows, smooth), penalties)
    dual = factor.T @ (factor @ targets)
    return dual, targets - dual / np.einsum("ij,ij->j", factor, factor)[:, None]
