"""Costs of mistakes that differ by row, such as a share of a loan's size."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from trynext.data.frames import Features, column_names, row_count
from trynext.errors import InputError, did_you_mean
from trynext.problem.metrics.standard import MeanLoss
from trynext.problem.prediction import Prediction


class Price(NamedTuple):
    """Taking one class for another costs `amount`, times the row's value in `column` if there is one."""

    true: int
    predicted: int
    amount: float
    column: Hashable = None


def cost_matrices(prices: Sequence[Price], classes: int, X: Features, rows: int) -> np.ndarray:
    """For each row, the cost of each true class taken for each other. A mistake with no price costs 1."""
    costs = np.tile(1 - np.eye(classes), (rows, 1, 1))
    for true, predicted, amount, column in prices:
        if true != predicted:
            costs[:, true, predicted] = amount * (1 if column is None else _column(X, column))
    return costs


def _column(X: Features, name: Hashable) -> np.ndarray:
    names = [] if X is None else column_names(X)
    if name not in names:
        raise InputError(f'The cost "{name}" is neither a number nor a column of X. {did_you_mean(str(name), names)}')
    values = pd.to_numeric(pd.Series(np.asarray(X[name])), errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if wrong := np.count_nonzero(~(np.isfinite(values) & (values >= 0))):
        raise InputError(
            f'The column "{name}" is a cost, but is missing, negative or no number in {wrong:,} of {len(values):,} '
            "rows. Correct those rows, or leave them out."
        )
    return values


def least_cost(probabilities: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The class whose expected cost is least, for each row."""
    return np.einsum("rt,rtp->rp", probabilities, costs).argmin(axis=1)


@dataclass(frozen=True, eq=False)
class CostByRow:
    matrices: np.ndarray

    def __call__(self, truth: np.ndarray, prediction: Prediction) -> np.ndarray:
        return self.matrices[np.arange(len(self.matrices)), truth, prediction.values]


@dataclass(frozen=True)
class RowCost(MeanLoss):
    """Minus the mean cost. It holds the costs of its dataset's rows, so some of them are rated by `at(rows)`."""

    loss: CostByRow
    prices: tuple[Price, ...] = ()

    def at(self, rows: np.ndarray) -> Self:
        return replace(self, loss=CostByRow(self.loss.matrices[rows]))

    def on(self, X: Features) -> Self:
        """The same prices, for other rows."""
        return replace(self, loss=CostByRow(cost_matrices(self.prices, self.loss.matrices.shape[1], X, row_count(X))))

    @property
    def columns(self) -> list[Hashable]:
        return list(dict.fromkeys(price.column for price in self.prices if price.column is not None))
