"""Fixes that need no new fit of the model, each tried by cross-fitting on the evaluated rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from trynext.advice.evaluate.fixes.correcting import CorrectingModel, QuickBlend, fit_correcting_model
from trynext.advice.evaluate.fixes.corrections import (
    Cascade,
    Correction,
    SecondBlend,
    blended,
    confidence_of,
    fit_priors,
    fit_recalibration,
    fit_threshold,
)
from trynext.advice.evaluate.fixes.result import AS_WELL, Fixes, QuickModel
from trynext.advice.evaluate.fixes.screening import BinnedRows
from trynext.advice.evaluate.fixes.trying import (
    MAX_FITTED,
    MIN_FITTED,
    CrossFit,
    Fit,
    FixAttempt,
    Proposal,
    gain_of,
    sampled,
    scored_by,
)
from trynext.advice.evaluate.forms import Form
from trynext.analyses.errors.slice_features import kinds_of
from trynext.data.frames import take
from trynext.data.schema import Kind
from trynext.display.words import count
from trynext.errors import InputError
from trynext.pipelines.boosting import has_lightgbm
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.metrics.thresholds import has_best_threshold
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction

# Boosting grows a tree for each class, and thresholds are searched class by class.
MAX_CLASSES_FOR_TREES = 10
MAX_CLASSES_FOR_THRESHOLDS = 30
# Quick boosting is no longer quick on more columns.
MAX_COLUMNS_FOR_TREES = 100
# The other model's weight in a blend. A model that gives only labels is outvoted from just above a half.
WEIGHTS = (1.0, 0.25, 0.5, 0.75)
WEIGHTS_AGAINST_LABELS = (1.0, 0.55, 0.65, 0.8)
CASCADE_SHARES = (0.05, 0.1, 0.2, 0.4)


def try_fixes(
    dev: PredictedRows,
    form: Form,
    *,
    train: PredictedRows | None = None,
    test: PredictedRows | None = None,
    second: Prediction | None = None,
) -> Fixes:
    """Fixes are chosen on `dev` alone. `train` rows only fit the quick models, and `test` rows can only veto.

    `second` is another version's predictions for the rows of `dev`.
    """
    trial, metric = CrossFit(dev, form, test), dev.data.metric
    if not trial.folds:
        return Fixes(
            trial, notes=[f"No fix was tried: it takes {MIN_FITTED} varied rows to fit one, and more to judge."]
        )
    judged, notes = trial.judged, []
    second = second and second.at(np.searchsorted(dev.positions, judged.positions))
    recalibration = cache(fit_recalibration)
    calibrations = [trial.attempt(each) for each in _calibrations(dev, recalibration)]
    recalibrated = replace(judged, prediction=calibrations[-1].prediction)
    # A recalibration cannot change a score of two classes' ranking, unless it turns that ranking around.
    is_blind = metric.needs == "ranking" and len(dev.data.target.classes) == 2
    is_blind = is_blind and not calibrations[-1].final().reverses
    attempts = [*_thresholds(trial), *([] if is_blind else calibrations)]
    attempts += _with_second(judged, second) if second else []
    # A correcting model also recalibrates. Its title blames columns, so they must add to what that alone gains.
    correcting = list(_correcting_models(trial, recalibration))
    attempts += correcting if is_blind else _beating(recalibrated, correcting)
    # The train rows are the fair ground for a rival, unless the file holds only a few of them.
    train = train if train and len(train.rows) >= len(trial.pairs[-1][0].rows) and np.ptp(train.truth) else None
    quick: dict[str, Prediction] = {}
    for model in _quick_models(trial):
        try:
            quick[model.model], blends = _with_quick_model(trial, model, train)
            attempts += blends
        except InputError as error:
            notes.append(f"The quick {model.model} model could not be fitted. {error}")
    steps, ruled_out = trial.sort(attempts)
    if dev.prediction.probabilities is not None and metric.needs != "probabilities":
        # Log loss sees faults that a ranking or a decision hides, and needs fewer rows to show one.
        log_loss, advised = metric_for("log_loss", dev.data.target), {each.kind for each in steps}
        again = [] if advised & {each.kind for each in calibrations} else [*calibrations]
        again += [] if "correcting_model" in advised else _beating(scored_by(recalibrated, log_loss), correcting)
        helped, failed = trial.sort(again, log_loss)
        retried = {each.kind for each in again}
        steps, ruled_out = steps + helped, [each for each in ruled_out if each.kind not in retried] + failed
    covers_all = len(judged.rows) == len(dev.rows)
    others = [(f"a quick {name} model", each) for name, each in quick.items() if covers_all]
    corrects = covers_all and any(each.kind == "correcting_model" for each in steps)
    corrected = correcting[-1].prediction if corrects else None
    return Fixes(trial, steps, ruled_out, _best_quick_model(trial, quick, train), others, corrected, second, notes)


def _beating(rows: PredictedRows, attempts: list[FixAttempt]) -> list[FixAttempt]:
    return [each for each in attempts if gain_of(rows, each.prediction).low > 0]


def _calibrations(dev: PredictedRows, recalibration: Fit) -> list[Proposal]:
    classify = dev.data.task == "classification"
    full = Proposal("recalibrate", recalibration, "calibration")
    if classify and dev.prediction.probabilities is None:
        return [full]
    return [Proposal("adjust_priors" if classify else "recalibrate", fit_priors, "calibration"), full]


def _thresholds(trial: CrossFit) -> list[FixAttempt]:
    metric, classes = trial.rows.data.metric, len(trial.rows.data.target.classes)
    # With many classes, accuracy is best at the most probable class once the priors are right.
    suits = classes == 2 or (classes <= MAX_CLASSES_FOR_THRESHOLDS and not metric.is_accuracy)
    if trial.rows.prediction.probabilities is None or metric.needs != "values" or not has_best_threshold(metric):
        return []
    return [trial.attempt(Proposal("move_threshold", fit_threshold))] if suits else []


def _correcting_models(trial: CrossFit, recalibration: Fit) -> Iterator[FixAttempt]:
    """A linear correction, the same with cuts, and that with trees on top. Each fold chooses its own terms."""
    data, binned = trial.rows.data, BinnedRows.of(trial.rows)
    if not (binned.columns or binned.words):
        return
    if not (final := fit_correcting_model(trial.whole, binned, recalibration(trial.whole))).columns:
        return
    attempt = partial(FixAttempt, "correcting_model", "correcting_model")
    linear = [fit_correcting_model(seen, binned, recalibration(seen)) for seen, _ in trial.pairs]

    def without_cuts(model: CorrectingModel, seen: PredictedRows) -> Correction:
        return replace(model, cuts=()).refit(seen, model.base)

    if final.cuts:
        smooth = trial.corrected(
            [without_cuts(each, seen) for each, (seen, _) in zip(linear, trial.pairs, strict=True)]
        )
        yield attempt(smooth, cache(partial(without_cuts, final, trial.whole)))
    yield attempt(trial.corrected(linear), lambda: final)
    if has_lightgbm() and len(data.target.classes) <= MAX_CLASSES_FOR_TREES:
        boosted = trial.corrected([each.with_trees(seen) for each, (seen, _) in zip(linear, trial.pairs, strict=True)])
        yield attempt(boosted, cache(partial(final.with_trees, trial.whole)))


def _with_second(judged: PredictedRows, second: Prediction) -> Iterator[FixAttempt]:
    own = judged.prediction
    rules: list[Correction] = []
    if judged.data.task == "regression" or second.probabilities is not None:
        rules += map(SecondBlend, _weights(judged))
    if own.probabilities is not None and judged.data.metric.needs == "values":
        rules += (Cascade(float(below)) for below in np.quantile(confidence_of(own), CASCADE_SHARES))
    for rule in rules:
        kind = "hand_over" if isinstance(rule, Cascade) else "blend_versions"
        yield FixAttempt(kind, kind, rule.correct(own, second), partial(rule.refit, judged))


def _weights(judged: PredictedRows) -> tuple[float, ...]:
    only_labels = judged.data.task == "classification" and judged.prediction.probabilities is None
    return WEIGHTS_AGAINST_LABELS if only_labels else WEIGHTS


def _quick_models(trial: CrossFit) -> list[QuickBlend]:
    data = trial.rows.data
    if len(data.columns) <= len(data.hidden):
        return []
    is_dense = data.frame is not None and not {Kind.TEXT, Kind.IMAGE} & set(kinds_of(data).values())
    is_small = len(data.columns) <= MAX_COLUMNS_FOR_TREES and len(data.target.classes) <= MAX_CLASSES_FOR_TREES
    return [QuickBlend(name, ignore=data.hidden) for name in ("linear", "boosting")[: 1 + (is_dense and is_small)]]


def _with_quick_model(
    trial: CrossFit, model: QuickBlend, train: PredictedRows | None
) -> tuple[Prediction, list[FixAttempt]]:
    """The quick model's predictions for the judged rows, and its blends. Each weight is an attempt of its own."""
    judged = trial.judged
    final = cache(lambda: model.refit(sampled(train, MAX_FITTED) if train else trial.whole))
    prediction = final().predict(take(judged.data.X, judged.rows)) if train else model.cross_predict(trial)

    def weighted(weight: float) -> QuickBlend:
        return replace(final(), weight=weight)

    blends = {weight: blended(judged.prediction, prediction, weight) for weight in _weights(judged)}
    return prediction, [
        FixAttempt("blend", "blend", blend, partial(weighted, weight), outline=replace(model, weight=weight))
        for weight, blend in blends.items()
    ]


def _best_quick_model(trial: CrossFit, quick: dict[str, Prediction], train: PredictedRows | None) -> QuickModel | None:
    judged = trial.judged
    rivals = {name: replace(judged, prediction=prediction) for name, prediction in quick.items()}
    rivals = {name: rival for name, rival in rivals.items() if np.isfinite(rival.measurement.value)}
    if not rivals:
        return None
    name = max(rivals, key=lambda name: rivals[name].measurement.value)
    difference = gain_of(judged, quick[name])
    error = abs((judged.data.metric.best or 0) - judged.measurement.value)
    rows = min(len((train or trial.pairs[-1][0]).rows), MAX_FITTED)
    fitted_on = count(rows, "train row") if train else f"{rows:,} of these rows at a time"
    does_as_well = difference.value >= 0 or difference.low >= -AS_WELL * error
    return QuickModel(name, rivals[name].score, difference, bool(does_as_well), fitted_on)
