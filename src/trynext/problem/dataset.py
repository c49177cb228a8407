"""The user's rows, checked: features, target, weights, groups and time, and the metric that scores them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.data.frames import Features, as_frame, column_names, row_count, take
from trynext.data.images import Album, image_columns, may_hold_paths, name_unreadable, names_images, paths_in
from trynext.data.schema import holds_durations
from trynext.display.words import count
from trynext.errors import InputError, did_you_mean
from trynext.keywords import keyword
from trynext.problem.exposure import checked_exposure
from trynext.problem.metrics.scoring import default_scoring, metric_for, task_for
from trynext.problem.metrics.standard import Metric
from trynext.problem.options import Options, Task, seed_of
from trynext.problem.stats.estimate import LEVEL, Estimate
from trynext.problem.stats.intervals import ROUNDING, Measurement
from trynext.problem.target import Target, as_vector, check_aligned, check_start, target_with_gaps
from trynext.problem.time_index import TimeIndex

# Five folds of fewer rows leave too little to fit and to test.
MIN_ROWS = 8
_ROLES = ("groups", "time", "series", "sample_weight", "exposure")


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """The usable rows, numbered from 0. `positions` gives each one's place in the `X` that the user passed.

    `roles` names the columns of `X` that were given as groups, time, series, sample_weight or exposure. With an
    `exposure`, the target is per unit of it, and `weights` include it. `notes` tell the user what was set aside.
    `album` has the decoded pictures, if a column holds images.
    """

    X: Features
    target: Target
    metric: Metric
    positions: np.ndarray
    weights: np.ndarray | None = None
    exposure: np.ndarray | None = None
    groups: np.ndarray | None = None
    time_index: TimeIndex | None = None
    series: np.ndarray | None = None
    roles: Mapping[str, Hashable] = field(default_factory=dict)
    seed: int = 0
    notes: tuple[str, ...] = ()
    album: Album | None = None

    @classmethod
    def of(cls, X: Features, y: Any, **options: Unpack[Options]) -> "Dataset":
        """Check the inputs, and set aside the rows that cannot be used. With no `X`, the rows have no columns."""
        for unknown in options.keys() - Options.__annotations__.keys():
            raise TypeError(f'Unexpected keyword "{unknown}". {did_you_mean(unknown, Options.__annotations__)}')
        X = pd.DataFrame(index=range(len(y))) if X is None else checked_features(X)
        name, scoring = str(getattr(y, "name", None) or "the target"), options.get("scoring")
        check_start(y, options.get("task"), name)
        given: dict[str, Any] = {role: options.get(role) for role in _ROLES if options.get(role) is not None}
        vectors = {role: vector_of(X, value, role) for role, value in {"y": y, **given}.items()}
        if "time" not in given and (options.get("horizon") is not None or "series" in given):
            raise InputError(f"horizon and series need the time of each row. Name its column with {keyword('time')}.")
        in_days = vectors["y"].dtype.kind in "mO" and holds_durations(pd.Series(vectors["y"]))
        vectors["y"] = target_with_gaps(vectors["y"], name)
        if "exposure" in given:
            # No exposure gives no rate, so those rows are set aside like those where it is missing.
            vectors["exposure"] = np.where((exposure := checked_exposure(vectors["exposure"])) > 0, exposure, np.nan)
        album, readable, image_notes = read_images(X)
        kept, notes = _usable_rows(vectors, readable, image_notes)
        notes += ("The target is a duration or a time of day, so it is counted in days.",) * in_days
        if len(kept) < row_count(X):
            X, vectors = take(X, kept), {role: vector[kept] for role, vector in vectors.items()}
        task = options.get("task") or ("regression" if "exposure" in given else task_for(scoring, y))
        if task not in ("classification", "regression"):
            raise InputError(f'task must be "classification" or "regression", not "{task}".')
        target = Target.of(vectors["y"], task, options.get("positive"), name)
        weights = _weights(vectors.get("sample_weight"))
        if "exposure" in given:
            target = _per_unit(target, vectors["exposure"])
            weights = vectors["exposure"] * (1 if weights is None else weights)
            unit = given["exposure"] if isinstance(given["exposure"], str) else "exposure"
            notes += (f"Scores and errors are those of {name} per unit of {unit}, weighted by it.",)
        if scoring is None:
            counts = "exposure" in given and target.values.min() >= 0
            scoring = "poisson" if counts else default_scoring(target, "time" in vectors)
        return cls(
            X=X,
            target=target,
            time_index=TimeIndex.of(vectors["time"], options.get("horizon")) if "time" in vectors else None,
            metric=metric_for(scoring, target, X),
            positions=kept,
            weights=weights,
            exposure=vectors.get("exposure"),
            groups=_codes(vectors.get("groups")),
            series=_codes(vectors.get("series")),
            roles={role: value for role, value in given.items() if isinstance(value, str)},
            seed=seed_of(options.get("random_state", 0)),
            notes=notes,
            album=album,
        )

    @property
    def hidden(self) -> tuple[Hashable, ...]:
        """The columns of `X` that no model of trynext's may learn from."""
        roles = ("groups", "sample_weight", "exposure")
        return tuple(column for role, column in self.roles.items() if role in roles and column in self.columns)

    @property
    def task(self) -> Task:
        return self.target.task

    @property
    def rows(self) -> int:
        return len(self.positions)

    @cached_property
    def columns(self) -> list[Any]:
        return column_names(self.X)

    @cached_property
    def frame(self) -> pd.DataFrame | None:
        """`X` as pandas, for reading only; None when it is sparse."""
        if len(shape := getattr(self.X, "shape", ())) > 2:
            raise InputError(
                f"X must have rows and columns, but its shape is {shape}. Pass X.reshape(len(X), -1), and give each "
                "row its shape back inside the model."
            )
        return None if sparse.issparse(self.X) else as_frame(self.X)

    def at(self, rows: np.ndarray) -> Self:
        """Only these rows, numbered anew. The classes stay as they are."""
        per_row = {name: getattr(self, name) for name in ("positions", "weights", "exposure", "groups", "series")}
        return replace(
            self,
            X=take(self.X, rows),
            target=self.target.at(rows),
            metric=self.metric.at(rows),
            time_index=None if self.time_index is None else self.time_index.at(rows),
            **{name: values[rows] for name, values in per_row.items() if values is not None},
        )

    def weights_at(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def estimate(self, score: Measurement, rows: np.ndarray) -> Estimate:
        """The interval of a score that was measured on these rows."""
        estimate = score.estimate(at_most=self.metric.best)
        if self.task == "classification" and self.metric.best == 1 and estimate.value >= 1 - ROUNDING:
            # With no mistakes there is no spread to measure, so this is the Clopper-Pearson bound for 0 in n.
            counts = np.unique(self.target.values[np.unique(rows)], return_counts=True)[1]
            n = counts.sum() if self.metric.is_accuracy else counts.min()
            return Estimate(estimate.value, float(((1 - LEVEL) / 2) ** (1 / n)), estimate.high)
        return estimate

    def describe(self) -> str:
        """One line: "5,000 rows, 19 columns · classification · ROC AUC · 5 folds"."""
        size = count(self.rows, "row") + f", {count(len(self.columns), 'column')}" * bool(self.columns)
        parts = [size, self.task, self.metric.heading, *self._splitting()]
        if self.target.positive is not None:
            parts.append(f'positive class "{self.target.classes[self.target.positive]}"')
        return " · ".join(parts)

    def _splitting(self) -> list[str]:
        return []

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "frame"}


