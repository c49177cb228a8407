import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, make_regression
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import trynext
from trynext.cli.app import run

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1200, 3))
RARE = (X[:, 0] + X[:, 1] + RNG.logistic(size=1200) > 3).astype(int)
EVEN = (X[:, 0] + X[:, 1] + RNG.logistic(size=1200) > 0).astype(int)
SPLIT = [(np.arange(700), np.arange(700, 1200))]
COLUMNS, AMOUNTS = make_regression(200, 3, noise=20, bias=50, random_state=0)


def ask(model, X, y, rival=None, cv=3, **options):
    return trynext.optimizer_or_objective(model, X, y, rival, cv=cv, n_jobs=1, **options)


def test_a_fit_stopped_early_on_unscaled_columns_has_not_converged():
    X, y = load_breast_cancer(return_X_y=True)
    result = ask(LogisticRegression(max_iter=3), X[:, :5], y)
    assert result.verdict == "not_converged"
    assert result.rival_cost < result.cost / 2
    assert result.rival_score.low > result.score.value
    assert result.iterations == 3
    assert result.history["cost"].is_monotonic_decreasing
    assert result.history["iteration"].max() > 3


def test_both_costs_are_the_models_own_at_each_set_of_weights():
    model, rival = LogisticRegression(C=0.5), LinearSVC(class_weight="balanced")
    result = ask(model, X, RARE, rival, SPLIT, scoring="balanced_accuracy")
    for fitted, cost in ((model, result.cost), (rival, result.rival_cost)):
        margins = fitted.fit(X[:700], RARE[:700]).decision_function(X[:700])
        expected = log_loss(RARE[:700], 1 / (1 + np.exp(-margins))) + (fitted.coef_**2).sum() / 700
        assert cost == pytest.approx(expected)
    assert result.verdict == "wrong_objective"
    assert result.rival_cost > result.cost
    assert result.rival_score.value > result.score.value


def test_a_rival_on_other_scales_is_brought_into_the_models_own_columns():
    wide = X * [100, 1, 0.1] + 7
    rival = make_pipeline(MinMaxScaler(), LogisticRegression(C=1e8, tol=1e-8, max_iter=1000))
    result = ask(make_pipeline(StandardScaler(), LogisticRegression(C=1e8)), wide, EVEN, rival)
    assert result.rival_cost == pytest.approx(result.cost, rel=1e-4)
    assert result.verdict == "healthy"


def test_a_rival_with_a_higher_cost_does_not_hide_an_unfinished_fit():
    """The rival's weights are tiny, so J is higher there, though they point the right way."""
    model = SGDClassifier(loss="log_loss", learning_rate="constant", eta0=1e-3, max_iter=2, tol=None)
    result = ask(model, X * [1, 0.05, 1], EVEN, make_pipeline(StandardScaler(), LinearSVC(C=1e-5)))
    assert result.rival_cost > result.cost
    assert result.verdict == "not_converged"


def test_without_a_rival_it_finds_the_class_weights_that_the_score_wants():
    result = ask(LogisticRegression(), X, RARE, scoring="cost:fp=1,fn=10")
    assert result.verdict == "wrong_objective"
    assert result.estimator.class_weight == {0: 1, 1: 10}


def test_a_rival_that_is_no_better_does_not_clear_the_cost():
    result = ask(LogisticRegression(), X, RARE, LinearSVC(), scoring="cost:fp=1,fn=10")
    assert (result.verdict, result.rival) == ("wrong_objective", "your rival, LinearSVC")


