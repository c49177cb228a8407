"""Prediction intervals are checked on new rows from the process that made the training rows."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import trynext
from trynext.cli.app import run


def shops(rows, seed):
    """Sales are five times as noisy in the north."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"size": rng.normal(size=rows).round(3), "region": rng.choice(["north", "south", "west"], rows)})
    return X, (4 * X["size"] + rng.normal(size=rows) * np.where(X.region == "north", 5, 1)).rename("sales")


(X, y), (NEW, TRUTH) = shops(1500, 0), shops(6000, 1)


def holds(table, truth):
    return (table.prediction_low <= truth) & (truth <= table.prediction_high)


def width(table):
    return table.prediction_high - table.prediction_low


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def result():
    return trynext.intervals("linear", X, y, n_jobs=1, store=False)


@pytest.mark.parametrize("level", [0.5, 0.77, 0.9, 0.99])
def test_new_rows_are_covered_at_any_level_in_each_region(result, level):
    covered = holds(result.predict(NEW, level), TRUTH)
    assert covered.mean() == pytest.approx(level, abs=0.03)
    assert covered.groupby(NEW.region).mean().tolist() == pytest.approx([level] * 3, abs=0.06)


def test_the_width_follows_the_noise(result):
    widths = width(result.predict(NEW)).groupby(NEW.region).mean()
    assert widths.tolist() == pytest.approx(2 * 1.645 * np.array([5, 1, 1]), rel=0.15)
    reported = result.slices.set_index("slice")
    assert reported.width["region is north"] == pytest.approx(widths["north"], rel=0.05) and not result.warnings
    assert "region is" in repr(result) and json.dumps(result.to_dict())


def test_with_even_noise_the_width_is_that_of_the_textbook():
    rng = np.random.default_rng(2)
    rows = rng.normal(size=(1000, 4))
    target = rows @ [1, 2, 3, 4] + rng.normal(size=1000)
    for form in (rows, sparse.csr_matrix(rows)):
        widths = width(trynext.intervals(Ridge(), form, target, n_jobs=1).predict(form))
        assert widths.quantile([0.05, 0.95]).tolist() == pytest.approx([3.29, 3.29], rel=0.15)


def test_amounts_get_no_interval_below_zero():
    amounts = np.random.default_rng(3).gamma(0.7, np.exp(X["size"] / 4))
    table = trynext.intervals("linear", X, amounts, n_jobs=1).predict(X[X["size"].abs() < 1])
    assert table.prediction_low.min() == 0


def test_a_column_that_the_model_drops_does_not_set_the_width():
    model = make_pipeline(make_column_transformer(("passthrough", ["size"])), LinearRegression())
    fitted = trynext.intervals(model, X.assign(known_later=y - 4 * X["size"]), y, n_jobs=1)
    assert holds(fitted.predict(NEW.assign(known_later=np.nan)), TRUTH).mean() == pytest.approx(0.9, abs=0.03)


def test_the_command_gives_what_python_gives_and_measures_coverage_on_the_file(result, capsys):
    X.assign(sales=y).to_csv("train.csv", index=False)
    assert run(["intervals", "train.csv", "--target", "sales", "--model", "linear", "--jobs", "1"]) == 0
    # The west has become noisier.
    truth = TRUTH + 4 * (NEW.region == "west") * np.random.default_rng(4).normal(size=len(NEW))
    summaries = []
    for rows in (NEW, NEW.assign(sales=truth)):
        rows.to_csv("new.csv", index=False)
        capsys.readouterr()
        assert run(["predict", "trynext-out/model.skops", "new.csv", "--interval", "0.8", "--json"]) == 0
        summaries.append(json.loads(capsys.readouterr().out))
    expected, (blind, labelled) = result.predict(NEW, 0.8), summaries
    np.testing.assert_allclose(pd.read_csv(labelled["path"])[list(expected)], expected, atol=1e-6)
    assert blind["interval"]["measured_on"] == "training" and not blind["warnings"]
    assert labelled["interval"]["coverage"] == pytest.approx(holds(expected, truth).mean())
    assert (
        labelled["interval"]["slices"][1]["slice"] == "region is west" and "region is west" in labelled["warnings"][0]
    )


def test_the_model_of_improve_carries_intervals_through_a_file():
    improved = trynext.improve("linear", X[:600], y[:600], budget=1, keep_model=True, n_jobs=1)
    loaded = trynext.load_model(trynext.save_model(improved.estimator, "model.skops"))
    assert holds(trynext.predict_interval(loaded, NEW), TRUTH).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("wanders", [True, False])
