"""The latest rows, with what the model guessed for each before it learned from them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from trynext.problem.metrics.standard import Metric, Scorer
from trynext.problem.prediction import Prediction
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.intervals import Measurement

# By default the window is the latest half of the rows, up to this many. That leaves out the poor early predictions.
DEFAULT_ROWS = 5_000


@dataclass(frozen=True)
class ScoredRows:
    """Some rows' targets, predictions and costs. `trivial` is each row's cost for a model that ignores the columns."""

    truth: np.ndarray
    predictions: np.ndarray
    costs: np.ndarray
    trivial: np.ndarray


@dataclass(frozen=True)
class Window:
    """`scored` counts the rows that have come through, and `pieces` hold at least the last `rows` of them."""

    size: int | None
    pieces: tuple[ScoredRows, ...] = ()
    scored: int = 0

    @property
    def rows(self) -> int:
        return min(self.size, self.scored) if self.size else min(DEFAULT_ROWS, -(-self.scored // 2))

    def after(self, piece: ScoredRows) -> "Window":
        grown = replace(self, pieces=(*self.pieces, piece), scored=self.scored + len(piece.truth))
        held = np.cumsum([len(each.truth) for each in reversed(grown.pieces)])
        return replace(grown, pieces=grown.pieces[-1 - int(np.searchsorted(held, grown.rows)) :])

    def column(self, name: str) -> np.ndarray:
        return np.concatenate([getattr(piece, name) for piece in self.pieces])[-self.rows :]

    def score(self, metric: Metric, classes: np.ndarray) -> Estimate:
        """`classes` are in the order of their codes, and `metric` takes them sorted."""
        truth, prediction = self._outcome(classes)
        if isinstance(metric, Scorer):
            ordered = np.sort(classes)
            replay = (_ReplayedClasses if len(classes) else _ReplayedNumbers)(prediction, ordered)
            value = float(
                metric.call(replay, np.arange(len(truth))[:, None], ordered[truth] if len(classes) else truth)
            )
            return Estimate(value, np.nan, np.nan)
        with np.errstate(over="ignore", invalid="ignore"):
            value, influence = metric.rate_and_influence(truth, prediction)
            return Measurement(np.array([value]), influence[None], 0).estimate(metric.best)

    def _outcome(self, classes: np.ndarray) -> tuple[np.ndarray, Prediction]:
        if not len(classes):
            return self.column("truth"), Prediction(self.column("predictions"))
        order = np.argsort(classes)
        padded = [
            np.pad(each.predictions, ((0, 0), (0, len(classes) - each.predictions.shape[1]))) for each in self.pieces
        ]
        shares = np.concatenate(padded)[-self.rows :, order]
        return np.argsort(order)[self.column("truth").astype(int)], Prediction(shares.argmax(axis=1), shares)


class _Replayed(BaseEstimator):
    """Replays recorded predictions for a scikit-learn scorer, since the real model has by then learned these rows."""

    def __init__(self, prediction: Prediction, classes: np.ndarray) -> None:
        self.prediction, self.classes_ = prediction, classes


class _ReplayedNumbers(RegressorMixin, _Replayed):
    def predict(self, X: Any) -> np.ndarray:
        return self.prediction.values


class _ReplayedClasses(ClassifierMixin, _Replayed):
    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.prediction.values]

    def predict_proba(self, X: Any) -> np.ndarray | None:
        return self.prediction.probabilities
