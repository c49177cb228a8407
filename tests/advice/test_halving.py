"""When a search stops before its last fold."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline

from trynext.advice.search.baseline import trivial_baseline
from trynext.advice.search.remedy import BLEND, Remedy
from trynext.advice.search.rounds import explore
from trynext.advice.search.state import Search
from trynext.engine.run import run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial

RNG = np.random.default_rng(0)
y = RNG.normal(size=8_000)
# Readings of the target: a rough one, two good ones, and one that is only a little better than the first.
X = y[:, None] + RNG.normal(size=(8_000, 4)) * [1, 0.3, 0.3, 0.96]


def on_column(column):
    return make_pipeline(make_column_transformer(("passthrough", [column])), LinearRegression())


def explored(*columns, **given):
    estimator, problem = set_up(on_column(0), X, y, n_jobs=1)
    search = Search(*run(problem, [Trial(estimator)]).values(), trivial_baseline(problem), **given)
    rivals = [Remedy("change_model", str(each), on_column(each), str(each), rival=True) for each in columns]
    return explore(search, [[lambda _: rivals]])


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
