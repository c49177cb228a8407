"""One out-of-fold prediction for each row that some fold tests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from trynext.engine.trial import Outcome
from trynext.problem.metrics.standard import MeanLoss
from trynext.problem.prediction import Prediction
from trynext.problem.problem import UNITS, Problem


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """`rows` are the problem's, ascending. Rows that share one of the `units` may not be independent."""

    problem: Problem
    rows: np.ndarray
    prediction: Prediction
    units: np.ndarray

    @classmethod
    def of(cls, outcome: Outcome | None) -> "OutOfFold | None":
        """A row that several folds test counts once, so that no evidence is counted twice."""
        if outcome is None or not outcome.ok or outcome.prediction is None:
            return None
        problem = outcome.problem
        rows, first = np.unique(outcome.rows, return_index=True)
        if problem.weights is not None:
            rows, first = rows[problem.weights[rows] > 0], first[problem.weights[rows] > 0]
        if problem.groups is not None:
            units = problem.groups[rows]
        elif problem.clock is not None:
            units = np.concatenate([fold * UNITS + problem.units(fold) for fold in outcome.fits])[first]
        else:
            units = rows
        return cls(problem, rows, outcome.prediction.at(first), np.unique(units, return_inverse=True)[1])

    def at(self, rows: np.ndarray) -> "OutOfFold":
        return OutOfFold(self.problem, self.rows[rows], self.prediction.at(rows), self.units[rows])

    @cached_property
    def truth(self) -> np.ndarray:
        return self.problem.target.values[self.rows]

    @property
    def positions(self) -> np.ndarray:
        return self.problem.positions[self.rows]

    @cached_property
    def weights(self) -> np.ndarray:
        """With a mean of 1."""
        weights = self.problem.weights_at(self.rows)
        return np.ones(len(self.rows)) if weights is None else weights / weights.mean()

    @property
    def error_name(self) -> str:
        if self.problem.task == "regression":
            return "mean absolute error"
        metric = self.problem.metric
        return metric.label.removeprefix("minus ") if isinstance(metric, MeanLoss) else "error rate"

    @cached_property
    def errors(self) -> np.ndarray:
        """Each row's part in `error_name`."""
        return self._errors_against(self.truth)

    @cached_property
    def expected_errors(self) -> np.ndarray | None:
        """What `errors` would be on average, were the model's own probabilities right."""
        if (probabilities := self.prediction.probabilities) is None:
            return None
        if not isinstance(self.problem.metric, MeanLoss):
            return 1 - probabilities[np.arange(len(self.rows)), self.prediction.values]
        by_class = [self._errors_against(np.full(len(self.rows), code)) for code in range(probabilities.shape[1])]
        return (probabilities * np.transpose(by_class)).sum(axis=1)

    def _errors_against(self, truth: np.ndarray) -> np.ndarray:
        if self.problem.task == "regression":
            return np.abs(truth - self.prediction.values)
        if isinstance(self.problem.metric, MeanLoss):
            return self.problem.metric.loss(truth, self.prediction).astype(float)
        return (truth != self.prediction.values).astype(float)

    @cached_property
    def beliefs(self) -> np.ndarray | None:
        """Probabilities, or margins squashed to pass for them."""
        if self.prediction.probabilities is not None or self.prediction.margins is None:
            return self.prediction.probabilities
        return expit(2 * np.outer(self.prediction.margins, [-1, 1]))

    def mean(self, values: np.ndarray, among: np.ndarray | slice = slice(None)) -> float:
        weights = self.weights[among]
        return float(values[among] @ weights / weights.sum()) if len(weights) else 0.0
