"""Ridge regression from the means and the Gram matrix of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dpocon

from trynext.solvers.moments import Moments


@dataclass(frozen=True)
class RidgeSolution:
    """The solved normal equations for the `varying` columns. `condition` is their condition number."""

    moments: Moments
    varying: np.ndarray
    scales: np.ndarray
    factor: tuple[np.ndarray, bool]
    solution: np.ndarray
    condition: float

    @classmethod
    def solve(cls, moments: Moments, alpha: float, scales: np.ndarray | None = None) -> "RidgeSolution":
        """Minimize the weighted sum of squared errors plus `alpha` × the squared weights of the columns ÷ `scales`.

        Raises `LinAlgError` if there is no single solution.
        """
        varying = np.flatnonzero(moments.spreads)
        if not len(varying):
            raise np.linalg.LinAlgError("no column varies")
        scales = np.ones(len(varying)) if scales is None else scales[varying]
        system = moments.scatter.take(varying, 0).take(varying, 1) / np.outer(scales, scales)
        system.flat[:: len(system) + 1] += alpha
        factor = cho_factor(system, check_finite=False)
        solution = cho_solve(factor, moments.scatter[varying, -1] / scales, check_finite=False)
        reciprocal, _ = dpocon(factor[0], np.abs(system).sum(axis=0).max())
        return cls(moments, varying, scales, factor, solution, 1 / reciprocal if reciprocal > 0 else np.inf)

    @cached_property
    def _inverse(self) -> np.ndarray:
        return cho_solve(self.factor, np.eye(len(self.solution)), check_finite=False)

    def line(self, without: np.ndarray | None = None) -> tuple[np.ndarray, float]:
        """Each column's weight, in its own units, and the intercept. `without` masks columns to fit without."""
        solution = self.solution
        gone = np.zeros(0, dtype=int) if without is None else np.flatnonzero(without[self.varying])
        if len(gone):
            # Holding some weights at zero moves the others along those columns of the inverse.
            inverse = self._inverse[:, gone]
            block, held = inverse[gone], solution[gone]
            solution = solution - inverse @ (held / block[0] if len(gone) == 1 else np.linalg.solve(block, held))
            solution[gone] = 0
        weights = np.zeros(len(self.moments.means) - 1)
        weights[self.varying] = solution / self.scales
        return weights, float(self.moments.means[-1] - self.moments.means[:-1] @ weights)
