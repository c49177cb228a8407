"""Follows the advice until nothing more helps, and scores the result on rows that took no part."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from trynext.advice.as_set_up import SecondOpinion
from trynext.advice.diagnose.untested import missing_new_rows
from trynext.advice.early import answers_early
from trynext.advice.improve import remaining
from trynext.advice.improve.holdout import FinalFit, Holdout, fit_final_model, hold_out, with_enough_folds
from trynext.advice.improve.loop import ImproveLoop, Iteration
from trynext.advice.improve.result import AppliedStep, Improvement
from trynext.advice.intervals import give_intervals
from trynext.advice.on_test import unpacked
from trynext.advice.remedies.candidates import checked_candidates
from trynext.advice.remedies.pretrained import Embed, untried_encoder, with_encoders
from trynext.advice.search.limits import Limits
from trynext.advice.search.remedy import BLEND
from trynext.advice.search.rounds import check_budget, score_and_audit, start_search
from trynext.advice.search.sizing import affordable_rows
from trynext.advice.search.state import Search, untried_notes
from trynext.advice.steps import StepMaker, Writer, with_totals
from trynext.analyses.audit import Audit
from trynext.analyses.timeline import Assumptions, not_a_forecast
from trynext.codegen import module_for
from trynext.data.frames import Features
from trynext.docstrings import with_shared_parameters
from trynext.engine.exposure import for_totals
from trynext.engine.interrupt import interrupted
from trynext.engine.record import record
from trynext.engine.run import run, session, warm_up
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Outcome
from trynext.pipelines.parts import Estimator, core
from trynext.problem.folds import Fold
from trynext.problem.holdout import with_readable_images
from trynext.problem.options import Options
from trynext.problem.problem import Problem

_HELD_OUT_AGAIN = (
    "The scores in the findings are from before the test rows were locked away, so they differ from those of the steps."
)


@with_shared_parameters
@answers_early
def improve(
    model: Model,
    X: Features,
    y: ArrayLike,
    budget: float = 60,
    *,
    test: Any = None,
    keep: Sequence[Any] = (),
    candidates: Mapping[str, Any] | None = None,
    augment: Any = None,
    embed: Embed = None,
    keep_model: bool = False,
    max_latency: float | None = None,
    write: Writer = module_for,
    **options: Unpack[Options],
) -> Improvement:
    """Diagnose the model, apply the best step, and repeat until none helps or `budget` seconds have passed.

    One fold of the rows is held out first, and scores the result once. If the result clearly loses to the start model
    there, the start model is handed back.

    Parameters
    ----------
    budget : float, default 60
        The most seconds to take.
    test : tuple or frame, optional
        `(X, y)` or `(X, y, weights)` to score the result on, so that no rows are held out; or `X` alone for the
        drift check.

    Returns
    -------
    Improvement
        The improved model, fitted to all rows, with the steps taken and its score on the held-out rows.

    Raises
    ------
    KeyboardInterrupt
        After Ctrl-C. Once a step is known, the error's `result` is the improvement from the steps so far.

    Examples
    --------
    >>> import numpy as np, trynext
    >>> X = np.random.default_rng(0).normal(size=(60, 1))
    >>> result = trynext.improve("linear", X, X[:, 0] ** 2, keep_model=True, cv=3, n_jobs=1)
    >>> round(float(result.estimator.predict([[1.0]])[0]))
    1
    """
    began = time.monotonic()
    check_budget(budget)
    ideas = checked_candidates(candidates, augment)
    limits = Limits(keep_model, max_latency)
    estimator, whole = set_up(model, X, y, **options)
    whole, test = with_readable_images(whole, test)
    test_X, held_out = unpacked(whole, test)
    encoding_began = time.monotonic()
    whole, held_out = with_encoders(whole, embed, [estimator, *ideas.values()], held_out)
    began += time.monotonic() - encoding_began
    warm_up(whole, budget)
    with session(whole):
        with session(whole, began + budget - time.monotonic()):
            holdout, audit = _set_up_holdout(estimator, whole, held_out, budget, keep, test_X)
            search = start_search(audit, ideas, budget, iterative=True)
        loop = ImproveLoop(audit, search, limits, budget, began + budget, whole.rows)
        if audit.honest.ok:
            loop.run()
        if (cut_short := interrupted()) and not loop.iterations:
            raise KeyboardInterrupt
        maker = StepMaker(search, audit.dropped, write)
        path = [_applied_step(iteration, maker, loop.opinion) for iteration in loop.iterations]
        first, cut = maker.without_leaks(estimator), maker.assumed_threshold()
        unchanged = cut[-1].estimator if cut else first
        chosen = path[-1].estimator if path else unchanged
        # Test rows that the user gave owe nothing to a guess.
        opinion = None if held_out else loop.opinion
        final = fit_final_model(holdout.held_out, whole.rows, first, unchanged, chosen, opinion)
        forecast = _forecast(search, final.outcome)
        unanswered = None if cut_short else remaining.unanswered(loop, final.vetoed)
    path, vetoed = ([], path) if final.vetoed else (path, [])
    on_folds = loop.iterations[-1].attempt.outcome if path else audit.honest
    fitted = for_totals(final.unfitted, whole, final.fitted)
    give_intervals(fitted, [final.outcome, on_folds], audit.dropped)
    record("improve", final.outcome, model=type(core(final.unfitted)).__name__ if path else None)
    return Improvement(
        estimator=fitted,
        path=with_totals(path, whole),
        vetoed=with_totals(vetoed, whole),
        given_up=[each.attempt.remedy.title for each in loop.given_up],
        test_score=final.outcome.estimate,
        test=final.test,
        forecast=forecast,
        rows=whole.rows,
        finished=loop.finished and not cut_short,
        interrupted=cut_short,
        out_of_time=loop.out_of_time or not loop.finished or cut_short,
        unanswered=unanswered,
        guess=_about_the_guess(loop, final),
        doubt=" ".join(map(str, missing_new_rows(audit))),
        mismatch=remaining.mismatch(loop, final) if held_out else None,
        failed=list(dict.fromkeys(each for search in loop.searches for each in search.failed())),
        tried=sum(len(search.fullest_results()) for search in loop.searches),
        notes=[
            *(f"{step.title}." for step in cut if not path),
            *([not_a_forecast()] if search.timeline and not search.timeline.frequency else []),
            *final.notes,
            *audit.doubts,
            *untried_notes("Not tried", [*filter(None, [untried_encoder(search)])]),
            *audit.problem.notes,
            *holdout.held_out.notes,
        ],
        audit=audit,
        unfitted=for_totals(final.unfitted, whole),
        write=write,
    )


def _set_up_holdout(
    estimator: Estimator, whole: Problem, held_out: Problem | None, budget: float, keep: Sequence[Any], test_X: Features
) -> tuple[Holdout, Audit]:
    """Hold out test rows, and audit the model on the others."""
    holdout = Holdout(whole, held_out) if held_out else hold_out(whole)
    audit = score_and_audit(
        estimator, with_enough_folds(affordable_rows(estimator, holdout.working, budget)), keep, test_X
    )
    audit.refuse_trained_model()
    if held_out or audit.problem.folds is audit.start.problem.folds:
        return holdout, audit
    # The audit found that copies, groups or time leak across the folds, and so into the held-out rows. No model has
    # been chosen yet, so the holdout is made again, from folds that close the leak.
    again = score_and_audit(estimator, affordable_rows(estimator, whole, budget), keep, test_X)
    sample = again.problem
    holdout = hold_out(replace(sample, own_folds=True))
    places, (fold,) = np.searchsorted(whole.positions, sample.positions), holdout.held_out.folds
    groups = sample.groups if sample.rows == whole.rows else whole.groups
    held_out = replace(
        whole, folds=(Fold(places[fold.train], places[fold.test]),), groups=groups, notes=(_HELD_OUT_AGAIN,)
    )
    (honest,) = run(with_enough_folds(holdout.working), [again.start.trial], "Scoring the model").values()
    return Holdout(holdout.working, held_out), replace(again, honest=honest)


def _about_the_guess(loop: ImproveLoop, final: FinalFit) -> str:
    if final.challenge:
        return final.challenge.sentences("your model")
    if final.vetoed or not (loop.opinion and loop.opinion.challenge):
        return ""
    return loop.opinion.challenge.sentences("the choice of the closed folds")


def _forecast(search: Search, outcome: Outcome) -> Assumptions | None:
    """What the test score assumes, if the problem is a forecast and the test rows have times."""
    if search.timeline and search.timeline.frequency and outcome.problem.time_index:
        return Assumptions.of(outcome)
    return None


def _applied_step(iteration: Iteration, maker: StepMaker, opinion: SecondOpinion | None) -> AppliedStep:
    attempt, maker = iteration.attempt, replace(maker, search=iteration.search)
    if opinion and attempt is opinion.preferred:
        step = opinion.step(maker)
        return AppliedStep(**vars(step), verdict=None, why=step.reason)
    step, verdict, why = maker.step(attempt), None, []
    if iteration.cause and (found := remaining.verdict_of(iteration.cause)):
        verdict, why = str(found.kind), [found.summary]
    elif iteration.cause:
        verdict, why = "healthy", [f"{iteration.cause.scores}. No clear cause of its error was found."]
    if attempt.remedy.topic == BLEND:
        why.append("The best models err on different rows, so their average errs less.")
    if attempt.selection_bias < 0:
        # The credit for the previous step's selection bias is an estimate, so it must not raise the interval's low end.
        step = replace(step, gain=replace(step.gain, low=replace(attempt, selection_bias=0).corrected.low))
    return AppliedStep(**vars(step), verdict=verdict, why=" ".join(why))
