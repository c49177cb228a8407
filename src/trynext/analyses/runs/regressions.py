"""Slices on which a new version does worse than the old: found on half of the rows, and confirmed on the others."""

import numpy as np
import pandas as pd

from trynext.analyses.errors.beam_search import BeamSearch, Contrast, refined, rows_of
from trynext.analyses.errors.fixable import paired_losses
from trynext.analyses.errors.slice_features import kinds_of, slice_features
from trynext.analyses.errors.slices import CLIP_AT, MAX_SLICES, MIN_HALF, searched_rows, worded
from trynext.analyses.errors.texts import Texts
from trynext.data.schema import Kind
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.stats.intervals import Measurement

# On the rows that the search did not see, the loss must rise by this many standard errors.
CONFIRMING_Z = 2.7
COLUMNS = ["rule", "columns", "rows", "loss", "before", "after", "rise", "low", "high"]


class _Rise(Contrast):
    """Compares a subset's rise in loss with no rise at all or, if the mean got worse, with the mean's."""

    def __init__(self, rises: np.ndarray, weights: np.ndarray, among: np.ndarray) -> None:
        super().__init__(rises, weights, among)
        weights = weights * among / weights[among].mean()
        self.excess += weights * min(0.0, rises @ weights / weights.sum())


def worse_slices(old: PredictedRows, new: PredictedRows) -> pd.DataFrame:
    """`before` and `after` are the slice's mean loss. `rise` is measured on its rows that did not choose it."""
    loss, before, after = paired_losses(old, new)
    rises, seen = after - before, searched_rows(new)
    found: list[tuple[object, ...]] = []
    if min(seen.sum(), (~seen).sum()) < MIN_HALF or not (rises > 0).any():
        return pd.DataFrame(columns=COLUMNS)
    limit = np.quantile(np.abs(rises[rises != 0]), CLIP_AT)
    clipped, kinds, frame = rises.clip(-limit, limit), kinds_of(new.data), new.data.frame
    texts = [Texts.of(frame[name]) for name, kind in kinds.items() if kind == Kind.TEXT and frame is not None]
    contrast = _Rise(clipped, new.weights, seen)
    features = list(slice_features(new.data, kinds, texts, new.rows, contrast.excess))
    search = BeamSearch(features, contrast) if features else None
    everywhere = left = np.ones(len(seen), dtype=bool)
    while search and len(found) < MAX_SLICES and (left & seen).sum() >= MIN_HALF:
        # If the best rule is not confirmed, a shorter one may be.
        for rule in search.best(_Rise(clipped, new.weights, left & seen)):
            inside = rows_of(rule, everywhere)
            if _rises_clearly(new, clipped - max(0.0, new.mean(clipped, left & ~inside)), inside & left & ~seen):
                break
        else:
            break
        rise = _mean(new, rises, inside & ~seen).estimate()
        # Once a slice is confirmed, all rows may help to place its cuts.
        rule = refined(rule, _Rise(clipped, new.weights, left))
        left, inside = left & ~inside, rows_of(rule, everywhere)
        columns = list(dict.fromkeys(condition.feature.column for condition in rule))
        means = (new.mean(each, inside) for each in (before, after))
        found.append((worded(rule), columns, int(inside.sum()), loss, *means, rise.value, rise.low, rise.high))
        left = left & ~inside
    return pd.DataFrame(found, columns=COLUMNS)


def _mean(rows: PredictedRows, values: np.ndarray, among: np.ndarray) -> Measurement:
    mean, weights = rows.mean(values, among), rows.weights[among]
    influence = np.bincount(rows.units[among], weights * (values[among] - mean) / weights.sum())
    return Measurement(np.array([mean]), influence[None], overlap=0)


def _rises_clearly(rows: PredictedRows, rises: np.ndarray, among: np.ndarray) -> bool:
    """A score test, whose variance is taken about no rise, so that a few rows that agree are not enough."""
    by_unit = np.bincount(rows.units[among], (rows.weights * rises)[among])
    return bool(by_unit.sum() > CONFIRMING_Z * (by_unit @ by_unit) ** 0.5)
