"""What the shortcuts have in common: one prepared fold, and the way from a model's outputs to fits."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor

from trynext.data.frames import Features
from trynext.engine.fitting import fit_final, summarize
from trynext.engine.predicting import from_numbers, scored
from trynext.engine.preparing import Preparer, private, recording, scored_training_rows
from trynext.engine.shortcuts.pipeline_parts import PipelineParts
from trynext.engine.trial import Fit, Scored, Trial
from trynext.pipelines.parts import Estimator
from trynext.problem.prediction import Prediction

# What a library's `predict` spends on checking its input, whatever the size.
CALL_SECONDS = 1e-4

T = TypeVar("T")
Predict: TypeAlias = Callable[[Features, Sequence[Trial]], Iterable[Prediction]]


@dataclass(frozen=True)
class PlainSeconds:
    """The seconds that a trial's model would take in a plain fit, without its transformers."""

    fit_seconds: float
    predict_seconds: float


class Stopwatch:
    def __init__(self) -> None:
        self._start = time.thread_time()

    @property
    def seconds(self) -> float:
        return time.thread_time() - self._start


class SharedFold:
    """One fold, passed through the transformers that some trials have in common."""

    def __init__(self, preparer: Preparer, trial: Trial, fold: int) -> None:
        self.problem, self.fold, self.parts = preparer.problem, fold, PipelineParts.of(trial)
        self.prepared = preparer.prepare(trial, fold, self.parts.steps)
        self.rows = self.prepared.rows
        self.weights = self.problem.weights_at(self.rows)
        self._caught = list(self.prepared.caught)

    @cached_property
    def _target_transformer(self) -> Estimator | None:
        if not isinstance(self.parts.final, TransformedTargetRegressor):
            return None
        labels = self.problem.target.labels[self.rows]
        return clone(self.parts.final).set_params(regressor=DummyRegressor()).fit(labels[:, None], labels).transformer_

    @cached_property
    def y(self) -> np.ndarray:
        """A regressor's target as it sees it, or the position of each row's class."""
        values, transformer = self.problem.target.values[self.rows], self._target_transformer
        return values if transformer is None else np.asarray(transformer.transform(values[:, None]))[:, 0]

    def numbers(self, outputs: np.ndarray) -> Prediction:
        """A regressor's outputs as a prediction of the target."""
        transformer = self._target_transformer
        return from_numbers(outputs if transformer is None else transformer.inverse_transform(outputs[:, None]))

    def fit_model(self, model: Estimator, X: Features = None) -> tuple[Estimator, float]:
        """A copy fitted as the plain fit would, and the seconds that it took. Its warnings go to every trial."""
        y = self.y if self.problem.task == "regression" else self.problem.target.labels[self.rows]
        with recording() as caught:
            fitted = fit_final(
                self.problem, model, private(self.prepared.train, model) if X is None else X, y, self.rows
            )
        self._caught += caught
        return fitted

    def fits(
        self, trials: Sequence[Trial], predict: Predict, cost: Callable[[Trial, float], PlainSeconds]
    ) -> dict[Trial, Fit]:
        """Score the trials. `cost` is given the seconds that predicting the test rows took for them all."""
        test, units = self.problem.folds[self.fold].test, self.problem.units(self.fold)
        watch = Stopwatch()
        predictions = list(predict(self.prepared.test, trials))
        seconds, trains = watch.seconds, self.train_scores(trials, predict)
        warned, costs = summarize(self._caught), [cost(trial, seconds) for trial in trials]
        return {
            trial: Fit(
                scored(self.problem, test, prediction, units),
                trains.get(trial),
                self.prepared.fit_seconds + alone.fit_seconds,
                self.prepared.predict_seconds + alone.predict_seconds,
                warned,
            )
            for trial, prediction, alone in zip(trials, predictions, costs, strict=True)
        }

    def train_scores(self, trials: Sequence[Trial], predict: Predict) -> dict[Trial, Scored]:
        scores: dict[Trial, Scored] = {}
        for asking in grouped((trial for trial in trials if trial.train), lambda trial: repr(trial.train)):
            rows = scored_training_rows(self.problem, asking[0], self.rows)
            predictions = predict(self.prepared.as_new(self.problem.X, rows), asking)
            scores |= {trial: scored(self.problem, rows, each) for trial, each in zip(asking, predictions, strict=True)}
        return scores


def grouped(items: Iterable[T], by: Callable[[T], Any]) -> list[list[T]]:
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(by(item), []).append(item)
    return list(groups.values())


def dense(X: Features) -> np.ndarray | None:
    """`X` as a row-major array of floats, if it is a dense table of plain numbers."""
    if not (isinstance(X, np.ndarray) or hasattr(X, "columns")):
        return None
    kinds = {dtype.kind for dtype in X.dtypes} if isinstance(X, pd.DataFrame) else set()
    if kinds - set("biuf"):
        return None
    values = np.asarray(X, dtype=float if "b" in kinds else None)
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        return None
    return np.ascontiguousarray(values, dtype=np.float32 if values.dtype == np.float32 else float)
