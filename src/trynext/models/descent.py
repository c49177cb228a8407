"""Linear and logistic regression by gradient descent, with the conventions of Andrew Ng's course."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from trynext.docstrings import with_parameters_of
from trynext.errors import InputError
from trynext.models.base import TakesSparse
from trynext.pipelines.routing import checked_weights
from trynext.solvers.logistic import loss_and_residuals

# A cost this many times its starting value is on its way to infinity.
DIVERGED = 1e6
# Small batches wander around the minimum for ever, so they stop after this many passes without progress.
PATIENCE = 8
PROGRESS = 1e-4
# A fit has converged if its gradient ends below this. Mini-batches leave noise in it, so their limit is higher.
FLAT, FLAT_IN_BATCHES = 1e-4, 0.03
_POWER_STEPS = 20


@dataclass(frozen=True)
class _CostFunction:
    """J on some rows. `shares` add up to 1, `decay` is λ/m, and the first row of θ is the intercept."""

    X: Any
    targets: np.ndarray
    shares: np.ndarray
    decay: float
    logistic: bool

    def at(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """J and its gradient."""
        z = self.X @ theta[1:] + theta[0]
        if self.logistic:
            loss, residuals = loss_and_residuals(np.ascontiguousarray(z.T), self.targets.T, self.shares)
            residuals = residuals.T
        else:
            errors = z - self.targets
            loss, residuals = (self.shares @ errors**2).sum() / 2, errors * self.shares[:, None]
        gradient = self.decay * theta
        penalty = np.vdot(gradient[1:], theta[1:]) / 2
        gradient[0] = residuals.sum(axis=0)
        gradient[1:] += self.X.T @ residuals
        return float(loss + penalty), gradient

    def batch(self, rows: np.ndarray) -> "_CostFunction":
        # On a row-major array, `take` is several times as fast as indexing. Sparse matrices lack it.
        X = self.X.take(rows, axis=0) if isinstance(self.X, np.ndarray) else self.X[rows]
        shares = self.shares[rows] * (len(self.shares) / len(rows))
        return _CostFunction(X, self.targets.take(rows, axis=0), shares, self.decay, self.logistic)

    def squares(self) -> Any:
        return self.X.power(2) if sparse.issparse(self.X) else self.X**2

    def safe_rate(self, batch_size: int) -> float:
        """A rate at which J cannot rise: 0.9 / L, where power iteration estimates L, the greatest curvature of J."""
        direction = np.cos(np.arange(self.X.shape[1] + 1))
        for _ in range(_POWER_STEPS):
            outputs = self.shares * (self.X @ direction[1:] + direction[0])
            direction = np.append(outputs.sum(), self.X.T @ outputs)
            curvature = float(np.linalg.norm(direction))
            direction /= curvature
        if batch_size < len(self.shares):
            lengths = 1 + self.squares() @ np.ones(self.X.shape[1])
            curvature += float((lengths * self.shares).max()) * len(self.shares) / batch_size
        loss_curvature = 1 if not self.logistic else 1 / 4 if self.targets.shape[1] == 1 else 1 / 2
        return 0.9 / (loss_curvature * curvature + self.decay)


class _GradientSize:
    """The steepest part of a gradient as if columns and target were standardized, so that `tol` has no units."""

    def __init__(self, cost: _CostFunction) -> None:
        self.means = (cost.X.T @ cost.shares)[:, None]
        variances = (cost.squares().T @ cost.shares)[:, None] - self.means**2
        self.spreads = np.where(variances > 1e-12 * self.means**2, np.sqrt(np.abs(variances)), np.inf)
        deviations = cost.targets - cost.shares @ cost.targets
        self.unit = 1.0 if cost.logistic else float((cost.shares @ deviations**2).sum()) ** 0.5 or 1.0

    def __call__(self, gradient: np.ndarray) -> float:
        columns = (gradient[1:] - self.means * gradient[0]) / self.spreads
        return float(max(np.abs(gradient[0]).max(), np.abs(columns).max())) / self.unit


class _Descent(TakesSparse):
    def __init__(
        self,
        learning_rate: float | str = "auto",
        max_iter: int = 2000,
        batch_size: int | None = None,
        alpha: float = 0.0,
        tol: float = 1e-6,
        random_state: Any = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.alpha = alpha
        self.tol = tol
        self.random_state = random_state

    def _descend(self, X: Any, targets: np.ndarray, sample_weight: Any, logistic: bool) -> np.ndarray:
        self._check_settings()
        weights = checked_weights(sample_weight, len(targets))
        cost = _CostFunction(X, targets, weights / weights.sum(), self.alpha / weights.sum(), logistic)
        size = min(self.batch_size or len(targets), len(targets))
        whole, slope, history = size == len(targets), _GradientSize(cost), []
        self.safe_rate_ = cost.safe_rate(size)
        rate = self.safe_rate_ if self.learning_rate == "auto" else float(self.learning_rate)
        start = np.zeros((X.shape[1] + 1, targets.shape[1]))
        with np.errstate(over="ignore", invalid="ignore"):
            for step in self._steps(cost, start, rate) if whole else self._passes(cost, start, rate, size):
                theta, value, gradient = step
                history.append(value)
                arrived = len(history) > 1 and slope(gradient) < self.tol
                if arrived or len(history) > self.max_iter or not value <= DIVERGED * history[0]:
                    break
            done = slope(gradient) < max(self.tol, FLAT if whole else FLAT_IN_BATCHES)
        self.cost_history_, self.n_iter_ = np.array(history), len(history) - 1
        self._report(rate, done, whole)
        return theta

    def _steps(
        self, cost: _CostFunction, theta: np.ndarray, rate: float
    ) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
        """With the rate on auto, each step is tried longer than the last, and halved until J falls enough."""
        value, gradient = cost.at(theta)
        while True:
            yield theta, value, gradient
            after = cost.at(theta - rate * gradient)
            while self.learning_rate == "auto" and rate > self.safe_rate_:
                if after[0] <= value - rate * (gradient**2).sum() / 10:
                    break
                rate /= 2
                after = cost.at(theta - rate * gradient)
            theta, (value, gradient) = theta - rate * gradient, after
            rate *= 1.5 if self.learning_rate == "auto" and gradient.any() else 1

    def _passes(
        self, cost: _CostFunction, theta: np.ndarray, rate: float, size: int
    ) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
        """With the rate on auto, it is halved after each pass that raised J."""
        rng, rows = check_random_state(self.random_state), len(cost.shares)
        best, last, idle = np.inf, np.inf, 0
        while idle < PATIENCE:
            value, gradient = cost.at(theta)
            yield theta, value, gradient
            rate /= 2 if self.learning_rate == "auto" and value > last else 1
            idle = 0 if value < best * (1 - PROGRESS) or not self.tol else idle + 1
            best, last = min(best, value), value
            for batch in np.array_split(rng.permutation(rows), -(-rows // size)):
                theta = theta - rate * cost.batch(batch).at(theta)[1]

    def _report(self, rate: float, done: bool, whole: bool) -> None:
        first, last = self.cost_history_[[0, -1]]
        # Small batches may end a little above the start when there is nothing to learn.
        if not done and not last <= first * (1 + 1e-9 if whole else 2):
            raise InputError(
                f"Gradient descent diverged: J rose from {first:.4g} to {last:.4g} at a learning_rate of {rate:.3g}. "
                f'Lower it to {self.safe_rate_:.2g}, leave it on "auto", or scale the columns.'
            )
        if not done:
            warnings.warn(
                f"Gradient descent stopped short of the minimum after {self.n_iter_:,} iterations, at J = {last:.6g}. "
                "Raise max_iter, change learning_rate, or scale the columns.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _check_settings(self) -> None:
        settings: dict[str, Any] = self.get_params()
        for name, kind, may_be_zero, special, wanted in (
            ("learning_rate", Real, False, ("auto",), 'a number above 0, or "auto"'),
            ("max_iter", Integral, False, (), "a whole number above 0"),
            ("batch_size", Integral, False, (None,), "a whole number above 0, or None for all rows"),
            ("alpha", Real, True, (), "a number that is not negative"),
            ("tol", Real, True, (), "a number that is not negative"),
        ):
            value = settings[name]
            if value not in special and not (
                isinstance(value, kind) and (float(value) > 0 or (may_be_zero and value == 0))
            ):
                raise InputError(f"{name} must be {wanted}, not {value!r}.")

    def _linear(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, accept_sparse="csr", dtype=float, reset=False) @ self.coef_.T + self.intercept_


class DescentRegressor(RegressorMixin, _Descent):
    """Linear regression by gradient descent from θ = 0, on the cost J = (Σ error² + λ Σ θⱼ²) / 2m.

    Parameters
    ----------
    learning_rate : float or "auto", default "auto"
        The step size α. "auto" finds one by line search.
    max_iter : int, default 2000
        The most passes over the rows.
    batch_size : int, optional
        The rows in each step. By default all of them; 1 is stochastic gradient descent.
    alpha : float, default 0
        The penalty λ, which spares the intercept.
    tol : float, default 1e-6
        Stop when the gradient, for standardized columns, is below this. 0 runs all `max_iter` passes.
    random_state : int, optional
        The seed for the order of the batches.

    Attributes
    ----------
    coef_, intercept_ : array
        The weights θ.
    cost_history_ : array
        J at the start and after each pass.

    Examples
    --------
    >>> from trynext.models import DescentRegressor
    >>> DescentRegressor().fit([[-1], [0], [1]], [1, 3, 5]).coef_.round(3)
    array([2.])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=float, order="C", y_numeric=True)
        theta = self._descend(X, y.astype(float)[:, None], sample_weight, logistic=False)[:, 0]
        self.intercept_, self.coef_ = theta[0], theta[1:]
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._linear(X)


