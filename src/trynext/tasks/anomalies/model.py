"""The part of an anomaly search that is saved, and that scores rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trynext.data.frames import Features
from trynext.data.schema import Kind
from trynext.tasks.anomalies.detectors import Detectors
from trynext.tasks.anomalies.reasons import Reason, explain
from trynext.tasks.fields import Fields

GAUSSIANS = ("gaussian", "multivariate", "multivariate_raw")


@dataclass
class AnomalyModel:
    """Flags the rows whose score is above `threshold`.

    `usual` holds each column's usual range, for explanations. `latest` is the result of `latest_dates`.
    """

    fields: Fields
    detectors: Detectors
    method: str
    threshold: float
    usual: np.ndarray
    latest: np.ndarray | None = None

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.fields.columns, dtype=object)

    def score_samples(self, X: Features) -> np.ndarray:
        return self._scores(self._read(X))

    def predict(self, X: Features) -> np.ndarray:
        return self.score_samples(X) > self.threshold

    def log_density(self, X: Features) -> np.ndarray:
        name = self.method if self.method in GAUSSIANS else "gaussian"
        return self.detectors.log_density(self.detectors.raw(self.detectors.place(self._read(X)), name), name)

    @property
    def epsilon(self) -> float | None:
        if self.method not in GAUSSIANS:
            return None
        distance = np.array(max(self.detectors.sigmas[self.method].distance(self.threshold), 0))
        return float(np.exp(self.detectors.log_density(distance, self.method)))

    def explain(self, values: np.ndarray) -> list[Reason]:
        return list(explain(self.fields, self.detectors, self.usual, values))

    def annotate(self, frame: pd.DataFrame) -> pd.DataFrame:
        values = self._read(frame)
        scores = self._scores(values)
        flags = scores > self.threshold
        return annotations(scores, flags, self.explain(values[flags])).set_axis(frame.index)

    def _read(self, X: Features) -> np.ndarray:
        return without_later_dates(self.fields.read(X), self.latest)

    def _scores(self, values: np.ndarray) -> np.ndarray:
        return self.detectors.scores(values, self.method)[self.method] if len(values) else np.empty(0)


def latest_dates(fields: Fields, values: np.ndarray) -> np.ndarray | None:
    """The last fitted value of each column of dates, and infinity for the others. None if there are no dates."""
    dates = np.array([each.kind == Kind.DATE for each in fields.used])
    return np.where(dates, np.fmax.reduce(values), np.inf) if dates.any() else None


def without_later_dates(values: np.ndarray, latest: np.ndarray | None) -> np.ndarray:
    """Treat dates after the fitted ones as missing, since it is normal for new rows to be later."""
    return values if latest is None else np.where(values > latest, np.nan, values)


def annotations(scores: np.ndarray, flags: np.ndarray, reasons: list[Reason]) -> pd.DataFrame:
    """The columns that go beside the user's rows. `reasons` are those of the flagged rows, in order."""
    texts = np.full(len(flags), "", dtype=object)
    texts[flags] = [reason.text for reason in reasons]
    return pd.DataFrame({"anomaly_score": scores, "flagged": flags, "reason": texts})
