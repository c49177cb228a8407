"""Finds the columns that still say something about the target once the prediction is known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import logit, ndtri, softmax

from trynext.advice.evaluate.fixes.corrections import TINY
from trynext.analyses.errors.slice_features import SliceFeature, slice_features
from trynext.data.schema import Kind
from trynext.problem.predicted_rows import PredictedRows

MAX_COLUMNS = 8
# Columns are screened against the residuals of this many classes, the commonest.
MAX_CLASSES = 6
# Pairs are sought among this many features, the most telling ones.
MAX_PAIRED = 24
# The probability that a search picks a column when the model has missed none.
ALPHA = 0.02
# Few bins show a trend best, and many show a narrow slice.
COARSE, FINE = 3, 12
# Scores whose spread is under this share of their size differ by rounding alone.
ROUNDING = 1e-9

# The columns behind a partition of the rows, and each row's cell in it.
Cells = tuple[tuple[Any, ...], np.ndarray]


@dataclass(frozen=True)
class Residuals:
    """The errors in a number, or in one class's probability, with the model's `scores`: the numbers, or the log-odds.

    `expected` has each error's variance under the model: p(1 - p) for a probability, and the mean square for a number.
    """

    errors: np.ndarray
    scores: np.ndarray
    expected: np.ndarray

    @cached_property
    def _moments(self) -> tuple[np.ndarray, ...]:
        # Squares alone make a cell with no row of a rare class look certain, and one of large errors look like noise.
        # Expected variances alone make too much of one surprise. For counts, this mix is close to a likelihood ratio.
        variances = (2 * self.expected + self.errors**2) / 3
        return self.errors, self.errors * self.scores, variances, variances * self.scores, variances * self.scores**2

    def z_score(self, cells: np.ndarray) -> float:
        """The larger of two score tests: that each cell needs its own offset, and that it needs its own slope too."""
        sums = np.array([np.bincount(cells, each) for each in self._moments])
        offsets, slopes, variances, first, second = sums[:, sums[2] > 0]
        # Scores are centered in each cell, which makes its slope independent of its offset.
        slopes, spreads = slopes - offsets * first / variances, second - first**2 / variances
        varied = spreads > ROUNDING * second
        slopes, spreads, shifted = slopes[varied], spreads[varied], (offsets**2 / variances).sum()
        # The shared slope is fitted again, or it would hide a column that goes with the scores.
        shared = slopes.sum() ** 2 / spreads.sum() if varied.any() else 0.0
        return max(
            _z_of(shifted + shared, len(offsets) - 1),
            _z_of(shifted + (slopes**2 / spreads).sum(), len(offsets) - 1 + max(len(slopes) - 1, 0)),
        )

    def without(self, cells: np.ndarray) -> "Residuals":
        """What is left after one Newton step on each cell's offset and slope."""

        def fitted(values: np.ndarray, term: Any) -> np.ndarray:
            return (
                term * (np.bincount(cells, values * term) / (np.bincount(cells, self.expected * term**2) + TINY))[cells]
            )

        centered = self.scores - fitted(self.expected * self.scores, 1.0)
        centered[np.abs(centered) <= ROUNDING * np.abs(self.scores)] = 0
        return replace(
            self, errors=self.errors - self.expected * (fitted(self.errors, 1.0) + fitted(self.errors, centered))
        )


def residuals_of(seen: PredictedRows, scores: np.ndarray) -> list[Residuals]:
    """Those of the number, or of each common class against the rest, times the rows' weights."""
    weights = seen.weights
    if seen.data.task == "regression":
        errors = seen.truth - scores[:, 0]
        standard = (scores[:, 0] - scores.mean()) / (scores.std() or 1)
        return [Residuals(errors * weights, standard, errors.var() * weights**2)]
    common = np.argsort(-np.bincount(seen.truth), kind="stable")[: 1 if scores.shape[1] == 2 else MAX_CLASSES]
    probabilities = softmax(scores, axis=1).T[common].clip(TINY, 1 - TINY)
    return [
        Residuals(((seen.truth == code) - p) * weights, logit(p), p * (1 - p) * weights**2)
        for code, p in zip(common, probabilities, strict=True)
    ]


def telling_columns(seen: PredictedRows, scores: np.ndarray, kinds: Mapping[Any, Kind]) -> dict[Any, float]:
    """Forward selection by score tests: each column chosen, in order, with its z-score. `scores` are recalibrated."""
    if not kinds:
        return {}
    residuals = [each.without(np.zeros(len(scores), dtype=np.intp)) for each in residuals_of(seen, scores)]
    features = list(slice_features(seen.data, kinds, (), seen.rows, residuals[0].errors))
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
        residuals = [each.without(cells) for each in residuals]
    return chosen


def _binned(feature: SliceFeature, bins: int) -> np.ndarray:
    """Quantile bins of a number, or the levels of a category. Missing values are the cell 0."""
    present = ~np.isnan(feature.values)
    values, cells = feature.values[present], np.zeros(len(present), dtype=np.intp)
    if feature.ordered and len(values):
        values = np.searchsorted(np.quantile(values, np.arange(1, bins) / bins), values)
    cells[present] = values - values.min(initial=0) + 1
    return cells


def _strongest(partitions: list[Cells], residuals: list[Residuals]) -> Cells | None:
    """The most telling partition, if it passes its two tests' threshold, with the Bonferroni correction."""
    z = [_z_score(cells, residuals) for _, cells in partitions]
    return partitions[int(np.argmax(z))] if z and max(z) > -ndtri(ALPHA / 2 / len(z) / len(residuals)) else None


def _z_score(cells: np.ndarray, residuals: list[Residuals]) -> float:
    return max(each.z_score(cells) for each in residuals)


def _z_of(chi_squared: float, freedom: int) -> float:
    """The z-score that is as unlikely, by the Wilson-Hilferty cube root."""
    if freedom < 1:
        return -np.inf
    variance = 2 / (9 * freedom)
    return float(((chi_squared / freedom) ** (1 / 3) - 1 + variance) / variance**0.5)
