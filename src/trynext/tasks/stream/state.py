"""Everything that a stream has learned and seen, which is what a checkpoint holds."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from trynext.data.schema import Kind
from trynext.tasks.stream.drift import DriftDetector
from trynext.tasks.stream.intake import Intake
from trynext.tasks.stream.model import model_of
from trynext.tasks.stream.monitor import CostName, Monitor
from trynext.tasks.stream.partial import PartialFitLearner
from trynext.tasks.stream.rows import EncodedRows
from trynext.tasks.stream.settings import Settings
from trynext.tasks.stream.sgd import LinearModel, MultiRateSGD
from trynext.tasks.stream.spool import Epoch
from trynext.tasks.stream.window import Window

# Scaling, the choice of learning rate and the monitor are updated once a step. A step is this share of the rows so far.
STEP_SHARE = 0.25
MIN_STEP = 16
MAX_STEP = 6_144
# The first held-back rows are not scored. They are used to choose the learning rate that overfitted least.
CHOOSING_SHARE = 0.25
# Drift is judged by the errors of a snapshot of the model that is at least this many rows old.
SNAPSHOT_ROWS = 3_000
# After drift, steps and batches go back to their size at this row, so that the model adapts quickly.
AGE_AFTER_DRIFT = 2_000


@dataclass
class State:
    """The state of a stream.

    `age` sets the size of a step: it counts rows, and is set back by drift and by the held-back rows. `wild` counts the
    extreme targets that were clipped. `snapshots` holds earlier copies of the model, each with its number of rows.
    """

    intake: Intake
    learner: MultiRateSGD | PartialFitLearner
    monitor: Monitor
    shuffled: bool
    epoch: Epoch = field(default_factory=Epoch)
    classes: int = 0
    age: int = 0
    wild: int = 0
    snapshots: list[tuple[int, LinearModel]] = field(default_factory=list)

    @classmethod
    def of(cls, intake: Intake, first: EncodedRows, settings: Settings, shuffled: bool) -> "State":
        encoder, task, size = intake.encoder, intake.labels.task, settings.batch_size
        classify = task == "classification"
        learner: MultiRateSGD | PartialFitLearner
        if settings.model is None:
            learner = MultiRateSGD.of(classify, len(encoder.numeric), settings.learning_rate, size)
        else:
            learner = PartialFitLearner.of(settings.estimator(task), classify, encoder, first, size)
        watched = [place for place, name in enumerate(encoder.numeric) if encoder.kinds[name] == Kind.NUMBER]
        names = [*(encoder.numeric[place] for place in watched), intake.labels.name]
        detector = None if shuffled or settings.passes > 1 else DriftDetector.of(names)
        cost: CostName = "squared error" if not classify else "log loss" if learner.probabilistic else "error rate"
        return cls(intake, learner, Monitor(cost, Window(settings.window), detector, watched), shuffled)

    def begin(self, rows: EncodedRows, epoch: Epoch) -> None:
        """Get ready for a chunk."""
        if epoch.held_back and not self.epoch.held_back:
            self.age = 0
            self.monitor.window = Window(self.monitor.window.size or int((1 - CHOOSING_SHARE) * len(rows)))
        self.epoch = epoch
        if self.intake.labels.task == "classification":
            self.classes = max(self.classes, int(rows.y.max()) + 1)

    def step_rows(self) -> int:
        rows, batch = min(max(int(STEP_SHARE * self.age), MIN_STEP), MAX_STEP), self.learner.batch_size
        return -(-rows // batch) * batch if batch and self.monitor.rows else rows

    def step(self, rows: EncodedRows) -> bool:
        """Score the rows, learn from them, and say whether they show drift."""
        rows = replace(rows, numbers=np.asfortranarray(rows.numbers)) if self.shuffled else rows
        lagged = self._lagged_predictions(rows)
        taught = rows if self.classes else replace(rows, y=self.monitor.target.tamed(rows.y))
        self.wild += int(np.count_nonzero(taught.y != rows.y))
        predictions = self.learner.learn(taught, self.classes, self.age, self.epoch.repeated)
        self.age += len(rows)
        changes = len(self.monitor.changes)
        self.monitor.add(rows, predictions, lagged, self.learner.scaling)
        if drift := len(self.monitor.changes) > changes:
            self.age = min(self.age, AGE_AFTER_DRIFT)
            if isinstance(self.learner, MultiRateSGD) and not self.learner.fixed:
                self.learner.pace = self.age
        return drift

    def _lagged_predictions(self, rows: EncodedRows) -> np.ndarray | None:
        """The predictions of an earlier copy of the model. The current one adapts too fast for drift to show in it."""
        sgd = self.learner
        if not (self.monitor.detector and isinstance(sgd, MultiRateSGD) and sgd.rows) or sgd.fixed:
            return None
        if not self.snapshots or sgd.rows - self.snapshots[-1][0] >= min(SNAPSHOT_ROWS, STEP_SHARE * sgd.rows / 2):
            self.snapshots = [*self.snapshots[-1:], (sgd.rows, sgd.fitted())]
        snapshot = self.snapshots[0][1]
        predictions = snapshot.guess(rows.numbers, rows.tokens, roughly=True)
        new_classes = self.classes - snapshot.classes
        return np.pad(predictions, ((0, 0), (0, new_classes))) if new_classes > 0 else predictions

    @property
    def diverged(self) -> bool:
        """Whether the weights have diverged for good. With several learning rates, all of them must have."""
        recovers = (
            isinstance(self.learner, MultiRateSGD) and not self.learner.fixed and np.isfinite(self.learner.costs).any()
        )
        return self.monitor.blown_up and not recovers

    def model(self) -> Any:
        return model_of(self.intake.encoder, self.learner.fitted(), self.intake.labels.classes(self.classes))
