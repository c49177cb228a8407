"""Why a model is wrong, and what to try next."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from trynext.advice import evidence
from trynext.advice.baseline import has_signal, trivial_baseline
from trynext.advice.budget import error_budget
from trynext.advice.diagnosis import Diagnosis, OnTest, Untried
from trynext.advice.exploring import explore
from trynext.advice.limits import Limits
from trynext.advice.race import SCORED_TRAINING_ROWS
from trynext.advice.remedies.candidates import check as check_candidates
from trynext.advice.remedy import Attempt
from trynext.advice.search import Search
from trynext.advice.sizing import affordable_rows
from trynext.advice.steps import Step, Stepper, best_of_each_topic, helped, measured_on, more_data, ranked
from trynext.advice.verdict import WORTHWHILE, Cause, converged
from trynext.analyses.audit import Audit, examine
from trynext.analyses.errors import analyze
from trynext.analyses.learning_curve import LearningCurve
from trynext.analyses.optimizer import cost_charts
from trynext.analyses.timeline import timeline
from trynext.display.words import listing, number, percent
from trynext.engine.run import required, run, session
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Outcome, Trial
from trynext.errors import InputError
from trynext.models.code import module_for
from trynext.models.structure import Estimator
from trynext.problem.estimate import Estimate
from trynext.problem.holdout import matching, with_test
from trynext.problem.options import Options
from trynext.problem.problem import Problem
from trynext.tables.frames import Features

# Of a budget, this share is kept for the work that follows the last trial.
_RESERVE = 0.08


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
    keep_model: bool = False,
    max_latency: float | None = None,
    write: Callable[..., str] = module_for,
    **options: Unpack[Options],
) -> Diagnosis:
    """Find the main cause of a model's error, and measure the remedies for it.

    `goal` is a score to reach and `budget` a limit in seconds. `test` is `(X, y)`, or `X` alone for the drift check;
    it takes no part in any choice. `keep` names columns that the audit must leave alone. `candidates` maps a title to
    an estimator, or to a function from frame to frame. `keep_model` and `max_latency`, in seconds for one row, limit
    the steps. `write(estimator, title=)` makes a step's code.
    """
    began = time.monotonic()
    if budget is not None and not budget > 0:
        raise InputError(f"The budget must be a number of seconds above zero, not {budget}.")
    check_candidates(candidates or {})
    limits = Limits(keep_model, max_latency)
    estimator, whole = set_up(model, X, y, **options)
    goal = _checked_goal(goal, whole)
    test_X, test_y = test if isinstance(test, tuple) else (test, None)
    test_X = None if test_X is None else matching(whole, test_X)
    held_out = None if test_y is None else with_test(whole, test_X, test_y)
    problem = affordable_rows(estimator, whole)
    with session(problem, None if budget is None else budget * (1 - _RESERVE) - (time.monotonic() - began)) as current:
        trial = Trial(estimator, train=SCORED_TRAINING_ROWS)
        audit = examine(required(run(problem, [trial], "Scoring the model")[trial]), keep=keep, test_X=test_X)
        start = audit.honest if audit.honest.ok else audit.start
        ids = tuple(column for finding in audit.findings if finding.kind == "id_column" for column in finding.columns)
        # A time that only the audit found comes with no horizon, so nothing says when a target becomes known.
        search = Search(start, candidates or {}, ids, timeline(start) if problem.clock else None)
        diagnosis = _advise(Stepper(search, audit.dropped, write), audit, goal, limits)
        if held_out:
            diagnosis = _with_test_scores(diagnosis, held_out, Stepper(search, audit.dropped, write).closed(estimator))
        return replace(
            diagnosis, rows=whole.rows, out_of_time=current.out_of_time, notes=_notes(diagnosis, current.out_of_time)
        )


def _checked_goal(goal: float | None, problem: Problem) -> float | None:
    """A goal for a loss may be given as the loss, with no minus sign."""
    best = problem.metric.best
    if goal is None or best is None or goal <= best:
        return goal
    if best == 0:
        return -goal
    raise InputError(
        f"The goal {goal:g} is above the best possible {problem.metric.label}, {best:g}. Give it as a share, such as 0.95."
    )


def _advise(stepper: Stepper, audit: Audit, goal: float | None, limits: Limits) -> Diagnosis:
    search = stepper.search
    start, baseline = search.start, trivial_baseline(search.problem)
    # Remedies are never judged on a score that a leak inflates.
    finals = explore(search) if audit.honest.ok else []
    curve = evidence.learning_curve_of(start, goal)
    rows, rows_help = more_data(search, curve) or (None, False)
    finished = converged(search, finals)
    parts = error_budget(search, finals, finished, rows.gain.value if rows else 0)
    signal = not finals or has_signal(baseline, [start, *(attempt.outcome for attempt in finals)])
    cause = Cause(search, finals, baseline, parts, finished, signal)
    leaders = best_of_each_topic(finals)
    helpful = [attempt for attempt in leaders if signal and helped(search, attempt)]
    refused = limits.refusals(search, helpful)
    chosen = ranked(search, [attempt for attempt in helpful if attempt not in refused])
    steps = [stepper.step(attempt) for attempt in chosen] or _only_closing(stepper)
    steps += stepper.only_the_cut() if signal else []
    ruled_out = [stepper.step(attempt) for attempt in _unhelpful(search, leaders, helpful)]
    if rows:
        _insert(rows, steps if rows_help and signal else ruled_out)
    witnesses = sorted((attempt.outcome for attempt in finals), key=lambda outcome: -outcome.score)[:3]
    errors = analyze(start, *witnesses)
    causes = cause.findings()
    verdict, summary = _verdict(audit, cause, curve, goal)
    if search.timeline and search.timeline.loses:
        summary = f"{search.timeline.warning(leak_closed=start is not audit.start)} {summary}"
    fits = {"your model": search.model} | ({"step 1": chosen[0].remedy.estimator} if chosen else {})
    tracing = cost_charts(start, finished.remedy.estimator) if finished and verdict == "not_converged" else []
    failed, skipped = _untried(search)
    return Diagnosis(
        verdict=verdict,
        summary=summary,
        rows=search.problem.rows,
        findings=[*audit.findings, *causes, *cause.unscaled(), *errors.findings],
        steps=steps,
        ruled_out=ruled_out,
        error_budget=None if search.problem.metric.best is None or not finals else parts,
        tried=_tried(search),
        failed=failed,
        skipped=skipped,
        notes=[
            f"{attempt.remedy.title} would gain {number(attempt.gain.value, '+')}, but {why}."
            for attempt, why in list(refused.items())[:2]
        ],
        out_of_time=False,
        goal=goal,
        test=None,
        audit=audit,
        errors=errors,
        learning_curve=curve,
        validation_curve=evidence.knob_curve(search),
        start=start,
        first=chosen[0].outcome if chosen else None,
        trivial=baseline,
        timeline=search.timeline,
        evidence=[*tracing, *evidence.fit_charts(search.problem, fits)],
    )


def _verdict(audit: Audit, cause: Cause, curve: LearningCurve, goal: float | None) -> tuple[str, str]:
    if audit.verdict:
        found = next(finding for finding in audit.findings if finding.kind == audit.verdict)
        return audit.verdict, f"{found.summary} Every step below is measured with that closed."
    if causes := cause.findings():
        return causes[0].kind, causes[0].summary
    if not cause.finals:
        reason = "The time budget ran out before any remedy was confirmed. Give a larger --budget"
        skipped = any(
            attempt.outcome.skipped for attempt in (*cause.search.heats.values(), *cause.search.finals.values())
        )
        raise InputError(f"{cause.scores}, but no verdict is possible. {reason if skipped else 'Every remedy failed'}.")
    words = f"{cause.scores}. Nothing that was tried clearly removes {percent(WORTHWHILE)} of its error."
    if goal is not None and cause.search.start.score < goal:
        return "plateau", f"{words} The goal of {number(goal)} needs new information. {curve.outlook()}"
    return "healthy", words


def _only_closing(stepper: Stepper) -> list[Step]:
    """With nothing else to try, closing the leak is still a step, though the honest score gains nothing by it."""
    if not stepper.dropped:
        return []
    start, title = stepper.search.start, f"Drop {listing(stepper.dropped)}"
    return [
        Step(
            "drop_columns",
            title,
            Estimate(0, 0, 0),
            stepper.closed(stepper.search.model),
            True,
            start.estimate,
            write=stepper.write,
        )
    ]


def _unhelpful(search: Search, leaders: Sequence[Attempt], helpful: Sequence[Attempt]) -> list[Attempt]:
    """Finals with no clear gain, and heats that showed none. A heat that gained but lost its race is neither."""
    confirmed = {attempt.remedy.topic for attempt in leaders}
    dropped = [each for each in search.leaders() if each.remedy.topic not in confirmed and not helped(search, each)]
    unhelpful = [*(each for each in leaders if each not in helpful), *dropped]
    return sorted(
        unhelpful,
        key=lambda each: (not each.remedy.yours, each.remedy.kind == "change_model", each.luck - each.gain.value),
    )


def _insert(step: Step, steps: list[Step]) -> None:
    """By its gain, but never ahead of the best thing that can be done today."""
    steps.insert(min(len(steps), max(1, sum(each.gain.value > step.gain.value for each in steps))), step)


def _attempts(search: Search) -> list[Attempt]:
    """Each remedy's fullest result. A final that ran out of time leaves its heat standing."""
    finals = {remedy: attempt for remedy, attempt in search.finals.items() if not attempt.outcome.skipped}
    return list((search.heats | finals).values())


