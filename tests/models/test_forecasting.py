import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

import trynext
from trynext import Columns, Forecaster, InputError
from trynext.models.blank import Blank
from trynext.models.blend import BlendRegressor
from trynext.models.forecasting import Naive

DAILY = {"time": "date", "series": ("store",), "step": "1D"}
RIDGE = make_pipeline(Columns(), Ridge())


def stores(days=90, seed=0):
    """Two stores, in shuffled rows."""
    rng = np.random.default_rng(seed)
    day = np.repeat(np.arange(days), 2)
    X = pd.DataFrame({"date": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), "store": ["a", "b"] * days})
    X["heat"] = rng.normal(size=len(X))
    y = 50 + 30 * (X.store == "b") + 10 * (day % 7 == 5) + 3 * X.heat + rng.normal(size=len(X)).cumsum()
    order = rng.permutation(len(X))
    return X.iloc[order], y.iloc[order], day[order]


@pytest.mark.parametrize(("horizon", "season", "shift"), [(1, None, 1), (3, None, 3), (1, 7, 7), (8, 7, 14)])
def test_naive_forecasts_are_shifts_within_each_series(horizon, season, shift):
    X, y, day = stores()
    expected = y.sort_index().groupby(X.store).shift(shift)[y.index]
    predicted = Naive(**DAILY, horizon=horizon, season=season).fit(X, y).predict(X)
    np.testing.assert_allclose(predicted[day >= shift], expected[day >= shift])


class Spy(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.seen_ = np.asarray(X)
        return self

    def predict(self, X):
        return np.zeros(len(X))


def test_the_model_is_given_lags_rolling_means_and_differences_as_pandas_makes_them():
    X, y, day = stores()
    fitted = Forecaster(make_pipeline(Columns(), Spy()), **DAILY, horizon=2, compare=("heat",)).fit(X, y)
    known, heat = (each.sort_index().groupby(X.store).shift(2) for each in (y, X.heat))
    by_store = known.groupby(X.store)
    seen = pd.DataFrame(fitted.final_.seen_[day[day >= 2] >= 40])
    for expected in (known, by_store.transform(lambda each: each.rolling(7).mean()), by_store.diff(), X.heat - heat):
        assert seen.corrwith(pd.Series(expected[y.index][day >= 40].to_numpy())).max() == pytest.approx(1)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    horizon=st.integers(1, 9),
    season=st.sampled_from([None, 7]),
    predicts=st.sampled_from(["level", "change", "relative change"]),
    changed=st.integers(40, 59),
    gaps=st.sampled_from([0, 0.4]),
    seed=st.integers(0, 99),
)
def test_a_later_target_never_changes_an_earlier_prediction(horizon, season, predicts, changed, gaps, seed):
    X, y, day = stores(60, seed)
    kept = np.random.default_rng(seed).random(len(y)) >= gaps
    X, y, day = X[kept], y[kept], day[kept]
    model = Forecaster(RIDGE, **DAILY, horizon=horizon, season=season, predicts=predicts, compare=("heat",))
    model.fit(X[day < 40], y[day < 40])
    before, after = (model.observe(X, each).predict(X) for each in (y, y + 1e6 * (day >= changed)))
    blind = day < changed + horizon
    np.testing.assert_array_equal(before[blind], after[blind])
    informed = day >= day[day >= changed].min(initial=99) + horizon
    assert not informed.any() or (before != after)[informed].any()


def test_beyond_the_history_each_forecast_stands_in_for_its_target():
    X, y, day = stores(130)
    model = Forecaster(RIDGE, **DAILY, season=7, predicts="change", compare=("heat",)).fit(X[day < 120], y[day < 120])
    at_once = pd.Series(model.predict(X[day >= 120]), y.index[day >= 120])
    for today in range(120, 130):
        predicted = model.predict(X[day == today])
        np.testing.assert_allclose(predicted, at_once[y.index[day == today]])
        model.observe(X[day == today], predicted)


def test_months_count_as_steps_whatever_their_length():
    X = pd.DataFrame({"month": pd.date_range("2019-01-01", periods=48, freq="MS").strftime("%Y-%m-%d")})
    y = np.arange(48.0)
    for season, shift in ((None, 1), (12, 12)):
        predicted = Naive(time="month", step="30.4375D", season=season).fit(X, y).predict(X)
        np.testing.assert_array_equal(predicted[shift:], y[:-shift])


