"""Adds a finished analysis to the experiment log."""

import re
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd

from trynext.engine.interrupt import interrupted
from trynext.engine.trial import Outcome
from trynext.pipelines.parts import Estimator, core, split
from trynext.problem.dataset import Dataset
from trynext.problem.metrics.standard import Scorer
from trynext.problem.predicted_rows import PredictedRows
from trynext.store import log
from trynext.store.fingerprint import data_digest
from trynext.store.place import Store, store_of

# The noise of an evaluation's rows is pooled into this many units, so that a run takes little room in the log.
_LOGGED_UNITS = 1_000


def record(command: str, outcome: Outcome, verdict: str | None = None, model: str | None = None) -> None:
    """Log the model that an analysis is about, if the caller opted in. `compare` works on this outcome's scores.

    `model` is the name to log if the analysis changed the user's model.
    """
    problem, estimator = outcome.problem, outcome.trial.estimator
    store = store_of(problem.compute.store, problem.compute.note)
    # A run that Ctrl-C cut short must not be compared, or pass a gate, as if it were whole.
    if store is None or not outcome.ok or interrupted():
        return
    steps, final = split(estimator)
    columns, fold = _columns(problem), next(iter(outcome.fits))
    size = outcome.trial.size(problem, fold)
    subset = f" on {size:,} training rows" if size < len(problem.folds[fold].train) else ""
    run = log.LoggedRun(
        time=_now(),
        command=command,
        data=store.data,
        rows=problem.rows,
        model=model or store.model or _one_line(core(estimator)),
        settings=" → ".join(map(_one_line, [*(step for _, step in steps), final])) + subset,
        scoring=problem.metric.label,
        verdict=verdict,
        note=problem.compute.note,
        measurement=outcome.measurement,
        best=problem.metric.best,
        digests=_digests(outcome) | {"data": data_digest([columns, problem.target.values])},
        columns=columns,
    )
    store.logged(log.add(store.folder, run))


def record_predictions(store: Store, rows: PredictedRows, model: str, verdict: str, note: str | None) -> None:
    """Log an evaluation. Two on the same rows can be compared, since their noise is pooled in the same way."""
    data, columns, noise = rows.data, _columns(rows.data), rows.measurement.noise[0]
    pools = np.random.default_rng(0).permutation(len(noise)) % _LOGGED_UNITS
    digests = {
        "rows": data_digest([rows.truth, rows.positions]),
        "folds": data_digest(rows.units),
        "weights": data_digest(data.weights),
        "scoring": data_digest([data.metric.name, data.target.positive]),
        "data": data_digest([columns, rows.truth]),
    }
    run = log.LoggedRun(
        time=_now(),
        command="evaluate",
        data=store.data,
        rows=len(rows.rows),
        model=store.model or model,
        settings=store.model or model,
        scoring=data.metric.label,
        verdict=verdict,
        note=note,
        measurement=replace(rows.measurement, noise=np.bincount(pools, noise)[None]),
        best=data.metric.best,
        digests=digests,
        columns=columns,
    )
    store.logged(log.add(store.folder, run))


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _one_line(estimator: Estimator) -> str:
    return re.sub(r" at 0x\w+", "", " ".join(repr(estimator).split()))


def _digests(outcome: Outcome) -> dict[str, str]:
    """What two runs must share for their scores to be paired."""
    problem, metric = outcome.problem, outcome.problem.metric
    folds = [(problem.folds[fold].train, problem.folds[fold].test, problem.units(fold)) for fold in outcome.fits]
    own = isinstance(metric, Scorer) and metric.best is None
    return {
        "rows": data_digest([problem.target.values, problem.positions]),
        "folds": data_digest([np.asarray(side, dtype=np.int64) for fold in folds for side in fold]),
        "weights": data_digest(problem.weights),
        **({} if problem.time_index is None else {"times": data_digest(problem.time_index.ticks)}),
        "scoring": data_digest(metric if own else [metric.name, problem.target.positive]),
    }


def _columns(problem: Dataset) -> dict[str, str]:
    if problem.frame is None:
        return {"X": data_digest(problem.X)}
    return {str(name): _column_digest(column) for name, column in problem.frame.items()}


def _column_digest(column: pd.Series) -> str:
    """Unlike a column's pickled form, pandas' own hashes outlast an upgrade. They refuse cells such as lists."""
    try:
        return data_digest(pd.util.hash_pandas_object(column, index=False, categorize=False).to_numpy())
    except (TypeError, ValueError):
        return data_digest(column.array)
