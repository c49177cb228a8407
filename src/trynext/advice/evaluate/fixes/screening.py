"""Finds the columns, cuts and words that still say something about the target once the prediction is known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit, logit, ndtri, softmax

from trynext.advice.evaluate.fixes.corrections import TINY
from trynext.analyses.errors.noise_rate import bands_of
from trynext.analyses.errors.slice_features import kinds_of, slice_features
from trynext.analyses.errors.texts import Texts
from trynext.data.convert import to_labels, to_numbers
from trynext.data.schema import Kind
from trynext.problem.predicted_rows import PredictedRows

MAX_CLUES = 12
# Columns are screened against the residuals of this many classes, the commonest.
MAX_CLASSES = 6
# After its first round, the search keeps to this many features, the most telling ones.
SHORTLIST = 24
# A bound on the probability that a search finds a clue when the model has missed none. Cross-fitting has the last word.
ALPHA = 0.05
# A number is cut into BINS quantile bins. Merged into few they show a trend best, and into many a narrow slice.
BINS, COARSE, FINE = 192, 3, 12
# Neighboring cuts give nearly the same test, so all those of one column count as this many.
TESTS_OF_CUTS = 8
# A score test saturates on a large fault. So in the first round, this many bins and as many cuts are compared by
# fitting them, if they have this share of the largest z-score.
RIVALS, CLOSE = 8, 0.7
# Where another column is worth this share of the best, the rows cannot tell which of the two is at fault.
AS_LIKELY = 0.85
NEWTON_STEPS = 4
# A level or a word is tested if it has this many rows.
MIN_ROWS = 5
# Scores whose spread is under this share of their size differ by rounding alone.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Residuals:
    """What is left to explain of a number, or of whether a row is in one class.

    `scores` are the model's numbers or log-odds, and `fitted` are the same with the corrections found so far.
    """

    truth: np.ndarray
    weights: np.ndarray
    scores: np.ndarray
    fitted: np.ndarray

    @property
    def _is_class(self) -> bool:
        return self.truth.dtype == bool

    @cached_property
    def errors(self) -> np.ndarray:
        return (self.truth - (expit(self.fitted) if self._is_class else self.fitted)) * self.weights

    @cached_property
    def _variances(self) -> np.ndarray:
        # Squares alone make a cell with no row of a rare class look certain, and one of large errors look like noise.
        # Expected variances alone make too much of one surprise. For counts, this mix is close to a likelihood ratio.
        if self._is_class:
            expected = expit(self.fitted) * expit(-self.fitted) * self.weights**2
        else:
            expected = np.mean(self.errors**2) * self.weights
        return (2 * expected + self.errors**2) / 3 + TINY

    @cached_property
    def moments(self) -> np.ndarray:
        """The five terms of each row that `z_scores` needs the sums of."""
        errors, variances, scores = self.errors, self._variances, self.scores
        return np.array([errors, errors * scores, variances, variances * scores, variances * scores**2])

    @cached_property
    def deviance(self) -> float:
        """Minus twice the log-likelihood, up to a constant."""
        if self._is_class:
            return -2 * float(self.weights @ log_expit(np.where(self.truth, self.fitted, -self.fitted)))
        return len(self.truth) * float(np.log(self.errors @ (self.truth - self.fitted) + TINY))

    def without(self, cells: np.ndarray) -> "Residuals":
        """What is left once each cell has its own offset and slope."""
        left = self
        for _ in range(NEWTON_STEPS if self._is_class else 1):
            left = left._stepped(cells)
        return left

    def _stepped(self, cells: np.ndarray) -> "Residuals":
        # Unlike p(1 - p), the mixed variance is large where the model is sure and wrong, so a step cannot overshoot.
        curvature = self._variances / self.weights if self._is_class else self.weights

        def projected(values: np.ndarray, term: Any) -> np.ndarray:
            return term * (np.bincount(cells, values * term) / (np.bincount(cells, curvature * term**2) + TINY))[cells]

        centered = self.scores - projected(curvature * self.scores, 1.0)
        centered[np.abs(centered) <= ROUNDING * np.abs(self.scores)] = 0
        return replace(self, fitted=self.fitted + projected(self.errors, 1.0) + projected(self.errors, centered))


def residuals_of(seen: PredictedRows, scores: np.ndarray) -> list[Residuals]:
    """Those of the number, in units of its errors, or of each common class against the rest."""
    if seen.data.task == "regression":
        values = scores[:, 0]
        unit, standard = np.std(seen.truth - values) or 1, (values - values.mean()) / (values.std() or 1)
        return [Residuals(seen.truth / unit, seen.weights, standard, values / unit)]
    common = np.argsort(-np.bincount(seen.truth), kind="stable")[: 1 if scores.shape[1] == 2 else MAX_CLASSES]
    odds = logit(softmax(scores, axis=1).T[common].clip(TINY, 1 - TINY))
    return [Residuals(seen.truth == code, seen.weights, each, each) for code, each in zip(common, odds, strict=True)]


class Clue(NamedTuple):
    """The `columns` that part the rows into `cells` with unlike errors: by their bins, by a `cut` or by a `word`.

    `z` is the score test's evidence, and `worth` the fall in deviance less its parameters' price in Schwarz's BIC.
    `twins` are other columns that would explain nearly as much.
    """

    columns: tuple[Any, ...]
    cells: np.ndarray
    z: float
    cut: float | None = None
    word: str | None = None
    worth: float = 0.0
    twins: tuple[Any, ...] = ()


@dataclass(frozen=True, eq=False)
class BinnedRows:
    """The columns of the rows at `positions`. No target goes into them, so all folds can share them.

    `bins` has a row for each feature, which comes from one of `columns`. Missing values and rare levels are the bin 0.
    `present` has a row for each of `words`, which are pairs of a column and a word.
    """

    positions: np.ndarray
    columns: Sequence[Any]
    kinds: np.ndarray
    bins: np.ndarray
    words: Sequence[tuple[Any, str]]
    present: Any

    @classmethod
    def of(cls, predicted: PredictedRows) -> "BinnedRows":
        data, rows, kinds = predicted.data, predicted.rows, kinds_of(predicted.data)
        frame: Any = data.frame
        columns, bins, words, present = [], [], [], [sparse.csr_matrix((0, len(rows)))]
        for name, kind in kinds.items():
            if kind == Kind.TEXT:
                texts = Texts.of(frame[name].take(rows))
                common = np.flatnonzero(texts.present.getnnz(axis=0) >= MIN_ROWS)
                words += [(name, word) for word in texts.words[common]]
                present.append(texts.present[:, common].T)
            elif kind == Kind.CATEGORY:
                columns.append(name)
                bins.append(_level_bins(to_labels(frame[name].take(rows))[0]))
            else:
                for feature in slice_features(data, {name: kind}, (), rows, np.ones(len(rows))):
                    columns.append(name)
                    bins.append(_quantile_bins(feature.values))
        table = np.array(bins, dtype=np.uint8).reshape(-1, len(rows))
        binned_kinds = np.array([kinds[name] for name in columns], dtype=object)
        return cls(predicted.positions, columns, binned_kinds, table, words, sparse.vstack(present, format="csc"))

    def at(self, positions: np.ndarray) -> "BinnedRows":
        places = np.searchsorted(self.positions, positions)
        return replace(self, positions=positions, bins=self.bins.take(places, axis=1), present=self.present[:, places])

    def only(self, features: np.ndarray) -> "BinnedRows":
        columns = [self.columns[each] for each in features]
        return replace(self, columns=columns, kinds=self.kinds[features], bins=self.bins[features])

    def merged(self, feature: int, size: int) -> np.ndarray:
        """Each row's cell, once a number's bins are merged into this many. A category keeps its levels."""
        bins = self.bins[feature].astype(np.intp)
        return bins if self.kinds[feature] == Kind.CATEGORY else -(-bins * size // BINS)


def _quantile_bins(values: np.ndarray) -> np.ndarray:
    bins, known = np.zeros(len(values), dtype=np.uint8), ~np.isnan(values)
    bins[known] = 1 + bands_of(values[known], BINS)
    return bins


def _level_bins(codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes)
    ranks = 1 + np.argsort(np.argsort(-counts, kind="stable"))
    return np.where((counts >= MIN_ROWS) & (ranks <= BINS), ranks, 0)[codes]


def find_clues(seen: PredictedRows, scores: np.ndarray, binned: BinnedRows) -> list[Clue]:
    """Forward selection by score tests, with the Bonferroni correction. `scores` are recalibrated."""
    binned = binned.at(seen.positions)
    clues: list[Clue] = []
    residuals = [each.without(np.zeros(len(scores), dtype=np.intp)) for each in residuals_of(seen, scores)]
    # The correction is for all features, also once the search keeps to the shortlist.
    features = len(binned.columns)
    while len(clues) < MAX_CLUES:
        sums = _sums(binned.bins, residuals, BINS + 1)
        by_bins, by_cuts = _z_of_bins(sums, binned.kinds), _z_of_cuts(sums, binned.kinds)
        rivals = 1 if clues else RIVALS
        found = [
            *islice(_best_bins(binned, by_bins, _least_z(2 * features, residuals)), rivals),
            *islice(_best_cuts(seen, binned, by_cuts, _least_z(TESTS_OF_CUTS * features, residuals)), rivals),
            *_best_word(binned, residuals),
        ]
        strength = np.maximum(by_bins.max(axis=1), by_cuts.max(axis=1))
        binned = binned.only(np.argsort(-strength, kind="stable")[:SHORTLIST])
        if not (found := found or list(_best_pair(binned, residuals))):
            break
        close = CLOSE * max(clue.z for clue in found)
        fitted = [_fitted(clue, residuals) for clue in found if clue.z >= close]
        clue, residuals = max(fitted, key=lambda each: each[0].worth)
        twins = [each.columns[0] for each, _ in fitted if each.worth > AS_LIKELY * abs(clue.worth)]
        clues.append(clue._replace(twins=tuple(name for name in dict.fromkeys(twins) if name not in clue.columns)))
    return clues


def _fitted(clue: Clue, residuals: Sequence[Residuals]) -> tuple[Clue, list[Residuals]]:
    """The clue with its worth for the residuals that it explains best, and what it leaves of them all."""
    left = [each.without(clue.cells) for each in residuals]
    fall = max(before.deviance - after.deviance for before, after in zip(residuals, left, strict=True))
    parameters = 2 * (np.count_nonzero(np.bincount(clue.cells)) - 1)
    return clue._replace(worth=fall - parameters * np.log(len(clue.cells))), left


def _least_z(tests: int, residuals: Sequence[Residuals]) -> float:
    """Each partition gets two tests against each of the residuals."""
    return float(-ndtri(ALPHA / (2 * max(tests, 1) * len(residuals))))


def _best_bins(binned: BinnedRows, z: np.ndarray, least: float) -> Iterator[Clue]:
    for feature, size in _strongest(z, least):
        yield Clue((binned.columns[feature],), binned.merged(feature, (COARSE, FINE)[size]), z[feature, size])


def _best_cuts(seen: PredictedRows, binned: BinnedRows, z: np.ndarray, least: float) -> Iterator[Clue]:
    frame: Any = seen.data.frame
    for feature, last in _strongest(z, least):
        name, above = binned.columns[feature], binned.bins[feature] > last
        cut = float(to_numbers(frame[name])[seen.rows][above].min())
        yield Clue((name,), above.astype(np.intp), z[feature, last], cut=cut)


def _strongest(z: np.ndarray, least: float) -> list[tuple[int, int]]:
    """The place of each row's largest z-score, if it passes, largest first."""
    best = z.max(axis=1)
    return [(int(row), int(z[row].argmax())) for row in np.argsort(-best) if best[row] > least]


