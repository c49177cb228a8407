"""The learning curve and the validation curve of a diagnosis."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from trynext.advice.search.halving import SCORED_TRAINING_ROWS, screening_plan
from trynext.advice.search.sizing import last_folds
from trynext.advice.search.state import Search
from trynext.analyses.curves.learning import LearningCurve
from trynext.analyses.curves.validation import ValidationCurve
from trynext.engine.run import run, run_ahead
from trynext.engine.trial import Outcome, Trial
from trynext.introspection.cost import fit_seconds
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem

_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)
_SHARES_OF_FEW_ROWS = (0.4, 0.6, 0.8)
_FEWEST_ROWS = 20
# A curve is drawn on all folds if that takes less than this many estimated seconds.
_CHEAP_CURVE_SECONDS = 0.6
# Otherwise a learning curve takes as many folds as score this many rows.
_CURVE_TEST_ROWS = 2_000
# Step 1 is often a blend, whose curve on all folds costs more than the whole search. Its forecast needs fewer folds.
_STEP_TEST_ROWS = 400
# Each size of a slow model's curve is this many times the last. Such sizes show the slope about as well, for less.
_WIDE_STEP = 4


def begin_curve(start: Outcome, goal: float | None) -> Callable[[], LearningCurve]:
    """Let idle workers start on the curve that ends in this outcome, and return a function that finishes it."""
    problem, shares = start.problem, _close_shares(start.problem)
    # A goal is compared with the score on all folds, and in time the curve also tells whether older rows help.
    if goal is None and not (problem.time_index or _cheap(problem, [start.trial.estimator])):
        start = start.on(last_folds(problem, _CURVE_TEST_ROWS))
        shares = _wide_shares(problem, 3)
    return _begin(_trials(start, shares), start, goal)


def begin_curve_of_step(search: Search, step: Outcome, goal: float | None) -> Callable[[], LearningCurve]:
    """As `begin_curve`, for a confirmed remedy."""
    problem, (screening_folds, screening_rows) = search.problem, screening_plan(search)
    if goal is not None and len(step.fits) < len(problem.folds):
        # A goal is compared with the score on all folds.
        [whole] = run(problem, [replace(step.trial, folds=None)], "Learning curve").values()
        step = whole if whole.ok else step
    if goal is not None or _cheap(problem, [step.trial.estimator]):
        trials = _trials(step, _close_shares(problem))
    else:
        # A scorer's noise shows only in the spread between folds.
        fewest = 2 if problem.metric.needs == "estimator" else len(screening_folds)
        step = step.on(list(step.fits)[-max(fewest, len(last_folds(problem, _STEP_TEST_ROWS))) :])
        trials = _trials(step, _wide_shares(problem, 2))
        sizes = [trial.size(problem, len(problem.folds) - 1) for trial in (trials[-2], step.trial)]
        if screening_rows and not problem.time_index and 2 * sizes[0] <= screening_rows <= sizes[1] / 2:
            # Screening has made the fits of this size, though it did not score their training rows.
            trials[-1] = replace(trials[-1], rows=screening_rows, train=False)
    return _begin(trials, step, goal)


def _begin(trials: list[Trial], end: Outcome, goal: float | None) -> Callable[[], LearningCurve]:
    run_ahead(end.problem, trials)
    return lambda: LearningCurve([*run(end.problem, trials, "Learning curve").values(), end], goal)


def _trials(end: Outcome, shares: Sequence[float]) -> list[Trial]:
    return [Trial(end.trial.estimator, share, tuple(end.fits), train=SCORED_TRAINING_ROWS) for share in shares]


def _close_shares(problem: Problem) -> Sequence[float]:
    shares = _large_enough(problem, _SHARES)
    return shares if len(shares) > 2 else _SHARES_OF_FEW_ROWS


def _wide_shares(problem: Problem, most: int) -> Sequence[float]:
    shares = _large_enough(problem, [_WIDE_STEP**-power for power in range(most, 0, -1)])
    return shares if len(shares) > 1 else _close_shares(problem)


def _large_enough(problem: Problem, shares: Sequence[float]) -> list[float]:
    rows, fewest = min(len(fold.train) for fold in problem.folds), max(_FEWEST_ROWS, 2 * len(problem.target.classes))
    return [share for share in shares if share * rows >= fewest]


def _cheap(problem: Problem, estimators: list[Estimator]) -> bool:
    seconds = sum(fit_seconds(each, problem, problem.rows) for each in estimators)
    return seconds * len(problem.folds) < _CHEAP_CURVE_SECONDS


def validation_curve_of(search: Search) -> ValidationCurve | None:
    """The curve of the hyperparameter that moves the score most."""
    grids: dict[str, dict[object, Outcome]] = {}
    for remedy, attempt in search.screened.items():
        if remedy.hyperparameter and attempt.outcome.ok:
            grids.setdefault(remedy.hyperparameter[0], {})[remedy.hyperparameter[1]] = attempt.outcome
    grids = {name: grid for name, grid in grids.items() if len(grid) > 1}
    if not grids:
        return None
    name = max(grids, key=lambda name: np.ptp([outcome.score for outcome in grids[name].values()]))
    problem, outcomes = search.problem, list(grids[name].values())
    if _cheap(problem, [each.trial.estimator for each in outcomes]):
        whole = list(
            run(problem, [replace(each.trial, rows=None, folds=None) for each in outcomes], "Validation curve").values()
        )
        outcomes = whole if all(each.ok for each in whole) else outcomes
    return ValidationCurve(name, list(grids[name]), outcomes)
