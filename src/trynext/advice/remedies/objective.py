"""A cost that is closer to the score: class weights, another loss, and calibrated probabilities."""

from collections.abc import Iterator

import numpy as np
from sklearn.calibration import CalibratedClassifierCV

from trynext.advice.search.remedy import FOR_THE_OPTIMIZER, Attempt, Remedy
from trynext.advice.search.state import Search
from trynext.analyses.errors.calibration import calibration_of
from trynext.analyses.errors.predictions import OutOfFold
from trynext.analyses.retargeting import Change, counts_absolute_error, with_class_weights, with_matching_loss
from trynext.engine.trial import Outcome
from trynext.models.forecasting import forecasts
from trynext.pipelines.parts import Estimator, layers, with_wrapper

# Normal errors have a mean size of 0.8 standard deviations, and for them squares are as good a loss as any. With a
# heavier tail than this, or with this share of them on one side of zero, the median is not the mean.
HEAVY_TAIL, ONE_SIDE = 0.75, 0.56
# Probabilities are worth calibrating when their gap is this many times what chance would give.
OFF = 1.5
# With fewer rows, isotonic calibration follows their noise.
ROWS_FOR_ISOTONIC = 2_000
_INNER_FOLDS = 3


def retargeted(search: Search) -> Iterator[Remedy]:
    footing = search.footing(*FOR_THE_OPTIMIZER)
    for topic, (words, estimator) in _changes(footing.estimator, _outcome_of(search, footing)):
        yield footing.then(words, estimator, kind="change_objective", topic=topic)


def for_leaders(search: Search) -> Iterator[Remedy]:
    """The best rival, and the best trees, since only some models can change their loss. Thresholds come later."""
    if search.problem.metric.needs == "values" and len(search.problem.target.classes) == 2:
        return
    leaders = search.leaders(lambda remedy: not (remedy.yours or remedy.kind == "change_objective"))
    boosted = [each for each in leaders if "boosting" in each.remedy.topic]
    for attempt in dict.fromkeys([*leaders[:1], *boosted[:1]]):
        if attempt.gain.value > 0 or attempt.remedy.rival:
            for _, (words, estimator) in _changes(attempt.remedy.estimator, attempt.outcome):
                yield attempt.remedy.then(words, estimator, also_objective=True)


def _outcome_of(search: Search, footing: Remedy) -> Outcome:
    attempt: Attempt | None = search.finals.get(footing) or search.heats.get(footing)
    return attempt.outcome if attempt and attempt.outcome.ok else search.start


def _changes(estimator: Estimator, outcome: Outcome) -> Iterator[tuple[str, Change]]:
    problem = outcome.problem
    if problem.metric.needs == "ranking" or (tested := OutOfFold.of(outcome)) is None:
        return
    if problem.task == "regression":
        if not counts_absolute_error(problem) or "percentage" in problem.metric.name or _is_lopsided(tested):
            yield from (("another loss", change) for change in with_matching_loss(estimator, problem))
    elif not forecasts(estimator):
        yield from (("class weights", change) for change in with_class_weights(estimator, tested))
        yield from (("calibration", change) for change in _calibrated(estimator, tested))


def _is_lopsided(tested: OutOfFold) -> bool:
    misses = tested.truth - tested.prediction.values
    heavy = tested.mean(np.abs(misses)) < HEAVY_TAIL * tested.mean(misses**2) ** 0.5
    return heavy or max(tested.mean(misses > 0), tested.mean(misses < 0)) > ONE_SIDE


def _calibrated(estimator: Estimator, tested: OutOfFold) -> Iterator[Change]:
    problem = tested.problem
    if problem.metric.needs != "probabilities" or np.bincount(problem.target.values).min() < 2 * _INNER_FOLDS:
        return
    calibration = calibration_of(tested)
    done = any(isinstance(layer, CalibratedClassifierCV) for _, layer in layers(estimator))
    if calibration and calibration.error > OFF * calibration.chance and not done:
        isotonic = problem.rows >= ROWS_FOR_ISOTONIC
        # The mean of three isotonic fits is seldom exactly 0 or 1, which log loss punishes without mercy.
        settings = {"method": "isotonic"} if isotonic else {"ensemble": False}
        yield (
            "calibrate its probabilities",
            with_wrapper(estimator, CalibratedClassifierCV, cv=_INNER_FOLDS, **settings),
        )
