"""Scores over folds, against λ or against the number of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trynext.display.charts import Line
from trynext.problem.metrics.standard import shown
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.intervals import Measurement
from trynext.tasks.map_reduce.solver import Solution


@dataclass(frozen=True)
class FoldCurve:
    """`train` and `test` have a row for each of `x` and a column for each fold. `best` is a perfect score."""

    name: str
    x: np.ndarray
    train: np.ndarray
    test: np.ndarray
    best: float

    @classmethod
    def of(cls, name: str, x: Sequence[float], fits: Sequence[Sequence[Solution]], best: float) -> "FoldCurve":
        train, test = np.array([[(fit.train, fit.test) for fit in row] for row in fits]).transpose(2, 0, 1)
        return cls(name, np.array(x), train, test, best)

    def estimate(self, place: int) -> Estimate:
        return over_folds(self.test[place]).estimate(self.best)

    def table(self) -> pd.DataFrame:
        estimates = [self.estimate(place) for place in range(len(self.x))]
        columns = {self.name: self.x, "train": self.train.mean(axis=1), "test": self.test.mean(axis=1)}
        return pd.DataFrame(
            columns | {"low": [each.low for each in estimates], "high": [each.high for each in estimates]}
        )

    def shown_table(self) -> pd.DataFrame:
        """`table`, with a loss as a positive number."""
        table, scores = self.table(), ["train", "test", "low", "high"]
        table[scores] = shown(table[scores].to_numpy(), self.best)
        return table.assign(low=table[["low", "high"]].min(axis=1), high=table[["low", "high"]].max(axis=1))

    def lines(self) -> list[Line]:
        table = self.shown_table()
        return [
            Line(self.x, table["test"], "new rows", table["low"], table["high"]),
            Line(self.x, table["train"], "training rows"),
        ]


def over_folds(scores: np.ndarray) -> Measurement:
    """A measurement whose interval comes from the spread of the folds alone, since the rows are not in memory."""
    return Measurement(scores, np.zeros((len(scores), 1)), 1 / (len(scores) - 1))
