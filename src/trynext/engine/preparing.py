"""Runs a pipeline's transformers once for all the trials that start the same way."""

import time
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeAlias, TypeVar

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)

from trynext.data.frames import Features, copied, take
from trynext.engine.trial import Trial
from trynext.models.blank import Blank
from trynext.models.columns import Columns
from trynext.models.embedding import Embedding
from trynext.models.encoders import Categories
from trynext.pipelines.parts import Estimator, is_estimator, settings_of, signature, single_threaded
from trynext.pipelines.routing import fit_arguments
from trynext.problem.problem import Problem

CACHE_BYTES = 200 * 2**20
# With no row of the rare class, a score such as ROC AUC is undefined, and with only a few it is mostly noise.
_FEWEST_RARE_ROWS = 10
# These give a training row the same values in `fit_transform` as in `transform`, whichever rows come with it.
_ROW_BY_ROW = (
    *(Blank, StandardScaler, MinMaxScaler, RobustScaler, SimpleImputer),
    *(OneHotEncoder, OrdinalEncoder, CountVectorizer, TfidfVectorizer, Embedding),
)

T = TypeVar("T")
# The fold, its number of training rows, and the steps.
Key: TypeAlias = tuple[int, int, Hashable]


@dataclass(frozen=True)
class Prepared:
    """A fold after some fitted transformers. `train` and `test` are shared between trials: never change them."""

    rows: np.ndarray
    train: Features
    test: Features
    steps: tuple[Estimator, ...] = ()
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    caught: tuple[warnings.WarningMessage, ...] = ()
    # What fits make of these rows and can share, such as LightGBM's bins.
    derived: dict[Hashable, Any] = field(default_factory=dict, init=False)
    _latest: list[tuple[np.ndarray, Features]] = field(default_factory=list, init=False)

    def as_new(self, X: Features, rows: np.ndarray) -> Features:
        """Some training rows of the problem's `X`, passed through each step's `transform`. Never change the result.

        For some steps, such as a target encoder, that differs from what `fit_transform` gave.
        """
        alike = all(map(_transforms_as_it_fits, self.steps))
        if alike and rows is self.rows:
            return self.train
        if not (self._latest and np.array_equal(self._latest[0][0], rows)):
            if alike:
                order = np.argsort(self.rows, kind="stable")
                X = take(self.train, order[np.searchsorted(self.rows, rows, sorter=order)])
            else:
                X = reduce(lambda X, step: step.transform(X), self.steps, take(X, rows))
            self._latest[:] = [(rows, X)]
        return self._latest[0][1]


