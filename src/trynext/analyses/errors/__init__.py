"""Shows where a model's errors are."""

from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from trynext.analyses.errors.calibration import calibration_of, miscalibrated
from trynext.analyses.errors.mistakes import confusion_matrix, worst_rows
from trynext.analyses.errors.outliers import find_outliers
from trynext.analyses.errors.result import ErrorAnalysis
from trynext.analyses.errors.skew import skewed_classes, tradeoff_of
from trynext.analyses.errors.slices import find_slices, weak_slice
from trynext.analyses.errors.tested import Tested
from trynext.analyses.errors.texts import Texts, common_words
from trynext.engine.record import record
from trynext.engine.run import required, run
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Outcome, Trial
from trynext.models.kinds import Kind, kind_of
from trynext.problem.options import Options
from trynext.problem.problem import Problem
from trynext.tables.frames import Features

__all__ = ["ErrorAnalysis", "analyze", "error_analysis"]


def error_analysis(model: Model, X: Features, y: Any, **options: Unpack[Options]) -> ErrorAnalysis:
    """Find the slices, rows and labels behind a model's out-of-fold errors, and the threshold that suits the score."""
    estimator, problem = set_up(model, X, y, **options)
    trial = Trial(estimator)
    outcome = required(run(problem, [trial], "Scoring the model")[trial])
    record("error-analysis", outcome)
    return replace(analyze(outcome), may_fit=True)


def analyze(outcome: Outcome, *witnesses: Outcome) -> ErrorAnalysis:
    """Read predictions that are already made; nothing is fitted. `witnesses` give second opinions on the labels."""
    problem, tested = outcome.problem, Tested.of(outcome)
    outliers, skew = find_outliers(problem, outcome.trial.estimator, tested), skewed_classes(problem, tested)
    if tested is None:
        return ErrorAnalysis(outcome, [skew, outliers.finding], worst_rows(None, ()), outliers.table)
    kinds = _kinds(problem, outcome.trial)
    frame = pd.DataFrame() if problem.frame is None else problem.frame
    texts = [Texts.of(frame[column].take(tested.rows)) for column, kind in kinds.items() if kind == "text"]
    slices, calibration = find_slices(tested, kinds, texts), calibration_of(tested)
    return ErrorAnalysis(
        outcome,
        [weak_slice(tested, slices), skew, outliers.finding, miscalibrated(tested, calibration)],
        worst_rows(tested, texts),
        outliers.table,
        tested,
        slices,
        confusion_matrix(tested) if problem.task == "classification" else None,
        calibration,
        tradeoff_of(tested),
        common_words(tested, texts),
        witnesses,
    )


def _kinds(problem: Problem, trial: Trial) -> dict[Any, Kind]:
    """The columns that a slice may name."""
    if problem.frame is None:
        return {}
    hidden = [*trial.without, *problem.hidden]
    once = ~problem.frame.columns.duplicated(keep=False)
    kinds: dict[Any, Kind] = {
        name: "number" if dtype.kind == "f" else kind_of(problem.frame[name])
        for name, dtype in problem.frame.dtypes[once].items()
        if name not in hidden
    }
    # A lone column of strings is the text that the model reads, however short or repetitive.
    lone = len(problem.columns) == 1
    return {
        name: "text" if lone and kind == "id" and problem.frame[name].dtype.kind == "O" else kind
        for name, kind in kinds.items()
    }
