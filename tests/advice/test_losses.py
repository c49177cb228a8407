"""Counts, amounts, quantiles, exposure, costs from a column, and how losses are shown."""

import re

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn import metrics
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    QuantileRegressor,
    Ridge,
    TweedieRegressor,
)
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import trynext
from tests.predictions import predicted_rows
from trynext.cli.app import run
from trynext.display.blocks import charts_in
from trynext.engine.setup import set_up
from trynext.errors import InputError
from trynext.introspection.losses import fitted_for
from trynext.models import LeastPinball, LogLink, PerExposure
from trynext.models.named import NAMES
from trynext.problem.metrics.objective import Deviance, Pinball

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["age", "power"])
RATE = np.exp(0.9 * X["age"] - 0.5 * X["power"])
YEARS = rng.uniform(0.2, 3, len(X))
POLICIES = X.assign(years=YEARS)
COUNTS, CLAIMS, AMOUNTS = rng.poisson(RATE), rng.poisson(RATE * YEARS), rng.gamma(2, 50 * RATE)
FOLDS = KFold(3)


def loss_scorer(function, **figure):
    return metrics.make_scorer(function, greater_is_better=False, **figure)


SCORERS = {
    "poisson": metrics.get_scorer("neg_mean_poisson_deviance"),
    "gamma": metrics.get_scorer("neg_mean_gamma_deviance"),
    "tweedie:1.5": loss_scorer(metrics.mean_tweedie_deviance, power=1.5),
    "quantile:0.9": loss_scorer(metrics.mean_pinball_loss, alpha=0.9),
    "d2_tweedie:1.5": metrics.make_scorer(metrics.d2_tweedie_score, power=1.5),
    "d2_quantile:0.9": metrics.make_scorer(metrics.d2_pinball_score, alpha=0.9),
}


@pytest.mark.parametrize(("name", "scorer"), SCORERS.items())
def test_a_name_and_its_scorer_are_one_score_that_agrees_with_scikit_learn(name, scorer):
    model = PoissonRegressor().fit(X, AMOUNTS)
    named, made = (predicted_rows(AMOUNTS, model.predict(X), scoring=each) for each in (name, scorer))
    assert named.data.metric.name == made.data.metric.name
    assert made.score.value == pytest.approx(scorer(model, X, AMOUNTS), rel=1e-3 if name.startswith("d2_q") else 1e-9)


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (COUNTS, {"scoring": "gamma"}, "undefined at zero"),
        (COUNTS - 1, {"scoring": "poisson"}, "undefined below zero"),
        (COUNTS, {"scoring": "quantile:90"}, "between 0 and 100%"),
        (COUNTS, {"scoring": "tweedie"}, "power of 1 or more"),
        (COUNTS, {"scoring": metrics.make_scorer(metrics.mean_pinball_loss)}, "greater_is_better=False"),
        (COUNTS, {"exposure": np.log(YEARS)}, "not its logarithm"),
        (COUNTS > 0, {"scoring": "cost:fn=agee"}, 'Did you mean "age"'),
        (COUNTS > 0, {"scoring": "cost:fn=age"}, "negative"),
    ],
)
def test_bad_input_is_refused_with_the_way_out(y, options, words):
    with pytest.raises(InputError, match=words):
        set_up("linear", X, y, **options)


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_a_log_link_gives_the_generalized_linear_model(power):
    exact = TweedieRegressor(power=power, alpha=0, link="log", solver="newton-cholesky", tol=1e-8)
    ours = LogLink(LinearRegression(), power).fit(X, AMOUNTS, sample_weight=YEARS)
    assert ours.predict(X) == pytest.approx(exact.fit(X, AMOUNTS, sample_weight=YEARS).predict(X), rel=2e-3)


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_reweighting_reaches_the_loss_of_quantile_regression(quantile):
    models = LeastPinball(LinearRegression(), quantile), QuantileRegressor(quantile=quantile, alpha=0)
    ours, exact = (metrics.mean_pinball_loss(AMOUNTS, m.fit(X, AMOUNTS).predict(X), alpha=quantile) for m in models)
    assert ours < 1.01 * exact


