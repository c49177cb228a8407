"""The error is split among its causes, on cases where the true split is known."""

from dataclasses import astuple

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge, SGDRegressor
from sklearn.neighbors import KNeighborsRegressor

from trynext.advice.diagnose.causes import CauseAnalysis
from trynext.advice.remedies import features, hyperparameters, optimizer, portfolio
from trynext.advice.search.rounds import explore, score_and_audit, start_search
from trynext.engine.setup import set_up

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(900, 2)), RNG.normal(size=900)
LINE = X[:, 0] - X[:, 1] + NOISE


def decomposed(model, y, *proposers, **options):
    search = start_search(score_and_audit(*set_up(model, X, y, cv=3, n_jobs=1, **options), ()), {}, None)
    parts = CauseAnalysis.of(search, explore(search, [proposers])).decomposition
    assert sum(part or 0 for part in astuple(parts)) == pytest.approx(1 - search.start.score)
    return parts


def test_a_line_misses_a_square_by_that_terms_variance_and_the_noise_remains():
    y = LINE + X[:, 0] ** 2
    parts = decomposed(Ridge(), y, features.more_features)
    assert parts.bias == pytest.approx(np.var(X[:, 0] ** 2) / y.var(), abs=0.04)
    assert parts.remaining == pytest.approx(NOISE.var() / y.var(), abs=0.04)
    assert parts.variance < 0.02


def test_one_neighbor_adds_the_noise_once_more_as_variance():
    # Cover and Hart: its squared error is twice the noise.
    parts = decomposed(KNeighborsRegressor(1), LINE, hyperparameters.main_grid, portfolio.first_rivals)
    assert parts.variance == pytest.approx(NOISE.var() / LINE.var(), abs=0.06)
    assert parts.bias < 0.05


def test_a_fit_that_stops_early_has_optimization_error():
    parts = decomposed(SGDRegressor(max_iter=2, eta0=0.001), LINE, optimizer.train_longer)
    assert parts.remaining == pytest.approx(NOISE.var() / LINE.var(), abs=0.04)
    assert parts.optimization > 0.3
    assert not (parts.bias or parts.variance)


def test_what_a_threshold_removes_is_objective_error():
    parts = decomposed(LogisticRegression(), LINE > 2.2, hyperparameters.main_grid, scoring="balanced_accuracy")
    assert parts.objective > 0.08
    assert (parts.bias or 0) + parts.variance < 0.02


def test_bias_is_not_measured_until_other_models_have_a_score():
    assert decomposed(Ridge(), LINE).bias is None
    assert decomposed(Ridge(), LINE, portfolio.first_rivals).bias == pytest.approx(0, abs=0.005)
