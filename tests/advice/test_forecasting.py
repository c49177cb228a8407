import json
import runpy
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import trynext
from trynext.advice.remedies import lags
from trynext.advice.search.rounds import explore, score_and_audit, start_search
from trynext.cli.app import run
from trynext.io.read import read
from trynext.models.forecasting import forecasts
from trynext.models.latest import LatestRows
from trynext.pipelines.parts import parts
from trynext.problem.problem import Problem
from trynext.store.saved import save_model

TRAINED = 150


def demand(days=170):
    """Two shops with a weekly pattern, on a level that wanders far."""
    rng, day = np.random.default_rng(1), np.repeat(np.arange(days), 2)
    frame = pd.DataFrame({"date": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), "shop": ["a", "b"] * days})
    frame["price"] = rng.normal(size=len(day)).round(2)
    level = 200 + 4 * rng.normal(size=(days, 2)).cumsum(axis=0).ravel()
    frame["sold"] = (level + 25 * (day % 7 >= 5) - 6 * frame.price + rng.normal(size=len(day))).round(1)
    return frame, day


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("demand")


@pytest.fixture(scope="module")
def report(folder):
    frame, day = demand()
    frame[day < TRAINED].to_csv(folder / "train.csv", index=False)
    roles = ["--target", "sold", "--time", "date", "--series", "shop", "--folds", "3", "--jobs", "1", "--json"]
    with (folder / "report.json").open("w") as out, pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.stdout", out)
        patch.setenv("TRYNEXT_STORE", str(folder / "store"))
        assert run(["diagnose", str(folder / "train.csv"), *roles, "--out", str(folder)]) == 0
    return json.loads((folder / "report.json").read_text())


@pytest.fixture
def saved(report, folder, tmp_path, monkeypatch):
    """The first step, fitted from its own code."""
    monkeypatch.chdir(tmp_path)
    code = runpy.run_path(str(folder / "step_1.py"))
    model = code["model"].fit(*code["load"](folder / "train.csv"))
    save_model(model, "model.skops", read(folder / "train.csv").layout, target="sold")
    return model


def test_a_model_that_loses_to_a_naive_forecast_is_told_so_first(report, folder):
    assert report["verdict"] == "high_bias"
    assert report["summary"].startswith("The model loses to simply predicting the same day last week for each shop")
    assert (report["timeline"]["season"], report["timeline"]["loses"]) == (7, True)
    assert "Error over time" in (folder / "report.html").read_text(encoding="utf-8")


def test_the_first_step_beats_both_naive_forecasts_on_later_rows(saved):
    frame, day = demand()
    X, y, later = frame.drop(columns="sold"), frame.sold, day >= TRAINED
    error = np.abs(trynext.observe(saved, X, y).predict(X[later]) - y[later]).mean()
    assert error < 0.8 * min((y - y.groupby(X.shop).shift(days)).abs()[later].mean() for days in (1, 7))


def test_predict_takes_history_from_its_option_or_from_the_rows_themselves(saved, capsys):
    frame, day = demand()
    frame[(day >= TRAINED) & (day < 160)].to_csv("history.csv", index=False)
    tomorrow = frame[day == 160].drop(columns="sold")
    tomorrow.to_csv("new.csv", index=False)
    pd.concat([tomorrow, frame[(day >= TRAINED) & (day < 160)]]).to_csv("both.csv", index=False)
    expected = trynext.observe(saved, frame, frame.sold).predict(tomorrow)

    def predict(*arguments):
        assert run(["predict", "model.skops", *arguments, "--json"]) == 0
        account = json.loads(capsys.readouterr().out)
        return pd.read_csv(account["path"]).prediction[:2].tolist(), account["warnings"]

    assert predict("new.csv", "--history", "history.csv") == (pytest.approx(expected), [])
    from_the_file, (warning,) = predict("both.csv")
    assert from_the_file == pytest.approx(expected)
    assert warning.startswith('Used 20 targets from the column "sold" of both.csv')
    assert "1 day ahead" in warning
    # A day's own targets are not old enough for any forecast of that day.
    frame[day == 160].to_csv("answered.csv", index=False)
    assert predict("answered.csv", "--history", "history.csv") == (pytest.approx(expected), [])
    stale, warnings = predict("new.csv")
    assert stale != pytest.approx(expected)
    assert "--history" in warnings[0]
    assert run(["predict", "model.skops", "new.csv", "--history", "new.csv"]) == 2
    assert 'no values of "sold"' in capsys.readouterr().err


def test_a_loser_is_not_healthy_even_if_no_remedy_helps(monkeypatch):
    def nothing_new(search):
        return [each for each in lags.for_leaders(search) if each.topic == "only the latest rows"][:1]

    monkeypatch.setattr("trynext.advice.diagnose.run.explore", partial(explore, rounds=[[nothing_new]]))
    X = pd.DataFrame({"t": np.arange(200), "x": np.tile([0.0, 1.0], 100)})
    y = 9 * X.x + np.sin(X.t / 7)
    found = trynext.diagnose("linear", X[["x"]], y, time=X.t, n_jobs=1)
    assert (found.verdict, found.steps) == ("high_bias", [])
    assert found.summary.startswith("The model loses")


def test_bookings_get_lags_only_with_a_horizon_and_may_drop_their_older_rows(monkeypatch):
    monkeypatch.setattr(
        "trynext.advice.diagnose.run.explore", partial(explore, rounds=[[lags.first], [lags.for_leaders]])
    )
    rng = np.random.default_rng(0)
    day = rng.integers(120, size=600)
    X = pd.DataFrame({"arrival": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), "x": rng.normal(size=600)})
    y = X.x * day / 2 + 5 * np.sin(day / 3) + rng.normal(size=600)
    dated, forecast = (trynext.diagnose("linear", X, y, time="arrival", horizon=h, n_jobs=1) for h in (None, 2))
    assert not any(forecasts(step.estimator) for step in (*dated.steps, *dated.ruled_out) if step.estimator)
    assert any(isinstance(part, LatestRows) for part in parts(dated.steps[0].estimator))
    assert "horizon=" in str(dated)
    assert (dated.timeline.to_dict()["horizon"], dated.timeline.baselines) == (None, {})
    assert forecasts(forecast.steps[0].estimator)


def test_a_model_that_counts_its_columns_is_given_no_more():
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60.0)
    problem = Problem.of(X, y, time=np.arange(60), cv=2, n_jobs=1)
    for constraints in (None, [1, 0]):
        model = HistGradientBoostingRegressor(max_iter=2, monotonic_cst=constraints)
        topics = {remedy.topic for remedy in lags.first(start_search(score_and_audit(model, problem, ()), {}, None))}
        assert "boosting with lags" in topics
        assert ("lags" in topics) == (constraints is None)
