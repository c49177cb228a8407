"""Makes a model's `IntervalBands` from its held-out errors."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import GammaRegressor

from trynext.analyses.intervals.bands import LEVELS, IntervalBands, Term, WidthTerms, frame_of, name_of
from trynext.analyses.intervals.coverage import ALL_ROWS, MIN_SLICE_ROWS
from trynext.data.convert import to_plain
from trynext.data.frames import take
from trynext.problem.folds import FOLDS
from trynext.problem.predicted_rows import PredictedRows
from trynext.store.profile import MIN_NUMBERS, ColumnProfile, Profile

# This many errors fix the coverage of a 90% interval to within a percentage point.
MOST_ERRORS = 5_000
# With fewer errors, a model of their size would be mostly noise, and all intervals are equally wide.
MIN_ERRORS_FOR_SCALE = 80
MOST_COLUMNS, MOST_LABELS = 20, 30
# The ridge penalties that are tried, as a number of rows, and the powers to which each scale is shrunk.
PENALTIES, POWERS = (1, 10, 100), (0.5, 0.75, 1.0)
# The prediction's features are multiplied by this, so that the penalty holds them back less than the columns'.
PREDICTION_WEIGHT = 3.0
# Errors grow as the root of the exposure if its units are independent, and in proportion to it if they err together.
EXPOSURE_POWERS = (0.5, 0.75, 1.0)
# The scale is chosen by the interval score at these levels.
JUDGED_LEVELS = (0.8, 0.9, 0.95)


def calibrate(held_out: Sequence[PredictedRows], unusable: Collection[Any] = ()) -> IntervalBands:
    """`held_out` are predictions for rows outside the fit. New rows may lack the `unusable` columns."""
    frame, truth, predictions, exposure, folds = _pooled(held_out)
    frame = frame.drop(columns=[name_of(name) for name in unusable], errors="ignore")
    errors = np.abs(truth - predictions)
    terms = _terms(frame, predictions, errors)
    features = terms.features(frame, predictions)
    own = WidthTerms([each for each in terms.terms if each.column is None], 0).features(frame, predictions).shape[1]
    power = min(EXPOSURE_POWERS, key=lambda each: _interval_score(errors, exposure**each))
    weights, log_scale = _scale(features, own, errors, exposure**power, folds)
    scale = np.exp(log_scale) * exposure**power
    scores = errors / scale
    covered = np.zeros((len(scores), len(LEVELS)), dtype=bool)
    for fold in np.unique(folds):
        # Each row is judged by an interval that was made without it.
        others = scores[folds != fold] if np.ptp(folds) else scores
        covered[folds == fold] = scores[folds == fold, None] <= np.quantile(others, LEVELS, method="higher")
    masks = {ALL_ROWS: np.ones(len(scores), dtype=bool)}
    masks |= {name: rows for name, rows in terms.slices(frame, predictions).items() if rows.sum() >= MIN_SLICE_ROWS}
    slices = {
        name: (int(rows.sum()), float(scale[rows].mean()), covered[rows].mean(axis=0).round(3).tolist())
        for name, rows in masks.items()
    }
    kept = [float(f"{score:.5g}") for score in np.sort(scores)]
    error = float(np.sqrt(np.mean(errors**2)))
    return IntervalBands(terms, weights.tolist(), kept, slices, error, bool(truth.min() >= 0), power)


def _pooled(held_out: Sequence[PredictedRows]) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The rows, their targets, predictions and exposures, and folds that keep groups and periods whole."""
    parts, rng = [], np.random.default_rng(0)
    for each in held_out:
        data = each.data
        order = (
            np.argsort(-data.time_index.ticks[each.rows], kind="stable")
            if data.time_index
            else rng.permutation(len(each.rows))
        )
        some = each.at(np.sort(order[:MOST_ERRORS]))
        folds = rng.permutation(some.units.max() + 1)[some.units] % FOLDS
        # The model that is handed back predicts totals, not rates.
        exposure = np.ones(len(some.rows)) if data.exposure is None else data.exposure[some.rows]
        totals = some.truth * exposure, some.prediction.values * exposure
        parts.append((frame_of(take(data.X, some.rows)), *totals, exposure, folds))
    frames, *vectors = zip(*parts, strict=True)
    truth, predictions, exposure, folds = (np.concatenate(each) for each in vectors)
    return pd.concat(frames, ignore_index=True), truth, predictions, exposure, folds


