"""Shows where a model's errors are."""

from typing import Any, Unpack

from trynext.analyses.audit import refuse_if_seen
from trynext.analyses.errors.result import ErrorAnalysis
from trynext.data.frames import Features
from trynext.engine.record import record
from trynext.engine.run import required, run
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Outcome, Trial
from trynext.problem.options import Options

__all__ = ["ErrorAnalysis", "analyze", "error_analysis"]


def error_analysis(model: Model, X: Features, y: Any, **options: Unpack[Options]) -> ErrorAnalysis:
    """Find the slices, rows and labels behind a model's out-of-fold errors, and the threshold that suits the score."""
    estimator, problem = set_up(model, X, y, **options)
    trial = Trial(estimator)
    outcome = required(run(problem, [trial], "Scoring the model")[trial])
    refuse_if_seen(outcome)
    record("error-analysis", outcome)
    return ErrorAnalysis(outcome, fit_references=True, fit_without_outliers=True)


def analyze(outcome: Outcome, *rivals: Outcome) -> ErrorAnalysis:
    """Analyze predictions that are already made. `rivals` are other models that may do better on a slice."""
    return ErrorAnalysis(outcome, rivals, fit_references=True)
