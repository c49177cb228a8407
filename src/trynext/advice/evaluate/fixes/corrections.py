"""Corrections of a few numbers each: class priors, calibration, thresholds, blends and handing rows over."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from trynext.analyses.errors.thresholds import ranked_of
from trynext.data.frames import Features
from trynext.display.words import number, setting
from trynext.problem.metrics.objective import Deviance
from trynext.problem.metrics.thresholds import best_threshold
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction

# The logarithm of a smaller probability says nothing more, in double precision.
TINY = 1e-15
# A slope this close to 1 is not called overconfidence or underconfidence.
_NEAR_ONE = 0.15
# Log-odds that move by less than this are not called another mix of classes. The gain may be from the floor alone.
_SAME_PRIORS = 0.25
# Probabilities that say nothing have a slope near 0, of either sign. Below this one, they say the opposite.
_REVERSED = -0.5
# The factors that are tried on each class's probability, nearest to 1 first, so that a tie changes least.
_FACTORS = np.exp(sorted(np.linspace(-3, 3, 13), key=abs))


class Correction(ABC):
    """A function from a model's predictions to better ones. Subclasses are dataclasses, and code is their `repr`."""

    # Whether it holds a fitted model, which code cannot spell out and must fit again.
    learned: ClassVar[bool] = False
    # Whether `correct` takes a second model's `Prediction` in place of the rows' columns.
    takes_second: ClassVar[bool] = False

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    def reverses(self) -> bool:
        """Whether it finds that the model gives each class the other's probability."""
        return False

    @abstractmethod
    def correct(self, prediction: Prediction, X: Features) -> Prediction: ...

    def refit(self, seen: PredictedRows) -> "Correction":
        """The same correction, with the model that it holds fitted on these rows."""
        return self


def decided(probabilities: np.ndarray) -> Prediction:
    return Prediction(probabilities.argmax(axis=1), probabilities)


@dataclass(frozen=True)
class Recalibration(Correction):
    """Temperature scaling with a bias for each class: softmax(slope × log(max(p, floor)) + offsets)."""

    slope: float
    offsets: Sequence[float]
    floor: float = TINY

    @property
    def reverses(self) -> bool:
        return self.slope < _REVERSED

    @property
    def title(self) -> str:
        if self.slope == 1 and np.ptp(self.offsets) > _SAME_PRIORS:
            return "Adjust the class priors: the model expects another mix of classes"
        if abs(self.slope - 1) < _NEAR_ONE:
            return "Recalibrate the probabilities"
        fault = "has its classes reversed" if self.reverses else f"is {'over' if self.slope < 1 else 'under'}confident"
        return f"Recalibrate the probabilities: the model {fault}"

    def scores(self, prediction: Prediction) -> np.ndarray:
        return self.slope * np.log(probabilities_of(prediction, len(self.offsets)).clip(self.floor)) + self.offsets

    def correct(self, prediction: Prediction, X: Features) -> Prediction:
        return decided(softmax(self.scores(prediction), axis=1))


@dataclass(frozen=True)
class Relabelling(Correction):
    """For a model that gives only labels. `shares[i][j]` is how often the answer `i` was truly the class `j`."""

    shares: Sequence[Sequence[float]]

    @property
    def title(self) -> str:
        return "Replace each answer by the class that it most often turns out to be"

    def scores(self, prediction: Prediction) -> np.ndarray:
        table = np.log(self.shares)
        # The last row is for the code -1: an answer that names no class, if none was seen in fitting.
        return np.vstack([table, table.mean(axis=0)])[prediction.values]

    def correct(self, prediction: Prediction, X: Features) -> Prediction:
        return Prediction(self.scores(prediction).argmax(axis=1))


@dataclass(frozen=True)
class Rescaling(Correction):
    """For numbers: max(slope × prediction + shift, least)."""

    slope: float
    shift: float
    least: float | None = None

    @property
    def title(self) -> str:
        if self.shift == 0:
            return f"Scale the predictions: multiply by {setting(self.slope)}"
        if self.slope == 1:
            return (
                f"Shift the predictions: they are {number(abs(self.shift))} too {'low' if self.shift > 0 else 'high'}"
            )
        shift = f"{'subtract' if self.shift < 0 else 'add'} {setting(abs(self.shift))}"
        return f"Recalibrate the predictions: multiply by {setting(self.slope)} and {shift}"

    def scores(self, prediction: Prediction) -> np.ndarray:
        return self.slope * prediction.values[:, None] + self.shift

    def correct(self, prediction: Prediction, X: Features) -> Prediction:
        return self.bounded(self.scores(prediction)[:, 0])

    def bounded(self, values: np.ndarray) -> Prediction:
        return Prediction(values if self.least is None else np.maximum(values, self.least))


