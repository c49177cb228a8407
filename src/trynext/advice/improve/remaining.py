"""The causes of error that `improve` could not remove."""

import time
from dataclasses import replace

from trynext.advice.diagnose.causes import CauseAnalysis
from trynext.advice.diagnose.untested import missing_new_rows, untested
from trynext.advice.diagnose.verdict import label_noise, main_cause
from trynext.advice.improve.holdout import FinalFit
from trynext.advice.improve.loop import WORTH_A_DIAGNOSIS, ImproveLoop
from trynext.advice.on_test import data_mismatch
from trynext.analyses.errors import analyze
from trynext.analyses.finding import Finding
from trynext.engine.run import session


def verdict_of(cause: CauseAnalysis) -> Finding | None:
    return main_cause(cause, untested(cause.search, cause.confirmed))


def unanswered(loop: ImproveLoop, vetoed: bool) -> Finding | None:
    """What is known to be wrong with the model that is handed back."""
    if (vetoed or not loop.iterations) and (doubts := missing_new_rows(loop.audit)):
        return Finding("inconclusive", f"No step could be judged fairly. {doubts[0]}")
    if vetoed:
        cause = loop.iterations[0].cause or loop.initial
        return verdict_of(cause) if cause else None
    if noise := _label_noise(loop):
        return noise
    if loop.unanswered is None:
        return None
    # A budget nearly always cuts the last of several diagnoses short, and the notes say so.
    return next(iter(loop.unanswered.findings()), None) if loop.iterations else verdict_of(loop.unanswered)


def mismatch(loop: ImproveLoop, final: FinalFit) -> Finding | None:
    """Judged on the start model, whose score on the folds has no selection bias."""
    found = data_mismatch(loop.first.start, final.start, loop.first.baseline)
    if found and loop.iterations and not final.vetoed:
        return replace(found, summary=f"This was measured before any step. {found.summary}")
    return found


def _label_noise(loop: ImproveLoop) -> Finding | None:
    """Checking the labels takes fits of its own, so it gets only the time that the search had no use for."""
    cause, left = loop.last, loop.deadline - time.monotonic()
    if cause is None or not cause.search.classify or left < WORTH_A_DIAGNOSIS * loop.budget:
        return None
    rivals = sorted((attempt.outcome for attempt in cause.confirmed), key=lambda outcome: -outcome.score)
    with session(cause.search.problem, left):
        found = label_noise(cause, analyze(cause.search.start, *rivals))
    if found is None:
        return None
    opening = "" if cause is loop.unanswered else "This was measured before the last step. "
    return Finding("label_noise", opening + found.summary)
