"""The learning curve and the validation curve of a diagnosis."""

from dataclasses import replace

import numpy as np

from trynext.advice.search.halving import SCORED_TRAINING_ROWS
from trynext.advice.search.sizing import last_folds
from trynext.advice.search.state import Search
from trynext.analyses.curves.learning import LearningCurve
from trynext.analyses.curves.validation import ValidationCurve
from trynext.engine.run import run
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
_STEP_TEST_ROWS = 600
_STEP_FOLDS = 2


def learning_curve_of(start: Outcome, goal: float | None, of_a_step: bool = False) -> LearningCurve:
    """The curve that ends in this outcome, which has all of each fold's training rows."""
    problem = start.problem
    rows, fewest = min(len(fold.train) for fold in problem.folds), max(_FEWEST_ROWS, 2 * len(problem.target.classes))
    shares = [share for share in _SHARES if share * rows >= fewest]
    # A goal is compared with the score on all folds, so its curve needs them all.
    if goal is None and not _cheap(problem, [start.trial.estimator]):
        folds = last_folds(problem, _CURVE_TEST_ROWS)
        if of_a_step:
            folds = folds[-max(_STEP_FOLDS, len(last_folds(problem, _STEP_TEST_ROWS))) :]
        start = start.on(folds)
    trials = [
        Trial(start.trial.estimator, share, tuple(start.fits), train=SCORED_TRAINING_ROWS)
        for share in (shares if len(shares) > 2 else _SHARES_OF_FEW_ROWS)
    ]
    return LearningCurve([*run(problem, trials, "Learning curve").values(), start], goal)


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