@dataclass(frozen=True)
class Threshold(Correction):
    """Answer the class at the position `positive` from this probability upward."""

    threshold: float
    positive: int

    @property
    def title(self) -> str:
        return f"Move the threshold to {self.threshold:g}"

    def correct(self, prediction: Prediction, X: Features) -> Prediction:
        flagged = probabilities_of(prediction, 2)[:, self.positive] >= self.threshold
        return Prediction(np.where(flagged, self.positive, 1 - self.positive))


@dataclass(frozen=True)
class ClassThresholds(Correction):
    """Answer the class whose probability is largest once multiplied by its factor."""

    factors: Sequence[float]

    @property
    def title(self) -> str:
        return "Give each class its own threshold"

    def correct(self, prediction: Prediction, X: Features) -> Prediction:
        return Prediction((probabilities_of(prediction, len(self.factors)) * self.factors).argmax(axis=1))


@dataclass(frozen=True)
class SecondBlend(Correction):
    """The weighted mean with a second model, which has this `weight`."""

    weight: float

    takes_second = True

    @property
    def title(self) -> str:
        return "Use the other version" if self.weight == 1 else f"Blend with the other version, at {self.weight:.0%}"

    def correct(self, prediction: Prediction, X: Prediction) -> Prediction:
        return blended(prediction, X, self.weight)


@dataclass(frozen=True)
class HandOver(Correction):
    """Give no answer, the code -1, where the largest probability is `below` this."""

    below: float

    @property
    def title(self) -> str:
        return f"Hand a row to a person when the model is less than {self.below:.1%} sure"

    def handed(self, prediction: Prediction) -> np.ndarray:
        return confidence_of(prediction) < self.below

    def correct(self, prediction: Prediction, X: Features) -> Prediction:
        return Prediction(np.where(self.handed(prediction), -1, prediction.values))


@dataclass(frozen=True)
class Cascade(HandOver):
    """Take a second model's answer where the largest probability is `below` this."""

    takes_second = True

    @property
    def title(self) -> str:
        return f"Hand a row to the other version when the model is less than {self.below:.1%} sure"

    def correct(self, prediction: Prediction, X: Prediction) -> Prediction:
        return patched(prediction, X, self.handed(prediction))


def probabilities_of(prediction: Prediction, classes: int) -> np.ndarray:
    """A model that gives only labels is certain of each."""
    if prediction.probabilities is not None:
        return prediction.probabilities
    return (prediction.values[:, None] == np.arange(classes)).astype(float)


def confidence_of(prediction: Prediction) -> np.ndarray:
    return np.ones(len(prediction.values)) if prediction.probabilities is None else prediction.probabilities.max(axis=1)


def blended(own: Prediction, other: Prediction, weight: float) -> Prediction:
    """`other` has numbers or probabilities. The blend has probabilities only if `own` has."""
    if other.probabilities is None:
        return Prediction((1 - weight) * own.values + weight * other.values)
    table = (1 - weight) * probabilities_of(own, other.probabilities.shape[1]) + weight * other.probabilities
    return Prediction(table.argmax(axis=1), None if own.probabilities is None else table)


def patched(own: Prediction, other: Prediction, where: np.ndarray) -> Prediction:
    """`own`, with the answers of `other` on the rows `where`."""
    values = np.where(where, other.values, own.values)
    if own.probabilities is None:
        return Prediction(values)
    theirs = probabilities_of(other, own.probabilities.shape[1])
    return Prediction(values, np.where(where[:, None], theirs, own.probabilities))


