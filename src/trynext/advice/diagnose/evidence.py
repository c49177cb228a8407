"""The curves behind a verdict."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trynext.advice.search.halving import SCORED_TRAINING_ROWS
from trynext.advice.search.sizing import last_folds
from trynext.advice.search.state import Search
from trynext.analyses.curves.learning import LearningCurve
from trynext.analyses.curves.validation import ValidationCurve
from trynext.display.charts import Chart, Line, Mark, Points, Regions
from trynext.engine.run import run
from trynext.engine.trial import Outcome, Trial
from trynext.introspection.cost import fit_seconds
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem

_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)
_SHARES_OF_FEW_ROWS = (0.4, 0.6, 0.8)
_FEWEST_ROWS = 20
# A curve is drawn on all folds if that takes less than this many nominal seconds.
_CHEAP_CURVE_SECONDS = 0.6
# Otherwise a learning curve takes as many folds as score this many rows.
_CURVE_TEST_ROWS = 2_000
_GRID = 60
_MOST_POINTS = 1_500


def learning_curve_of(start: Outcome, goal: float | None) -> LearningCurve:
    """The curve that ends in this outcome, which has all of each fold's training rows."""
    problem = start.problem
    rows, fewest = min(len(fold.train) for fold in problem.folds), max(_FEWEST_ROWS, 2 * len(problem.target.classes))
    shares = [share for share in _SHARES if share * rows >= fewest]
    # A goal is held against the score on all folds.
    if goal is None and not _cheap(problem, [start.trial.estimator]):
        start = start.on(last_folds(problem, _CURVE_TEST_ROWS))
    trials = [
        Trial(start.trial.estimator, share, tuple(start.fits), train=SCORED_TRAINING_ROWS)
        for share in (shares if len(shares) > 2 else _SHARES_OF_FEW_ROWS)
    ]
    return LearningCurve([*run(problem, trials, "Learning curve").values(), start], goal)


def _cheap(problem: Problem, estimators: list[Estimator]) -> bool:
    seconds = sum(fit_seconds(each, problem, problem.rows) for each in estimators)
    return seconds * len(problem.folds) < _CHEAP_CURVE_SECONDS


def knob_curve(search: Search) -> ValidationCurve | None:
    """The curve of the knob that moves the score most."""
    ladders: dict[str, dict[object, Outcome]] = {}
    for remedy, attempt in search.heats.items():
        if remedy.hyperparameter and attempt.outcome.ok:
            ladders.setdefault(remedy.hyperparameter[0], {})[remedy.hyperparameter[1]] = attempt.outcome
    ladders = {name: grid for name, grid in ladders.items() if len(grid) > 1}
    if not ladders:
        return None
    name = max(ladders, key=lambda name: np.ptp([outcome.score for outcome in ladders[name].values()]))
    problem, outcomes = search.problem, list(ladders[name].values())
    if _cheap(problem, [each.trial.estimator for each in outcomes]):
        whole = list(
            run(problem, [replace(each.trial, rows=None, folds=None) for each in outcomes], "Knob curve").values()
        )
        outcomes = whole if all(each.ok for each in whole) else outcomes
    return ValidationCurve(name, list(ladders[name]), outcomes)


def fit_charts(problem: Problem, models: dict[str, Estimator]) -> list[Chart]:
    """With one or two numeric columns, what each model predicts, drawn with the data."""
    frame = problem.frame
    if (
        frame is None
        or frame.shape[1] > 2
        or any(dtype.kind not in "iuf" for dtype in frame.dtypes)
        or problem.clock
        or not np.isfinite(frame.to_numpy(float)).all()
    ):
        return []
    trials = {name: Trial(model, folds=(0,), keep=True) for name, model in models.items()}
    outcomes = run(problem, list(trials.values()), "Drawing the fit")
    axes = [
        np.linspace(column.min(), column.max(), _GRID if frame.shape[1] == 2 else 4 * _GRID)
        for _, column in frame.items()
    ]
    grid = _like(problem, np.column_stack([axis.ravel() for axis in np.meshgrid(*axes)]))
    try:
        values = {
            name: outcomes[trial].fits[0].fitted.predict(grid) for name, trial in trials.items() if outcomes[trial].ok
        }
    except Exception:
        # A model may refuse values between the ones it knows, as an encoder of whole numbers does.
        return []
    if problem.task == "classification":
        values = {name: problem.target.encode(labels) for name, labels in values.items()}
    shown = np.sort(np.random.default_rng(0).permutation(problem.rows)[:_MOST_POINTS])
    if frame.shape[1] == 1:
        return [_over_one(problem, frame, shown, axes[0], values)] if values else []
    return [_over_two(problem, frame, shown, axes, name, each) for name, each in values.items()]


def _like(problem: Problem, grid: np.ndarray) -> object:
    if isinstance(problem.X, pd.DataFrame):
        return pd.DataFrame(grid, columns=problem.columns)
    return type(problem.X)(dict(zip(problem.columns, grid.T, strict=True))) if hasattr(problem.X, "columns") else grid


def _over_one(
    problem: Problem, frame: pd.DataFrame, shown: np.ndarray, axis: np.ndarray, values: dict[str, np.ndarray]
) -> Chart:
    name, truth = str(frame.columns[0]), problem.target.values
    marks: list[Mark] = [
        Points(frame.iloc[shown, 0], truth[shown], "data"),
        *(Line(axis, each, label) for label, each in values.items()),
    ]
    label, fit = next(iter(values.items()))
    slopes = np.sign(np.diff(fit)[np.abs(np.diff(fit)) > 1e-9 * np.ptp(truth)])
    turns = int((np.diff(slopes) != 0).sum())
    shape = (
        "is flat"
        if not len(slopes)
        else f"changes direction {turns} times"
        if turns > 1
        else "turns once"
        if turns
        else "only rises"
        if slopes[0] > 0
        else "only falls"
    )
    return Chart("The fit over the data", f"Along {name}, {label} {shape}.", marks, name, problem.target.name)


def _over_two(
    problem: Problem, frame: pd.DataFrame, shown: np.ndarray, axes: list[np.ndarray], name: str, values: np.ndarray
) -> Chart:
    x, y, target = frame.iloc[shown, 0], frame.iloc[shown, 1], problem.target
    labels = [str(label) for label in target.classes]
    marks: list[Mark] = [Regions(axes[0], axes[1], values.reshape(_GRID, _GRID), labels)]
    if labels:
        marks += [
            Points(x[target.values[shown] == code], y[target.values[shown] == code], label)
            for code, label in enumerate(labels)
        ]
        common = np.bincount(values).argmax()
        share = f'"{labels[common]}" over {np.mean(values == common):.0%} of this area'
        caption = f"The background is the class that {name} predicts: {share}."
    else:
        marks.append(Points(x, y, "data"))
        caption = f"The background is what {name} predicts, from {values.min():,.3g} to {values.max():,.3g}."
    return Chart(f"The fit of {name}", caption, marks, str(frame.columns[0]), str(frame.columns[1]))