def test_with_no_time_column_each_row_follows_the_one_before():
    y, X = 3.0 * np.arange(50), np.zeros((50, 1))
    model = Forecaster(LinearRegression(), predicts="change").fit(X, y)
    np.testing.assert_allclose(model.predict(X[:3]), [150, 153, 156], rtol=0.01)


def test_classes_are_forecast_from_earlier_classes():
    X, y = pd.DataFrame({"t": np.arange(120)}), np.array(["on", "off", "off"] * 40)
    model = Forecaster(make_pipeline(Blank(["t"]), LogisticRegression()), time="t").fit(X[:100], y[:100])
    assert model.predict(X[100:]).tolist() == y[100:].tolist()


def test_a_new_series_borrows_from_the_others():
    X, y, day = stores()
    new = pd.DataFrame({"date": [X.date.max() + pd.Timedelta("1D")], "store": ["c"]})
    assert Naive(**DAILY).fit(X, y).predict(new)[0] == pytest.approx(y[day == day.max()].mean())


def test_observe_reaches_forecasters_inside_pipelines_and_blends():
    X, y, day = stores()
    blend = BlendRegressor([(1, Naive(**DAILY)), (1, Naive(**DAILY, season=7))])
    model = make_pipeline(Blank(["heat"]), blend).fit(X[day < 50], y[day < 50])
    by_store = y.sort_index().groupby(X.store)
    expected = ((by_store.shift(1) + by_store.shift(7)) / 2)[y.index]
    np.testing.assert_allclose(trynext.observe(model, X, y).predict(X[day >= 50]), expected[day >= 50])


def test_a_blend_of_forecasters_names_its_columns_so_that_predict_gives_it_a_frame():
    X, y, _ = stores()
    assert BlendRegressor([(1, Naive(**DAILY))]).fit(X, y).feature_names_in_.tolist() == list(X)


def test_what_a_forecast_cannot_do_without_is_named():
    X, y, _ = stores()
    with pytest.raises(InputError, match="needs the column store"):
        Naive(**DAILY).fit(X, y).predict(X.drop(columns="store"))
    with pytest.raises(InputError, match="fitted with series="):
        Naive(time="date", step="1D").fit(X, y, series=X.store).predict(X)
    with pytest.raises(InputError, match="no fitted forecasting model"):
        trynext.observe(Ridge(), X, y)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"step": 1}, "dates, so step cannot be 1"),
        ({"step": "1M"}, "A month is"),
        ({"horizon": "7D"}, "number of steps"),
        ({"season": 52.18}, "whole number of steps"),
        ({"series": "store"}, "list of column names"),
        ({"recent": 50}, "share of the rows"),
    ],
)
def test_settings_that_would_give_wrong_lags_are_refused(setting, message):
    X, y, _ = stores(20)
    with pytest.raises(InputError, match=message):
        Forecaster(RIDGE, **DAILY | setting).fit(X, y)


def test_a_lag_that_falls_in_a_gap_is_the_value_before_the_gap():
    X, y, day = stores()
    kept = np.random.default_rng(0).random(len(y)) > 0.3
    grid = y[kept].set_axis([day[kept], X.store[kept]]).unstack().reindex(range(90)).ffill().shift(7)
    expected = np.array([grid.at[each] for each in zip(day, X.store, strict=True)])
    predicted = Naive(**DAILY, season=7).fit(X[kept], y[kept]).predict(X)
    known = ~np.isnan(expected) & (day < 85)
    np.testing.assert_allclose(predicted[known], expected[known])


def test_forecasts_that_feed_on_forecasts_follow_a_trend_but_cannot_explode():
    X = pd.DataFrame({"t": np.arange(200.0)})
    model = Forecaster(make_pipeline(Blank(["t"]), LinearRegression()), time="t", predicts="change")
    assert model.fit(X[:60], 2 * X.t[:60]).predict(X[60:])[-1] == pytest.approx(398, rel=0.01)
    doubling = 2 ** X.t[:20]
    assert np.abs(model.fit(X[:20], doubling).predict(X[20:])).max() < 12 * doubling.max()


def test_a_target_of_words_needs_a_classifier():
    with pytest.raises(InputError, match='task="classification"'):
        Forecaster(trynext.model("linear")).fit(np.zeros((20, 1)), ["up", "down"] * 10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_model_inside_gets_the_target_in_its_own_precision(dtype):
    class Noting(LinearRegression):
        def fit(self, X, y):
            self.given_ = y.dtype
            return super().fit(X, y)

    X = np.random.default_rng(0).normal(size=(30, 2))
    assert Forecaster(Noting(), lags=False, recent=0.5).fit(X, X[:, 0].astype(dtype)).final_.given_ == dtype
