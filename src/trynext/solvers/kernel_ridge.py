"""Kernel ridge regression for the adaptive kernel models: Matérn kernels, local fits, and class probabilities.

The rough kernel, exp(−d) of the distance d, can follow a kink. The `smooth` one, (1 + d + d²/3) exp(−d), needs fewer
rows to follow a target that has none. Kernel matrices are in single precision, for speed.
"""

import warnings
from math import ceil
from typing import Self

import numpy as np
from scipy import linalg
from scipy.cluster.vq import kmeans2, vq

from trynext.solvers import logistic
from trynext.solvers.logistic import blocks

# With less on its diagonal, a kernel matrix of thousands of rows has no Cholesky factor in single precision.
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
    left = np.column_stack([-2 * left, np.einsum("ij,ij->i", left, left), np.ones(len(left))])
    right = np.column_stack([right, np.ones(len(right)), np.einsum("ij,ij->i", right, right)])
    squares = np.empty((len(left), len(right)), np.float32)
    for block in blocks(len(left), _BLOCK_ROWS):
        squares[block] = left[block] @ right.T
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def kernel_at(distances: np.ndarray, smooth: bool) -> np.ndarray:
    """The kernel at these distances, which it overwrites."""
    for block in blocks(len(distances), _BLOCK_ROWS):
        part = distances[block]
        part[:] = np.exp(-part) * (1 + part * (1 + part / 3)) if smooth else np.exp(-part)
    return distances


def kernel_decay(values: np.ndarray, distances: np.ndarray, smooth: bool) -> np.ndarray:
    """Minus the derivative of the kernel, which has these `values`, by half the squared distance."""
    if smooth:
        return values * (1 + distances) / (3 + distances * (3 + distances))
    return values / np.maximum(distances, _SAME_POINT) * (distances > _SAME_POINT)


def kernel(left: np.ndarray, right: np.ndarray, smooth: bool = False) -> np.ndarray:
    return kernel_at(distances(left, right), smooth)


