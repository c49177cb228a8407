"""Rare classes, the trade between precision and recall, and where to set the threshold."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trynext.analyses.errors.predictions import OutOfFold
from trynext.analyses.errors.thresholds import can_cut, held_out_thresholds, ranked_of, scale_of
from trynext.analyses.finding import Finding
from trynext.display.words import count, listing, percent
from trynext.problem.folds import FOLDS
from trynext.problem.metrics.cost_sensitive import AtCut
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.metrics.standard import Metric, ratio
from trynext.problem.metrics.thresholds import Ranked, best_threshold, rates_decisions, scores_at
from trynext.problem.problem import Problem

# With this many rows of one class for each of another, accuracy says little about the rare one.
SKEW = 7
# A rare class with this recall and precision needs no attention.
HANDLED = 0.9
TOPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
MIN_TOP_ROWS = 5
_CURVE_POINTS = 50


def skewed_classes(problem: Problem, tested: OutOfFold | None) -> Finding | None:
    if problem.task != "classification":
        return None
    values, classes = problem.target.values, problem.target.classes
    counts = np.bincount(values, minlength=len(classes))
    rarest = int(np.where(counts > 0, counts, len(values)).argmin())
    # The folds are made fewer when a class is too small for them, and that is worth saying too.
    scarce = np.flatnonzero((counts > 0) & (counts < max(len(problem.folds) * (not problem.own_folds), FOLDS)))
    if counts.max() < SKEW * counts[rarest] and not len(scarce):
        return None
    summary = (
        f'The class "{classes[rarest]}" has {count(int(counts[rarest]), "row")} of {len(values):,} '
        f'({percent(counts[rarest] / len(values))}), and always answering "{classes[counts.argmax()]}" is '
        f"{percent(counts.max() / len(values))} accurate."
    )
    if tested is not None and (among := tested.truth == rarest).any():
        flagged = tested.prediction.values == rarest
        recall, precision = tested.mean(flagged, among), tested.mean(among, flagged)
        if min(recall, precision) >= HANDLED and not len(scarce):
            return None
        summary += f" The model finds {percent(recall)} of them."
    if len(scarce):
        names = listing(f'"{name}"' for name in classes[scarce])
        summary += f" There are too few rows of {names} for every fold to test one: add rows, or merge classes."
    return Finding("skewed_classes", summary, rows=problem.positions[np.isin(values, [rarest, *scarce])].tolist())


@dataclass(frozen=True)
class Tradeoff:
    """`threshold` is on the positive class's probability, or on the margin, and is the best one for `goal`.

    `decisions` sets the model's own decisions beside those of thresholds that were each chosen without the rows that
    they are scored on. It has no second row when too few rows are left to choose on.
    """

    threshold: float
    goal: str
    scale: str
    decisions: pd.DataFrame
    curve: pd.DataFrame
    top: pd.DataFrame


def tradeoff_of(tested: OutOfFold) -> Tradeoff | None:
    if not can_cut(tested):
        return None
    problem, prediction, whole = tested.problem, tested.prediction, ranked_of(tested)
    goal = problem.metric if rates_decisions(problem.metric, whole) else metric_for("f1", problem.target)
    thresholds = np.full(problem.rows, np.nan)
    for fold, chosen in zip(problem.folds, held_out_thresholds(tested, goal), strict=True):
        thresholds[fold.test] = chosen
    thresholds = thresholds[tested.rows]
    flags = {"as it is": prediction.values == problem.target.positive}
    if len(rows := np.flatnonzero(~np.isnan(thresholds))):
        flags["with the threshold"] = whole.scores >= thresholds
    rows = rows if len(rows) else np.arange(len(thresholds))
    decisions = [{"decisions": name, **_rated(ranked_of(tested, each).at(rows), goal)} for name, each in flags.items()]
    cuts = whole.cuts(_CURVE_POINTS)[:-1]
    curve = pd.DataFrame({"threshold": cuts, **_rates(whole, cuts)})
    threshold, scale = best_threshold(goal, whole), scale_of(prediction)
    return Tradeoff(threshold, goal.label, scale, pd.DataFrame(decisions), curve, _top(tested))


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
    between = np.array([0.5])
    score = {} if isinstance(goal, AtCut) else {"score": scores_at(goal, flags, between)}
    return {name: float(values[0]) for name, values in (score | _rates(flags, between)).items()}


def _top(tested: OutOfFold) -> pd.DataFrame:
    target, found = tested.problem.target, []
    base = tested.mean(tested.truth == target.positive)
    for top in (top for top in TOPS if top * len(tested.rows) >= MIN_TOP_ROWS):
        precision = metric_for(f"precision_at_top:{top}", target).rate(tested.truth, tested.prediction, tested.weights)
        found.append((top, precision, precision * top / base, precision / base))
    return pd.DataFrame(found, columns=["top", "precision", "recall", "lift"])
