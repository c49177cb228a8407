"""The fits that are asked for, what comes back, and the ridge solver. The logistic one has the same interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from trynext.solvers.moments import Moments
from trynext.solvers.ridge import RidgeSolution
from trynext.tasks.map_reduce.partitions import Plan, Subset
from trynext.tasks.map_reduce.survey import Survey

# A spread this small beside the mean is rounding.
_ROUNDING = 1e-12
# Past this, the rounding of the sums reaches the fourth digit of the weights.
MAX_CONDITION = 1e12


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


def penalty_units(moments: Moments, scale: bool) -> np.ndarray:
    """What each column is divided by before its weight is penalized. A constant one gets infinity, and no weight."""
    spreads = np.sqrt(np.abs(np.diag(moments.scatter)[:-1]) / moments.weight)
    return np.where(spreads > _ROUNDING * np.abs(moments.means[:-1]), spreads if scale else 1.0, np.inf)


class RidgeSolver:
    """Ridge regression for every fold, size and λ, from the moments that the first pass brought back.

    `best` is the score of a perfect model, and `trivial` that of one that ignores the columns.
    """

    scoring, label, best = "r2", "R²", 1.0

    def __init__(self, survey: Survey, plan: Plan, scale: bool) -> None:
        self.training, self.testing, self.scale = cache(survey.training), cache(survey.testing), scale
        self.folds, self.trivial = [plan.subset(fold) for fold in range(plan.folds)], 0.0
        if plan.starts:
            # R² compares with a window's own mean, which is not known in advance. The mean of the past is.
            nothing = np.zeros(len(survey.design.features))
            scores = [_r2(self.testing(fold), nothing, self.training(fold).means[-1]) for fold in self.folds]
            self.trivial = float(np.mean(scores))

    def path(self, alphas: Sequence[float]) -> list[list[Solution]]:
        """For each λ, the fit outside each fold."""
        return [self.solve([FitRequest(fold, alpha) for fold in self.folds]) for alpha in alphas]

    def solve(self, wanted: Sequence[FitRequest]) -> list[Solution]:
        return [self._solved(each) for each in wanted]

    def _solved(self, wanted: FitRequest) -> Solution:
        moments = self.training(wanted.subset)
        try:
            ridge = RidgeSolution.solve(moments, wanted.alpha, penalty_units(moments, self.scale))
            solvable = _is_well_conditioned(ridge)
        except np.linalg.LinAlgError:
            solvable = False
        if not solvable:
            return Solution(np.full((1, len(moments.means)), np.nan), np.nan, np.nan)
        line = ridge.line()
        return Solution(np.append(*line)[None], _r2(moments, *line), _r2(self.testing(wanted.subset), *line))


def _is_well_conditioned(ridge: RidgeSolution) -> bool:
    """Whether no pivot of the Cholesky factor is tiny beside its own column, which would mean collinear columns."""
    triangle = np.triu(ridge.factor[0]) ** 2
    return bool((triangle.sum(axis=0) < MAX_CONDITION * triangle.diagonal()).all())


def _r2(moments: Moments, weights: np.ndarray, intercept: float) -> float:
    missed = moments.squared_error(np.append(weights, intercept))
    return float(1 - max(missed, 0) / moments.scatter[-1, -1]) if moments.scatter[-1, -1] > 0 else np.nan
