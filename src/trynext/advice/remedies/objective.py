"""A training objective that is closer to the score: class weights, another loss, calibration, or a log target."""

from collections.abc import Iterator

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler

from trynext.advice.search.remedy import FOR_THE_OPTIMIZER, Attempt, Remedy
from trynext.advice.search.view import SearchView
from trynext.analyses.errors.calibration import calibration_of
from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.analyses.retargeting import Change, with_class_weights, with_matching_loss
from trynext.engine.trial import Outcome
from trynext.models.forecasting import forecasts
from trynext.models.logarithm import Logarithm
from trynext.pipelines.parts import Estimator, layers, with_wrapper
from trynext.problem.metrics.objective import Deviance

# Absolute loss is worth a trial if the residuals are heavy-tailed: their mean size is under this many standard
# deviations, where normal ones have 0.8.
HEAVY_TAIL = 0.75
# It is also worth one if they are skewed: more than this share lies on one side of zero.
ONE_SIDE = 0.56
# Probabilities are worth calibrating when their calibration error is this many times what chance would give.
MISCALIBRATED = 1.5
# With fewer rows, isotonic calibration follows their noise.
ROWS_FOR_ISOTONIC = 2_000
_INNER_FOLDS = 3


def retargeted(search: SearchView) -> Iterator[Remedy]:
    base = search.base_remedy(*FOR_THE_OPTIMIZER)
    for topic, (words, estimator) in _changes(base.estimator, _outcome_of(search, base)):
        yield base.then(words, estimator, kind="change_objective", topic=topic)


def retargeted_leaders(search: SearchView) -> Iterator[Remedy]:
    """The best rival, and the best trees, since only some models can change their loss. Thresholds come later."""
    if search.problem.metric.needs == "values" and len(search.problem.target.classes) == 2:
        return
    leaders = search.leaders(lambda remedy: not (remedy.yours or remedy.kind == "change_objective"))
    boosted = [each for each in leaders if "boosting" in each.remedy.topic]
    # Trees with linear leaves cannot minimize the absolute error.
    boosted = [each for each in boosted if search.classify or "linear leaves" not in each.remedy.topic]
    # Rivals are built with a loss for counts or quantiles, but changes to the user's model keep the one that it has.
    own = [each for each in leaders if search.problem.metric.objective and not each.remedy.rival]
    for attempt in dict.fromkeys([*leaders[:1], *boosted[:1], *own[:3]]):
        if attempt.gain.value > 0 or attempt.remedy.rival:
            for _, (words, estimator) in _changes(attempt.remedy.estimator, attempt.outcome):
                yield attempt.remedy.then(words, estimator, also_objective=True)


def _outcome_of(search: SearchView, base: Remedy) -> Outcome:
    attempt: Attempt | None = search.confirmed.get(base) or search.screened.get(base)
    return attempt.outcome if attempt and attempt.outcome.ok else search.start


def _changes(estimator: Estimator, outcome: Outcome) -> Iterator[tuple[str, Change]]:
    problem = outcome.problem
    if problem.metric.needs == "ranking" or (out_of_fold := OutOfFold.of(outcome)) is None:
        return
    if problem.task == "regression":
        if (
            not problem.metric.counts_absolute_error
            or problem.metric.counts_relative_error
            or _has_non_normal_residuals(out_of_fold)
        ):
            yield from (("another loss", change) for change in with_matching_loss(estimator, problem))
    elif not forecasts(estimator):
        yield from (("class weights", change) for change in with_class_weights(estimator, out_of_fold))
        yield from (("calibration", change) for change in _calibrated(estimator, out_of_fold))


def _has_non_normal_residuals(out_of_fold: OutOfFold) -> bool:
    residuals = out_of_fold.truth - out_of_fold.prediction.values
    heavy = out_of_fold.mean(np.abs(residuals)) < HEAVY_TAIL * out_of_fold.mean(residuals**2) ** 0.5
    return heavy or max(out_of_fold.mean(residuals > 0), out_of_fold.mean(residuals < 0)) > ONE_SIDE


def _calibrated(estimator: Estimator, out_of_fold: OutOfFold) -> Iterator[Change]:
    problem = out_of_fold.problem
    if problem.metric.needs != "probabilities" or np.bincount(problem.target.values).min() < 2 * _INNER_FOLDS:
        return
    calibration = calibration_of(out_of_fold)
    done = any(isinstance(layer, CalibratedClassifierCV) for _, layer in layers(estimator))
    if calibration and calibration.error > MISCALIBRATED * calibration.chance and not done:
        isotonic = problem.rows >= ROWS_FOR_ISOTONIC
        # The mean of three isotonic fits is seldom exactly 0 or 1, where one mistake makes the log loss huge.
        settings = {"method": "isotonic"} if isotonic else {"ensemble": False}
        yield (
            "calibrate its probabilities",
            with_wrapper(estimator, CalibratedClassifierCV, cv=_INNER_FOLDS, **settings),
        )


MIN_SKEWNESS = 0.7


def _on_logs(search: SearchView, remedy: Remedy) -> Iterator[Remedy]:
    values = search.problem.target.values
    if search.classify or values.min() < 0 or np.mean((values - values.mean()) ** 3) < MIN_SKEWNESS * values.std() ** 3:
        return
    # A deviance is least at the mean, which a model of logarithms falls short of. A log link is tried instead.
    if isinstance(search.problem.metric.objective, Deviance):
        return
    if forecasts(remedy.estimator) or any(
        isinstance(layer, TransformedTargetRegressor) and not isinstance(layer.transformer, StandardScaler)
        for _, layer in layers(remedy.estimator)
    ):
        return
    logarithm = Logarithm(0.0 if values.min() > 0 else 1.0)
    logged = with_wrapper(remedy.estimator, TransformedTargetRegressor, transformer=logarithm, check_inverse=False)
    yield remedy.then("predict the logarithm of the target", logged)


def transformed(search: SearchView) -> Iterator[Remedy]:
    for remedy in _on_logs(search, search.base_remedy(*FOR_THE_OPTIMIZER)):
        yield Remedy("transform_target", remedy.title, remedy.estimator, "a transformed target")


def transformed_leaders(search: SearchView) -> Iterator[Remedy]:
    """The best rivals, and the best model of the user's family, may each do better still on logarithms."""
    # A rival that is only the user's model with other settings would repeat `own`.
    rivals = search.leaders(lambda remedy: remedy.rival and remedy.topic != "tuning")
    own = search.leaders(lambda remedy: not remedy.rival and search.keeps_model(remedy) and not remedy.yours)
    for attempt in (*rivals[:3], *own[:1]):
        yield from _on_logs(search, attempt.remedy)
