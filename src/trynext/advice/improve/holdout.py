"""Holds out test rows before a model is chosen. At the end they score the result, and may veto it."""

from dataclasses import dataclass, replace

import numpy as np

from trynext.advice.as_set_up import Challenge, SecondOpinion
from trynext.advice.on_test import HeldOutScores
from trynext.advice.search.sizing import last_folds
from trynext.engine.run import required, run
from trynext.engine.trial import Outcome, Trial
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.models.forecasting import forecasts
from trynext.pipelines.parts import Estimator
from trynext.problem.folds import Fold
from trynext.problem.problem import Problem

# This many out-of-fold predictions tell models apart well. Time is better spent on more models than on more folds.
ENOUGH_SCORED_ROWS = 4_000
# A fold is held out only if it is at most this many times the median size.
_UNEVEN = 1.25


@dataclass(frozen=True)
class Holdout:
    """`working` holds the rows that choices are made on. `held_out` has one fold, which tests on the other rows."""

    working: Problem
    held_out: Problem


def hold_out(problem: Problem) -> Holdout:
    """Holds out one fold's test rows, so that classes, groups and time are respected as in any fold."""
    usual = np.median([len(fold.test) for fold in problem.folds])
    # One huge group can make a fold far larger than the others. In a time series, it must be the last.
    even = (fold for fold in problem.folds[::-1] if problem.time_index or len(fold.test) <= _UNEVEN * usual)
    chosen = next(even)
    if len(problem.folds) == 1:
        # A single validation set is halved, for choosing and for testing. Its units keep groups and periods whole.
        units = problem.units(0)
        later = units > np.median(units)
        working = problem.at(np.concatenate([chosen.train, chosen.test[~later]]))
        return Holdout(working, replace(problem, folds=(Fold(chosen.train, chosen.test[later]),), notes=()))
    working = problem.at(chosen.train)
    if not (problem.own_folds and working.folds):
        try:
            working = replace(working, own_folds=False).refolded(len(problem.folds))
        except InputError as error:
            rest = f"improve locks test rows away, and counts only the other {working.rows:,}."
            raise InputError(f"{rest} {error} Or give test rows of your own with {keyword('test')}.") from error
    return Holdout(working, replace(problem, folds=(chosen,), notes=()))


def with_enough_folds(problem: Problem) -> Problem:
    """On a large table, only the last few folds."""
    count = len(last_folds(problem, ENOUGH_SCORED_ROWS))
    return problem if count == len(problem.folds) else replace(problem, folds=problem.folds[-count:])


_ROWS_TO_CHECK = 200
_TITLE = "Fitting the chosen model"


@dataclass(frozen=True)
class FinalFit:
    """The model to hand back, and its `outcome` on the test rows, where `start` is the first model's.

    `test` compares the chosen model with the first, even if it was `vetoed`. `challenge` is set if it lost on test rows
    that a guess of the audit chose, but is far better as the user set it up.
    """

    unfitted: Estimator
    fitted: Estimator
    outcome: Outcome
    start: Outcome
    test: HeldOutScores | None
    vetoed: bool = False
    notes: tuple[str, ...] = ()
    challenge: Challenge | None = None


def fit_final_model(
    held_out: Problem,
    rows: int,
    first: Estimator,
    unchanged: Estimator,
    chosen: Estimator,
    opinion: SecondOpinion | None,
) -> FinalFit:
    """Score `first` and `chosen` on the test rows, and fit the one to hand back to all of the user's `rows`.

    That is `unchanged`, the first model with any threshold that its score assumes, if `chosen` clearly loses there or
    fails. No step in between is tried, since choosing one on the test rows would bias its score.
    """
    scoring = [Trial(chosen, folds=(0,)), Trial(first, folds=(0,))]
    # Usually the fit to all rows runs beside the scoring fits, as a second fold. It must run apart for a scorer,
    # which gets an interval only on a problem of one fold, and for a forecaster, which would see the test targets.
    if held_out.metric.needs == "estimator" or forecasts(chosen):
        whole, (after, before) = None, run(held_out, scoring, _TITLE).values()
    else:
        both = replace(held_out, folds=(*held_out.folds, _all_rows(held_out, rows)))
        whole, after, before = run(both, [Trial(chosen, folds=(1,), keep=True), *scoring], _TITLE).values()
    test = HeldOutScores.of(before, after)
    loses = bool(chosen is not unchanged and test and (test.step_loses or not after.ok))
    challenge = opinion.against_a_veto(before, after) if loses and opinion else None
    if loses and not (challenge and challenge.leads):
        notes = () if after.ok else (f"The result of the steps failed on the test rows: {after.error}.",)
        fitted = fitted_to_all(held_out, rows, unchanged)
        return FinalFit(unchanged, fitted, before, before, test, True, notes, challenge)
    required(after)
    fitted = required(whole).fits[1].fitted if whole else fitted_to_all(held_out, rows, chosen)
    return FinalFit(chosen, fitted, after, before, test, challenge=challenge)


def fitted_to_all(held_out: Problem, rows: int, estimator: Estimator) -> Estimator:
    problem = replace(held_out.at(np.arange(rows)), folds=(_all_rows(held_out, rows),))
    (outcome,) = run(problem, [Trial(estimator, keep=True)], _TITLE).values()
    return required(outcome).fits[0].fitted


def _all_rows(held_out: Problem, rows: int) -> Fold:
    """The engine scores every fit, so the one to all rows is given some of its own. That figure is not used."""
    some = held_out.training_rows(0, _ROWS_TO_CHECK)
    if held_out.task == "classification":
        # In a time series these are the latest rows, which may hold only one class.
        train = held_out.folds[0].train
        some = np.union1d(some, train[np.unique(held_out.target.values[train], return_index=True)[1]])
    return Fold(np.arange(rows), some)
