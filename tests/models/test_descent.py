import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, make_regression
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.preprocessing import scale

import trynext
from trynext.models.descent import DescentClassifier, DescentRegressor

X, y = make_regression(120, 3, noise=10, bias=30, random_state=0)


def test_takes_the_textbook_steps():
    design, theta, costs = np.column_stack([np.ones(len(X)), X]), np.zeros(4), []
    for _ in range(40):
        costs.append(np.mean((design @ theta - y) ** 2) / 2)
        theta -= 0.01 * design.T @ (design @ theta - y) / len(y)
    with pytest.warns(ConvergenceWarning, match="after 40 iterations"):
        model = trynext.model("descent", learning_rate=0.01, max_iter=40, scale=False).fit(X, y)
    assert model.theta_ == pytest.approx(theta)
    assert model.cost_history_[:-1] == pytest.approx(costs)


def test_theta_is_in_the_columns_own_units():
    frame = pd.DataFrame(X * [1000, 1, 0.01] + [5000, 3, 0], columns=["area", "rooms", "rate"])
    exact = LinearRegression().fit(frame, y)
    model = trynext.model("descent", tol=1e-9).fit(frame, y)
    assert model.theta_ == pytest.approx([exact.intercept_, *exact.coef_], rel=1e-5)
    assert model.theta_names_ == ["intercept", "area", "rooms", "rate"]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_lambda_is_the_alpha_of_ridge(form):
    weights = np.arange(len(y)) % 4
    model = DescentRegressor(alpha=30, tol=1e-8).fit(form(X), y, weights)
    assert model.coef_ == pytest.approx(Ridge(30).fit(X, y, weights).coef_, rel=1e-5)


@pytest.mark.parametrize("first", [0, 50])
def test_lambda_is_one_over_c(first):
    flowers, kinds = (part[first:] for part in load_iris(return_X_y=True))
    ours = DescentClassifier(alpha=2, tol=1e-7).fit(scale(flowers), kinds)
    theirs = LogisticRegression(C=0.5, tol=1e-9, max_iter=1000).fit(scale(flowers), kinds)
    assert ours.predict_proba(scale(flowers)) == pytest.approx(theirs.predict_proba(scale(flowers)), abs=1e-4)


@pytest.mark.parametrize("batch_size", [1, 16])
def test_small_batches_reach_the_minimum(batch_size):
    least = np.mean((LinearRegression().fit(X, y).predict(X) - y) ** 2) / 2
    model = DescentRegressor(batch_size=batch_size, random_state=0).fit(X, y)
    assert model.cost_history_[-1] == pytest.approx(least, rel=0.01)


def test_divergence_names_a_rate_that_works():
    with pytest.raises(trynext.InputError, match="diverged") as caught:
        DescentRegressor(learning_rate=5).fit(X, y)
    rate = float(str(caught.value).partition("Lower it to ")[2].partition(",")[0])
    assert DescentRegressor(learning_rate=rate).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("setting", [{"learning_rate": "fast"}, {"max_iter": 0}, {"batch_size": 0.5}, {"alpha": -1}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(trynext.InputError, match=next(iter(setting))):
        DescentRegressor(**setting).fit(X, y)
