"""Follows the advice until nothing more helps, and scores the result on rows that took no part."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from trynext.advice import ledger
from trynext.advice.climbing import Climb, Rung
from trynext.advice.improvement import Improvement, Taken
from trynext.advice.limits import Limits
from trynext.advice.locking import Lock, locked, with_enough_folds
from trynext.advice.on_test import OnTest, unpacked
from trynext.advice.opening import audited, check_budget, search_from
from trynext.advice.remedies.candidates import ideas_of
from trynext.advice.remedy import BLEND
from trynext.advice.sizing import affordable_rows
from trynext.advice.steps import Stepper
from trynext.analyses.audit import Audit
from trynext.engine.record import record
from trynext.engine.run import required, run, session, warm_up
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Outcome, Trial
from trynext.models.code import module_for
from trynext.models.structure import Estimator, core
from trynext.problem.folds import Fold
from trynext.problem.options import Options
from trynext.problem.problem import Problem
from trynext.tables.frames import Features

_ROWS_TO_CHECK = 200
_CUT_AGAIN = (
    "The scores in the findings are from before the test rows were locked away, so they differ from those of the steps."
)


def improve(
    model: Model,
    X: Features,
    y: Any,
    budget: float = 60,
    *,
    test: Any = None,
    keep: Sequence[Any] = (),
    candidates: Mapping[str, Any] | None = None,
    augment: Any = None,
    keep_model: bool = False,
    max_latency: float | None = None,
    write: Callable[..., str] = module_for,
    **options: Unpack[Options],
) -> Improvement:
    """Diagnose the model, apply the best step, and repeat until none helps or `budget` seconds have passed.

    One fold of the rows is locked away first, and scores the result once. With `test=(X, y)` those rows do so
    instead. The other keywords are those of `diagnose`.
    """
    began = time.monotonic()
    check_budget(budget)
    ideas = ideas_of(candidates, augment)
    limits = Limits(keep_model, max_latency)
    estimator, whole = set_up(model, X, y, **options)
    test_X, held_out = unpacked(whole, test)
    warm_up(whole, budget)
    with session(whole):
        with session(whole, began + budget - time.monotonic()):
            lock, audit = _opened(estimator, whole, held_out, budget, keep, test_X)
            search = replace(search_from(audit, ideas, budget), climbing=True)
        climb = Climb(search, limits, budget, began + budget, whole.rows)
        if audit.honest.ok:
            climb.run()
        stepper = Stepper(search, audit.dropped, write)
        path = [_taken(rung, replace(stepper, search=rung.search)) for rung in climb.rungs]
        first = stepper.closed(estimator)
        cut = [] if path else stepper.only_the_cut()
        chosen = (path or cut)[-1].estimator if path or cut else first
        fitted, before, after = _closing_fits(lock.held_out, whole.rows, first, chosen)
    record("improve", after, model=type(core(chosen)).__name__ if path else None)
    return Improvement(
        estimator=fitted,
        path=path,
        test_score=after.estimate,
        test=OnTest.of(before, after),
        rows=whole.rows,
        finished=climb.finished,
        out_of_time=climb.hurried or not climb.finished,
        unanswered=next(iter(climb.unanswered.findings()), None) if climb.unanswered else None,
        failed=[each for search in climb.searches for each in ledger.failed(search)],
        tried=sum(len(ledger.scored(search)) for search in climb.searches),
        notes=[*(f"{step.title}." for step in cut), *audit.problem.notes, *lock.held_out.notes],
        audit=audit,
        unfitted=chosen,
        write=write,
    )


def _opened(
    estimator: Estimator, whole: Problem, held_out: Problem | None, budget: float, keep: Sequence[Any], test_X: Features
) -> tuple[Lock, Audit]:
    lock = Lock(whole, held_out) if held_out else locked(whole)
    audit = audited(estimator, with_enough_folds(affordable_rows(estimator, lock.working, budget)), keep, test_X)
    if held_out or audit.problem.folds is audit.start.problem.folds:
        return lock, audit
    # Copies, groups or time leak across these folds, and so into the locked rows. No model has been chosen yet,
    # so other rows are locked instead: a fold that is cut with the leak closed.
    again = audited(estimator, affordable_rows(estimator, whole, budget), keep, test_X)
    sample = again.problem
    lock = locked(replace(sample, own_folds=True))
    places, (fold,) = np.searchsorted(whole.positions, sample.positions), lock.held_out.folds
    groups = sample.groups if sample.rows == whole.rows else whole.groups
    held_out = replace(whole, folds=(Fold(places[fold.train], places[fold.test]),), groups=groups, notes=(_CUT_AGAIN,))
    (honest,) = run(with_enough_folds(lock.working), [again.start.trial], "Scoring the model").values()
    return Lock(lock.working, held_out), replace(again, honest=honest)


def _taken(rung: Rung, stepper: Stepper) -> Taken:
    attempt, step = rung.attempt, stepper.step(rung.attempt)
    verdict, why = None, []
    if rung.cause and (found := rung.cause.findings()):
        verdict, why = str(found[0].kind), [found[0].summary]
    elif rung.cause:
        verdict, why = "healthy", [f"{rung.cause.scores}. No clear cause of its error was found."]
    if attempt.remedy.topic == BLEND:
        why.append("The best models err on different rows, so their average errs less.")
    if attempt.luck < 0:
        # The luck of the step before is a guess, so it cannot make this gain clear of zero.
        step = replace(step, gain=replace(step.gain, low=replace(attempt, luck=0).corrected.low))
    return Taken(**vars(step), verdict=verdict, why=" ".join(why))


def _closing_fits(
    held_out: Problem, rows: int, first: Estimator, chosen: Estimator
) -> tuple[Estimator, Outcome, Outcome]:
    """The chosen model fitted to all of the user's `rows`, and the first and the chosen one on the locked rows."""
    # The engine scores every fit, so the one to all rows is given some of its own. That figure is not used.
    some = held_out.training_rows(0, _ROWS_TO_CHECK)
    if held_out.task == "classification":
        # In time these are the latest rows, which may hold only one class.
        train = held_out.folds[0].train
        some = np.union1d(some, train[np.unique(held_out.target.values[train], return_index=True)[1]])
    problem = replace(held_out, folds=(*held_out.folds, Fold(np.arange(rows), some)))
    trials = [Trial(chosen, folds=(1,), keep=True), Trial(chosen, folds=(0,)), Trial(first, folds=(0,))]
    title = "Fitting the chosen model"
    if held_out.metric.needs == "estimator":
        # A scorer is resampled for its interval only on a problem of one fold.
        whole, after, before = (run(problem, trials[:1], title) | run(held_out, trials[1:], title)).values()
    else:
        whole, after, before = run(problem, trials, title).values()
    return required(whole).fits[1].fitted, before, required(after)
