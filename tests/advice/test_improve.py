"""`improve` follows its advice, and its final score is honest."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import make_scorer, r2_score, roc_auc_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import trynext
from trynext.advice.improve import loop
from trynext.advice.improve.holdout import hold_out
from trynext.advice.remedies import hyperparameters, lags, portfolio
from trynext.advice.remedies.rivals import RivalBuilder
from trynext.advice.search.remedy import BLEND, Remedy
from trynext.advice.search.rounds import explore, score_and_audit, start_search
from trynext.cli.app import run
from trynext.models.kernel import AdaptiveKernelRegressor
from trynext.pipelines.parts import core
from trynext.problem.problem import Problem

# Far more than these searches need, so that no result depends on the clock.
AMPLE = 3_000


def table(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    return X, (X.a**2 + X.a * X.b + rng.normal(0, 0.5, rows)).rename("y")


def test_it_tells_its_story_and_its_score_holds_on_new_rows():
    model = Pipeline([("scale", StandardScaler()), ("line", Ridge(alpha=1e4))])
    result = trynext.improve(model, *table(200, 0), budget=AMPLE, keep_model=True, cv=3, n_jobs=1)
    assert result.finished
    assert result.path[0].verdict == "high_bias"
    assert all(step.gain.value > 0 and step.keeps_model for step in result.path)
    assert type(core(result.estimator)) is Ridge
    assert result.estimator["scale"].n_samples_seen_ == 200
    X, y = table(2_000, 1)
    assert r2_score(y, result.estimator.predict(X)) == pytest.approx(result.test_score.value, abs=0.08)
    assert result.test_score.value > 0.8


def test_noise_gets_no_step_and_no_flattering_score():
    X, y = table(150, 0)
    result = trynext.improve("tree", X, np.random.default_rng(0).permutation(y) > y.median(), budget=AMPLE, n_jobs=1)
    assert result.path == []
    assert result.unanswered.kind == "no_signal"
    assert "(no signal)" in str(result)
    assert result.test_score.low < 0.5 < result.test_score.high


@pytest.mark.parametrize("role", ["groups", "time", "cv", None])
def test_locked_rows_are_not_among_those_that_choose(role):
    X, y = table(200, 0)
    value = [(np.arange(120), np.arange(120, 200))] if role == "cv" else np.arange(200) // 5
    holdout = hold_out(Problem.of(X, y, **({role: value} if role else {})))
    working, test = holdout.working.positions, holdout.held_out.folds[0].test
    assert len(test) >= 30
    assert not set(working) & set(test)
    assert role != "groups" or not set(working // 5) & set(test // 5)
    assert role != "time" or working.max() < test.min()


def test_the_command_closes_copies_and_saves_a_model_that_predict_applies(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = table(100, 0)
    X["y"] = y + np.random.default_rng(5).normal(0, 2, 100)
    pd.concat([X] * 3).to_csv("rows.csv", index=False)
    options = ["--model", "tree", "--budget", str(AMPLE), "--folds", "3", "--jobs", "1", "--json"]
    assert run(["improve", "rows.csv", "--target", "y", *options]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["findings"][0]["kind"] == "duplicates"
    assert result["test_score"]["value"] < 0.7
    assert run(["predict", "trynext-out/model.skops", "rows.csv"]) == 0
    exec((tmp_path / "trynext-out/improved.py").read_text(), module := {})
    rebuilt = module["model"].fit(*module["load"]("rows.csv")).predict(X[["a", "b"]])
    np.testing.assert_allclose(pd.read_csv("trynext-out/predictions.csv").iloc[:100, -1], rebuilt, atol=0.02)


def test_one_huge_group_is_never_the_locked_rows():
    X, y = table(200, 0)
    groups = np.minimum(np.arange(200), 100)
    folds = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in (groups // 50 == fold for fold in range(3))]
    (fold,) = hold_out(Problem.of(X, y, cv=folds)).held_out.folds
    assert len(fold.test) == 50


@pytest.fixture
def improve_by(monkeypatch):
    """`improve` with only a few remedies, which is quick."""

    def improve(proposers, model, X, y, **options):
        monkeypatch.setattr(loop, "ROUNDS", [proposers])
        monkeypatch.setattr(loop, "LATER_ROUNDS", [proposers])
        return trynext.improve(model, X, y, budget=AMPLE, n_jobs=1, **options)

    return improve


def skewed(seed, cut=1.5, rows=200):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, X[:, 0] + rng.logistic(size=rows) > cut


def test_a_blend_whose_members_fit_in_the_time_is_kept(improve_by, monkeypatch):
    def seconds(climb, outcome):
        return AMPLE * hasattr(core(outcome.trial.estimator), "members")

    monkeypatch.setattr(loop.ImproveLoop, "_final_fit_seconds", seconds)
    X, y = table(300, 0)
    result = improve_by([portfolio.first_rivals], None, X, X.a + X.b + y / 3, cv=3)
    assert result.path[-1].kind == "ensemble"


def test_other_locked_rows_change_the_score_and_no_choice(improve_by):
    X, y = table(150, 0)
    first = improve_by([portfolio.first_rivals], None, X, y, cv=3)
    rows = hold_out(Problem.of(X, y, cv=3)).held_out.folds[0].test
    y[rows] = y[rows].to_numpy()[::-1]
    second = improve_by([portfolio.first_rivals], None, X, y, cv=3)
    assert first.path
    assert [step.to_dict()["gain"] for step in first.path] == [step.to_dict()["gain"] for step in second.path]
    assert first.code == second.code
    assert second.test_score.value < 0 < first.test_score.value


@pytest.mark.parametrize("keep_model", [False, True])
def test_an_unclear_threshold_is_taken_and_flatters_no_later_step(monkeypatch, keep_model):
    options = {"scoring": "cost:fp=1,fn=5", "keep_model": keep_model}
    monkeypatch.setattr(loop, "ROUNDS", [[]])
    monkeypatch.setattr(loop, "LATER_ROUNDS", [[hyperparameters.main_grid]])
    (step,) = trynext.improve(LogisticRegression(), *skewed(2), budget=AMPLE, n_jobs=1, **options).path
    assert step.title.startswith("Answer")
    assert step.gain.low < 0 < step.gain.value


def test_a_scorer_of_the_users_gets_an_interval_even_for_a_rare_class(improve_by):
    scorer = make_scorer(roc_auc_score, response_method="predict_proba")
    result = improve_by([], LogisticRegression(), *skewed(0, cut=2.5), scoring=scorer)
    assert result.test_score.high - result.test_score.low > 0.1


def test_a_class_that_locking_leaves_too_small_is_explained():
    with pytest.raises(trynext.InputError, match=r"counts only the other .* only one row"):
        trynext.improve(None, *skewed(0, cut=3.5), n_jobs=1)


def test_the_latest_training_rows_may_hold_one_class(improve_by):
    X, y = skewed(0, rows=600)
    y[280:500] = False
    assert improve_by([], LogisticRegression(), X, y, time=np.arange(600), scoring="roc_auc").test_score.value > 0.6


def test_a_perfect_model_is_not_improved_by_rounding(improve_by):
    X, y = load_iris(return_X_y=True)
    assert improve_by([portfolio.first_rivals], None, X, y == 0).path == []


def test_a_forecaster_is_not_blamed_for_what_the_first_model_missed(improve_by):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": np.arange(150), "a": rng.normal(size=150)})
    naive = [lambda search: [each for each in lags.first(search) if each.topic == "the naive forecast"]]
    result = improve_by(naive, None, X, rng.normal(size=150).cumsum(), time="day")
    assert "no model" in result.path[0].title
    assert result.unanswered is None


def test_titles_say_which_models_they_mean(improve_by):
    proposers = [portfolio.first_rivals, hyperparameters.main_grid]
    result = improve_by(proposers, "tree", *table(150, 3), cv=3)
    assert re.fullmatch(r"Blend \d models: .*a tree.*", result.path[-1].title)
    search = start_search(
        score_and_audit(AdaptiveKernelRegressor(), Problem.of(*table(40, 0), cv=2, n_jobs=1), ()), {}, None
    )
    smooth = RivalBuilder(search, []).kernel("Smooth kernel regression", "a smooth kernel model", smooth=True)
    assert smooth.title == "Smooth kernel regression (smooth=True)"


def outgrown():
    """A wave on a line. Later rows lie beyond the earlier ones and have no wave, so only the line carries over."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": np.r_[rng.uniform(0, 10, 300), rng.uniform(14, 20, 100)]})
    return X, (3 * X["size"] + 3 * np.sin(2 * X["size"]) * (X["size"] < 10) + rng.normal(size=400)).rename("y")


