"""Ridge regression under the kernel exp(−distance), in single precision."""

import numpy as np
from scipy import linalg

_PENALTIES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
# A step to another penalty must cut the error by this share to be worth the next factorization.
_WORTH_A_STEP = 0.005


def distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    squares = left @ (-2 * right.T)
    squares += (left**2).sum(axis=1)[:, None]
    squares += (right**2).sum(axis=1)
    if left is right:
        np.fill_diagonal(squares, 0)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    values = distances(left, right)
    return np.exp(np.negative(values, out=values), out=values)


def solve(matrix: np.ndarray, targets: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Overwrites `matrix`."""
    return linalg.cho_solve((_factor(matrix, penalties), True), targets, check_finite=False)


def _factor(matrix: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    matrix.flat[:: len(matrix) + 1] += penalties
    return linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)


def best_penalty(matrix: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Walks downhill in leave-one-out error. Returns the penalty, its coefficients, and its left-out predictions."""
    tried: dict[int, tuple[float, np.ndarray, np.ndarray]] = {}

    def error(index: int) -> float:
        if index not in tried:
            factor = _factor(matrix.copy(), _PENALTIES[index] / weights)
            inverse = linalg.lapack.strtri(factor, lower=1, overwrite_c=1)[0]
            dual = inverse.T @ (inverse @ targets)
            misses = dual / np.einsum("ij,ij->j", inverse, inverse)[:, None]
            tried[index] = float(weights @ (misses**2).sum(axis=1)), dual, targets - misses
        return tried[index][0]

    best = len(_PENALTIES) // 2
    step = 1 if error(best + 1) < error(best) else -1
    while 0 <= best + step < len(_PENALTIES) and error(best + step) < (1 - _WORTH_A_STEP) * error(best):
        best += step
    return _PENALTIES[best], *tried[best][1:]