def _best_word(binned: BinnedRows, residuals: Sequence[Residuals]) -> Iterator[Clue]:
    inside = np.stack([(binned.present @ each.moments.T).T for each in residuals], axis=1)
    totals = np.stack([each.moments.sum(axis=1, keepdims=True) for each in residuals], axis=1)
    z = z_scores(np.stack([inside, totals - inside], axis=2))
    if z.max(initial=0) > _least_z(len(z), residuals):
        name, word = binned.words[int(z.argmax())]
        yield Clue((name,), binned.present[[z.argmax()]].toarray()[0].astype(np.intp), z.max(), word=word)


def _best_pair(binned: BinnedRows, residuals: Sequence[Residuals]) -> Iterator[Clue]:
    """Interactions. A category takes part with its commonest levels."""
    coarse = [np.minimum(binned.merged(each, COARSE), FINE) for each in range(len(binned.columns))]
    pairs = list(combinations(range(len(coarse)), 2))
    cells = [coarse[first] * (FINE + 1) + coarse[second] for first, second in pairs]
    z = z_scores(_sums(cells, residuals, (FINE + 1) ** 2))
    if z.max(initial=0) > _least_z(len(z), residuals):
        yield Clue(tuple(binned.columns[each] for each in pairs[z.argmax()]), cells[z.argmax()], z.max())