def fit_softmax(
    scores: np.ndarray, seen: PredictedRows, terms: np.ndarray, *, slopes: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The `v` and `W` that make softmax((1 + terms @ v) × scores + terms @ W) fit the truth best.

    Each has a standard normal prior, so with few rows the scores stay as they are. scikit-learn's logistic
    regression has no offset and no slope that the classes share, and would need a weight for each pair of classes.
    """
    # With a row for each class, sums over the classes run along memory.
    scores, terms = np.ascontiguousarray((scores - scores.mean(axis=1, keepdims=True)).T), terms.T
    happened, width = (seen.truth, np.arange(len(seen.truth))), len(terms)
    # Scores in units of their own spread keep the slopes on the scale of the other weights.
    unit = max(float(scores.std()), 1.0)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        v, W = flat[:width], flat[width:].reshape(width, -1)
        logits = W.T @ terms
        logits += (1 + v @ terms / unit) * scores
        logits -= logits.max(axis=0)
        value = -seen.weights @ logits[happened]
        totals = (residuals := np.exp(logits, out=logits)).sum(axis=0)
        value += seen.weights @ np.log(totals)
        residuals *= seen.weights / totals
        residuals[happened] -= seen.weights
        gradient = np.append(slopes * terms @ np.einsum("ij,ij->j", residuals, scores) / unit, terms @ residuals.T)
        return (value + flat @ flat / 2) / len(totals), (gradient + flat) / len(totals)

    start = np.zeros(width * (1 + len(scores)))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 80, "ftol": 1e-7}).x
    return best[:width] / unit, best[width:].reshape(width, -1)


def fit_recalibration(seen: PredictedRows, *, slope: bool = True) -> Recalibration | Relabelling | Rescaling:
    if seen.data.task == "regression":
        return _fit_rescaling(seen, slope)
    classes, probabilities = len(seen.data.target.classes), seen.prediction.probabilities
    if probabilities is None:
        counts = np.bincount(seen.prediction.values * classes + seen.truth, seen.weights, classes**2)
        # Each answer starts with one row in its favor, and with one more that is spread over the classes.
        counts = counts.reshape(classes, classes) + np.eye(classes) + 1 / classes
        return Relabelling((counts / counts.sum(axis=1, keepdims=True)).tolist())
    # A forest's probability of 0 means "less than one tree's vote", not "impossible".
    floor = max(float(probabilities[probabilities > 0].min()) / 2, TINY)
    v, W = fit_softmax(np.log(probabilities.clip(floor)), seen, np.ones((len(seen.rows), 1)), slopes=slope)
    return Recalibration(round(1 + float(v[0]), 5), W[0].round(5).tolist(), floor)


def fit_priors(seen: PredictedRows) -> Correction:
    """New class priors or, for numbers, a shift. Under a deviance, it is a factor."""
    return fit_recalibration(seen, slope=False)


def _fit_rescaling(seen: PredictedRows, slope: bool) -> Rescaling:
    """Least squares, or from there a search on the score itself, which may favor a median or a quantile."""
    values, truth, metric = seen.prediction.values, seen.truth, seen.data.metric
    lowest = min(values.min(), truth.min())
    # Amounts stay amounts, and some scores take their logarithm.
    least = None if lowest < 0 else float(values.min() if truth.min() == 0 else lowest) / 2
    center, level, spread = seen.mean(values), seen.mean(truth), float(np.std(truth - values)) or 1.0
    if isinstance(metric.objective, Deviance) and not slope and values.min() > 0:
        near = values ** (1 - metric.objective.power)
        return Rescaling(seen.mean(near * truth) / seen.mean(near * values), 0.0)
    variance = seen.mean((values - center) ** 2)
    slope = slope and bool(np.ptp(values))
    start = seen.mean((values - center) * (truth - level)) / variance if slope else 1.0

    def line(moves: np.ndarray) -> Rescaling:
        tilt = start + moves[1] * spread / variance**0.5 if slope else 1.0
        return Rescaling(float(tilt), float(level + moves[0] * spread - tilt * center), least)

    def loss(moves: np.ndarray) -> float:
        return -metric.rate(truth, line(moves).correct(seen.prediction, None), seen.weights)

    if metric.counts_squared_error:
        return line(np.zeros(2))
    simplex = np.vstack([np.zeros(1 + slope), 0.3 * np.eye(1 + slope)])
    options: dict[str, Any] = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": np.inf}
    return line(minimize(loss, simplex[0], method="Nelder-Mead", options=options).x)


def fit_threshold(seen: PredictedRows) -> Correction:
    """The best threshold for the score. With more than two classes, coordinate ascent on a factor for each."""
    target, metric = seen.data.target, seen.metric
    probabilities = probabilities_of(seen.prediction, len(target.classes))
    if len(target.classes) == 2:
        positive = int(target.positive or 0)
        ranked = replace(
            ranked_of(seen, probabilities[:, positive]), target=replace(target.at(seen.rows), positive=positive)
        )
        return Threshold(best_threshold(metric, ranked), positive)
    factors = np.ones(len(target.classes))
    for code in [*np.unique(seen.truth)] * 2:
        factors[code] = 0
        rivals = probabilities * factors
        rival, strongest = rivals.argmax(axis=1), rivals.max(axis=1)
        answers = (np.where(each * probabilities[:, code] > strongest, code, rival) for each in _FACTORS)
        factors[code] = _FACTORS[
            np.argmax([metric.rate(seen.truth, Prediction(each), seen.weights) for each in answers])
        ]
    return ClassThresholds(factors.round(4).tolist())
