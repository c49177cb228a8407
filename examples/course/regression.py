"""Exercises 1, 2 and 5: linear and logistic regression, and bias against variance."""

import warnings
from pathlib import Path
from typing import Any, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import trynext

from .files import labelled, table, with_validation

LAMBDAS = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10])
MSE = "neg_mean_squared_error"
# scikit-learn's default tolerance leaves the fourth digit of θ unsettled.
TIGHT = 1e-10


def descend(X: np.ndarray, y: np.ndarray, rate: float, steps: int, scale: bool) -> tuple[Any, bool]:
    """The model after exactly this many steps from θ = 0, and whether it has reached the minimum."""
    task: Literal["classification", "regression"] = "classification" if set(y) == {0, 1} else "regression"
    model = trynext.model("descent", task=task, learning_rate=rate, max_iter=steps, tol=0, scale=scale)
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
        model.fit(X, y)
    return model, not any(issubclass(warning.category, ConvergenceWarning) for warning in caught)


def _least_squares(X: np.ndarray, y: np.ndarray) -> Any:
    return trynext.model("linear", task="regression", alpha=0).fit(X, y)


def house_prices(data: Path) -> dict[str, Any]:
    model = _least_squares(*table(data / "house_prices.csv", header=True))
    return {"θ": model.theta_, "price of 1,200 ft²": model.predict([[1200]])}


def one_variable(data: Path) -> dict[str, Any]:
    X, y = table(data / "ex1data1.txt")
    model, converged = descend(X, y, rate=0.01, steps=1500, scale=False)
    return {
        "J at θ = 0": model.cost_history_[0],
        "θ after 1,500 steps at rate 0.01": model.theta_,
        "converged": "yes" if converged else "no",
        "θ by the normal equation": _least_squares(X, y).theta_,
    }


def many_variables(data: Path) -> dict[str, Any]:
    return {"price of 1,650 ft², 3 bedrooms": _least_squares(*table(data / "ex1data2.txt")).predict([[1650, 3]])}


def logistic(data: Path) -> dict[str, Any]:
    X, y = table(data / "ex2data1.txt")
    # A negligible penalty, because the way to ask for none differs between releases of scikit-learn.
    model = trynext.model("linear", C=1e12, tol=TIGHT).fit(X, y)
    return {"θ": model.theta_, "P(45, 85)": model.predict_proba([[45, 85]])[0, 1], "accuracy": model.score(X, y)}


def regularized(data: Path) -> dict[str, Any]:
    X, y = table(data / "ex2data2.txt")
    model = _polynomial(6, task="classification", C=1, tol=TIGHT, scale=False)
    return {"accuracy at degree 6, λ = 1": model.fit(X, y).score(X, y)}


def bias_and_variance(data: Path) -> dict[str, Any]:
    path = data / "ex5data1.mat"
    X, y, cv = with_validation(path)
    line = trynext.diagnose(trynext.model("linear", task="regression", alpha=0), X, y, cv=cv, scoring=MSE)
    wiggly = _polynomial(8, task="regression", alpha=0)
    overfit = trynext.diagnose(wiggly, X, y, cv=cv, scoring=MSE)
    # The course divides by the deviation with ddof = 1, and trynext with ddof = 0.
    m = len(cv[0][0])
    alphas = LAMBDAS * m / (m - 1)
    curve = trynext.validation_curve(wiggly, X, y, param_name="alpha", param_range=alphas, cv=cv, scoring=MSE)
    X_test, y_test = labelled(path, "test")
    best = _polynomial(8, task="regression", alpha=curve.best).fit(*labelled(path))
    return {
        "straight line": line.verdict,
        "degree 8, λ = 0": overfit.verdict,
        "best λ": curve.best * (m - 1) / m,
        "validation J": -curve.test.max() / 2,
        "test J": np.mean((best.predict(X_test) - y_test) ** 2) / 2,
        "line": line,
        "degree-8": overfit,
        "lambda": curve,
    }


def _polynomial(degree: int, **settings: Any) -> Pipeline:
    """The course takes powers of the raw columns. The named `polynomial` standardizes them first."""
    return make_pipeline(PolynomialFeatures(degree, include_bias=False), trynext.model("linear", **settings))
