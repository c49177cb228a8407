"""Why a model is wrong, and what to try next."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from trynext.advice import evidence, ledger
from trynext.advice.diagnosis import Diagnosis
from trynext.advice.exploring import explore
from trynext.advice.limits import Limits
from trynext.advice.on_test import OnTest, unpacked
from trynext.advice.opening import audited, check_budget, search_from
from trynext.advice.race import unconfirmed
from trynext.advice.remedies.candidates import ideas_of
from trynext.advice.remedy import Attempt
from trynext.advice.search import Search
from trynext.advice.sizing import affordable_rows
from trynext.advice.steps import Step, Stepper, best_of_each_topic, gain_from_rows, helped, more_data, ranked
from trynext.advice.verdict import WORTHWHILE, Cause
from trynext.analyses.audit import Audit
from trynext.analyses.errors import analyze
from trynext.analyses.learning_curve import LearningCurve
from trynext.analyses.optimizer import cost_charts
from trynext.display.words import listing, number
from trynext.engine.record import record
from trynext.engine.run import run, session, warm_up
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Trial
from trynext.errors import InputError
from trynext.models.code import module_for
from trynext.models.structure import Estimator
from trynext.problem.cutoff import ONE_SIDED
from trynext.problem.estimate import Estimate
from trynext.problem.intervals import ROUNDING
from trynext.problem.options import Options
from trynext.problem.problem import Problem
from trynext.problem.scoring import checked_goal
from trynext.tables.frames import Features

# Of a budget, this share is kept for the work that follows the last trial.
_RESERVE = 0.08
# And at most this share of what is left goes to the learning curve.
_CURVE_SHARE = 0.2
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
    it takes no part in any choice. `keep` names columns that the audit must leave alone. `candidates` maps a title to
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
        diagnosis = _advise(stepper, audit, goal, limits)
        if held_out:
            diagnosis = _with_test_scores(diagnosis, held_out, stepper.closed(estimator))
        record("diagnose", diagnosis.start, diagnosis.verdict)
        return replace(
            diagnosis, rows=whole.rows, out_of_time=current.out_of_time, notes=_notes(diagnosis, current.out_of_time)
        )


def _advise(stepper: Stepper, audit: Audit, goal: float | None, limits: Limits) -> Diagnosis:
    search = stepper.search
    start = search.start
    with session(search.problem) as current, session(search.problem, _CURVE_SHARE * current.seconds_left):
        curve = evidence.learning_curve_of(start, goal)
    # Remedies are never judged on a score that a leak inflates.
    finals = explore(search) if audit.honest.ok else []
    heats = unconfirmed(search, finals) if search.budget else []
    witnesses = sorted((attempt.outcome for attempt in finals), key=lambda outcome: -outcome.score)[:3]
    finals = heats or finals
    rows, rows_help = more_data(search, curve) or (None, False)
    cause = Cause.of(search, finals, gain_from_rows(curve, _MANY_MORE_ROWS).value if rows else 0)
    signal = cause.signal
    leaders = best_of_each_topic(finals)
    helpful = [attempt for attempt in leaders if signal and helped(search, attempt)]
    refused = limits.refusals(search, helpful)
    chosen = ranked(search, [attempt for attempt in helpful if attempt not in refused])
    steps = [stepper.step(attempt) for attempt in chosen] or _only_closing(stepper)
    steps += stepper.only_the_cut() if signal else []
    ruled_out = [stepper.step(attempt) for attempt in _unhelpful(search, leaders, helpful)]
    if rows:
        _insert(rows, steps if rows_help and signal else ruled_out)
    errors = analyze(start, *witnesses)
    causes = cause.findings()
    verdict, summary = _verdict(audit, cause, curve, goal)
    if search.timeline and search.timeline.loses:
        summary = f"{search.timeline.warning(leak_closed=start is not audit.start)} {summary}"
    fits = {"your model": search.model} | ({"step 1": chosen[0].remedy.estimator} if chosen else {})
    tracing = cost_charts(start) if verdict == "not_converged" else []
    return Diagnosis(
        verdict=verdict,
        summary=summary,
        rows=search.problem.rows,
        findings=[*audit.findings, *causes, *cause.unscaled(), *errors.findings],
        steps=steps,
        ruled_out=ruled_out,
        error_budget=None if search.problem.metric.best is None or not finals else cause.budget,
        tried=ledger.tried(search),
        failed=ledger.failed(search),
        skipped=ledger.skipped(search),
        notes=[
            f"{attempt.remedy.title} would gain {number(attempt.gain.value, '+', attempt.reference.score)}, but {why}."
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
        first=chosen[0].outcome if chosen and not heats else None,
        trivial=search.baseline,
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
    if goal is not None and cause.search.start.score < goal - ROUNDING * abs(goal):
        return "plateau", f"{cause.no_fault} The goal of {number(goal)} needs new information. {curve.outlook()}"
    return "healthy", cause.no_fault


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
    latest = [search.semifinals.get(each.remedy, each) for each in search.leaders()]
    small = [each for each in latest if each.remedy.yours or each.gain.value < WORTHWHILE * search.error]
    dropped = [each for each in small if each.remedy.topic not in confirmed and not helped(search, each)]
    unhelpful = [*(each for each in leaders if each not in helpful), *dropped]
    used = {topic for each in helpful for topic in each.remedy.includes}
    return sorted(
        (each for each in unhelpful if each.remedy.topic not in used),
        key=lambda each: (not each.remedy.yours, each.remedy.kind == "change_model", each.luck - each.gain.value),
    )


def _insert(step: Step, steps: list[Step]) -> None:
    """By its gain, but never ahead of the best thing that can be done today."""
    steps.insert(min(len(steps), max(1, sum(each.gain.value > step.gain.value for each in steps))), step)


def _with_test_scores(diagnosis: Diagnosis, held_out: Problem, estimator: Estimator) -> Diagnosis:
    first = [step.estimator for step in diagnosis.steps[:1] if step.estimator is not None]
    own, *step = run(held_out, [Trial(each) for each in (estimator, *first)], "Scoring the test set").values()
    errors = [f"The test set could not be scored: {each.error}." for each in (own, *step) if each.error]
    notes = [*diagnosis.notes, *held_out.notes, *errors]
    return replace(diagnosis, notes=notes, test=OnTest.of(own, step[0] if step else None))


def _notes(diagnosis: Diagnosis, out_of_time: bool) -> list[str]:
    doubts = [each.doubt for each in diagnosis.audit.evidence.values() if each.doubt]
    notes = [*doubts, *diagnosis.problem.notes, *diagnosis.notes]
    if (metric := diagnosis.problem.metric).name in ONE_SIDED:
        notes.append(
            f"Flagging every row, or hardly any, gives the best {metric.label.removeprefix('minus ')}, so no other "
            "threshold was tried. To have one chosen, use a score that weighs both mistakes, such as f2 or a cost."
        )
    if out_of_time:
        notes.append("The time budget cut the search short, so another run may give another result.")
    return notes + [f"Your model warned: {warning}" for warning in diagnosis.start.warnings[:3]]
