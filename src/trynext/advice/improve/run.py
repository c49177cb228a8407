"""Follows the advice until nothing more helps, and scores the result on rows that took no part."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from trynext.advice.improve import remaining
from trynext.advice.improve.final_fits import close
from trynext.advice.improve.holdout import Lock, locked, with_enough_folds
from trynext.advice.improve.loop import Climb, Rung
from trynext.advice.improve.result import Improvement, Taken
from trynext.advice.on_test import unpacked
from trynext.advice.remedies.candidates import ideas_of
from trynext.advice.search import trial_table
from trynext.advice.search.limits import Limits
from trynext.advice.search.remedy import BLEND
from trynext.advice.search.setup import audited, check_budget, search_from
from trynext.advice.search.sizing import affordable_rows
from trynext.advice.search.state import Search
from trynext.advice.steps import Stepper
from trynext.analyses.audit import Audit
from trynext.analyses.timeline import Assumptions, not_a_forecast
from trynext.codegen import module_for
from trynext.data.frames import Features
from trynext.engine.record import record
from trynext.engine.run import run, session, warm_up
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Outcome
from trynext.pipelines.parts import Estimator, core
from trynext.problem.folds import Fold
from trynext.problem.options import Options
from trynext.problem.problem import Problem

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
    instead. If the result clearly loses to the start model there, the start model is handed back. The other keywords
    are those of `diagnose`.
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
        first, cut = stepper.closed(estimator), stepper.only_the_cut()
        unchanged = cut[-1].estimator if cut else first
        closing = close(lock.held_out, whole.rows, first, unchanged, path[-1].estimator if path else unchanged)
        forecast = _forecast(search, closing.outcome)
        unanswered = remaining.unanswered(climb, closing.vetoed)
    path, vetoed = ([], path) if closing.vetoed else (path, [])
    record("improve", closing.outcome, model=type(core(closing.unfitted)).__name__ if path else None)
    return Improvement(
        estimator=closing.fitted,
        path=path,
        vetoed=vetoed,
        test_score=closing.outcome.estimate,
        test=closing.test,
        forecast=forecast,
        rows=whole.rows,
        finished=climb.finished,
        out_of_time=climb.hurried or not climb.finished,
        unanswered=unanswered,
        mismatch=remaining.mismatch(climb, closing) if held_out else None,
        failed=[each for search in climb.searches for each in trial_table.failed(search)],
        tried=sum(len(trial_table.scored(search)) for search in climb.searches),
        notes=[
            *(f"{step.title}." for step in cut if not path),
            *([not_a_forecast()] if search.timeline and not search.timeline.frequency else []),
            *closing.notes,
            *audit.problem.notes,
            *lock.held_out.notes,
        ],
        audit=audit,
        unfitted=closing.unfitted,
        write=write,
    )


def _opened(
    estimator: Estimator, whole: Problem, held_out: Problem | None, budget: float, keep: Sequence[Any], test_X: Features
) -> tuple[Lock, Audit]:
    lock = Lock(whole, held_out) if held_out else locked(whole)
    audit = audited(estimator, with_enough_folds(affordable_rows(estimator, lock.working, budget)), keep, test_X)
    audit.refuse_trained_model()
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


def _forecast(search: Search, tested: Outcome) -> Assumptions | None:
    """None unless it is a forecast. Test rows have no horizon either where the time is no column of X."""
    if search.timeline and search.timeline.frequency and tested.problem.clock:
        return Assumptions.of(tested)
    return None


def _taken(rung: Rung, stepper: Stepper) -> Taken:
    attempt, step = rung.attempt, stepper.step(rung.attempt)
    verdict, why = None, []
    if rung.cause and (found := remaining.verdict_of(rung.cause)):
        verdict, why = str(found.kind), [found.summary]
    elif rung.cause:
        verdict, why = "healthy", [f"{rung.cause.scores}. No clear cause of its error was found."]
    if attempt.remedy.topic == BLEND:
        why.append("The best models err on different rows, so their average errs less.")
    if attempt.selection_bias < 0:
        # The luck of the step before is a guess, so it cannot make this gain clear of zero.
        step = replace(step, gain=replace(step.gain, low=replace(attempt, selection_bias=0).corrected.low))
    return Taken(**vars(step), verdict=verdict, why=" ".join(why))
