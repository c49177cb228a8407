"""The data, its folds and its score: everything that trials share."""

import itertools
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.data.frames import Features, as_frame, column_names, row_count, take
from trynext.display.words import count
from trynext.errors import InputError, did_you_mean
from trynext.problem.folds import Fold, make_folds, spread_order
from trynext.problem.metrics.cost_sensitive import checked_cap
from trynext.problem.metrics.scoring import default_scoring, metric_for, task_for
from trynext.problem.metrics.standard import Metric
from trynext.problem.options import Options, Task
from trynext.problem.seed import seed_of
from trynext.problem.stats.intervals import UNITS_IN_TIME
from trynext.problem.target import Target, as_vector, check_aligned, check_start
from trynext.problem.time_index import TimeIndex

# Five folds of fewer rows leave too little to fit and to test.
MIN_ROWS = 8
# Test rows are resampled in this many units a fold: enough for a steady variance, and cheap to keep.
UNITS = 64
NUMBERS_A_CATEGORY = 3
NUMBERS_A_TEXT = 40
# A long text has about one distinct word for this many characters.
CHARACTERS_A_WORD = 10
# Beside other columns, shorter strings than this are names and codes, not running text.
SHORTEST_TEXT = 35
_SAMPLED_TEXTS = 500

_ROLES = ("groups", "time", "series", "sample_weight")
_tokens = itertools.count()


