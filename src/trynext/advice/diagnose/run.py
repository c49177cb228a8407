"""Why a model is wrong, and what to try next."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import inf
from typing import Any

from numpy.typing import ArrayLike

from trynext.advice.diagnose.causes import CauseAnalysis
from trynext.advice.diagnose.curves import begin_curve, begin_curve_of_step, validation_curve_of
from trynext.advice.diagnose.fit_charts import fit_charts
from trynext.advice.diagnose.guess import allowing_for_the_guess
from trynext.advice.diagnose.listing import Advice, LabelledTestRows
from trynext.advice.diagnose.missed import missed_by
from trynext.advice.diagnose.on_other_rows import mismatch_on_test
from trynext.advice.diagnose.result import Diagnosis
from trynext.advice.diagnose.untested import Untested, missing_new_rows, more_time, untested
from trynext.advice.diagnose.verdict import Headline, VerdictInputs
from trynext.advice.early import answers_early
from trynext.advice.evaluate.columns import pointer_to_evaluate
from trynext.advice.on_test import data_mismatch, unpacked
from trynext.advice.remedies.candidates import checked_candidates
from trynext.advice.remedies.pretrained import Embed, untried_encoder, with_encoders
from trynext.advice.search.halving import SCORED_TRAINING_ROWS
from trynext.advice.search.limits import Limits
from trynext.advice.search.rounds import check_budget, explore, score_and_audit, start_search
from trynext.advice.search.sizing import affordable_rows
from trynext.advice.search.winners import unconfirmed_leaders
from trynext.advice.steps import StepMaker, Writer, gain_from_rows, more_data, with_totals
from trynext.analyses.audit import Audit
from trynext.analyses.audit.result import TRAINED_MODEL
from trynext.analyses.curves.learning import LearningCurve
from trynext.analyses.errors import analyze
from trynext.analyses.errors.segments import score_segments, segment_columns, weak_segments
from trynext.analyses.explain.run import explain_briefly, fit_for_explaining
from trynext.analyses.optimizer import cost_charts
from trynext.codegen import module_for
from trynext.data.frames import Features, row_count
from trynext.display.words import count
from trynext.engine.interrupt import interrupted
from trynext.engine.record import record
from trynext.engine.run import session, warm_up
from trynext.engine.setup import Model, left_out_notes, set_up
from trynext.engine.trial import Trial
from trynext.problem.holdout import with_readable_images
from trynext.problem.metrics.objective import FLOOR
from trynext.problem.metrics.scoring import checked_goal
from trynext.problem.options import Options
from trynext.problem.problem import Problem

# Of a budget, this share is kept for the work that follows the last trial.
_RESERVE = 0.08
# And at most this share of what is left goes to the learning curve.
_CURVE_SHARE = 0.2
# The search leaves time for the label check and the curve of step 1, and for scoring the steps on a test set.
_SEARCH_SHARE = 0.88
_SEARCH_SHARE_WITH_TEST = 0.75
# Of what the search leaves, this share is for testing a guess of the audit.
_GUESS_SHARE = 0.75
# The error that this many times the rows would remove counts as variance.
_MANY_MORE_ROWS = 4
# These verdicts tell the user to stop, which is unsafe while another model is far better as they set it up.
_NOTHING_TO_DO = ("healthy", "plateau", "no_signal")
_STOPPED = Untested("Ctrl-C stopped the diagnosis before all was tried", "Run it to the end for a full answer.")


@answers_early
def run_diagnosis(
    model: Model,
    X: Features,
    y: ArrayLike,
    goal: float | None,
    budget: float | None,
    test: Any,
    keep: Sequence[Any],
    candidates: Mapping[str, Any] | None,
    by: Any,
    options: Options,
    *,
    augment: Any,
    embed: Embed,
    keep_model: bool,
    max_latency: float | None,
    write: Writer | None,
) -> Diagnosis:
    """The arguments are those of `trynext.diagnose`."""
    began = time.monotonic()
    check_budget(budget)
    ideas = checked_candidates(candidates, augment)
    limits = Limits(keep_model, max_latency)
    estimator, whole = set_up(model, X, y, **options)
    goal = checked_goal(goal, whole.metric)
    caution, by = pointer_to_evaluate(whole, list(keep)), segment_columns(X, by, row_count(X))
    whole, test = with_readable_images(whole, test)
    test_X, held_out = unpacked(whole, test)
    problem = affordable_rows(estimator, whole, budget)
    encoding_began = time.monotonic()
    problem, held_out = with_encoders(problem, embed, [estimator, *ideas.values()], held_out)
    began += time.monotonic() - encoding_began
    warm_up(problem, budget)
    with session(problem, (budget or inf) * (1 - _RESERVE) - (time.monotonic() - began)) as current:
        if budget is None:
            fit_for_explaining(problem, Trial(estimator, train=SCORED_TRAINING_ROWS))
        audit = score_and_audit(estimator, problem, keep, test_X)
        maker = StepMaker(start_search(audit, ideas, budget), audit.dropped, write or module_for)
        mismatch = mismatch_on_test(maker, whole, test, test_X, held_out)
        diagnosis = _advise(maker, audit, goal, limits, held_out)
        record("diagnose", diagnosis.start, diagnosis.verdict)
        left_out = left_out_notes(audit.start.trial.estimator, whole)
        segments = score_segments(diagnosis.errors.predicted, by)
        return replace(
            diagnosis,
            segments=segments,
            findings=[*diagnosis.findings, *weak_segments(segments)],
            caution=caution,
            left_out=left_out,
            mismatch=mismatch,
            rows=whole.rows,
            out_of_time=current.out_of_time or interrupted(),
            notes=[note for note in _notes(diagnosis, current.out_of_time) if note not in left_out],
        )


def _cut_short(audit: Audit) -> Untested | None:
    """Why no cause of error can be named, if the diagnosis ended too early for that."""
    if interrupted():
        return _STOPPED
    if audit.honest.skipped:
        return Untested("The audit found a leak, and the time ran out before its effect was measured", more_time())
    return None


def _advise(maker: StepMaker, audit: Audit, goal: float | None, limits: Limits, held_out: Problem | None) -> Diagnosis:
    search = maker.search
    start, problem = search.start, search.problem
    # Scored first, so that a short budget cannot hide a collapse on the test rows.
    test = LabelledTestRows.of(held_out, maker.without_leaks(search.model)) if held_out else None
    # A score that may be false supports no forecast. Its curve gets only one point, which makes none.
    trusted = audit.honest.ok and not audit.evidence[TRAINED_MODEL].doubt
    finish_curve = begin_curve(start, goal) if trusted else lambda: LearningCurve([start])
    # With no budget to share out, the curve fills the time in which the search leaves workers idle.
    with _share_of_time(problem, _CURVE_SHARE):
        curve = finish_curve() if search.budget else None
    with _share_of_time(problem, _SEARCH_SHARE_WITH_TEST if test or audit.guesses else _SEARCH_SHARE):
        # Remedies are never judged on a score that a leak inflates.
        confirmed = explore(search) if audit.honest.ok else []
    curve = finish_curve() if curve is None else curve
    errors = analyze(start, *sorted((attempt.outcome for attempt in confirmed), key=lambda outcome: -outcome.score))
    unsure = unconfirmed_leaders(search, confirmed) if search.budget or interrupted() else []
    confirmed = unsure or confirmed
    cause = CauseAnalysis.of(search, confirmed, 0 if curve.caveat else gain_from_rows(curve, _MANY_MORE_ROWS).value)
    advice = Advice.of(maker, cause, limits, test)
    if not audit.honest.ok:
        # The only score at hand is the one with the leak open, which is not that of any step.
        advice = replace(advice, steps=[replace(step, score=None) for step in advice.steps])
    with _share_of_time(problem, _GUESS_SHARE):
        advice, guess = allowing_for_the_guess(advice, maker, audit, limits, test)
    first = advice.leader.outcome if advice.leader and not unsure else None
    curve_of_step = begin_curve_of_step(search, first, goal) if first and trusted else None
    # These may run fits. On a budget, they matter more than step 1's learning curve, so they go first.
    error_findings, timeline = errors.findings, search.timeline and search.timeline.completed(first)
    patterns = missed_by(search, confirmed if trusted and cause.signal else [])
    if curve_of_step:
        curve = replace(curve, advised=curve_of_step())
    # A step that ran on only some rows has no curve to forecast from.
    if first or not advice.leader:
        advice = advice.with_rows(more_data(search, curve), cause.signal)
    mismatch = data_mismatch(start, test.start, search.baseline) if test else None
    gaps = [*(untested(search, confirmed) if audit.honest.ok else []), *(test.untested() if test else [])]
    cut_short = _cut_short(audit)
    gaps = [*([cut_short] if cut_short else gaps), *missing_new_rows(audit)]
    no_encoder = untried_encoder(search)
    measured = VerdictInputs(audit, mismatch, cause, errors, gaps, advice.steps, curve, bool(no_encoder))
    headline = measured.headline()
    if guess and headline.verdict in _NOTHING_TO_DO:
        headline = Headline("inconclusive", f"{cause.scores}.")
    if cut_short and not (audit.verdict or mismatch):
        # Which cause looks largest would depend on the remedies that happened to run first.
        headline = Headline("inconclusive", f"{cause.scores}. {cut_short.what}.", cut_short.way_out)
    headline = replace(headline, outlook=f"{headline.outlook} {guess}".strip())
    causes = [] if cut_short else measured.causes
    fits = {"your model": search.model} | ({"step 1": advice.leader.remedy.estimator} if advice.leader else {})
    tracing = cost_charts(start) if headline.verdict == "not_converged" else []
    # With a leak still open, or no signal, what the model relies on would mislead.
    worth_explaining = trusted and headline.verdict != "no_signal" and not interrupted()
    explanation, unexplained = explain_briefly(start, search.budget) if worth_explaining else (None, [])
    return Diagnosis(
        headline=headline,
        rows=problem.rows,
        findings=[*audit.findings, *filter(None, [mismatch]), *causes, *cause.unscaled(), *error_findings],
        steps=with_totals(advice.steps, problem),
        ruled_out=with_totals(advice.ruled_out, problem),
        error_budget=None if problem.metric.best is None or not confirmed or cut_short else cause.decomposition,
        tried=search.trial_table(),
        failed=search.failed(),
        skipped=[*search.skipped(), *filter(None, [no_encoder])],
        notes=[*advice.notes, *(str(gap) for gap in gaps if str(gap) not in headline.summary), *unexplained],
        out_of_time=False,
        goal=goal,
        test=test.scores(advice.steps) if test else None,
        audit=audit,
        errors=errors,
        learning_curve=curve,
        validation_curve=validation_curve_of(search),
        start=start,
        first=first,
        trivial=search.baseline,
        timeline=timeline,
        patterns=patterns,
        explanation=explanation,
        evidence=[*tracing, *fit_charts(problem, fits)],
    )


@contextmanager
def _share_of_time(problem: Problem, share: float) -> Iterator[None]:
    with session(problem) as current, session(problem, share * current.seconds_left):
        yield


def _notes(diagnosis: Diagnosis, out_of_time: bool) -> list[str]:
    notes = [*diagnosis.audit.doubts, *diagnosis.problem.notes, *diagnosis.notes]
    if (metric := diagnosis.problem.metric).is_one_sided:
        notes.append(
            f"Flagging every row, or hardly any, gives the best {metric.plain_label}, so no other "
            "threshold was tried. To have one chosen, use a score that weighs both mistakes, such as f2 or a cost."
        )
    if below := metric.out_of_range(diagnosis.start.prediction):
        notes.append(
            f"Your model predicts zero or less for {count(below, 'row')}, where a deviance is undefined. Those were "
            f"scored as {FLOOR:.0%} of the target's mean."
        )
    if out_of_time and not interrupted():
        notes.append("The time budget cut the search short, so another run may give another result.")
    return notes + [f"Your model warned: {warning}" for warning in diagnosis.start.warnings[:3]]
