"""Which other kinds of model a diagnosis tries."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs, make_classification
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from trynext.advice.remedies import portfolio
from trynext.advice.search.baseline import trivial_baseline
from trynext.advice.search.halving import screen
from trynext.advice.search.rounds import explore
from trynext.advice.search.state import Search
from trynext.advice.steps import ranked
from trynext.engine.run import run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial
from trynext.pipelines.parts import core

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(300, 3)), columns=list("abc"))


def search_of(model, X, y, **options):
    estimator, problem = set_up(model, X, y, cv=3, n_jobs=1, **options)
    return Search(*run(problem, [Trial(estimator)]).values(), trivial_baseline(problem))


def topics(search):
    return {each.topic for each in (*portfolio.first_rivals(search), *portfolio.more_rivals(search))}


@pytest.mark.parametrize(("columns", "tried_raw"), [(["c", "a", "b"], False), (["a", "b"], True)])
def test_raw_columns_are_tried_only_if_they_differ_from_the_users(columns, tried_raw):
    model = make_pipeline(make_column_transformer((StandardScaler(), columns)), Ridge())
    rivals = portfolio.first_rivals(search_of(model, FRAME, FRAME.sum(axis=1)))
    assert any(each.title.endswith("on all raw columns") for each in rivals) == tried_raw


def test_gaussian_classes_get_a_quadratic_discriminant():
    X, y = make_classification(
        450, 6, n_informative=6, n_redundant=0, n_classes=3, n_clusters_per_class=1, random_state=0
    )
    search = search_of("linear", X, y)
    first = ranked(search, explore(search, [[portfolio.more_rivals]]))[0]
    assert isinstance(core(first.remedy.estimator), QuadraticDiscriminantAnalysis)


def test_a_class_too_small_for_a_covariance_gets_no_discriminant():
    assert "a Gaussian for each class" not in topics(search_of("linear", FRAME, np.arange(300) < 9))


@pytest.mark.parametrize(("rare", "tried"), [(16, False), (40, True)])
def test_a_discriminant_is_tried_only_if_screening_leaves_each_class_enough_rows(rare, tried):
    search = search_of("linear", RNG.normal(size=(12_000, 4)), np.arange(12_000) < rare)
    screen(search, list(portfolio.first_rivals(search))[:1])
    gaussians = [each for each in portfolio.more_rivals(search) if "Gaussian" in each.topic]
    screen(search, gaussians)
    assert (bool(gaussians), search.failed()) == (tried, [])


def test_a_forest_stands_in_for_boosting_with_many_classes():
    found = topics(search_of("linear", *make_blobs(300, centers=20, random_state=0)))
    assert "a forest" in found
    assert not any("boosting" in topic for topic in found)


@pytest.mark.parametrize("scoring", ["poisson", "quantile:0.9"])
def test_every_rival_runs_under_another_loss(scoring):
    search = search_of("tree", FRAME, RNG.poisson(np.exp(FRAME.a)), scoring=scoring, task="regression")
    explore(search, [[portfolio.first_rivals, portfolio.more_rivals]])
    assert len(search.screened) > 8
    assert search.failed() == []


def test_every_rival_runs_with_weights():
    search = search_of("tree", FRAME, FRAME.a * FRAME.b > 0, sample_weight=RNG.uniform(size=300))
    explore(search, [[portfolio.more_rivals]])
    assert "a Gaussian for each class" in {each.topic for each in search.screened}
    assert search.failed() == search.skipped() == []


@pytest.mark.parametrize(("target", "on_raw"), [("c", True), ("a", False)])
def test_later_rivals_get_the_raw_columns_if_the_users_steps_lose_the_signal(target, on_raw):
    model = make_pipeline(make_column_transformer((StandardScaler(), ["a", "b"])), Ridge())
    search = search_of(model, FRAME, FRAME[target] + np.sin(np.arange(300)) / 3)
    screen(search, portfolio.first_rivals(search))
    assert {each.title.endswith("on all raw columns") for each in portfolio.more_rivals(search)} == {on_raw}
