"""Turns the arguments of `evaluate` into predicted rows, split by split."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from trynext.advice.evaluate.forms import Form, answered, are_measurements, tabulated
from trynext.advice.evaluate.sources import Source, source_of
from trynext.advice.evaluate.splits import SPLITS, split_codes
from trynext.data.frames import Features
from trynext.errors import InputError
from trynext.problem.dataset import Dataset, vector_of
from trynext.problem.metrics.scoring import default_scoring, metric_for
from trynext.problem.options import Options
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.target import check_aligned


@dataclass(frozen=True, eq=False)
class Inputs:
    """What `evaluate` was given, read and checked.

    `rows` are the evaluated rows: dev, else test, else all. They and each of `splits` have a `Dataset` of their own,
    whose `X` lacks the columns named as the split or the id. `given` has the model's own output, and `ids` the id, for
    each row of the user's `X`, so `rows.positions` indexes both.
    """

    source: Source
    form: Form
    given: pd.DataFrame
    rows: PredictedRows
    scored_on: str
    splits: dict[str, PredictedRows]
    ids: np.ndarray | None


def read_inputs(model: Any, X: Features, y: Any, split: Any, id: Any, options: Options) -> Inputs:
    source = source_of(model)
    frame = pd.DataFrame(index=range(len(y))) if X is None else X
    codes = None if split is None else split_codes(vector_of(frame, split, "split"))
    ids = None if id is None else vector_of(frame, id, "id")
    if named := [name for name in (split, id) if isinstance(name, str)]:
        X = X.drop(columns=named) if X.shape[1] > len(named) else None
    given = source.predict(X) if source.predict else tabulated(model)
    if len(given) != len(y):
        raise InputError(f"y has {len(y):,} rows, but there are {len(given):,} predictions. Give one for each row.")
    check_aligned(y, model, "the predictions")
    task = options.get("task") or source.task or ("classification" if given.shape[1] > 1 else None)
    data = Dataset.of(X, y, **(options | {"task": task}))
    if task is None and len(data.target.classes) > 2 and are_measurements(given):
        data = Dataset.of(X, y, **(options | {"task": "regression"}))
    usable = given.take(data.positions)
    form = Form.of(usable, data.target, options.get("positive") is not None)
    prediction = form.read(usable)
    target = replace(data.target, classes=form.classes, positive=form.positive)
    labels_only = form.kind == "labels"
    scoring = options.get("scoring") or ("accuracy" if labels_only else default_scoring(target))
    data = replace(data, target=target, metric=metric_for(scoring, target))
    kept = answered(prediction) & (True if data.weights is None else data.weights > 0)
    splits = {}
    if codes is not None:
        for code, name in enumerate(SPLITS):
            if (inside := kept & (codes[data.positions] == code)).any():
                splits[name] = _part(data, prediction, inside)
    scored_on = next((name for name in ("dev", "test") if name in splits), "all")
    return Inputs(source, form, given, splits.get(scored_on) or _part(data, prediction, kept), scored_on, splits, ids)


def _part(data: Dataset, prediction: Prediction, inside: np.ndarray) -> PredictedRows:
    if inside.all():
        return PredictedRows.of_all(data, prediction)
    rows = np.flatnonzero(inside)
    return PredictedRows.of_all(data.at(rows), prediction.at(rows))
