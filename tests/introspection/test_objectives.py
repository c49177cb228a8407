"""A cost is the right one if the library's own converged weights are at its minimum."""

import numpy as np
import pytest
from sklearn import linear_model as lm
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

from trynext.introspection.objectives import Point, has_objective, objective_of
from trynext.models.descent import DescentClassifier, DescentRegressor

X, KINDS = make_classification(
    150, 4, n_informative=3, n_redundant=0, n_classes=3, n_clusters_per_class=1, random_state=0
)
RNG = np.random.default_rng(0)
AMOUNTS, WEIGHTS = np.exp(X @ [0.3, -0.2, 0.1, 0] + RNG.normal(0, 0.3, 150)), RNG.uniform(0.5, 3, 150)
TIGHT = {"tol": 1e-9, "max_iter": 100_000}
SLOW_STEPS = {
    "learning_rate": "adaptive",
    "eta0": 0.01,
    "alpha": 0.1,
    "tol": 1e-7,
    "max_iter": 5_000,
    "random_state": 0,
}
OLD_PENALTY = {"penalty": "elasticnet"} if lm.LogisticRegression().get_params().get("penalty") == "l2" else {}

TWO_CLASSES = [
    lm.LogisticRegression(C=0.02, class_weight="balanced", **TIGHT),
    lm.LogisticRegression(C=0.02, solver="liblinear", **TIGHT),
    lm.LogisticRegression(C=0.05, solver="saga", l1_ratio=0.5, random_state=0, **OLD_PENALTY, **TIGHT),
    LinearSVC(C=0.01, class_weight={True: 3}, **TIGHT),
    SVC(C=0.01, kernel="linear", tol=1e-7),
    lm.SGDClassifier(loss="log_loss", n_iter_no_change=30, **SLOW_STEPS),
    lm.SGDClassifier(loss="modified_huber", **SLOW_STEPS),
    lm.RidgeClassifier(50),
    DescentClassifier(alpha=30, tol=1e-9),
]
MANY_CLASSES = [
    lm.LogisticRegression(C=0.02, **TIGHT),
    LinearSVC(C=0.01, **TIGHT),
    DescentClassifier(alpha=30, tol=1e-9),
]
QUANTITIES = [
    lm.LinearRegression(),
    lm.Ridge(100),
    lm.Lasso(0.05, **TIGHT),
    lm.ElasticNet(0.1, l1_ratio=0.3, **TIGHT),
    lm.HuberRegressor(alpha=100, tol=1e-8),
    lm.QuantileRegressor(quantile=0.7, alpha=0.03),
    lm.PoissonRegressor(alpha=0.5, tol=1e-8),
    lm.GammaRegressor(alpha=0.5, tol=1e-8),
    lm.SGDRegressor(**SLOW_STEPS),
    LinearSVR(C=0.01, loss="squared_epsilon_insensitive", epsilon=0.1, **TIGHT),
    SVR(C=0.02, kernel="linear", tol=1e-7),
    DescentRegressor(alpha=100, tol=1e-9),
]
CASES = [
    (model, y)
    for models, y in ((TWO_CLASSES, KINDS == 0), (MANY_CLASSES, KINDS), (QUANTITIES, AMOUNTS))
    for model in models
]


@pytest.mark.parametrize(("model", "y"), CASES, ids=lambda value: type(value).__name__)
def test_no_nearby_weights_cost_less_than_the_fitted_ones(model, y):
    fitted = clone(model).fit(X, y, sample_weight=WEIGHTS)
    objective, coef = objective_of(fitted, y, WEIGHTS), np.atleast_2d(fitted.coef_)
    assert has_objective(model, len(set(y)) if is_classifier(model) else 0)

    def cost(coef, shift=0.0):
        intercept = np.ravel(fitted.intercept_) + shift
        return objective.at(Point(X @ coef.T + intercept, coef.ravel(), intercept))

    nearby = [cost(coef * 0.97), cost(coef * 1.03), cost(coef, 0.03), cost(coef, -0.03)]
    assert cost(coef) <= min(nearby) + 1e-12


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "steps", [{"solver": "lbfgs"}, {"solver": "sgd", "batch_size": 30, "learning_rate_init": 1e-9}]
)
def test_a_networks_cost_is_the_loss_that_it_reports(steps):
    network = MLPClassifier((4,), alpha=2, max_iter=15, random_state=0, **steps).fit(X, KINDS)
    weights = np.concatenate([layer.ravel() for layer in network.coefs_])
    point = Point(np.log(network.predict_proba(X)), weights, np.zeros(0))
    assert objective_of(network, KINDS).at(point) == pytest.approx(network.loss_, rel=1e-4)


@pytest.mark.parametrize(("model", "classes"), [(SVC(), 2), (SVC(kernel="linear"), 3), (lm.Perceptron(), 2)])
def test_models_without_one_cost_over_one_set_of_weights_are_told_apart(model, classes):
    assert not has_objective(model, classes)
