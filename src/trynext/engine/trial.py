"""What analyses ask of the engine, and what they get back."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from trynext.pipelines.parts import Estimator, signature, split
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.intervals import Measurement


@dataclass(frozen=True, eq=False)
class Trial:
    """One estimator, fitted and scored on each fold.

    `rows` trains on a subset of each fold: a count, or a float share. `folds` runs only some folds. `without` blanks
    columns. `train` also scores the training rows, or if it is a number a sample of that many (more if a class is
    rare). `keep` returns the fitted estimators.
    """

    estimator: Estimator
    rows: int | float | None = None
    folds: tuple[int, ...] | None = None
    without: tuple[Hashable, ...] = ()
    train: bool | int = False
    keep: bool = False

    @cached_property
    def key(self) -> Hashable:
        """Equal for trials that fit the same model to the same columns, whatever their steps are called."""
        steps, final = split(self.estimator)
        return signature(([step for _, step in steps], final, self.without))

    @property
    def names(self) -> list[str]:
        """The names of its transformers and its final model, or none if it has no transformers."""
        steps, _ = split(self.estimator)
        return [*(name for name, _ in steps), self.estimator.steps[-1][0]] if steps else []

    def fold_numbers(self, problem: Problem) -> tuple[int, ...]:
        return tuple(range(len(problem.folds))) if self.folds is None else self.folds

    def size(self, problem: Problem, fold: int) -> int:
        available = len(problem.folds[fold].train)
        return min(
            available, max(1, int(self.rows * available)) if isinstance(self.rows, float) else self.rows or available
        )

    def training_rows(self, problem: Problem, fold: int) -> np.ndarray:
        return problem.training_rows(fold, self.size(problem, fold))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "key"}


@dataclass(frozen=True)
class Scored:
    """The score of some rows. `noise` is as in `Measurement`; `prediction` is None if the score took none."""

    rows: np.ndarray
    score: float
    prediction: Prediction | None
    noise: np.ndarray | None = None


class Failure(Enum):
    """Why a fit has no score."""

    RAISED = auto()
    """The model raised an exception."""
    SCORER = auto()
    """The user's scorer raised an exception, although the model can predict."""
    BAD_INPUT = auto()
    """One of trynext's own estimators raised an `InputError`."""
    OUT_OF_MEMORY = auto()
    TIMED_OUT = auto()
    CRASHED = auto()
    SKIPPED = auto()
    """The time budget ran out first, which is no fault of the model."""


class WarningKind(StrEnum):
    CONVERGENCE = auto()
    FUTURE = auto()
    OTHER = auto()


class FitWarning(NamedTuple):
    """A warning that a fit gave. `text` is its category's name and the first line of its message."""

    kind: WarningKind
    text: str


@dataclass(frozen=True)
class Fit:
    """One trial on one fold. If `error` is set, it has no scores: `error` is for people, and `failure` for code.

    `shortcut_error` is set if a shortcut raised an exception where this plain fit did not, which is a bug in trynext.
    """

    test: Scored | None = None
    train: Scored | None = None
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    warnings: tuple[FitWarning, ...] = ()
    fitted: Estimator = None
    error: str | None = None
    failure: Failure | None = None
    shortcut_error: str | None = None

    @property
    def skipped(self) -> bool:
        return self.failure is Failure.SKIPPED


@dataclass(frozen=True, eq=False)
class Outcome:
    """A trial's fits, by fold. Check `ok` first: a trial with a failed or skipped fold has no score."""

    problem: Problem
    trial: Trial
    fits: Mapping[int, Fit]

    @property
    def _failed_fit(self) -> Fit:
        """The first fit that failed, or else the first that was skipped, or else a blank one."""
        return min((fit for fit in self.fits.values() if fit.error), key=lambda fit: fit.skipped, default=Fit())

    @property
    def error(self) -> str | None:
        return self._failed_fit.error

    @property
    def failure(self) -> Failure | None:
        return self._failed_fit.failure

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def skipped(self) -> bool:
        """Not finished for lack of time, rather than through a fault of its own."""
        return self.failure is Failure.SKIPPED

    def _sides(self, side: str) -> list[Scored]:
        sides = [getattr(fit, side) for fit in self.fits.values()]
        if any(scored is None for scored in sides):
            raise RuntimeError(f"This trial has no {side} scores: {self.error or 'they were not asked for'}")
        return sides

    @cached_property
    def measurement(self) -> Measurement:
        tests = self._sides("test")
        folds = [self.problem.folds[fold] for fold in self.fits]
        overlap = sum(len(fold.test) for fold in folds) / sum(len(fold.train) for fold in folds)
        scores, noise = np.array([test.score for test in tests]), np.array([test.noise for test in tests])
        return Measurement(scores, noise, overlap, self.problem.time_index is not None, self.problem.metric.bounds)

    @property
    def scores(self) -> np.ndarray:
        return self.measurement.scores

    @property
    def score(self) -> float:
        return self.measurement.value

    @property
    def shortfall(self) -> float:
        """The error: how far the score is from the best possible, or from zero where that is not known."""
        return abs(self.score - (self.problem.metric.best or 0))

    @property
    def estimate(self) -> Estimate:
        return self.problem.estimate(self.measurement, self.rows)

    @property
    def train_scores(self) -> np.ndarray:
        return np.array([train.score for train in self._sides("train")])

    @cached_property
    def rows(self) -> np.ndarray:
        """The problem's rows that `prediction` is for, fold after fold. A row that no fold tests is absent."""
        return np.concatenate([test.rows for test in self._sides("test")])

    @cached_property
    def prediction(self) -> Prediction | None:
        """The out-of-fold predictions."""
        pieces = [test.prediction for test in self._sides("test") if test.prediction is not None]
        return Prediction.joined(pieces) if len(pieces) == len(self.fits) else None

    @property
    def fit_seconds(self) -> float:
        return float(np.median([fit.fit_seconds for fit in self.fits.values()]))

    @property
    def predict_seconds(self) -> float:
        """For one row, when a whole test fold is predicted at once."""
        return float(np.median([fit.predict_seconds / len(fit.test.rows) for fit in self.fits.values() if fit.test]))

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(warning.text for fit in self.fits.values() for warning in fit.warnings))

    @property
    def stopped_early(self) -> bool:
        """Whether a solver warned that it had not converged."""
        return any(each.kind is WarningKind.CONVERGENCE for fit in self.fits.values() for each in fit.warnings)

    def on(self, folds: Any) -> "Outcome":
        return Outcome(self.problem, self.trial, {fold: self.fits[fold] for fold in folds})

    def text(self, score: Estimate | float | None = None) -> str:
        """A score on this problem for a sentence, with a loss as a positive number. By default, its own estimate."""
        return self.problem.metric.text(self.estimate if score is None else score)

    def change_text(self, gain: Estimate) -> str:
        """A gain as the change in what `text` shows, so that a lower loss has a minus sign."""
        return self.problem.metric.shown(gain).signed(self.score)

    def over(self, other: "Outcome") -> Measurement:
        """The paired gain of this trial over another, on the folds that this one ran."""
        reference = (other if other.fits.keys() == self.fits.keys() else other.on(self.fits)).measurement
        gain, best = self.measurement - reference, self.problem.metric.best
        # One period can have many times the error of another, so on folds in time a gain is measured as a share of
        # each fold's error.
        return (
            gain
            if self.problem.time_index is None or best is None or gain.value < 0
            else gain.as_share_of(reference, best)
        )
