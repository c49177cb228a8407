"""Chooses the threshold at which a two-class model should flag a row."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from trynext.data.frames import Features, take
from trynext.problem.metrics.cost_sensitive import SLACK, AtCut
from trynext.problem.metrics.row_costs import RowCost
from trynext.problem.metrics.standard import Metric, Scorer, shares_of
from trynext.problem.prediction import Prediction
from trynext.problem.target import Target

# Cuts are tried at this many quantiles of each class's scores. A scorer is slow to call, so it gets fewer.
CUTS = 60
CUTS_FOR_SCORER = 15


@dataclass(frozen=True)
class Ranked:
    """Rows with a score that rises with the positive class. `X` is only for a scorer to look at.

    `costs` is the cost of deciding each row wrongly, where that differs by row.
    """

    target: Target
    scores: np.ndarray
    weights: np.ndarray | None = None
    X: Features = None
    costs: np.ndarray | None = None

    @property
    def hits(self) -> np.ndarray:
        return self.target.values == self.target.positive

    def at(self, rows: np.ndarray) -> "Ranked":
        rest = (None if each is None else take(each, rows) for each in (self.weights, self.X, self.costs))
        return Ranked(self.target.at(rows), self.scores[rows], *rest)

    def flagged(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weight of positives and of negatives at or above each threshold."""
        order = np.argsort(self.scores)
        weights = np.ones(len(order)) if self.weights is None else self.weights
        places = np.searchsorted(self.scores[order], thresholds)
        found, alarms = (np.append((weights * side)[order][::-1].cumsum()[::-1], 0) for side in (self.hits, ~self.hits))
        return found[places], alarms[places]

    def cuts(self, steps: int | None = None) -> np.ndarray:
        """Thresholds from one that flags every row to one that flags none, each halfway between two scores."""
        levels = np.unique(self.scores).astype(float)
        cuts = np.concatenate([levels[:1], (levels[:-1] + levels[1:]) / 2, [np.nextafter(levels[-1], np.inf)]])
        if steps is None:
            return cuts
        sides = [self.scores[side] for side in (self.hits, ~self.hits) if side.any()]
        marks = np.concatenate([np.quantile(side, np.linspace(0, 1, steps), method="nearest") for side in sides])
        places = np.searchsorted(levels, marks)
        return cuts[np.unique([*places, places[-1] + 1, len(levels)])]


def has_best_threshold(metric: Metric) -> bool:
    """Whether the score depends on the threshold, and weighs both kinds of mistake."""
    return isinstance(metric, AtCut) or (metric.needs in ("values", "estimator") and not metric.is_one_sided)


def best_threshold(metric: Metric, ranked: Ranked) -> float:
    """The threshold with the best score, rounded as far as it can be without changing which rows are flagged."""
    exact = _best_cut(metric, ranked)
    flagged = np.count_nonzero(ranked.scores >= exact)
    rounded = (float(f"{exact:.{digits}g}") for digits in range(2, 17))
    return next((each for each in rounded if np.count_nonzero(ranked.scores >= each) == flagged), exact)


def _best_cut(metric: Metric, ranked: Ranked) -> float:
    if isinstance(metric, AtCut):
        cuts = ranked.cuts()
        found, alarms = ranked.flagged(cuts)
        used = alarms if metric.of_negatives else found + alarms
        allowed = used <= (metric.share + SLACK) * used[0]
        return float(cuts[allowed & (found == found[allowed][0])][-1 if metric.of_negatives else 0])
    cuts = ranked.cuts(CUTS_FOR_SCORER if isinstance(metric, Scorer) else CUTS)
    scores = scores_at(metric, ranked, cuts)
    best = np.flatnonzero(scores >= np.nanmax(scores) - SLACK * abs(np.nanmax(scores)))
    return float(cuts[best[len(best) // 2]])


def scores_at(metric: Metric, ranked: Ranked, thresholds: np.ndarray) -> np.ndarray:
    """The score of flagging the rows at or above each threshold."""
    positive = int(ranked.target.positive or 0)
    codes = np.array([1 - positive, positive])
    if isinstance(metric, Scorer):
        return np.array([call_on_decisions(metric, ranked, codes[1 * (ranked.scores >= cut)]) for cut in thresholds])
    if isinstance(metric, RowCost):
        assert ranked.costs is not None
        at_stake = ranked.costs * shares_of(ranked.weights, len(ranked.costs))
        saved, wasted = replace(ranked, weights=at_stake).flagged(np.append(-np.inf, thresholds))
        return (saved - saved[0] - wasted)[1:]
    found, alarms = ranked.flagged(np.append(-np.inf, thresholds))
    cells = np.column_stack([alarms[0] - alarms, alarms, found[0] - found, found])[1:]
    # The four cells of the confusion matrix stand in for the rows, each with the weight that it holds.
    truth, decided = codes[[0, 0, 1, 1]], Prediction(codes[[0, 1, 0, 1]])
    return np.array([metric.rate(truth, decided, weights) for weights in cells])


class _Decided(ClassifierMixin, BaseEstimator):
    """Stands in for a fitted classifier, so that a scorer can rate decisions that are already made."""

    def __init__(self, classes: np.ndarray, codes: np.ndarray) -> None:
        self.classes_, self.codes_ = classes, codes

    def predict(self, X: Features) -> np.ndarray:
        return self.classes_[self.codes_]


def call_on_decisions(scorer: Scorer, ranked: Ranked, codes: np.ndarray) -> float:
    """The scorer's value for answering these classes. The scores of `ranked` play no part."""
    weights: dict[str, Any] = {} if ranked.weights is None else {"sample_weight": ranked.weights}
    with warnings.catch_warnings(action="ignore"):
        return float(scorer.call(_Decided(ranked.target.classes, codes), ranked.X, ranked.target.labels, **weights))


def rates_decisions(metric: Metric, ranked: Ranked) -> bool:
    """Whether the metric has a best threshold.

    A scorer must be tried to find out: it must score bare decisions, and prefer perfect ones to both extremes.
    """
    if not isinstance(metric, Scorer):
        return has_best_threshold(metric)
    positive, hits = int(ranked.target.positive or 0), ranked.hits
    perfect, everything, just_one = hits, np.ones(len(hits), dtype=bool), np.arange(len(hits)) == hits.argmax()
    try:
        best, *one_sided = (
            call_on_decisions(metric, ranked, np.where(flags, positive, 1 - positive))
            for flags in (perfect, everything, just_one)
        )
    except (AttributeError, TypeError, ValueError):
        # The scorer asked for probabilities, or for something else that only a fitted model has.
        return False
    return all(best > each for each in one_sided)