@dataclass(frozen=True)
class Compute:
    """Where trials run, how long one fit may take, and where runs are remembered. No score depends on it."""

    n_jobs: int | None = None
    client: Any = None
    fit_timeout: float | None = None
    store: Any = None
    note: str | None = None

    def __post_init__(self) -> None:
        if self.fit_timeout is not None and not self.fit_timeout > 0:
            raise InputError(f"The fit timeout must be a number of seconds above zero, not {self.fit_timeout}.")
        if self.n_jobs == 0:
            raise InputError("The number of jobs cannot be 0. Give a number of cores, or -1 for all.")

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Compute, ()


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows are numbered within the problem. `positions` gives each one's place in the `X` that the user passed.

    `roles` names the columns of `X` that were given as groups, time, series or sample_weight. `params` holds the
    arguments of `fit`, by the class that they are for. Vary a problem with `dataclasses.replace`.
    """

    X: Features
    target: Target
    metric: Metric
    folds: tuple[Fold, ...]
    positions: np.ndarray
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    clock: TimeIndex | None = None
    series: np.ndarray | None = None
    roles: Mapping[str, Hashable] = field(default_factory=dict)
    params: Mapping[type, Mapping[str, Any]] = field(default_factory=dict)
    seed: int = 0
    own_folds: bool = False
    shuffle_subsets: bool = True
    notes: tuple[str, ...] = ()
    compute: Compute = Compute()
    token: int = field(init=False, default_factory=lambda: next(_tokens))

    @classmethod
    def of(cls, X: Features, y: Any, **options: Unpack[Options]) -> "Problem":
        """Check the inputs, set aside the rows that cannot be used, and cut the folds."""
        for unknown in options.keys() - Options.__annotations__.keys():
            raise TypeError(f'Unexpected keyword "{unknown}". {did_you_mean(unknown, Options.__annotations__)}')
        X, name = _checked(X), str(getattr(y, "name", None) or "the target")
        check_start(y, options.get("task"), name)
        given: dict[str, Any] = {role: options.get(role) for role in _ROLES if options.get(role) is not None}
        roles = {role: value for role, value in given.items() if isinstance(value, str)}
        vectors = {role: _vector(X, value, role) for role, value in {"y": y, **given}.items()}
        if "time" not in given and (options.get("horizon") is not None or "series" in given):
            raise InputError("horizon and series need the time of each row. Name its column with --time, or time=.")
        kept, notes = _usable_rows(vectors)
        cv, seed = options.get("cv"), seed_of(options.get("random_state", 0))
        if len(kept) < row_count(X):
            cv = _renumbered(cv, kept, row_count(X))
            X, vectors = take(X, kept), {role: vector[kept] for role, vector in vectors.items()}
        task = options.get("task") or task_for(options.get("scoring"), y)
        if task not in ("classification", "regression"):
            raise InputError(f'task must be "classification" or "regression", not "{task}".')
        target = Target.of(vectors["y"], task, options.get("positive"), name)
        groups, series = (_codes(vectors.get(role)) for role in ("groups", "series"))
        clock = TimeIndex.of(vectors["time"], options.get("horizon")) if "time" in vectors else None
        keywords: Any = options
        scoring = options.get("scoring")
        problem = cls(
            X,
            target,
            metric_for(default_scoring(target, clock is not None) if scoring is None else scoring, target),
            (),
            kept,
            _weights(vectors.get("sample_weight")),
            groups,
            clock,
            series,
            roles,
            seed=seed,
            own_folds=cv is not None and not isinstance(cv, int | np.integer),
            notes=notes,
            compute=Compute(**{key: keywords.get(key) for key in Compute.__annotations__}),
        )
        problem = problem.refolded(cv)
        tests = [fold.test for fold in problem.folds]
        return replace(problem, notes=problem.notes + checked_cap(problem.metric, target, tests))

    @property
    def hidden(self) -> tuple[Hashable, ...]:
        """The columns of `X` that no model of trynext's may learn from."""
        return tuple(column for role, column in self.roles.items() if role in ("groups", "sample_weight"))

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

    @cached_property
    def width(self) -> int:
        """About how many numbers a prepared row holds, for planning."""
        if self.frame is None:
            return max(1, 3 * self.X.nnz // self.rows)
        wordy = sum(dtype.kind not in "biuf" for dtype in self.frame.dtypes)
        least = wordy * (NUMBERS_A_TEXT if len(self.columns) == 1 else NUMBERS_A_CATEGORY)
        return len(self.columns) + max(least, int(self.text_length / CHARACTERS_A_WORD))

    @cached_property
    def text_length(self) -> float:
        """About how many characters of running text a row holds, for planning."""
        if self.frame is None:
            return 0.0
        wordy = np.flatnonzero([dtype.kind == "O" for dtype in self.frame.dtypes])
        sample = self.frame.iloc[:: max(1, self.rows // _SAMPLED_TEXTS), wordy].to_numpy(dtype=object)
        lengths = [np.mean([len(each) if isinstance(each, str) else 0 for each in column]) for column in sample.T]
        return float(sum(length for length in lengths if length >= SHORTEST_TEXT or len(self.columns) == 1))

    def refolded(self, cv: Any = None) -> "Problem":
        """The same rows, cut anew by this problem's groups and time."""
        folds = make_folds(cv, self.X, self.target, self.groups, self.clock, self.seed)
        usable = tuple(fold for fold in folds if self._can_score(fold))
        if not usable:
            raise InputError(
                "No fold has rows of two classes on both sides of its split, so nothing can be measured. "
                "Add rows of the rare class, or split differently."
            )
        left_out = len(folds) - len(usable)
        note = f"{count(left_out, 'fold')} left out, for holding only one class on one side of the split."
        return replace(self, folds=usable, notes=(*self.notes, note) if left_out else self.notes)

    def _can_score(self, fold: Fold) -> bool:
        sides = (fold.train, fold.test) if self.metric.needs == "ranking" else (fold.train,)
        return self.task == "regression" or all(np.ptp(self.target.values[side]) > 0 for side in sides)

    def at(self, rows: np.ndarray) -> "Problem":
        """Only these rows, in ascending order, each staying on its side of every fold."""
        rows = np.sort(rows)
        splits = _renumbered([(fold.train, fold.test) for fold in self.folds], rows, self.rows)
        per_row = {name: getattr(self, name) for name in ("positions", "weights", "groups", "series")}
        return replace(
            self,
            X=take(self.X, rows),
            target=self.target.at(rows),
            folds=tuple(Fold(train, test) for train, test in splits if len(train) and len(test)),
            clock=None if self.clock is None else self.clock.at(rows),
            params=self.params_at(rows),
            **{name: values[rows] for name, values in per_row.items() if values is not None},
        )

    def sample(self, size: int) -> "Problem":
        """A fair sample of at most this many rows, on the same folds."""
        if size >= self.rows:
            return self
        if self.clock is not None:
            # Forecasts need unbroken history, so the sample is the most recent stretch, cut anew.
            return self.at(np.argsort(-self.clock.ticks, kind="stable")[:size]).refolded(max(2, len(self.folds)))
        return self.at(spread_order(np.arange(self.rows), self.target, self.groups, None, self.seed)[:size])

    def params_at(self, rows: np.ndarray) -> dict[type, dict[str, Any]]:
        return {owner: cut(given, rows, self.rows) for owner, given in self.params.items()}

    def weights_at(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def training_rows(self, fold: int, size: int | None = None) -> np.ndarray:
        """A fold's training rows, or a subset of them. Subsets are nested: a larger one holds every smaller one."""
        train = self.folds[fold].train
        if size is None or size >= len(train):
            return train
        return np.sort(self._subset_orders[fold][:size]) if self.shuffle_subsets else train[:size]

    @cached_property
    def _subset_orders(self) -> list[np.ndarray]:
        return [spread_order(fold.train, self.target, self.groups, self.clock, self.seed) for fold in self.folds]

    def units(self, fold: int) -> np.ndarray:
        """For each test row, the unit that it is resampled with: its group, its stretch of time, or a random share."""
        return self._units[fold]

    @cached_property
    def _units(self) -> list[np.ndarray]:
        rng = np.random.default_rng(self.seed)
        units = []
        for fold in self.folds:
            if self.groups is not None:
                units.append(np.unique(self.groups[fold.test], return_inverse=True)[1] % UNITS)
            elif self.clock is not None:
                stamps, ranks = np.unique(self.clock.ticks[fold.test], return_inverse=True)
                few = len(stamps) < UNITS_IN_TIME
                units.append(rng.permutation(len(ranks)) % UNITS if few else ranks * UNITS_IN_TIME // len(stamps))
            else:
                units.append(rng.permutation(len(fold.test)) % UNITS)
        return units

    def describe(self) -> str:
        """One line: "5,000 rows, 19 columns · classification · ROC AUC · 5 folds"."""
        folds = count(len(self.folds), "fold") + (" in time" if self.clock is not None and not self.own_folds else "")
        parts = [f"{count(self.rows, 'row')}, {count(len(self.columns), 'column')}", self.task, self.metric.label]
        parts.append(folds + (", by group" if self.groups is not None else ""))
        if self.clock is not None and self.clock.declared:
            parts.append(f"{self.clock.ahead} ahead")
        if self.target.positive is not None:
            parts.append(f'positive class "{self.target.classes[self.target.positive]}"')
        return " · ".join(parts)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "frame"}


def cut(arguments: Mapping[str, Any], rows: np.ndarray, total: int) -> dict[str, Any]:
    """Arguments that have a value for each of `total` rows, cut to these rows. Others stay as they are."""
    sized = {name for name, value in arguments.items() if isinstance(value, list) or len(getattr(value, "shape", ()))}
    return {
        name: take(value, rows) if name in sized and row_count(value) == total else value
        for name, value in arguments.items()
    }


def _checked(X: Features) -> Features:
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


def _vector(X: Features, value: Any, role: str) -> np.ndarray:
    if isinstance(value, str) and role != "y":
        if value not in column_names(X):
            raise InputError(f'X has no column "{value}" for {role}. {did_you_mean(value, column_names(X))}')
        value = X[value]
    vector = as_vector(value, role)
    if len(vector) != row_count(X):
        raise InputError(f"X has {row_count(X):,} rows, but {role} has {len(vector):,}. Give one value for each row.")
    check_aligned(X, value, role)
    return vector


def _usable_rows(vectors: Mapping[str, np.ndarray]) -> tuple[np.ndarray, tuple[str, ...]]:
    usable, notes = np.ones(len(vectors["y"]), dtype=bool), []
    for role, noun in (("y", "target"), ("time", "time"), ("sample_weight", "weight")):
        missing = usable & pd.isna(vectors[role]) if role in vectors else np.zeros(0, dtype=bool)
        if missing.any():
            usable &= ~missing
            notes.append(f"{count(int(missing.sum()), 'row')} set aside for having no {noun}.")
    if usable.sum() < MIN_ROWS:
        raise InputError(
            f"Too few rows: {usable.sum()} with a target, and at least {MIN_ROWS} are needed to both fit and test "
            "a model. Add more rows."
        )
    return np.flatnonzero(usable), tuple(notes)


def _renumbered(cv: Any, kept: np.ndarray, rows: int) -> Any:
    """Explicit splits, in terms of the kept rows. Numbers and splitters need no change."""
    if cv is None or isinstance(cv, int | np.integer):
        return cv
    if hasattr(cv, "split") and not hasattr(cv, "test_fold"):
        return cv
    places = np.full(rows, -1)
    places[kept] = np.arange(len(kept))
    splits = cv.split() if hasattr(cv, "split") else cv
    return [tuple(places[side][places[side] >= 0] for side in map(np.asarray, split)) for split in splits]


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
        raise InputError("Weights must be numbers that are not negative and not all zero. Choose others with --weight.")
    return weights
