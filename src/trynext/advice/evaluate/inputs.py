"""Turns the arguments of `evaluate` into predicted rows, split by split."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from trynext.advice.evaluate.forms import NO_ANSWER, Form, answered, are_measurements, per_unit, tabulated
from trynext.advice.evaluate.scorers import on_predictions
from trynext.advice.evaluate.sources import Source
from trynext.advice.evaluate.splits import SPLITS, split_codes
from trynext.analyses.finding import Finding
from trynext.analyses.runs.versions import Version
from trynext.data.frames import Features, take
from trynext.display.words import count, listing, percent
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.dataset import MIN_ROWS, Dataset, checked_features, vector_of
from trynext.problem.metrics.scoring import default_scoring, metric_for
from trynext.problem.metrics.standard import Metric
from trynext.problem.options import Options
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.target import check_aligned

_QUOTED_CHARACTERS = 40


@dataclass(frozen=True, eq=False)
class Inputs:
    """What `evaluate` was given, read and checked.

    `rows` are the evaluated rows: dev, else test, else all. They and each of `splits` have a `Dataset` of their own,
    whose `X` lacks the columns named as the split or the id, unless the estimator uses them. `data` has the labelled
    rows of every split. `given` has the model's own output, and `ids` the id, for each row of the user's `X`, so
    `rows.positions` indexes both. `unscored` counts the evaluated rows that have no prediction and so no score.
    """

    source: Source
    form: Form
    given: pd.DataFrame
    data: Dataset
    rows: PredictedRows
    scored_on: str
    splits: dict[str, PredictedRows]
    ids: np.ndarray | None
    no_answer: Finding | None
    unscored: int
    notes: list[str]
    human: float | None

    def version(self, name: str) -> Version:
        """The evaluated rows, as one side of a comparison."""
        return Version(self.rows, None if self.ids is None else self.ids[self.rows.positions], name)


def read_inputs(
    source: Source,
    X: Features,
    y: Any,
    options: Options,
    *,
    split: Any = None,
    id: Any = None,
    human: float | None = None,
    later: Callable[[], pd.DataFrame] | None = None,
) -> Inputs:
    """Everything that can be checked is checked before a function is asked anything.

    `later` gives the output for later rows, which may hold the first answer that is no class.
    """
    if X is None and source.predict:
        raise InputError("A model needs rows to predict. Give X, or give predictions in place of the model.")
    whole = pd.DataFrame(index=range(len(y))) if X is None else checked_features(X)
    codes = None if split is None else split_codes(vector_of(whole, split, "split"))
    ids = None if id is None else vector_of(whole, id, "id")
    # Pictures and other arrays of more dimensions go to the model as they are, and have no columns to analyze.
    features = None if len(getattr(X, "shape", ())) > 2 else without(X, source.unused(split, id))
    task = options.get("task") or source.task
    data = Dataset.of(features, y, **(options | {"task": task}))
    _human_level(human, data.metric)
    given = _outputs(source, without(X, source.withheld(split, id)), y, data)
    usable = given if data.rows == len(given) else given.take(data.positions)
    # Whole numbers can be classes or a quantity, and the predictions show which the model took them for.
    if task is None and data.task == "regression" and given.shape[1] > 1:
        data = Dataset.of(features, y, **(options | {"task": "classification"}))
    elif task is None and len(data.target.classes) > 2 and _are_estimates(usable, data):
        data = Dataset.of(features, y, **(options | {"task": "regression"}))
    form = Form.of(usable, data.target, options.get("positive") is not None)
    if form.kind == "labels" and later and (form.read(later()).values < 0).any():
        form = form.with_no_answer()
    prediction, data = per_unit(form.read(usable), data.exposure), _scored_as(data, form, options)

    places = np.full(data.rows, -1) if codes is None else codes[data.positions]
    places = places if data.weights is None else np.where(data.weights > 0, places, -2)
    has_answer = answered(prediction)
    parts = {name: places == code for code, name in enumerate(SPLITS)}
    scored_on = next((name for name in ("dev", "test") if parts[name].any()), "all")
    evaluated = parts.get(scored_on, places > -2)
    splits = {
        name: _part(data, prediction, kept) for name, inside in parts.items() if (kept := inside & has_answer).any()
    }
    if (rows_scored := int((evaluated & has_answer).sum())) < MIN_ROWS:
        raise InputError(f"Too few rows to score: {rows_scored} with a prediction, and at least {MIN_ROWS} are needed.")
    rows = splits.get(scored_on) or _part(data, prediction, evaluated & has_answer)
    if np.isnan(rows.measurement.value):
        raise InputError(
            f"The evaluated rows hold only one class, so they have no {data.metric.plain_label}. "
            f"Add rows of another, or use {keyword('scoring', 'accuracy')}."
        )
    unscored = evaluated & ~has_answer
    no_class = evaluated & (form.classes[prediction.values] == NO_ANSWER if form.kind == "labels" else False)
    finding = _no_answer(given, data.positions[unscored | no_class], int(evaluated.sum()), scored=not unscored.any())
    notes = [*data.notes, *filter(None, [form.note])]
    if source.reused:
        notes.append(f"{count(source.reused, 'answer')} came from an earlier call, and were not asked for again.")
    return Inputs(
        source,
        form,
        given,
        data,
        rows,
        scored_on,
        splits,
        ids,
        finding,
        int(unscored.sum()),
        notes,
        _human_level(human, data.metric),
    )


def without(X: Features, names: list[str]) -> Features:
    """`X` in its own type without those of these columns that it has. None if no column is left."""
    if not (names := [name for name in names if name in getattr(X, "columns", ())]):
        return X
    if len(set(names)) == X.shape[1]:
        return None
    return X.drop(columns=names) if isinstance(X, pd.DataFrame) else nw.from_native(X).drop(names).to_native()


def _human_level(human: float | None, metric: Metric) -> float | None:
    """A loss may be given with no minus sign."""
    if human is None:
        return None
    level = -abs(float(human)) if metric.is_negated else float(human)
    if not math.isfinite(level) or (metric.best is not None and level > metric.best):
        raise InputError(
            f"{keyword('human', human)} cannot be a {metric.plain_label}. Give it as a share, such as 0.95."
        )
    return level


def _outputs(source: Source, X: Features, y: Any, data: Dataset) -> pd.DataFrame:
    """The model's output for each of the user's rows. It is not asked about those that cannot be scored."""
    if source.predict and data.rows == len(y):
        given = source.predict(X)
    elif source.predict:
        return source.predict(take(X, data.positions)).set_axis(data.positions).reindex(range(len(y)))
    else:
        given = tabulated(source.given)
        check_aligned(y, source.given, "the predictions")
    if len(given) != len(y):
        raise InputError(f"y has {len(y):,} rows, but there are {len(given):,} predictions. Give one for each row.")
    return given


def _are_estimates(given: pd.DataFrame, data: Dataset) -> bool:
    """Whether fractional predictions are a regressor's. Below 1, they are more likely one class's probability."""
    if data.target.classes.dtype.kind not in "iuf" or not are_measurements(given):
        return False
    return not pd.to_numeric(given.iloc[:, 0], errors="coerce").dropna().between(0, 1).all()


def _scored_as(data: Dataset, form: Form, options: Options) -> Dataset:
    """`data` with the model's classes, and a metric that its kind of predictions can have."""
    target = replace(data.target, classes=form.classes, positive=form.positive)
    # The usual default, ROC AUC, scores a ranking, and labels alone give none.
    default = "accuracy" if form.kind == "labels" else default_scoring(target)
    as_read = form.classes is data.target.classes and form.positive == data.target.positive
    scoring = options.get("scoring")
    is_unchanged = as_read and (scoring or form.kind != "labels")
    metric = data.metric if is_unchanged else metric_for(scoring or default, target, data.X)
    metric = on_predictions(metric, target.classes)
    lacking = {"ranking": form.kind == "labels", "probabilities": form.kind == "labels" or form.scale == "margin"}
    if lacking.get(metric.needs):
        raise InputError(
            f"The {metric.plain_label} needs probabilities, and the model gives none. "
            f"Give them, or use {keyword('scoring', 'accuracy')}."
        )
    return replace(data, target=target, metric=metric)


def _part(data: Dataset, prediction: Prediction, inside: np.ndarray) -> PredictedRows:
    if inside.all():
        return PredictedRows.of_all(data, prediction)
    rows = np.flatnonzero(inside)
    return PredictedRows.of_all(data.at(rows), prediction.at(rows))


def _no_answer(given: pd.DataFrame, positions: np.ndarray, evaluated: int, scored: bool) -> Finding | None:
    if not len(positions):
        return None
    answers = given.iloc[positions, 0].map(
        lambda each: "nothing" if pd.isna(each) else f'"{str(each)[:_QUOTED_CHARACTERS]}"'
    )
    commonest = listing(f"{answer} ({rows:,})" for answer, rows in answers.value_counts().head(3).items())
    share = f"{count(len(positions), 'answer')} ({percent(len(positions) / evaluated)})"
    summary = (
        f"The model gave {share} with no class: {commonest}. Each counts as an error. Have it choose among the classes."
        if scored
        else f"The model gave {share} with no number: {commonest}. They are left out, which may flatter the score."
    )
    return Finding("no_answer", summary, rows=positions.tolist())
