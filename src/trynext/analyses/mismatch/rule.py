"""The rule that ties the target to the columns: a model of it, a test of whether it changed, and where."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from trynext.analyses.errors.beam_search import BeamSearch, Contrast, SliceRule, refined, rows_of
from trynext.analyses.errors.slice_features import slice_features
from trynext.analyses.mismatch.features import LEAST_PROBABILITY, focus_of, standardizer
from trynext.analyses.mismatch.pair import Pair
from trynext.analyses.mismatch.population import CLEAR_Z, MAX_UNSEEN, UNSEEN_RATIO, Separation
from trynext.analyses.mismatch.sample import MIN_ROWS
from trynext.data.schema import Kind
from trynext.problem.dataset import Dataset

# A change must explain this share of the residuals' variance. Only with many rows can a smaller one be clear.
MIN_EXPLAINED = 0.004
# Where the rows have moved too, the quick models' own errors look like a small change, so it must be larger.
MIN_EXPLAINED_IF_MOVED = 0.01
# The threshold for a change in a direction that was fixed in advance. One that was learned needs CLEAR_Z.
_FIXED_Z = 3.3
_CONFIRMING_Z = 3.0
_MAX_SHARE = 0.7
_MAX_COLUMNS = 3
# If labels outside a slice depart from the old rule by over this share of those inside, the rule changed everywhere.
_MAX_ELSEWHERE = 0.35
_CLIP = 4


@dataclass(frozen=True, eq=False)
class FittedRule:
    """For every row of a pair, the `mean` and `spread` of its `target` if the rule of the fitted rows holds.

    The target is the number to predict, or whether the class is the one that the model's output speaks of.
    """

    target: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, pair: Pair, weights: np.ndarray) -> "FittedRule":
        """The model's output is recalibrated, and then corrected by the columns as far as held-out rows bear out."""
        truth, output = pair.both("truth"), pair.output
        matrix = np.column_stack([pair.matrix, standardizer(output[weights > 0])(output)])
        if pair.classes:
            target = 1.0 * (truth == focus_of(pair.prediction, pair.classes))
            mean = _platt_scaled(output, target, weights)
            # Scaled as a step in the log-odds would be, so that a confident prediction is barely moved.
            slope = mean * (1 - mean) + 0.01
            mean = mean + slope * _shrunk(pair, matrix, (target - mean) / slope, weights * slope)
            mean = mean.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
            return cls(target, mean, np.sqrt(mean * (1 - mean)))
        mean = output + _shrunk(pair, matrix, truth - output, weights)
        sizes = np.abs(truth - mean)
        spread = np.maximum(_shrunk(pair, matrix, sizes, weights), 0.25 * np.average(sizes, weights=weights))
        return cls(truth, mean, spread + 1e-9 * (truth.std() or 1))

    @property
    def residuals(self) -> np.ndarray:
        return (self.target - self.mean) / self.spread