def a_tree(search):
    return [Remedy("change_model", "A tree", DecisionTreeRegressor(min_samples_leaf=5, random_state=0), "tree")]


def test_test_rows_veto_steps_in_the_saved_model_the_code_the_log_and_the_summary(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRYNEXT_STORE", str(tmp_path / "store"))
    monkeypatch.setattr(loop, "ROUNDS", [[a_tree]])
    monkeypatch.setattr(loop, "LATER_ROUNDS", [[]])
    X, y = outgrown()
    X.assign(y=y)[:300].to_csv("train.csv", index=False)
    X.assign(y=y)[300:].to_csv("test.csv", index=False)
    options = ["--test", "test.csv", "--scoring", "mae", "--budget", str(AMPLE), "--jobs", "1", "--json"]
    assert run(["improve", "train.csv", "--target", "y", *options]) == 0
    result = json.loads(capsys.readouterr().out)
    expected = trynext.model("linear").fit(X[:300], y[:300]).predict(X[300:])
    assert (result["path"], result["vetoed"][0]["title"]) == ([], "A tree")
    assert "the model that you started from" in result["summary"]
    assert result["test"]["step_gain"]["high"] < 0
    assert result["test_score"]["value"] == pytest.approx(-np.abs(expected - y[300:]).mean())
    assert trynext.history(tmp_path / "store").runs["score"].tolist() == [pytest.approx(result["test_score"]["value"])]
    np.testing.assert_allclose(trynext.load_model("trynext-out/model.skops").predict(X[300:]), expected)
    exec((tmp_path / "trynext-out/improved.py").read_text(), module := {})
    np.testing.assert_allclose(module["model"].fit(*module["load"]("train.csv")).predict(X[300:]), expected)


def test_locked_rows_veto_too_and_the_start_model_is_fitted_to_all_rows(improve_by):
    X, y = outgrown()
    inner = [(np.flatnonzero(np.arange(300) % 3 != k), np.arange(k, 300, 3)) for k in range(3)]
    result = improve_by([a_tree], LinearRegression(), X, y, cv=[*inner, (np.arange(300), np.arange(300, 400))])
    assert result.vetoed
    assert not result.path
    np.testing.assert_allclose(result.estimator.predict(X), LinearRegression().fit(X, y).predict(X))


def test_steps_that_fail_on_the_test_rows_are_taken_back(improve_by):
    X, y = outgrown()
    table_of_sizes = make_pipeline(FunctionTransformer(np.round), OneHotEncoder(), Ridge(0.01))
    proposers = [lambda _: [Remedy("change_model", "Look it up", table_of_sizes, "table")]]
    result = improve_by(proposers, LinearRegression(), X[:300], y[:300], test=(X[300:], y[300:]))
    assert type(result.estimator) is LinearRegression
    assert "unknown categories" in " ".join(result.notes)


def test_a_forecast_states_its_horizon_and_keeps_no_target_of_the_test_set(improve_by):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": np.arange(200), "heat": rng.normal(size=200)})
    y = rng.normal(size=200) + 9 * X.heat
    model = trynext.Forecaster(Ridge(), time="day", horizon=2)
    result = improve_by([], model, X[:150], y[:150], test=(X[150:], y[150:]), time="day", horizon=2)
    assert "2 steps ahead" in result.summary
    assert result.forecast.columns_unknown.high < 2 * result.test_score.low
    np.testing.assert_allclose(result.estimator.predict(X[150:]), model.fit(X[:150], y[:150]).predict(X[150:]))


def test_a_search_whose_rivals_fail_is_inconclusive(improve_by):
    broken = Remedy("change_model", "A forest", RandomForestRegressor(max_depth=-1), "a forest", rival=True)
    result = improve_by([lambda _: [broken]], Ridge(), *table(100, 0), cv=3)
    assert result.unanswered.kind == "inconclusive"
    assert "No step helped" not in str(result)


def test_wrong_labels_are_what_is_left_and_a_changed_test_set_is_named(improve_by):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=800)
    X, y = rng.normal(size=(800, 2)) + 7 * truth[:, None], truth ^ (rng.random(800) < 0.12)
    alike, moved = (
        improve_by([portfolio.first_rivals], None, X[:500], y[:500], test=(rows, y[500:]), scoring="accuracy", cv=3)
        for rows in (X[500:], X[500:] + 7)
    )
    assert (alike.unanswered.kind, alike.mismatch) == ("label_noise", None)
    assert moved.mismatch.kind == "data_mismatch"
    assert "The test rows differ from the training rows" in str(moved)


def test_the_luck_of_a_step_does_not_buy_a_blend_that_scores_far_worse(improve_by, monkeypatch):
    def explore_with_a_bad_blend(search, rounds):
        if rounds:
            return [replace(each, selection_bias=each.gain.value / 3) for each in explore(search, rounds)]
        worse = DecisionTreeRegressor(max_depth=2, random_state=0)
        (attempt,) = explore(search, [[lambda _: [Remedy("ensemble", "Worse", worse, "worse")]]])[:1]
        assert attempt.gain.value < -0.05 * search.error
        return [replace(attempt, remedy=replace(attempt.remedy, topic=BLEND))]

    monkeypatch.setattr(loop, "explore", explore_with_a_bad_blend)
    X = np.random.default_rng(0).uniform(-1, 1, (600, 1))
    result = improve_by([a_tree], LinearRegression(), X, np.abs(X[:, 0]), cv=3)
    assert [step.title for step in result.path] == ["A tree"]