def checked_features(X: Features) -> Features:
    if isinstance(X, str) or not (hasattr(X, "shape") or isinstance(X, list | tuple)):
        raise InputError(
            f"X must be a frame, an array, a sparse matrix or a list of texts, not {type(X).__name__}. "
            "To read a file, use trynext.read_table(path)."
        )
    if getattr(X, "shape", (1, 1))[1:2] == (0,):
        raise InputError("There are no columns to learn from, apart from the target. Add at least one.")
    if isinstance(X, pd.DataFrame):
        # Results work some things out when they are read, by which time the user may have dropped or added a column.
        return X.copy(deep=False)
    return X.tocsr() if sparse.issparse(X) and X.format != "csc" else X


def vector_of(X: Features, value: Any, role: str) -> np.ndarray:
    """A value for each row of `X`, given as such or as the name of a column."""
    if isinstance(value, str) and role != "y":
        if value not in column_names(X):
            raise InputError(f'X has no column "{value}" for {role}. {did_you_mean(value, column_names(X))}')
        value = X[value]
    vector = as_vector(value, role)
    if len(vector) != row_count(X):
        raise InputError(f"X has {row_count(X):,} rows, but {role} has {len(vector):,}. Give one value for each row.")
    check_aligned(X, value, role)
    return vector