def regressors():
    xgboost, catboost = pytest.importorskip("xgboost"), pytest.importorskip("catboost")
    return [
        *(LGBMRegressor(n_estimators=40, num_leaves=4, verbose=-1, n_jobs=1), Ridge(), KNeighborsRegressor(20)),
        xgboost.XGBRegressor(n_estimators=20, max_depth=2, n_jobs=1),
        catboost.CatBoostRegressor(40, 0.2, 2, verbose=0, thread_count=1, allow_writing_files=False),
        HistGradientBoostingRegressor(max_iter=40, max_leaf_nodes=4),
        GradientBoostingRegressor(n_estimators=40, max_depth=2),
        RandomForestRegressor(10, min_samples_leaf=10, random_state=0),
        TransformedTargetRegressor(make_pipeline(trynext.Columns(), Ridge()), func=np.log, inverse_func=np.exp),
        GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=2),
    ]


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_every_kind_of_model_can_be_fitted_for_a_deviance(power):
    constant = metrics.mean_tweedie_deviance(AMOUNTS, np.full(len(X), AMOUNTS.mean()), power=power)
    for model in regressors():
        changed = fitted_for(model, Deviance(power, 1))
        assert fitted_for(changed, Deviance(power, 1)) is changed, model
        predicted = changed.fit(X, AMOUNTS).predict(X)
        assert metrics.mean_tweedie_deviance(AMOUNTS, predicted, power=power) < 0.6 * constant, model


def test_every_kind_of_model_can_be_fitted_for_a_quantile():
    for model in regressors():
        changed = fitted_for(model, Pinball(0.9))
        assert fitted_for(changed, Pinball(0.9)) is changed, model
        assert 0.84 < np.mean(changed.fit(X, AMOUNTS).predict(X) >= AMOUNTS) < 0.96, model


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", NAMES)
def test_named_models_predict_above_zero_under_a_deviance(name):
    estimator, _ = set_up(name, X[:100], COUNTS[:100], scoring="poisson")
    assert estimator.fit(X[:100], COUNTS[:100]).predict(3 * X).min() > 0


def test_squared_error_under_a_quantile_is_the_wrong_objective():
    model = LGBMRegressor(n_estimators=40, num_leaves=4, verbose=-1)
    y = X["age"] + rng.normal(size=len(X))
    found = trynext.diagnose(model, X, y, scoring=SCORERS["quantile:0.9"], cv=3, n_jobs=1)
    assert (found.verdict, list(found.failed)) == ("wrong_objective", [])
    assert any(getattr(step.estimator, "objective", None) == "quantile" for step in found.steps)
    assert found.errors.coverage.high < 0.6


@pytest.fixture(scope="module")
def on_claims():
    test = POLICIES[300:], CLAIMS[300:]
    return trynext.diagnose(Ridge(), POLICIES[:300], CLAIMS[:300], exposure="years", test=test, cv=3, n_jobs=1)


def test_a_straight_line_on_counts_is_scored_and_given_a_log_link(on_claims):
    assert (on_claims.verdict, list(on_claims.failed)) == ("wrong_objective", [])
    assert any("zero or less" in note for note in on_claims.notes)


def test_step_code_predicts_totals_in_proportion_to_exposure(on_claims):
    for step in (step for step in on_claims.steps if step.code):
        exec(step.code, names := {})
        model = names["model"].fit(POLICIES[:300], CLAIMS[:300])
        totals = model.predict(POLICIES[300:])
        assert model.predict(POLICIES[300:].assign(years=2 * YEARS[300:])) == pytest.approx(2 * totals)
        deviance = metrics.mean_poisson_deviance(CLAIMS[300:], totals) / YEARS[300:].mean()
        assert -step.test_score.value == pytest.approx(deviance, rel=1e-3)


def test_losses_are_shown_positive_and_keep_their_sign_in_python(on_claims):
    assert on_claims.score.value < 0 and on_claims.to_dict()["score"]["value"] < 0
    assert not re.search(r"minus|scores -", str(on_claims))
    curves = [each for each in charts_in(on_claims.page().blocks) if each.y_label.endswith("lower is better")]
    assert curves and all(np.nanmin(mark.y) > 0 for chart in curves for mark in chart.marks if mark.y is not None)


