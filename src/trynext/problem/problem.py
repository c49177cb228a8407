"""A dataset with its folds: everything that trials share."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from trynext.data.frames import Features, row_count, take
from trynext.data.images import image_columns
from trynext.display.words import count
from trynext.errors import InputError
from trynext.problem.dataset import Dataset, checked_features
from trynext.problem.folds import Fold, make_folds, spread_order
from trynext.problem.metrics.cost_sensitive import checked_cap
from trynext.problem.options import Options
from trynext.problem.stats.intervals import UNITS_IN_TIME

# A fold's test rows are pooled into this many resampling units: enough for a steady variance, and cheap to keep.
UNITS = 64
# For planning time and memory: about how many features a category, or a lone column of short texts, is encoded as.
FEATURES_PER_CATEGORY = 3
FEATURES_PER_TEXT = 40
# A long text has about one distinct word for this many characters.
CHARACTERS_PER_WORD = 10
# Beside other columns, shorter strings than this are names and codes, not running text.
SHORTEST_TEXT = 35
_SAMPLED_TEXTS = 500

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
        # A client cannot be pickled, and a worker must not start workers of its own.
        return Compute, ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(Dataset):
    """Vary a problem with `dataclasses.replace`. Each copy has a new `token`, by which workers tell problems apart.

    `params` holds the arguments of `fit`, by the class that they are for. `own_folds` is whether the user gave the
    folds. With `shuffle_subsets` off, a subset of a fold's training rows is its first rows. `encoders` are the
    pretrained ones to try, and `vectors` holds what they made of these rows, so that it reaches every worker.
    """

    folds: tuple[Fold, ...] = ()
    params: Mapping[type, Mapping[str, Any]] = field(default_factory=dict)
    own_folds: bool = False
    shuffle_subsets: bool = True
    compute: Compute = Compute()
    encoders: tuple[Any, ...] = ()
    vectors: tuple[Any, ...] = ()
    token: int = field(init=False, default_factory=lambda: next(_tokens))

    @classmethod
    def of(cls, X: Features, y: Any, **options: Unpack[Options]) -> "Problem":
        """Check the inputs, set aside the rows that cannot be used, and cut the folds."""
        data, cv = Dataset.of(checked_features(X), y, **options), options.get("cv")
        problem = cls(
            **{name: getattr(data, name) for name in Dataset.__annotations__},
            own_folds=cv is not None and not isinstance(cv, int | np.integer),
            compute=Compute(**{key: value for key, value in options.items() if key in Compute.__annotations__}),  # type: ignore[arg-type]
        ).refolded(cv if data.rows == row_count(X) else _renumbered(cv, data.positions, row_count(X)))
        tests = [fold.test for fold in problem.folds]
        return replace(problem, notes=problem.notes + checked_cap(problem.metric, problem.target, tests))

    @cached_property
    def width(self) -> int:
        """About how many numbers a prepared row holds, for planning."""
        if self.frame is None:
            return max(1, 3 * self.X.nnz // self.rows)
        non_numeric = sum(dtype.kind not in "biuf" for dtype in self.frame.dtypes)
        least = non_numeric * (FEATURES_PER_TEXT if len(self.columns) == 1 else FEATURES_PER_CATEGORY)
        return len(self.columns) + max(least, int(self.text_length / CHARACTERS_PER_WORD))

    @cached_property
    def text_length(self) -> float:
        """About how many characters of running text a row holds, for planning."""
        if self.frame is None:
            return 0.0
        images = image_columns(self.frame) if self.album else []
        non_numeric = np.flatnonzero(
            [kind.kind == "O" and name not in images for name, kind in self.frame.dtypes.items()]
        )
        sample = self.frame.iloc[:: max(1, self.rows // _SAMPLED_TEXTS), non_numeric].to_numpy(dtype=object)
        # Bytes, since a Chinese character says about as much as three Latin letters, and takes three bytes.
        lengths = [
            np.mean([len(each.encode(errors="replace")) if isinstance(each, str) else 0 for each in column])
            for column in sample.T
        ]
        return float(sum(length for length in lengths if length >= SHORTEST_TEXT or len(self.columns) == 1))

    def refolded(self, cv: Any = None) -> "Problem":
        """The same rows, cut anew by this problem's groups and time."""
        folds = make_folds(cv, self.X, self.target, self.groups, self.time_index, self.seed)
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
        return replace(
            super().at(rows),
            folds=tuple(Fold(train, test) for train, test in splits if len(train) and len(test)),
            params=self.params_at(rows),
        )

    def sample(self, size: int) -> "Problem":
        """A representative sample of at most this many rows, on the same folds."""
        if size >= self.rows:
            return self
        if self.time_index is not None:
            # Forecasts need unbroken history, so the sample is the most recent stretch, cut anew.
            return self.at(np.argsort(-self.time_index.ticks, kind="stable")[:size]).refolded(max(2, len(self.folds)))
        return self.at(spread_order(np.arange(self.rows), self.target, self.groups, None, self.seed)[:size])

    def params_at(self, rows: np.ndarray) -> dict[type, dict[str, Any]]:
        return {owner: arguments_at(given, rows, self.rows) for owner, given in self.params.items()}

    def training_rows(self, fold: int, size: int | None = None) -> np.ndarray:
        """A fold's training rows, or a subset of them. Subsets are nested: a larger one holds every smaller one."""
        train = self.folds[fold].train
        if size is None or size >= len(train):
            return train
        return np.sort(self._subset_orders[fold][:size]) if self.shuffle_subsets else train[:size]

    @cached_property
    def _subset_orders(self) -> list[np.ndarray]:
        return [spread_order(fold.train, self.target, self.groups, self.time_index, self.seed) for fold in self.folds]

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
            elif self.time_index is not None:
                stamps, ranks = np.unique(self.time_index.ticks[fold.test], return_inverse=True)
                few = len(stamps) < UNITS_IN_TIME
                units.append(rng.permutation(len(ranks)) % UNITS if few else ranks * UNITS_IN_TIME // len(stamps))
            else:
                units.append(rng.permutation(len(fold.test)) % UNITS)
        return units

    def _splitting(self) -> list[str]:
        folds = count(len(self.folds), "fold") + (
            " in time" if self.time_index is not None and not self.own_folds else ""
        )
        horizon = [f"{self.time_index.ahead} ahead"] if self.time_index is not None and self.time_index.declared else []
        return [folds + (", by group" if self.groups is not None else ""), *horizon]


def arguments_at(arguments: Mapping[str, Any], rows: np.ndarray, total: int) -> dict[str, Any]:
    """Arguments that have a value for each of `total` rows, cut to these rows. Others stay as they are."""
    sized = {name for name, value in arguments.items() if isinstance(value, list) or len(getattr(value, "shape", ()))}
    return {
        name: take(value, rows) if name in sized and row_count(value) == total else value
        for name, value in arguments.items()
    }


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
