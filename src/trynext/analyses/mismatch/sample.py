"""One side of a comparison: rows, the model's predictions for them, and whichever labels are known."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.data.frames import Features, as_frame, row_count, take
from trynext.display.words import count
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.dataset import Dataset
from trynext.problem.holdout import matching, read_labels
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.metrics.standard import Metric
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction

# With fewer rows on a side, only a collapse could be told from chance.
MIN_ROWS = 20
# Rows from fewer different times are one batch, and have no order.
_MIN_TIMES = 3


@dataclass(frozen=True, eq=False)
class Sample:
    """`truth` counts only where `labelled`. Rows that share one of `units`, such as one group's, are not independent.

    `positions` are the rows' places in the user's `X`, and `ticks` their times. `source` is the whole side.
    """

    X: Features
    prediction: Prediction
    truth: np.ndarray
    labelled: np.ndarray
    weights: np.ndarray
    units: np.ndarray
    positions: np.ndarray
    ticks: np.ndarray | None
    metric: Metric
    source: PredictedRows

    @classmethod
    def of(cls, predicted: PredictedRows, labelled: np.ndarray | None = None) -> "Sample":
        data, rows = predicted.data, predicted.rows
        return cls(
            data.X if len(rows) == data.rows else take(data.X, rows),
            predicted.prediction,
            predicted.truth,
            np.ones(len(rows), dtype=bool) if labelled is None else labelled,
            predicted.weights,
            predicted.units,
            predicted.positions,
            None if data.time_index is None else data.time_index.ticks[rows],
            predicted.metric,
            predicted,
        )

    @classmethod
    def like(
        cls, earlier: PredictedRows, X: Features, y: Any, prediction: Prediction, exposure: np.ndarray | None = None
    ) -> "Sample":
        """Later rows, of which any number may lack a label. With an exposure, `prediction` is per unit of it.

        Their groups, times, weights and, unless it is given, exposure are read from the same columns as earlier.
        """
        data, target, rows = earlier.data, earlier.data.target, len(prediction.values)
        if len(earlier.rows) < MIN_ROWS:
            raise InputError(f"{len(earlier.rows)} evaluated rows are too few to compare. Give at least {MIN_ROWS}.")
        X = matching(data, X, "later set") if data.columns else None
        if (size := rows if X is None else row_count(X)) != rows or rows < MIN_ROWS:
            raise InputError(
                f"There are {size:,} later rows and {rows:,} predictions for them. Give at least {MIN_ROWS} rows, "
                "each with a prediction."
            )
        roles: dict[str, Any] = {role: name for role, name in data.roles.items() if name in data.columns}
        if exposure is not None:
            roles["exposure"] = exposure
        if data.exposure is not None and "exposure" not in roles:
            raise InputError(f"The later rows need their exposure. Name its column with {keyword('exposure')}.")
        if "time" in roles and len(pd.unique(np.asarray(X[roles["time"]]))) < _MIN_TIMES:
            roles = {role: name for role, name in roles.items() if role not in ("time", "series")}
        # The row numbers stand in for the target, so that no row is set aside for lacking one.
        later = Dataset.of(X, np.arange(rows), task="regression", scoring="mae", random_state=data.seed, **roles)
        known, values = np.zeros(0, dtype=int), target.values[:0]
        if y is not None and not pd.isna(np.asarray(y)).all():
            known, values = read_labels(target, np.zeros(rows) if X is None else X, y, "later")
        truth, labelled = np.full(rows, target.values[0]), np.isin(later.positions, known)
        truth[known] = values
        truth = truth[later.positions] if later.exposure is None else truth[later.positions] / later.exposure
        target = replace(target, values=truth, labels=target.classes[truth] if len(target.classes) else truth)
        notes = later.notes[: later.rows < rows]
        if y is not None and (unread := int((~pd.isna(np.asarray(y))).sum()) - len(known)):
            notes += (f"{count(unread, 'later row')} with a label that no earlier row has, taken as unlabelled.",)
        later = replace(later, target=target, metric=metric_for(data.metric, target, later.X), notes=notes)
        used = np.ones(later.rows, dtype=bool) if later.weights is None else later.weights > 0
        return cls.of(PredictedRows.of_all(later, prediction.at(later.positions)).at(used), labelled[used])

    def __len__(self) -> int:
        return len(self.truth)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """`X` as pandas. A sparse matrix has no columns to look at one by one."""
        return pd.DataFrame(index=range(len(self))) if sparse.issparse(self.X) else as_frame(self.X)

    def at(self, rows: np.ndarray) -> "Sample":
        """The rows of a mask, or at ascending positions."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        if len(rows) == len(self):
            return self
        per_row = ("truth", "labelled", "weights", "units", "positions", "ticks")
        return replace(
            self,
            X=take(self.X, rows),
            prediction=self.prediction.at(rows),
            metric=self.metric.at(rows),
            **{name: values[rows] for name in per_row if (values := getattr(self, name)) is not None},
        )

    def since(self, tick: float | None) -> np.ndarray:
        """A mask of the rows from this tick on, or of all rows."""
        return np.ones(len(self), dtype=bool) if tick is None else np.asarray(self.ticks) >= tick

    def capped(self, size: int, rng: np.random.Generator) -> "Sample":
        """At most `size` random rows. Scarce labels are all kept."""
        scarce = self.labelled & (self.labelled.sum() <= size // 2)
        return self.at(np.sort(np.argsort(rng.random(len(self)) - scarce)[:size]))


def can_score(data: Dataset, truth: np.ndarray) -> bool:
    """Whether these labels are enough for a score with an interval."""
    return len(truth) >= MIN_ROWS // 2 and (data.metric.needs != "ranking" or bool(np.ptp(truth)))
