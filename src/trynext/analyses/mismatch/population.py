"""Whether the later rows are other kinds of rows, and the weights that make the earlier rows like them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.special import chdtrc
from sklearn.isotonic import IsotonicRegression

from trynext.analyses.adversarial import tell_apart
from trynext.analyses.histograms import Histograms
from trynext.analyses.mismatch.features import beliefs_of, standardizer
from trynext.analyses.mismatch.pair import Pair
from trynext.analyses.mismatch.sample import MIN_ROWS, Sample
from trynext.problem.metrics.standard import ratio
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.stats.intervals import Measurement

# A model must tell the sides apart with this AUC, and by this many standard errors. Folds share their training rows,
# which makes the true noise about 1.3 times the standard error.
MIN_AUC = 0.54
CLEAR_Z = 4.0
# The least share of rows that must have moved between classes, or between bins of a column or of the predictions.
MIN_MOVED = 0.05
# A later row is unlike any earlier one if rows of its kind are this many times as common as they were.
UNSEEN_RATIO = 30
# A smaller share of such rows is only the tails of the earlier ones. A larger one leaves too few rows to compare.
MIN_UNSEEN = 0.03
MAX_UNSEEN = 0.9
# A column bears on the score if its bins explain this share of the variance of the predictions or of the errors.
_MIN_EXPLAINED = 0.005
_MAX_DRIVERS = 5
# Without labels, a mix of classes is estimated only if a class's probability is this much higher on its own rows.
_MIN_SKILL = 0.2


@dataclass(frozen=True, eq=False)
class Separation:
    """Adversarial validation. `ratios` says for each row how many times as common its kind is among the later rows."""

    is_clear: bool
    ratios: np.ndarray

    @classmethod
    def of(cls, pair: Pair, factors: np.ndarray, ignored: Any = ()) -> "Separation":
        """`factors` reweight the earlier rows first. The `ignored` columns are not looked at."""
        later, matrix = pair.is_later, pair.encoder.without(pair.matrix, ignored)
        if not pair.encoder.is_whole:
            matrix = np.column_stack([matrix, standardizer(pair.output[~later])(pair.output)])
        weights = np.concatenate([factors / factors.sum(), np.full(later.sum(), 1 / later.sum())])
        margins, auc, influence = tell_apart(matrix, later, weights, pair.folds, pair.rng())
        error = np.linalg.norm(np.bincount(pair.both("units"), influence))
        columns = [each for name, each in pair.histograms.items() if name not in ignored]
        is_clear = auc > max(MIN_AUC, 0.5 + CLEAR_Z * error) or any(
            each.differs(pair.earlier.units, len(columns), MIN_MOVED, factors) for each in columns
        )
        if not is_clear:
            return cls(False, np.ones(len(later)))
        steps = np.unique(IsotonicRegression().fit(margins, later, weights).predict(margins), return_inverse=True)[1]
        # Each step of the calibration gets one more row of each side, so that no ratio is zero or infinite.
        before, after = (np.bincount(steps, weights * side) + 1 / side.sum() for side in (~later, later))
        return cls(True, (after / before)[steps])


def importance_weights(rows: PredictedRows, later: Sample) -> np.ndarray | None:
    """Weights with a mean of 1 that make these rows like the later ones, or None if they are alike already."""
    pair = Pair.of(rows.data, Sample.of(rows), later)
    separation = Separation.of(pair, np.ones(len(pair.earlier)))
    ratios = np.clip(separation.ratios[~pair.is_later], 1 / UNSEEN_RATIO, UNSEEN_RATIO)
    return ratios / ratios.mean() if separation.is_clear else None


def idle_columns(pair: Pair) -> list[Any]:
    """The columns that moved, but on the earlier rows went with neither the predictions nor the errors."""
    earlier, moved = pair.earlier, moved_columns(pair)
    influence = earlier.metric.rate_and_influence(earlier.truth, earlier.prediction)[1]
    output = pair.output[~pair.is_later]
    signals = [pd.Series(each).rank().to_numpy() for each in (output, np.abs(output - np.median(output)), influence)]
    return [name for name in moved if not any(_explains(pair.histograms[name].before, each) for each in signals)]


def moved_columns(pair: Pair) -> list[Any]:
    tests = len(pair.histograms)
    return [name for name, each in pair.histograms.items() if each.differs(pair.earlier.units, tests, MIN_MOVED)]


def _explains(bins: np.ndarray, values: np.ndarray) -> bool:
    """One-way analysis of variance."""
    centered, sizes = values - values.mean(), np.bincount(bins)
    share = ratio(np.bincount(bins, centered) ** 2, sizes).sum() / (centered @ centered or 1)
    return bool(share > _MIN_EXPLAINED and chdtrc(np.count_nonzero(sizes) - 1, share * len(values)) < 0.01)


def predictions_moved(pair: Pair) -> bool:
    outputs = [pair.output, pair.prediction.values] if pair.classes > 2 else [pair.output]
    sides = (Histograms(pd.Series(each[~pair.is_later]), pd.Series(each[pair.is_later])) for each in outputs)
    return any(each.differs(pair.earlier.units, least=MIN_MOVED) for each in sides)


def class_mix(pair: Pair) -> np.ndarray | None:
    """The classes' shares on each side, as two rows, if they clearly differ.

    With few labels, the later shares are those that explain the mean prediction (black-box shift estimation).
    """
    earlier, later = pair.earlier, pair.later
    if not pair.classes:
        return None
    before = np.bincount(earlier.truth, minlength=pair.classes) / len(earlier)
    if later.labelled.sum() >= MIN_ROWS:
        labels = later.truth[later.labelled]
        classes = Histograms(pd.Series(earlier.truth.astype(str)), pd.Series(labels.astype(str)))
        if classes.differs(earlier.units, least=0.01):
            return np.array([before, np.bincount(labels, minlength=pair.classes) / len(labels)])
    if later.labelled.mean() > 0.5 or not predictions_moved(pair):
        return None
    beliefs = beliefs_of(pair.prediction, pair.classes)
    by_class = ratio(beliefs[~pair.is_later].T @ np.eye(pair.classes)[earlier.truth], before * len(earlier))
    # A weak model's predictions move little with the classes, so any move would be read as a huge change of mix.
    if by_class.trace() - 1 < _MIN_SKILL * (pair.classes - 1):
        return None
    # No class is ruled out altogether, so that the reweighted rows can still be scored.
    after = np.maximum(nnls(by_class, beliefs[pair.is_later].mean(axis=0))[0], 0.02 * before)
    return np.array([before, after / after.sum()])


def drivers(pair: Pair, factors: np.ndarray, ignored: Any) -> dict[Any, Measurement]:
    """The columns that carry the shift, and what each one's move costs.

    The earlier rows are raked to the most moved column, then to the most moved of the rest, and so on. A column that
    only followed another has then nothing left to explain.
    """
    costs: dict[Any, Measurement] = {}
    left = {name: pair.histograms[name] for name in moved_columns(pair) if name not in ignored}
    tests, score = len(pair.histograms), pair.score(pair.earlier, factors)
    while left and len(costs) < _MAX_DRIVERS:
        name = max(left, key=lambda name: _divergence(left[name].shares(factors)))
        histograms = left.pop(name)
        if costs and not histograms.differs(pair.earlier.units, tests, weights=factors):
            break
        before, after = histograms.shares(factors)
        factors = factors * np.clip(ratio(after, before), 1 / UNSEEN_RATIO, UNSEEN_RATIO)[histograms.before]
        raked = pair.score(pair.earlier, factors)
        cost, score = score - raked, raked
        # After the column that moved most, only those whose move costs something are to blame.
        if not costs or cost.value > cost.error:
            costs[name] = cost
    return costs


def _divergence(shares: np.ndarray) -> float:
    """The squared Hellinger distance, doubled."""
    return float((np.subtract(*np.sqrt(shares)) ** 2).sum())