def _platt_scaled(margins: np.ndarray, hits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's probability of a hit, by a logistic regression on its margin. Rows of no weight are not fitted."""
    used = weights > 0
    if not np.ptp(hits[used]):
        return np.full(len(hits), hits[used][0])
    line = LogisticRegression().fit(margins[used, None], hits[used], weights[used] / weights[used].mean())
    return line.predict_proba(margins[:, None])[:, 1]


def _shrunk(pair: Pair, matrix: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cross-fitted predictions, shrunk toward the mean by their slope on the held-out rows."""
    center = np.average(target, weights=weights)
    fitted = pair.cross_fit(matrix, target - center, weights)
    fitted = fitted - np.average(fitted, weights=weights)
    return center + fitted * np.clip((weights * fitted) @ (target - center) / ((weights * fitted) @ fitted or 1), 0, 1)


def rule_changed(pair: Pair, factors: np.ndarray, separation: Separation) -> bool | None:
    """Whether knowing a row's side helps to predict its target. None if too few labelled rows are alike.

    This is the generalized covariance measure: the target's residual, given the columns, against the side's residual.
    It stays valid if either model is somewhat wrong, so a model that is poor on the later rows raises no alarm.
    """
    later, ratios = pair.is_later, separation.ratios
    weights = np.concatenate([factors / factors.mean(), pair.later.labelled]) * (ratios < UNSEEN_RATIO)
    too_few = min(np.count_nonzero(weights[side]) for side in (later, ~later)) < MIN_ROWS
    if too_few or (ratios[later] >= UNSEEN_RATIO).mean() > MAX_UNSEEN:
        return None
    odds = ratios * pair.later.labelled.sum() / len(pair.earlier)
    side = later - odds / (1 + odds)
    rule = FittedRule.of(pair, weights)
    if pair.classes:
        residuals = [rule.target - rule.mean]
    else:
        # A number's rule has changed too if only its noise has.
        signed = np.clip(rule.residuals, -_CLIP, _CLIP)
        residuals = [signed, np.abs(signed)]
    least = MIN_EXPLAINED_IF_MOVED if separation.is_clear else MIN_EXPLAINED
    # The number of rows, half on each side, that would say as much about the sides.
    rows = 4 * weights @ side**2
    level = standardizer(rule.mean[weights > 0])(rule.mean)
    for residual in residuals:
        residual = residual - np.average(residual, weights=weights)
        terms = residual * side
        learned = pair.cross_fit(np.column_stack([pair.matrix, level]), terms, weights)
        fixed = [(direction, _FIXED_Z) for direction in (1, -1, level, -level)]
        for direction, threshold in (*fixed, (learned, CLEAR_Z)):
            signed = weights * terms * direction
            if pair.z_score(signed) > threshold and signed.sum() ** 2 > least * rows * (signed @ signed):
                return True
    return False


@dataclass(frozen=True)
class ChangedSlice:
    """Where the later labels depart most from the earlier rule."""

    rule: str
    columns: list[Any]
    row_share: float
    score: float
    score_elsewhere: float


class _WideContrast(Contrast):
    """Rates a slice by the variance that it explains. It does not favor small ones, so it finds all of a change."""

    def strength(self, excess: np.ndarray, mass: np.ndarray) -> np.ndarray:
        fits = (mass >= MIN_ROWS) & (mass <= _MAX_SHARE * self.total)
        spread = np.where(fits, mass * (1 - mass / self.total), np.inf)
        return np.maximum(excess, 0) ** 2 / (self.variance * spread)


def changed_slice(pair: Pair, rule: FittedRule, since: float | None) -> ChangedSlice | None:
    """It is sought on two thirds of the labelled rows since the change, and must stand out on the rest too."""
    rows = pair.later.labelled & pair.later.since(since)
    later, known = pair.later.at(rows), np.concatenate([np.zeros(len(pair.earlier), dtype=bool), rows])
    searched, weights = pair.folds[known] > 0, np.ones(len(later))
    kinds = {name: kind for name, kind in pair.encoder.kinds.items() if kind != Kind.TEXT}
    if not kinds or min(searched.sum(), (~searched).sum()) < MIN_ROWS:
        return None
    data = Dataset(X=later.frame, target=pair.data.target, metric=pair.data.metric, positions=later.positions)
    found: list[tuple[SliceRule, _WideContrast]] = []
    for departure in _departures(pair, rule, known):
        contrast, held_out, whole = (
            _WideContrast(departure, weights, rows) for rows in (searched, ~searched, weights > 0)
        )
        features = list(slice_features(data, kinds, (), np.arange(len(later)), contrast.excess))
        for each in BeamSearch(features, contrast).best(contrast)[:1]:
            if held_out.exceeds(rows_of(each, ~searched), _CONFIRMING_Z):
                each = refined(each, whole)
                inside = rows_of(each, weights > 0)
                is_local = departure[~inside].mean() < _MAX_ELSEWHERE * departure[inside].mean()
                if is_local and not _has_lost_its_hold(rule, np.flatnonzero(known)[~inside]):
                    found.append((each, whole))
    if not found:
        return None
    best, whole = max(found, key=lambda each: each[1].of(each[0]))
    inside = rows_of(best, weights > 0)
    # The first column is the one whose condition says most alone.
    columns = list(dict.fromkeys(each.feature.column for each in sorted(best, key=lambda each: -whole.of((each,)))))
    scores = [pair.score(later, 1.0 * rows).value for rows in (inside, ~inside)]
    return ChangedSlice(" and ".join(map(str, best)), columns, float(inside.mean()), *scores)


def _has_lost_its_hold(rule: FittedRule, rows: np.ndarray) -> bool:
    """Whether the target of these rows clearly rises less than half as fast as the rule says.

    If labels are shuffled or reversed everywhere, they surprise most where the rule is surest. That is no slice.
    """
    mean, target = (each[rows] - each[rows].mean() for each in (rule.mean, rule.target))
    shortfall = mean * (mean / 2 - target)
    return bool(shortfall.sum() > _CONFIRMING_Z * np.linalg.norm(shortfall - shortfall.mean()))


def surprises(pair: Pair, rule: FittedRule) -> np.ndarray:
    """How much further each target lies from the rule's mean than is usual."""
    if pair.classes:
        return (rule.target - rule.mean) ** 2 - rule.spread**2
    sizes = np.abs(rule.residuals)
    return np.minimum(sizes, np.quantile(sizes[pair.both("labelled")], 0.9)) - 1


def _departures(pair: Pair, rule: FittedRule, rows: np.ndarray) -> Iterator[np.ndarray]:
    yield surprises(pair, rule)[rows]
    signed = (rule.target - rule.mean if pair.classes else rule.residuals)[rows]
    signed = np.clip(signed, *np.quantile(signed, [0.02, 0.98]))
    # Only in the direction of the overall change: the other would find the rows where nothing changed.
    yield signed * np.sign(signed.mean())


def reweighed_columns(pair: Pair, rule: FittedRule) -> list[Any]:
    """The columns that the later residuals clearly rise or fall with, most first: their effect is not what it was."""
    known = pair.is_later & pair.both("labelled")
    residuals = (rule.target - rule.mean)[known]
    matrix = np.nan_to_num(pair.matrix[known][:, : len(pair.encoder.sources)])
    matrix, residuals = matrix - matrix.mean(axis=0), residuals - residuals.mean()
    inverse = np.linalg.inv(matrix.T @ matrix + np.eye(matrix.shape[1]))
    z = np.abs(inverse @ matrix.T @ residuals) / np.sqrt(inverse.diagonal()) / (residuals.std() or 1)
    return list(dict.fromkeys(pair.encoder.sources[at] for at in np.argsort(-z)[:_MAX_COLUMNS] if z[at] > CLEAR_Z))