def _sums(partitions: Any, residuals: Sequence[Residuals], size: int) -> np.ndarray:
    """The sums of the moments, by moment, residual, cell and partition. Each partition gives each row's cell."""
    moments = np.stack([each.moments for each in residuals], axis=1)
    rows, terms = moments.shape[-1], np.ascontiguousarray(moments.reshape(-1, moments.shape[-1]).T)
    sums, ones, starts = np.empty((len(partitions), size, terms.shape[1])), np.ones(rows), np.arange(rows + 1)
    for place, cells in enumerate(partitions):
        sums[place] = sparse.csc_array((ones, cells, starts), shape=(size, rows)) @ terms
    return sums.T.reshape(*moments.shape[:2], size, len(partitions))


def _z_of_bins(sums: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """For each feature, the z-scores of its coarse and its fine bins, or twice that of its levels."""
    starts = (np.append(0, np.arange(1, BINS, BINS // size)) for size in (COARSE, FINE))
    z = np.column_stack([z_scores(np.add.reduceat(sums, each, axis=2)) for each in starts])
    z[kinds == Kind.CATEGORY] = z_scores(sums[..., kinds == Kind.CATEGORY])[:, None]
    return z


def _z_of_cuts(sums: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """For each feature and each of its bins, the z-score of parting the rows after that bin. Only numbers are cut."""
    below = sums.cumsum(axis=2)
    return np.where(kinds == Kind.NUMBER, z_scores(np.stack([below, below[:, :, -1:] - below], axis=2)), 0).T


def z_scores(sums: np.ndarray) -> np.ndarray:
    """The larger of two score tests: that each cell needs its own offset, and that it needs its own slope too.

    The first axes of `sums` are the moment, the residual and the cell. The result is the largest over the residuals.
    """
    offsets, slopes, variances, first, second = sums
    filled = variances > ROUNDING * variances.sum(axis=1, keepdims=True)
    variances = np.where(filled, variances, np.inf)
    # Scores are centered in each cell, which makes its slope independent of its offset.
    slopes, spreads = slopes - offsets * first / variances, second - first**2 / variances
    varied = filled & (spreads > ROUNDING * second.sum(axis=1, keepdims=True))
    slopes, spreads = slopes * varied, spreads * varied + TINY
    shifted, freedom = (offsets**2 / variances).sum(axis=1), filled.sum(axis=1) - 1
    # The shared slope is fitted again, or it would hide a column that goes with the scores.
    shared, tilted = slopes.sum(axis=1) ** 2 / spreads.sum(axis=1), (slopes**2 / spreads).sum(axis=1)
    tests = _z_of(shifted + shared, freedom), _z_of(shifted + tilted, freedom + (varied.sum(axis=1) - 1).clip(0))
    return np.maximum(*tests).max(axis=0)


def _z_of(chi_squared: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The z-score that is about as unlikely (the likelihood root), or 0. Unlike a p-value, it does not underflow."""
    ratio = np.maximum(chi_squared / np.maximum(freedom, 1), 1)
    return np.sqrt(freedom.clip(0) * (ratio - 1 - np.log(ratio)).clip(0))
