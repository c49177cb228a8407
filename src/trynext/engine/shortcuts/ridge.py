"""Ridge and least squares: one Gram matrix serves every λ, every subset of columns and every larger subset of rows."""

import operator
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import StandardScaler

from trynext.data.frames import Features
from trynext.engine.predicting import from_numbers, scored
from trynext.engine.preparing import Preparer, scored_training_rows
from trynext.engine.shortcuts.lineage import Sources, dropped_columns, sources
from trynext.engine.shortcuts.pipeline_parts import PipelineParts
from trynext.engine.shortcuts.shared import CALL_SECONDS, PlainSeconds, SharedFold, Stopwatch, dense, grouped
from trynext.engine.trial import Fit, Scored, Trial
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem
from trynext.solvers.logistic import margins
from trynext.solvers.moments import Moments
from trynext.solvers.ridge import RidgeSolution

# The limit on machine epsilon × the condition number. Above it, rounding shows in the plain fit's own answer, and
# LinearRegression starts to drop small singular values.
MAX_ERROR = {np.dtype(np.float64): 1e-6, np.dtype(np.float32): 1e-3}
# The limit on machine epsilon × a column's |mean| / spread. Above it, a scaler may take the column for a constant.
MAX_OFFSET_ERROR = {np.dtype(np.float64): 1e-8, np.dtype(np.float32): 1e-5}
# The time of a plain fit, which also checks and copies its input, as a multiple of the time to sum the same rows.
_PASSES = {Ridge: 1.5, LinearRegression: 5.0, StandardScaler: 2.0}
_FIT_CALL_SECONDS = 5e-4
# Below this share of the target's variance, a squared error computed from the sums is mostly rounding.
_MIN_ERROR_SHARE = 1e-4
# The predictions for this many numbers are held at once.
_BATCH_CELLS = 2**23

Lines = dict[Trial, np.ndarray]


class RidgeGram:
    share = 0.01

    def key(self, trial: Trial, problem: Problem) -> Hashable | None:
        parts = PipelineParts.of(trial)
        if parts.kind not in (Ridge, LinearRegression) or problem.task != "regression":
            return None
        if parts.kind is Ridge and not (isinstance(alpha := parts.model.alpha, Real) and 0 <= float(alpha) < np.inf):
            return None
        direct = getattr(parts.model, "solver", "auto") in ("auto", "cholesky", "svd")
        if sparse.issparse(problem.X) or not (
            direct and parts.changes_only({"alpha", "solver", "random_state", "n_jobs"})
        ):
            return None
        return parts.key("alpha"), None if _reads_x(parts) else repr(trial.rows)

    def fit(self, preparer: Preparer, trials: Sequence[Trial], fold: int) -> dict[Trial, Fit]:
        fit = _on_x if _reads_x(PipelineParts.of(trials[0])) else _on_prepared
        return fit(preparer, trials, fold)


def _reads_x(parts: PipelineParts) -> bool:
    """Whether the sums can be taken of `X` itself. A scaler only changes what each weight is penalized by."""
    scalers = [step for step in parts.steps if type(step) is StandardScaler and step.with_std is True]
    return parts.final is parts.model and len(parts.steps) == len(scalers) <= 1


@dataclass(frozen=True)
class _TimedMoments:
    """A scaler sees no weights, so its spreads come from `unweighted`. `seconds` is what the summing took."""

    weighted: Moments
    unweighted: Moments
    seconds: float

    def __add__(self, other: "_TimedMoments") -> "_TimedMoments":
        return _TimedMoments(
            self.weighted + other.weighted, self.unweighted + other.unweighted, self.seconds + other.seconds
        )


class _MomentCache:
    """The problem's numbers, and the sums of the parts that its folds are made of."""

    def __init__(self, problem: Problem, X: np.ndarray) -> None:
        self.problem, self.X = problem, X
        self._tests: dict[int, _TimedMoments] = {}

    @classmethod
    def of(cls, problem: Problem) -> "_MomentCache | None":
        X = dense(problem.X)
        return None if X is None else cls(problem, X)

    def _sum(self, rows: np.ndarray) -> _TimedMoments:
        y, weights, watch = self.problem.target.values, self.problem.weights, Stopwatch()
        weighted = Moments.of(self.X, y, weights, rows)
        seconds = watch.seconds
        return _TimedMoments(weighted, weighted if weights is None else Moments.of(self.X, y, None, rows), seconds)

    def _test(self, fold: int) -> _TimedMoments:
        if fold not in self._tests:
            self._tests[fold] = self._sum(self.problem.folds[fold].test)
        return self._tests[fold]

    def sums(self, rows: np.ndarray, smaller: tuple[np.ndarray, _TimedMoments] | None) -> _TimedMoments:
        """The sums of these rows, reusing those of a `smaller` subset and of any whole test folds among them."""
        left = np.bincount(rows, minlength=len(self.X))
        parts = []
        if smaller is not None and (rest := left - np.bincount(smaller[0], minlength=len(self.X))).min() >= 0:
            left, parts = rest, [smaller[1]]
        for number, fold in enumerate(self.problem.folds):
            # Each test fold's sums are kept, which pays only if they are smaller than its rows.
            if len(fold.test) > self.X.shape[1] and left[fold.test].all():
                rest = left - np.bincount(fold.test, minlength=len(self.X))
                if rest.min() >= 0:
                    left, parts = rest, [*parts, self._test(number)]
        if left.any():
            parts.append(self._sum(np.repeat(np.arange(len(left)), left)))
        return reduce(operator.add, parts)


