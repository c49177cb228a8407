"""When a search stops before its last fold."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from trynext.advice.search.baseline import follows_the_target, has_signal, score_table, trivial_baseline
from trynext.advice.search.remedy import BLEND, Remedy
from trynext.advice.search.rounds import explore
from trynext.advice.search.state import Search
from trynext.advice.steps import score_beside
from trynext.engine.run import run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial

RNG = np.random.default_rng(0)
y = RNG.normal(size=8_000)
# Readings of the target: a rough one, two good ones, and one that is only a little better than the first.
X = y[:, None] + RNG.normal(size=(8_000, 4)) * [1, 0.3, 0.3, 0.96]


def on_column(column):
    return make_pipeline(make_column_transformer(("passthrough", [column])), LinearRegression())


def searched(model=None, X=X, y=y, **options):
    estimator, problem = set_up(on_column(0) if model is None else model, X, y, n_jobs=1, **options)
    return Search(*run(problem, [Trial(estimator)]).values(), trivial_baseline(problem))


def explored(*columns, search=None, **given):
    rivals = [Remedy("change_model", str(each), on_column(each), str(each), rival=True) for each in columns]
    return explore(search or replace(searched(), **given), [[lambda _: rivals]])


def test_a_clear_gain_is_measured_on_fewer_folds_and_so_is_the_blend():
    blend, *singles = attempts = explored(1, 2)
    assert blend.remedy.topic == BLEND
    assert {each.measured_on for each in attempts} == {"2 of 5 folds, 6,400 training rows"}
    assert all(each.outcome.fits.keys() == each.reference.fits.keys() for each in attempts)
    truth = r2_score(y, on_column(1).fit(X, y).predict(X)) - r2_score(y, on_column(0).fit(X, y).predict(X))
    assert all(each.corrected.low < truth < each.corrected.high for each in singles)


def test_an_unclear_gain_gets_every_fold():
    assert {len(each.outcome.fits) for each in explored(3)} == {5}


@pytest.mark.parametrize("given", [{"iterative": True}, {"budget": 60}, {"candidates": {"mine": on_column(2)}}])
def test_a_search_whose_scores_are_compared_with_others_gets_every_fold(given):
    assert {len(each.outcome.fits) for each in explored(1, **given)} == {5}


@pytest.mark.parametrize("options", [{"cv": KFold(5)}, {"groups": np.arange(8_000) % 10}])
def test_folds_that_are_not_random_all_run(options):
    assert {len(each.outcome.fits) for each in explored(1, search=searched(**options))} == {5}


def test_folds_that_hold_much_of_the_error_are_not_left_out():
    wild = X.copy()
    wild[searched().problem.folds[0].test[:3], :2] = 40
    assert {len(each.outcome.fits) for each in explored(1, search=searched(X=wild))} == {5}


def test_a_clear_gain_with_no_signal_gets_every_fold():
    search = searched(DecisionTreeRegressor(), y=np.roll(y, 1))
    [attempt] = [each for each in explored(1, search=search) if each.remedy.rival]
    assert attempt.corrected.low > 0.5
    assert len(attempt.outcome.fits) == 5
    # A budget can still leave an outcome with only some folds.
    assert not has_signal(search.baseline, [attempt.outcome.on([3, 4])])
    assert not follows_the_target(search.baseline, [attempt.outcome.on([3, 4])])


def test_a_precise_step_on_some_folds_does_not_take_on_the_noise_of_the_start_model():
    exact = np.column_stack([X[:, 0], y + 0.01 * np.roll(y, 1)])
    search = searched(X=exact, scoring="neg_mean_squared_error")
    [attempt] = explored(1, search=search)
    assert len(attempt.outcome.fits) == 2
    score = score_beside(search.start, attempt.outcome)
    assert score.value == pytest.approx(-(0.01**2), rel=0.1)
    assert search.start.score + attempt.corrected.value == pytest.approx(score.value)
    table = score_table({"step": attempt.outcome}, search.start).set_index("score").step
    assert (table["MSE"], table["RMSE"]) == pytest.approx((0.01**2, 0.01), rel=0.1)
