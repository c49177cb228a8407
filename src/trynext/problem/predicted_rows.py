"""Rows, their targets and a model's predictions for them: all that an analysis of errors reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from trynext.problem.dataset import Dataset
from trynext.problem.folds import FOLDS, Fold
from trynext.problem.metrics.standard import MeanLoss, Metric
from trynext.problem.prediction import Prediction
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.intervals import UNITS_IN_TIME, Measurement


@dataclass(frozen=True, eq=False)
class PredictedRows:
    """One prediction for each of `rows`, which are row numbers of `data` in ascending order.

    `units` numbers the rows from 0 so that rows which may depend on each other, such as one group's, share a number.
    """

    data: Dataset
    rows: np.ndarray
    prediction: Prediction
    units: np.ndarray

    @staticmethod
    def of_all(data: Dataset, prediction: Prediction) -> "PredictedRows":
        """`prediction` is for every row of `data`."""
        rows = np.arange(data.rows)
        return PredictedRows(data, rows, prediction, _units(data, rows))

    def at(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows[rows], prediction=self.prediction.at(rows), units=self.units[rows])

    @property
    def splits(self) -> list[Fold]:
        """Folds for cross-fitting: a correction is chosen on each one's training rows and judged on its test rows."""
        parts = np.random.default_rng(self.data.seed).permutation(self.units.max() + 1)[self.units] % FOLDS
        return [Fold(self.rows[parts != part], self.rows[parts == part]) for part in np.unique(parts)]

    @cached_property
    def metric(self) -> Metric:
        """The dataset's metric, for these rows."""
        return self.data.metric.at(self.rows)

    @cached_property
    def measurement(self) -> Measurement:
        """The score with its noise. Subtract that of other predictions for the same rows to get a paired gain."""
        score, influence = self.metric.rate_and_influence(self.truth, self.prediction, self.weights)
        noise = np.bincount(self.units, influence)[None]
        return Measurement(np.array([score]), noise, overlap=0, bounds=self.metric.bounds)

    @property
    def score(self) -> Estimate | None:
        """None for a scorer that must be called on an estimator."""
        return None if self.data.metric.needs == "estimator" else self.data.estimate(self.measurement, self.rows)

    @cached_property
    def truth(self) -> np.ndarray:
        """The targets: numbers, or positions in the classes."""
        return self.data.target.values[self.rows]

    @property
    def positions(self) -> np.ndarray:
        """Each row's place in the user's `X`."""
        return self.data.positions[self.rows]

    @cached_property
    def weights(self) -> np.ndarray:
        """The rows' weights, scaled to a mean of 1."""
        weights = self.data.weights_at(self.rows)
        return np.ones(len(self.rows)) if weights is None else weights / weights.mean()

    @property
    def error_name(self) -> str:
        if self.data.task == "regression":
            return self.metric.objective.label if self.metric.objective else "mean absolute error"
        return self.data.metric.plain_label if isinstance(self.data.metric, MeanLoss) else "error rate"

    @cached_property
    def errors(self) -> np.ndarray:
        """Each row's error. Their mean is what `error_name` names."""
        return self._errors_against(self.truth)

    @cached_property
    def expected_errors(self) -> np.ndarray | None:
        """What `errors` would be on average if the model's own probabilities were right."""
        if (probabilities := self.prediction.probabilities) is None:
            return None
        if not isinstance(self.data.metric, MeanLoss):
            return 1 - probabilities[np.arange(len(self.rows)), self.prediction.values]
        by_class = [self._errors_against(np.full(len(self.rows), code)) for code in range(probabilities.shape[1])]
        return (probabilities * np.transpose(by_class)).sum(axis=1)

    def _errors_against(self, truth: np.ndarray) -> np.ndarray:
        if self.data.task == "regression":
            objective = self.metric.objective
            return objective(truth, self.prediction) if objective else np.abs(truth - self.prediction.values)
        if isinstance(self.metric, MeanLoss):
            return self.metric.loss(truth, self.prediction).astype(float)
        return (truth != self.prediction.values).astype(float)

    @cached_property
    def beliefs(self) -> np.ndarray | None:
        """The class probabilities or, for a model that has only margins, a sigmoid of those."""
        if self.prediction.probabilities is not None or self.prediction.margins is None:
            return self.prediction.probabilities
        return expit(2 * np.outer(self.prediction.margins, [-1, 1]))

    def mean(self, values: np.ndarray, among: np.ndarray | slice = slice(None)) -> float:
        """The weighted mean of a value for each row, over the rows `among`. It is 0 over no rows."""
        weights = self.weights[among]
        return float(values[among] @ weights / weights.sum()) if len(weights) else 0.0


def _units(data: Dataset, rows: np.ndarray) -> np.ndarray:
    if data.groups is not None:
        return np.unique(data.groups[rows], return_inverse=True)[1]
    if data.time_index is None:
        return np.arange(len(rows))
    stamps, ranks = np.unique(data.time_index.ticks[rows], return_inverse=True)
    return ranks * min(len(stamps), FOLDS * UNITS_IN_TIME) // len(stamps)
