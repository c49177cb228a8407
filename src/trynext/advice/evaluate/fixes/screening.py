"""Finds the columns that still say something about the target once the prediction is known."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import ndtri

from trynext.analyses.errors.slice_features import SliceFeature, slice_features
from trynext.data.schema import Kind
from trynext.problem.predicted_rows import PredictedRows

MAX_COLUMNS = 8
# Pairs are sought among this many features, the most telling ones.
MAX_PAIRED = 24
# The probability that a search picks a column when the model has missed none.
ALPHA = 0.02
# Few bins show a trend best, and many show a narrow slice.
COARSE, FINE = 3, 12

# The columns behind a partition of the rows, and each row's cell in it.
Cells = tuple[tuple[Any, ...], np.ndarray]


def telling_columns(seen: PredictedRows, residuals: np.ndarray, kinds: Mapping[Any, Kind]) -> dict[Any, float]:
    """Forward selection by score tests: each column chosen, in order, with its z-score.

    Each row of `residuals` has mean 0 under a sound model.
    """
    if not kinds:
        return {}
    residuals = residuals * seen.weights
    features = list(slice_features(seen.data, kinds, (), seen.rows, residuals[0]))
    coarse: list[Cells] = [((each.column,), _binned(each, COARSE)) for each in features]
    singles = coarse + [((each.column,), _binned(each, FINE)) for each in features if each.ordered]
    chosen: dict[Any, float] = {}
    for _ in range(MAX_COLUMNS):
        found = _strongest(singles, residuals)
        if found is None:
            paired = sorted(coarse, key=lambda each: -_z_score(each[1], residuals))[:MAX_PAIRED]
            pairs = [(a + b, ours * (theirs.max() + 1) + theirs) for (a, ours), (b, theirs) in combinations(paired, 2)]
            found = _strongest(pairs, residuals)
        if found is None:
            break
        columns, cells = found
        # A column that only pairs with a chosen one earns no blame: any effect on a probability looks like an
        # interaction with the columns that the model uses well.
        z = 0.0 if chosen.keys() & columns else _z_score(cells, residuals)
        chosen |= {name: z for name in columns if name not in chosen}
        sizes = np.bincount(cells).clip(1)
        residuals = np.array([each - (np.bincount(cells, each) / sizes)[cells] for each in residuals])
    return chosen


def _binned(feature: SliceFeature, bins: int) -> np.ndarray:
    """Quantile bins of a number, or the levels of a category. Missing values are the cell 0."""
    present = ~np.isnan(feature.values)
    values, cells = feature.values[present], np.zeros(len(present), dtype=np.intp)
    if feature.ordered and len(values):
        values = np.searchsorted(np.quantile(values, np.arange(1, bins) / bins), values)
    cells[present] = values - values.min(initial=0) + 1
    return cells


def _strongest(partitions: list[Cells], residuals: np.ndarray) -> Cells | None:
    """The most telling partition, if it passes a test with the Bonferroni correction."""
    z = [_z_score(cells, residuals) for _, cells in partitions]
    return partitions[int(np.argmax(z))] if z and max(z) > -ndtri(ALPHA / len(z) / len(residuals)) else None


def _z_score(cells: np.ndarray, residuals: np.ndarray) -> float:
    """A chi-squared test that each cell's residuals sum to 0, as a z-score by the Wilson-Hilferty cube root."""
    best = -np.inf
    for each in residuals:
        sums, variances = np.bincount(cells, each), np.bincount(cells, each * each)
        filled = variances > 0
        freedom = max(int(filled.sum()), 1)
        mean, variance = (sums[filled] ** 2 / variances[filled]).sum() / freedom, 2 / (9 * freedom)
        best = max(best, (mean ** (1 / 3) - 1 + variance) / variance**0.5)
    return best