def read_images(X: Features) -> tuple[Album | None, np.ndarray, list[str]]:
    """The pictures that `X` names, the rows whose pictures can all be read, and notes on the others."""
    frame = as_frame(X) if may_hold_paths(X) else pd.DataFrame()
    images, notes = image_columns(frame), []
    for name, cells in frame.loc[:, [dtype.kind == "O" for dtype in frame.dtypes]].items():
        if name not in images and names_images(cells):
            notes.append(
                f'"{name}" is not read as images, since files such as {cells.dropna().iloc[0]} were not found. Paths '
                "count from the folder of the table's file, or from the working folder."
            )
    if not images:
        return None, np.ones(row_count(X), dtype=bool), notes
    album = Album(paths_in(frame[images]))
    readable = album.readable_rows(frame[images])
    if album.unreadable:
        rows = count(int((~readable).sum()), "row")
        notes.append(f"{rows} set aside for an image that cannot be read: {name_unreadable(album.unreadable)}.")
    return album, readable, notes


def _usable_rows(
    vectors: Mapping[str, np.ndarray], usable: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, tuple[str, ...]]:
    about_images = "".join(f" {note}" for note in notes)
    for role, noun in (("y", "target"), ("time", "time"), ("sample_weight", "weight"), ("exposure", "exposure")):
        missing = usable & pd.isna(vectors[role]) if role in vectors else np.zeros(0, dtype=bool)
        if missing.any():
            usable &= ~missing
            notes.append(f"{count(int(missing.sum()), 'row')} set aside for having no {noun}.")
    if usable.sum() < MIN_ROWS:
        raise InputError(
            f"Too few rows: {usable.sum()} with a target, and at least {MIN_ROWS} are needed to both fit and test "
            f"a model. Add more rows.{about_images}"
        )
    return np.flatnonzero(usable), tuple(notes)


def _per_unit(target: Target, exposure: np.ndarray) -> Target:
    if target.task != "regression":
        raise InputError(
            f"An exposure is for a count or an amount, and the target is taken as classes. Use a regressor, or give "
            f"it as a weight with {keyword('sample_weight')}."
        )
    return replace(target, labels=target.values / exposure, values=target.values / exposure)


def _codes(values: np.ndarray | None) -> np.ndarray | None:
    """Values as whole numbers in sorted order. A row with none is a group of its own."""
    if values is None:
        return None
    codes, levels = pd.factorize(values, sort=True)
    codes[codes < 0] = len(levels) + np.arange((codes < 0).sum())
    return codes


def _weights(values: np.ndarray | None) -> np.ndarray | None:
    if values is None:
        return None
    weights = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(dtype=float)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise InputError(
            "Weights must be numbers that are not negative and not all zero. "
            f"Choose others with {keyword('sample_weight')}."
        )
    return weights
