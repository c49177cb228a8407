"""Where to set a two-class model's threshold, and the trade between precision and recall."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trynext.data.frames import take
from trynext.problem.metrics.cost_sensitive import AtCut
from trynext.problem.metrics.row_costs import RowCost
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.metrics.standard import Metric, Scorer, ratio
from trynext.problem.metrics.thresholds import Ranked, best_threshold, rates_decisions, scores_at
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction

# The shares of the highest-ranked rows whose precision is shown, if they hold enough rows.
TOP_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
MIN_TOP_ROWS = 5
_CURVE_POINTS = 50


def cut_scores(prediction: Prediction, positive: int) -> np.ndarray:
    """What a threshold applies to: the positive class's probability, or else its margin."""
    probabilities = prediction.probabilities
    return (prediction.ranking(positive) if probabilities is None else probabilities[:, positive]).astype(float)


def scale_of(prediction: Prediction) -> str:
    return "margin" if prediction.probabilities is None else "probability"


def ranked_of(predicted: PredictedRows, scores: np.ndarray | None = None) -> Ranked:
    data, rows = predicted.data, predicted.rows
    scores = cut_scores(predicted.prediction, int(data.target.positive or 0)) if scores is None else scores
    X = take(data.X, rows) if isinstance(data.metric, Scorer) else None
    metric, truth = predicted.metric, predicted.truth
    costs = metric.loss(truth, Prediction(1 - truth)) if isinstance(metric, RowCost) else None
    return Ranked(data.target.at(rows), scores.astype(float), data.weights_at(rows), X, costs)


def can_cut(predicted: PredictedRows) -> bool:
    """Whether there are two classes, rows of both, and a score to put a threshold on."""
    return len(predicted.data.target.classes) == 2 and predicted.beliefs is not None and bool(np.ptp(predicted.truth))


def threshold_on(predicted: PredictedRows, rows: np.ndarray, goal: Metric) -> float:
    """The best threshold for these rows of the dataset. NaN unless rows of both classes have predictions."""
    ranked = ranked_of(predicted.at(np.isin(predicted.rows, rows)))
    return best_threshold(goal, ranked) if 0 < ranked.hits.sum() < len(ranked.hits) else np.nan


def cross_fitted_thresholds(predicted: PredictedRows, goal: Metric) -> np.ndarray:
    """For each row of the dataset, a threshold that was chosen without it, or NaN."""
    thresholds = np.full(predicted.data.rows, np.nan)
    for split in predicted.splits:
        thresholds[split.test] = threshold_on(predicted, split.train, goal)
    return thresholds


def decided(prediction: Prediction, thresholds: np.ndarray, positive: int) -> Prediction:
    """The same scores, decided at these thresholds. Where a threshold is NaN, the model's own decision stands."""
    moved = np.where(cut_scores(prediction, positive) >= thresholds, positive, 1 - positive)
    return replace(prediction, values=np.where(np.isnan(thresholds), prediction.values, moved))


@dataclass(frozen=True)
class Tradeoff:
    """`threshold` is on the positive class's probability, or on the margin, and is the best one for `goal`.

    `decisions` compares the model's own decisions with those of cross-fitted thresholds. The second is absent when
    there are too few rows to choose a threshold on. `top` has the precision of the highest-ranked rows.
    """

    threshold: float
    goal: str
    scale: str
    decisions: pd.DataFrame
    curve: pd.DataFrame
    top: pd.DataFrame


def tradeoff_of(predicted: PredictedRows) -> Tradeoff | None:
    if not can_cut(predicted):
        return None
    data, prediction, whole = predicted.data, predicted.prediction, ranked_of(predicted)
    goal = data.metric if rates_decisions(data.metric, whole) else metric_for("f1", data.target)
    thresholds = cross_fitted_thresholds(predicted, goal)[predicted.rows]
    flags = {"as it is": prediction.values == data.target.positive}
    if len(rows := np.flatnonzero(~np.isnan(thresholds))):
        flags["with the threshold"] = whole.scores >= thresholds
    rows = rows if len(rows) else np.arange(len(thresholds))
    decisions = [
        {"decisions": name, **_rated(ranked_of(predicted, each).at(rows), goal)} for name, each in flags.items()
    ]
    cuts = whole.cuts(_CURVE_POINTS)[:-1]
    curve = pd.DataFrame({"threshold": cuts, **_rates(whole, cuts)})
    threshold, scale = best_threshold(goal, whole), scale_of(prediction)
    return Tradeoff(threshold, goal.label, scale, pd.DataFrame(decisions), curve, _top(predicted))


def _rates(ranked: Ranked, cuts: np.ndarray) -> dict[str, np.ndarray]:
    found, alarms = ranked.flagged(np.append(-np.inf, cuts))
    rates = {
        "precision": ratio(found, found + alarms),
        "recall": ratio(found, found[0]),
        "false_positive_rate": ratio(alarms, alarms[0]),
        "flagged": (found + alarms) / (found[0] + alarms[0]),
    }
    return {name: values[1:] for name, values in rates.items()}


def _rated(flags: Ranked, goal: Metric) -> dict[str, float]:
    """The score and rates of decisions that are already made: the scores of `flags` are 0 or 1."""
    between = np.array([0.5])
    score = {} if isinstance(goal, AtCut) else {"score": scores_at(goal, flags, between)}
    return {name: float(values[0]) for name, values in (score | _rates(flags, between)).items()}


def _top(predicted: PredictedRows) -> pd.DataFrame:
    target, found = predicted.data.target, []
    base = predicted.mean(predicted.truth == target.positive)
    for top in (top for top in TOP_SHARES if top * len(predicted.rows) >= MIN_TOP_ROWS):
        precision = metric_for(f"precision_at_top:{top}", target).rate(
            predicted.truth, predicted.prediction, predicted.weights
        )
        found.append((top, precision, precision * top / base, precision / base))
    return pd.DataFrame(found, columns=["top", "precision", "recall", "lift"])
