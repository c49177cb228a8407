"""Scores computed from predictions, each with the influence of every row on it.

A row's influence is how far the score moves per unit of relative change in that row's weight. The influences' sum of
squares is the variance that a bootstrap of the rows would find, at the cost of one pass instead of hundreds.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias, TypeVar

import numpy as np

from trynext.display.words import number
from trynext.problem.metrics.objective import Deviance, Objective
from trynext.problem.prediction import Prediction
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.intervals import UNBOUNDED

# A score, and each row's influence on it.
Rated: TypeAlias = tuple[float, np.ndarray]

Score = TypeVar("Score", Estimate, np.ndarray, float)

# The label of a scorer that the user wrote.
YOUR_SCORE = "your score"

_RELATIVE = {"neg_mean_absolute_percentage_error"}
_ABSOLUTE = {"neg_mean_absolute_error", "neg_median_absolute_error", "d2_absolute_error_score", *_RELATIVE}
_SQUARED = {"r2", "neg_mean_squared_error", "neg_root_mean_squared_error"}
_ONE_SIDED = {"precision", "recall", "neg_false_positive_rate"}
_FAIR_TO_A_CONSTANT = {"accuracy", "balanced_accuracy", "matthews_corrcoef"}


def shown(score: Score, best: float | None) -> Score:
    """A score whose best value is 0 is minus a loss, and is shown as that loss."""
    if best != 0:
        return score
    if isinstance(score, Estimate):
        return replace(score, value=0 - score.value, low=0 - score.high, high=0 - score.low)
    return 0 - score


@dataclass(frozen=True)
class Metric(ABC):
    """Higher is better. `best` is the score of a perfect model, where that is known.

    `name` is the value of `scoring`, and `label` names the signed score. People read a loss as a positive number, so
    reports use `plain_label` and `shown`. `objective` is the loss to fit for a score of counts, amounts or quantiles.
    To learn what else a metric is like, ask its properties.
    """

    name: str
    label: str
    best: float | None
    objective: Objective | None = field(default=None, kw_only=True)

    @property
    def needs(self) -> Literal["values", "ranking", "probabilities", "estimator"]:
        return "values"

    @property
    def bounds(self) -> tuple[float, float]:
        """The worst and the best that it can be, where both are known."""
        if self.best is None or not isinstance(self, FromConfusion | FromRanking):
            return UNBOUNDED
        return self.best - (2 if self.name == "matthews_corrcoef" else 1), self.best

    @property
    def counts_absolute_error(self) -> bool:
        """True for MAE, MAPE and their kin, which favor a median over a mean."""
        return self.name in _ABSOLUTE

    @property
    def counts_relative_error(self) -> bool:
        """Whether each error is divided by the true value, as in MAPE."""
        return self.name in _RELATIVE

    @property
    def counts_squared_error(self) -> bool:
        return self.name in _SQUARED

    @property
    def is_accuracy(self) -> bool:
        return self.name == "accuracy"

    @property
    def is_average_precision(self) -> bool:
        return self.name == "average_precision"

    @property
    def is_one_sided(self) -> bool:
        """Whether it counts only one kind of mistake, so that flagging every row, or hardly any, is best."""
        return self.name in _ONE_SIDED

    @property
    def rewards_guessing(self) -> bool:
        """Whether random answers can beat always naming the commonest class, as with precision, recall and F1."""
        return isinstance(self, FromConfusion) and self.name not in _FAIR_TO_A_CONSTANT

    @property
    def is_users_own(self) -> bool:
        return self.label == YOUR_SCORE

    @property
    def is_negated(self) -> bool:
        """Whether it is minus a loss, such as minus MAE."""
        return self.best == 0

    @property
    def plain_label(self) -> str:
        """The label of the loss itself: "MAE" for "minus MAE"."""
        return self.label.removeprefix("minus ")

    @property
    def heading(self) -> str:
        """The label for a subtitle or an axis: "MAE, lower is better"."""
        return self.plain_label + ", lower is better" * self.is_negated

    def shown(self, score: Score) -> Score:
        """A score as people read it: a loss without its minus sign. A gain needs no change: above zero is better."""
        return shown(score, self.best)

    def text(self, score: Estimate | float) -> str:
        """`shown`, for a sentence."""
        return str(self.shown(score)) if isinstance(score, Estimate) else number(self.shown(score))

    def text_beside(self, score: float, other: float) -> str:
        """`text`, with no more decimals than the `other` score has, so that an R² of -0.00047 reads as 0.000."""
        return number(round(self.shown(score), 3) if abs(other) >= 0.1 else self.shown(score), beside=other)

    def out_of_range(self, prediction: Prediction | None) -> int:
        """How many predictions are zero or less, if the score is a deviance, which is undefined for those."""
        return int((prediction.values <= 0).sum()) if prediction and isinstance(self.objective, Deviance) else 0

    def at(self, rows: np.ndarray) -> Self:
        """The metric for these rows of its dataset. Only costs that come from a column differ by row."""
        return self

    def rate(self, truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None = None) -> float:
        return self.rate_and_influence(truth, prediction, weights)[0]

    @abstractmethod
    def rate_and_influence(
        self, truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None = None
    ) -> Rated: ...


def shares_of(weights: np.ndarray | None, rows: int) -> np.ndarray:
    return np.full(rows, 1 / rows) if weights is None else weights / weights.sum()


@dataclass(frozen=True)
class MeanLoss(Metric):
    """Minus the mean of a loss for each row, or minus its square root."""

    loss: Callable[[np.ndarray, Prediction], np.ndarray]
    root: bool = False
    probabilistic: bool = False

    @property
    def needs(self) -> Literal["values", "probabilities"]:
        return "probabilities" if self.probabilistic else "values"

    def rate(self, truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None = None) -> float:
        mean = float(np.average(self.loss(truth, prediction), weights=weights))
        return -(mean**0.5 if self.root else mean)

    def rate_and_influence(self, truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None = None) -> Rated:
        losses, shares = self.loss(truth, prediction), shares_of(weights, len(truth))
        mean = losses @ shares
        influence = (mean - losses) * shares / (2 * mean**0.5 if self.root and mean else 1)
        return self.rate(truth, prediction, weights), influence


@dataclass(frozen=True)
class RSquared(Metric):
    def rate(self, truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None = None) -> float:
        unexplained, total = (float(each @ each) for each in self._residuals(truth, prediction, weights))
        return 1 - unexplained / total if total else float(not unexplained)

    def rate_and_influence(self, truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None = None) -> Rated:
        residuals, deviations = self._residuals(truth, prediction, weights)
        unexplained, total = float(residuals @ residuals), float(deviations @ deviations)
        if not total:
            return float(not unexplained), np.zeros(len(truth))
        influence = deviations * deviations * (unexplained / total**2) - residuals * residuals * (1 / total)
        return 1 - unexplained / total, influence

    @staticmethod
    def _residuals(
        truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The residuals and the deviations from the mean, each times the square root of its row's weight."""
        if weights is None:
            return truth - prediction.values, truth - truth.sum() / len(truth)
        roots = np.sqrt(weights)
        return (truth - prediction.values) * roots, (truth - np.average(truth, weights=weights)) * roots


