"""The last fits of `improve`: the score on the test rows, their veto, and the fit to all rows."""

from dataclasses import dataclass, replace

import numpy as np

from trynext.advice.on_test import OnTest
from trynext.engine.run import required, run
from trynext.engine.trial import Outcome, Trial
from trynext.models.forecasting import forecasts
from trynext.pipelines.parts import Estimator
from trynext.problem.folds import Fold
from trynext.problem.problem import Problem

_ROWS_TO_CHECK = 200
_TITLE = "Fitting the chosen model"


@dataclass(frozen=True)
class Closing:
    """The model to hand back, and its `outcome` on the test rows, where `start` is the first model's.

    `test` compares the chosen model with the first, even if it was `vetoed`.
    """

    unfitted: Estimator
    fitted: Estimator
    outcome: Outcome
    start: Outcome
    test: OnTest | None
    vetoed: bool = False
    notes: tuple[str, ...] = ()


def close(held_out: Problem, rows: int, first: Estimator, unchanged: Estimator, chosen: Estimator) -> Closing:
    """Score `first` and `chosen` on the test rows, and fit the one to hand back to all of the user's `rows`.

    That is `unchanged`, the first model with any threshold that its score assumes, if `chosen` clearly loses there or
    fails. No step in between is tried: the test rows would then have chosen it, and would flatter it.
    """
    scoring = [Trial(chosen, folds=(0,)), Trial(first, folds=(0,))]
    # A scorer is resampled for its interval only on a problem of one fold. And a forecasting model is given every
    # target of its problem as history, which must not include those of a test set.
    if held_out.metric.needs == "estimator" or forecasts(chosen):
        whole, (after, before) = None, run(held_out, scoring, _TITLE).values()
    else:
        both = replace(held_out, folds=(*held_out.folds, _all_rows(held_out, rows)))
        whole, after, before = run(both, [Trial(chosen, folds=(1,), keep=True), *scoring], _TITLE).values()
    test = OnTest.of(before, after)
    if chosen is not unchanged and test and (test.step_loses or not after.ok):
        notes = () if after.ok else (f"The result of the steps failed on the test rows: {after.error}.",)
        return Closing(unchanged, _fitted(held_out, rows, unchanged), before, before, test, True, notes)
    required(after)
    fitted = required(whole).fits[1].fitted if whole else _fitted(held_out, rows, chosen)
    return Closing(chosen, fitted, after, before, test)


def _fitted(held_out: Problem, rows: int, estimator: Estimator) -> Estimator:
    problem = replace(held_out.at(np.arange(rows)), folds=(_all_rows(held_out, rows),))
    (outcome,) = run(problem, [Trial(estimator, keep=True)], _TITLE).values()
    return required(outcome).fits[0].fitted


def _all_rows(held_out: Problem, rows: int) -> Fold:
    """The engine scores every fit, so the one to all rows is given some of its own. That figure is not used."""
    some = held_out.training_rows(0, _ROWS_TO_CHECK)
    if held_out.task == "classification":
        # In time these are the latest rows, which may hold only one class.
        train = held_out.folds[0].train
        some = np.union1d(some, train[np.unique(held_out.target.values[train], return_index=True)[1]])
    return Fold(np.arange(rows), some)
