"""Makes a record of the state, with a score that suits the classes seen so far."""

from typing import Any

import numpy as np

from trynext.errors import InputError
from trynext.io.table import LoadedTable
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.metrics.standard import Metric
from trynext.problem.target import Target, positive_class
from trynext.tasks.stream.progress import Progress
from trynext.tasks.stream.sgd import MultiRateSGD
from trynext.tasks.stream.state import State
from trynext.tasks.stream.verdict import Rates
from trynext.tasks.timing import ordering_time


class Reporter:
    def __init__(self, scoring: Any, positive: Any, opening: LoadedTable, target: Any, resumed_at: int) -> None:
        self.time = ordering_time(opening.frame, target)
        self.scoring, self.positive, self.opening, self.resumed_at = scoring, positive, opening, resumed_at
        self.metrics: dict[tuple[int, int | None], Metric] = {}

    def record(self, state: State, drift: bool) -> Progress:
        intake, monitor, sgd = state.intake, state.monitor, state.learner
        labels = intake.labels.classes(state.classes)
        try:
            positive, awaited = self._positive(state, labels), False
        except InputError:
            # The class that the user named may be still to come.
            positive, awaited = None, True
        return Progress(
            rows=monitor.rows,
            drift=drift,
            model=state.model(),
            target=intake.labels.name,
            task=intake.labels.task,
            labels=labels,
            positive=None if positive is None else np.sort(labels)[positive],
            metric=None if awaited or len(labels) == 1 else self._metric(state, labels, positive),
            cost_name=monitor.cost_name,
            recent=monitor.window,
            points=monitor.history,
            changes=monitor.changes,
            rates=Rates(sgd.rates, sgd.costs.copy(), sgd.leader, sgd.fixed) if isinstance(sgd, MultiRateSGD) else None,
            epoch=state.epoch,
            wild=state.wild,
            sorted=intake.order.sorted,
            in_runs=intake.order.in_runs,
            shuffled=state.shuffled,
            time=self.time,
            resumed_at=self.resumed_at,
            account=intake.account,
            layout=intake.layout,
            opening=self.opening,
        )

    def check_end(self, state: State) -> None:
        """Raise an error if the positive class never appeared."""
        self._positive(state, state.intake.labels.classes(state.classes))

    def _positive(self, state: State, labels: np.ndarray) -> int | None:
        if not len(labels):
            return None
        order, counts = np.argsort(labels), np.append(state.intake.order.counts, np.zeros(len(labels)))
        return positive_class(labels[order], counts[order], self.positive)

    def _metric(self, state: State, labels: np.ndarray, positive: int | None) -> Metric:
        key = len(labels), positive
        if key not in self.metrics:
            target = Target(state.intake.labels.task, np.empty(0), np.empty(0), np.sort(labels), positive)
            usual = "r2" if not len(labels) else "roc_auc" if len(labels) == 2 else "accuracy"
            try:
                metric = metric_for(self.scoring or usual, target)
            except InputError:
                # If a third class appears under a binary score, use the default score, so that a long run goes on.
                if not self.metrics:
                    raise
                metric = metric_for(usual, target)
            if metric.needs == "probabilities" and not state.learner.probabilistic:
                raise InputError(
                    f'The score "{metric.name}" needs predict_proba, which the model lacks. Choose another.'
                )
            self.metrics[key] = metric
        return self.metrics[key]
