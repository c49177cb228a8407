import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

import trynext
from trynext.analyses.timeline import frequency_of, timeline
from trynext.engine.run import run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial
from trynext.models.latest import LatestRows
from trynext.pipelines.routing import fit_arguments
from trynext.problem.problem import Problem
from trynext.problem.stats.intervals import Measurement


def scored(model, X, y, **options):
    estimator, problem = set_up(model, X, y, n_jobs=1, **options)
    return next(iter(run(problem, [Trial(estimator)]).values()))


@pytest.mark.parametrize(("frequency", "season"), [("D", 7), ("h", 24), ("MS", 12), ("D", 5), ("D", None)])
def test_the_season_is_found_from_the_data(frequency, season):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"when": pd.date_range("1990-01-01", periods=400, freq=frequency)})
    y = 0.2 * rng.normal(size=400).cumsum() + np.resize(rng.normal(size=season or 1), 400)
    assert frequency_of(Problem.of(X, y, time="when")).season == season


@pytest.mark.parametrize(("swing", "noise", "season"), [(20, 3, 12), (0, 3, None), (0, 0, None)])
def test_three_years_of_rising_months_show_their_season(swing, noise, season):
    months, X = np.arange(36), pd.DataFrame({"month": pd.date_range("2020-01-01", periods=36, freq="MS")})
    y = 3.3 * months + swing * np.sin(months * np.pi / 6) + np.random.default_rng(0).normal(0, noise, 36)
    assert frequency_of(Problem.of(X, y, time="month")).season == season


def test_a_year_of_holidays_does_not_replace_the_week():
    rng, days = np.random.default_rng(0), np.arange(2500)
    y = 100 - 50 * (days % 7 >= 5) - 50 * (rng.random(364) < 0.04)[days % 364] + rng.normal(size=len(days))
    assert frequency_of(Problem.of(days[:, None], y, time=days)).season == 7


def test_hours_within_a_day_are_series_of_their_own():
    X = pd.DataFrame({"day": np.repeat(np.arange(40), 24), "hour": np.tile(np.arange(24), 40)})
    assert frequency_of(Problem.of(X, np.random.default_rng(0).random(960), time="day")).series == ("hour",)


@pytest.mark.parametrize("as_column", [True, False])
def test_the_naive_scores_are_those_of_a_shift_by_the_horizon(as_column):
    rng = np.random.default_rng(0)
    day, shop = np.repeat(np.arange(120), 2), np.tile(["a", "b"], 120)
    X = pd.DataFrame({"date": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), "shop": shop})
    y = pd.Series(9.0 * (day % 7) + 100 * (shop == "b") + rng.normal(size=240))
    roles = {"time": "date", "series": "shop"} if as_column else {"time": X.date, "series": shop}
    found = timeline(scored("linear", X if as_column else rng.random((240, 1)), y, horizon="3D", **roles))
    folds = found.model.problem.folds
    assert [day[fold.test].min() - day[fold.train].max() for fold in folds] == [3] * 5
    misses = [(y - y.groupby(shop).shift(days)).abs() for days in (7, 3)]
    expected = [-np.mean([each[fold.test].mean() for fold in folds]) for each in misses]
    assert [outcome.score for outcome in found.baselines.values()] == pytest.approx(expected)
    assert found.time_index.ahead == "3 days"


def test_a_forecaster_that_looks_less_far_ahead_than_it_is_tested_is_refused():
    X, y = pd.DataFrame({"t": np.arange(100)}), np.random.default_rng(0).normal(size=100).cumsum()
    model = trynext.Forecaster(make_pipeline(trynext.Columns(), Ridge()), time="t")
    assert scored(model, X, y, time="t").ok
    assert "not yet known" in scored(model, X, y, time="t", horizon=5).error


def test_a_forecaster_is_tested_at_its_own_horizon_and_its_score_says_so():
    X, y = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=100)}), np.arange(100.0)
    model = trynext.Forecaster(make_pipeline(trynext.Columns(), Ridge()), time="day", step="1D", horizon=7)
    found = timeline(scored(model, X, y, time="day", cv=2))
    assert "7 days ahead" in found.model.problem.describe()
    assert [each.score for each in found.baselines.values()] == [pytest.approx(-7)]


@pytest.mark.parametrize(("turning", "width", "effect"), [(1, 1, "hurt"), (0, 30, "help")])
def test_the_learning_curve_says_whether_older_rows_help(turning, width, effect):
    rng, time = np.random.default_rng(0), np.arange(360)
    X = rng.normal(size=(360, width))
    y = X.sum(axis=1) * (1 + turning * time / 20) + 0.3 * rng.normal(size=360)
    curve = trynext.learning_curve(Ridge(), X, y, time=time, n_jobs=1)
    assert curve.older_rows.startswith(f"Older rows {effect}:")
    assert curve.older_rows in curve.chart().caption
    assert trynext.learning_curve(Ridge(), X, y, n_jobs=1).older_rows is None


