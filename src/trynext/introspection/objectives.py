"""The cost J that a linear model, a linear SVM or a network minimizes, as a function of any weights.

Every library's cost is put in one form: the mean loss over rows, plus a penalty on the weights.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import huber, log_softmax, xlogy
from sklearn import linear_model, svm
from sklearn.base import is_classifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils.class_weight import compute_class_weight

from trynext.models.descent import DescentClassifier, DescentRegressor
from trynext.pipelines.parts import ClassKey, Estimator, known_class
from trynext.pipelines.penalty import uses_alpha

Loss: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]

_LIBSVM, _LIBLINEAR = (svm.SVC, svm.SVR), (svm.LinearSVC, svm.LinearSVR)
_SGD, _NETWORKS = (linear_model.SGDClassifier, linear_model.SGDRegressor), (MLPClassifier, MLPRegressor)
_LOGISTIC = (linear_model.LogisticRegression, linear_model.LogisticRegressionCV)
# These multiply the summed loss by C.
_BY_C = (*_LOGISTIC, *_LIBLINEAR, *_LIBSVM)
# These add alpha times the penalty to the summed loss.
_BY_SUM = (
    *(linear_model.LinearRegression, linear_model.Ridge, linear_model.RidgeCV, linear_model.RidgeClassifier),
    *(linear_model.HuberRegressor, DescentRegressor, DescentClassifier, *_NETWORKS),
)
# These add it to the mean loss.
_BY_MEAN = (
    *(linear_model.Lasso, linear_model.LassoCV, linear_model.ElasticNet, linear_model.ElasticNetCV, *_SGD),
    *(linear_model.QuantileRegressor, linear_model.PoissonRegressor, linear_model.GammaRegressor),
)
# The others have a `loss` setting, or minimize the squared error.
_OWN_LOSS: dict[ClassKey | None, str] = {
    **dict.fromkeys((*_LOGISTIC, DescentClassifier, MLPClassifier), "log_loss"),
    svm.SVC: "hinge",
    svm.SVR: "epsilon_insensitive",
    linear_model.HuberRegressor: "scaled_huber",
    linear_model.QuantileRegressor: "pinball",
    linear_model.PoissonRegressor: "poisson",
    linear_model.GammaRegressor: "gamma",
}
# scikit-learn's networks take this many rows a step unless told otherwise.
_NETWORK_BATCH = 200


@dataclass(frozen=True)
class Point:
    """Some weights, with the `outputs` that they give on the training rows: a column for each margin or quantity."""

    outputs: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray

    def times(self, scale: float) -> "Point":
        return Point(scale * self.outputs, scale * self.weights, scale * self.intercept)


@dataclass(frozen=True)
class Objective:
    """J = Σ weight × loss / total + l2 Σ θ² / 2 + l1 Σ |θ|. For classes, `targets` are ±1.

    liblinear treats the intercept as the weight of a constant column, of value `constant`, and penalizes it too.
    """

    loss_name: str
    loss: Loss
    targets: np.ndarray
    row_weights: np.ndarray
    total: float
    l2: float
    l1: float
    constant: float

    def at(self, point: Point) -> float:
        theta = np.append(point.weights, point.intercept / self.constant)
        with np.errstate(over="ignore", invalid="ignore"):
            losses = self.row_weights @ self.loss(point.outputs, self.targets).sum(axis=1) / self.total
            cost = float(losses + self.l2 * (theta @ theta) / 2 + self.l1 * np.abs(theta).sum())
        return cost if np.isfinite(cost) else np.inf

    def at_constant(self, value: float) -> float:
        """J of a model that ignores the columns and always gives this output."""
        return self.at(Point(np.full(self.targets.shape, value), np.zeros(0), np.zeros(0)))

    @property
    def logarithmic(self) -> bool:
        """Whether the outputs are logarithms of the predictions."""
        return self.loss_name in ("poisson", "gamma")

    def __str__(self) -> str:
        penalties = " and ".join(name for name, size in (("L1", self.l1), ("L2", self.l2)) if size)
        loss = self.loss_name.replace("_", " ") + ("" if self.loss_name.endswith(("loss", "error")) else " loss")
        return f"{'half ' * (self.loss_name == 'squared_error')}the mean {loss}" + (
            f" plus an {penalties} penalty" if penalties else ""
        )


def _kind(model: Estimator) -> ClassKey | None:
    return known_class(model, (*_BY_C, *_BY_SUM, *_BY_MEAN))


def has_objective(model: Estimator, classes: int) -> bool:
    """Kernels have no weights on the columns, and libsvm fits many classes as a separate model for each pair."""
    kind, settings = _kind(model), model.get_params(deep=False)
    if kind in _LIBSVM:
        return settings["kernel"] == "linear" and classes <= 2
    return kind is not None and settings.get("multi_class") != "crammer_singer" and settings.get("loss") != "perceptron"


def objective_of(fitted: Estimator, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Objective:
    """The cost that this model was fitted to on these rows."""
    kind, settings = _kind(fitted), fitted.get_params(deep=False)
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    targets = np.asarray(y).reshape(-1, 1)
    if is_classifier(fitted):
        classes = fitted.classes_
        by_class = compute_class_weight(settings.get("class_weight"), classes=classes, y=y, sample_weight=weights)
        weights = weights * by_class[np.searchsorted(classes, y)]
        targets = np.where(targets == classes[int(len(classes) == 2) :], 1.0, -1.0)
    total = float(len(y) if kind in _SGD else weights.sum())
    liblinear = kind in _LIBLINEAR or settings.get("solver") == "liblinear"
    name = _OWN_LOSS.get(kind) or settings.get("loss", "squared_error")
    jointly = name == "log_loss" and targets.shape[1] > 1 and not (liblinear or kind in _SGD)
    strength, lasso = _strength(fitted, kind, total, len(y)), _lasso_share(fitted, kind)
    return Objective(
        name,
        _softmax_loss if jointly else _loss(name, settings, weights),
        targets,
        weights,
        total,
        strength * (1 - lasso),
        strength * lasso,
        _intercept_scaling(settings) if liblinear else np.inf,
    )


def _intercept_scaling(settings: Mapping[str, Any]) -> float:
    given = settings.get("intercept_scaling", 1.0)
    return 1.0 if given == "deprecated" else given


def _strength(fitted: Estimator, kind: ClassKey | None, total: float, rows: int) -> float:
    """The factor of the penalty beside the mean loss."""

    def chosen(name: str) -> float:
        return float(np.ravel(getattr(fitted, f"{name}_", getattr(fitted, name, 0)))[0])

    if getattr(fitted, "penalty", "l2") is None:
        return 0.0
    if kind in _BY_C and not uses_alpha(fitted):
        return 1 / (chosen("C") * total)
    if kind in _NETWORKS and fitted.solver != "lbfgs":
        # scikit-learn adds the whole penalty to each mini-batch.
        batch = min(rows, _NETWORK_BATCH if fitted.batch_size == "auto" else fitted.batch_size)
        return fitted.alpha * rows / total / batch
    if kind is linear_model.HuberRegressor:
        return 2 * fitted.alpha / total
    return chosen("alpha") / (1 if kind in _BY_MEAN else total)


def _lasso_share(fitted: Estimator, kind: ClassKey | None) -> float:
    penalty = getattr(fitted, "penalty", None)
    if penalty in ("l1", "l2") or kind in (linear_model.LassoCV, linear_model.QuantileRegressor):
        return float(penalty != "l2")
    return float(np.ravel(getattr(fitted, "l1_ratio_", getattr(fitted, "l1_ratio", 0)))[0] or 0)


def _loss(name: str, settings: dict[str, Any], weights: np.ndarray) -> Loss:
    epsilon, quantile = settings.get("epsilon", 0.0), settings.get("quantile", 0.5)
    losses: dict[str, Loss] = {
        # As np.logaddexp(0, -y * z), which takes several times as long.
        "log_loss": lambda z, y: np.maximum(-y * z, 0) + np.log1p(np.exp(-np.abs(z))),
        "hinge": lambda z, y: np.maximum(1 - y * z, 0),
        "squared_hinge": lambda z, y: np.maximum(1 - y * z, 0) ** 2,
        "modified_huber": lambda z, y: np.where(y * z < -1, -4 * y * z, np.maximum(1 - y * z, 0) ** 2),
        "squared_error": lambda z, y: (y - z) ** 2 / 2,
        "huber": lambda z, y: huber(epsilon, y - z),
        "scaled_huber": partial(_scaled_huber, epsilon, weights),
        "epsilon_insensitive": lambda z, y: np.maximum(np.abs(y - z) - epsilon, 0),
        "squared_epsilon_insensitive": lambda z, y: np.maximum(np.abs(y - z) - epsilon, 0) ** 2,
        "pinball": lambda z, y: np.maximum(quantile * (y - z), (1 - quantile) * (z - y)),
        "poisson": lambda z, y: xlogy(y, y) - y * z - y + np.exp(z),
        "gamma": lambda z, y: z - np.log(y) + y * np.exp(-z) - 1,
    }
    return losses[name]


def _softmax_loss(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where(y > 0, -log_softmax(z, axis=1), 0)


def _scaled_huber(epsilon: float, weights: np.ndarray, z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """HuberRegressor also fits the scale of the errors, so any weights are given the scale that suits them."""

    def losses(log_scale: float) -> np.ndarray:
        return np.exp(log_scale) * (1 + 2 * huber(epsilon, (y - z) / np.exp(log_scale)))

    top = np.log(np.abs(y - z).max() or 1.0)
    return losses(minimize_scalar(lambda each: weights @ losses(each)[:, 0], bounds=(top - 25, top + 1)).x)