def test_forecasts_widen_beyond_the_horizon_as_far_as_the_series_wanders(wanders):
    steps = np.random.default_rng(5).normal(size=900)
    target, days = steps.cumsum() if wanders else steps, pd.DataFrame({"day": np.arange(900)})
    model = trynext.Forecaster(Ridge(), time="day", predicts="change" if wanders else "level")
    fitted = trynext.intervals(model, days[:600], target[:600], time="day", horizon=1, n_jobs=1)
    with pytest.warns(UserWarning, match="15 rows are further ahead"):
        widths = width(fitted.predict(days[600:616])).to_numpy()
    assert widths[-1] / widths[0] == pytest.approx(np.sqrt(16 if wanders else 2), rel=0.15)
    trynext.observe(fitted.estimator, days[600:], target[600:])
    assert holds(fitted.predict(days[600:]), target[600:]).mean() == pytest.approx(0.9, abs=0.05)


def test_refusals_name_the_way_out(result, capsys):
    X.to_csv("new.csv", index=False)
    for model, level, said in [
        (trynext.model("linear").fit(X, y), "0.9", "trynext intervals"),
        (trynext.model("linear").fit(X, y > 0), "0.9", "predicts a quantity"),
        (result.estimator, "90", "between 0 and 1"),
        (result.estimator, "0.9999", "9,999 held-out errors"),
    ]:
        trynext.save_model(model, "model.skops")
        assert run(["predict", "model.skops", "new.csv", "--interval", level, "--to", "-"]) == 2
        printed = capsys.readouterr()
        assert said in printed.err and not printed.out
    with pytest.raises(trynext.InputError, match="for a quantity"):
        trynext.intervals("linear", X, y > 0)


def test_with_an_exposure_the_intervals_are_of_totals():
    rng = np.random.default_rng(6)
    rows = pd.DataFrame({"risk": rng.normal(size=4000), "years": rng.uniform(1, 30, 4000)})
    claims = rng.poisson(5 * rows.years * np.exp(rows.risk / 4))
    fitted = trynext.intervals("linear", rows[:1000], claims[:1000], exposure="years", n_jobs=1)
    assert holds(fitted.predict(rows[1000:]), claims[1000:]).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("rows", [70, 600])
def test_the_width_follows_the_exposure(rows):
    rng = np.random.default_rng(7)
    new = pd.DataFrame({"risk": rng.normal(size=4000), "years": np.exp(rng.uniform(0, 6, 4000))})
    claims = rng.poisson(5 * new.years)
    fitted = trynext.intervals("linear", new[:rows], claims[:rows], exposure="years", n_jobs=1)
    table = fitted.predict(new)
    assert holds(table, claims).groupby(pd.qcut(new.years, 3), observed=True).mean().between(0.8, 0.98).all()
    assert not fitted.predict(new.assign(years=0.0)).to_numpy().any()
    from_values = trynext.intervals("linear", new[["risk"]][:rows], claims[:rows], exposure=new.years[:rows], n_jobs=1)
    pd.testing.assert_frame_equal(from_values.predict(new[["risk"]], exposure=new.years), table)


def booster(library, name, **settings):
    return lambda: getattr(pytest.importorskip(library), name)(n_estimators=5, **settings)


@pytest.mark.parametrize(
    "make",
    [
        Ridge,
        KNeighborsRegressor,
        lambda: RandomForestRegressor(3),
        lambda: HistGradientBoostingRegressor(max_iter=3),
        lambda: trynext.model("linear"),
        booster("lightgbm", "LGBMRegressor", verbose=-1),
        booster("xgboost", "XGBRegressor"),
        booster("catboost", "CatBoostRegressor", verbose=0, allow_writing_files=False),
    ],
)
def test_intervals_survive_a_copy_but_not_another_fit(make):
    rows, target = X[["size"]][:60], y[:60]
    model = trynext.intervals(make(), rows, target, cv=2, n_jobs=1).estimator
    table = trynext.predict_interval(model, rows)
    for copy in (pickle.loads(pickle.dumps(model)), trynext.load_model(trynext.save_model(model, "model.skops"))):
        pd.testing.assert_frame_equal(trynext.predict_interval(copy, rows), table)
    with pytest.raises(trynext.InputError, match=r"trynext\.intervals"):
        trynext.predict_interval(model.fit(rows, 100 * target), rows)


def test_forecast_intervals_widen_after_misses_and_use_no_later_target():
    days = pd.DataFrame({"day": np.arange(900)})
    target = np.random.default_rng(8).normal(size=900) * np.where(days.day < 600, 1, 6)
    fitted = trynext.intervals(trynext.Forecaster(Ridge(), time="day"), days[:500], target[:500], time="day", n_jobs=1)
    trynext.observe(fitted.estimator, days[500:], target[500:])
    table = fitted.predict(days[500:])
    assert holds(table.loc[630:], target[630:]).mean() == pytest.approx(0.9, abs=0.05)
    assert width(table).loc[:600].max() < 5
    trynext.observe(fitted.estimator, days[700:], 100 * target[700:])
    pd.testing.assert_frame_equal(fitted.predict(days[500:]).loc[:700], table.loc[:700])