def _terms(frame: pd.DataFrame, predictions: np.ndarray, errors: np.ndarray) -> WidthTerms:
    """The prediction, and the columns that are most related to the size of the errors."""
    columns = [term for name, each in Profile.of(frame).columns.items() if (term := _term(name, each))]
    if len(columns) > MOST_COLUMNS:
        ranks = pd.Series(errors).rank(pct=True).to_numpy() - 0.5

        def relatedness(term: Term) -> float:
            features = term.features(to_plain(frame[term.column]))
            return float((np.abs(ranks @ (features - features.mean(axis=0))) / (features.std(axis=0) + 0.01)).max())

        columns = sorted(columns, key=relatedness, reverse=True)[:MOST_COLUMNS]
    own = _term(None, ColumnProfile.of(pd.Series(predictions), False)) if len(errors) >= MIN_NUMBERS else None
    return WidthTerms([*([own] if own else []), *columns], max(0.0, float(f"{predictions.min():.2g}")))


def _term(name: str | None, profile: ColumnProfile) -> Term | None:
    """Knots and labels come from a profile, which gives away no rare value."""
    # The knots are the ends of the usual range, and the quantiles at 25%, 55% and 85%.
    knots = sorted({*profile.usual, *profile.quantiles[2::3]})
    labels = list(profile.common)[:MOST_LABELS]
    return Term(name, knots, labels) if (len(knots) > 1 or labels) and not profile.open_ended else None


def _scale(
    features: np.ndarray, own: int, errors: np.ndarray, unit: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights of the best model of log(scale), and its value for each row when fitted without that row's fold.

    The candidates are a constant, and gamma regressions on the prediction's `own` first features or on all of them.
    Each row's error is modelled as a multiple of its `unit`.
    """
    width = features.shape[1]
    candidates = [(np.zeros(width), np.zeros(len(errors)))]
    if len(errors) >= MIN_ERRORS_FOR_SCALE and np.ptp(folds) and (top := np.quantile(errors / unit, 0.995)):
        # A gamma regression takes no zeros, and a few huge errors would decide it.
        sizes, centred = np.clip(errors / unit / top, 1e-5, 1), features - features.mean(axis=0)
        boost = np.where(np.arange(width) < own, PREDICTION_WEIGHT, 1.0)
        designs = [(own, PENALTIES[1]), *((width, penalty) for penalty in PENALTIES if width > own)]
        for used, penalty in designs:
            design, weights, log_scale = (centred * boost)[:, :used], np.zeros(width), np.zeros(len(errors))
            for fold in (numbers := np.unique(folds)):
                train = folds != fold
                model = GammaRegressor(alpha=penalty / train.sum(), solver="newton-cholesky", tol=1e-3)
                fitted = model.fit(design[train], sizes[train]).coef_
                log_scale[~train] = design[~train] @ fitted
                weights[:used] += fitted * boost[:used] / len(numbers)
            log_scale += features.mean(axis=0) @ weights
            candidates += [(power * weights, power * log_scale) for power in POWERS]
    return min(candidates, key=lambda each: _interval_score(errors, np.exp(each[1]) * unit))


def _interval_score(errors: np.ndarray, scale: np.ndarray) -> float:
    """Winkler's score, halved: the half-width, plus the distance by which a row is missed over the share of misses."""
    halves = np.outer(scale, np.quantile(errors / scale, JUDGED_LEVELS))
    return float((halves + np.maximum(errors[:, None] - halves, 0) / (1 - np.array(JUDGED_LEVELS))).mean())
