"""Each idea is listed once: as a step, as ruled out, or not at all."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

from trynext.advice.search.baseline import trivial_baseline
from trynext.advice.search.halving import screen
from trynext.advice.search.ideas import distinct, unrelated
from trynext.advice.search.remedy import Remedy
from trynext.advice.search.state import Search
from trynext.engine.run import run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial
from trynext.models.blend import BlendRegressor
from trynext.models.relevance import Strongest

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 4))
Y = X[:, 0] + X[:, 1] ** 2 + 0.3 * RNG.normal(size=150)


def squares(*more, alpha=300):
    return make_pipeline(PolynomialFeatures(), *more, Ridge(alpha))


REMEDIES = {
    "all columns": ("fewer_features", make_pipeline(Strongest(4), Ridge(300))),
    "looser": ("regularize_less", Ridge(1)),
    "no intercept": ("regularize_more", Ridge(300, fit_intercept=False)),
    "squares": ("more_features", squares()),
    "squares, untouched": ("fewer_features", squares(FunctionTransformer())),
    "squares, tighter": ("more_features", squares(alpha=3_000)),
    "squares, looser": ("more_features", squares(alpha=1)),
    "forest": ("change_model", RandomForestRegressor(5)),
    "extra trees": ("change_model", ExtraTreesRegressor(5)),
    "blend": ("ensemble", BlendRegressor([(0.5, ExtraTreesRegressor(5)), (0.5, Ridge(300))])),
}


@pytest.fixture(scope="module")
def search():
    estimator, problem = set_up(Ridge(300), X, Y, cv=3, n_jobs=1)
    search = Search(*run(problem, [Trial(estimator)]).values(), trivial_baseline(problem))
    remedies = [Remedy(kind, name, each, name, rival=kind == "change_model") for name, (kind, each) in REMEDIES.items()]
    screen(search, remedies)
    return search


def attempts(search, *titles):
    by_title = {remedy.title: attempt for remedy, attempt in search.screened.items()}
    return [by_title[title] for title in titles]


def titles(found):
    return [each.remedy.title for each in found]


def test_a_change_that_moves_no_prediction_is_not_a_leader(search):
    assert set(REMEDIES) - set(titles(search.leaders())) == {"all columns", "squares, untouched"}


def test_one_retuning_and_one_model_of_a_family_are_advised(search):
    found = distinct(search, attempts(search, "extra trees", "looser", "forest", "no intercept"))
    assert titles(found) == ["extra trees", "looser"]


def test_a_further_change_is_advised_only_if_it_adds_to_the_simpler_step(search):
    found = distinct(search, attempts(search, "squares, looser", "squares", "squares, tighter"))
    assert titles(found) == ["squares, looser", "squares"]


@pytest.mark.parametrize(
    ("advised", "ruled_out"),
    [("squares, looser", ["forest"]), ("blend", ["looser", "squares"]), ("extra trees", ["looser", "squares"])],
)
def test_no_part_of_an_advised_step_is_ruled_out(search, advised, ruled_out):
    found = unrelated(search, attempts(search, "looser", "squares", "forest"), to=attempts(search, advised))
    assert titles(found) == ruled_out
