"""Records the cost curve and watches for drift, in bounded memory."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from trynext.models.descent import DIVERGED
from trynext.tasks.stream.drift import Change, DriftDetector
from trynext.tasks.stream.order import tally
from trynext.tasks.stream.rows import EncodedRows
from trynext.tasks.stream.scaling import Scaling
from trynext.tasks.stream.window import ScoredRows, Window

# The history is thinned to keep about this many points, however long the stream.
POINTS = 200
# Drift detection needs errors with a light tail. So log loss is capped at _WORST_LOSS, and a numeric error becomes
# log(1 + |error| / (_SMALL_ERROR * the target's standard deviation)).
_WORST_LOSS = 8.0
_SMALL_ERROR = 0.1
# If one class has this share of the rows, the others count as rare.
_SKEWED = 0.9
# Predictions that diverge are clipped here, where their squares can still be summed.
_FARTHEST = 1e70
_ROUNDING = 1e-9

CostName: TypeAlias = Literal["squared error", "log loss", "error rate"]


class CostPoint(NamedTuple):
    """The window's mean cost after some rows, its standard error, and the cost of ignoring the columns."""

    rows: int
    cost: float
    error: float
    trivial: float


@dataclass
class Monitor:
    """`watched` indexes the numeric columns that are watched for drift, and `counts` has the rows of each class."""

    cost_name: CostName
    window: Window
    detector: DriftDetector | None
    watched: list[int]
    history: tuple[CostPoint, ...] = ()
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0))
    target: Scaling = field(default_factory=lambda: Scaling.empty(1))
    rows: int = 0

    @property
    def blown_up(self) -> bool:
        """Whether the cost is far above the baseline's, allowing for rounding where the target is constant."""
        rounding = (_ROUNDING * self.target.means[0]) ** 2
        return bool(self.history) and self.history[-1].cost > DIVERGED * (self.history[-1].trivial + rounding) > 0

    @property
    def changes(self) -> tuple[Change, ...]:
        return self.detector.changes if self.detector else ()

    def add(self, rows: EncodedRows, predictions: np.ndarray, lagged: np.ndarray | None, scaling: Scaling) -> None:
        """Record the predictions for some rows. The very first batch is not scored, as nothing was learned before it.

        If `lagged` predictions are given, drift is judged by them.
        """
        scored = self._scored(rows.y, predictions) if self.rows else None
        self.rows, self.target = self.rows + len(rows), self.target.after(rows.y[:, None])
        self.counts = tally(self.counts, rows.y) if predictions.ndim == 2 else self.counts
        if scored is not None:
            self.window = self.window.after(scored)
            self._record()
            watched = scored if lagged is None else self._scored(rows.y, lagged)
            self.detector = self.detector and self._watch(self.detector, rows, watched, scaling)

    def _scored(self, y: np.ndarray, predictions: np.ndarray) -> ScoredRows:
        y = y.copy()
        if predictions.ndim == 1:
            predictions = np.fmax(np.fmin(predictions, _FARTHEST), -_FARTHEST)
            return ScoredRows(y, predictions, (predictions - y) ** 2, (self.target.means[0] - y) ** 2)
        codes, counts = y.astype(int), np.ones(predictions.shape[1])
        counts[: len(self.counts)] += self.counts
        if self.cost_name == "error rate":
            return ScoredRows(
                y, predictions, 1.0 * (predictions.argmax(axis=1) != codes), 1.0 * (counts.argmax() != codes)
            )
        right = np.fmax(predictions[np.arange(len(y)), codes], np.finfo(float).eps)
        return ScoredRows(y, predictions, -np.log(right), -np.log(counts / counts.sum())[codes])

    def _record(self) -> None:
        costs, history = self.window.column("costs"), self.history
        with np.errstate(over="ignore"):
            error = float(costs.std()) / len(costs) ** 0.5
        point = CostPoint(self.rows, float(costs.mean()), error, float(self.window.column("trivial").mean()))
        # The last point is provisional: it is replaced until it is far enough from the one before it.
        if len(history) > 1 and history[-1].rows - history[-2].rows < self.rows / (2 * POINTS):
            history = history[:-1]
        self.history = (*(history[::2] if len(history) > 2 * POINTS else history), point)

    def _watch(self, detector: DriftDetector, rows: EncodedRows, scored: ScoredRows, scaling: Scaling) -> DriftDetector:
        rare = np.arange(0)
        if scored.predictions.ndim == 2:
            errors = np.minimum(scored.costs, _WORST_LOSS)
            if self.counts.max() > _SKEWED * self.rows:
                rare = np.flatnonzero(rows.y != self.counts.argmax())
        else:
            errors = np.log1p(np.sqrt(scored.costs) / (_SMALL_ERROR * self.target.spreads[0] or 1))
        numbers = rows.numbers if len(self.watched) == len(scaling.means) else rows.numbers[:, self.watched]
        if rows.tokens.nnz:
            numbers = np.where(np.isnan(numbers), scaling.means[self.watched], numbers)
        spreads = np.append(scaling.spreads[self.watched], self.target.spreads)
        return detector.after(self.rows, errors, rare, [numbers, rows.y], spreads)