def _cholesky(matrix: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The lower triangle L for which LLᵀ is `matrix` with the penalties added. It reads only the upper triangle."""
    matrix.flat[:: len(matrix) + 1] += penalties + LEAST_PENALTY
    return linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)


def inverse(matrix: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The inverse of a kernel matrix with the penalties added. Overwrites `matrix`."""
    lower = linalg.lapack.spotri(_cholesky(matrix, penalties), lower=1, overwrite_c=1)[0]
    whole = np.add(lower, lower.T, order="C")
    np.fill_diagonal(whole, lower.diagonal())
    return whole


def ridge(
    rows: np.ndarray, targets: np.ndarray, penalties: np.ndarray, smooth: bool, first: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The dual coefficients, and from the row `first` on the leave-one-out predictions: yᵢ − dualᵢ / (K + λ)⁻¹ᵢᵢ."""
    upper = np.zeros((len(rows), len(rows)), np.float32)
    for block in blocks(len(rows), _BLOCK_ROWS):
        upper[block, block.start :] = kernel(rows[block], rows[block.start :], smooth)
    factor = _cholesky(upper, penalties)
    dual = linalg.cho_solve((factor, True), targets.astype(np.float32), check_finite=False)
    # The last part of the inverse's diagonal depends only on the last block of the factor.
    last = linalg.lapack.strtri(factor[first:, first:], lower=1, overwrite_c=1)[0]
    return dual, targets[first:] - dual[first:] / np.einsum("ij,ij->j", last, last)[:, None]


# A table too long for one fit is cut into cells of about CELL_ROWS. Each is fitted with the rows just outside it too,
# to OVERLAP times its size, so that predictions join up at the borders.
CELL_ROWS, OVERLAP = 600, 1.6
_CENTERING_STEPS = 5
_PREDICTED_ROWS = 2_000


class LocalKernelRidge:
    """One exact fit for each k-means cell of the table, so that the time is linear in the rows."""

    def __init__(self, smooth: bool = False, effort: float = 1) -> None:
        self.smooth, self.exact_rows = smooth, exact_rows(effort)

    def fit(self, rows: np.ndarray, targets: np.ndarray, penalties: np.ndarray, seed: int) -> np.ndarray:
        """Returns each row's leave-one-out prediction."""
        rng = np.random.default_rng(seed)
        self.rows = rows.astype(np.float32)
        self.centers = rows[:1] if len(rows) <= self.exact_rows else _centers(rows, rng)
        self.members: list[np.ndarray] = []
        self.duals: list[np.ndarray] = []
        order, homes, left_out = rng.permutation(len(rows)), self._homes(rows), np.zeros(targets.shape)
        to_home, squares = np.linalg.norm(rows - self.centers[homes], axis=1), np.einsum("ij,ij->i", rows, rows)
        for cell, center in enumerate(self.centers):
            own = homes == cell
            to_center = np.sqrt(np.abs(squares - rows @ (2 * center) + center @ center))
            # Ties are broken at random, so that a sorted table's order plays no part.
            outside = np.where(own, 0, to_center - to_home)[order]
            size = min(len(rows), self.exact_rows, max(CELL_ROWS, ceil(OVERLAP * own.sum())))
            members = order[np.argpartition(outside, size - 1)[:size]]
            members, borrowed = members[np.argsort(own[members], kind="stable")], (~own[members]).sum()
            dual, outputs = ridge(self.rows[members], targets[members], penalties[members], self.smooth, borrowed)
            self.members.append(members)
            self.duals.append(dual.astype(float))
            left_out[members[borrowed:]] = outputs
            # Many copies of one row can overfill a cell. Those left out of its fit are predicted like new rows.
            own[members] = False
            left_out[own] = self._outputs(cell, rows[own])
        return left_out

    def predict(self, rows: np.ndarray) -> np.ndarray:
        outputs, homes = np.zeros((len(rows), self.duals[0].shape[1])), self._homes(rows)
        for cell in np.unique(homes):
            outputs[homes == cell] = self._outputs(cell, rows[homes == cell])
        return outputs

    def _homes(self, rows: np.ndarray) -> np.ndarray:
        return vq(rows, self.centers, check_finite=False)[0]

    def _outputs(self, cell: int, rows: np.ndarray) -> np.ndarray:
        members, outputs = self.rows[self.members[cell]], np.zeros((len(rows), self.duals[cell].shape[1]))
        for block in blocks(len(rows), _PREDICTED_ROWS):
            outputs[block] = kernel(rows[block], members, self.smooth) @ self.duals[cell]
        return outputs


def _centers(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sample = rows[rng.choice(len(rows), len(rows) // 4, replace=False)]
    # Where rows repeat, some centers stay empty, and SciPy warns of each.
    with warnings.catch_warnings(action="ignore"):
        centers, homes = kmeans2(sample, sample[: ceil(len(rows) / CELL_ROWS)], _CENTERING_STEPS, minit="matrix")
    return centers[np.unique(homes)]


# Near one half, a logit changes 4 times as fast as its probability.
FIRST_SLOPE = 4.0
# Leave-one-out predictions lean away from the row's own label, so with no signal the best slope would be negative.
_LEAST_SLOPE = 1.0
# Keeps the slope finite where the classes separate.
_DAMPING = 1e-3
# The fit ends this near to the least log loss, summed over the rows.
_CLOSE_ENOUGH = 0.01


class SoftmaxCalibration:
    """`logits = slope × outputs + shifts`, for outputs that are centered on the `shares` of the classes."""

    def __init__(self, shares: np.ndarray) -> None:
        self.slope, self.shifts = FIRST_SLOPE, np.log(np.maximum(shares, 1e-9))

    def __call__(self, outputs: np.ndarray) -> np.ndarray:
        return self.slope * outputs + self.shifts

    def fit(self, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Self:
        """To the least log loss. `truth` has a 0/1 column for each class."""

        def sums(thetas: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, ...]:
            slope, shifts = thetas[0, 0, 0], thetas[0, 0, 1:, None]
            loss, residuals = logistic.loss_and_residuals(slope * outputs + shifts, truth, weights)
            weighted = residuals + truth * weights
            probabilities = weighted / weights
            centered = outputs - (probabilities * outputs).sum(axis=0)
            hessian = np.zeros((thetas.size, thetas.size))
            hessian[1:, 1:] = np.diag(weighted.sum(axis=1)) - weighted @ probabilities.T
            hessian[0] = hessian[:, 0] = np.append((weighted * centered**2).sum(), (weighted * centered).sum(axis=1))
            return loss[None], np.append((residuals * outputs).sum(), residuals.sum(axis=1)), hessian[None]

        outputs, truth = np.ascontiguousarray(outputs.T), np.ascontiguousarray(truth.T)
        start = np.append(self.slope, self.shifts)
        found = logistic.minimize(sums, start[None, None], np.full((1, len(start)), _DAMPING), _CLOSE_ENOUGH).ravel()
        self.slope, self.shifts = (found[0], found[1:]) if found[0] > _LEAST_SLOPE else (_LEAST_SLOPE, self.shifts)
        return self
