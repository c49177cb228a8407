"""What ridge and logistic regression have in common here: the fits that are asked for, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from trynext.solvers.moments import Moments
from trynext.tasks.map_reduce.partitions import Subset

# A spread this small beside the mean is rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class FitRequest:
    """A fit that is asked for: the rows to train on, and λ."""

    subset: Subset
    alpha: float


@dataclass(frozen=True)
class Solution:
    """`theta` has a row for each output, in the columns' own units and with the intercept last.

    `train` is the score on the subset's rows, and `test` that on its fold. A fit that failed has NaN for all three.
    """

    theta: np.ndarray
    train: float
    test: float


class Solver(Protocol):
    """`best` is the score of a perfect model, and `trivial` that of one that ignores the columns."""

    scoring: str
    label: str
    best: float
    trivial: float

    def path(self, alphas: Sequence[float]) -> list[list[Solution]]:
        """For each λ, the fit outside each fold."""

    def solve(self, wanted: Sequence[FitRequest]) -> list[Solution]: ...


def penalty_units(moments: Moments, scale: bool) -> np.ndarray:
    """What each column is divided by before its weight is penalized. A constant one gets infinity, and no weight."""
    spreads = np.sqrt(np.abs(np.diag(moments.scatter)[:-1]) / moments.weight)
    return np.where(spreads > _ROUNDING * np.abs(moments.means[:-1]), spreads if scale else 1.0, np.inf)
