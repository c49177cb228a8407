"""Blending, and what a search lets its remedies see and do."""

from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from trynext.advice.search.baseline import trivial_baseline
from trynext.advice.search.blending import blend, stacking_weights
from trynext.advice.search.halving import confirm, screen
from trynext.advice.search.remedy import Remedy
from trynext.advice.search.rounds import explore
from trynext.advice.search.state import Search
from trynext.engine.run import run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial

RNG, FOLDS = np.random.default_rng(0), KFold(3)
y = RNG.normal(size=900)
# Three noisy readings of the target, and a column of pure noise.
X = np.column_stack([y[:, None] + RNG.normal(size=(900, 3)) * [0.3, 0.3, 0.6], RNG.normal(size=900)])


def on_column(column, final=None):
    return make_pipeline(make_column_transformer(("passthrough", [column])), final or LinearRegression())


def searched(*rivals):
    estimator, problem = set_up(on_column(0), X, y, cv=FOLDS, n_jobs=1)
    search = Search(*run(problem, [Trial(estimator)]).values(), trivial_baseline(problem))
    screen(search, [Remedy("change_model", str(at), each, str(at), yours=True) for at, each in enumerate(rivals)])
    confirm(search)
    return search


def weights_by_column(attempt):
    members = attempt.remedy.estimator.members
    return {member[0].transformers[0][2][0]: weight for weight, member in members}


def test_weights_follow_precision_and_a_useless_model_gets_none():
    weights = weights_by_column(blend(searched(on_column(1), on_column(2), on_column(3))))
    assert sum(weights.values()) == pytest.approx(1, abs=0.011)
    assert weights[0] == pytest.approx(weights[1], abs=0.1)
    assert weights.get(2, 0) < weights[0] / 2
    assert 3 not in weights


def test_a_blend_scored_without_a_fit_scores_the_same_when_it_is_fitted():
    attempt = blend(searched(on_column(1), on_column(2)))
    refitted = cross_val_score(attempt.remedy.estimator, X, y, cv=FOLDS)
    np.testing.assert_allclose(attempt.outcome.scores, refitted, atol=0.002)
    assert refitted.mean() > r2_score(y, X[:, 0]) + 0.03


def test_a_model_is_not_blended_with_its_near_copy():
    assert blend(searched(on_column(0, Ridge(alpha=0.1)))) is None


def test_a_remedy_cannot_change_the_search():
    search, views = searched(on_column(1)), []
    explore(search, [[lambda view: views.append(view) or ()]])
    (view,) = views
    assert list(view.screened) == list(search.screened)
    with pytest.raises(TypeError):
        del view.screened[next(iter(view.screened))]
    with pytest.raises(FrozenInstanceError):
        view.start = None


class Broken(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        raise ZeroDivisionError("no ratio")


def test_a_remedy_that_fails_while_it_is_planned_is_reported():
    search = searched()
    assert search.view().sample_after(Broken()) is None
    (failure,) = search.failed()
    assert "Broken" in failure.title
    assert failure.reason == "ZeroDivisionError: no ratio"


def test_a_model_whose_only_error_is_rounding_gets_the_whole_weight():
    rng = np.random.default_rng(0)
    for _ in range(50):
        residuals = rng.normal(size=(4, 100)) * [[1], [2], [1e-16], [3]]
        assert stacking_weights(residuals @ residuals.T, 100, 3) == pytest.approx([0, 0, 1, 0])
