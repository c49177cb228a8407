"""Slices on which a new version does worse than the old: found on half of the rows, and confirmed on the others."""

from collections.abc import Iterator
from dataclasses import astuple, replace
from itertools import islice

import numpy as np
import pandas as pd

from trynext.analyses.errors.beam_search import BeamSearch, Contrast, SliceRule, refined, rows_of
from trynext.analyses.errors.fixable import paired_losses
from trynext.analyses.errors.slice_features import kinds_of, slice_features
from trynext.analyses.errors.slices import CLIP_AT, MAX_SLICES, MIN_HALF, halves_to_search, worded
from trynext.analyses.errors.texts import Texts
from trynext.data.schema import Kind
from trynext.problem.metrics.standard import FromConfusion, FromRanking
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.stats.intervals import Measurement

# On the rows that the search did not see, the loss must rise by this many standard errors.
CONFIRMING_Z = 2.7
COLUMNS = ["rule", "columns", "rows", "loss", "before", "after", "rise", "low", "high"]
# Recall puts no price on a false alarm. Every class keeps this share of the top price, so that any slice has a mean.
_LEAST_PRICE = 1e-6


class _Rise(Contrast):
    """Compares a subset's rise in loss with no rise at all or, if the mean got worse, with the mean's."""

    def __init__(self, rises: np.ndarray, weights: np.ndarray, among: np.ndarray) -> None:
        super().__init__(rises, weights, among)
        weights = weights * among / weights[among].mean()
        self.excess += weights * min(0.0, rises @ weights / weights.sum())


def worse_slices(old: PredictedRows, new: PredictedRows) -> pd.DataFrame:
    """`before` and `after` are the slice's mean loss. `rise` is measured on its rows that did not choose it."""
    loss, before, after, prices = _losses(old, new)
    weights = np.zeros(new.data.rows)
    weights[new.rows] = new.weights * prices
    new = replace(new, data=replace(new.data, weights=weights))
    rises, found = after - before, []
    for seen in halves_to_search(new) if (rises > 0).any() else ():
        for rule, confirming in islice(_confirmed_rules(new, _clipped(new, rises), seen), MAX_SLICES):
            inside, rise = rows_of(rule, np.ones(len(seen), dtype=bool)), _mean(new, rises, confirming).estimate()
            columns = list(dict.fromkeys(condition.feature.column for condition in rule))
            means = (new.mean(each, inside) for each in (before, after))
            found.append((worded(rule), columns, int(inside.sum()), loss, *means, *astuple(rise)))
        if found:
            break
    return pd.DataFrame(found, columns=COLUMNS)


def _confirmed_rules(
    rows: PredictedRows, rises: np.ndarray, seen: np.ndarray
) -> Iterator[tuple[SliceRule, np.ndarray]]:
    """Each rule, and the rows that confirmed it. Its rows are set aside before the next is sought."""
    kinds, frame, contrast = kinds_of(rows.data), rows.data.frame, _Rise(rises, rows.weights, seen)
    texts = [Texts.of(frame[name]) for name, kind in kinds.items() if kind == Kind.TEXT and frame is not None]
    features = list(slice_features(rows.data, kinds, texts, rows.rows, contrast.excess))
    search = BeamSearch(features, contrast) if features else None
    everywhere = left = np.ones(len(seen), dtype=bool)
    while search and (left & seen).sum() >= MIN_HALF:
        # If the best rule is not confirmed, a shorter one may be.
        for rule in search.best(_Rise(rises, rows.weights, left & seen)):
            inside = rows_of(rule, everywhere)
            if _rises_clearly(rows, rises - max(0.0, rows.mean(rises, left & ~inside)), inside & left & ~seen):
                break
        else:
            return
        # Once a slice is confirmed, all rows may help to place its cuts.
        rule = refined(rule, _Rise(rises, rows.weights, left))
        yield rule, inside & ~seen
        left = left & ~inside & ~rows_of(rule, everywhere)


def _losses(old: PredictedRows, new: PredictedRows) -> tuple[str, np.ndarray, np.ndarray, np.ndarray | float]:
    """The name of a loss, each row's under the two versions, and how much the score makes of each row.

    A plain mean would hide a rare class, whose few rows can decide half of the score.
    """
    metric = new.metric
    if isinstance(metric, FromRanking) and len(metric.against_rest) == 1:
        label = metric.against_rest[0]
        share = new.mean(hit := new.truth == label)
        prices = np.where(hit, 1 - share, share)
        return "share of misranked pairs", _misranked(old, label), _misranked(new, label), prices + _LEAST_PRICE
    if isinstance(metric, FromConfusion) and not metric.is_accuracy:
        return "weighted error rate", old.errors, new.errors, _prices(old, metric)[new.truth]
    return *paired_losses(old, new), 1.0


def _misranked(rows: PredictedRows, label: int) -> np.ndarray:
    """The share of the other class that is ranked on the wrong side of each row. A tie counts as half."""
    hit, ranks = rows.truth == label, np.unique(rows.prediction.ranking(label), return_inverse=True)[1]
    positives, negatives = (np.bincount(ranks, rows.weights * side) for side in (hit, ~hit))
    below = [(each.cumsum() - each / 2) / (each.sum() or 1) for each in (positives, negatives)]
    return np.where(hit, 1 - below[1][ranks], below[0][ranks])


def _prices(rows: PredictedRows, metric: FromConfusion) -> np.ndarray:
    """For each class, what the score loses when one more of its rows is wrong and not right."""
    commonest, second = np.argsort(-np.bincount(rows.truth, minlength=metric.classes), kind="stable")[:2]
    weights = np.append(rows.weights, 1)

    def score_with(truth: int, answer: int) -> float:
        return metric.rate(np.append(rows.truth, truth), Prediction(np.append(rows.prediction.values, answer)), weights)

    mistakes = {each: second if each == commonest else commonest for each in range(metric.classes)}
    prices = np.array([score_with(truth, truth) - score_with(truth, answer) for truth, answer in mistakes.items()])
    return np.maximum(prices / (prices.max() or 1), _LEAST_PRICE)


def _clipped(rows: PredictedRows, rises: np.ndarray) -> np.ndarray:
    """Without the few huge changes that would decide the search. Each class has its own limit."""
    classes = rows.truth if rows.data.task == "classification" else np.zeros(len(rises))
    limits = pd.Series(np.abs(rises)).where(rises != 0).groupby(classes).transform("quantile", CLIP_AT)
    return rises.clip(-limits.fillna(0).to_numpy(), limits.fillna(0).to_numpy())


def _mean(rows: PredictedRows, values: np.ndarray, among: np.ndarray) -> Measurement:
    mean, weights = rows.mean(values, among), rows.weights[among]
    influence = np.bincount(rows.units[among], weights * (values[among] - mean) / weights.sum())
    return Measurement(np.array([mean]), influence[None], overlap=0)


def _rises_clearly(rows: PredictedRows, rises: np.ndarray, among: np.ndarray) -> bool:
    """A score test, whose variance is taken about no rise, so that a few rows that agree are not enough."""
    by_unit = np.bincount(rows.units[among], (rows.weights * rises)[among])
    return bool(by_unit.sum() > CONFIRMING_Z * (by_unit @ by_unit) ** 0.5)
