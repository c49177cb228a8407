"""Shows where a model's errors are."""

from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from trynext.analyses.errors.calibration import calibration_of, miscalibrated
from trynext.analyses.errors.labels import check_labels, no_labels
from trynext.analyses.errors.mistakes import confusion_matrix, worst_rows
from trynext.analyses.errors.outliers import find_outliers, trimmings
from trynext.analyses.errors.result import ErrorAnalysis
from trynext.analyses.errors.skew import skewed_classes, tradeoff_of
from trynext.analyses.errors.slices import find_slices, weak_slice
from trynext.analyses.errors.tested import Tested
from trynext.analyses.errors.texts import Texts, common_words
from trynext.analyses.errors.witnesses import witnesses
from trynext.engine.record import record
from trynext.engine.run import required, run, session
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
    with session(problem):
        trial = Trial(estimator)
        outcome = required(run(problem, [trial], "Scoring the model")[trial])
        others = run(problem, witnesses(problem), "Checking the labels")
        result = analyze(outcome, *others.values())
        record("error-analysis", outcome)
        return replace(result, without_outliers=_without_outliers(outcome))


def analyze(outcome: Outcome, best: Outcome | None = None, *others: Outcome) -> ErrorAnalysis:
    """Read predictions that are already made; nothing is fitted. `best` and `others` are witnesses for the labels."""
    problem, tested = outcome.problem, Tested.of(outcome)
    outliers, skew = find_outliers(problem, outcome.trial.estimator, tested), skewed_classes(problem, tested)
    score = outcome.estimate if outcome.ok else None
    if tested is None:
        findings = list(filter(None, [skew, outliers.finding]))
        return ErrorAnalysis(problem, score, findings, no_labels().suspects, worst_rows(None, ()), outliers.table)
    kinds = _kinds(problem, outcome.trial)
    frame = pd.DataFrame() if problem.frame is None else problem.frame
    texts = [Texts.of(frame[column].take(tested.rows)) for column, kind in kinds.items() if kind == "text"]
    slices, calibration = find_slices(tested, kinds, texts), calibration_of(tested)
    classify = problem.task == "classification"
    labels = check_labels(tested, list(filter(None, map(Tested.of, (best, *others))))) if classify else no_labels()
    found = [labels.finding, weak_slice(tested, slices), skew, outliers.finding, miscalibrated(tested, calibration)]
    return ErrorAnalysis(
        problem,
        score,
        list(filter(None, found)),
        labels.suspects,
        worst_rows(tested, texts),
        outliers.table,
        tested,
        slices,
        confusion_matrix(tested) if classify else None,
        calibration,
        tradeoff_of(tested),
        common_words(tested, texts),
    )


def _kinds(problem: Problem, trial: Trial) -> dict[Any, Kind]:
    """The columns that a slice may name."""
    if problem.frame is None:
        return {}
    hidden = [*trial.without, problem.roles.get("groups"), problem.roles.get("sample_weight")]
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


def _without_outliers(outcome: Outcome) -> pd.DataFrame:
    ways = {Trial(each): (title, rows) for title, rows, each in trimmings(outcome.problem, outcome.trial.estimator)}
    table = []
    for trial, trimmed in run(outcome.problem, list(ways), "Training without outliers").items():
        gain = trimmed.over(outcome).estimate() if trimmed.ok else None
        table.append(
            (*ways[trial], *((gain.value, gain.low, gain.high) if gain else [float("nan")] * 3), trimmed.error)
        )
    return pd.DataFrame(table, columns=["left_out", "rows", "gain", "low", "high", "failure"])