@dataclass(frozen=True)
class FromConfusion(Metric):
    """A score from the confusion matrix. `formula` takes its diagonal, its row sums and its column sums."""

    formula: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    classes: int

    def _totals(self, truth: np.ndarray, predicted: np.ndarray, shares: np.ndarray) -> np.ndarray:
        if self.classes**2 < len(truth):
            pairs = np.bincount(truth * self.classes + predicted, shares, self.classes**2).reshape(self.classes, -1)
            return np.array([pairs.diagonal(), pairs.sum(axis=1), pairs.sum(axis=0)])
        tallies = ((truth, shares * (truth == predicted)), (truth, shares), (predicted, shares))
        return np.array([np.bincount(codes, weights, self.classes) for codes, weights in tallies])

    def rate(self, truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None = None) -> float:
        # Counts, not shares: they have no rounding error, so equal scores are exactly equal.
        counts = np.ones(len(truth)) if weights is None else weights
        return float(self.formula(*self._totals(truth, prediction.values, counts)))

    def rate_and_influence(self, truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None = None) -> Rated:
        predicted, shares = prediction.values, shares_of(weights, len(truth))
        totals = self._totals(truth, predicted, shares)
        # The formula's gradient in the totals, by finite differences.
        step = 1e-7 * totals
        stepped = totals + np.eye(totals.size).reshape(-1, *totals.shape) * step
        moved = self.formula(*stepped.swapaxes(0, 1)).reshape(totals.shape) - self.formula(*totals)
        by_hit, by_truth, by_predicted = ratio(moved, step)
        influence = shares * (by_hit[truth] * (truth == predicted) + by_truth[truth] + by_predicted[predicted])
        return self.rate(truth, prediction, weights), influence


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Zero where the denominator is, as scikit-learn scores a class that is never predicted."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), 0.0)


@dataclass(frozen=True)
class FromRanking(Metric):
    """The mean, over the classes in `against_rest`, of a score for how well each is ranked above the others.

    `formula` takes the weight of positives and of negatives at each distinct rank, lowest first. It returns the score
    and its slope with respect to each of those weights.
    """

    formula: Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]
    against_rest: tuple[int, ...]

    @property
    def needs(self) -> Literal["ranking"]:
        return "ranking"

    def rate_and_influence(self, truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None = None) -> Rated:
        shares = shares_of(weights, len(truth))
        scores, influences = [], []
        for label in self.against_rest:
            hit = truth == label
            if shares[hit].sum() > 0 and shares[~hit].sum() > 0:
                ranks = np.unique(prediction.ranking(label), return_inverse=True)[1]
                score, up, down = self.formula(np.bincount(ranks, shares * hit), np.bincount(ranks, shares * ~hit))
                scores.append(score)
                influences.append(shares * np.where(hit, up[ranks], down[ranks]))
        return (float(np.mean(scores)), np.mean(influences, axis=0)) if scores else (np.nan, np.zeros(len(truth)))


def roc_auc(positives: np.ndarray, negatives: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    all_positives, all_negatives = positives.sum(), negatives.sum()
    negatives_below = (negatives.cumsum() - negatives / 2) / all_negatives
    positives_above = 1 - (positives.cumsum() - positives / 2) / all_positives
    auc = float(positives @ negatives_below / all_positives)
    return min(auc, 1.0), (negatives_below - auc) / all_positives, (positives_above - auc) / all_negatives


def average_precision(positives: np.ndarray, negatives: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    flagged = (positives + negatives)[::-1].cumsum()[::-1]
    precision = ratio(positives[::-1].cumsum()[::-1], flagged)
    total = positives.sum()
    score = float(positives @ precision / total)
    # A row is flagged at every threshold at or below its rank, and shifts the precision at each.
    slope = ratio(positives, flagged)
    up, down = precision - score + (slope * (1 - precision)).cumsum(), -(slope * precision).cumsum()
    return score, up / total, down / total


@dataclass(frozen=True)
class Scorer(Metric):
    """Any other scorer. It is called on the fitted estimator, so it has no value for bare predictions."""

    call: Callable[..., float]

    @property
    def needs(self) -> Literal["estimator"]:
        return "estimator"

    def rate_and_influence(self, truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None = None) -> Rated:
        raise TypeError(f"{self.label} needs a fitted estimator")
