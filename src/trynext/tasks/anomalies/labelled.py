"""Reads a few labels, chooses the detector and threshold with the best F1, and cross-validates that choice."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from trynext.data.frames import as_frame
from trynext.display.words import count, listing
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.stats.estimate import LEVEL, Estimate
from trynext.problem.target import positive_class

FOLDS = 5
DRAWS = 4000

# Takes the positions of the labelled rows that may be learned from. Returns each detector's scores of all of them.
Scorer: TypeAlias = Callable[[np.ndarray], Mapping[str, np.ndarray]]


class BestThreshold(NamedTuple):
    method: str
    threshold: float
    f1: float


@dataclass(frozen=True)
class LabelledScores:
    """Cross-validated scores: each labelled row is judged by a detector and a threshold chosen without it."""

    f1: Estimate
    precision: Estimate
    recall: Estimate
    rows: int
    anomalies: int


def f1_curve(truth: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    """Every threshold that gives different flags. Each lies half way between two scores, clear of rounding."""
    precision, recall, cuts = precision_recall_curve(truth, scores)
    precision, recall = precision[:-1], recall[:-1]
    f1 = 2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)
    thresholds = (cuts + np.append(cuts[0] - 1, cuts[:-1])) / 2
    return pd.DataFrame({"threshold": thresholds, "f1": f1, "precision": precision, "recall": recall})


def pick(truth: np.ndarray, scores: Mapping[str, np.ndarray]) -> BestThreshold:
    """Of detectors that tie, the first wins."""
    return max((_best(name, truth, each) for name, each in scores.items()), key=lambda each: round(each.f1, 12))


def comparison(truth: np.ndarray, scores: Mapping[str, np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame(
        {"method": name, "best_f1": _best(name, truth, each).f1, "roc_auc": roc_auc_score(truth, each)}
        for name, each in scores.items()
    )


def evaluate(truth: np.ndarray, scorer: Scorer, seed: int) -> LabelledScores | None:
    """Cross-validate the choice. None if a class has only one row."""
    folds = min(FOLDS, truth.sum(), (~truth).sum())
    if folds < 2:
        return None
    flags = np.zeros_like(truth)
    for choosing, judging in StratifiedKFold(folds, shuffle=True, random_state=seed).split(truth, truth):
        scores = scorer(choosing)
        chosen = pick(truth[choosing], {name: each[choosing] for name, each in scores.items()})
        flags[judging] = scores[chosen.method][judging] > chosen.threshold
    counts = np.array([(flags & truth).sum(), (flags & ~truth).sum(), (~flags & truth).sum()])
    # Intervals come from the Jeffreys posterior of the counts. A bootstrap would give three hits out of three no width.
    draws = np.random.default_rng(seed).gamma(counts[:, None] + 0.5, size=(3, DRAWS))
    f1, precision, recall = (_estimate(*pair) for pair in zip(_measures(counts), _measures(draws), strict=True))
    return LabelledScores(f1, precision, recall, len(truth), int(truth.sum()))


def _best(name: str, truth: np.ndarray, scores: np.ndarray) -> BestThreshold:
    curve = f1_curve(truth, scores)
    best = curve.loc[curve.f1[::-1].idxmax()]
    return BestThreshold(name, float(best.threshold), float(best.f1))


def _measures(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    hits, false_alarms, misses = counts
    flagged = np.maximum(hits + false_alarms, np.finfo(float).tiny)
    return 2 * hits / (flagged + hits + misses), hits / flagged, hits / (hits + misses)


def _estimate(value: np.ndarray, draws: np.ndarray) -> Estimate:
    low, high = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))


def read_labels(labels: Any, rows: int, positive: Any = None) -> tuple[np.ndarray, np.ndarray, str]:
    """The positions of the labelled rows, whether each is an anomaly, and the label that means so."""
    frame = as_frame(labels)
    if frame.shape != (rows, 1):
        raise InputError(
            f"There are {count(frame.size, 'label')} for {count(rows, 'row')}. "
            "Give one for each row, empty where unknown."
        )
    known = frame.iloc[:, 0].dropna().astype(object)
    if set(known) == {-1, 0, 1}:
        # scikit-learn's mark for a row without a label.
        known = known[known != -1]
    counts = known.value_counts().sort_index(key=lambda labels: labels.map(str))
    classes = pd.Series(counts.index.tolist()).to_numpy()
    position = positive_class(classes, counts.to_numpy(), positive) if len(classes) > 1 else None
    if position is None:
        raise InputError(
            f"The labels hold {count(len(classes), 'value')} ({listing(classes) or 'all are empty'}). "
            "Mark anomalies with 1 and normal rows with 0, and leave the rest empty; "
            f"or name the anomalies' label with {keyword('positive')}."
        )
    if positive is None and set(classes) == {-1, 1}:
        # scikit-learn's detectors mark an outlier with -1 and other tools with 1, so only rarity can tell.
        position = int(counts.argmin())
    label = classes[position]
    return known.index.to_numpy(), (known == label).to_numpy(dtype=bool), str(label).removesuffix(".0")
