"""Why a model is wrong, and what to try next."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Unpack

from trynext.advice.diagnose import evidence
from trynext.advice.diagnose.causes import Cause
from trynext.advice.diagnose.listing import Advice, HeldOut
from trynext.advice.diagnose.result import Diagnosis
from trynext.advice.diagnose.untested import untested
from trynext.advice.diagnose.verdict import Measured
from trynext.advice.on_test import data_mismatch, unpacked
from trynext.advice.remedies.candidates import ideas_of
from trynext.advice.search import trial_table
from trynext.advice.search.halving import unconfirmed
from trynext.advice.search.limits import Limits
from trynext.advice.search.rounds import explore
from trynext.advice.search.setup import audited, check_budget, search_from
from trynext.advice.search.sizing import affordable_rows
from trynext.advice.steps import Stepper, gain_from_rows, more_data
from trynext.analyses.audit import Audit
from trynext.analyses.curves.learning import LearningCurve
from trynext.analyses.errors import analyze
from trynext.analyses.optimizer import cost_charts
from trynext.codegen import module_for
from trynext.data.frames import Features
from trynext.engine.record import record
from trynext.engine.run import session, warm_up
from trynext.engine.setup import Model, set_up
from trynext.problem.metrics.scoring import checked_goal
from trynext.problem.metrics.thresholds import ONE_SIDED
from trynext.problem.options import Options
from trynext.problem.problem import Problem

# Of a budget, this share is kept for the work that follows the last trial.
_RESERVE = 0.08
# And at most this share of what is left goes to the learning curve.
_CURVE_SHARE = 0.2
# The search leaves time for the label check and the curve of step 1, and for scoring the steps on a test set.
_SEARCH_SHARE, _SEARCH_SHARE_WITH_TEST = 0.88, 0.75
# Variance is what this many times the rows would remove.
_MANY_MORE_ROWS = 4


def diagnose(
    model: Model,
    X: Features,
    y: Any,
    goal: float | None = None,
    budget: float | None = None,
    test: Any = None,
    keep: Sequence[Any] = (),
    candidates: Mapping[str, Any] | None = None,
    *,
    augment: Any = None,
    keep_model: bool = False,
    max_latency: float | None = None,
    write: Callable[..., str] = module_for,
    **options: Unpack[Options],
) -> Diagnosis:
    """Find the main cause of a model's error, and measure the remedies for it.

    `goal` is a score to reach and `budget` a limit in seconds. `test` is `(X, y)`, or `X` alone for the drift check;
    it chooses nothing, but a step that clearly loses on it cannot lead.
    `keep` names columns that the audit must leave alone. `candidates` maps a title to
    an estimator, or to a function from frame to frame. `augment` distorts rows, as `Augmented` describes.
    `keep_model` and `max_latency`, in seconds for one row, limit the steps.
    `write(estimator, title=)` makes a step's code.
    """
    began = time.monotonic()
    check_budget(budget)
    ideas = ideas_of(candidates, augment)
    limits = Limits(keep_model, max_latency)
    estimator, whole = set_up(model, X, y, **options)
    goal = checked_goal(goal, whole.metric)
    test_X, held_out = unpacked(whole, test)
    problem = affordable_rows(estimator, whole, budget)
    warm_up(problem, budget)
    with session(problem, None if budget is None else budget * (1 - _RESERVE) - (time.monotonic() - began)) as current:
        audit = audited(estimator, problem, keep, test_X)
        stepper = Stepper(search_from(audit, ideas, budget), audit.dropped, write)
        diagnosis = _advise(stepper, audit, goal, limits, held_out)
        record("diagnose", diagnosis.start, diagnosis.verdict)
        return replace(
            diagnosis, rows=whole.rows, out_of_time=current.out_of_time, notes=_notes(diagnosis, current.out_of_time)
        )


def _advise(stepper: Stepper, audit: Audit, goal: float | None, limits: Limits, held_out: Problem | None) -> Diagnosis:
    search = stepper.search
    start, problem = search.start, search.problem
    # Scored first, so that a short budget cannot hide a collapse on the test rows.
    test = HeldOut.of(held_out, stepper.closed(search.model)) if held_out else None
    with _share_of_time(problem, _CURVE_SHARE):
        # A score that a leak inflates supports no forecast, and a curve of one point makes none.
        curve = evidence.learning_curve_of(start, goal) if audit.honest.ok else LearningCurve([start])
    with _share_of_time(problem, _SEARCH_SHARE_WITH_TEST if test else _SEARCH_SHARE):
        # Remedies are never judged on a score that a leak inflates.
        finals = explore(search) if audit.honest.ok else []
    errors = analyze(start, *sorted((attempt.outcome for attempt in finals), key=lambda outcome: -outcome.score))
    heats = unconfirmed(search, finals) if search.budget else []
    finals = heats or finals
    cause = Cause.of(search, finals, 0 if curve.caveat else gain_from_rows(curve, _MANY_MORE_ROWS).value)
    advice = Advice.of(stepper, cause, limits, test)
    first = advice.leader.outcome if advice.leader and not heats else None
    # On a budget, the fits behind these come before those of the second curve.
    error_findings, timeline = errors.findings, search.timeline and search.timeline.completed(first)
    if first:
        curve = replace(curve, advised=evidence.learning_curve_of(first, goal))
    # A step that ran on only some folds has no curve to forecast from.
    if first or not advice.leader:
        advice = advice.with_rows(more_data(search, curve), cause.signal)
    mismatch = data_mismatch(start, test.start, search.baseline) if test else None
    gaps = [*(untested(search, finals) if audit.honest.ok else []), *(test.untested() if test else [])]
    measured = Measured(audit, mismatch, cause, errors, gaps, advice.steps, curve)
    headline = measured.headline()
    summary = timeline.framed(headline.summary, leak_closed=start is not audit.start) if timeline else headline.summary
    fits = {"your model": search.model} | ({"step 1": advice.leader.remedy.estimator} if advice.leader else {})
    tracing = cost_charts(start) if headline.verdict == "not_converged" else []
    return Diagnosis(
        verdict=headline.verdict,
        summary=summary,
        small_fault=headline.small,
        rows=problem.rows,
        findings=[*audit.findings, *filter(None, [mismatch]), *measured.causes, *cause.unscaled(), *error_findings],
        steps=advice.steps,
        ruled_out=advice.ruled_out,
        error_budget=None if problem.metric.best is None or not finals else cause.budget,
        tried=trial_table.tried(search),
        failed=trial_table.failed(search),
        skipped=trial_table.skipped(search),
        notes=[*advice.notes, *(str(gap) for gap in gaps if str(gap) not in summary)],
        out_of_time=False,
        goal=goal,
        test=test.scores(advice.steps) if test else None,
        audit=audit,
        errors=errors,
        learning_curve=curve,
        validation_curve=evidence.knob_curve(search),
        start=start,
        first=first,
        trivial=search.baseline,
        timeline=timeline,
        evidence=[*tracing, *evidence.fit_charts(problem, fits)],
    )


@contextmanager
def _share_of_time(problem: Problem, share: float) -> Iterator[None]:
    with session(problem) as current, session(problem, share * current.seconds_left):
        yield


def _notes(diagnosis: Diagnosis, out_of_time: bool) -> list[str]:
    notes = [*diagnosis.audit.doubts, *diagnosis.problem.notes, *diagnosis.notes]
    if (metric := diagnosis.problem.metric).name in ONE_SIDED:
        notes.append(
            f"Flagging every row, or hardly any, gives the best {metric.label.removeprefix('minus ')}, so no other "
            "threshold was tried. To have one chosen, use a score that weighs both mistakes, such as f2 or a cost."
        )
    if out_of_time:
        notes.append("The time budget cut the search short, so another run may give another result.")
    return notes + [f"Your model warned: {warning}" for warning in diagnosis.start.warnings[:3]]