@with_parameters_of(DescentRegressor)
class DescentClassifier(ClassifierMixin, _Descent):
    """Logistic or softmax regression by gradient descent from θ = 0, on the cost J = mean log loss + λ Σ θⱼ² / 2m.

    Attributes
    ----------
    coef_, intercept_ : array
        The weights θ.
    cost_history_ : array
        J at the start and after each pass.

    Examples
    --------
    >>> from trynext.models import DescentClassifier
    >>> DescentClassifier(alpha=1).fit([[-1], [1]], ["no", "yes"]).predict([[2]]).tolist()
    ['yes']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=float, order="C")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("The target has only one class, so there is nothing to learn. Add rows of another.")
        modeled = np.arange(len(self.classes_) == 2, len(self.classes_))
        theta = self._descend(X, (codes[:, None] == modeled).astype(float), sample_weight, logistic=True)
        self.intercept_, self.coef_ = theta[0], theta[1:].T
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        z = self._linear(X)
        return z[:, 0] if z.shape[1] == 1 else z

    def predict_proba(self, X: Any) -> np.ndarray:
        z = self.decision_function(X)
        return expit(np.column_stack([-z, z])) if z.ndim == 1 else softmax(z, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        z = self.decision_function(X)
        return self.classes_[(z > 0).astype(int) if z.ndim == 1 else z.argmax(axis=1)]
