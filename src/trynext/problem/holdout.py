"""Joins a separate test set to a problem, as one split."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from trynext.data.frames import Features, as_frame, column_names, row_count, stacked, take
from trynext.data.images import Album, image_columns, name_unreadable, paths_in
from trynext.display.words import count, listing
from trynext.errors import InputError
from trynext.problem.dataset import Dataset
from trynext.problem.exposure import checked_exposure
from trynext.problem.folds import Fold
from trynext.problem.metrics.amounts import check_range
from trynext.problem.metrics.cost_sensitive import checked_cap
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.problem import Problem
from trynext.problem.target import Target, as_vector, check_aligned, places_in, target_with_gaps
from trynext.problem.time_index import ticks_of


def matching(problem: Dataset, X: Features, noun: str = "test set") -> Features:
    """Test rows with the columns of the training rows, in their order."""
    names = column_names(X)
    if hasattr(problem.X, "columns") and hasattr(X, "columns"):
        if missing := [name for name in problem.columns if name not in names]:
            raise InputError(f"The {noun} lacks the column {listing(missing)}. Give it the columns of X.")
        return X[problem.columns]
    if len(names) != len(problem.columns) or hasattr(problem.X, "columns") != hasattr(X, "columns"):
        raise InputError(f"The {noun} must be of the same type as X, with its {count(len(problem.columns), 'column')}.")
    return X


def with_readable_images(problem: Problem, test: Any) -> tuple[Problem, Any]:
    """The `test` keyword without the rows whose images cannot be read, and the problem with a note that names them."""
    parts = test if isinstance(test, tuple) else (test,)
    if problem.album is None or parts[0] is None:
        return problem, test
    images = as_frame(matching(problem, parts[0])).set_axis(problem.columns, axis=1)[image_columns(problem.frame)]
    if not (album := Album(paths_in(images))).unreadable:
        return problem, test
    rows, named = np.flatnonzero(album.readable_rows(images)), name_unreadable(album.unreadable)
    if not len(rows):
        raise InputError(f"No image of the test set can be read: {named}. Check the paths.")
    note = f"{count(len(images) - len(rows), 'test row')} set aside for an image that cannot be read: {named}."
    # A part of the wrong length stays as it is, to be reported where it is read.
    kept = tuple(take(each, rows) if each is not None and row_count(each) == len(images) else each for each in parts)
    return replace(problem, notes=(*problem.notes, note)), kept if isinstance(test, tuple) else kept[0]


def read_labels(target: Target, X: Features, y: Any, side: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows of another set that have a label like those of `target`, and their numbers or places in its classes."""
    check_aligned(X, y, f"the {side} target")
    labels = target_with_gaps(y, target.name)
    if len(labels) != row_count(X):
        raise InputError(
            f"The {side} set has {row_count(X):,} rows but {len(labels):,} targets. Give one for each row."
        )
    labeled = np.flatnonzero(~pd.isna(labels))
    if target.task == "regression":
        values = pd.to_numeric(labels[labeled], errors="coerce").astype(float)
        usable = np.isfinite(values)
    else:
        codes, written = pd.factorize(labels[labeled])
        values = places_in(target.classes, written)[codes]
        usable = values >= 0
    if not usable.any():
        raise InputError(
            f"No {side} row has a target like those of the training rows. Check how its labels are written."
        )
    return labeled[usable], values[usable]


def with_test(problem: Problem, X: Features, y: Any, weights: Any = None, exposure: Any = None) -> Problem:
    """One fold that trains on all of the problem's rows and tests on these. Its notes count the rows left out."""
    check_aligned(X, weights, "the test weights")
    rows, target = row_count(X), problem.target
    labeled, values = read_labels(target, X, y, "test")
    if problem.exposure is not None:
        exposure = _test_exposure(problem, X, exposure)[labeled]
        values = values / np.where(exposure > 0, exposure, np.nan)
    if not (usable := np.isfinite(values)).any():
        raise InputError("No test row with a target has an exposure above zero. Correct the exposures.")
    if problem.task == "regression":
        check_range(problem.metric.objective, values[usable], "test target")
    if weights is not None:
        weights = _test_weights(weights, rows, labeled[usable])
    X, values = take(matching(problem, X), labeled[usable]), np.concatenate([target.values, values[usable]])
    added, left_out = np.arange(problem.rows, len(values)), rows - int(usable.sum())
    note = f"{count(left_out, 'test row')} left out, for having no target or one that no training row has."
    note = note if problem.exposure is None else f"{count(left_out, 'test row')} left out, for no target or exposure."
    # The test set is scored last, when a refusal would throw the whole diagnosis away.
    too_small = checked_cap(problem.metric, replace(target, values=values), [added], refuse=False)
    X, time = stacked(problem.X, X), problem.roles.get("time")
    target = replace(target, labels=target.classes[values] if len(target.classes) else values, values=values)
    weights = np.ones(len(added)) if weights is None else weights
    if (column := problem.roles.get("sample_weight")) is not None:
        weights = np.nan_to_num(np.asarray(X[column], dtype=float))[added]
    if problem.exposure is not None:
        weights, exposure = weights * exposure[usable], np.concatenate([problem.exposure, exposure[usable]])
    return replace(
        problem,
        X=X,
        album=problem.album and Album(paths_in(as_frame(X)[image_columns(problem.frame)])),
        target=target,
        metric=metric_for(problem.metric, target, X),
        exposure=None if problem.exposure is None else exposure,
        folds=(Fold(np.arange(problem.rows), added),),
        positions=np.arange(len(values)),
        weights=None if problem.weights is None else np.concatenate([problem.weights, weights]),
        groups=None if problem.groups is None else np.concatenate([problem.groups, problem.groups.max() + 1 + added]),
        time_index=replace(problem.time_index, ticks=ticks_of(X[time])[0])
        if problem.time_index and time is not None
        else None,
        series=pd.factorize(np.asarray(X[problem.roles["series"]]))[0] if "series" in problem.roles else None,
        params={
            owner: {name: _padded(value, problem.rows, added) for name, value in given.items()}
            for owner, given in problem.params.items()
        },
        notes=(note, *too_small) if left_out else too_small,
    )


def _test_weights(given: Any, rows: int, kept: np.ndarray) -> np.ndarray:
    weights = pd.to_numeric(pd.Series(as_vector(given, "The test weights")), errors="coerce").to_numpy(float)
    if len(weights) != rows or not np.isfinite(weights[kept]).all() or weights[kept].min() < 0:
        raise InputError("Each test row with a target needs a weight that is not negative. Correct those weights.")
    return weights[kept]


def _test_exposure(problem: Problem, X: Features, given: Any) -> np.ndarray:
    if given is None and (column := problem.roles.get("exposure")) in column_names(X):
        given = X[column]
    if given is None or len(given) != row_count(X):
        raise InputError(
            "Each test row needs its exposure. Give it in the same column as for the other rows, or give the test set "
            "as (X, y, None, exposure)."
        )
    return checked_exposure(given)


def _padded(value: Any, rows: int, added: np.ndarray) -> Any:
    """An argument with a value for each row needs one for the test rows too, though no fit reads those."""
    has_rows = getattr(value, "shape", ())[:1] == (rows,)
    return take(value, np.concatenate([np.arange(rows), np.zeros_like(added)])) if has_rows else value
