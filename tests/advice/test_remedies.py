"""Each remedy can be fitted, changes something, and is named for what it does."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import trynext
from trynext.advice.remedies import features, hyperparameters, optimizer, text, variance
from trynext.advice.search.state import Search
from trynext.codegen import module_for
from trynext.engine.run import required, run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial
from trynext.pipelines.parts import core, signature
from trynext.pipelines.routing import fit_arguments
from trynext.store.saved import load_model, save_model

rng = np.random.default_rng(0)
X = rng.normal(size=(240, 6))
y = X @ np.linspace(-1, 2, 6) + rng.normal(0, 0.3, len(X))


def search_for(model, X=X, y=y, **options):
    estimator, problem = set_up(model, X, y, cv=2, n_jobs=1, **options)
    (start,) = run(problem, [Trial(estimator, train=True)]).values()
    return Search(required(start), start)


def proposed(search, *proposers):
    """Those that differ from the start model, by title."""
    remedies = (remedy for propose in proposers for remedy in propose(search))
    return {each.title: each for each in remedies if signature(each.estimator) != signature(search.model)}


def tunings(model, X=X, y=y):
    return proposed(search_for(model, X, y), hyperparameters.main_grid, hyperparameters.other_grids)


class Net(RegressorMixin, BaseEstimator):
    """Like a wrapped PyTorch module, it takes only float32 and only the columns that it was built for."""

    def __init__(self, inputs=6, epochs=2, optimizer_name="sgd", lr=0.02):
        self.inputs, self.epochs, self.optimizer_name, self.lr = inputs, epochs, optimizer_name, lr

    def _checked(self, X):
        X = np.asarray(X)
        if X.dtype != np.float32 or X.shape[1] != self.inputs:
            raise RuntimeError(f"expected {self.inputs} columns of float32, not {X.shape[1]} of {X.dtype}")
        return np.c_[X, np.ones(len(X))]

    def fit(self, X, y):
        X, self.weights_ = self._checked(X), np.zeros(self.inputs + 1)
        for _ in range(self.epochs):
            self.weights_ -= self.lr * np.clip(X.T @ (X @ self.weights_ - y) / len(X), -9, 9)
        return self

    def predict(self, X):
        return self._checked(X) @ self.weights_


@pytest.mark.parametrize("settings", [{}, {"epochs": 100, "lr": 1e-4}], ids=["few epochs", "small steps"])
def test_an_unknown_network_is_trained_to_the_end_on_input_that_it_accepts(settings):
    table = pd.DataFrame(X * [1, 1, 1, 1, 1, 2], dtype=np.float32).add_prefix("x")
    diagnosis = trynext.diagnose(Net(**settings), table, y, cv=2, n_jobs=1, keep_model=True)
    assert diagnosis.verdict == "not_converged"
    assert diagnosis.failed == []
    assert diagnosis.steps[0].estimator.fit(table, y).score(table, y) > 0.9


def test_a_network_that_overfits_is_not_called_unfinished():
    wide = np.random.default_rng(1).normal(size=(len(y), 100)).astype(np.float32)
    noisy = wide[:, 0] + np.random.default_rng(2).normal(size=len(y))
    diagnosis = trynext.diagnose(Net(100, epochs=100, lr=0.2), wide, noisy, cv=2, n_jobs=1, keep_model=True)
    assert diagnosis.verdict == "high_variance"


def test_a_model_whose_settings_count_its_columns_keeps_them():
    search = search_for(HistGradientBoostingRegressor(max_iter=3, monotonic_cst=[0, 0, 0, 0, 1, 1]))
    assert not proposed(search, features.more_features, variance.fewer_features)
    assert proposed(
        search_for(HistGradientBoostingRegressor(max_iter=3)), features.more_features, variance.fewer_features
    )


@pytest.mark.parametrize(
    "model",
    [
        XGBRegressor(max_depth=0, n_estimators=25, max_bin=8),
        LGBMRegressor(boosting_type="rf", subsample=0.5, subsample_freq=1, max_iter=3, min_data=2, verbose=-1),
        DecisionTreeRegressor(min_samples_leaf=0.2, random_state=0),
        SVR(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_tuning_step_changes_the_fit_in_the_direction_that_it_names(model):
    search = search_for(model)
    rows = search.problem.folds[0].train

    def training_score(estimator):
        return clone(estimator).set_params(**threads).fit(X[rows], y[rows]).score(X[rows], y[rows])

    threads = {"n_jobs": 1} if "n_jobs" in model.get_params() else {}
    before, remedies = training_score(model), proposed(search, hyperparameters.main_grid)
    assert remedies
    for title, remedy in remedies.items():
        if "," not in title:
            change = training_score(remedy.estimator) - before
            assert change > 0 if remedy.kind == "regularize_less" else change < 0, title


def test_no_limit_on_depth_cannot_be_loosened():
    depths = [each for title, each in tunings(XGBRegressor(max_depth=0)).items() if title.startswith("Set max_depth")]
    assert [each.kind for each in depths] == ["regularize_more"] * 3


def test_a_setting_that_has_no_effect_is_not_turned():
    assert not any("gamma" in title for title in tunings(SVR(kernel="linear")))
    assert any("gamma" in title for title in tunings(SVR()))


def test_a_default_that_is_only_spelled_out_is_no_step():
    assert not {"Set n_estimators=100", "Set max_depth=6"} & tunings(XGBRegressor()).keys()


def test_inside_a_search_the_models_own_value_is_a_change():
    assert "Set alpha=1" in tunings(GridSearchCV(Ridge(), {"alpha": [1e4, 1e5]}, cv=2))


def test_more_columns_or_trees_do_not_loosen_a_forest():
    wide = np.c_[X, X, X]
    assert tunings(RandomForestClassifier(100), wide, y > 0)["Set max_features=0.5"].kind == "ensemble"
    assert tunings(RandomForestClassifier(3), wide, y > 0)["Set n_estimators=100"].kind == "ensemble"
    # Half of four columns is their square root.
    assert "Set max_features=0.5" not in tunings(RandomForestClassifier(3), X[:, :4], y > 0)


class OneLayer(MLPRegressor):
    def __init__(self, units=2):
        super().__init__(hidden_layer_sizes=(units,), max_iter=2, random_state=0)
        self.units = units


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (LogisticRegressionCV(cv=2, max_iter=3), y > 0),
        (OneLayer(), y),
        (MLPRegressor(hidden_layer_sizes=np.array([3, 2]), max_iter=2), y),
    ],
)
def test_only_the_settings_that_a_model_has_are_turned(model, target):
    proposers = (
        hyperparameters.main_grid,
        hyperparameters.other_grids,
        optimizer.train_longer,
        optimizer.other_optimizers,
    )
    for remedy in proposed(search_for(model, y=target), *proposers).values():
        assert clone(remedy.estimator).get_params().keys() == model.get_params().keys()


def test_the_strongest_columns_are_fewer_than_those_that_vary():
    padded = np.c_[X, np.zeros((len(X), 12))]
    sizes = [each.estimator[0].k for each in variance.fewer_features(search_for(DecisionTreeRegressor(), padded))]
    assert sizes and max(sizes) < X.shape[1]


def test_a_transformer_that_would_change_nothing_is_not_proposed():
    def topics(X, proposer):
        return {each.topic for each in proposer(search_for(Ridge(), X))}

    assert "PCA" not in topics(X[:, :4], variance.fewer_features)
    assert "PCA" in topics(X[:, [0, 1, 2, 2]], variance.fewer_features)
    assert "splines" not in topics((X > 0) * 1.0, features.more_features)
    assert "splines" in topics(X, features.more_features)
    assert not topics(X[:, :1] / X[search_for(Ridge()).problem.folds[-1].train, 0].std(), optimizer.scale)


def test_a_limit_on_the_vocabulary_that_is_never_reached_is_left_alone():
    def topics(limit):
        model = make_pipeline(CountVectorizer(max_features=limit), LogisticRegression())
        return {each.topic for each in text.own_vectorizer(search_for(model, texts, y > 0))}

    texts = [f"word{at % 30} other{at % 7}" for at in range(len(y))]
    assert not {"a larger vocabulary", "a smaller vocabulary"} & topics(5_000)
    assert "a larger vocabulary" in topics(10)


def test_a_bag_is_fitted_with_the_models_params_or_not_proposed():
    weights = np.arange(len(y)) % 3 + 1.0
    search = search_for(DecisionTreeRegressor(), params={"sample_weight": weights})
    (bag,) = variance.bagged(search)
    np.testing.assert_array_equal(fit_arguments(bag.estimator, params=search.problem.params)["sample_weight"], weights)
    assert type(core(bag.estimator).estimator) is DecisionTreeRegressor
    assert not list(variance.bagged(search_for(DecisionTreeRegressor(), params={"check_input": True})))


@pytest.mark.parametrize(
    ("own", "columns", "linear"),
    [
        ({}, X, True),
        ({}, sparse.csr_array(X), False),
        ({"objective": "l1"}, X, False),
        ({"monotone_constraints": [1, 0, 0, 0, 0, 0]}, X, False),
        ({"mc": [1, 0, 0, 0, 0, 0]}, X, False),
    ],
)
def test_linear_leaves_are_tried_only_where_they_fit_and_keep_the_models_constraints(own, columns, linear):
    titles = tunings(LGBMRegressor(n_estimators=3, verbose=-1, **own), columns)
    assert any("linear_tree" in title for title in titles) == linear


@pytest.mark.parametrize(("alpha", "with_features"), [(1e7, 1), (30, 30)])
def test_new_features_get_a_penalty_under_which_they_can_help(alpha, with_features):
    remedies = proposed(search_for(Ridge(alpha)), features.more_features).values()
    assert {core(each.estimator).alpha for each in remedies} == {with_features}


def test_a_kernel_score_lets_a_tree_follow_a_ring_and_its_step_runs_saves_and_loads(tmp_path):
    ring = (X[:, :3] ** 2).sum(axis=1)
    tree = DecisionTreeRegressor(min_samples_leaf=5, random_state=0)
    remedies = proposed(search_for(tree, y=ring), features.more_features).values()
    written = {}
    step = next(each for each in remedies if each.topic == "a kernel score")
    exec(module_for(step.estimator, title=step.title), written)
    save_model(written["model"].fit(X, ring), tmp_path / "model.skops")
    new = np.random.default_rng(1).normal(size=X.shape)
    truth = (new[:, :3] ** 2).sum(axis=1)
    assert load_model(tmp_path / "model.skops").score(new, truth) > tree.fit(X, ring).score(new, truth) + 0.1
