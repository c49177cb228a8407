import math

import numpy as np
import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import trynext
from trynext.analyses.curves.extrapolation import PowerLaw
from trynext.problem.stats.intervals import Measurement

SIZES = np.array([100, 200, 400, 800, 1600])


def planted(errors, noise=0.001, sizes=SIZES):
    """The forecast for a model that fits its training rows, with these errors on new ones."""
    rng = np.random.default_rng(0)
    wobbles = rng.normal(0, noise, (len(errors), 5))
    tests = [
        Measurement(1 - error + each - each.mean(), np.zeros((5, 1)), 0.25)
        for error, each in zip(errors, wobbles, strict=True)
    ]
    return PowerLaw.of(sizes, tests, np.ones(len(errors)), 1.0)


@pytest.mark.parametrize(("floor", "rate"), [(0, 0.3), (0.1, 0.5), (0.2, 1)])
def test_a_known_power_law_is_continued(floor, rate):
    def error(rows):
        return floor + 0.3 * (rows / 100) ** -rate

    forecast = planted(error(SIZES))
    assert forecast.caveat is None
    assert 1 - forecast.score(6400).value == pytest.approx(error(6400), rel=0.1)
    assert forecast.gain(6400, 1600).low < error(1600) - error(6400) < forecast.gain(6400, 1600).high
    assert forecast.rows_needed(forecast.score(6400).value).value == pytest.approx(6400, rel=0.02)


@pytest.mark.parametrize(
    ("forecast", "words"),
    [
        (planted([0.3, 0.2, 0.28, 0.2, 0.15]), "gets worse"),
        (planted([0.5, 0.4, 0.3, 0.25, 0.2], noise=0.3), "too noisy"),
        (planted([0.3, 0.2], sizes=SIZES[:2]), "fewer than 3"),
    ],
)
def test_an_ill_behaved_curve_says_so(forecast, words):
    assert words in forecast.caveat


def test_a_perfect_model_stays_perfect():
    assert planted(np.zeros(5), noise=0).score(10_000).low == pytest.approx(1)


def test_a_line_at_its_noise_floor_needs_few_rows_and_reaches_no_higher_goal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2_000, 2))
    curve = trynext.learning_curve(LinearRegression(), X, X[:, 0] + rng.normal(size=2_000), goal=0.8, n_jobs=1)
    assert curve.forecast(1e6).low < 0.5 < curve.forecast(1e6).high
    assert curve.gain(3_200, 1_600).high < 0.01
    assert math.isinf(curve.rows_needed(0.8).low)
    assert "No amount of rows" in curve.outlook()
    assert curve.fewest_rows <= 520


def test_the_forecast_holds_what_four_times_the_rows_give():
    X, y = make_friedman1(7_000, 5, noise=1, random_state=0)
    truth = KNeighborsRegressor().fit(X[:4_000], y[:4_000]).score(X[4_000:], y[4_000:])
    curve = trynext.learning_curve(KNeighborsRegressor(), X[:1_000], y[:1_000], goal=truth, n_jobs=1)
    assert curve.test[-1].mean() < curve.forecast(4_000).low < truth < curve.forecast(4_000).high
    assert curve.rows_for_goal.low < 4_000 < curve.rows_for_goal.high
    assert [mark.label for mark in curve.chart().marks][2:] == ["forecast", "goal"]


def test_a_perfect_score_meets_its_goal_and_gains_nothing():
    X, y = load_iris(return_X_y=True)
    curve = trynext.learning_curve("linear", X, y == 0, goal=1, n_jobs=1)
    assert curve.rows_for_goal.value == curve.sizes[0]
    assert curve.outlook().endswith("would gain nothing. The goal of 1.000 is met from 12 rows on.")


@pytest.mark.parametrize("unit", [1, 1e-8])
def test_rows_needed_agrees_with_what_was_measured(unit):
    X, y = make_friedman1(300, 5, noise=1, random_state=0)
    curve = trynext.learning_curve(KNeighborsRegressor(), X, y * unit, scoring="neg_mean_squared_error", n_jobs=1)
    loss = -curve.test[-1].mean()
    assert curve.rows_needed(0.9 * loss) == curve.rows_needed(-0.9 * loss)
    assert curve.sizes[-1] <= curve.rows_needed(0.9 * loss).low < curve.rows_needed(0.9 * loss).value < math.inf
    assert str(curve.rows_needed(100 * loss)) == "24 (24 to 24)"
    assert curve.forecast(math.inf).high < 0
    with pytest.raises(trynext.InputError, match="above zero"):
        curve.gain(100, 0)
