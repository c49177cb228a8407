"""Kernel ridge regression in time that grows only as fast as the rows: one exact fit for each region of the table."""

import warnings
from math import ceil

import numpy as np
from scipy.cluster.vq import kmeans2, vq
from sklearn.utils import gen_batches

from trynext.solvers import matern

# Where one fit cannot take all rows, a cell has about this many of its own, and is fitted to this many times that
# with the rows just outside.
CELL_ROWS, OVERLAP = 600, 1.6
_CENTERING_STEPS = 5
_BLOCK_ROWS = 2_000


class LocalKernelRidge:
    def __init__(self, smooth: bool = False, effort: float = 1) -> None:
        self.smooth, self.exact_rows = smooth, matern.exact_rows(effort)

    def fit(self, rows: np.ndarray, targets: np.ndarray, penalties: np.ndarray, seed: int) -> np.ndarray:
        """Returns, for each row, what is predicted for it without its own target."""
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
            dual, outputs = matern.ridge(
                self.rows[members], targets[members].astype(np.float32), penalties[members], self.smooth
            )
            self.members.append(members)
            self.duals.append(dual.astype(float))
            left_out[members[own[members]]] = outputs[own[members]]
            # Copies of one row can crowd a cell, so that some of its own find no room.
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
        for block in gen_batches(len(rows), _BLOCK_ROWS) if len(rows) else ():
            outputs[block] = matern.kernel(rows[block], members, self.smooth) @ self.duals[cell]
        return outputs


def _centers(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sample = rows[rng.choice(len(rows), len(rows) // 4, replace=False)]
    # Where rows repeat, some centers stay empty, and SciPy warns of each.
    with warnings.catch_warnings(action="ignore"):
        centers, homes = kmeans2(sample, sample[: ceil(len(rows) / CELL_ROWS)], _CENTERING_STEPS, minit="matrix")
    return centers[np.unique(homes)]