def _tried(search: Search) -> pd.DataFrame:
    scored = sorted((each for each in _attempts(search) if each.outcome.ok), key=lambda each: -each.gain.value)
    gains = [each.gain.estimate() for each in scored]
    rows = [
        (each.remedy.kind, each.remedy.title, gain.value, gain.low, gain.high, measured_on(each.outcome))
        for each, gain in zip(scored, gains, strict=True)
    ]
    return pd.DataFrame(rows, columns=["kind", "title", "gain", "low", "high", "measured_on"])


def _untried(search: Search) -> tuple[list[Untried], list[Untried]]:
    unscored = [attempt for attempt in (search.heats | search.finals).values() if not attempt.outcome.ok]
    failed, skipped = (
        [Untried(each.remedy.title, str(each.outcome.error)) for each in unscored if each.outcome.skipped == late]
        for late in (False, True)
    )
    return failed, skipped + [Untried(remedy.title, "too slow on a table of this size") for remedy in search.too_slow]


def _with_test_scores(diagnosis: Diagnosis, held_out: Problem, estimator: Estimator) -> Diagnosis:
    first = [step.estimator for step in diagnosis.steps[:1] if step.estimator is not None]
    outcomes: list[Outcome] = list(
        run(held_out, [Trial(each) for each in (estimator, *first)], "Scoring the test set").values()
    )
    notes = [
        *diagnosis.notes,
        *held_out.notes,
        *(f"The test set could not be scored: {each.error}." for each in outcomes if each.error),
    ]
    own, step = outcomes[0], outcomes[-1]
    stepped = (step.estimate, step.over(own).estimate()) if first and step.ok and own.ok else ()
    return replace(
        diagnosis, notes=notes, test=OnTest(len(held_out.folds[0].test), own.estimate, *stepped) if own.ok else None
    )


def _notes(diagnosis: Diagnosis, out_of_time: bool) -> list[str]:
    notes = [*diagnosis.problem.notes, *diagnosis.notes]
    if out_of_time:
        notes.append("The time budget cut the search short, so another run may give another result.")
    return notes + [f"Your model warned: {warning}" for warning in diagnosis.start.warnings[:3]]