def _on_x(preparer: Preparer, trials: Sequence[Trial], fold: int) -> dict[Trial, Fit]:
    problem, parts = preparer.problem, PipelineParts.of(trials[0])
    table = preparer.kept(_MomentCache.of)
    if table is None:
        return {}
    passes = sum(_PASSES[type(part)] for part in (*parts.steps, parts.model))
    lines: dict[Any, Any] = {}
    fitted: dict[Any, Any] = {}
    trains, smaller = {}, None
    for group in sorted(
        grouped(trials, lambda trial: trial.size(problem, fold)), key=lambda same: same[0].size(problem, fold)
    ):
        rows = group[0].training_rows(problem, fold)
        if len(rows) > table.X.shape[1]:
            smaller = rows, (sums := table.sums(rows, smaller))
            scales = sums.unweighted.spreads if parts.steps else None
            lines |= _lines(group, sums.weighted, scales, problem.columns, table.X.dtype)
            fitted |= dict.fromkeys(group, (rows, passes * sums.seconds + (1 + len(parts.steps)) * _FIT_CALL_SECONDS))
            for trial in (trial for trial in group if trial.train is True and trial in lines):
                trains[trial] = _from_sums(problem, rows, sums.weighted, lines[trial])
    test, fits = problem.folds[fold].test, {}
    X_test, watch = table.X[test], Stopwatch()
    tests = dict(zip(lines, _outputs(X_test, list(lines.values())), strict=True))
    predict_seconds = (1 + 2 * len(parts.steps)) * (CALL_SECONDS + watch.seconds / max(1, len(lines)) ** 0.5)
    for trial, outputs in tests.items():
        score = scored(problem, test, from_numbers(outputs), problem.units(fold))
        fits[trial] = Fit(score, trains.get(trial), fitted[trial][1], predict_seconds)
    asking = [trial for trial in lines if trial.train and not trains.get(trial)]
    for trial, outputs in zip(asking, _outputs(table.X, [lines[trial] for trial in asking]), strict=True):
        rows = scored_training_rows(problem, trial, fitted[trial][0])
        fits[trial] = replace(fits[trial], train=scored(problem, rows, from_numbers(outputs[rows])))
    return fits


def _from_sums(problem: Problem, rows: np.ndarray, moments: Moments, line: np.ndarray) -> Scored | None:
    """A score that depends only on the squared error needs no pass over the rows, and comes without predictions."""
    error, total = moments.squared_error(line), moments.scatter[-1, -1]
    if not error > _MIN_ERROR_SHARE * total > 0:
        return None
    score = {
        "r2": 1 - error / total,
        "neg_mean_squared_error": -error / moments.weight,
        "neg_root_mean_squared_error": -((error / moments.weight) ** 0.5),
    }.get(problem.metric.name)
    return None if score is None else Scored(rows, float(score), None)


def _on_prepared(preparer: Preparer, trials: Sequence[Trial], fold: int) -> dict[Trial, Fit]:
    shared = SharedFold(preparer, replace(trials[0], without=()), fold)
    X, traced = dense(shared.prepared.train), sources(shared.prepared.steps, shared.problem.columns)
    if X is None or X.shape[1] >= len(X):
        return {}
    watch = Stopwatch()
    moments = Moments.of(X, shared.y, shared.weights)
    fit_seconds = _PASSES[type(shared.parts.model)] * watch.seconds + _FIT_CALL_SECONDS
    lines = _lines(trials, moments, None, traced, X.dtype)

    def predict(X: Features, some: Sequence[Trial]) -> Iterator[Prediction]:
        return map(shared.numbers, _outputs(np.asarray(X, dtype=float), [lines[trial] for trial in some]))

    return shared.fits(
        list(lines), predict, lambda _, seconds: PlainSeconds(fit_seconds, CALL_SECONDS + seconds / len(lines) ** 0.5)
    )


def _lines(
    trials: Sequence[Trial], moments: Moments, scales: np.ndarray | None, traced: Sources | None, dtype: np.dtype
) -> Lines:
    """The weights, with the intercept last, of each trial that is well enough conditioned to match a plain fit."""
    rounding = np.finfo(dtype).eps
    lines: dict[Any, Any] = {}
    if not (moments.weight and np.isfinite(moments.scatter).all()):
        return {}
    varying = moments.spreads > 0
    offset = np.max(np.abs(moments.means[:-1][varying]) / moments.spreads[varying], initial=1)
    if offset * rounding > MAX_OFFSET_ERROR[dtype]:
        return {}
    for group in grouped(trials, _alpha):
        try:
            solved = RidgeSolution.solve(moments, _alpha(group[0]), scales)
        except np.linalg.LinAlgError:
            continue
        if solved.condition * rounding <= MAX_ERROR[dtype]:
            known = (trial for trial in group if traced is not None or not trial.without)
            lines |= {
                trial: np.append(*solved.line(dropped_columns(trial, traced) if traced and trial.without else None))
                for trial in known
            }
    return lines


def _alpha(trial: Trial) -> float:
    return float(getattr(PipelineParts.of(trial).model, "alpha", 0))


def _outputs(X: np.ndarray, lines: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    size = max(1, _BATCH_CELLS // len(X))
    for start in range(0, len(lines), size):
        yield from margins(X, np.array(lines[start : start + size]))
