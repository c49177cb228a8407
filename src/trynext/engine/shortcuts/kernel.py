"""Gaussian SVMs: one kernel matrix serves every C."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.svm import SVC, SVR, OneClassSVM

from trynext.data.frames import Features
from trynext.engine.predicting import predict
from trynext.engine.preparing import Preparer
from trynext.engine.shortcuts.pipeline_parts import PipelineParts, is_positive, same_input
from trynext.engine.shortcuts.shared import PlainSeconds, SharedFold, Stopwatch, dense
from trynext.engine.trial import Fit, Trial
from trynext.pipelines.parts import Estimator
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem

# The matrix takes 8 bytes for each pair of training rows: about 300 MB at most.
MAX_ROWS = 6_000
# libsvm needs the kernel of the support vectors only, so a whole matrix pays only when a few trials share it.
MIN_TRIALS = 3
# Above this γ‖x‖², rounding makes the matrix differ from the kernel that libsvm would compute.
MAX_EXPONENT = 1e6
# libsvm's own way of computing the kernel is timed on this many rows.
_TIMED_ROWS = 256

_MODELS = {"classification": SVC, "regression": SVR}
_UNDERSTOOD = {"C", "gamma", "epsilon", "tol", "class_weight", "shrinking", "cache_size", "random_state"}


class KernelMatrix:
    share = 0.4

    def key(self, trial: Trial, problem: Problem) -> Hashable | None:
        parts = PipelineParts.of(trial)
        if parts.kind is not _MODELS[problem.task] or sparse.issparse(problem.X) or trial.size(problem, -1) > MAX_ROWS:
            return None
        gamma = parts.model.gamma
        known = parts.changes_only(_UNDERSTOOD) and (is_positive(gamma) or gamma in ("scale", "auto"))
        # libsvm leaves out rows of no weight, and then numbers the rest in a way that a given matrix does not follow.
        weighed = problem.weights is None or problem.weights.all()
        return (parts.key("C", "epsilon"), same_input(trial)) if known and weighed else None

    def fit(self, preparer: Preparer, trials: Sequence[Trial], fold: int) -> dict[Trial, Fit]:
        shared = SharedFold(preparer, trials[0], fold)
        X = dense(shared.prepared.train)
        if X is None or len(trials) < MIN_TRIALS:
            return {}
        kernel = _Kernel(X.astype(float), shared.parts.model.gamma)
        if not kernel.gamma * kernel.norms.max() < MAX_EXPONENT:
            return {}
        matrix = kernel.to(X)
        # Checking the whole matrix for NaN on every call would take as long as a small fit.
        with config_context(assume_finite=True):
            models = {
                trial: shared.fit_model(clone(PipelineParts.of(trial).model).set_params(kernel="precomputed"), matrix)
                for trial in trials
            }

        def predict_all(rows: Features, some: Sequence[Trial]) -> list[Prediction]:
            values = matrix if rows is shared.prepared.train else kernel.to(np.asarray_chkfinite(rows, dtype=float))
            with config_context(assume_finite=True):
                return [_prediction(shared, models[trial][0], values) for trial in some]

        each_value = kernel.libsvm_seconds()

        def cost(trial: Trial, _: float) -> PlainSeconds:
            model, seconds = models[trial]
            a_row = each_value * len(model.support_)
            return PlainSeconds(seconds + a_row * len(X), a_row * len(shared.problem.folds[fold].test))

        return shared.fits(trials, predict_all, cost)


class _Kernel:
    def __init__(self, X: np.ndarray, gamma: float | str) -> None:
        self.X, self.norms = X, (X**2).sum(axis=1)
        if isinstance(gamma, str):
            variance = X.var() if gamma == "scale" else 1.0
            gamma = 1 / (X.shape[1] * variance) if variance else 1.0
        self.gamma = float(gamma)

    def to(self, rows: np.ndarray) -> np.ndarray:
        """The kernel between these rows and the training rows. The whole exponent is one matrix product."""
        rows = rows.astype(float, copy=False)
        left = np.column_stack([rows, (rows**2).sum(axis=1), np.ones(len(rows))])
        right = np.column_stack([2 * self.X, -np.ones(len(self.X)), -self.norms])
        exponents = left @ (self.gamma * right).T
        return np.exp(exponents, out=exponents)

    def libsvm_seconds(self) -> float:
        """The time that libsvm takes for one value of the kernel, to estimate what a plain fit would take."""
        rows = self.X[:_TIMED_ROWS]
        model = OneClassSVM(gamma=self.gamma, nu=0.9).fit(rows)
        watch = Stopwatch()
        model.predict(rows)
        return watch.seconds / (len(rows) * len(model.support_))


def _prediction(shared: SharedFold, model: Estimator, values: np.ndarray) -> Prediction:
    problem = shared.problem
    if len(problem.target.classes) > 2:
        return predict(model, values, problem)
    weights = np.zeros(values.shape[1])
    weights[model.support_] = model.dual_coef_[0]
    outputs = values @ weights + model.intercept_[0]
    return (
        shared.numbers(outputs)
        if problem.task == "regression"
        else Prediction((outputs >= 0).astype(int), None, outputs)
    )
