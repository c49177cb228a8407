"""Logistic regression: one plain fit and one Hessian start every stronger penalty and every subset of columns.

The user's solver may stop short of the optimum, and that must show. So it is run for real on the hardest trial, the
one with the weakest penalty and every column. Only if it gets to the optimum with iterations to spare are the easier
trials solved here. Otherwise the next hardest is put to the same test.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_class_weight

from trynext.data.frames import Features
from trynext.engine.fitting import fit_plainly
from trynext.engine.predicting import from_probabilities
from trynext.engine.preparing import Preparer
from trynext.engine.shortcuts.lineage import dropped_columns, sources
from trynext.engine.shortcuts.pipeline_parts import PipelineParts, is_positive
from trynext.engine.shortcuts.shared import PlainSeconds, SharedFold, dense
from trynext.engine.trial import Fit, Trial, WarningKind
from trynext.pipelines.parts import Estimator, split
from trynext.pipelines.penalty import penalty_of, uses_alpha
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem
from trynext.solvers import logistic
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
# The plain fit has reached the optimum if its cost is within this share of the least.
MAX_SHORTFALL = 5e-5
# Under a heavy penalty, probabilities can be so close that the solver's last digits pick the class. A trial is fitted
# plainly if more than this share of rows have their two best classes within ten times the solver's tolerance.
MAX_TIED_SHARE = 0.02
_CHECKED_ROWS = 500
# This many models are solved side by side.
_BATCH = 32

_UNDERSTOOD = {"C", "alpha", "solver", "max_iter", "tol", "class_weight", "random_state"}


class LogisticPath:
    share = 0.5

    def key(self, trial: Trial, problem: Problem) -> Hashable | None:
        parts = PipelineParts.of(trial)
        if parts.kind is not LogisticRegression or parts.final is not parts.model or sparse.issparse(problem.X):
            return None
        model = parts.model
        known = model.solver in ("auto", "lbfgs", "newton-cg", "newton-cholesky") and parts.changes_only(_UNDERSTOOD)
        fewest = MIN_ROWS_WITHOUT_COLUMNS if trial.without else MIN_ROWS
        large = problem.task == "classification" and trial.size(problem, 0) >= fewest
        name = "alpha" if uses_alpha(model) else "C"
        usable = known and large and is_positive(getattr(model, name))
        return (parts.key(name), name, repr(trial.rows)) if usable else None

    def fit(self, preparer: Preparer, trials: Sequence[Trial], fold: int) -> dict[Trial, Fit]:
        shared = SharedFold(preparer, replace(trials[0], without=()), fold)
        X = dense(shared.prepared.train)
        return {} if X is None else _PathSolver(shared, X.astype(float, copy=False)).fits(preparer, trials)


def _c(trial: Trial) -> float:
    return 1 / penalty_of(PipelineParts.of(trial).model)


class _PathSolver:
    """Costs here are means over the rows, as scikit-learn's tolerance is."""

    def __init__(self, shared: SharedFold, X: np.ndarray) -> None:
        self.shared, self.X = shared, X
        self.classes = np.flatnonzero(np.bincount(shared.y))
        self.shape = 1 if len(self.classes) == 2 else len(self.classes), X.shape[1] + 1
        self.traced = sources(shared.prepared.steps, shared.problem.columns)
        codes, model = np.searchsorted(self.classes, shared.y), shared.parts.model
        weights = np.ones(len(X)) if shared.weights is None else shared.weights
        if model.class_weight is not None:
            labels = shared.problem.target.classes[self.classes]
            by_class = compute_class_weight(model.class_weight, classes=labels, y=labels[codes], sample_weight=weights)
            weights = weights * by_class[codes]
        self.total = weights.sum()
        self.shares = weights / self.total
        self.sums = partial(logistic.loss_and_gradient, X, codes, self.shares)
        self.hessian: np.ndarray | None = None

    def fits(self, preparer: Preparer, trials: Sequence[Trial]) -> dict[Trial, Fit]:
        fits: dict[Trial, Fit] = {}
        if np.prod(self.shape) > min(MAX_WEIGHTS, len(self.X) / 2):
            return fits
        waiting = [trial for trial in trials if self.traced is not None or not trial.without]
        waiting.sort(key=lambda trial: (-_c(trial), len(trial.without)))
        while len(waiting) > (3 if waiting and waiting[0].without else 2):
            hardest = waiting[0]
            probe = fit_plainly(preparer, replace(hardest, without=(), train=False, keep=True), self.shared.fold)
            model = None if probe.error else split(probe.fitted)[1]
            if not hardest.without:
                own = {} if model is None else {hardest: _theta(model)}
                train = self.shared.train_scores(list(own), partial(self._predict, own)).get(hardest)
                fits[waiting.pop(0)] = replace(probe, train=train, fitted=None)
            # A deprecation warning does not mean that the fit went wrong.
            clean = all(warning.kind is WarningKind.FUTURE for warning in probe.warnings)
            if model is not None and clean and self._has_converged(model, len(waiting)):
                return fits | self._solve(waiting, model, probe)
            waiting = [trial for trial in waiting if _c(trial) < _c(hardest)]
        return fits

    def _strength(self, C: float) -> float:
        return 1 / (C * self.total)

    def _has_converged(self, model: Estimator, waiting: int) -> bool:
        iterations, theta = int(model.n_iter_.max()), _theta(model)
        if SPARE_FACTOR * iterations + SPARE_ITERATIONS > model.max_iter:
            return False
        if PAYBACK * theta.size / WEIGHTS_A_PASS > (iterations + SPARE_ITERATIONS) * waiting:
            return False
        strength = self._strength(1 / penalty_of(model))
        (loss,), (gradient,) = self.sums(theta[None])
        self.gradient = gradient.ravel()
        penalties = logistic.penalty(strength, self.shape)
        slope, cost = self.gradient + penalties * theta.ravel(), loss + penalties @ theta.ravel() ** 2 / 2

        def is_near(hessian: np.ndarray) -> bool:
            step = np.linalg.solve(logistic.curvature(hessian, penalties, self.shape), slope)
            return bool(np.abs(slope).max() <= model.tol and slope @ step / 2 <= MAX_SHORTFALL * cost)

        # An earlier probe's Hessian is accurate enough to reject this fit, which saves computing a new one.
        if self.hessian is not None and not is_near(self.hessian):
            return False
        self.hessian = logistic.hessian(self.X, self.shares, theta)
        return is_near(self.hessian)

    def _solve(self, trials: Sequence[Trial], model: Estimator, probe: Fit) -> dict[Trial, Fit]:
        assert self.hessian is not None
        # Each trial starts at the minimum of the loss's quadratic approximation at the probe, plus its own penalty.
        target = self.hessian @ _theta(model).ravel() - self.gradient
        thetas: dict[Trial, np.ndarray] = {}
        for start in range(0, len(trials), _BATCH):
            batch = trials[start : start + _BATCH]
            inverses = np.array(list(self._inverses(batch, self.hessian)))
            penalties = np.array([logistic.penalty(self._strength(_c(trial)), self.shape) for trial in batch])
            starts = (inverses @ target).reshape(-1, *self.shape)
            solved = logistic.minimize(
                lambda stack, _: self.sums(stack), starts, penalties, 100 * model.tol**2, 10 * model.tol, inverses
            )
            thetas |= {trial: theta for trial, theta in zip(batch, solved, strict=True) if self._is_decisive(theta)}

        prepared = self.shared.prepared
        alone = PlainSeconds(probe.fit_seconds - prepared.fit_seconds, probe.predict_seconds - prepared.predict_seconds)
        return self.shared.fits(list(thetas), partial(self._predict, thetas), lambda *_: alone)

    def _predict(self, thetas: dict[Trial, np.ndarray], X: Features, some: Sequence[Trial]) -> Iterator[Prediction]:
        for start in range(0, len(some), _BATCH):
            stack = np.array([thetas[trial] for trial in some[start : start + _BATCH]])
            yield from map(self._prediction, margins(np.asarray(X, dtype=float), stack))

    def _is_decisive(self, theta: np.ndarray) -> bool:
        if not np.isfinite(theta).all():
            return False
        probabilities, _ = logistic.probabilities_of(margins(self.X[:: 1 + len(self.X) // _CHECKED_ROWS], theta))
        second, best = (1 - probabilities[0], probabilities[0]) if len(theta) == 1 else np.sort(probabilities, 0)[-2:]
        return np.mean(np.abs(best - second) < 10 * self.shared.parts.model.tol) <= MAX_TIED_SHARE

    def _inverses(self, trials: Sequence[Trial], hessian: np.ndarray) -> Iterator[np.ndarray]:
        """For each trial, the inverse Hessian of the weights that it has, with zeros for the others."""
        whole = {
            C: np.linalg.inv(logistic.curvature(hessian, logistic.penalty(self._strength(C), self.shape), self.shape))
            for C in set(map(_c, trials))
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


def _theta(model: Estimator) -> np.ndarray:
    return np.column_stack([model.coef_, model.intercept_]).astype(float)