def test_exposure_as_values_or_a_column_or_from_a_step_is_the_same():
    model = PoissonRegressor()
    ways = [
        trynext.error_analysis(model, X, CLAIMS, exposure=YEARS, cv=FOLDS, n_jobs=1),
        trynext.error_analysis(model, POLICIES, CLAIMS, exposure="years", cv=FOLDS, n_jobs=1),
        trynext.error_analysis(PerExposure(model, "years"), POLICIES, CLAIMS, cv=FOLDS, n_jobs=1),
    ]
    rates = cross_val_predict(model, X, CLAIMS / YEARS, cv=FOLDS, params={"sample_weight": YEARS})
    for way in ways:
        assert (way.totals.predicted, way.totals.actual) == pytest.approx((rates @ YEARS, CLAIMS.sum()))


def test_a_model_that_names_the_exposure_still_gets_it_and_rows_without_any_are_set_aside():
    model = make_pipeline(make_column_transformer(("passthrough", ["age", "years"])), PoissonRegressor())
    some = POLICIES.assign(years=np.where(np.arange(len(X)) < 5, 0, YEARS))
    errors = trynext.error_analysis(model, some, CLAIMS, exposure="years", cv=3, n_jobs=1)
    assert errors.totals.actual == pytest.approx(CLAIMS[5:].sum())
    assert "5 rows set aside for having no exposure." in errors.data.notes


def test_the_command_saves_a_model_that_predicts_totals(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    POLICIES[:150].assign(claims=CLAIMS[:150]).to_csv("policies.csv", index=False)
    pd.DataFrame({"age": 0.0, "power": 0.0, "years": [1.0, 3.0, 0.0]}).to_csv("new.csv", index=False)
    options = ["--target", "claims", "--exposure", "years", "--keep-model", "--jobs", "1", "--folds", "2"]
    assert not run(["improve", "policies.csv", *options, "--out", "out"])
    assert not run(["predict", "out/model.skops", "new.csv", "--to", "predicted.csv"])
    one, three, none = pd.read_csv("predicted.csv")["prediction"]
    assert (three, none) == pytest.approx((3 * one, 0), rel=1e-4) and 0.7 < one < 1.4


def test_the_optimizer_test_blames_the_objective_where_a_log_link_wins():
    report = trynext.optimizer_or_objective(Ridge(), POLICIES, CLAIMS, exposure="years", cv=3, n_jobs=1)
    assert report.verdict == "wrong_objective"
    assert report.estimator.fit(POLICIES, CLAIMS).predict(POLICIES).sum() == pytest.approx(CLAIMS.sum(), rel=1e-3)


def test_a_model_of_logarithms_is_found_to_be_low_in_total():
    logs = TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp)
    low, fair = (trynext.error_analysis(m, X, AMOUNTS, cv=FOLDS, n_jobs=1) for m in (logs, LogLink(Ridge(), 2)))
    assert low.totals.ratio.value == pytest.approx(cross_val_predict(logs, X, AMOUNTS, cv=FOLDS).sum() / AMOUNTS.sum())
    assert [any(each.kind == "biased_total" for each in errors.findings) for errors in (low, fair)] == [True, False]


def test_a_cost_from_a_column_is_counted_by_row_and_each_row_gets_its_own_decision():
    draws = np.random.default_rng(1)
    loans, bad = X.assign(size=draws.lognormal(0, 1.5, len(X))), X["age"] + draws.logistic(size=len(X)) > 1

    def by_hand(model, rows, truth):
        flagged = model.predict(rows)
        return -np.mean(np.where(truth, 2 * rows["size"], 1.0) * (flagged != truth))

    found = trynext.diagnose(LogisticRegression(), loans, bad, scoring="cost:fp=1,fn=2*size", cv=FOLDS, n_jobs=1)
    step = next(step for step in found.steps if "expected cost" in step.title)
    for model, score in ((LogisticRegression(), found.score), (step.estimator, step.score)):
        assert score.value == pytest.approx(cross_val_score(model, loans, bad, cv=FOLDS, scoring=by_hand).mean())
    cut = found.errors.threshold
    chances = cross_val_predict(LogisticRegression(), loans, bad, cv=FOLDS, method="predict_proba")[:, 1]
    costs = [np.where(bad, 2 * loans["size"], 1) @ ((chances >= each) != bad) for each in (cut, *chances)]
    assert costs[0] < 1.03 * min(costs)