class Preparer:
    """Holds the most recently used folds of one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._cache: OrderedDict[Key, Prepared] = OrderedDict()
        self._held = 0
        self._kept: dict[Hashable, Any] = {}

    def kept(self, make: Callable[[Problem], T]) -> T:
        """What `make` gives for the problem, made once for all folds."""
        if make not in self._kept:
            self._kept[make] = make(self.problem)
        return self._kept[make]

    def clear(self) -> None:
        self._cache.clear()
        self._held = 0

    def prepare(self, trial: Trial, fold: int, steps: Sequence[Estimator]) -> Prepared:
        """This trial's rows and columns of the fold, passed through `steps`."""
        return self._through(trial, fold, [Blank(trial.without), *steps] if trial.without else list(steps))

    def _through(self, trial: Trial, fold: int, steps: list[Estimator]) -> Prepared:
        key = fold, trial.size(self.problem, fold), signature(steps)
        if key not in self._cache:
            self._cache[key] = (
                self._extend(self._through(trial, fold, steps[:-1]), steps[-1]) if steps else self._raw(trial, fold)
            )
            self._held += _bytes(self._cache[key].train) + _bytes(self._cache[key].test)
        self._cache.move_to_end(key)
        while len(self._cache) > 1 and self._held > CACHE_BYTES:
            self._drop(next(iter(self._cache)))
        return self._cache[key]

    def _drop(self, key: Key) -> None:
        gone = self._cache.pop(key)
        self._held -= _bytes(gone.train) + _bytes(gone.test)

    def _raw(self, trial: Trial, fold: int) -> Prepared:
        rows = trial.training_rows(self.problem, fold)
        if len(rows) < len(self.problem.folds[fold].train):
            # A learning curve never returns to a smaller subset, so free those now and let this one reuse their memory.
            for key in [key for key in self._cache if key[0] == fold and key[1] < len(rows)]:
                self._drop(key)
        return Prepared(rows, take(self.problem.X, rows), take(self.problem.X, self.problem.folds[fold].test))

    def _extend(self, before: Prepared, step: Estimator) -> Prepared:
        step, labels = single_threaded(step), self.problem.target.labels[before.rows]
        arguments = fit_arguments(step, params=self.problem.params_at(before.rows))
        np.random.seed(self.problem.seed)
        with recording() as caught:
            start = time.thread_time()
            if hasattr(step, "fit_transform"):
                train = step.fit_transform(private(before.train, step), labels, **arguments)
            else:
                train = step.fit(private(before.train), labels, **arguments).transform(private(before.train))
            middle = time.thread_time()
            test = step.transform(private(before.test, step))
        seconds = before.fit_seconds + middle - start, before.predict_seconds + time.thread_time() - middle
        return Prepared(before.rows, train, test, (*before.steps, step), *seconds, (*before.caught, *caught))


def _transforms_as_it_fits(step: Estimator) -> bool:
    if type(step) is Columns:
        encoders = (encoder for _, encoder in getattr(step, "encoders_", ()))
        return not any(isinstance(encoder, Categories) and encoder.means.size for encoder in encoders)
    if type(step) is FeatureUnion:
        return all(_transforms_as_it_fits(inner) for _, inner in step.transformer_list if is_estimator(inner))
    if type(step) in (Pipeline, ColumnTransformer):
        inside = step.steps if type(step) is Pipeline else step.transformers_
        return all(_transforms_as_it_fits(inner) for _, inner, *_ in inside if is_estimator(inner))
    return type(step) in _ROW_BY_ROW or (type(step) is FunctionTransformer and step.func is None)


def scored_training_rows(problem: Problem, trial: Trial, rows: np.ndarray) -> np.ndarray:
    """A random sample of the size that the trial asks for, doubled until it holds enough rows of a rare class."""
    target, size = problem.target, len(rows) if trial.train is True else trial.train
    while size < len(rows):
        sample = np.sort(np.random.default_rng(0).choice(rows, size, replace=False))
        if target.task == "regression":
            return sample
        classes = target.values[sample] if target.positive is None else target.values[sample] == target.positive
        if size - np.bincount(classes).max() >= _FEWEST_RARE_ROWS:
            return sample
        size *= 2
    return rows


@contextmanager
def recording() -> Iterator[list[warnings.WarningMessage]]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        # CalibratedClassifierCV warns wrongly: `fit_arguments` passes the weights on as `step__sample_weight`.
        warnings.filterwarnings("ignore", "Since Pipeline does not appear to accept sample_weight")
        yield [] if caught is None else caught


def private(X: Features, reader: Estimator = None) -> Features:
    """A copy that an estimator may change in place, or `X` itself for a `reader` that is known not to."""
    return X if isinstance(X, np.ndarray) and _only_reads(reader) else copied(X)


def _only_reads(estimator: Estimator) -> bool:
    """scikit-learn's estimators leave their input alone, unless they are told not to copy or run someone's code."""
    return type(estimator).__module__.startswith("sklearn.") and all(
        isinstance(value, str | int | float | None) and (value or not name.startswith("copy"))
        for name, value in settings_of(estimator).items()
    )


def _bytes(X: Any) -> int:
    shape = getattr(X, "shape", None)
    return 12 * X.nnz if hasattr(X, "nnz") else 10 * int(np.prod(shape)) if shape else 8 * len(X)
