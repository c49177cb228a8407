"""Fits and scores one trial on one fold without a shortcut. This is called a plain fit."""

import io
import os
import sys
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache

import numpy as np
from joblib import parallel_config
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from threadpoolctl import ThreadpoolController

from trynext.data.frames import Features
from trynext.engine.in_time import observe_targets, time_arguments, with_times
from trynext.engine.interrupt import forcing_interrupt
from trynext.engine.predicting import ScorerFailed, predict, scored, scored_by_scorer
from trynext.engine.preparing import Prepared, Preparer, private, recording, scored_training_rows
from trynext.engine.trial import Failure, Fit, FitWarning, Outcome, Scored, Trial, WarningKind
from trynext.errors import InputError
from trynext.pipelines.parts import Estimator, parts, single_threaded, split
from trynext.pipelines.routing import fit_arguments
from trynext.problem.metrics.standard import Scorer
from trynext.problem.problem import Problem

_MESSAGE_LENGTH = 400
_THREADS_VARIABLE = "OMP_NUM_THREADS"
# NumPy's seed, the warning filters and standard output belong to the whole process, so calls from threads take turns.
_turn = threading.RLock()


@cache
def _thread_pools(loaded: tuple[bool, ...]) -> ThreadpoolController:
    """Finding thread pools is slow. `loaded` is the cache key: it changes when a library with a pool is imported."""
    return ThreadpoolController()


@contextmanager
def isolated() -> Iterator[None]:
    """Fit on one thread, so that no result depends on the number of cores, and restore NumPy's seed afterwards.

    What a model prints is dropped, since hundreds of fits would each print it.
    """
    pools = _thread_pools(tuple(name in sys.modules for name in ("lightgbm", "xgboost", "torch")))
    with (
        forcing_interrupt(),
        _turn,
        pools.limit(limits=1),
        parallel_config(backend="sequential"),
        redirect_stdout(io.StringIO()),
        config_context(enable_metadata_routing=False),
    ):
        state = np.random.get_state()
        try:
            yield
        finally:
            np.random.set_state(state)


def fit_plainly(preparer: Preparer, trial: Trial, fold: int) -> Fit:
    """Whatever the estimator or the scorer raises becomes the fit's `error`."""
    try:
        with recording() as caught:
            return _fit(preparer, trial, fold, caught)
    except (Exception, SystemExit) as error:
        return Fit(error=describe(error), failure=_failure_of(error))


def _failure_of(error: BaseException) -> Failure:
    if isinstance(error, MemoryError):
        return Failure.OUT_OF_MEMORY
    if isinstance(error, ScorerFailed):
        return Failure.SCORER
    return Failure.BAD_INPUT if isinstance(error, InputError) else Failure.RAISED


def raise_again(outcome: Outcome) -> None:
    """Repeat a fit that raised, so that the caller gets the exception itself and its traceback."""
    for fold, fit in outcome.fits.items():
        # A fit that hung or crashed must not be repeated in this process.
        if fit.failure in (Failure.RAISED, Failure.SCORER, Failure.OUT_OF_MEMORY):
            with isolated(), recording() as caught:
                try:
                    _fit(Preparer(outcome.problem), outcome.trial, fold, caught)
                except ScorerFailed as failed:
                    raise failed.__cause__ or failed from None


def _fit(preparer: Preparer, trial: Trial, fold: int, caught: list[warnings.WarningMessage]) -> Fit:
    problem = preparer.problem
    steps, final = split(trial.estimator)
    prepared = preparer.prepare(trial, fold, [step for _, step in steps])
    rows = prepared.rows
    final, fit_seconds = fit_final(problem, final, private(prepared.train, final), problem.target.labels[rows], rows)
    observe_targets(final, problem)
    start = time.thread_time()
    test = _score(problem, prepared, final, problem.folds[fold].test, problem.units(fold))
    seconds = prepared.fit_seconds + fit_seconds, prepared.predict_seconds + time.thread_time() - start
    train = _score(problem, prepared, final, scored_training_rows(problem, trial, rows), None) if trial.train else None
    kept = _whole(prepared, final, trial.names) if trial.keep else None
    return Fit(test, train, *seconds, summarize([*prepared.caught, *caught]), kept)


def fit_final(
    problem: Problem, final: Estimator, X: Features, y: np.ndarray, rows: np.ndarray
) -> tuple[Estimator, float]:
    """A copy fitted to `X` and `y`, which stand for these rows of the problem, and the seconds that it took."""
    final = single_threaded(final)
    groups = None if problem.groups is None else problem.groups[rows]
    arguments = fit_arguments(final, problem.weights_at(rows), groups, problem.params_at(rows))
    np.random.seed(problem.seed)
    start = time.thread_time()
    with _without_counting_cores(final):
        final.fit(X, y, **arguments, **time_arguments(final, problem, rows))
    return final, time.thread_time() - start


@contextmanager
def _without_counting_cores(final: Estimator) -> Iterator[None]:
    """Unless this variable is set, histogram boosting reads the system's limits on cores again for every tree."""
    counts = any(
        isinstance(part, HistGradientBoostingClassifier | HistGradientBoostingRegressor) for part in parts(final)
    )
    if not counts or _THREADS_VARIABLE in os.environ:
        yield
        return
    os.environ[_THREADS_VARIABLE] = "1"
    try:
        yield
    finally:
        del os.environ[_THREADS_VARIABLE]


def _score(
    problem: Problem, prepared: Prepared, final: Estimator, rows: np.ndarray, units: np.ndarray | None
) -> Scored:
    final = with_times(final, problem, rows)
    if isinstance(problem.metric, Scorer):
        return scored_by_scorer(problem, problem.metric, _whole(prepared, final), rows, units)
    X = private(prepared.as_new(problem.X, rows) if units is None else prepared.test, final)
    return scored(problem, rows, predict(final, X, problem, only_to_score=units is None), units)


def _whole(prepared: Prepared, final: Estimator, names: Sequence[str] = ()) -> Estimator:
    """The fitted steps as one pipeline, under the user's step names, or numbered if nested pipelines repeat a name."""
    steps = [*prepared.steps, final]
    names = names if len(set(names)) == len(names) == len(steps) else [f"step_{at}" for at in range(len(steps))]
    return Pipeline(list(zip(names, steps, strict=True))) if prepared.steps else final


def summarize(caught: Iterable[warnings.WarningMessage]) -> tuple[FitWarning, ...]:
    """Each distinct warning once."""
    found = (
        FitWarning(_kind_of(each.category), f"{each.category.__name__}: {_first_line(each.message)}") for each in caught
    )
    return tuple(dict.fromkeys(found))


def _kind_of(category: type[Warning]) -> WarningKind:
    if issubclass(category, ConvergenceWarning):
        return WarningKind.CONVERGENCE
    return WarningKind.FUTURE if issubclass(category, FutureWarning) else WarningKind.OTHER


def describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return f"MemoryError: {_first_line(error) or 'it ran out of memory'}"
    if isinstance(error, ScorerFailed):
        return _first_line(error)
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {_first_line(error)}"


def _first_line(message: object) -> str:
    return str(message).strip().partition("\n")[0][:_MESSAGE_LENGTH]