def test_one_hard_period_neither_hides_a_steady_gain_nor_makes_one():
    def measured(*scores):
        return Measurement(np.array(scores, dtype=float), np.zeros((5, 1)), 0.3)

    start = measured(-40, -50, -45, -35, -240)
    steady, lucky = (
        (each - start).as_share_of(start, 0).estimate()
        for each in (measured(-20, -22, -22, -24, -25), measured(-50, -45, -55, -40, -150))
    )
    assert steady.value == pytest.approx(59.4)
    assert lucky.low < 0 < steady.low


DAYS = pd.date_range("2024-01-01", periods=120)
EVENTS = DAYS[0] + pd.to_timedelta(np.random.default_rng(0).exponential(9e4, 120).cumsum().round(), "s")


@pytest.mark.parametrize(
    ("times", "options", "ahead"),
    [
        (DAYS, {}, "1 day"),
        (pd.bdate_range("2024-01-01", periods=120), {}, "1 day"),
        (pd.date_range("2000-01-01", periods=120, freq="MS"), {}, "1 month"),
        (DAYS[:60].repeat(2), {"series": np.tile([0, 1], 60)}, "1 day"),
        (DAYS[:30].repeat(4), {}, None),
        (DAYS[:30].repeat(4), {"series": np.tile([0, 1], 60)}, None),
        (DAYS[:30].repeat(4), {"horizon": "7D"}, "7 days"),
        (EVENTS, {}, None),
    ],
)
def test_only_a_series_is_a_forecast_without_being_given_a_horizon(times, options, ahead):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"when": times, "x": rng.normal(size=120)})
    found = timeline(scored("linear", X, rng.normal(size=120), time="when", cv=2, **options))
    assert found.to_dict()["ahead"] == ahead
    assert bool(found.baselines) == (f"{ahead} ahead" in found.assumed) == (ahead is not None)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, lambda columns: np.column_stack(list(columns.values()))])
def test_columns_that_are_not_known_in_advance_are_those_of_one_horizon_earlier(form):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": np.repeat(np.arange(80), 2), "shop": np.tile([0, 1], 80)})
    frame["heat"] = rng.normal(size=(80, 2)).cumsum(axis=0).ravel()
    frame["y"] = 5 * frame.heat + 9 * frame.shop + frame.day + rng.normal(size=160)
    frame["earlier"] = frame.groupby("shop").heat.shift(3).fillna(frame.heat[0])
    frame = pd.concat([frame[:1], frame[1:].sample(frac=1, random_state=0)])
    X = form({name: frame[name].to_numpy() for name in ("day", "shop", "heat")})
    roles = {"time": frame.day.to_numpy(), "series": frame.shop.to_numpy(), "horizon": 3}
    found = timeline(scored(Ridge(), X, frame.y.to_numpy(), **roles)).completed(None)
    shifted, y = frame[["day", "shop", "earlier"]].to_numpy(), frame.y.to_numpy()
    errors = [
        np.abs(Ridge().fit(shifted[fold.train], y[fold.train]).predict(shifted[fold.test]) - y[fold.test]).mean()
        for fold in found.model.problem.folds
    ]
    assert found.to_dict()["columns_unknown"]["model"]["value"] == pytest.approx(-np.mean(errors))
    assert np.mean(errors) > -3 * found.model.score
    assert f"If they are not, your model scores {np.mean(errors):.2f} (" in found.assumed


def test_the_latest_rows_are_found_by_time_and_lose_no_class():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"t": rng.permutation(100), "x": rng.normal(size=100)})
    y, late = X.x * X.t, X.t >= 74
    model = LatestRows(Ridge(), time="t", share=0.25).fit(X, y)
    np.testing.assert_allclose(model.predict(X), Ridge().fit(X[late], y[late]).predict(X))
    weights, nested = rng.random(100), LatestRows(make_pipeline(Ridge()), time="t", share=0.25)
    nested.fit(X, y, **fit_arguments(nested, weights))
    np.testing.assert_allclose(nested.predict(X), Ridge().fit(X[late], y[late], weights[late]).predict(X))
    labels = np.where(X.t < 10, 2, X.x > 0)
    assert LatestRows(LogisticRegression(max_iter=2_000), time="t").fit(X, labels).classes_.tolist() == [0, 1, 2]


def test_a_users_class_is_not_ours_for_having_its_name():
    namesake = type("Forecaster", (LogisticRegression,), {})
    X = np.random.default_rng(0).normal(size=(60, 2))
    ours, theirs = (scored(model(), X, X[:, 0] > X[:, 1] ** 2) for model in (namesake, LogisticRegression))
    assert ours.score == pytest.approx(theirs.score, abs=0.01)


def test_the_year_with_the_most_error_is_written_as_a_year():
    years = np.arange(1950, 2010)
    y = np.random.default_rng(0).normal(size=60) + 30 * (years == 2008)
    estimator, problem = set_up("linear", pd.DataFrame({"year": years}), y, time="year", n_jobs=1)
    (outcome,) = run(problem, [Trial(estimator)]).values()
    (chart,) = timeline(outcome)._chart({"your model": outcome})
    assert "highest around 200" in chart.caption
