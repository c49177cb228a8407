"""Logistic regression. The user's solver may stop short of the optimum, and that must show.

So it is run for real on the hardest trial, the one with the weakest penalty and every column. If this probe gets to the
optimum with iterations to spare, its Hessian starts every trial, and a few quasi-Newton steps finish them.

Otherwise scikit-learn's own L-BFGS is run for all penalties in step. One pass over the rows serves them all, and each
stops where its plain fit would.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_class_weight

from trynext.data.frames import Features
from trynext.engine.fitting import fit_plainly
from trynext.engine.predicting import from_probabilities
from trynext.engine.preparing import Preparer
from trynext.engine.shortcuts.lineage import dropped_columns, sources
from trynext.engine.shortcuts.pipeline_parts import PipelineParts, is_count, is_positive
from trynext.engine.shortcuts.shared import CALL_SECONDS, PlainSeconds, SharedFold, Stopwatch, dense
from trynext.engine.trial import Fit, FitWarning, Trial, WarningKind
from trynext.pipelines.parts import split
from trynext.pipelines.penalty import penalty_of, uses_alpha
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem
from trynext.solvers import logistic
from trynext.solvers.lockstep import minimize_in_step
from trynext.solvers.logistic import margins

# Smaller tables fit in a millisecond or two, and one row that changes sides shows in their score.
MIN_ROWS = 500
# A trial without some columns also saves preparing the others anew, which on a small table is most of its work.
MIN_ROWS_WITHOUT_COLUMNS = 100
# With more weights than this, inverting a Hessian for each trial costs more than the plain fits.
MAX_WEIGHTS = 500
# A Hessian of w weights costs about w / WEIGHTS_A_PASS passes over the rows.
WEIGHTS_A_PASS = 20
# It may only show that plain fits are needed after all, so it is computed only if those cost this many times as much.
PAYBACK = 5
# An easier trial is taken to need at most SPARE_FACTOR × the hardest one's iterations + SPARE_ITERATIONS.
SPARE_FACTOR, SPARE_ITERATIONS = 2, 10
# A probe that needs more iterations than this seldom ends at the optimum, so a curve goes on in step instead.
QUICK_ITERATIONS = 30
# Where a column's mean square is above this, L-BFGS magnifies rounding so much that only a plain fit repeats its steps.
MAX_SQUARE = 100
# The plain fit has reached the optimum if its cost is within this share of the least.
MAX_SHORTFALL = 5e-5
# Under a heavy penalty, probabilities can be so close that the solver's last digits pick the class. A trial is fitted
# plainly if more than this share of rows have their two best classes within ten times the solver's tolerance.
MAX_TIED_SHARE = 0.02
_CHECKED_ROWS = 500
# This many models are solved side by side.
_BATCH = 32

_LBFGS = ("auto", "lbfgs")
# What scikit-learn gives SciPy's L-BFGS, beside the model's `max_iter` and `tol`.
_LBFGS_OPTIONS = {"maxls": 50, "ftol": 64 * np.finfo(float).eps}
_UNDERSTOOD = {"C", "alpha", "solver", "max_iter", "tol", "class_weight", "random_state"}


class LogisticPath:
    share = 0.5

    def key(self, trial: Trial, problem: Problem) -> Hashable | None:
        parts = PipelineParts.of(trial)
        if parts.kind is not LogisticRegression or parts.final is not parts.model or sparse.issparse(problem.X):
            return None
        model = parts.model
        known = model.solver in (*_LBFGS, "newton-cg", "newton-cholesky") and parts.changes_only(_UNDERSTOOD)
        fewest = MIN_ROWS_WITHOUT_COLUMNS if trial.without else MIN_ROWS
        large = problem.task == "classification" and trial.size(problem, 0) >= fewest
        name = "alpha" if uses_alpha(model) else "C"
        usable = known and large and is_positive(getattr(model, name)) and is_positive(model.tol)
        usable = usable and is_count(model.max_iter)
        return (parts.key(name), name, repr(trial.rows)) if usable else None

    def fit(self, preparer: Preparer, trials: Sequence[Trial], fold: int) -> dict[Trial, Fit]:
        shared = SharedFold(preparer, replace(trials[0], without=()), fold)
        X = dense(shared.prepared.train)
        if X is None or not np.ptp(shared.y):
            return {}
        solver = _PathSolver(shared, X)
        fits = solver.from_optimum(preparer, trials)
        return fits | solver.in_step([trial for trial in trials if trial not in fits and not trial.without])


def _c(trial: Trial) -> float:
    return 1 / penalty_of(PipelineParts.of(trial).model)


class _Stop(NamedTuple):
    """Where the user's solver stopped, and what it took."""

    theta: np.ndarray
    iterations: int
    seconds: float
    warnings: tuple[FitWarning, ...]


