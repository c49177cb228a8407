"""The causes of error that `improve` could not remove."""

import time
from dataclasses import replace

from trynext.advice.diagnose.causes import Cause
from trynext.advice.diagnose.untested import untested
from trynext.advice.diagnose.verdict import label_noise, main_cause
from trynext.advice.improve.final_fits import Closing
from trynext.advice.improve.loop import WORTH_A_DIAGNOSIS, Climb
from trynext.advice.on_test import data_mismatch
from trynext.analyses.errors import analyze
from trynext.analyses.finding import Finding
from trynext.engine.run import session


def verdict_of(cause: Cause) -> Finding | None:
    return main_cause(cause, untested(cause.search, cause.finals))


def unanswered(climb: Climb, vetoed: bool) -> Finding | None:
    """What is known to be wrong with the model that is handed back."""
    if vetoed:
        cause = climb.rungs[0].cause
        return verdict_of(cause) if cause else None
    if noise := _label_noise(climb):
        return noise
    if climb.unanswered is None:
        return None
    # A budget nearly always cuts the last of several diagnoses short, and the notes say so.
    return next(iter(climb.unanswered.findings()), None) if climb.rungs else verdict_of(climb.unanswered)


def mismatch(climb: Climb, closing: Closing) -> Finding | None:
    """Judged on the start model, whose score on the folds is not flattered by having been chosen there."""
    found = data_mismatch(climb.first.start, closing.start, climb.first.baseline)
    if found and climb.rungs and not closing.vetoed:
        return replace(found, summary=f"This was measured before any step. {found.summary}")
    return found


def _label_noise(climb: Climb) -> Finding | None:
    """Checking the labels takes fits of its own, so it gets only the time that the search had no use for."""
    cause, left = climb.last, climb.deadline - time.monotonic()
    if cause is None or not cause.search.classify or left < WORTH_A_DIAGNOSIS * climb.budget:
        return None
    rivals = sorted((attempt.outcome for attempt in cause.finals), key=lambda outcome: -outcome.score)
    with session(cause.search.problem, left):
        found = label_noise(cause, analyze(cause.search.start, *rivals))
    if found is None:
        return None
    opening = "" if cause is climb.unanswered else "This was measured before the last step. "
    return Finding("label_noise", opening + found.summary)
