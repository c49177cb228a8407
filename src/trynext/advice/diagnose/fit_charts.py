"""Draws what a model predicts over the data, for a table of one or two numeric columns."""

import numpy as np
import pandas as pd

from trynext.display.blocks import Block, Text
from trynext.display.charts import Chart, Line, Mark, Points, Regions
from trynext.engine.run import run
from trynext.engine.trial import Trial
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem

_GRID = 60
_MOST_POINTS = 1_500


def fit_charts(problem: Problem, models: dict[str, Estimator]) -> list[Block]:
    frame = problem.frame
    if (
        frame is None
        or frame.shape[1] > 2
        or any(dtype.kind not in "iuf" for dtype in frame.dtypes)
        or problem.time_index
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
    except Exception as error:
        # The user's model may refuse values between those that it knows, as an encoder of whole numbers does.
        return [Text(f"The fit could not be drawn ({type(error).__name__}: {error}).", "note")]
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
    if not len(slopes):
        shape = "is flat"
    elif turns:
        shape = "turns once" if turns == 1 else f"changes direction {turns} times"
    else:
        shape = "only rises" if slopes[0] > 0 else "only falls"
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