class _PathSolver:
    """Costs here are means over the rows, as scikit-learn's tolerance is."""

    def __init__(self, shared: SharedFold, X: np.ndarray) -> None:
        self.shared, self.model, self.X = shared, shared.parts.model, X.astype(float, copy=False)
        # In single precision, scikit-learn's L-BFGS takes other steps.
        self.is_lbfgs = self.model.solver in _LBFGS and X.dtype == float
        self.classes = np.flatnonzero(np.bincount(shared.y))
        self.shape = 1 if len(self.classes) == 2 else len(self.classes), X.shape[1] + 1
        self.traced = sources(shared.prepared.steps, shared.problem.columns)
        codes, class_weight = np.searchsorted(self.classes, shared.y), self.model.class_weight
        weights = np.ones(len(X)) if shared.weights is None else shared.weights
        if class_weight is not None:
            labels = shared.problem.target.classes[self.classes]
            by_class = compute_class_weight(class_weight, classes=labels, y=labels[codes], sample_weight=weights)
            weights = weights * by_class[codes]
        self.total = weights.sum()
        self.shares = weights / self.total
        self.sums = partial(logistic.loss_and_gradient, self.X, codes, self.shares)

    def in_step(self, trials: Sequence[Trial]) -> dict[Trial, Fit]:
        if (
            len(trials) < 2
            or not self.is_lbfgs
            or np.einsum("ij,ij->j", self.X, self.X).max() > MAX_SQUARE * len(self.X)
        ):
            return {}
        stops: dict[Trial, _Stop] = {}
        size = max(1, _BATCH // self.shape[0])
        for start in range(0, len(trials), size):
            batch = trials[start : start + size]
            stops |= zip(batch, self._lbfgs(batch, self.model.max_iter), strict=True)
        fits = self._fits({trial: stop.theta for trial, stop in stops.items()}, lambda trial: stops[trial].seconds)
        return {trial: replace(fit, warnings=fit.warnings + stops[trial].warnings) for trial, fit in fits.items()}

    def from_optimum(self, preparer: Preparer, trials: Sequence[Trial]) -> dict[Trial, Fit]:
        trials = [trial for trial in trials if self.traced is not None or not trial.without]
        if len(trials) < 3 or np.prod(self.shape) > min(MAX_WEIGHTS, len(self.X) / 2):
            return {}
        hardest, most = max(trials, key=_c), (self.model.max_iter - SPARE_ITERATIONS) // SPARE_FACTOR
        if self.is_lbfgs and not any(trial.without for trial in trials):
            most = min(most, QUICK_ITERATIONS)
        probe = self._lbfgs([hardest], most + 1)[0] if self.is_lbfgs else self._plain_fit(preparer, hardest)
        if probe is None or probe.warnings or probe.iterations > most:
            return {}
        if PAYBACK * probe.theta.size / WEIGHTS_A_PASS > (probe.iterations + SPARE_ITERATIONS) * len(trials):
            return {}
        (loss,), (gradient,) = self.sums(probe.theta[None])
        hessian, theta = logistic.hessian(self.X, self.shares, probe.theta), probe.theta.ravel()
        penalties = self._penalties(_c(hardest))
        slope, cost = gradient.ravel() + penalties * theta, loss + penalties @ theta**2 / 2
        step = np.linalg.solve(logistic.curvature(hessian, penalties, self.shape), slope)
        if not (np.abs(slope).max() <= self.model.tol and slope @ step / 2 <= MAX_SHORTFALL * cost):
            return {}
        return self._fits(self._solve(trials, hessian, hessian @ theta - gradient.ravel()), lambda _: probe.seconds)

    def _penalties(self, C: float) -> np.ndarray:
        return logistic.penalty(1 / (C * self.total), self.shape)

    def _plain_fit(self, preparer: Preparer, trial: Trial) -> _Stop | None:
        fit = fit_plainly(preparer, replace(trial, without=(), train=False, keep=True), self.shared.fold)
        if fit.error:
            return None
        model = split(fit.fitted)[1]
        theta = np.column_stack([model.coef_, model.intercept_]).astype(float)
        # A deprecation warning does not mean that the fit went wrong.
        warnings = tuple(each for each in fit.warnings if each.kind is not WarningKind.FUTURE)
        return _Stop(theta, int(model.n_iter_.max()), fit.fit_seconds - self.shared.prepared.fit_seconds, warnings)

    def _lbfgs(self, trials: Sequence[Trial], iterations: int) -> list[_Stop]:
        penalties = np.array([self._penalties(_c(trial)) for trial in trials])

        def costs(points: np.ndarray, places: list[int]) -> tuple[np.ndarray, np.ndarray]:
            losses, gradients = self.sums(points.reshape(-1, *self.shape))
            pull = penalties[places] * points
            return losses + (pull * points).sum(axis=1) / 2, gradients.reshape(points.shape) + pull

        watch, starts = Stopwatch(), np.zeros(penalties.shape)
        if not np.isfinite(costs(starts[:1], [0])[1]).all():
            raise ValueError("the training rows hold NaN or infinity")
        a_pass, stops = watch.seconds, []
        options = {"maxiter": iterations, "gtol": self.model.tol, **_LBFGS_OPTIONS}
        for end in minimize_in_step(costs, starts, method="L-BFGS-B", options=options):
            text = f"ConvergenceWarning: lbfgs failed to converge after {end.nit} iteration(s) (status={end.status}):"
            warnings = () if end.success else (FitWarning(WarningKind.CONVERGENCE, text),)
            stops.append(_Stop(end.x.reshape(self.shape), end.nit, a_pass * end.nfev, warnings))
        return stops

    def _solve(self, trials: Sequence[Trial], hessian: np.ndarray, target: np.ndarray) -> dict[Trial, np.ndarray]:
        """Each trial starts at the minimum of the loss's quadratic approximation at the probe, plus its own penalty."""
        thetas: dict[Trial, np.ndarray] = {}
        tol = self.model.tol
        for start in range(0, len(trials), _BATCH):
            batch = trials[start : start + _BATCH]
            inverses = np.array(list(self._inverses(batch, hessian)))
            penalties = np.array([self._penalties(_c(trial)) for trial in batch])
            starts = (inverses @ target).reshape(-1, *self.shape)
            solved = logistic.minimize(
                lambda stack, _: self.sums(stack), starts, penalties, 100 * tol**2, 10 * tol, inverses
            )
            thetas |= {trial: theta for trial, theta in zip(batch, solved, strict=True) if self._is_decisive(theta)}
        return thetas

    def _fits(self, thetas: dict[Trial, np.ndarray], fit_seconds: Callable[[Trial], float]) -> dict[Trial, Fit]:
        def alone(trial: Trial, predicting: float) -> PlainSeconds:
            return PlainSeconds(fit_seconds(trial), CALL_SECONDS + predicting / len(thetas))

        return self.shared.fits(list(thetas), partial(self._predict, thetas), alone)

    def _predict(self, thetas: dict[Trial, np.ndarray], X: Features, some: Sequence[Trial]) -> Iterator[Prediction]:
        for start in range(0, len(some), _BATCH):
            stack = np.array([thetas[trial] for trial in some[start : start + _BATCH]])
            yield from map(self._prediction, margins(np.asarray(X, dtype=float), stack))

    def _is_decisive(self, theta: np.ndarray) -> bool:
        if not np.isfinite(theta).all():
            return False
        probabilities, _ = logistic.probabilities_of(margins(self.X[:: 1 + len(self.X) // _CHECKED_ROWS], theta))
        second, best = (1 - probabilities[0], probabilities[0]) if len(theta) == 1 else np.sort(probabilities, 0)[-2:]
        return np.mean(np.abs(best - second) < 10 * self.model.tol) <= MAX_TIED_SHARE

    def _inverses(self, trials: Sequence[Trial], hessian: np.ndarray) -> Iterator[np.ndarray]:
        """For each trial, the inverse Hessian of the weights that it has, with zeros for the others."""
        whole = {
            C: np.linalg.inv(logistic.curvature(hessian, self._penalties(C), self.shape)) for C in set(map(_c, trials))
        }
        for trial in trials:
            inverse = whole[_c(trial)]
            if self.traced and trial.without:
                out = np.tile(np.append(dropped_columns(trial, self.traced), False), self.shape[0])
                inverse = inverse - inverse[:, out] @ np.linalg.solve(inverse[np.ix_(out, out)], inverse[out])
                inverse[out] = inverse[:, out] = 0
            yield inverse

    def _prediction(self, values: np.ndarray) -> Prediction:
        if not np.isfinite(values).all():
            raise ValueError("the rows to predict hold NaN or infinity")
        problem = self.shared.problem
        if len(values) > 1:
            return from_probabilities(logistic.probabilities_of(values)[0].T, self.classes, problem)
        both = np.empty((2, values.size))
        with np.errstate(over="ignore"):
            np.reciprocal(1 + np.exp(-values[0]), out=both[1])
        np.subtract(1, both[1], out=both[0])
        if len(problem.target.classes) > 2:
            return from_probabilities(both.T, self.classes, problem)
        return Prediction((values[0] > 0).astype(int), both.T, values[0])