def test_squares_are_the_wrong_cost_for_absolute_error_with_spikes():
    result = ask(LinearRegression(), COLUMNS, AMOUNTS + 1500 * (np.arange(200) % 10 == 0), scoring="mae")
    assert (result.verdict, result.rival) == ("wrong_objective", "minimize the absolute error")


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (LogisticRegression(), X, EVEN),
        (LinearSVC(), X, EVEN),
        ("linear", *load_iris(return_X_y=True)),
        (GridSearchCV(make_pipeline(StandardScaler(), Lasso()), {"lasso__alpha": [0.1, 99]}, cv=2), COLUMNS, AMOUNTS),
        (SGDRegressor(), COLUMNS, AMOUNTS),
    ],
)
def test_a_finished_fit_of_the_right_cost_is_healthy(model, X, y):
    result = ask(model, X, y, sample_weight=np.arange(len(y)) % 2 + 1)
    assert result.verdict == "healthy"
    assert result.least_cost == pytest.approx(result.cost, rel=0.01)


def test_a_bare_rival_stands_behind_the_models_vectorizer():
    texts = [f"{'win' if rare else 'meet'} w{n % 40} v{n % 7}" for n, rare in enumerate(RARE[:400])]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=0.3))
    result = ask(model, texts, RARE[:400], LinearSVC(), scoring="balanced_accuracy")
    assert (result.verdict, result.rival_score.value) == ("wrong_objective", 1)


def test_the_sweep_tells_rates_apart_and_the_normal_equation_is_the_reference():
    train = np.arange(150)
    model = trynext.model("descent", learning_rate=0.001, max_iter=100)
    result = ask(model, COLUMNS, AMOUNTS, cv=[(train, np.arange(150, 200))])
    judged = result.learning_rates.set_index("rate")["judgement"]
    assert judged[[0.001, 0.1, 10]].tolist() == ["too small", "right", "diverging"]
    design = np.column_stack([np.ones(150), COLUMNS[train]])
    least = np.linalg.lstsq(design, AMOUNTS[train])[1][0] / 300
    assert result.reference == ("the normal equation", pytest.approx(least))
    assert set(result.figures()) == {"Cost against iterations", "Cost at each learning rate"}


def test_a_fit_that_diverges_is_a_verdict_and_not_a_crash():
    result = ask(trynext.model("descent", learning_rate=5), COLUMNS, AMOUNTS)
    assert (result.verdict, result.score) == ("not_converged", None)
    assert result.learning_rates.query("yours")["judgement"].tolist() == ["diverging"]
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["cost"] is None


def test_a_network_in_a_local_minimum_is_shown_its_other_starts():
    crossed = (X[:300, 0] * X[:300, 1] > 0).astype(int)
    network = MLPClassifier((3,), solver="lbfgs", max_iter=60, random_state=3)
    result = ask(network, X[:300, :2], crossed, cv=2)
    assert result.seeds["seed"].tolist() == [3, 4, 5, 6, 7]
    assert result.seeds["cost"].max() > 1.5 * result.seeds["cost"].min()
    assert "The start matters:" in repr(result)


def test_a_rival_of_another_kind_has_a_score_and_no_cost():
    ring = (np.abs(X[:, 0]) > 1).astype(int)
    result = ask(LogisticRegression(), X, ring, DecisionTreeClassifier(max_depth=2))
    row = result.fits.set_index("role").loc["your rival"]
    assert np.isnan(row["cost"])
    assert row["score"] > 0.99
    assert "its kind of model" in result.summary


@pytest.mark.parametrize(
    ("model", "rival", "message"),
    [
        ("tree", None, "no known cost"),
        ("linear", LinearRegression(), "rival is for regression"),
        ("linear", LinearSVC(C=-1), "The rival failed"),
        (LogisticRegression(C=-1), None, "The model failed"),
    ],
)
def test_what_cannot_be_compared_is_refused(model, rival, message):
    with pytest.raises(trynext.InputError, match=message):
        ask(model, X, EVEN, rival)


def test_the_command(tmp_path, capsys):
    pd.DataFrame(X, columns=list("abc")).assign(y=RARE).to_csv(file := tmp_path / "rows.csv", index=False)
    options = ["--target", "y", "--rival", "svm", "--scoring", "f2", "--jobs", "1", "--json", "--out", str(tmp_path)]
    assert run(["optimizer-or-objective", str(file), *options]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["verdict"], printed["rival"]) == ("wrong_objective", "your rival, LinearSVC")
